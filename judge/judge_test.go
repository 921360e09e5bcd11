package judge_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
)

var (
	lastPartial = judge.Stage{Next: 100}
	watching    = judge.Stage{Mode: judge.Watch, Next: 100}
)

func expect(t *testing.T, v judge.Verdict, outcome judge.Outcome, obstacle judge.Obstacle, words ...string) {
	t.Helper()
	if v.Outcome != outcome || v.Obstacle != obstacle {
		t.Fatalf("got %s %s (%s), want %s %s", v.Outcome, v.Obstacle, v.Reason, outcome, obstacle)
	}
	for _, word := range words {
		if !strings.Contains(v.Reason, word) {
			t.Errorf("the reason %q lacks %q", v.Reason, word)
		}
	}
}

// during gives harm in the intervals from one up to another.
func during(from, to int, harm float64) func(int, float64) float64 {
	return func(interval int, _ float64) float64 {
		if from <= interval && interval < to {
			return harm
		}
		return 0
	}
}

func TestFleetsOfAnySize(t *testing.T) {
	for _, pods := range [][2]int{{1, 1}, {2, 1}, {3, 3}, {60, 20}} {
		for _, s := range simulated.EveryKind {
			for harm, want := range map[float64]judge.Outcome{0: judge.Pass, 4: judge.Fail} {
				if end := roll(simulated.NewService(3, harm, s).WithPods(pods[0], pods[1]), gavel(t, s)); end.Outcome != want {
					t.Errorf("%s, pods %v, harm %g: %s after %d intervals: %s", s.Name, pods, harm, end.Outcome, end.intervals, end.Reason)
				}
			}
		}
	}
}

func TestShortIntervalsWithWideTolerances(t *testing.T) {
	signals := []simulated.Signal{
		simulated.Rate("errors", judge.Metric{Name: "errors", Kind: judge.ErrorRate, Tolerance: judge.Tolerance{Absolute: 0.03}}, 1, 0.005, 0, 0.03),
		simulated.Named("p50", simulated.Latency("p50", simulated.IstioBounds, 0.5, 0.5, 0.008, 0.3)),
		simulated.Named("p90", simulated.Latency("p90", simulated.IstioBounds, 0.9, 1, 0.008, 0.3)),
	}
	for _, pods := range []int{1, 3} {
		for harm, want := range map[float64]ending{0: {judge.Verdict{Outcome: judge.Pass}, 34, 100, 0}, 5: {judge.Verdict{Outcome: judge.Fail}, 8, 10, 0}} {
			world := simulated.NewService(1, harm, signals...).WithPods(pods, pods)
			world.Requests = 300
			if end := roll(world, gavel(t, signals...)); end.Outcome != want.Outcome || end.intervals > want.intervals {
				t.Errorf("%d pods, harm %g: %s after %d intervals: %s", pods, harm, end.Outcome, end.intervals, end.Reason)
			}
		}
	}
}

func TestACrashFailsWithinThreeIntervalsHoweverLate(t *testing.T) {
	const twelveHours = 12 * 60 * 4
	for _, healthy := range []int{0, 40, twelveHours} {
		world, decide := simulated.NewService(1, 0, simulated.Errors), gavel(t, simulated.Errors)
		world.Harm = during(healthy, math.MaxInt, 200)
		v, intervals := hold(world, decide, 70, lastPartial, healthy+3)
		expect(t, v, judge.Fail, "", "beyond the 0.25-point tolerance")
		if intervals < healthy+2 {
			t.Errorf("failed at interval %d, before the crash at %d had lasted two", intervals, healthy)
		}
		if e := v.Metrics[0]; e.Canary < 0.3 {
			t.Errorf("the healthy start dilutes the evidence: %s", e.Reason)
		}
	}
}

func TestLateHarmIsFoundAndStopsAPassAtOnce(t *testing.T) {
	for _, pods := range []int{1, 3} {
		for _, s := range simulated.EveryKind {
			world, decide := simulated.NewService(2, 0, s).WithPods(pods, pods), gavel(t, s)
			world.Harm = during(300, math.MaxInt, 6)
			v, _ := hold(world, decide, 70, lastPartial, 300)
			expect(t, v, judge.Pass, "")
			if v, _ = hold(world, decide, 70, lastPartial, 2); v.Outcome == judge.Pass {
				t.Errorf("%s, %d pods: still passes two intervals into the harm: %s", s.Name, pods, v.Reason)
			}
			if v, _ = hold(world, decide, 70, lastPartial, 15); v.Outcome != judge.Fail {
				t.Errorf("%s, %d pods: %s: %s", s.Name, pods, v.Outcome, v.Reason)
			}
		}
	}
}

