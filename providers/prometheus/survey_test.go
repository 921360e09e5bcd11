package prometheus_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

func (f *fixture) survey(scrape int) providers.Survey {
	f.Helper()
	survey, err := f.source().Survey(f.Context(), at(scrape))
	if err != nil {
		f.Fatal(err)
	}
	return survey
}

// serve adds 100 requests, with their median in a narrow bucket.
func (f *fixture) serve(l labels) {
	f.grow(l, 100)
	f.addHistogram(duration, l, "40 50", nil, nil, nil, nil, nil, list(10., 80, 10, 4500))
}

// queueProxy adds 100 requests as Knative 1.19 and 1.20 report them.
func (f *fixture) queueProxy(seconds float64) {
	f.query.Telemetry.Preset, f.query.Metrics[1].Tolerance.Absolute = "knative", 0.01
	l := f.own("v1", "a").With("kn_revision_name", "v1", "http_response_status_code", "200")
	f.addHistogram("kn_queueproxy_app_duration_seconds", l, "0.005", nil, list(100, 0, seconds))
}

func TestSurveyFindings(t *testing.T) {
	accuracy := providers.Metric{Metric: judge.Metric{Name: "accuracy", Kind: judge.Ratio, Better: judge.Higher},
		Events: selecting("feedback_total", `correct="true"`), Total: selecting("feedback_total")}
	with := func(f *fixture, m providers.Metric) {
		f.serve(f.served("v1", "a", 200))
		f.query.Metrics = append(f.query.Metrics, m)
	}
	for name, c := range map[string]struct {
		add func(f *fixture)
		// want holds each finding's severity and code, and then a part of its message.
		want []string
	}{
		"a canary with no series yet": {add: func(f *fixture) { f.serve(f.served("v1", "a", 200)) }},
		"an idle service": {func(f *fixture) {
			f.add(requestsTotal, f.served("v1", "a", 200), 0, 0, 0, 0, 0, 0)
			f.query.Metrics = list(errorRate)
		}, list("Warning NoTraffic", "no traffic")},
		"a misspelt version": {func(f *fixture) {
			f.serve(f.served("1.0", "a", 200))
			f.query.Metrics = list(errorRate)
		}, list("Wait NoSeries", `destination_version="v1" matches none of the series of istio_requests_total{`)},
		"a matcher that empties it": {func(f *fixture) {
			f.serve(f.served("v1", "a", 200).With("cluster", "eu-1"))
			f.query.Telemetry.Matchers, f.query.Metrics = list(`cluster="eu"`), list(median)
		}, list("Wait NoSeries", `whose cluster is "eu-1"`)},
		"pods without the version label": {func(f *fixture) {
			f.serve(f.served("latest", "a", 200).With("destination_version", "", "destination_workload", "reviews-v1"))
			f.query.Metrics = list(errorRate)
		}, list("Error VersionLabelMissing", "101 requests were answered by pods whose destination_version is missing", "Wait NoSeries", "have no label destination_version")},
		"some pods without it": {func(f *fixture) {
			f.serve(f.served("v1", "a", 200))
			f.serve(f.served("latest", "b", 200).With("destination_version", "unknown"))
		}, list("Warning VersionLabelMissing", "telemetry.versionLabel")},
		"callers outside the mesh": {func(f *fixture) {
			f.serve(f.served("v1", "a", 200))
			f.serve(f.served("v1", "a", 200).With("source_workload", "unknown"))
		}, list("Warning CallersOutsideMesh", "50% of the requests")},
		"a wide bucket": {func(f *fixture) {
			f.grow(f.served("v1", "a", 200), 100)
			f.addHistogram(duration, f.served("v1", "a", 200), "100 250", nil, list(0., 100, 0, 11000))
		}, nil},
		"a wide bucket and no sum": {func(f *fixture) {
			f.grow(f.served("v1", "a", 200), 100)
			f.addHistogram(duration, f.served("v1", "a", 200), "100 250", nil, list(0., 100, 0, 0))
		}, list("Warning CoarseBuckets", "from 100 ms to 250 ms, while the tolerance is about 1")},
		"the top bucket": {func(f *fixture) {
			f.grow(f.served("v1", "a", 200), 100)
			f.addHistogram(duration, f.served("v1", "a", 200), "100", nil, list(1., 99, 0))
		}, list("Warning CoarseBuckets", "above the last bucket edge, 100 ms")},
		"no such metric": {func(f *fixture) {
			with(f, providers.Metric{Metric: ofKind(judge.Mean), Sum: selecting("absent_sum"), Count: selecting("absent_count")})
		}, list("Wait NoSeries", "the store has no metric named absent_sum")},
		"successes that never match": {func(f *fixture) {
			with(f, accuracy)
			f.add("feedback_total", f.own("v1", "a").With("correct", "yes"), 1, 9)
		}, list("Wait NoSeries", `whose correct is "yes"`)},
		"failures that have not happened": {add: func(f *fixture) {
			with(f, providers.Metric{Metric: ofKind(judge.ErrorRate), Events: selecting("calls_total", `ok="no"`), Total: selecting("calls_total")})
			f.add("calls_total", f.own("v1", "a"), 1, 9)
		}},
		"a misspelt counter of failures": {func(f *fixture) {
			with(f, providers.Metric{Metric: ofKind(judge.ErrorRate), Events: selecting("falures_total"), Total: selecting("calls_total")})
			f.add("calls_total", f.own("v1", "a"), 1, 9)
		}, list("Wait NoSeries", "the store has no metric named falures_total")},
		"a misspelt sum": {func(f *fixture) {
			with(f, providers.Metric{Metric: ofKind(judge.Mean), Sum: selecting("calls_sun"), Count: selecting("calls_total")})
			f.add("calls_total", f.own("v1", "a"), 1, 9)
		}, list("Wait NoSeries", "the store has no metric named calls_sun")},
		"no such class label": {func(f *fixture) {
			with(f, providers.Metric{Metric: ofKind(judge.Drift), Counter: selecting("predictions_total"), ClassLabel: "label"})
			f.add("predictions_total", f.own("v1", "a").With("class", "cat"), 1, 9)
		}, list("Wait NoSeries", "have no label label")},
		"a default whose histogram is dropped": {func(f *fixture) {
			f.grow(f.served("v1", "a", 200), 100)
			f.query.Metrics[1].Default = true
		}, list("Wait NoSeries", "defaultMetrics: false")},
		"a default whose buckets are dropped beside its target": {func(f *fixture) {
			f.query.Telemetry.Preset, f.query.Metrics[1].Default = "knative", true
			l := f.own("v1", "a").With("kn_revision_name", "v1")
			f.add("target_info", l, 1, 1)
			f.add("kn_serving_invocation_duration_seconds_count", l.With("http_response_status_code", "200"), 1, 9)
		}, list("Wait NoSeries", "no data for p50")},
		"an advisory metric": {func(f *fixture) {
			f.grow(f.served("v1", "a", 200), 100)
			f.query.Metrics[1].Advisory = true
		}, list("Warning NoSeries", "no data for p50")},
		"a service that is scaled to zero": {func(f *fixture) {
			f.query.Telemetry.Preset = "knative"
		}, list("Wait NoSeries", "send it a request")},
		"a target whose requests are not exported": {func(f *fixture) {
			f.query.Telemetry.Preset = "knative"
			f.add("target_info", f.own("v1", "a").With("kn_revision_name", "v1"), 1, 1)
		}, list("Wait NoSeries", "no data for errors")},
		"durations in whole seconds": {func(f *fixture) { f.queueProxy(0) }, list("Error DurationsTruncated", "Upgrade Knative")},
		"durations that are exact":   {add: func(f *fixture) { f.queueProxy(0.4517) }},
		"series without a reporter": {func(f *fixture) {
			f.serve(f.served("v1", "a", 200).With("reporter", ""))
		}, list("Wait NoSeries", "lack a label")},
		"two ports of one Service, which Traefik's names do not tell apart": {func(f *fixture) {
			q := &f.query
			q.Telemetry.Preset, q.Baseline.Service, q.Canary.Service, q.Baseline.Port, q.Canary.Port = "traefik", "reviews", "reviews", 80, 81
			traefikByRoute("httproute", "200", "502")(f, q.Namespace, q.Baseline, "")
		}, list("Wait NoSeries", "-reviews-1@kubernetesgateway")},
		"a long name of Traefik's in an unknown form": {func(f *fixture) {
			f.query.Telemetry.Preset, f.query.Baseline.Service = "traefik", "reviews-v1"
			name := "httproute-" + f.query.Namespace + "-reviews-gw-edge-public-ep-websecure-0-af329269dd38031b03e3-to-" + f.query.Namespace + "-reviews-v1-0@new"
			f.add("traefik_service_requests_total", labels{"service": name, "code": "200"}, 1, 9)
		}, list("Wait NoSeries", `-reviews-v1-0@new"`)},
		"a Service that is known by its name alone": {func(f *fixture) {
			f.query.Service = f.query.Namespace
			f.serve(f.served("v1", "a", 200).With("destination_service_name", f.query.Service))
			f.keepOnly("reporter", "destination_service_name", "destination_version", "response_code", "le")
		}, list("Error NamespaceLabelMissing", "destination_service_namespace")},
		"a query that is refused": {func(f *fixture) {
			with(f, providers.Metric{Metric: ofKind(judge.Gauge), Query: "summ(" + selecting("used") + ")"})
		}, list("Error QueryRefused", "summ")},
	} {
		onEach(t, name, func(f *fixture) {
			c.add(f)
			findings := f.survey(5).Findings
			if len(findings) != len(c.want)/2 {
				f.Fatalf("got %+v, want %q", findings, c.want)
			}
			for i, got := range findings {
				if string(got.Severity)+" "+got.Code != c.want[2*i] || !strings.Contains(got.Message, c.want[2*i+1]) {
					f.Errorf("got %s %s: %s\nwant %q", got.Severity, got.Code, got.Message, c.want[2*i:2*i+2])
				}
			}
		}, errorRate, median)
	}
}

