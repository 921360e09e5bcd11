package prometheus

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// An edge proxy's series carry the proxy's own namespace. Only a backend's name tells whose they are.

// traefikLabels hold a backend's name. A ServiceMonitor sets its own service label, and renames Traefik's.
var traefikLabels = []string{"service", "exported_service"}

var traefikFamily = family{
	counter: "traefik_service_requests_total", histogram: "traefik_service_request_duration_seconds", unit: time.Second,
	statusLabels: []string{"code"}, format: httpOrGRPCNumber, fromProxy: true, way: way{placement: byOwnName},
}

// traefik returns a family for each label that may tell the versions apart.
func traefik(q providers.Query) []family {
	names := func(v providers.Version) string { return traefikByPort(q, v) + "|" + traefikByRoute(q, v) }
	either := names(q.Baseline) + "|" + names(q.Canary)
	if traefikBackend(q, q.Baseline) == traefikBackend(q, q.Canary) {
		// A name without the port would give both versions' requests to one.
		names = func(v providers.Version) string { return traefikByPort(q, v) }
	}
	alike := fmt.Sprintf("%s|([a-z]+route-%s-.*-)?(%s|%s)-.*",
		either, regexp.QuoteMeta(q.Namespace), traefikBackend(q, q.Baseline), traefikBackend(q, q.Canary))
	byBackend := func(label string) family {
		f := traefikFamily
		f.version = func(v providers.Version) promql.Matcher { return promql.Like(label, names(v)) }
		f.alike = []promql.Matcher{promql.Like(label, alike)}
		return f
	}
	custom := q.Telemetry.VersionLabel
	if custom == "" {
		return []family{byBackend(traefikLabels[0]), byBackend(traefikLabels[1])}
	}
	// The user's label holds the backend's name, or else the version's, which other services may share.
	families := []family{byBackend(custom)}
	for _, label := range traefikLabels {
		if f := byBackend(label); label != custom {
			f.version, f.owner = byNameOrDeployment(custom), []promql.Matcher{promql.Like(label, either)}
			families = append(families, f)
		}
	}
	return families
}

var hyphens = regexp.MustCompile(`--+`)

// traefikBackend allows for a run of hyphens, which Traefik writes as one in some names.
func traefikBackend(q providers.Query, v providers.Version) string {
	name := regexp.QuoteMeta(cmp.Or(v.Namespace, q.Namespace) + "-" + cmp.Or(v.Service, v.InSeries()))
	return hyphens.ReplaceAllString(name, "-+")
}

// traefikByPort matches names like shop-reviews-v2-http-80@kubernetesgateway.
func traefikByPort(q providers.Query, v providers.Version) string {
	port := "[0-9]+"
	if v.Port != 0 {
		port = strconv.Itoa(int(v.Port))
	}
	return traefikBackend(q, v) + "(-http)?-" + port + "(-grpc)?@kubernetes[a-z]*"
}

// traefikByRoute matches the Gateway provider's names from 3.7.6, which end in the backend's place in its rule:
// httproute-shop-ROUTE-…-HASH-svc-shop-reviews-v2-1@kubernetesgateway.
func traefikByRoute(q providers.Query, v providers.Version) string {
	return "(http|grpc)route-.+-svc-" + traefikBackend(q, v) + "-[0-9]+@kubernetesgateway"
}

const clusterLabel = "envoy_cluster_name"

// emissary names a cluster like reviews_v2_shop_8080, unless a Mapping's stats_name gives it any other name.
func emissary(q providers.Query) family {
	cluster := func(v providers.Version) string { return cmp.Or(v.Cluster, v.InSeries()) }
	f := family{
		counter: "envoy_cluster_upstream_rq", histogram: "envoy_cluster_upstream_rq_time", unit: time.Millisecond,
		statusLabels: []string{"envoy_response_code"}, format: httpOnly, latencyHasNoStatus: true, fromProxy: true,
	}
	f.version = func(v providers.Version) promql.Matcher { return promql.Is(clusterLabel, cluster(v)) }
	lacksNamespace := func(v providers.Version) bool {
		namespace := regexp.QuoteMeta(strings.ReplaceAll(cmp.Or(v.Namespace, q.Namespace), "-", "_"))
		named := regexp.MustCompile(`_` + namespace + `(_svc(_cluster_local_?)?)?(_[0-9]+)?$`)
		return !named.MatchString(strings.ReplaceAll(cluster(v), "-", "_"))
	}
	if !slices.ContainsFunc([]providers.Version{q.Baseline, q.Canary}, lacksNamespace) {
		either := promql.OneOf(clusterLabel, cluster(q.Baseline), cluster(q.Canary)).Pattern()
		f.placement, f.alike = byOwnName, []promql.Matcher{promql.Like(clusterLabel, "("+either+")(_[0-9]+)?")}
	}
	return f
}
