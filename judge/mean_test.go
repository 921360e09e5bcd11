package judge_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/gavel-judge/gavel/judge"
)

func configFor(m judge.Metric) judge.Config {
	c := configOf()
	c.Metrics = []judge.Metric{m}
	return c
}

// The test of a limit needs a variance, which takes a few intervals to learn.
func TestAMeanBeyondItsLimitNeverPasses(t *testing.T) {
	for _, kind := range []judge.Kind{judge.Mean, judge.Gauge} {
		for _, better := range []judge.Direction{judge.Lower, judge.Higher} {
			for _, stage := range []judge.Stage{{Mode: judge.Matched, Next: 10}, lastPartial} {
				limit := map[judge.Direction]float64{judge.Lower: 5, judge.Higher: 20}[better]
				decide := ruleOf(t, newJudge(t, configFor(judge.Metric{
					Name: "cost", Kind: kind, Better: better, Tolerance: judge.Tolerance{Relative: 0.1}, Limit: &limit,
				})))
				var pods []judge.Sample
				for i := range 20 {
					pods = append(pods, judge.Sample{Instance: strconv.Itoa(i), Sum: 1000, Total: 100, Value: 10})
				}
				var v judge.Verdict
				for i := range 80 {
					o := judge.Observation{Weight: 50}
					if i%4 == 3 { // in batches
						o.Metrics = map[string]judge.Samples{"cost": {Baseline: pods, Canary: pods}}
					}
					if v = decide(o, stage); v.Outcome == judge.Pass {
						t.Errorf("%s, %s, mode %d, interval %d: passed: %s", kind, better, stage.Mode, i, v.Reason)
					}
				}
				expect(t, v, judge.Fail, "", "beyond the limit")
			}
		}
	}
}

func TestAGaugeThatStartsIdleIsJudgedByItsLaterNoise(t *testing.T) {
	const rollouts = 40
	failed := 0
	for seed := range uint64(rollouts) {
		r := rand.New(rand.NewPCG(seed, 1))
		decide := ruleOf(t, newJudge(t, configFor(judge.Metric{Name: "queue", Kind: judge.Gauge, Tolerance: judge.Tolerance{Relative: 0.2}})))
		depths := func(most int) []judge.Sample {
			return []judge.Sample{{Instance: "a", Value: float64(r.IntN(most + 1))}, {Instance: "b", Value: float64(r.IntN(most + 1))}}
		}
		for range 3 {
			decide(judge.Observation{Metrics: map[string]judge.Samples{"queue": {Baseline: depths(0)}}}, judge.Stage{Mode: judge.Before})
		}
		for range 100 {
			o := judge.Observation{Weight: 50, Metrics: map[string]judge.Samples{"queue": {Baseline: depths(4), Canary: depths(4)}}}
			if decide(o, lastPartial).Outcome == judge.Fail {
				failed++
				break
			}
		}
	}
	if failed > 1 {
		t.Errorf("%d of %d equal canaries failed", failed, rollouts)
	}
}