func TestSurveyFindsTheLongestScrapeInterval(t *testing.T) {
	onEach(t, "", func(f *fixture) {
		if got := f.survey(30).ScrapeInterval; got != 0 {
			f.Errorf("got %s with no series", got)
		}
		f.add(requestsTotal, f.served("v1", "a", 200), 1, 2, 3, stale, missed, missed, 4, 5)
		if got := f.survey(30).ScrapeInterval; got != step {
			f.Errorf("got %s, want %s despite missed scrapes", got, step)
		}
		f.pending = list(prometheustest.Series{Name: "slow_total", Labels: f.own("v1", "a"),
			Points: prometheustest.Every(epoch, time.Minute+7*time.Millisecond, 1, 2, 3)})
		if got := f.survey(30).ScrapeInterval; got != time.Minute {
			f.Errorf("got %s, want the slower metric's minute", got)
		}
	}, errorRate, providers.Metric{Metric: ofKind(judge.Ratio), Events: selecting("slow_total"), Total: selecting("slow_total")})
}

func TestExplain(t *testing.T) {
	for name, c := range map[string]struct {
		add  func(f *fixture)
		want []string
	}{
		"all is well": {add: func(f *fixture) { f.serve(f.served("v2", "b", 200)) }},
		"no traffic": {func(f *fixture) { f.grow(f.served("v2", "b", 200), 0) },
			list("the canary has no data for errors: its series exist, but show no traffic")},
		"only failures": {func(f *fixture) { f.serve(f.served("v2", "b", 500)) },
			list("the canary has no data for p50: its series exist, but show no traffic that succeeded")},
		"a wrong label": {func(f *fixture) { f.serve(f.served("V2", "b", 200)) },
			list(`destination_version="v2" matches none`, `whose destination_version is "V2", "v1"`)},
		"an edge proxy": {func(f *fixture) { f.serve(f.served("v1", "a", 200).With("source_workload", "unknown")) },
			list("the canary has no data", "callers outside the mesh")},
		"an edge proxy that reaches both": {func(f *fixture) { f.serve(f.served("v2", "b", 200).With("source_workload", "unknown")) },
			list("50% of the requests came from callers outside the mesh")},
	} {
		onEach(t, name, func(f *fixture) {
			f.serve(f.served("v1", "a", 200))
			c.add(f)
			got, err := f.source().Explain(f.Context(), at(5))
			if err != nil || (got == "") != (c.want == nil) {
				f.Fatalf("got %q, %v; want %q", got, err, c.want)
			}
			for _, part := range c.want {
				if !strings.Contains(got, part) {
					f.Errorf("%q lacks %q", got, part)
				}
			}
		}, errorRate, median)
	}
}
