package advice

import (
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/testserver/servicetest"
	"github.com/gavel-judge/gavel/judge"
)

func serveOne(q Question, service *servicetest.Service, weight float64) interval {
	o := judge.Observation{Start: service.Now, End: service.Now.Add(servicetest.Interval)}
	o.Metrics = service.Next(weight / 100)
	return interval{o, q.trafficOf(o)}
}

// rollOut asks once a minute, as a caller would, and gives a step up after 20 minutes.
func rollOut(q Question, service *servicetest.Service) judge.Outcome {
	past := []interval{serveOne(q, service, 0), serveOne(q, service, 0), serveOne(q, service, 0)}
	var answer Answer
	for _, q.Weight = range q.Weights[:len(q.Weights)-1] {
		answer.Outcome = judge.Undecided
		for minute := 0; minute < 20 && answer.Outcome == judge.Undecided; minute++ {
			for range time.Minute / servicetest.Interval {
				past = append(past, serveOne(q, service, q.Weight))
			}
			answer = q.judgeByShares(currentRollout(past))
		}
		if answer.Outcome != judge.Pass {
			break
		}
	}
	return answer.Outcome
}

func TestThePromisesHoldWithWeightsFoundFromTheData(t *testing.T) {
	const rollouts = 100
	_, rules, err := manifest.Experiment("../../../examples/least.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	rules.Judge.Metrics = rules.Judge.Metrics[:1]
	tolerance := rules.Judge.Metrics[0].Tolerance.Absolute
	outcomes := func(tolerances float64) map[judge.Outcome]int {
		counted := map[judge.Outcome]int{}
		for seed := range uint64(rollouts) {
			service := servicetest.New("shop", time.Unix(0, 0), 60, seed)
			service.Canary.ErrorRate += tolerances * tolerance
			counted[rollOut(Question{Rules: rules, Weights: []float64{10, 30, 70, 100}}, service)]++
		}
		t.Logf("%g tolerances worse: %v", tolerances, counted)
		return counted
	}
	if outcomes(0)[judge.Pass] < 90 || outcomes(4)[judge.Fail] < 90 {
		t.Error("clear cases are left undecided")
	}
	if outcomes(0.5)[judge.Fail] > 3 || outcomes(1)[judge.Pass] > 9 {
		t.Error("the errors are beyond what chance adds to the promised 1% and 5%")
	}
}

func TestAMissedScrapeIsNeitherAShiftNorANewRollout(t *testing.T) {
	_, rules, err := manifest.Experiment("../../../examples/least.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	q := Question{Rules: rules}
	service := servicetest.New("shop", time.Unix(0, 0), 200, 1)
	var past []interval
	// The baseline goes unseen for two intervals, and then the canary for four.
	for _, weight := range []float64{0, 10, 10, 10, 100, 100, 10, 10, 0, 0, 0, 0, 10, 10} {
		past = append(past, serveOne(q, service, weight))
	}
	reference, rollout := currentRollout(past)
	labelWeights(reference, rollout, []float64{10, 30, 100})
	if len(reference) != 1 || len(rollout) != len(past)-1 {
		t.Fatalf("got %d intervals before the rollout and %d in it", len(reference), len(rollout))
	}
	for i, o := range rollout {
		if o.Weight != 10 {
			t.Errorf("interval %d is taken for %g%%", i, o.Weight)
		}
	}
}

func TestTheCacheKeepsWhatWasUsedLastWithinItsSamples(t *testing.T) {
	c := newCache()
	large := map[string]judge.Samples{"errors": {Baseline: make([]judge.Sample, cachedSamples/5)}}
	for _, i := range []int64{0, 1, 2, 3, 3, 4} {
		c.put(cacheKey{start: i}, large)
		c.intervals.Get(cacheKey{start: 0})
	}
	for i, want := range []bool{true, false, true, true, true} {
		if _, kept := c.intervals.Get(cacheKey{start: int64(i)}); kept != want {
			t.Errorf("interval %d is kept: %v", i, kept)
		}
	}
}
