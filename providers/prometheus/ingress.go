package prometheus

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// renamed is what a scrape puts before a series' label when it sets one of that name itself.
const renamed = "exported_"

// ingressNginx returns the families of the controllers that follow a canary Ingress.
func ingressNginx(q providers.Query) []family {
	families := []family{nginx(q, "", ""), nginx(q, renamed, ""), nginx(q, renamed, renamed)}
	if q.Baseline.Cluster == "" {
		return families
	}
	for _, label := range traefikLabels {
		f := traefikFamily
		f.version = func(v providers.Version) promql.Matcher {
			names := strings.ReplaceAll(regexp.QuoteMeta(v.Cluster), ",", "|")
			return promql.Like(label, "("+names+")@kubernetesingressnginx")
		}
		families = append(families, f)
	}
	return families
}

// nginx reads ingress-nginx's own series, given what the scrape has put before the labels namespace and service.
// Both versions' have the main Ingress's Service. Only the canary's have the label canary: NAMESPACE-SERVICE-PORT.
func nginx(q providers.Query, beforeNamespace, beforeService string) family {
	service := func(v providers.Version) string { return cmp.Or(v.Service, v.InSeries()) }
	f := family{
		counter: "nginx_ingress_controller_requests", histogram: "nginx_ingress_controller_request_duration_seconds",
		unit: time.Second, statusLabels: []string{"status"}, format: httpOrClass, fromProxy: true,
		// The redirect to HTTPS comes before the choice of a version, and so would count for the baseline alone.
		fixed: []promql.Matcher{promql.Unlike("status", "308")},
		way: way{placement: byOwnName, owner: []promql.Matcher{
			promql.Is(beforeNamespace+"namespace", q.Namespace), promql.Is(beforeService+"service", service(q.Baseline)),
		}},
	}
	f.version = func(v providers.Version) promql.Matcher {
		if v == q.Baseline {
			return promql.Like("canary", "-?")
		}
		return promql.Like("canary", regexp.QuoteMeta(q.Namespace+"-"+service(v))+"-.+")
	}
	// The plain labels of renamed series are the controller's own, whose namespace may be the service's too.
	if beforeNamespace == "" {
		f.fixed = append(f.fixed, promql.Is(renamed+"namespace", ""))
	}
	if beforeService == "" {
		f.fixed = append(f.fixed, promql.Is(renamed+"service", ""))
	}
	f.alike = f.owner[:1]
	return f
}