func TestOneBadIntervalDecidesNothing(t *testing.T) {
	for _, at := range []int{0, 8, 12} {
		world := simulated.NewService(1, 0, simulated.Errors)
		world.Harm = during(at, at+1, 30)
		expect(t, roll(world, gavel(t, simulated.Errors)).Verdict, judge.Pass, "")
	}
}

func TestRareSpikesAreRolledBack(t *testing.T) {
	for seed := range uint64(7) {
		world := simulated.NewService(seed, 0, simulated.Usual[:1]...)
		world.Harm = func(interval int, _ float64) float64 { return during(int(seed), int(seed)+1, 30)(interval%7, 0) }
		expect(t, roll(world, gavel(t, simulated.Errors)).Verdict, judge.Fail, "")
	}
}

func TestASharedOutageIsNotTheCanarysFault(t *testing.T) {
	for name, outage := range map[string]func(int, float64) float64{
		"in a partial step": during(10, 30, 10),
		"at 100%, briefly":  during(27, 32, 10),
		"at 100%, for good": during(27, math.MaxInt, 10),
	} {
		t.Run(name, func(t *testing.T) {
			signals := []simulated.Signal{simulated.Errors, simulated.P50, simulated.P99, simulated.Accuracy, simulated.Tokens, simulated.Memory}
			for seed := range uint64(5) {
				world := simulated.NewService(seed, 0, signals...)
				world.Requests, world.Outage = 30000, outage
				expect(t, roll(world, gavel(t, signals...)).Verdict, judge.Pass, "")
			}
		})
	}
}

func TestHarmOnlyAtFullLoadComesBackAndIsRolledBack(t *testing.T) {
	for _, s := range simulated.EveryKind {
		world := simulated.NewService(1, 0, s).WithPods(4, 6)
		world.Harm = func(_ int, weight float64) float64 { return 8 * math.Floor(weight/100) }
		end := roll(world, gavel(t, s))
		expect(t, end.Verdict, judge.Fail, "", "only a control")
		if end.returns != 1 {
			t.Errorf("%s: returned %d times to a control, want once", s.Name, end.returns)
		}
	}
}

func TestTheWatchNamesALoadThatTheBaselineHasNeverHad(t *testing.T) {
	for _, c := range []struct {
		errors float64
		want   judge.Obstacle
	}{{0, judge.LoadDiffers}, {100, ""}} {
		errors := simulated.Errors
		errors.Draw = func(r *rand.Rand, at simulated.Condition) judge.Sample {
			at.Harm *= c.errors
			return simulated.Errors.Draw(r, at)
		}
		world, decide := simulated.NewService(1, 0, simulated.P50, errors), gavel(t, simulated.P50, errors)
		hold(world, decide, 30, judge.Stage{Next: 70}, 8)
		hold(world, decide, 70, lastPartial, 8)
		world.Harm = simulated.Steadily(8)
		var v judge.Verdict
		for range 6 {
			v = decide(world.Next(100), watching)
		}
		if v.Outcome != judge.Suspect || v.Obstacle != c.want {
			t.Errorf("%+v: got %s, %q: %s", c, v.Outcome, v.Obstacle, v.Reason)
		}
	}
}

func TestWarmUpHidesLatencyButNotErrors(t *testing.T) {
	warming := judge.Stage{Next: 30, Warming: true}
	v, _ := hold(simulated.NewService(1, 30, simulated.P50), gavel(t, simulated.P50), 10, warming, 10)
	expect(t, v, judge.Undecided, "", "warms up")
	v, _ = hold(simulated.NewService(1, 30, simulated.Errors), gavel(t, simulated.Errors), 10, warming, 10)
	expect(t, v, judge.Fail, "")
}

