package judge_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
)

// withLoadTest gives the canary further requests that fare as its others do, as a part of the service's.
func withLoadTest(s *simulated.Service, decide rule, part float64) rule {
	return edited(decide, editing("errors", func(samples *judge.Samples) {
		direct := simulated.Errors.Draw(s.Rand, simulated.Condition{Requests: math.Round(part * s.Requests), Harm: s.Harm(s.Interval, 0)})
		direct.Instance = "loaded"
		samples.Canary = append(samples.Canary, direct)
	}))
}

func TestRolloutsUnderALoadTest(t *testing.T) {
	const rollouts = 40
	for _, c := range []struct {
		part, harm float64
		early      bool
		want       judge.Outcome
	}{
		{0.15, 0, false, judge.Pass}, {1, 0, false, judge.Pass}, {0.5, 0, true, judge.Pass},
		{1, 4, false, judge.Fail}, {10, 4, true, judge.Fail},
	} {
		right := 0
		for seed := range uint64(rollouts) {
			world := simulated.NewService(seed, c.harm, simulated.Errors)
			world.Tides = 0
			plain := gavel(t, simulated.Errors)
			before, decide := plain, withLoadTest(world, plain, c.part)
			if c.early {
				before = decide
			}
			hold(world, before, 0, judge.Stage{Mode: judge.Before}, 3)
			if roll(world, decide).Outcome == c.want {
				right++
			}
		}
		if right < rollouts*9/10 {
			t.Errorf("%+v: %d of %d are right", c, right, rollouts)
		}
	}
}

func TestASurplusThatIsTakenFromTheBaselineStillHolds(t *testing.T) {
	for name, c := range map[string]struct {
		before []float64
		actual float64
		want   judge.Obstacle
	}{
		"round robin all along":        {[]float64{50, 50, 50}, 50, judge.SplitOff},
		"round robin over new pods":    {[]float64{0, 0, 0}, 33, judge.SplitOff},
		"round robin from just before": {[]float64{0, 50, 50, 50}, 50, judge.SplitOff},
		"swapped":                      {[]float64{0, 0, 0}, 90, judge.SplitInverted},
		"swapped all along":            {[]float64{100, 100, 100}, 90, judge.SplitInverted},
		"no baseline":                  {[]float64{0, 0, 0}, 100, judge.SplitAbsent},
	} {
		t.Run(name, func(t *testing.T) {
			world, decide := simulated.NewService(1, 0, simulated.Errors), gavel(t, simulated.Errors)
			atWeight := func(weight float64) rule { return edited(decide, func(o *judge.Observation) { o.Weight = weight }) }
			for _, actual := range c.before {
				hold(world, atWeight(0), actual, judge.Stage{Mode: judge.Before}, 1)
			}
			v, _ := hold(world, atWeight(10), c.actual, judge.Stage{Next: 30}, 120)
			expect(t, v, judge.Undecided, c.want)
		})
	}
}

func TestABaselineThatFallsSilentUnderALoadTestHolds(t *testing.T) {
	world, plain := simulated.NewService(1, 0, simulated.Errors), gavel(t, simulated.Errors)
	decide := withLoadTest(world, plain, 1)
	hold(world, plain, 0, judge.Stage{Mode: judge.Before}, 3)
	v, _ := hold(world, decide, 10, judge.Stage{Next: 30}, 20)
	expect(t, v, judge.Pass, "")
	silent := edited(decide, editing("errors", func(s *judge.Samples) { s.Baseline = nil }))
	v, _ = hold(world, silent, 10, judge.Stage{Next: 30}, 8)
	expect(t, v, judge.Undecided, judge.SplitAbsent, "the baseline gets none")
}

func TestACanaryThatNeverHadABaselineIsNotCalledUntroubled(t *testing.T) {
	v, _ := hold(simulated.NewService(1, 200, simulated.Errors), gavel(t, simulated.Errors), 100, watching, 8)
	expect(t, v, judge.Fail, "", "no baseline to compare with")
	v, _ = hold(simulated.NewService(1, 0, simulated.Errors), gavel(t, simulated.Errors), 100, watching, 8)
	if strings.Contains(v.Reason, "no sign") {
		t.Errorf("got %s, %q", v.Outcome, v.Reason)
	}
}

