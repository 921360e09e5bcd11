package prometheus

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/internal/status"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// family describes request metrics that have one reporter, and one label for the version.
type family struct {
	// counter is empty where the histogram's count is the only one.
	counter, histogram string
	unit               time.Duration
	// statusLabels hold the status. The first that a series has is used.
	statusLabels []string
	format       statusFormat
	// errorLabel, if set, is empty on the requests that succeeded.
	errorLabel string
	// dotted is set where names have dots, which not every store can parse, and underscores where these replace them.
	dotted, underscores bool
	// latencyHasNoStatus is set where failed requests cannot be left out of the histogram.
	latencyHasNoStatus bool
	// mayTruncate is set where some releases cut durations to whole seconds.
	mayTruncate bool
	fixed       []promql.Matcher

	way
	// ignores holds the versions whose requests another family has too.
	ignores [len(bothSides)]bool
	// fromProxy is set where the series come from a proxy, so that their pod is not the version's.
	fromProxy bool
	// alike matches the experiment's series, and those with names near theirs, where a name holds the namespace.
	alike []promql.Matcher
}

// way is how a version's series are known.
type way struct {
	// version matches one version's series. Any label that it names gives way to the user's.
	version func(providers.Version) promql.Matcher
	// owner narrows the series to one service, where the version alone does not.
	owner []promql.Matcher
	// instanceLabel, if set, replaces the usual ones, which may name a collector.
	instanceLabel string
	placement     placement
	// collectors are the namespaces that a scrape of a collector writes on series placed byTargetInfo.
	collectors []string
}

// placement is how a family's series are known to be of the experiment's namespace.
type placement int

const (
	byNamespaceLabel placement = iota
	byOwnName                  // the name of the version holds the namespace
	byTargetInfo               // a series of the same scrape target has the label
)

const scrapedNamespaceLabel = "namespace"

// namespaceLabels are where scrape configurations and collectors put a pod's namespace, the most telling first.
var namespaceLabels = []string{
	"namespace_name", "k8s_namespace_name", "exported_namespace", scrapedNamespaceLabel, "kubernetes_namespace",
}

func (f family) namespaceLabels() []string {
	if f.dotted {
		return slices.Concat([]string{dottedNamespaceLabel}, namespaceLabels)
	}
	return namespaceLabels
}

func (f family) status(labels store.Labels) status.Status {
	s := f.format.parse(labels.First(f.statusLabels))
	if f.errorLabel != "" && labels.Get(f.errorLabel) != "" {
		return withError(s)
	}
	return s
}

// familiesOf returns the families that a preset reads. A pod is taken to emit only one of them.
func familiesOf(q providers.Query) (families []family, known bool) {
	switch q.Telemetry.Preset {
	case presetTraefik:
		return traefik(q), true
	case presetKnative:
		return append(knativeOpenTelemetry(), knativeOpenCensus()), true
	case "knative-opencensus":
		return []family{knativeOpenCensus()}, true
	case "seldon":
		return []family{seldon(q)}, true
	case presetNginx:
		return ingressNginx(q), true
	case presetEmissary:
		return []family{emissary(q)}, true
	}
	return nil, false
}

func byName(label string, owner ...promql.Matcher) way {
	return way{version: func(v providers.Version) promql.Matcher { return promql.Is(label, v.Name) }, owner: owner}
}

func byNameOrDeployment(label string) func(providers.Version) promql.Matcher {
	return func(v providers.Version) promql.Matcher { return promql.Is(label, v.InSeries()) }
}

// knativeOpenTelemetry returns the families of Knative 1.21 and later, and of 1.19 and 1.20.
func knativeOpenTelemetry() []family {
	current := family{
		histogram: "kn_serving_invocation_duration_seconds", unit: time.Second,
		statusLabels: []string{"http_response_status_code"}, format: httpOnly, way: byName(knativeRevisionLabel),
	}
	earlier := current
	earlier.histogram, earlier.mayTruncate = "kn_queueproxy_app_duration_seconds", true
	return []family{current, earlier}
}

func knativeOpenCensus() family {
	return family{
		counter: "revision_request_count", histogram: "revision_request_latencies", unit: time.Millisecond,
		statusLabels: []string{"response_code"}, format: httpOnly, way: byName("revision_name"),
	}
}

// seldon takes the deployment's name from the Services, which bear it alone or as DEPLOYMENT-PREDICTOR.
func seldon(q providers.Query) family {
	var deployments []string
	for _, v := range []providers.Version{q.Baseline, q.Canary} {
		for _, service := range []string{q.Service, cmp.Or(v.Service, q.Service)} {
			deployments = append(deployments, service, strings.TrimSuffix(service, "-"+v.Name))
		}
	}
	return family{
		histogram: "seldon_api_executor_server_requests_seconds", unit: time.Second,
		statusLabels: []string{"code"}, format: httpOrGRPCName,
		fixed: []promql.Matcher{promql.Like("service", "predictions|.*/(Predict|ModelInfer)")},
		way:   byName("predictor_name", promql.OneOf("deployment_name", deployments...)),
	}
}
