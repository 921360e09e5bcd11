package driver_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
)

func TestACopyIsSizedBeforeTheMetricsStoreIsAsked(t *testing.T) {
	c := newWorld(t).release(false)
	c.metricsErr, c.baseline = errors.New("connection refused"), 12
	surveysAtFirstSave := -1
	c.at = func(point string) error {
		if point == "after storing" && c.saves == 1 {
			surveysAtFirstSave = c.surveys
			c.expectPods(v1alpha1.PodCounts{Wanted: 2, Baseline: 12})
		}
		return nil
	}
	if c.mustTick(); surveysAtFirstSave != 0 || c.surveys != 1 {
		t.Errorf("the first save came after %d of %d surveys", surveysAtFirstSave, c.surveys)
	}
}

func TestTheFirstShiftFollowsTheFirstPodAtOnce(t *testing.T) {
	c := newWorld(t).release(false)
	c.baseline = 9
	c.untilWeight(10)
	if took := c.clock.Since(epoch); took != podStart {
		t.Errorf("the first shift came after %s, and a pod starts in %s", took, podStart)
	}
	c.expectPods(v1alpha1.PodCounts{Wanted: 1, Ready: 1, Baseline: 9})
}

func TestWithNoRouteTheStatusShowsTheShareThatThePodsGive(t *testing.T) {
	c := newWorld(t).release(true)
	c.untilReleased()
	c.expect(v1alpha1.Promoted, []int{}, wholePlan, "")
	c.expectPods(v1alpha1.PodCounts{Wanted: 10, Ready: 10, Baseline: 10})
	first := map[int32]float64{}
	for _, shift := range c.stored.Status.Run.Shifts {
		if _, seen := first[shift.Step]; !seen && shift.Weight > 0 {
			first[shift.Step] = shift.Weight
		}
	}
	got := []float64{first[1], first[2], first[3], first[4]}
	if !slices.Equal(got, []float64{9, 29, 50, 50}) || c.stored.Status.Weight != 50 {
		t.Errorf("the steps began at %v, and the status ends at %g", got, c.stored.Status.Weight)
	}
}

func TestAReleaseIsReplayedAsItWent(t *testing.T) {
	for name, story := range map[string]struct {
		play   func(*cluster)
		reason string
	}{
		"a good copy": {func(*cluster) {}, "Promoted"},
		"a bad one":   {func(c *cluster) { c.run(2 * time.Minute); c.crash() }, "Harm"},
		"a restart":   {func(c *cluster) { c.run(2 * time.Minute); c.killForMemory() }, rollout.ReasonCanaryRestarted},
		"a quota":     {func(c *cluster) { c.limit(3) }, rollout.ReasonProgressDeadline},
		"a deletion":  {func(c *cluster) { c.run(2 * time.Minute); c.gone = true }, rollout.ReasonCanaryDeleted},
		"a promotion": {func(c *cluster) { c.run(time.Minute); c.command(v1alpha1.Promote) }, rollout.ReasonPromotedByHand},
		"pods that return": {func(c *cluster) {
			c.run(100 * time.Second)
			c.limit(0)
			c.run(3 * time.Minute)
			c.limit(math.MaxInt)
		}, "Promoted"},
	} {
		for router, byPods := range map[string]bool{"route": false, "replicas": true} {
			t.Run(name+"/"+router, func(t *testing.T) {
				c := newWorld(t, "promotion: {bake: 3m}").release(byPods)
				story.play(c)
				if c.untilReleased(); c.stored.Status.Reason != story.reason {
					t.Errorf("want %s, got: %s", story.reason, c.stored.Status.Message)
				}
				c.checkReplay()
			})
		}
	}
}

// TestFaultsInARelease cuts the loop as TestFaults does, while the copy loses pods and the baseline is scaled.
func TestFaultsInARelease(t *testing.T) {
	const schedules = 150
	reasons := map[string]int{}
	for seed := range uint64(schedules) {
		f := newFaultyWorld(t, seed, map[string]int{})
		c := f.release(seed%3 == 0)
		cut := f.at
		f.at = func(point string) error {
			c.checkEffect(point)
			return cut(point)
		}
		f.afterTick = func() {
			c.checkTurn()
			c.scale()
			switch f.random.IntN(60) {
			case 0:
				c.limit(f.random.IntN(3))
				c.result.Next = c.clock.Now()
			case 1, 2, 3:
				c.room = math.MaxInt
			case 4:
				c.baseline = 10 + f.random.IntN(10)
				c.result.Next = c.clock.Now()
				c.followPods()
			}
		}
		f.play()
		f.checkMessages()
		status := f.stored.Status
		if want := map[v1alpha1.Phase]float64{v1alpha1.Promoted: 100}[status.Phase]; !c.byPods() && f.weight() != want {
			t.Errorf("ended at weight %g: %s", f.weight(), status.Message)
		}
		if t.Failed() {
			t.Fatalf("seed %d: wrote %v after the events %s", seed, f.written(), f.timeline())
		}
		reasons[status.Reason]++
		reasons["Withdrawn"] += strings.Count(f.timeline(), "Withdrawn")
	}
	if min(reasons["Promoted"], reasons["Harm"], reasons["Withdrawn"]) < schedules/20 {
		t.Errorf("the schedules cover too little: %v", reasons)
	}
}

// checkEffect holds at every store and write. The baseline never has fewer than 10 pods.
func (c *cluster) checkEffect(point string) {
	status, n := c.stored.Status, len(c.shifts)
	switch {
	case point == "after routing" && c.weight() > c.shifts[n-2].weight && float64(10*c.ready) < c.weight():
		c.t.Errorf("%d pods were given %g%%", c.ready, c.weight())
	case point == "before routing" && status.Phase.Ended() && len(status.Run.Routes) == 0:
		c.t.Error("the route is written after it was let go")
	case point != "after storing" || status.Pods == nil:
	case !c.byPods() && float64(10*status.Pods.Wanted) < c.weight():
		c.t.Errorf("the copy is scaled to %d while it has %g%%", status.Pods.Wanted, c.weight())
	case c.byPods() && status.Pods.Wanted > 0 && (status.Step == 0 || status.Phase == v1alpha1.RolledBack):
		c.t.Errorf("the copy has pods at step %d, in phase %s", status.Step, status.Phase)
	}
}

// checkTurn holds after each turn whose writes went through.
func (c *cluster) checkTurn() {
	if status := c.stored.Status; !c.byPods() && c.ready == 0 && status.Weight > 0 && status.Phase != v1alpha1.Promoted {
		c.t.Errorf("a copy with no pods is meant to have %g%%", status.Weight)
	}
}
