// Package calibration checks the promised error rates on simulated rollouts, which the controller's own core decides.
package calibration

import (
	"cmp"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

func signals() []simulated.Signal {
	batched := simulated.Accuracy
	batched.Name, batched.Every = "accuracy, batches", 4
	relative := judge.Metric{Name: "errors", Kind: judge.ErrorRate, Tolerance: judge.Tolerance{Relative: 0.3}}
	return []simulated.Signal{
		simulated.Errors,
		simulated.Rate("error rate, relative", relative, 1, 0.03, 0.015, 0.009),
		simulated.P50,
		simulated.Latency("p50, one bucket", simulated.IstioBounds, 0.5, 0.1, 0.16, 0.06),
		simulated.P99,
		simulated.Stalls(),
		simulated.Latency("p95, native", simulated.NativeBounds(-56, -8), 0.95, 0.15, 0.06, 0.5),
		simulated.Accuracy, batched, simulated.Tokens, simulated.Reward, simulated.Classes, simulated.Memory,
	}
}

// trial is a kind of canary, and the outcome that is counted.
type trial struct {
	name    string
	harm    func(interval int, weight float64) float64
	outcome steps.Phase
}

var (
	equal       = trial{"equal promoted", simulated.Steadily(0), steps.Promoted}
	half        = trial{"half the tolerance rolled back", simulated.Steadily(0.5), steps.RolledBack}
	atTolerance = trial{"at the tolerance promoted", simulated.Steadily(1), steps.Promoted}
	lateDouble  = trial{"double from 70% promoted", doubleFrom70, steps.Promoted}
	triple      = trial{"triple rolled back", simulated.Steadily(3), steps.RolledBack}
)

func doubleFrom70(_ int, weight float64) float64 { return 2 * math.Floor(weight/70) }

// run gives the number of rollouts that ended in the trial's outcome, and the median time that they took.
func (c trial) run(t *testing.T, rules *spec.Rules, s simulated.Signal, by rule, runs int) (int, time.Duration) {
	t.Helper()
	var times []time.Duration
	for seed := range uint64(runs) {
		service := simulated.NewService(seed, 0, s)
		service.Harm = c.harm
		if end := play(t, rules, service, by(rules, s)); end.phase == c.outcome {
			times = append(times, end.took)
		}
	}
	if len(times) == 0 {
		return 0, 0
	}
	slices.Sort(times)
	return len(times), times[len(times)/2]
}

// keeps checks a promise that the trial's outcome is rare.
func (c trial) keeps(t *testing.T, rules *spec.Rules, s simulated.Signal, promised float64) {
	t.Helper()
	runs := runsFor(promised)
	count, _ := c.run(t, rules, s, gavel, runs)
	checkAtMost(t, c.name, count, runs, promised)
}

// decides checks that a clear case has the trial's outcome, since a judge that never decides keeps both promises.
func (c trial) decides(t *testing.T, rules *spec.Rules, s simulated.Signal, missRate float64) {
	t.Helper()
	runs := cmp.Or(*rollouts, 60)
	count, median := c.run(t, rules, s, gavel, runs)
	t.Logf("%s: in a median of %s", c.name, median)
	checkAtMost(t, c.name+", missed", runs-count, runs, missRate)
}

// affordableRules promise 10% of false rollbacks, which takes a tenth of the rollouts to check that 1% does.
func affordableRules(t *testing.T, s simulated.Signal) *spec.Rules {
	t.Helper()
	rules := defaultRules(t, s)
	if *rollouts == 0 {
		rules.Judge.FalseRollbackRate = 0.1
	}
	return rules
}

// TestThePromisesHold checks both at their boundaries. The instances differ, and both versions drift.
func TestThePromisesHold(t *testing.T) {
	for _, s := range signals() {
		t.Run(s.Name, func(t *testing.T) {
			rules, affordable := defaultRules(t, s), affordableRules(t, s)
			equal.decides(t, rules, s, 0.03)
			half.keeps(t, affordable, s, affordable.Judge.FalseRollbackRate)
			atTolerance.keeps(t, rules, s, rules.Judge.FalsePromotionRate)
			lateDouble.keeps(t, rules, s, rules.Judge.FalsePromotionRate)
			triple.decides(t, rules, s, 0.01)
		})
	}
}

func TestTheDefaultFalseRollbackRateHolds(t *testing.T) {
	rules := defaultRules(t, simulated.Errors)
	half.keeps(t, rules, simulated.Errors, rules.Judge.FalseRollbackRate)
}

// A baseline whose errors fall as the rollout begins leaves the total as sticky callers would. That happens in a few
// rollouts of a hundred, so it takes more of them than the other clear cases do.
func TestAFallingBaselineDoesNotExcuseClearHarm(t *testing.T) {
	const missRate = 0.01
	runs := runsFor(missRate)
	count, _ := triple.run(t, defaultRules(t, simulated.Errors), simulated.Errors, gavel, runs)
	checkAtMost(t, triple.name+", missed", runs-count, runs, missRate)
}

// TestTheJudgeGrowsNoBolder catches what the promises cannot. On most metrics the judge errs so far below them that it
// would keep them with half the evidence. So two rates that follow its thresholds closely are held to their measured
// values, each with the power to catch what half the threshold makes of it. After a deliberate change to the judge,
// measure them again with -rollouts 5000.
func TestTheJudgeGrowsNoBolder(t *testing.T) {
	nearTolerance := trial{"three quarters of the tolerance promoted", simulated.Steadily(0.75), steps.Promoted}
	for _, c := range []struct {
		trial
		signal                      simulated.Signal
		falseRollbackRate           float64
		measured, withHalfThreshold float64
	}{
		{half, simulated.Errors, 0.2, 0.064, 0.14},
		{nearTolerance, simulated.Tokens, 0.01, 0.33, 0.39},
	} {
		rules := defaultRules(t, c.signal)
		rules.Judge.FalseRollbackRate = c.falseRollbackRate
		runs := runsToCatch(c.measured, c.withHalfThreshold)
		count, _ := c.run(t, rules, c.signal, gavel, runs)
		checkAtMost(t, c.name, count, runs, c.measured)
	}
}

func TestALimitKeepsTheFalseRollbackRate(t *testing.T) {
	median := simulated.Latency("p50", simulated.IstioBounds, 0.5, 0.1, 0.048, 0.5)
	for _, c := range []struct {
		simulated.Signal
		limit float64
	}{{simulated.Errors, 0.004}, {simulated.Accuracy, 0.88}, {simulated.Tokens, 300}, {median, 0.05}} {
		c.Metric.Limit = &c.limit
		rules := affordableRules(t, c.Signal)
		// A long step gives the limit's alarm time to ring.
		rules.Plan.Steps[1].MinDuration = 15 * time.Minute
		promised := rules.Judge.FalseRollbackRate
		runs, rolledBack := runsFor(promised), 0
		for seed := range uint64(runs) {
			service := simulated.NewService(seed, 0, c.Signal)
			service.Tides = 0
			if play(t, rules, service, gavel(rules, c.Signal)).phase == steps.RolledBack {
				rolledBack++
			}
		}
		checkAtMost(t, c.Name+" at its limit rolled back", rolledBack, runs, promised)
	}
}

func TestIntervalsHoldAtEveryLook(t *testing.T) {
	const harm, missRate = 0.4, 0.05
	for _, s := range signals() {
		if s.Name == simulated.Stalls().Name {
			continue // the buckets put p99 elsewhere than it is, which no interval from them can know
		}
		truth := harm * max(s.Metric.Tolerance.Absolute, s.Metric.Tolerance.Relative)
		if s.Metric.Better == judge.Higher {
			truth = -truth
		}
		rules, runs, misses := defaultRules(t, s), runsFor(missRate), 0
		for seed := range uint64(runs) {
			decide, missed := gavel(rules, s), false
			play(t, rules, simulated.NewService(seed, harm, s), func(o judge.Observation) (steps.State, judge.Verdict, error) {
				state, verdict, err := decide(o)
				// At 100% there is no baseline to differ from.
				if err == nil && o.Weight < 100 {
					effect := verdict.Metrics[0].Effect
					missed = missed || effect != nil && (truth < effect.Low || truth > effect.High)
				}
				return state, verdict, err
			})
			if missed {
				misses++
			}
		}
		checkAtMost(t, s.Name+": the interval ever missed the truth", misses, runs, missRate)
	}
}
