package prometheus_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus"
)

func segmented(m providers.Metric, by ...string) providers.Metric {
	m.Segments = &judge.Segments{By: by}
	return m
}

func in(segment string, s judge.Sample) judge.Sample {
	s.Segment = segment
	return s
}

func TestEachMetricHasItsOwnSegments(t *testing.T) {
	tail := median
	tail.Name = "p99"
	onEveryStore(t, "", func(f *fixture) {
		f.serve(f.served("v2", "b", 200).With("route", "/cart", "tier", "free"))
		f.serve(f.served("v2", "b", 200).With("route", "/home", "tier", "free"))
		f.burst(f.served("v2", "b", 500).With("route", "/cart", "tier", "paid"), 3)
		f.burst(f.served("v2", "b", 0).With("route", "/cart", "tier", "paid", "response_flags", "DC"), 2)
		// The caller's proxy has neither label. It saw those two requests time out, and one more.
		f.burst(f.unanswered("v2", 504, "UT"), 3)
		f.expect(4, 5, "errors", judge.Samples{Canary: list(rate("", 1, 1),
			in("/cart,free", rate("b", 0, 100)), in("/cart,paid", rate("b", 5, 5)), in("/home,free", rate("b", 0, 100)))})
		each, bounds := buckets("b", 4.5, 10, 80, 10), list(0.04, 0.05)
		f.expect(4, 5, "p50", judge.Samples{Bounds: bounds, Canary: list(in("/cart", each), in("/home", each))})
		f.expect(4, 5, "p99", judge.Samples{Bounds: bounds, Canary: list(buckets("b", 9, 20, 160, 20))})
	}, segmented(errorRate, "route", "tier"), segmented(median, "route"), tail)
}

func TestSegmentsByCallerInAmbientMode(t *testing.T) {
	onEach(t, "", func(f *fixture) {
		f.grow(f.relayed("v2", 200), 20)
		f.grow(f.entered("v2", 500), 5)
		f.expect(4, 5, "errors", judge.Samples{Canary: list(in("ingress", rate("", 5, 5)), in("web", rate("", 0, 20)))})
	}, segmented(errorRate, "source_workload"))
}

func TestSegmentsByAnOpenTelemetryAttribute(t *testing.T) {
	onEach(t, "", func(f *fixture) {
		f.query = inRelease(f.query)
		f.query.Telemetry.Preset = "opentelemetry"
		l := labels{"namespace": f.query.Namespace, "pod": copyPod, "http_route": "/cart/{id}"}
		f.addOutcomes("", httpDuration, "0.025", 1, l, l.With("http_route", "/pay", "error_type", "500"))
		f.expect(0, 1, "errors", judge.Samples{Canary: list(in("/cart/{id}", rate(copyPod, 0, 8)), in("/pay", rate(copyPod, 2, 2)))})
		f.expect(0, 1, "p50", judge.Samples{Bounds: list(0.025), Canary: list(in("/cart/{id}", buckets(copyPod, 4, 3, 5)))})
	}, segmented(errorRate, "http.route"), segmented(median, "http.route"))
}

func TestSegmentsOfOwnMetrics(t *testing.T) {
	score := providers.Metric{Metric: judge.Metric{Name: "score", Kind: judge.Mean}, Histogram: selecting("score")}
	f := newFixture(t, servers[0], segmented(failedJobs(`version="{{ .Version }}"`), "queue"), segmented(score, "model.class"))
	f.add("jobs_total", f.own("v2", "b").With("queue", "mail", "result", "failed"), 1, 3)
	f.add("jobs_total", f.own("v2", "b").With("queue", "mail"), 1, 9)
	f.add("jobs_total", f.own("v2", "b").With("queue", "sms"), 50, 4)
	f.addNative("score", f.own("v2", "b").With("model.class", "cat"), nil, native(0, 1, 1))
	f.addNative("score", f.own("v2", "b").With("model.class", "dog"), nil, native(0, 2, 2))
	f.expect(0, 1, "jobs", judge.Samples{Canary: list(in("mail", rate("b", 2, 10)), in("sms", rate("b", 0, 4)))})
	f.expect(0, 1, "score", judge.Samples{Bounds: list(0.5, 1),
		Canary: list(in("cat", buckets("b", 1, 0, 1, 0)), in("dog", buckets("b", 2, 0, 2, 0)))})
}

func TestSegmentFindings(t *testing.T) {
	jobs := segmented(failedJobs(`version="{{ .Version }}"`), "route")
	required := segmented(errorRate, "route")
	required.Segments.Required = list("/0", "/pay")
	for name, c := range map[string]struct {
		metrics           []providers.Metric
		routes, maxSeries int
		code              string
		severity          finding.Severity
		says              string
	}{
		"all is well": {metrics: list(segmented(errorRate, "route")), routes: judge.MaxSegments},
		"a misspelt label": {list(segmented(errorRate, "route", "teir")), 2, 0,
			"SegmentLabelMissing", finding.Error, "For errors, the baseline's series have no label teir"},
		"a label that one metric lacks": {list(segmented(errorRate, "route"), jobs), 2, 0,
			"SegmentLabelMissing", finding.Warning, "For jobs, "},
		"a label that only the total has": {list(segmented(jobs, "queue")), 2, 0, "SegmentLabelMissing", finding.Error, "no label queue"},
		"an idle required segment":        {list(required), 2, 0, "SegmentIdle", finding.Warning, `"/pay"`},
		"more than are judged":            {list(segmented(errorRate, "route")), 201, 0, "TooManySegments", finding.Warning, "has 201 segments"},
		"identifiers":                     {list(segmented(errorRate, "route")), 2001, 0, "TooManySegments", finding.Error, "the limit is 2000"},
		"too large a reply":               {list(segmented(errorRate, "route")), 30, 20, "TooManySegments", finding.Error, "too large"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, servers[0], c.metrics...)
			f.config.MaxSeries = c.maxSeries
			for route := range c.routes {
				f.grow(f.served("v1", "a", 200).With("route", fmt.Sprint("/", route)), 1)
			}
			f.add("jobs_total", f.own("v1", "a").With("result", "failed"), 1, 2)
			f.add("jobs_total", f.own("v1", "a").With("queue", "mail"), 1, 9)
			got := f.survey(5).Findings
			if c.code == "" && len(got) > 0 || c.code != "" &&
				(len(got) != 1 || got[0].Code != c.code || got[0].Severity != c.severity || !strings.Contains(got[0].Message, c.says)) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestSegmentsThatHoldTheVersionOrTheOutcomeAreRefused(t *testing.T) {
	refused := func(preset string, m providers.Metric) {
		q := providers.Query{Metrics: list(m), Canary: providers.Version{Name: "v2"}}
		q.Telemetry.Preset = preset
		if err := prometheus.Validate(q); err == nil || !strings.HasPrefix(err.Error(), "metrics[0].segments: "+m.Segments.By[0]) {
			t.Errorf("%s: got %v", m.Segments.By, err)
		}
	}
	jobs := failedJobs(`model="{{ .Version }}"`)
	for _, m := range list(segmented(errorRate, "response_code"), segmented(errorRate, "error.type"), segmented(median, "le"),
		segmented(errorRate, "destination_version"), segmented(jobs, "pod"), segmented(jobs, "result"), segmented(jobs, "model")) {
		refused("", m)
	}
	refused("ingress-nginx", segmented(errorRate, "status"))
	refused("traefik", segmented(errorRate, "service"))
}
