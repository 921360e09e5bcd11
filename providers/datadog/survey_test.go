package datadog_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/datadogtest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

func TestSurvey(t *testing.T) {
	healthy := func(f *fixture) {
		f.count(0, requests, served("v1", "a", "200"), 9)
		f.histogram(durations, served("v1", "a", "200"), 5, 8, 9, 900)
	}
	only := func(f *fixture, preset string, m providers.Metric) {
		f.query.Telemetry.Preset, f.query.Metrics = preset, []providers.Metric{m}
	}
	for want, prepare := range map[string]func(*fixture){
		"": func(f *fixture) { healthy(f); f.query.Canary = providers.Version{} },
		"Wait NoSeries: The baseline has no data for errors: Datadog has no metric istio.mesh.request.count. Turn on": func(*fixture) {},
		"is left by the filter destination_version:v0":                                                                func(f *fixture) { healthy(f); f.query.Baseline.Name = "v0" },
		"Warning NoTraffic": func(f *fixture) {
			only(f, "istio", errorRate)
			f.count(0, requests, served("v1", "a", "200"), 0)
		},
		"Wait NoSeries: The baseline has no data for p50: the buckets of": func(f *fixture) {
			only(f, "istio", median)
			f.count(0, durations+".count", served("v1", "a", "200"), 9)
		},
		"has kube_namespace:shop. Trace metrics have kube_namespace only if": func(f *fixture) {
			only(f, "opentelemetry", errorRate)
			f.count(0, spans+".hits", "service:reviews version:v1", 9)
		},
		"Error NameAmbiguous: The baseline's series have both env:prod and env:staging": func(f *fixture) {
			f.count(0, requests, served("v1", "a", "200")+" env:prod", 9)
			f.count(0, requests, served("v1", "b", "200")+" env:staging", 9)
		},
		"Error WrongMetricType: Datadog has istio.mesh.request.count as a gauge": func(f *fixture) {
			f.Submit(datadogtest.Point{Metric: requests, Type: datadogtest.Gauge, Time: at(0)})
		},
		"Put count: in front": func(f *fixture) {
			only(f, "", accuracy)
			f.observe("labels", "kube_namespace:shop version:v1", 1, 1)
		},
		"Error SegmentLabelMissing": func(f *fixture) {
			healthy(f)
			f.query.Metrics[0].Segments = &judge.Segments{By: []string{"tier"}}
		},
	} {
		f := newFixture(t, errorRate, median)
		prepare(f)
		survey, err := f.source().Survey(t.Context(), at(7))
		noError(t, err)
		var got string
		for _, found := range survey.Findings {
			got += string(found.Severity) + " " + found.Code + ": " + found.Message + "\n"
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
		if survey.Interval != interval || survey.Delay != time.Minute {
			t.Errorf("the timing is %+v", survey)
		}
	}
}

func TestExplain(t *testing.T) {
	f := newFixture(t, errorRate)
	expect := func(want string) {
		t.Helper()
		if got, err := f.source().Explain(t.Context(), at(5)); got != want || err != nil {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	f.count(4, requests, served("v1", "a", "200"), 9)
	expect("the canary has no data for errors: no recent series of " + requests + " is left by the filter destination_version:v2")
	f.count(0, requests, served("v2", "b", "200"), 1)
	expect("the canary has no data for errors: it has had no recent traffic")
	f.count(4, requests, served("v2", "b", "200"), 1)
	expect("")
}
