package prometheus

import (
	"context"
	"slices"

	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

const (
	knativeRevisionLabel = "kn_revision_name"
	targetInfo           = "target_info"
	// noTarget is neither a pod's name nor an address.
	noTarget = "(none)"
)

// targetLabels tie a series to its target_info. A pod's name comes first, since its address may be used again.
var targetLabels = []string{"pod", "instance"}

// knativeTargets is the Knative preset. OpenTelemetry puts the revision on a series of its own,
// target_info, unless it is told to copy it to every series; then that is where it is sought.
type knativeTargets struct {
	*labelled
	targets *ask
}

func newKnativeTargets(direct *labelled) *knativeTargets {
	tally := counts.Tally{
		Members: []counts.Member{{Role: counts.Present, Selector: promql.Selector{Name: targetInfo}}},
		By:      slices.Concat([]string{knativeRevisionLabel}, targetLabels, namespaceLabels),
	}
	scope := []promql.Matcher{promql.OneOf(knativeRevisionLabel, direct.query.Baseline.Name, direct.query.Canary.Name)}
	return &knativeTargets{direct, newAsk([]counts.Tally{tally}, [][]promql.Matcher{scope})}
}

func (p *knativeTargets) read(ctx context.Context, fetch fetcher, withLatency bool) (traffic, error) {
	t, err := p.labelled.read(ctx, fetch, withLatency)
	if err != nil || len(t.requests) > 0 {
		return t, err
	}
	tables, err := fetch(ctx, p.targets)
	if err != nil {
		return traffic{}, err
	}
	rows := slices.DeleteFunc(slices.Clone(tables[0]), func(row counts.Row) bool {
		revision := row.Labels.Get(knativeRevisionLabel)
		return revision != p.query.Baseline.Name && revision != p.query.Canary.Name || !p.isOurs(family{}, row.Labels)
	})
	for _, label := range targetLabels {
		if len(rows) > 0 && !slices.ContainsFunc(rows, func(row counts.Row) bool { return row.Labels.Get(label) == "" }) {
			return p.byTarget(label, rows).read(ctx, fetch, withLatency)
		}
	}
	return t, nil
}

// byTarget returns the preset in which each version is the set of its targets.
func (p *knativeTargets) byTarget(label string, rows []counts.Row) *labelled {
	targets := map[providers.Version][]string{}
	for _, row := range rows {
		v := p.query.Canary
		if row.Labels.Get(knativeRevisionLabel) != v.Name {
			v = p.query.Baseline
		}
		targets[v] = append(targets[v], row.Labels.Get(label))
	}
	families := knativeOpenTelemetry()
	for i := range families {
		families[i].way = byTargets(label, targets)
	}
	return newLabelled(p.basis, families)
}

func (p *knativeTargets) selectors(kind judge.Kind, s side) []promql.Selector {
	selectors := p.labelled.selectors(kind, s)
	revision := promql.Is(knativeRevisionLabel, s.version(p.query).Name)
	return append(selectors, promql.Selector{Name: targetInfo, Matchers: append([]promql.Matcher{revision}, p.extra...)})
}

// truncatedDurations refuses to judge latency by whole seconds, under which a slow canary ties with a fast baseline.
func truncatedDurations(t traffic, metrics []providers.Metric) (providers.Finding, bool) {
	decides := slices.ContainsFunc(metrics, func(m providers.Metric) bool {
		return m.Kind == judge.Latency && !m.Advisory
	})
	return providers.Finding{Code: "DurationsTruncated", Severity: finding.Error,
		Message: "This release of Knative cuts durations to whole seconds, so a slower canary would pass. " +
			"Upgrade Knative, or list the latency metrics as advisory or with a histogram of the service's own.",
	}, decides && t.truncated.observations() >= fewestObservations
}
