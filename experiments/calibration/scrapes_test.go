package calibration

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// losingScrapes keeps a fifth of the pods' samples from Gavel.
func losingScrapes(rules *spec.Rules, s simulated.Signal) decider {
	decide := gavel(rules, s)
	var random *rand.Rand
	lost := func(judge.Sample) bool { return random.Float64() < 0.2 }
	return func(o judge.Observation) (steps.State, judge.Verdict, error) {
		samples := o.Metrics[s.Metric.Name]
		if random == nil {
			// The first counts stand for the rollout's seed.
			random = rand.New(rand.NewPCG(uint64(samples.Baseline[0].Total), uint64(samples.Baseline[1].Total)))
		}
		samples.Baseline, samples.Canary = slices.DeleteFunc(samples.Baseline, lost), slices.DeleteFunc(samples.Canary, lost)
		o.Metrics[s.Metric.Name] = samples
		return decide(o)
	}
}

// A pod that loses a scrape lowers its version's share, as sticky callers or dropped requests would.
func TestLostScrapesPauseNoEqualCanary(t *testing.T) {
	const missRate = 0.005
	c := condition{signals: []simulated.Signal{simulated.Errors}, prepare: func(*simulated.Service) {}, by: losingScrapes}
	runs := runsToCatch(missRate, 4*missRate)
	checkAtMost(t, "not promoted", runs-c.endings(t, 0, runs)[promoted], runs, missRate)
}

func TestLostScrapesHideNoDroppedRequests(t *testing.T) {
	c := condition{signals: []simulated.Signal{simulated.Errors}, by: losingScrapes, prepare: func(s *simulated.Service) {
		s.Shed = func(int, float64) float64 { return 0.25 }
	}}
	runs := cmp.Or(*rollouts, 40)
	checkAtMost(t, "promoted", c.endings(t, 0, runs)[promoted], runs, 0.05)
}

// Pods that come or go take requests from the others, or leave them theirs, so there is nothing to make up for.
func TestScalingIsNoLostScrape(t *testing.T) {
	c := condition{signals: []simulated.Signal{simulated.Errors}, prepare: func(s *simulated.Service) {
		pods := s.WithPods(10, 2).Baseline
		s.Outage = func(interval int, _ float64) float64 {
			s.Baseline = pods[:[]int{10, 4, 9, 8}[interval/7%4]]
			return 0
		}
	}}
	runs := cmp.Or(*rollouts, 60)
	checkAtMost(t, "not promoted", runs-c.endings(t, 0, runs)[promoted], runs, 0.01)
}

func TestAPodThatHangsUnderTheFullLoadIsNoLostScrape(t *testing.T) {
	hanging := func(rules *spec.Rules, s simulated.Signal) decider {
		decide := gavel(rules, s)
		return func(o judge.Observation) (steps.State, judge.Verdict, error) {
			if samples := o.Metrics[s.Metric.Name]; o.Weight == 100 && o.Shifted.IsZero() {
				samples.Canary = samples.Canary[1:]
				o.Metrics[s.Metric.Name] = samples
			}
			return decide(o)
		}
	}
	c := condition{signals: []simulated.Signal{simulated.Errors}, prepare: func(*simulated.Service) {}, by: hanging}
	runs := cmp.Or(*rollouts, 20)
	checkAtMost(t, "promoted", c.endings(t, 0, runs)[promoted], runs, 0.01)
}
