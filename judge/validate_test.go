package judge_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
)

func TestNewNamesTheMetricAndTheField(t *testing.T) {
	for want, spoil := range map[string]func(*judge.Config){
		"metrics: there are 0":                    func(c *judge.Config) { c.Metrics = nil },
		"falseRollbackRate":                       func(c *judge.Config) { c.FalseRollbackRate = 0 },
		"falsePromotionRate":                      func(c *judge.Config) { c.FalsePromotionRate = math.NaN() },
		"instanceSpread":                          func(c *judge.Config) { c.InstanceSpread = -1 },
		"metric 2: name":                          func(c *judge.Config) { c.Metrics[1].Name = "" },
		`metric "p50": name: used twice`:          func(c *judge.Config) { c.Metrics[2].Name = "p50" },
		`metric "errors": kind`:                   func(c *judge.Config) { c.Metrics[0].Kind = "Errors" },
		`metric "accuracy": better`:               func(c *judge.Config) { c.Metrics[3].Better = "Up" },
		`metric "p50": better`:                    func(c *judge.Config) { c.Metrics[1].Better = judge.Higher },
		`metric "p99": quantile`:                  func(c *judge.Config) { c.Metrics[2].Quantile = 99 },
		`metric "p99": tolerance.relative`:        func(c *judge.Config) { c.Metrics[2].Tolerance.Relative = -1 },
		`metric "errors": tolerance.absolute`:     func(c *judge.Config) { c.Metrics[0].Tolerance.Absolute = 2 },
		`metric "errors": tolerance: must be abo`: func(c *judge.Config) { c.Metrics[0].Tolerance = judge.Tolerance{} },
		`metric "accuracy": limit`:                func(c *judge.Config) { c.Metrics[3].Limit = new(85.0) },
		"all are advisory":                        func(c *judge.Config) { c.Metrics = c.Metrics[:1]; c.Metrics[0].Advisory = true },
	} {
		c := configOf(simulated.Usual...)
		spoil(&c)
		if _, err := judge.New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestObserveNamesTheFaultAndChangesNothing(t *testing.T) {
	type spoiler = func(*judge.Samples)
	for _, c := range []struct {
		metric, want string
		spoil        spoiler
	}{
		{"errors", `canary instance "pod-4": events: -1`, func(s *judge.Samples) { s.Canary[0].Events = -1 }},
		{"errors", `baseline instance "pod-1": events: 1e+06 is more`, func(s *judge.Samples) { s.Baseline[1].Events = 1e6 }},
		{"errors", `unattributed: NaN`, func(s *judge.Samples) { s.Unattributed = math.NaN() }},
		{"accuracy", `canary instance "pod-5": total: +Inf`, func(s *judge.Samples) { s.Canary[1].Total = math.Inf(1) }},
		{"accuracy", `baseline instance "pod-0": appears twice`, func(s *judge.Samples) { s.Baseline[3].Instance = "pod-0" }},
		{"p99", `canary instance "pod-4": counts: there are 3 for 13 bounds`, func(s *judge.Samples) { s.Canary[0].Counts = []float64{1, 2, 3} }},
		{"p99", `canary instance "pod-4": counts: -2`, func(s *judge.Samples) { s.Canary[0].Counts[3] = -2 }},
		{"p99", `canary instance "pod-4": sum: -1`, func(s *judge.Samples) { s.Canary[0].Sum = -1 }},
		{"p99", `bounds: 1 follows 1`, func(s *judge.Samples) { s.Bounds = []float64{1, 1} }},
		{"p99", `bounds: +Inf`, func(s *judge.Samples) { s.Bounds = []float64{1, math.Inf(1)} }},
		{"tokens", `baseline instance "pod-0": sum: NaN`, func(s *judge.Samples) { s.Baseline[0].Sum = math.NaN() }},
		{"memory", `canary instance "pod-4": value: -Inf`, func(s *judge.Samples) { s.Canary[0].Value = math.Inf(-1) }},
		{"predictions", `classes: "a" appears twice`, func(s *judge.Samples) { s.Classes = []string{"a", "b", "a"} }},
		{"predictions", `baseline instance "pod-0": counts: there are 5 for 2 classes`, func(s *judge.Samples) { s.Classes = s.Classes[:2] }},
		{"predictions", `there are both bounds and classes`, func(s *judge.Samples) { s.Bounds = []float64{1} }},
	} {
		world, j := simulated.NewService(1, 0, simulated.EveryKind...), newJudge(t, configOf(simulated.EveryKind...))
		hold(world, ruleOf(t, j), 30, lastPartial, 2)
		before, o := checkpoint(t, j), world.Next(30)
		editing(c.metric, c.spoil)(&o)
		want := `metric "` + c.metric + `": ` + c.want
		if err := j.Observe(o, watching); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if !slices.Equal(before, checkpoint(t, j)) {
			t.Errorf("%s: the judge changed", want)
		}
	}
}

func TestObserveRefusesAnImpossibleStage(t *testing.T) {
	j := newJudge(t, configOf(simulated.Errors))
	for want, err := range map[string]error{
		"weight: 101":     j.Observe(judge.Observation{Weight: 101}, judge.Stage{}),
		"unknown mode 9":  j.Observe(judge.Observation{}, judge.Stage{Mode: 9}),
		"next weight 200": j.Observe(judge.Observation{}, judge.Stage{Next: 200}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func pick[T any](r *rand.Rand, of ...T) T { return of[r.IntN(len(of))] }

func wildConfig(r *rand.Rand) judge.Config {
	c := configOf(simulated.EveryKind...)
	c.InstanceSpread = pick(r, 0, 0.02, 1)
	c.FalseRollbackRate, c.FalsePromotionRate = pick(r, 1e-9, 0.01, 0.5), pick(r, 1e-9, 0.05, 0.5)
	for i := range c.Metrics {
		m := &c.Metrics[i]
		m.Tolerance = pick(r, m.Tolerance, judge.Tolerance{Absolute: 1}, judge.Tolerance{Absolute: 1e-20}, judge.Tolerance{Relative: 1e-6}, judge.Tolerance{Relative: 50})
		m.Quantile, m.Limit = pick(r, 1e-6, 0.5, 0.99, 0.99999), pick(r, nil, new(1e-9), new(0.1), new(1.0))
	}
	return c
}

func wildSamples(r *rand.Rand, kind judge.Kind) judge.Samples {
	number := func() float64 { return pick(r, 0, 0, 1e-300, 1e-5, 0.5, 1, 1, 3, 100, 100, 1e6, 1e15) }
	s := judge.Samples{Bounds: pick(r, nil, simulated.IstioBounds, simulated.IstioBounds, []float64{-1, 0, 1e-300, 1, 1e300}, []float64{0.05}), Unattributed: number()}
	version := func() (samples []judge.Sample) {
		for _, name := range []string{"", "a", "b", "c"}[r.IntN(4):][r.IntN(2):] {
			sample := judge.Sample{Instance: name, Events: number(), Total: number(), Sum: number() * pick(r, 1, 1e15), Value: number() * pick(r, -1e15, 1)}
			if kind == judge.ErrorRate {
				sample.Events = min(sample.Events, sample.Total)
			}
			for range pick(r, 0, 1, 1, 1) * (len(s.Bounds) + 1) {
				sample.Counts = append(sample.Counts, number())
			}
			samples = append(samples, sample)
		}
		return samples
	}
	s.Baseline, s.Canary = version(), version()
	return s
}

// FuzzObserve feeds valid but absurd data in any order of stages. The state must stay finite, which Restore checks.
func FuzzObserve(f *testing.F) {
	for seed := range uint64(150) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 1))
		c := wildConfig(r)
		j := newJudge(t, c)
		var stage judge.Stage
		for i := range 25 {
			if r.IntN(4) == 0 {
				stage = judge.Stage{Mode: judge.Mode(r.IntN(5)), Next: pick(r, 0.0, 30, 100), Warming: r.IntN(4) == 0}
			}
			o := judge.Observation{Weight: pick(r, 0.0, 30, 30, 100), Metrics: map[string]judge.Samples{"unknown": {}}}
			for _, m := range c.Metrics {
				o.Metrics[m.Name] = wildSamples(r, m.Kind)
			}
			v := ruleOf(t, j)(o, stage)
			text, err := json.Marshal(v)
			if err != nil || v.Reason == "" || strings.Contains(string(text), "NaN") || strings.Contains(string(text), "Inf") {
				t.Fatalf("interval %d: %v: %s", i, err, text)
			}
			if v.Outcome == judge.Pass && v.Obstacle != "" {
				t.Fatalf("interval %d: a pass despite %s", i, v.Obstacle)
			}
		}
		if _, err := judge.Restore(c, checkpoint(t, j)); err != nil {
			t.Fatal(err)
		}
	})
}
