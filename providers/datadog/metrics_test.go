package datadog_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/datadogtest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog"
)

func TestIstioCountsEachRequestOnce(t *testing.T) {
	f := newFixture(t, errorRate)
	called := func(version, code, flags string, n float64) {
		f.count(0, requests, reviews+"reporter:source pod_name:caller destination_version:"+version+
			" response_code:"+code+" response_flags:"+flags, n)
	}
	f.count(0, requests, served("v1", "a", "200"), 90)
	f.count(0, requests, served("v1", "a", "200")+" grpc_response_status:14", 1)
	f.count(0, requests, served("v2", "b", "500"), 2)
	f.count(0, requests, served("v2", "b", "0"), 3)
	f.count(0, requests, served("v3", "c", "500"), 50)
	called("v1", "200", "-", 91)
	called("v2", "500", "-", 2)
	called("v2", "504", "UT", 4)
	called("v2", "503", "URX,UF", 7)
	called("unknown", "503", "UH", 5)
	f.expect("errors", judge.Samples{
		Baseline: samples{{Instance: "a", Events: 1, Total: 91}}, Unattributed: 5,
		Canary: samples{{Events: 8, Total: 8}, {Instance: "b", Events: 5, Total: 5}},
	})
	f.query.Telemetry.Reporter = "source"
	f.expect("errors", judge.Samples{Baseline: samples{{Total: 91}}, Canary: samples{{Events: 13, Total: 13}}, Unattributed: 5})
}

func TestIstioInARelease(t *testing.T) {
	f := newFixture(t, errorRate, median)
	f.query.Release, f.query.Baseline = true, providers.Version{Name: "t1", Deployment: "reviews", Service: "reviews"}
	f.query.Canary = providers.Version{Name: "t2", Deployment: "reviews-canary", Service: "reviews-t2"}
	toCopy := "destination_service_namespace:shop destination_service_name:reviews-t2 "
	f.count(0, requests, toCopy+"reporter:source destination_workload:unknown response_code:503 response_flags:UH", 6)
	f.histogram(durations, served("x", "a", "200")+" destination_workload:reviews", 5, 8, 9, 900)
	f.histogram(durations, served("x", "a", "503")+" destination_workload:reviews", 70, 70, 70, 70)
	// This pod's counters began again, and the Agent lost a bucket.
	f.histogram(durations, served("x", "b", "200")+" destination_workload:reviews", 5, 2, 9, 900)
	f.expect("errors", judge.Samples{Canary: samples{{Events: 6, Total: 6}}})
	f.expect("p50", judge.Samples{Bounds: []float64{0.01, 0.1}, Baseline: samples{{Instance: "a", Counts: []float64{5, 3, 1}, Sum: 0.9}}})
}

const traced = "kube_namespace:shop service:reviews "

func newTraces(t *testing.T, metrics ...providers.Metric) *fixture {
	f := newFixture(t, metrics...)
	f.query.Telemetry.Preset = "opentelemetry"
	return f
}

func TestTraceMetrics(t *testing.T) {
	clientErrors := providers.Metric{Metric: judge.Metric{Name: "4xx", Kind: judge.ErrorRate}, Codes: []string{"4xx"}}
	f := newTraces(t, errorRate, clientErrors, median)
	f.config.LatencyEdges, f.query.Canary.Name = []time.Duration{time.Second, 100 * time.Millisecond}, "V2+Build"
	for tags, n := range map[string][2]float64{
		"http.status_code:200": {80, 1}, "http.status_code:500": {4, 4}, "http.status_code:404": {8, 8},
		"rpc.grpc.status_code:14": {2, 2}, "resource_name:consume": {16, 16}, "resource_name:get_/healthz": {500, 0},
	} {
		f.count(0, spans+".hits", traced+"version:V2+Build "+tags, n[0])
		f.count(0, spans+".errors", traced+"version:V2+Build "+tags, n[1])
	}
	f.count(0, spans+".hits", "kube_namespace:other service:reviews version:v1", 9)
	f.observe(spans, traced+"version:v1 http.status_code:200", 0.1, 6)
	f.observe(spans, traced+"version:v1 http.status_code:200", 0.5, 2)
	f.observe(spans, traced+"version:v1 http.status_code:200", 3, 1)
	f.observe(spans, traced+"version:v1 http.status_code:503", 0.001, 40)
	f.observe(spans, traced+"version:v1 rpc.grpc.status_code:14", 0.001, 40)
	f.expect("errors", judge.Samples{Canary: samples{{Events: 23, Total: 110}}})
	f.expect("4xx", judge.Samples{Canary: samples{{Events: 8, Total: 110}}})
	f.expect("p50", judge.Samples{Bounds: []float64{0.1, 1}, Baseline: samples{{Counts: []float64{6, 2, 1}, Sum: 4.6}}})

	f.Fail(datadogtest.Faults{NoPercentiles: true})
	source := f.source()
	_, err := source.Read(t.Context(), at(0), at(1))
	expectError(t, err, providers.ErrPartial, "enable percentiles")
	f.Fail(datadogtest.Faults{})
	_, err = source.Read(t.Context(), at(0), at(1))
	noError(t, err)
}

