package prometheus_test

import (
	"testing"

	"github.com/gavel-judge/gavel/judge"
)

func TestIngressNginx(t *testing.T) {
	type scraped func(namespace, service string) labels
	nginx := func(scrape scraped, good, bad string) func(*fixture) {
		return func(f *fixture) {
			const counter, histogram = "nginx_ingress_controller_requests", "nginx_ingress_controller_request_duration_seconds"
			own := f.query.Namespace
			for _, main := range [][2]string{{own, "reviews"}, {own, "cart"}, {own + "x", "reviews"}} {
				l := scrape(main[0], main[1]).With("ingress", "front", "controller_pod", "nginx-0")
				for _, l := range list(l, l.With("canary", own+"-reviews-next-http")) {
					f.addOutcomes(counter, histogram, "0.025", 1, l.With("status", good), l.With("status", bad))
				}
				f.add(counter, l.With("status", "308"), 10, 90)
				f.addHistogram(histogram, l.With("status", "308"), "0.025", nil, list(80., 0, 0.1))
			}
		}
	}
	plain := func(namespace, service string) labels { return labels{"namespace": namespace, "service": service} }
	for name, emit := range map[string]func(*fixture){
		"with its own labels": nginx(plain, "200", "502"),
		"with status classes": nginx(plain, "2xx", "5xx"),
		"by a PodMonitor": nginx(func(namespace, service string) labels {
			return labels{"namespace": "edge", "exported_namespace": namespace, "service": service}
		}, "200", "502"),
		"by a ServiceMonitor of the same name and namespace": func(f *fixture) {
			nginx(func(namespace, service string) labels {
				return plain(f.query.Namespace, "reviews").With("exported_namespace", namespace, "exported_service", service)
			}, "200", "502")(f)
		},
		"on Traefik": func(f *fixture) {
			for _, name := range list("-front-reviews-80", "-front-reviews-80-canary", "-eu-front-reviews-80") {
				l := labels{"service": f.query.Namespace + name + "@kubernetesingressnginx"}
				f.addOutcomes("traefik_service_requests_total", "traefik_service_request_duration_seconds", "0.025", 1,
					l.With("code", "200"), l.With("code", "502"))
			}
		},
	} {
		onEach(t, name, func(f *fixture) {
			q := &f.query
			q.Telemetry.Preset, q.Baseline.Service, q.Canary.Service = "ingress-nginx", "reviews", "reviews-next"
			q.Baseline.Cluster = q.Namespace + "-api-reviews-80," + q.Namespace + "-front-reviews-80"
			q.Canary.Cluster = q.Namespace + "-api-reviews-80-canary," + q.Namespace + "-front-reviews-80-canary"
			emit(f)
			f.expect(0, 1, "errors", judge.Samples{Baseline: list(rate("", 2, 10)), Canary: list(rate("", 2, 10))})
			f.expect(0, 1, "p50", judge.Samples{
				Bounds: list(0.025), Baseline: list(buckets("", 4, 3, 5)), Canary: list(buckets("", 4, 3, 5)),
			})
			if survey := f.survey(1); len(survey.Findings) > 0 {
				f.Errorf("got the survey %+v", survey)
			}
		}, errorRate, median)
	}
}
