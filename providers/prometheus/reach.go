package prometheus

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/internal/tenancy"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// dottedNamespaceLabel is OpenTelemetry's own spelling. Prometheus 2 refuses a query that names it.
const dottedNamespaceLabel = "k8s.namespace.name"

// ownerLabels are those by which a series is a namespace's: its pods export it, or it tells of its workloads.
var ownerLabels = slices.Concat([]string{namespaceLabel, workloadNamespaceLabel}, namespaceLabels)

// reach is the series that one experiment may read.
type reach struct {
	tenancy.Reach
	// dotted says that the experiment names a label with dots, so that its store knows such names.
	dotted bool
}

func reachOf(q providers.Query, grants tenancy.Grants) reach {
	r := reach{Reach: grants.Reach(q.Namespace)}
	names := q.Telemetry.VersionLabel + q.Telemetry.InstanceLabel
	for _, m := range q.Metrics {
		names += m.ClassLabel
	}
	r.dotted = strings.Contains(names, ".")
	return r
}

func isOwnerLabel(name string) bool {
	return name == dottedNamespaceLabel || slices.Contains(ownerLabels, name)
}

// covers reports whether a selector's own matchers keep it within reach.
func (r reach) covers(s promql.Selector) bool {
	return r.Unlimited() || slices.ContainsFunc(s.Matchers, func(m promql.Matcher) bool {
		if !isOwnerLabel(m.Label) {
			return false
		}
		values := m.Values()
		return len(values) > 0 && !slices.ContainsFunc(values, func(v string) bool { return !r.Has(v) })
	})
}

// ways returns a matcher for each label by which a selector's series may name the experiment's namespace.
func (r reach) ways(s promql.Selector) []promql.Matcher {
	var ways []promql.Matcher
	for _, label := range ownerLabels {
		ways = append(ways, promql.Is(label, r.Namespace))
	}
	if r.dotted || s.HasDots() {
		ways = append(ways, promql.Is(dottedNamespaceLabel, r.Namespace))
	}
	return ways
}

// checkSelector refuses one that asks for other namespaces, since narrowing it in silence would change its meaning.
func (r reach) checkSelector(s promql.Selector) error {
	if r.covers(s) {
		return nil
	}
	for _, m := range s.Matchers {
		absent := m == promql.Is(m.Label, "")
		if isOwnerLabel(m.Label) && !absent && (m.Operator == promql.Match || !m.Accepts(r.Namespace)) {
			return fmt.Errorf(`%.100s reaches beyond the namespace %s; add a matcher such as %s="{{ .Namespace }}", %s`,
				m, r.Namespace, namespaceLabel, r.AskOperator("NAMESPACE"))
		}
	}
	return nil
}

// checkServices refuses a preset's reading of a Service out of reach. Its errors begin with a field.
func (r reach) checkServices(q providers.Query) error {
	// A host such as example.com only looks like a Service's.
	if s, ok := serviceAt(q.Service); ok && strings.Count(q.Service, ".") > 1 && !r.Has(s.namespace) {
		return r.RefuseService("service", s.name, s.namespace)
	}
	// A Service in front of both versions is a gateway, whose own series are not read.
	shared := serviceOf(q, baseline) == serviceOf(q, canary) && q.Telemetry.Preset != presetTraefik
	for _, side := range bothSides {
		if s := serviceOf(q, side); !shared && !r.Has(s.namespace) {
			return r.RefuseService(side.String(), s.name, s.namespace)
		}
	}
	return nil
}
