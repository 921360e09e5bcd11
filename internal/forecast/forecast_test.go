package forecast_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/forecast"
	"github.com/gavel-judge/gavel/internal/testserver/servicetest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

const interval = servicetest.Interval

var epoch = time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)

// inputOf gives the default rules, and an hour of a service's history.
func inputOf(t *testing.T, service *servicetest.Service) forecast.Input {
	t.Helper()
	_, rules, err := manifest.Experiment("../../examples/least.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	in := forecast.Input{Judge: rules.Judge, Plan: rules.Plan, Interval: interval, Delay: interval, CanaryInstances: len(service.Canary.Pods)}
	for range time.Hour / interval {
		in.History = append(in.History, judge.Observation{Metrics: service.Next(0)})
	}
	return in
}

func forecastOf(t *testing.T, in forecast.Input) *forecast.Forecast {
	t.Helper()
	f, err := forecast.New(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	t.Log("\n" + f.Text())
	return f
}

// rollOut gives the sorted times to promotion of rollouts on fresh traffic, with a canary that has pods of its own.
func rollOut(t *testing.T, in forecast.Input, rate float64, count int) (times []forecast.Duration) {
	t.Helper()
	for seed := range count {
		service := servicetest.New("shop", epoch, rate, uint64(100+seed))
		replay := rollout.Replay{Experiment: rollout.Experiment{Rules: &rollout.Rules{Judge: in.Judge, Plan: in.Plan}}}
		begun := epoch.Add(rollout.HistoryIntervals*interval + in.Delay)
		shifts := []rollout.Shift{{Time: begun, Traffic: steps.Traffic{Weight: 10}}}
		progress := steps.State{Phase: steps.Progressing}
		for progress.Phase == steps.Progressing {
			o := rollout.Observation(shifts, service.Now, service.Now.Add(interval))
			o.Metrics = service.Next(o.Weight / 100)
			ready, err := replay.Next(rollout.Recorded{Observation: o})
			if err != nil {
				t.Fatal(err)
			}
			if progress = ready.State.Progress; ready.State.Weight() != shifts[len(shifts)-1].Weight {
				shifts = append(shifts, rollout.Shift{Time: o.End.Add(in.Delay), Traffic: in.Plan.Traffic(progress)})
			}
		}
		took := forecast.Never
		if progress.Phase == steps.Promoted {
			took = forecast.Duration(service.Now.Add(in.Delay).Sub(begun))
		}
		times = append(times, took)
	}
	slices.Sort(times)
	return times
}

func TestTimesAreThoseOfRolloutsOnFreshTraffic(t *testing.T) {
	for _, rate := range []float64{20, 50, 300} {
		in := inputOf(t, servicetest.New("shop", epoch, rate, 1))
		f := forecastOf(t, in)
		times := rollOut(t, in, rate, 60)
		t.Logf("%g requests a second: forecast %s and %s, rollouts %s and %s", rate, f.Total.Typical, f.Total.Slow, times[29], times[53])
		if ratio := float64(f.Total.Typical) / float64(times[29]); ratio < 0.75 || ratio > 1.33 || !f.Decides() {
			t.Errorf("at %g requests a second the forecast is %s, and the median rollout took %s", rate, f.Total.Typical, times[29])
		}
		if f.AA.RolledBack > 4 || f.AA.Promoted < f.AA.Total/2 {
			t.Errorf("at %g requests a second, equal instances gave %+v", rate, f.AA)
		}
	}
}

func TestFittedTolerancesFitAndHalfOfThemDoNot(t *testing.T) {
	const rate = 10
	in := inputOf(t, servicetest.New("shop", epoch, rate, 2))
	in.Within = 20 * time.Minute
	f := forecastOf(t, in)
	inTime := func(factor float64) int {
		for i, m := range f.Metrics {
			in.Judge.Metrics[i].Tolerance = judge.Tolerance{Relative: factor * m.Fit.Relative, Absolute: factor * m.Fit.Absolute}
		}
		n, _ := slices.BinarySearch(rollOut(t, in, rate, 100), f.Within+1)
		return n
	}
	fitted, half := inTime(1), inTime(0.5)
	t.Logf("of 100 rollouts, %d are in time with the fitted tolerances and %d with half of them", fitted, half)
	if fitted < 75 || half > 40 {
		t.Error("want about 90, and far fewer")
	}
}

func TestABakeAddsItsTimeAndTimesNothingOut(t *testing.T) {
	in := inputOf(t, servicetest.New("shop", epoch, 500, 3))
	in.Judge.Metrics = in.Judge.Metrics[:1]
	plain := forecastOf(t, in)
	in.Plan.Bake = 2 * time.Hour
	if f := forecastOf(t, in); f.Total.Typical-plain.Total.Typical != forecast.Duration(in.Plan.Bake) || !f.Decides() {
		t.Errorf("%s with a bake, and %s without; it decides: %t", f.Total.Typical, plain.Total.Typical, f.Decides())
	}
}

func TestLittleTrafficIsToldBeforehand(t *testing.T) {
	in := inputOf(t, servicetest.New("shop", epoch, 1, 3))
	in.Judge.Metrics = slices.Delete(in.Judge.Metrics, 1, 3)
	f := forecastOf(t, in)
	if f.Decides() || f.Slowest != "errors" || !strings.Contains(f.Text(), "would run out of time") {
		t.Errorf("one request a second decides: %v, with %q slowest", f.Decides(), f.Slowest)
	}
	if times := rollOut(t, in, 1, 20); times[9] != forecast.Never {
		t.Errorf("half of the rollouts were promoted within %s after all", times[9])
	}
}

func TestTooLittleTrafficAndABudgetAreForeseen(t *testing.T) {
	in := inputOf(t, servicetest.New("shop", epoch, 1, 1))
	f, err := forecast.Brief(t.Context(), in)
	if err != nil || f.Decides() || !strings.Contains(f.Text(), "TooLittleTraffic") {
		t.Fatalf("got %v, %+v", err, f)
	}
	in.Plan.Budget = 20 * time.Minute
	if f, err = forecast.Brief(t.Context(), in); err != nil {
		t.Fatal(err)
	}
	took := time.Duration(f.Total.Typical)
	if !f.Decides() || !f.OnBudget || took < in.Plan.Budget || took > in.Plan.Budget+5*time.Minute {
		t.Error(f.Text())
	}
}

func TestAnOddInstanceShowsInTheReplays(t *testing.T) {
	service := servicetest.New("shop", epoch, 200, 4)
	service.Baseline, service.Canary = servicetest.Healthy("v1", 2), servicetest.Healthy("v2", 1)
	service.Baseline.Slowness = map[string]float64{"reviews-v1-0": 1.6}
	in := inputOf(t, service)
	in.Judge.Metrics = in.Judge.Metrics[:2]
	// The slow pod plays the canary in half of the replays.
	if aa := forecastOf(t, in).AA; aa.RolledBack < 75 || aa.RolledBack > 125 || !strings.Contains(aa.Example, "p50") {
		t.Errorf("got %+v, want about half rolled back on p50", aa)
	}
}

func TestARollbackIsNotCalledALackOfTime(t *testing.T) {
	in := inputOf(t, servicetest.New("shop", epoch, 200, 4))
	in.Judge.Metrics = in.Judge.Metrics[:1]
	in.Judge.Metrics[0].Limit = new(1e-4)
	f, err := forecast.Brief(t.Context(), in)
	if err != nil || f.Decides() || !strings.Contains(f.Text(), "would stop at 10%. In one simulated rollout: Rolled back") {
		t.Errorf("got %v:\n%s", err, f.Text())
	}
}

func TestWhatTheHistoryCannotShowIsSaid(t *testing.T) {
	service := servicetest.New("shop", epoch, 300, 5)
	service.Baseline = servicetest.Healthy("v1", 1)
	in := inputOf(t, service)
	in.Judge.Metrics = append(in.Judge.Metrics[:1], judge.Metric{Name: "accuracy", Kind: judge.Ratio, Tolerance: judge.Tolerance{Absolute: 0.02}})
	f := forecastOf(t, in)
	if text := f.Text(); f.AA != nil || f.Decides() || !strings.Contains(text, "A/A: not measured") || !strings.Contains(text, "accuracy has no history") {
		t.Error("the forecast hides the single instance or the missing metric")
	}
	in.Within = 5 * time.Minute
	if _, err := forecast.New(t.Context(), in); err == nil || !strings.Contains(err.Error(), "take 9m") {
		t.Errorf("a time below the plan's least gave %v", err)
	}
	in.History = make([]judge.Observation, 100)
	if _, err := forecast.New(t.Context(), in); !errors.Is(err, forecast.ErrNoHistory) {
		t.Errorf("an empty history gave %v", err)
	}
}

func TestEveryKindOfMetricAndStep(t *testing.T) {
	in := inputOf(t, servicetest.New("shop", epoch, 100, 6))
	in.Plan.Steps = slices.Insert(in.Plan.Steps, 0, in.Plan.Steps[0], in.Plan.Steps[0])
	in.Plan.Steps[0].Traffic, in.Plan.Steps[1].Traffic = steps.Traffic{Mirror: 50}, steps.Traffic{Matched: true}
	in.Judge.Metrics = []judge.Metric{
		{Name: "accuracy", Kind: judge.Ratio, Better: judge.Higher, Tolerance: judge.Tolerance{Absolute: 0.05}},
		{Name: "reward", Kind: judge.Mean, Better: judge.Higher, Tolerance: judge.Tolerance{Absolute: 0.03}},
		{Name: "classes", Kind: judge.Drift, Tolerance: judge.Tolerance{Absolute: 0.1}},
		{Name: "memory", Kind: judge.Gauge, Tolerance: judge.Tolerance{Relative: 0.2}},
	}
	random := rand.New(rand.NewPCG(6, 6))
	for _, o := range in.History {
		accuracy, reward, classes, memory := judge.Samples{}, judge.Samples{}, judge.Samples{Classes: []string{"cat", "dog"}}, judge.Samples{}
		for _, pod := range o.Metrics["errors"].Baseline {
			n := pod.Total
			some := func(p float64) float64 { return math.Round(n*p + math.Sqrt(n*p*(1-p))*random.NormFloat64()) }
			cats := some(0.3)
			accuracy.Baseline = append(accuracy.Baseline, judge.Sample{Instance: pod.Instance, Events: some(0.8), Total: n})
			reward.Baseline = append(reward.Baseline, judge.Sample{Instance: pod.Instance, Sum: -n + 2*math.Sqrt(n)*random.NormFloat64(), Total: n})
			classes.Baseline = append(classes.Baseline, judge.Sample{Instance: pod.Instance, Counts: []float64{cats, n - cats}})
			memory.Baseline = append(memory.Baseline, judge.Sample{Instance: pod.Instance, Value: 500 + 5*random.NormFloat64()})
		}
		o.Metrics["accuracy"], o.Metrics["reward"], o.Metrics["classes"], o.Metrics["memory"] = accuracy, reward, classes, memory
	}
	f := forecastOf(t, in)
	if !f.Decides() || f.Slowest != "reward" || f.AA.RolledBack > 6 || slices.ContainsFunc(f.Metrics, func(m forecast.Metric) bool { return m.Fit == nil }) {
		t.Errorf("got %+v, want a rollout that waits for the noisy reward and is promoted", f)
	}
}

func TestEachStepWaitsForALateMetric(t *testing.T) {
	in := inputOf(t, servicetest.New("shop", epoch, 2000, 1))
	in.Judge.Metrics = in.Judge.Metrics[:1]
	in.Judge.Metrics[0].Lag = 24 * time.Hour
	f := forecastOf(t, in)
	if extra := time.Duration(f.Total.Typical) - 4*24*time.Hour; extra < 8*time.Minute || extra > time.Hour || !f.Decides() {
		t.Errorf("got %+v, want four days and the usual time", f)
	}
}