func TestARouteThatGoesWrongUnderALoadTestHolds(t *testing.T) {
	world, plain := simulated.NewService(1, 0, simulated.Errors), gavel(t, simulated.Errors)
	decide := withLoadTest(world, plain, 1)
	hold(world, plain, 0, judge.Stage{Mode: judge.Before}, 3)
	v, _ := hold(world, decide, 10, judge.Stage{Next: 30}, 20)
	expect(t, v, judge.Pass, "")
	v, _ = hold(world, edited(decide, func(o *judge.Observation) { o.Weight = 10 }), 70, judge.Stage{Next: 30}, 12)
	expect(t, v, judge.Undecided, judge.SplitOff)
}

// alone shows a judge an idle service, and then at each weight a canary whose requests are all that there are.
func alone(t *testing.T, failing float64, requests func(weight float64) float64, more ...simulated.Signal) (v judge.Verdict) {
	decide := gavel(t, append([]simulated.Signal{simulated.Errors}, more...)...)
	world := simulated.NewService(1, 0, append([]simulated.Signal{simulated.Errors}, more...)...)
	hold(world, edited(decide, func(o *judge.Observation) { o.Metrics = nil }), 0, judge.Stage{Mode: judge.Before}, 3)
	for _, step := range [][2]float64{{10, 50}, {50, 100}} {
		n := requests(step[0])
		v, _ = hold(world, edited(decide, func(o *judge.Observation) {
			o.Weight = step[0]
			for name, s := range o.Metrics {
				s.Baseline = nil
				o.Metrics[name] = s
			}
			o.Metrics["errors"] = judge.Samples{Canary: []judge.Sample{{Instance: "new", Events: failing * n, Total: n}}}
		}), 10, judge.Stage{Next: step[1]}, 30)
	}
	return v
}

func TestALoadTestAsTheOnlyCaller(t *testing.T) {
	steady, routed := func(float64) float64 { return 300 }, func(weight float64) float64 { return 30 * weight }
	tolerance := simulated.Errors.Metric.Tolerance.Absolute
	expect(t, alone(t, 0, steady, simulated.Usual[1]), judge.Pass, "", "only caller", "latency is held only to its limit")
	expect(t, alone(t, 1.2*tolerance, steady), judge.Undecided, "", "send it through the route")
	expect(t, alone(t, 0.5, steady), judge.Fail, "", "no baseline to compare with")
	expect(t, alone(t, 0, steady, simulated.Accuracy), judge.Undecided, judge.NoData, "nothing to compare")
	expect(t, alone(t, 0, routed), judge.Undecided, judge.SplitAbsent, "the baseline")
}

// With few requests an interval, chance must not pass an ignored route off as a load test, nor must a service that was just starting.
func TestRoundRobinWithLittleTrafficStillHolds(t *testing.T) {
	const rollouts = 300
	for name, before := range map[string][]int{"steady": {80, 80, 80}, "just starting": {0, 0, 4}} {
		passed := 0
		for seed := range uint64(rollouts) {
			random, decide := rand.New(rand.NewPCG(seed, 2)), gavel(t, simulated.Errors)
			look := func(weight, requests int, stage judge.Stage) judge.Verdict {
				canary := 0
				for range requests {
					canary += random.IntN(2)
				}
				return decide(judge.Observation{Weight: float64(weight), Metrics: map[string]judge.Samples{simulated.Errors.Metric.Name: {
					Baseline: []judge.Sample{{Total: float64(requests - canary)}}, Canary: []judge.Sample{{Total: float64(canary)}},
				}}}, stage)
			}
			for _, requests := range before {
				look(0, requests, judge.Stage{Mode: judge.Before})
			}
			var v judge.Verdict
			for range 20 {
				v = look(10, 80, judge.Stage{Next: 30})
			}
			if v.Obstacle != judge.SplitOff {
				passed++
			}
		}
		if passed > rollouts/100 {
			t.Errorf("%s: %d of %d wrong splits were taken for a load test", name, passed, rollouts)
		}
	}
}
