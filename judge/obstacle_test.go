package judge_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
)

func TestAWrongSplitHoldsTheRollout(t *testing.T) {
	for _, c := range []struct {
		name           string
		weight, actual float64
		want           judge.Obstacle
		words          string
	}{
		{"as set", 30, 30, "", ""},
		{"sticky users, more", 10, 16, "", ""},
		{"sticky users, fewer", 70, 58, "", ""},
		{"stragglers at 100%", 100, 90, "", ""},
		{"no canary", 10, 0, judge.SplitAbsent, "the canary gets none"},
		{"no canary at 100%", 100, 0, judge.SplitAbsent, "the canary gets none"},
		{"no baseline", 30, 100, judge.SplitAbsent, "the baseline gets none"},
		{"round robin", 10, 33, judge.SplitOff, "at a weight of 10%"},
		{"round robin at 100%", 100, 33, judge.SplitOff, "at a weight of 100%"},
		{"a quarter left behind at 100%", 100, 75, judge.SplitOff, "at a weight of 100%"},
		{"mostly bypassed", 30, 5, judge.SplitOff, "bypass"},
		{"swapped", 10, 90, judge.SplitInverted, "swapped"},
		{"swapped, nearer even", 70, 30, judge.SplitInverted, "swapped"},
	} {
		t.Run(c.name, func(t *testing.T) {
			stage := judge.Stage{Next: 80}
			if c.weight == 100 {
				stage = watching
			}
			world := simulated.NewService(1, 0, simulated.Errors)
			world.Requests = 30000
			decide := edited(gavel(t, simulated.Errors), func(o *judge.Observation) { o.Weight = c.weight })
			var v judge.Verdict
			for range 10 {
				if v = decide(world.Next(c.actual), stage); c.want != "" && v.Outcome == judge.Pass {
					t.Fatalf("passed: %s", v.Reason)
				}
			}
			if c.want == "" {
				expect(t, v, judge.Pass, "")
			} else {
				expect(t, v, judge.Undecided, c.want, c.words)
			}
			if math.Abs(*v.ObservedWeight-float64(c.actual)) > 1 {
				t.Errorf("the observed weight is %g, want %g", *v.ObservedWeight, c.actual)
			}
		})
	}
}

func TestTheSplitMaySettleAndMend(t *testing.T) {
	world := simulated.NewService(1, 0, simulated.Errors)
	decide := edited(gavel(t, simulated.Errors), func(o *judge.Observation) { o.Weight = 70 })
	if v, _ := hold(world, decide, 10, judge.Stage{Next: 80, Settling: true}, 6); v.Obstacle != "" {
		t.Errorf("while settling: %s", v.Reason)
	}
	v, _ := hold(world, decide, 10, judge.Stage{Next: 80}, 40)
	expect(t, v, judge.Undecided, judge.SplitOff)
	v, _ = hold(world, decide, 70, judge.Stage{Next: 80}, 2)
	expect(t, v, judge.Pass, "")
}

// Each request is routed by itself, to two pods a side. The weight takes hold at some time in the first interval.
func TestAWeightThatTakesHoldLateIsNotPutDownToCallers(t *testing.T) {
	const rollouts, requests = 2000, 200
	blamed := 0
	for seed := range uint64(rollouts) {
		random := rand.New(rand.NewPCG(seed, 4))
		decide := ruleOf(t, newJudge(t, judge.Config{FalseRollbackRate: 0.01, FalsePromotionRate: 0.05,
			Metrics: []judge.Metric{{Name: "errors", Kind: judge.ErrorRate, Tolerance: judge.Tolerance{Absolute: 0.001}}}}))
		for i, late := 0, random.IntN(requests); i < 10; i, late = i+1, 0 {
			pods := []judge.Sample{{Instance: "a"}, {Instance: "b"}, {Instance: "c"}, {Instance: "d"}}
			for request := range requests {
				if request < late {
					pods[random.IntN(2)].Total++
				} else {
					pods[random.IntN(4)].Total++
				}
			}
			samples := map[string]judge.Samples{"errors": {Baseline: pods[:2], Canary: pods[2:]}}
			if decide(judge.Observation{Weight: 50, Metrics: samples}, judge.Stage{Next: 100}).Obstacle == judge.StickyTraffic {
				blamed++
				break
			}
		}
	}
	if blamed > rollouts/100 {
		t.Errorf("%d of %d rollouts were put down to sticky callers", blamed, rollouts)
	}
}

func TestHarmFailsDespiteAnObstacle(t *testing.T) {
	decide := edited(gavel(t, simulated.Errors, simulated.Accuracy), func(o *judge.Observation) { o.Weight = 10 })
	v, _ := hold(simulated.NewService(1, 10, simulated.Errors), decide, 90, judge.Stage{Next: 30}, 20)
	expect(t, v, judge.Fail, "")
}

