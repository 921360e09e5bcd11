package driver_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
)

// onSlowNodes is a release in which the first pod of each version takes 35% longer.
func onSlowNodes(t *testing.T) *cluster {
	c := newWorld(t, `metrics: [{name: errors, type: Latency, quantile: 0.5, tolerance: {relative: 10%, absolute: ""}}]`).release(false)
	c.edit(`analysis: {minStepDuration: 2m}`)
	c.baseline = 5
	c.spoil = func(start time.Time, s *judge.Samples) {
		random := rand.New(rand.NewPCG(1, uint64(start.Unix())))
		byPod := func(whole []judge.Sample, pods int) (samples []judge.Sample) {
			for _, version := range whole {
				for pod, median := 0, 0.081; pod < pods; pod, median = pod+1, 0.06 {
					sample := simulated.Lognormal(random, simulated.IstioBounds, float64(int(version.Total)/pods), median, 0.6)
					sample.Instance = version.Instance + strconv.Itoa(pod)
					samples = append(samples, sample)
				}
			}
			return samples
		}
		s.Bounds, s.Baseline, s.Canary = simulated.IstioBounds, byPod(s.Baseline, c.baseline), byPod(s.Canary, c.ready)
	}
	return c
}

func TestTheStatusWantsThePodsThatSettleASlowNode(t *testing.T) {
	c := onSlowNodes(t)
	c.untilReason(rollout.ReasonSettling)
	c.expectPods(v1alpha1.PodCounts{Wanted: 10, Ready: 1, Baseline: 5})
	c.restart()
	if c.untilReleased(); c.stored.Status.Phase != v1alpha1.Promoted {
		t.Errorf("%s\n%s", c.stored.Status.Message, c.timeline())
	}
	c.expectPods(v1alpha1.PodCounts{Wanted: 5, Ready: 5, Baseline: 5})
}
