package judge_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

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
func during(from, to int, harm float64) func(int, int) float64 {
	return func(interval, _ int) float64 {
		if from <= interval && interval < to {
			return harm
		}
		return 0
	}
}

func TestFleetsOfAnySize(t *testing.T) {
	for _, pods := range [][2]int{{1, 1}, {2, 1}, {3, 3}, {60, 20}} {
		for _, s := range everyKind {
			for harm, want := range map[float64]judge.Outcome{0: judge.Pass, 4: judge.Fail} {
				if end := roll(newService(3, harm, s).withPods(pods[0], pods[1]), gavel(t, s)); end.Outcome != want {
					t.Errorf("%s, pods %v, harm %g: %s after %d intervals: %s", s.name, pods, harm, end.Outcome, end.intervals, end.Reason)
				}
			}
		}
	}
}

func TestShortIntervalsWithWideTolerances(t *testing.T) {
	signals := []signal{
		rateSignal("errors", judge.Metric{Name: "errors", Kind: judge.ErrorRate, Tolerance: judge.Tolerance{Absolute: 0.03}}, 1, 0.005, 0, 0.03),
		named("p50", latencySignal("p50", istioBounds, 0.5, 0.5, 0.008, 0.3)),
		named("p90", latencySignal("p90", istioBounds, 0.9, 1, 0.008, 0.3)),
	}
	for _, pods := range []int{1, 3} {
		for harm, want := range map[float64]ending{0: {judge.Verdict{Outcome: judge.Pass}, 34, 100, 0}, 5: {judge.Verdict{Outcome: judge.Fail}, 8, 10, 0}} {
			world := newService(1, harm, signals...).withPods(pods, pods)
			world.requests = 300
			if end := roll(world, gavel(t, signals...)); end.Outcome != want.Outcome || end.intervals > want.intervals {
				t.Errorf("%d pods, harm %g: %s after %d intervals: %s", pods, harm, end.Outcome, end.intervals, end.Reason)
			}
		}
	}
}

func TestACrashFailsWithinThreeIntervalsHoweverLate(t *testing.T) {
	const twelveHours = 12 * 60 * 4
	for _, healthy := range []int{0, 40, twelveHours} {
		world, decide := newService(1, 0, errorSignal), gavel(t, errorSignal)
		world.harm = during(healthy, math.MaxInt, 200)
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
		for _, s := range everyKind {
			world, decide := newService(2, 0, s).withPods(pods, pods), gavel(t, s)
			world.harm = during(300, math.MaxInt, 6)
			v, _ := hold(world, decide, 70, lastPartial, 300)
			expect(t, v, judge.Pass, "")
			if v, _ = hold(world, decide, 70, lastPartial, 2); v.Outcome == judge.Pass {
				t.Errorf("%s, %d pods: still passes two intervals into the harm: %s", s.name, pods, v.Reason)
			}
			if v, _ = hold(world, decide, 70, lastPartial, 15); v.Outcome != judge.Fail {
				t.Errorf("%s, %d pods: %s: %s", s.name, pods, v.Outcome, v.Reason)
			}
		}
	}
}

func TestOneBadIntervalDecidesNothing(t *testing.T) {
	for _, at := range []int{0, 8, 12} {
		world := newService(1, 0, errorSignal)
		world.harm = during(at, at+1, 30)
		expect(t, roll(world, gavel(t, errorSignal)).Verdict, judge.Pass, "")
	}
}

func TestRareSpikesAreRolledBack(t *testing.T) {
	for seed := range uint64(7) {
		world := newService(seed, 0, usualSignals[:1]...)
		world.harm = func(interval, _ int) float64 { return during(int(seed), int(seed)+1, 30)(interval%7, 0) }
		expect(t, roll(world, gavel(t, errorSignal)).Verdict, judge.Fail, "")
	}
}

func TestASharedOutageIsNotTheCanarysFault(t *testing.T) {
	for name, outage := range map[string]func(int, int) float64{
		"in a partial step": during(10, 30, 10),
		"at 100%, briefly":  during(27, 32, 10),
		"at 100%, for good": during(27, math.MaxInt, 10),
	} {
		t.Run(name, func(t *testing.T) {
			signals := []signal{errorSignal, medianSignal, tailSignal, accuracySignal, tokenSignal, memorySignal}
			for seed := range uint64(5) {
				world := newService(seed, 0, signals...)
				world.requests, world.outage = 30000, outage
				expect(t, roll(world, gavel(t, signals...)).Verdict, judge.Pass, "")
			}
		})
	}
}

