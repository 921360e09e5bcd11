package main

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/internal/testserver/servicetest"
)

func TestPlanReadsTheHistoryFromPrometheus(t *testing.T) {
	server := prometheustest.Start(t, prometheustest.Options{})
	plan := func(namespace string, rate float64, file string, more ...string) printed {
		if rate > 0 {
			// The data runs into the future, so that it is there however long the test takes.
			service := servicetest.New(namespace, time.Now().Add(-25*time.Minute).Truncate(time.Minute), rate, 1)
			service.Run(0, 30*time.Minute)
			if err := service.Load(t.Context(), server); err != nil {
				t.Fatal(err)
			}
		}
		return ask(t, "", append([]string{"plan", exampleFile("", file), "-n", namespace, "--prometheus-url", server.URL, "--history", "20m"}, more...)...)
	}

	busy := plan("busy", 400, "least", "-o", "json")
	var got struct {
		Instances int
		Total     struct{ TypicalSeconds float64 }
		Metrics   []struct{ SamplesPerSecond float64 }
		AA        struct{ Promoted int }
	}
	if err := json.Unmarshal([]byte(busy.stdout), &got); err != nil {
		t.Fatalf("%+v: %v", busy, err)
	}
	// Each of the four steps takes its two minutes and the reading delay.
	if rate := got.Metrics[0].SamplesPerSecond; busy.status != 0 || got.Instances != 4 || got.Total.TypicalSeconds != 600 || rate < 390 || rate > 410 || got.AA.Promoted < 150 {
		t.Errorf("got %+v", busy)
	}
	underPolicy := ask(t, "{apiVersion: gavel.dev/v1alpha1, kind: RolloutPolicy, metadata: {name: p}, spec: {defaults: {steps: [{weight: 37}, {weight: 100}]}}}",
		"plan", exampleFile("", "least"), "-n", "busy", "--prometheus-url", server.URL, "--history", "20m", "--policies", "-")
	underPolicy.expectText(t, 0, "37%")
	plan("busy", 0, "model-rollout").expectText(t, 2, "no history to plan from in the last 20m. The baseline has no data")
	plan("quiet", 0.3, "least").expectText(t, 3, "would run out of time at 10%")
	// A store that lags gives the same history, from a little earlier.
	server = prometheustest.Start(t, prometheustest.Options{})
	plan("lagging", 0, "least").expectText(t, 2, "the metrics store holds no recent samples")
	lagging := servicetest.New("lagging", time.Now().Add(-30*time.Minute).Truncate(time.Minute), 400, 1)
	lagging.Run(0, 26*time.Minute)
	if err := lagging.Load(t.Context(), server); err != nil {
		t.Fatal(err)
	}
	late := plan("lagging", 0, "least", "-o", "json")
	if err := json.Unmarshal([]byte(late.stdout), &got); err != nil || got.Metrics[0].SamplesPerSecond < 390 {
		t.Errorf("got %+v: %v", late, err)
	}
	plan("busy", 0, "least", "--history", "100h").expectText(t, 2, "limit of 5760 intervals")
}