func TestTraceMetricsInARelease(t *testing.T) {
	bySegment := errorRate
	bySegment.Segments = &judge.Segments{By: []string{"resource_name"}, Required: []string{"POST /Pay"}}
	f := newTraces(t, bySegment)
	f.query.Baseline.Deployment, f.query.Canary.Deployment, f.query.Service = "web", "web-canary", ""
	f.query.Telemetry.Matchers, f.query.Telemetry.InstanceLabel = []string{"operation_name:flask.request"}, "pod_name"
	f.config.Tags = []string{"env:prod"}
	const hits, prod = "trace.flask.request.hits", "kube_namespace:shop env:prod "
	f.count(0, hits, prod+"kube_deployment:web pod_name:a resource_name:post_/pay", 9)
	f.count(0, hits, prod+"kube_deployment:web-canary pod_name:b resource_name:get_/", 1)
	f.count(0, hits, prod+"kube_deployment:web-db pod_name:c", 5)
	f.count(0, hits, "kube_namespace:shop env:staging kube_deployment:web pod_name:d", 5)
	f.expect("errors", judge.Samples{
		Baseline: samples{{Instance: "a", Segment: "POST /Pay", Total: 9}}, Canary: samples{{Instance: "b", Segment: "get_/", Total: 1}},
	})
	described := f.source().(providers.Describer).Describe()["errors"].Canary
	if len(described) != 2 || !strings.HasPrefix(described[0], "sum:"+hits+"{kube_namespace:shop AND env:prod AND ") ||
		!strings.Contains(described[0], " AND kube_deployment:web-canary}") {
		t.Errorf("the canary is described as %q", described)
	}
}

func own(kind judge.Kind, m providers.Metric) providers.Metric {
	m.Name, m.Kind = "own", kind
	return m
}

const ofVersion = "{version:{{ .Version }}}"

var accuracy = own(judge.Ratio, providers.Metric{
	Total: "labels" + ofVersion, Events: "labels{version:{{.Version}}, !result:wrong*}",
})

func TestOwnMetrics(t *testing.T) {
	f := newFixture(t)
	f.config.LatencyEdges = []time.Duration{250 * time.Millisecond}
	const pod = "kube_namespace:shop version:v2 pod_name:a "
	f.count(0, "labels", pod+"result:right", 6.9999999)
	f.count(0, "labels", pod+"result:wrong_class", 3)
	f.count(0, "labels", "kube_namespace:bank version:v2 result:secret", 50)
	f.count(0, "reward", pod, -2.5)
	f.observe("infer.ms", pod, 200, 3)
	f.observe("infer.ms", pod, 400, 1)
	f.histogram("score", pod, 1, 4, 6, 700)
	for i, level := range []float64{10, 20} {
		f.Submit(datadogtest.Point{Metric: "memory", Type: datadogtest.Gauge, Tags: strings.Fields(pod),
			Time: at(0).Add(time.Duration(i) * 15 * time.Second), Value: level})
	}
	edges := []float64{10, 100}
	for _, c := range []struct {
		metric providers.Metric
		all    judge.Samples
		want   judge.Sample
	}{
		{metric: accuracy, want: judge.Sample{Events: 7, Total: 10}},
		{metric: own(judge.Ratio, providers.Metric{Events: "labels" + ofVersion, Total: "count:infer.ms" + ofVersion}),
			want: judge.Sample{Events: 10, Total: 4}},
		{metric: own(judge.Mean, providers.Metric{Sum: "reward" + ofVersion, Count: "labels" + ofVersion}),
			want: judge.Sample{Sum: -2.5, Total: 10}},
		{metric: own(judge.Mean, providers.Metric{Histogram: "infer.ms" + ofVersion}), want: judge.Sample{Sum: 1000, Total: 4}},
		{metric: own(judge.Gauge, providers.Metric{Query: "max:memory" + ofVersion}), want: judge.Sample{Value: 15}},
		{own(judge.Mean, providers.Metric{Histogram: "score.bucket" + ofVersion}),
			judge.Samples{Bounds: edges}, judge.Sample{Counts: []float64{1, 3, 2}, Sum: 700}},
		{own(judge.Drift, providers.Metric{Histogram: "score.bucket" + ofVersion}),
			judge.Samples{Bounds: edges}, judge.Sample{Counts: []float64{1, 3, 2}}},
		{own(judge.Drift, providers.Metric{Counter: "labels" + ofVersion, ClassLabel: "result"}),
			judge.Samples{Classes: []string{"right", "wrong_class"}}, judge.Sample{Counts: []float64{7, 3}}},
		{own(judge.Latency, providers.Metric{Histogram: "infer.ms" + ofVersion}),
			judge.Samples{Bounds: []float64{0.25}}, judge.Sample{Counts: []float64{3, 1}, Sum: 1}},
	} {
		f.query.Metrics, c.want.Instance = []providers.Metric{c.metric}, "a"
		c.all.Canary = samples{c.want}
		f.expect("own", c.all)
	}
}