func TestAnAdvisoryMetricIsReportedAndNeverDecides(t *testing.T) {
	advisory, silent := simulated.Errors, simulated.Accuracy
	advisory.Metric.Advisory, silent.Metric.Advisory = true, true
	world := simulated.NewService(1, 0, advisory, simulated.P50)
	broken := editing("errors", func(s *judge.Samples) { s.Canary[0].Events = s.Canary[0].Total })
	end := roll(world, edited(gavel(t, advisory, silent, simulated.P50), broken))
	expect(t, end.Verdict, judge.Pass, "")
	if e := end.Metrics[0]; e.Outcome != judge.Fail || !e.Advisory {
		t.Errorf("the advisory evidence is %+v", e)
	}
}

func TestALimitFailsWhateverTheBaselineDoes(t *testing.T) {
	limits := map[string]float64{"errors": 0.01, "p50": 0.08, "p99": 0.25, "accuracy": 0.8, "tokens": 400, "memory": 7e8}
	for _, s := range simulated.EveryKind {
		limit, found := limits[s.Metric.Name]
		if !found {
			continue
		}
		s.Metric.Limit = &limit
		for weight, stage := range map[float64]judge.Stage{30: {Next: 70}, 20: {Mode: judge.Matched}, 100: watching} {
			t.Run(s.Name, func(t *testing.T) {
				world, decide := simulated.NewService(1, 0, s), gavel(t, s)
				world.Tides = 0
				v, _ := hold(world, decide, weight, stage, 40)
				expect(t, v, judge.Pass, "")
				world.Outage = simulated.Steadily(12)
				v, _ = hold(world, decide, weight, stage, 12)
				expect(t, v, judge.Fail, "", "beyond the limit")
			})
		}
	}
}

func TestMatchedRequestsStayOutOfTheComparison(t *testing.T) {
	world, decide := simulated.NewService(1, 10, simulated.Usual...), gavel(t, simulated.Usual...)
	v, _ := hold(world, decide, 10, judge.Stage{Mode: judge.Matched, Next: 10}, 20)
	expect(t, v, judge.Pass, "", "no metric has a hard limit")
	world.Harm = simulated.Steadily(0)
	v, _ = hold(world, decide, 30, judge.Stage{Next: 70}, 30)
	expect(t, v, judge.Pass, "")
	if e := v.Metrics[0]; e.CanarySamples > 40000 || e.Effect.Estimate > 0.002 {
		t.Errorf("matched requests are in the evidence: %s", e.Reason)
	}
}

func TestAShadowNeedsNoLabelsAndHasNoSplit(t *testing.T) {
	copies := func(o *judge.Observation) {
		o.Weight, o.Mirror = 0, 100
		editing("accuracy", func(s *judge.Samples) { s.Canary = nil })(o)
	}
	shadow := judge.Stage{Mode: judge.Shadow, Next: 10}
	v, _ := hold(simulated.NewService(1, 0, simulated.Usual...), edited(gavel(t, simulated.Usual...), copies), 50, shadow, 10)
	expect(t, v, judge.Pass, "")
	v, _ = hold(simulated.NewService(1, 5, simulated.Usual...), edited(gavel(t, simulated.Usual...), copies), 50, shadow, 10)
	expect(t, v, judge.Fail, "")
	v, _ = hold(simulated.NewService(1, 0, simulated.Usual...), gavel(t, simulated.Usual...), 0, shadow, 10)
	expect(t, v, judge.Undecided, judge.NoData)
}

func TestTheVerdictAndTheInputStayAsTheyWere(t *testing.T) {
	world, twin := simulated.NewService(1, 0.7, simulated.EveryKind...), simulated.NewService(1, 0.7, simulated.EveryKind...)
	j, unasked := newJudge(t, configOf(simulated.EveryKind...)), newJudge(t, configOf(simulated.EveryKind...))
	expect(t, j.Verdict(), judge.Undecided, "", "no traffic yet")
	for range 20 {
		o, same := world.Next(30), twin.Next(30)
		ruleOf(t, j)(o, lastPartial)
		if diff := cmp.Diff(same, o); diff != "" {
			t.Fatalf("Observe changed its input:\n%s", diff)
		}
		if err := unasked.Observe(same, lastPartial); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(checkpoint(t, j), checkpoint(t, unasked)) {
		t.Error("asking for a verdict changed the judge")
	}
}
