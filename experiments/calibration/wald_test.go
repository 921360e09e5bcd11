package calibration

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
)

// divergence is Kullback and Leibler's, between two chances.
func divergence(p, q float64) float64 { return p*math.Log(p/q) + (1-p)*math.Log((1-p)/(1-q)) }

// perRequest is the divergence of the truth from the nearest pair of rates that differ by null.
func perRequest(baseline, canary, weight, null float64) float64 {
	least := math.Inf(1)
	for rate := 1e-5; rate < 0.1; rate += 1e-6 {
		least = min(least, weight*divergence(canary, rate+null)+(1-weight)*divergence(baseline, rate))
	}
	return least
}

// TestRequestsAgainstWaldsBound compares the mean requests until a verdict on one error rate, at one weight,
// with the least that any sequential test needs for the same error rates.
func TestRequestsAgainstWaldsBound(t *testing.T) {
	const usual, tolerance = 0.003, 0.0025
	signal := simulated.Rate("error rate", simulated.Errors.Metric, 1, usual, 0, tolerance)
	config, runs := defaultRules(t, signal).Judge, cmp.Or(*rollouts, 60)
	for _, c := range []struct {
		harm, perSecond float64
		weight          float64
		most            float64
	}{{0.006, 200, 10, 2.1}, {0.015, 40, 10, 2}, {0.05, 8, 10, 2.2}, {0, 40, 50, 1.3}, {0, 200, 10, 1.3}} {
		want, null, evidence := judge.Fail, tolerance/2, divergence(0.95, 0.01)
		if c.harm == 0 {
			want, null, evidence = judge.Pass, tolerance, divergence(0.99, 0.05)
		}
		bound := evidence / perRequest(usual, usual+c.harm, c.weight/100, null)
		var taken []float64
		for seed := range uint64(runs) {
			service := simulated.NewService(seed, c.harm/tolerance, signal)
			service.Requests, service.Tides = c.perSecond*scrapeInterval.Seconds(), 0
			taken = append(taken, service.Requests*float64(intervalsUntil(t, want, config, service, c.weight)))
		}
		slices.Sort(taken)
		mean := stat.Mean(taken, nil) / bound
		t.Logf("%s on %+g points at %g%%, %g requests a second: bound %.0f requests, mean %.2f and median %.2f times that",
			want, 100*c.harm, c.weight, c.perSecond, bound, mean, taken[runs/2]/bound)
		if doubt := 3 * stat.StdErr(stat.StdDev(taken, nil), float64(runs)) / bound; mean-doubt > c.most {
			t.Errorf("that is more than %g times", c.most)
		}
	}
}

// intervalsUntil holds the last partial step until it has the outcome.
func intervalsUntil(t *testing.T, want judge.Outcome, c judge.Config, service *simulated.Service, weight float64) int {
	t.Helper()
	const longest = 400
	j, err := judge.New(c)
	if err != nil {
		t.Fatal(err)
	}
	for i := range rollout.HistoryIntervals + longest {
		at, stage := weight, judge.Stage{Next: 100}
		if i < rollout.HistoryIntervals {
			at, stage = 0, judge.Stage{Mode: judge.Before}
		}
		if err := j.Observe(service.Next(at), stage); err != nil {
			t.Fatal(err)
		}
		if at > 0 && j.Verdict().Outcome == want {
			return i + 1 - rollout.HistoryIntervals
		}
	}
	return longest
}