func TestNamespacesBeyondReach(t *testing.T) {
	const inBank = "labels{kube_namespace:bank,version:{{ .Version }}}"
	f := newFixture(t, own(judge.Ratio, providers.Metric{Events: inBank, Total: inBank}))
	f.count(0, "labels", "kube_namespace:bank version:v2", 5)
	_, err := f.provider().Open(f.query)
	expectError(t, err, nil, "metrics[0].total: kube_namespace:bank reaches beyond the namespace shop")
	f.config.QueryAllow = []string{"shop=bank"}
	f.expect("own", judge.Samples{Canary: samples{{Events: 5, Total: 5}}})

	f.query.Metrics[0].Total = "labels{kube_namespace:b*,version:{{ .Version }}}"
	_, err = f.provider().Open(f.query)
	expectError(t, err, nil, "kube_namespace:b* reaches beyond")
	f.query.Metrics, f.query.Canary.Service, f.query.Canary.Namespace = []providers.Metric{errorRate}, "vault", "keys"
	_, err = f.provider().Open(f.query)
	expectError(t, err, nil, "canary: the Service vault is in the namespace keys")
}

func TestRefusals(t *testing.T) {
	type q = providers.Query
	gauge := func(text string) func(*q) {
		return func(q *q) { q.Metrics[0] = own(judge.Gauge, providers.Metric{Query: text}) }
	}
	for want, change := range map[string]func(*q){
		"telemetry.preset: traefik is not read":                  func(q *q) { q.Telemetry.Preset = "traefik" },
		"telemetry.preset: istio sees requests":                  func(q *q) { q.Service = "" },
		"telemetry.reporter: only the destination":               func(q *q) { q.Mirrors, q.Telemetry.Reporter = true, "source" },
		`telemetry.matchers[0]: "cluster=\"eu\""`:                func(q *q) { q.Telemetry.Matchers = []string{`cluster="eu"`} },
		"telemetry.matchers[0]: these filters apply":             func(q *q) { q.Telemetry.Matchers = []string{"a:{{ .Version }}"} },
		"canary: Datadog stores both versions":                   func(q *q) { q.Canary.Name = "V1" },
		"metrics[0].segments: response_code tells":               func(q *q) { q.Metrics[0].Segments = &judge.Segments{By: []string{"response_code"}} },
		"metrics[0].query: it reads the same series":             gauge("m{!version:{{ .Version }}}"),
		"metrics[0].query: {{ .Pods }} is a regular":             gauge("m{pod_name:{{ .Pods }}}"),
		"metrics[0].query: a wildcard beside":                    gauge("m{pod_name:{{ .Version }}-*}"),
		`metrics[0].query: remove "count:"`:                      gauge("count:m" + ofVersion),
		`metrics[0].query: "a:b OR version:{{ .Version }}" is n`: gauge("m{a:b OR version:{{ .Version }}}"),
		"is not one Datadog metric":                              gauge("m" + ofVersion + "/n{*}"),
		"metrics[0].unit: the name m":                            func(q *q) { q.Metrics[0] = own(judge.Latency, providers.Metric{Histogram: "m" + ofVersion}) },
		"metrics[0].histogram: a Datadog distribution":           func(q *q) { q.Metrics[0] = own(judge.Drift, providers.Metric{Histogram: "m" + ofVersion}) },
		"calls to Datadog for each look, and the limit is 10": func(q *q) {
			for i := range 12 {
				q.Metrics = append(q.Metrics, own(judge.Latency, providers.Metric{Histogram: strings.Repeat("m", i+1) + ".s" + ofVersion}))
			}
		},
	} {
		query := q{Namespace: "shop", Service: "reviews", Metrics: []providers.Metric{errorRate},
			Baseline: providers.Version{Name: "v1"}, Canary: providers.Version{Name: "v2"}}
		change(&query)
		expectError(t, datadog.Validate(query), nil, want)
	}
}