func TestMissingDataHoldsButLostScrapesDoNot(t *testing.T) {
	for words, edit := range map[string]func(*judge.Samples){
		"accuracy has no samples of the canary":     func(s *judge.Samples) { s.Canary = nil },
		"accuracy has no samples of the baseline":   func(s *judge.Samples) { s.Baseline = []judge.Sample{{Instance: "idle"}} },
		"accuracy has no samples of either version": func(s *judge.Samples) { *s = judge.Samples{} },
	} {
		end := roll(simulated.NewService(1, 0, simulated.Usual...), edited(gavel(t, simulated.Usual...), editing("accuracy", edit)))
		expect(t, end.Verdict, judge.Undecided, judge.NoData, words)
	}

	world, decide := simulated.NewService(1, 0, simulated.Errors), gavel(t, simulated.Errors)
	lost := edited(decide, editing("errors", func(s *judge.Samples) { s.Canary = nil }))
	hold(world, decide, 30, judge.Stage{Next: 70}, 20)
	v, _ := hold(world, lost, 30, judge.Stage{Next: 70}, 2)
	expect(t, v, judge.Pass, "")
	v, _ = hold(world, lost, 30, judge.Stage{Next: 70}, 12)
	expect(t, v, judge.Undecided, judge.SplitAbsent)
}

func TestAPassDoesNotOutliveItsData(t *testing.T) {
	world, decide := simulated.NewService(1, 0, simulated.Errors), gavel(t, simulated.Errors)
	v, _ := hold(world, decide, 70, lastPartial, 60)
	expect(t, v, judge.Pass, "")
	blind := edited(decide, func(o *judge.Observation) { o.Metrics = nil })
	v, _ = hold(world, blind, 70, lastPartial, 30)
	expect(t, v, judge.Undecided, "", "no samples of the canary in the last 30 intervals")
	v, _ = hold(world, decide, 70, lastPartial, 1)
	expect(t, v, judge.Pass, "")
}

func TestAFewRequestsPassNothing(t *testing.T) {
	constant := simulated.Tokens
	constant.Draw = func(_ *rand.Rand, c simulated.Condition) judge.Sample {
		return judge.Sample{Sum: 7 * c.Requests, Total: c.Requests}
	}
	for _, s := range []simulated.Signal{simulated.Errors, simulated.P50, simulated.P99, simulated.Accuracy, simulated.Classes, constant} {
		world := simulated.NewService(1, 0, s)
		world.Requests = 1
		if v, _ := hold(world, gavel(t, s), 70, lastPartial, 30); v.Outcome != judge.Undecided {
			t.Errorf("%s: %s", v.Outcome, v.Reason)
		}
	}
}

func TestNothingPassesWhileBothVersionsFail(t *testing.T) {
	fail := func(samples []judge.Sample) {
		for i := range samples {
			samples[i].Events = samples[i].Total
		}
	}
	both := editing("errors", func(s *judge.Samples) { fail(s.Baseline); fail(s.Canary) })
	end := roll(simulated.NewService(1, 0, simulated.Errors), edited(gavel(t, simulated.P50, simulated.Errors), both))
	expect(t, end.Verdict, judge.Undecided, judge.AllFailing, "100% on the canary")

	baseline := editing("errors", func(s *judge.Samples) { fail(s.Baseline) })
	expect(t, roll(simulated.NewService(1, 0, simulated.Errors), edited(gavel(t, simulated.Errors), baseline)).Verdict, judge.Pass, "")
}

func TestFailuresOfNeitherVersion(t *testing.T) {
	// refuse turns a share of the canary's requests into failures that carry no version, on top of a steady number.
	refuse := func(share, steady float64) func(*judge.Observation) {
		return editing("errors", func(s *judge.Samples) {
			s.Unattributed = steady
			for i := range s.Canary {
				lost := math.Floor(share * s.Canary[i].Total)
				s.Unattributed += lost
				s.Canary[i].Total -= lost
				s.Canary[i].Events = min(s.Canary[i].Events, s.Canary[i].Total)
			}
		})
	}
	for _, c := range []struct {
		name          string
		before        int
		share, steady float64
		want          judge.Outcome
	}{
		{"a dead canary", 3, 1, 0, judge.Fail},
		{"a dead canary, with no time before", 0, 1, 0, judge.Fail},
		{"a dead canary among old failures", 3, 1, 100, judge.Fail},
		{"a canary that drops a fifth", 3, 0.2, 0, judge.Fail},
		{"old failures", 3, 0, 100, judge.Pass},
		{"old failures, with no time before", 0, 0, 100, judge.Pass},
	} {
		t.Run(c.name, func(t *testing.T) {
			world, decide := simulated.NewService(1, 0, simulated.Errors), edited(gavel(t, simulated.Errors), refuse(c.share, c.steady))
			world.Tides = 0
			hold(world, decide, 0, judge.Stage{Mode: judge.Before}, c.before)
			end := roll(world, decide)
			expect(t, end.Verdict, c.want, "")
			if c.want == judge.Fail {
				expect(t, end.Verdict, c.want, "", "without reaching either version")
				if end.intervals > 5 {
					t.Errorf("took %d intervals", end.intervals)
				}
			}
		})
	}
}

func TestThinTrafficIsNoWrongSplit(t *testing.T) {
	for _, weight := range []float64{1, 10, 90} {
		for _, requests := range []float64{0.5, 3, 30} {
			world, decide := simulated.NewService(1, 0, simulated.Errors), gavel(t, simulated.Errors)
			world.Requests = requests
			for i := range 500 {
				if v := decide(world.Next(weight), lastPartial); v.Obstacle != "" && v.Obstacle != judge.NoData {
					t.Fatalf("weight %g, %g requests, interval %d: %s", weight, requests, i, v.Reason)
				}
			}
		}
	}
}
