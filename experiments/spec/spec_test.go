package spec

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/steps"
)

func compile(t *testing.T, edit string) (*Rules, error) {
	t.Helper()
	var s v1alpha1.ExperimentSpec
	for _, text := range []string{"{service: a, baseline: {version: v1}, canary: {version: v2}, routing: {istio: {virtualService: a}}}", edit} {
		if err := yaml.UnmarshalStrict([]byte(text), &s); err != nil {
			t.Fatal(err)
		}
	}
	return Compile(s)
}

func mustCompile(t *testing.T, edit string) *Rules {
	t.Helper()
	rules, err := compile(t, edit)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestDefaults(t *testing.T) {
	rules := mustCompile(t, "{}")
	plan := steps.Plan{Warmup: time.Minute, Settle: 5 * time.Second, MaxBlind: 15 * time.Minute}
	for _, weight := range []float64{10, 30, 70, 100} {
		plan.Steps = append(plan.Steps, steps.Step{Traffic: steps.Traffic{Weight: weight}, MinDuration: 2 * time.Minute, MaxDuration: 30 * time.Minute})
	}
	config := judge.Config{FalseRollbackRate: 0.01, FalsePromotionRate: 0.05, InstanceSpread: 0.02, Metrics: []judge.Metric{
		{Name: "errors", Kind: judge.ErrorRate, Better: judge.Lower, Tolerance: judge.Tolerance{Absolute: 0.0025}},
		{Name: "p50", Kind: judge.Latency, Better: judge.Lower, Quantile: 0.5, Tolerance: judge.Tolerance{Relative: 0.1}},
		{Name: "p99", Kind: judge.Latency, Better: judge.Lower, Quantile: 0.99, Tolerance: judge.Tolerance{Relative: 0.25}},
		{Name: "4xx", Kind: judge.ErrorRate, Better: judge.Lower, Tolerance: judge.Tolerance{Absolute: 0.02}},
	}}
	if diff := cmp.Diff(plan, rules.Plan) + cmp.Diff(config, rules.Judge); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDefaultDurationsGiveWay(t *testing.T) {
	for edit, want := range map[string][3]time.Duration{
		"analysis: {minStepDuration: 4s}":                      {2 * time.Second, 4 * time.Second, 30 * time.Minute},
		"analysis: {minStepDuration: 1h}":                      {time.Minute, time.Hour, 2 * time.Hour},
		"analysis: {maxStepDuration: 20s}":                     {10 * time.Second, 20 * time.Second, 20 * time.Second},
		"steps: [{weight: 5, minDuration: 1h}, {weight: 100}]": {time.Minute, time.Hour, 2 * time.Hour},
	} {
		plan := mustCompile(t, edit).Plan
		if got := [3]time.Duration{plan.Warmup, plan.Steps[0].MinDuration, plan.Steps[0].MaxDuration}; got != want {
			t.Errorf("%s: warm-up, least and longest are %v, want %v", edit, got, want)
		}
	}
}

func TestTiming(t *testing.T) {
	for _, c := range []struct {
		edit                    string
		scrape, interval, delay time.Duration
	}{
		{"{}", 5 * time.Second, 15 * time.Second, 10 * time.Second},
		{"{}", time.Minute, time.Minute, 65 * time.Second},
		{"{}", 0, 15 * time.Second, 20 * time.Second},
		{"analysis: {interval: 1s, delay: 2s}", time.Minute, time.Second, 2 * time.Second},
	} {
		interval, delay := mustCompile(t, c.edit).Timing(providers.Survey{ScrapeInterval: c.scrape})
		if interval != c.interval || delay != c.delay {
			t.Errorf("%+v: got interval %s and delay %s", c, interval, delay)
		}
	}
	hosted := providers.Survey{ScrapeInterval: 10 * time.Second, Interval: 30 * time.Second, Delay: time.Minute}
	if interval, delay := mustCompile(t, "{}").Timing(hosted); interval != hosted.Interval || delay != hosted.Delay {
		t.Errorf("%+v: got interval %s and delay %s", hosted, interval, delay)
	}
}

func TestRefusals(t *testing.T) {
	metric := func(fields string) string { return "metrics: [{name: m, " + fields + "}]" }
	for edit, want := range map[string]string{
		"canary: {version: v1}":                                                                          "spec.canary.version: must differ",
		"canary: {version: unknown}":                                                                     "spec.canary.version: must not be",
		"baseline: {version: ''}":                                                                        "spec.baseline: required",
		"routing: {knative: {}}":                                                                         "spec.routing: set exactly one",
		"analysis: {interval: 500ms}":                                                                    "spec.analysis.interval: ",
		"analysis: {warmup: 1h}":                                                                         "spec.analysis.warmup: must be shorter",
		"analysis: {minStepDuration: 2m, maxStepDuration: 1m}":                                           "spec.analysis.maxStepDuration: 1m is shorter",
		"analysis: {falseRollbackRate: '0.01'}":                                                          "spec.analysis.falseRollbackRate: \"0.01\" must be a percentage",
		"analysis: {falsePromotionRate: 95%}":                                                            "spec.analysis.falsePromotionRate: must be above 0%",
		"steps: [{weight: 10}, {weight: 50}]":                                                            "spec.steps: the last step",
		"steps: [{weight: 10, approvalTimeout: 1h}, {weight: 100}]":                                      "spec.steps[0].approvalTimeout: needs approval",
		"steps: [{weight: 0.125}, {weight: 100}]":                                                        "spec.steps[0]: weight 0.125 has more than two decimal places",
		"steps: [{weight: 0.5}, {weight: 0.1}, {weight: 100}]":                                           "spec.steps[1]: weight 0.1 must be above the previous step's 0.5",
		"steps: [{weight: 5}, {weight: 100, affinity: {cookie: a}}]":                                     "spec.steps[1].affinity: needs a weight below 100",
		"steps: [{match: [{path: /a, pathPrefix: /a}]}]":                                                 "spec.steps[0].match[0]: set either path or pathPrefix",
		"notifications: [{}]":                                                                            "spec.notifications[0]: set exactly one",
		"promotion: {schedule: 'TZ=UTC'}":                                                                "spec.promotion.schedule: ",
		metric("type: ErrorRate, tolerance: {absolute: 0.25}"):                                           "spec.metrics[0].tolerance.absolute: \"0.25\" must be percentage points",
		metric("type: ErrorRate, tolerance: {absolute: 1%}, lag: 721h"):                                  "spec.metrics[0].lag: must be at most",
		metric("type: ErrorRate, tolerance: {absolute: 1%}, lag: 2d"):                                    "spec.metrics[0].lag: ",
		metric("type: ErrorRate, tolerance: {absolute: 0%}"):                                             "spec.metrics[0].tolerance: must be above zero",
		metric("type: ErrorRate, tolerance: {absolute: {a: 1}}"):                                         "spec.metrics[0].tolerance.absolute: ",
		metric("type: ErrorRate, tolerance: {absolute: 1%}, limit: 5ms"):                                 "spec.metrics[0].limit: ",
		metric("type: ErrorRate, tolerance: {absolute: 1%}, query: up"):                                  "spec.metrics[0]: ErrorRate takes its data from the preset, or codes",
		"defaultMetrics: false":                                                                          "spec.metrics: required",
		metric("type: ErrorRate, tolerance: {absolute: 1%}, advisory: true") + "\ndefaultMetrics: false": "spec.metrics: every metric is advisory",
		metric("type: Latency, tolerance: {relative: 1%}"):                                               "spec.metrics[0].quantile: required",
		metric("type: Latency, quantile: 0.5, tolerance: {absolute: 20}"):                                "spec.metrics[0].tolerance.absolute: \"20\" must be a time",
		metric("type: Ratio, events: a, total: b, tolerance: {absolute: 1%}"):                            "spec.metrics[0].better: required",
		metric("type: Drift, histogram: a, tolerance: {relative: 1%}"):                                   "spec.metrics[0].tolerance.relative: ",
	} {
		if _, err := compile(t, edit); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", edit, err, want)
		}
	}
}

// A fingerprint that changed between releases would restart every running rollout.
func TestFingerprintIsStable(t *testing.T) {
	const stored = "bbf62446e3f8671a"
	for edit, same := range map[string]bool{
		"{}": true,
		"analysis: {minStepDuration: 1h, onInconclusive: Rollback}": true,
		"notifications: [{webhook: {url: 'http://a'}}]":             true,
		"defaultMetrics: true":                                      true,
		"canary: {version: v3}":                                     false,
		"analysis: {falsePromotionRate: 10%}":                       false,
		"steps: [{weight: 50}, {weight: 100}]":                      false,
	} {
		if got := mustCompile(t, edit).Fingerprint; (got == stored) != same {
			t.Errorf("%s: fingerprint %s against %s, want the same: %t", edit, got, stored, same)
		}
	}
}

func TestAmounts(t *testing.T) {
	const refused = math.MaxFloat64
	for kind, cases := range map[judge.Kind]map[string]float64{
		judge.Ratio:   {"0.25%": 0.0025, "2 %": 0.02, ".5%": 0.005, "100%": 1, "0.25": refused, "0,25%": refused, "101%": refused, "-1%": refused},
		judge.Latency: {"20ms": 0.02, "1.5s": 1.5, "250µs": 0.00025, "2m": 120, "20": refused, "10%": refused, "20MS": refused},
		judge.Gauge:   {"0.05": 0.05, "-3": -3, "1e3": 1000, "512Mi": 512 << 20, "5m": refused, "5%": refused, "1,000": refused, "NaN": refused, "1e999": refused},
	} {
		for text, want := range cases {
			if got, err := parseAmount(text, kind); (err != nil) != (want == refused) || err == nil && got != want {
				t.Errorf("%s %q = %v, %v", kind, text, got, err)
			}
		}
	}
}

func FuzzAmount(f *testing.F) {
	for _, seed := range []string{"0.25%", "20ms", "512Mi", "-1e3", "1e308Ti"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		readings := 0
		for _, kind := range []judge.Kind{judge.Ratio, judge.Latency, judge.Mean} {
			value, err := parseAmount(text, kind)
			if err != nil {
				continue
			}
			if readings++; math.IsNaN(value) || math.IsInf(value, 0) || kind == judge.Ratio && (value < 0 || value > 1) {
				t.Errorf("%s %q = %v", kind, text, value)
			}
		}
		if readings > 1 {
			t.Errorf("%q can be read %d ways", text, readings)
		}
	})
}

func TestPodsNeedTheirLabelOnlyIfAMetricReadsIt(t *testing.T) {
	own := func(label string) string {
		return `metrics: [{name: m, type: Latency, quantile: 0.5, tolerance: {relative: 5%}, histogram: 'h_seconds{` + label + `="{{ .Version }}"}'}]`
	}
	for edit, want := range map[string]bool{
		"{}":                           true,
		"telemetry: {preset: traefik}": false,
		"baseline: {version: v1, deployment: reviews}":    false,
		"telemetry: {versionLabel: destination_workload}": false,
		own("model"):                                           true,
		own("model") + "\ndefaultMetrics: false":               false,
		own("destination_version") + "\ndefaultMetrics: false": true,
	} {
		if got := mustCompile(t, edit).ReadsPodLabel; got != want {
			t.Errorf("%s: %t, want %t", edit, got, want)
		}
	}
}
