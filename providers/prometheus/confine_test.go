package prometheus_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus"
)

// loose returns a template that says nothing of the namespace.
func loose(name string, matchers ...string) string {
	return name + `{version="{{ .Version }}", ` + strings.Join(matchers, ", ") + "}"
}

func gauge(query string) providers.Metric {
	return providers.Metric{Metric: ofKind(judge.Gauge), Query: query}
}

func ratio(events, total string) providers.Metric {
	return providers.Metric{Metric: ofKind(judge.Ratio), Events: events, Total: total}
}

func level(instance string, value float64) judge.Sample {
	return judge.Sample{Instance: instance, Value: value}
}

// refusal returns the text of the error with which the fixture's query is refused, when it is opened or read.
func (f *fixture) refusal() string {
	provider, err := prometheus.New(f.config)
	if err != nil {
		return err.Error()
	}
	source, err := provider.Open(f.query)
	if err != nil {
		return err.Error()
	}
	if _, err = source.Read(f.Context(), at(0), at(1)); err == nil {
		return ""
	} else if !errors.Is(err, providers.ErrBadQuery) {
		f.Fatal(err)
	}
	return err.Error()
}

func TestSelectorsReadOnlyTheirNamespace(t *testing.T) {
	for _, label := range list("namespace", "exported_namespace", "kubernetes_namespace", "k8s_namespace_name", "destination_service_namespace") {
		onEveryStore(t, label, func(f *fixture) {
			ours := labels{"namespace": "collector", "version": "v1", "pod": "a", "job": f.query.Namespace}.With(label, f.query.Namespace)
			for _, l := range list(ours, ours.With(label, "bank", "pod", "b"), ours.With("namespace", "", label, "", "pod", "c")) {
				f.add("orders_total", l.With("paid", "yes"), 1, 4)
				f.add("orders_total", l.With("paid", "no"), 1, 8)
				f.addHistogram("basket", l, "10", nil, list(1., 2, 50))
				f.add("queue_length", l, 6, 6)
			}
			f.query.Metrics = list(ratio(loose("orders_total", `paid="yes"`), loose("orders_total")))
			f.expect(0, 1, "m", judge.Samples{Baseline: list(rate("a", 3, 10))})
			f.query.Metrics = list(providers.Metric{Metric: ofKind(judge.Mean), Histogram: loose("basket")})
			f.expect(0, 1, "m", judge.Samples{Bounds: list(10.), Baseline: list(buckets("a", 50, 1, 2))})
			for _, query := range list(
				loose("queue_length"),
				loose("queue_length")+` * scalar(count({__name__=~"queue_.+", version="v1"}))`,
				selecting("absent")+" or max_over_time(avg_over_time("+loose("queue_length")+"[1m])[1m:15s])",
				"topk(scalar(count(queue_length)) * 9, "+loose("queue_length", `namespace!="kube-system"`)+")",
			) {
				f.query.Metrics = list(gauge(query))
				f.expect(0, 1, "m", judge.Samples{Baseline: list(level("a", 6))})
			}
		})
	}
}

func TestSeriesThatNameTheNamespaceInTwoWaysAreRefused(t *testing.T) {
	onEveryStore(t, "", func(f *fixture) {
		f.add("queue_length", f.own("v1", "a"), 1, 1)
		f.add("queue_length", f.own("v1", "b").With("namespace", "", "kubernetes_namespace", f.query.Namespace), 9, 9)
		got := f.survey(1).Findings
		if len(got) != 1 || got[0].Severity != "Error" || !strings.Contains(got[0].Message, "kubernetes_namespace") {
			f.Errorf("got %+v", got)
		}
	}, gauge(loose("queue_length")))
}