func TestHarmOnlyAtFullLoadComesBackAndIsRolledBack(t *testing.T) {
	for _, s := range everyKind {
		world := newService(1, 0, s)
		world.harm = func(_, weight int) float64 { return 8 * float64(weight/100) }
		end := roll(world, gavel(t, s))
		expect(t, end.Verdict, judge.Fail, "", "only a control")
		if end.returns != 1 {
			t.Errorf("%s: returned %d times to a control, want once", s.name, end.returns)
		}
	}
}

func TestWarmUpHidesLatencyButNotErrors(t *testing.T) {
	warming := judge.Stage{Next: 30, Warming: true}
	v, _ := hold(newService(1, 30, medianSignal), gavel(t, medianSignal), 10, warming, 10)
	expect(t, v, judge.Undecided, "", "warms up")
	v, _ = hold(newService(1, 30, errorSignal), gavel(t, errorSignal), 10, warming, 10)
	expect(t, v, judge.Fail, "")
}

func TestAnAdvisoryMetricIsReportedAndNeverDecides(t *testing.T) {
	advisory, silent := errorSignal, accuracySignal
	advisory.metric.Advisory, silent.metric.Advisory = true, true
	world := newService(1, 0, advisory, medianSignal)
	broken := editing("errors", func(s *judge.Samples) { s.Canary[0].Events = s.Canary[0].Total })
	end := roll(world, edited(gavel(t, advisory, silent, medianSignal), broken))
	expect(t, end.Verdict, judge.Pass, "")
	if e := end.Metrics[0]; e.Outcome != judge.Fail || !e.Advisory {
		t.Errorf("the advisory evidence is %+v", e)
	}
}

func TestALimitFailsWhateverTheBaselineDoes(t *testing.T) {
	limits := map[string]float64{"errors": 0.01, "p50": 0.08, "p99": 0.25, "accuracy": 0.8, "tokens": 400, "memory": 7e8}
	for _, s := range everyKind {
		limit, found := limits[s.metric.Name]
		if !found {
			continue
		}
		s.metric.Limit = &limit
		for weight, stage := range map[int]judge.Stage{30: {Next: 70}, 20: {Mode: judge.Matched}, 100: watching} {
			t.Run(s.name, func(t *testing.T) {
				world, decide := newService(1, 0, s), gavel(t, s)
				world.tides = 0
				v, _ := hold(world, decide, weight, stage, 40)
				expect(t, v, judge.Pass, "")
				world.outage = steadily(12)
				v, _ = hold(world, decide, weight, stage, 12)
				expect(t, v, judge.Fail, "", "beyond the limit")
			})
		}
	}
}

func TestMatchedRequestsStayOutOfTheComparison(t *testing.T) {
	world, decide := newService(1, 10, usualSignals...), gavel(t, usualSignals...)
	v, _ := hold(world, decide, 10, judge.Stage{Mode: judge.Matched, Next: 10}, 20)
	expect(t, v, judge.Pass, "", "no metric has a hard limit")
	world.harm = steadily(0)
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
	v, _ := hold(newService(1, 0, usualSignals...), edited(gavel(t, usualSignals...), copies), 50, shadow, 10)
	expect(t, v, judge.Pass, "")
	v, _ = hold(newService(1, 5, usualSignals...), edited(gavel(t, usualSignals...), copies), 50, shadow, 10)
	expect(t, v, judge.Fail, "")
	v, _ = hold(newService(1, 0, usualSignals...), gavel(t, usualSignals...), 0, shadow, 10)
	expect(t, v, judge.Undecided, judge.NoData)
}

func TestTheVerdictAndTheInputStayAsTheyWere(t *testing.T) {
	world, twin := newService(1, 0.7, everyKind...), newService(1, 0.7, everyKind...)
	j, unasked := newJudge(t, configOf(everyKind...)), newJudge(t, configOf(everyKind...))
	expect(t, j.Verdict(), judge.Undecided, "", "no traffic yet")
	for range 20 {
		o, same := world.next(30), twin.next(30)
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
