package prometheus

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// family describes request metrics that have one reporter, and one label for the version.
type family struct {
	// counter is empty where the histogram's count is the only one.
	counter, histogram string
	unit               time.Duration
	statusLabel        string
	format             statusFormat
	// latencyHasNoStatus is set where failed requests cannot be left out of the histogram.
	latencyHasNoStatus bool
	fixed              []promql.Matcher

	// version matches one version's series. Any label that it names gives way to the user's.
	version func(providers.Version) promql.Matcher
	// owner narrows the series to one service, where the version alone does not.
	owner []promql.Matcher
	// fromProxy is set where the series come from a proxy, so that their pod is not the version's.
	fromProxy bool
}

// namespaceLabels are where scrape configurations and collectors put a pod's namespace, the most telling first.
var namespaceLabels = []string{"namespace_name", "k8s_namespace_name", "exported_namespace", "namespace", "kubernetes_namespace"}

// familiesOf returns the families that a preset reads. A pod is taken to emit only one of them.
func familiesOf(q providers.Query) (families []family, known bool) {
	switch q.Telemetry.Preset {
	case "traefik":
		if q.Telemetry.VersionLabel != "" {
			return []family{traefik(q, q.Telemetry.VersionLabel)}, true
		}
		// A ServiceMonitor puts its own service label on the series, and renames Traefik's.
		return []family{traefik(q, "service"), traefik(q, "exported_service")}, true
	case presetKnative:
		return append(knativeOpenTelemetry(), knativeOpenCensus()), true
	case "knative-opencensus":
		return []family{knativeOpenCensus()}, true
	case "seldon":
		return []family{seldon(q)}, true
	case "emissary":
		return []family{emissary()}, true
	}
	return nil, false
}

func byName(label string) func(providers.Version) promql.Matcher {
	return func(v providers.Version) promql.Matcher { return promql.Is(label, v.Name) }
}

// traefik names a backend like shop-reviews-v2-http-80@kubernetesgateway.
func traefik(q providers.Query, label string) family {
	return family{
		counter: "traefik_service_requests_total", histogram: "traefik_service_request_duration_seconds", unit: time.Second,
		statusLabel: "code", format: httpOrGRPCNumber, fromProxy: true,
		version: func(v providers.Version) promql.Matcher {
			port := "[0-9]+"
			if v.Port != 0 {
				port = strconv.Itoa(int(v.Port))
			}
			backend := regexp.QuoteMeta(cmp.Or(v.Namespace, q.Namespace) + "-" + cmp.Or(v.Service, v.Name))
			pattern := backend + "(-http|-grpc)?-" + port + "@kubernetes[a-z]*"
			if q.Telemetry.VersionLabel != "" {
				pattern += "|" + regexp.QuoteMeta(v.Name)
			}
			return promql.Matcher{Label: label, Operator: promql.Match, Value: pattern}
		},
	}
}

// knativeOpenTelemetry returns the families of Knative 1.21 and later, and of 1.19 and 1.20.
func knativeOpenTelemetry() []family {
	current := family{
		histogram: "kn_serving_invocation_duration_seconds", unit: time.Second,
		statusLabel: "http_response_status_code", format: httpOnly, version: byName(knativeRevisionLabel),
	}
	earlier := current
	earlier.histogram = "kn_queueproxy_app_duration_seconds"
	return []family{current, earlier}
}

func knativeOpenCensus() family {
	return family{
		counter: "revision_request_count", histogram: "revision_request_latencies", unit: time.Millisecond,
		statusLabel: "response_code", format: httpOnly, version: byName("revision_name"),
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
		statusLabel: "code", format: httpOrGRPCName, version: byName("predictor_name"),
		fixed: []promql.Matcher{{Label: "service", Operator: promql.Match, Value: "predictions|.*/(Predict|ModelInfer)"}},
		owner: []promql.Matcher{promql.OneOf("deployment_name", deployments...)},
	}
}

func emissary() family {
	return family{
		counter: "envoy_cluster_upstream_rq", histogram: "envoy_cluster_upstream_rq_time", unit: time.Millisecond,
		statusLabel: "envoy_response_code", format: httpOnly, latencyHasNoStatus: true, fromProxy: true,
		version: func(v providers.Version) promql.Matcher {
			return promql.Is("envoy_cluster_name", cmp.Or(v.Cluster, v.Name))
		},
	}
}