func TestTheNamespacesLabelIsKeptWhileItFindsBothVersions(t *testing.T) {
	f := newFixture(t, servers[0], ratio(loose("orders_total", `paid="yes"`), loose("orders_total")))
	f.add("orders_total", f.own("v1", "a"), 0, 1, 2, 3, 4)
	f.add("orders_total", f.own("v2", "b"), 0, 1, 2, 3, 4)
	sent := f.counting()
	source := f.source()
	queries := func(from, to int) int64 {
		sent.Store(0)
		if metrics, err := source.Read(t.Context(), at(from), at(to)); err != nil || len(metrics["m"].Canary) != 1 {
			t.Fatalf("got %+v, %v", metrics, err)
		}
		return sent.Load()
	}
	// The same span falls in the same period, and one that starts a minute later does not.
	if first, again, later := queries(0, 1), queries(0, 1), queries(-4, 1); again >= first || later <= again {
		t.Errorf("the reads took %d, %d and %d queries", first, again, later)
	}
}

func TestNamingAnotherNamespaceIsRefused(t *testing.T) {
	metric := func(m providers.Metric) func(*providers.Query) {
		return func(q *providers.Query) { q.Metrics = list(m) }
	}
	for name, c := range map[string]struct {
		edit func(*providers.Query)
		want string
	}{
		"a selector":    {metric(ratio(selecting("a_total"), loose("a_total", `namespace="bank"`))), `namespace="bank"`},
		"a list":        {metric(gauge(loose("a", `exported_namespace=~"{{ .Namespace }}|bank"`))), "exported_namespace=~"},
		"a pattern":     {metric(gauge(loose("a", `namespace=~".+"`))), "namespace=~"},
		"all the rest":  {metric(gauge(loose("a", `namespace!="{{ .Namespace }}"`))), "namespace!="},
		"deep in a sum": {metric(gauge(selecting("a") + ` + scalar(max_over_time(b{namespace="bank"}[5m:]))`)), `namespace="bank"`},
		"the service":   {func(q *providers.Query) { q.Service = "ledger.bank.svc.cluster.local" }, "service: "},
		"a backend":     {func(q *providers.Query) { q.Canary.Service, q.Canary.Namespace = "ledger", "bank" }, "canary: "},
		"a backend of Traefik's": {func(q *providers.Query) {
			q.Telemetry.Preset, q.Baseline.Service, q.Baseline.Namespace = "traefik", "ledger", "bank"
		}, "baseline: "},
	} {
		f := newFixture(t, servers[0], errorRate)
		c.edit(&f.query)
		if got := f.refusal(); !strings.Contains(got, c.want) || !strings.Contains(got, "--query-allow") {
			t.Errorf("%s: got %q, want %s…", name, got, c.want)
		}
	}
	f := newFixture(t, servers[0], gauge("info("+selecting("a")+")"))
	if got := f.refusal(); !strings.Contains(got, `unknown function with name "info"`) {
		t.Errorf("a join with series that no selector names: got %q", got)
	}
}

func TestAGatewaysSeriesOfTheNamespaceAreRead(t *testing.T) {
	onEveryStore(t, "", func(f *fixture) {
		l := labels{"namespace": "istio-system", "version": "v1", "destination_service_namespace": f.query.Namespace}
		f.add("gateway_total", l, 1, 5)
		f.add("gateway_total", l.With("destination_service_namespace", "bank"), 1, 50)
		selector := loose("gateway_total", `namespace="istio-system"`, `destination_service_namespace="{{ .Namespace }}"`)
		f.query.Metrics = list(ratio(selector, selector))
		f.expect(0, 1, "m", judge.Samples{Baseline: list(rate("", 4, 4))})
	})
}

