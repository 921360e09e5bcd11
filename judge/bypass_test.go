package judge_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gavel-judge/gavel/judge"
)

// bypassed is a service whose callers all ignore the route, as a metrics store sees it.
type bypassed struct {
	requests float64 // in an interval
	// before is the canary's share in each interval before the rollout, and the last one stays.
	before []float64
	// swing is the sd of the log of a version's requests. Up to late of them are counted in the next interval,
	// and all of them are with a chance of lost.
	swing, late, lost float64
	settling          int
	// sliver is the chance that an interval has only a few of its requests.
	sliver float64
}

// passes plays the step at 10%, and says whether any verdict was a pass.
func (b bypassed) passes(t *testing.T, seed uint64) bool {
	random := rand.New(rand.NewPCG(seed, 3))
	decide := ruleOf(t, newJudge(t, judge.Config{FalseRollbackRate: 0.01, FalsePromotionRate: 0.05,
		Metrics: []judge.Metric{{Name: "errors", Kind: judge.ErrorRate, Tolerance: judge.Tolerance{Absolute: 0.05}}}}))
	var waiting [2]float64
	count := func(version int, share, part float64) []judge.Sample {
		n := waiting[version]
		if share > 0 {
			n += distuv.Poisson{Lambda: b.requests * part * share * math.Exp(b.swing*random.NormFloat64()), Src: random}.Rand()
		}
		if waiting[version] = math.Round(n * b.late * random.Float64()); random.Float64() < b.lost {
			waiting[version] = n
		}
		return []judge.Sample{{Total: n - waiting[version]}}
	}
	look := func(weight float64, share float64, stage judge.Stage) judge.Verdict {
		part := 1.0
		if b.sliver > 0 && random.Float64() < b.sliver {
			part = 0.03
		}
		samples := judge.Samples{Baseline: count(0, 1-share, part), Canary: count(1, share, part)}
		return decide(judge.Observation{Weight: weight, Metrics: map[string]judge.Samples{"errors": samples}}, stage)
	}
	last := len(b.before) - 1
	for _, share := range b.before[:last] {
		look(0, share, judge.Stage{Mode: judge.Before})
	}
	for i := range 30 {
		if look(10, b.before[last], judge.Stage{Next: 30, Settling: i < b.settling}).Outcome == judge.Pass {
			return true
		}
	}
	return false
}

func TestAnIgnoredRouteNeverPasses(t *testing.T) {
	const rollouts = 400
	even := []float64{0.5, 0.5, 0.5, 0.5}
	for name, b := range map[string]bypassed{
		"independent requests":   {requests: 200, before: even},
		"scrapes out of step":    {requests: 200, before: even, late: 0.4},
		"lost scrapes":           {requests: 200, before: even, lost: 0.05},
		"bursts of requests":     {requests: 200, before: even, swing: 0.15},
		"busy and uneven":        {requests: 20000, before: even, swing: 0.05, late: 0.1},
		"one earlier interval":   {requests: 200, before: even[2:], swing: 0.1, late: 0.2},
		"a long settling":        {requests: 200, before: even, settling: 5},
		"slivers":                {requests: 200, before: even, settling: 3, sliver: 0.2},
		"new pods, few requests": {requests: 80, before: []float64{0, 0, 0, 0.33}},
		"new pods, uneven":       {requests: 200, before: []float64{0, 0, 0, 0.5}, swing: 0.1, late: 0.2},
	} {
		passed := 0
		for seed := range uint64(rollouts) {
			if b.passes(t, seed) {
				passed++
			}
		}
		if passed > rollouts/400 {
			t.Errorf("%s: %d of %d passed", name, passed, rollouts)
		}
	}
}