func TestPresetsReadOnlyTheirNamespace(t *testing.T) {
	for name, add := range map[string]func(f *fixture){
		"a version label that every service has": func(f *fixture) {
			f.query.Telemetry = providers.Telemetry{Preset: "traefik", VersionLabel: "method"}
			f.query.Baseline.Name = "PURGE"
			f.add("traefik_service_requests_total", labels{"service": "bank-ledger-80@kubernetes", "method": "PURGE", "code": "200"}, 1, 9)
		},
		"a cluster that is named after another team's": func(f *fixture) {
			f.query.Telemetry.Preset, f.query.Baseline.Cluster = "emissary", "reviews_v1_bank"
			emissary(f, "bank", f.query.Baseline, "")
		},
		"a host that is another team's Service": func(f *fixture) {
			f.query.Service = "reviews.bank"
			f.add(requestsTotal, f.served("v1", "a", 200).With("destination_service_namespace", "bank"), 1, 9)
		},
		"series that name no namespace": func(f *fixture) {
			f.query.Telemetry.Preset, f.query.Baseline.Name = "knative", f.query.Namespace
			openCensus(f, "", f.query.Baseline, "a")
			for i := range f.pending {
				f.pending[i].Labels = f.pending[i].Labels.With("namespace_name", "")
			}
		},
	} {
		onEveryStore(t, name, func(f *fixture) {
			add(f)
			f.expect(0, 1, "errors", judge.Samples{})
		}, errorRate)
	}
}

func TestDiagnosesListOnlyTheNamespacesValues(t *testing.T) {
	const secret = "confidential"
	theirs := providers.Version{Name: secret, Service: secret}
	for name, add := range map[string]func(f *fixture){
		"istio": func(f *fixture) {
			f.serve(f.served("v1", "a", 200).With("destination_service_namespace", "a-"+secret))
		},
		"traefik": func(f *fixture) { traefik("service", "http-80", "200", "502")(f, "a", theirs, "a") },
		"knative": func(f *fixture) { openCensus(f, "bank", theirs, "a") },
		"seldon":  func(f *fixture) { seldon("predictions", "200", "500")(f, "bank", theirs, "a") },
		"emissary": func(f *fixture) {
			f.query.Baseline.Cluster, f.query.Canary.Cluster = "a_"+f.query.Namespace, "b_"+f.query.Namespace
			emissary(f, "bank", theirs, "a")
		},
		"": func(f *fixture) {
			f.query.Metrics = list(ratio(`accounts_total{holder="{{ .Version }}"}`, selecting("accounts_total")))
			f.add("accounts_total", labels{"namespace": secret, "holder": secret}, 1, 2)
		},
	} {
		onEveryStore(t, name, func(f *fixture) {
			f.query.Telemetry.Preset = name
			add(f)
			explanation, err := f.source().Explain(f.Context(), at(5))
			got := fmt.Sprint(f.survey(5).Findings, explanation, err)
			if !strings.Contains(got, "has no data") || strings.Contains(got, secret) || strings.Contains(got, "whose") {
				f.Errorf("got %s", got)
			}
		}, errorRate)
	}
}

func TestDottedNames(t *testing.T) {
	f := newFixture(t, servers[0])
	l := labels{"k8s.namespace.name": f.query.Namespace, "service.version": "v1", "k8s.pod.name": "a", "gen_ai.response.model": "small"}
	f.add("gen_ai.answers", l, 1, 5)
	f.add("gen_ai.answers", l.With("k8s.namespace.name", "bank"), 1, 50)
	f.query.Telemetry.InstanceLabel = "k8s.pod.name"
	for _, selector := range list(`gen_ai.answers{service.version="{{ .Version }}"}`, `{"gen_ai.answers", "service.version"="{{ .Version }}"}`) {
		f.query.Metrics = list(providers.Metric{Metric: ofKind(judge.Drift), Counter: selector, ClassLabel: "gen_ai.response.model"})
		f.expect(0, 1, "m", judge.Samples{Classes: list("small"), Baseline: list(buckets("a", 0, 4))})
	}
	f.query.Metrics = list(gauge(`sum by ("k8s.pod.name") ({"gen_ai.answers", "service.version"="{{ .Version }}"})`))
	f.expect(0, 1, "m", judge.Samples{Baseline: list(level("a", 5))})
	f.query.Metrics, f.query.Telemetry.VersionLabel, f.query.Telemetry.Matchers = list(errorRate), "service.version", list(`cloud.region="eu"`)
	f.grow(f.served("x", "pod", 200).With("service.version", "v1", "k8s.pod.name", "a", "cloud.region", "eu"), 7)
	f.expect(4, 5, "errors", judge.Samples{Baseline: list(rate("a", 0, 7))})
}
