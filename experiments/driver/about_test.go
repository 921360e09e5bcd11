package driver_test

import (
	"context"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func TestWhatABusyClusterDidNotTellAtTheStartIsReadLater(t *testing.T) {
	for name, c := range map[string]struct {
		found   *v1alpha1.About
		restart bool
	}{
		"a part":                 {found: &v1alpha1.About{Commit: "9f8d111"}},
		"nothing, and a restart": {restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "analysis: {minStepDuration: 20m}")
			busy, answers := true, 0
			w.driver.Describe = func(context.Context, *v1alpha1.Experiment, []string) (*v1alpha1.About, bool) {
				if busy {
					return c.found, false
				}
				answers++
				return &v1alpha1.About{Commit: "9f8d111", Owner: "@sam"}, true
			}
			w.until(func() bool { return w.clock.Since(epoch) > 3*time.Minute })
			if busy = false; c.restart {
				w.restart()
			}
			w.until(func() bool { return w.clock.Since(epoch) > 10*time.Minute })
			if about := w.stored.Status.About; about == nil || about.Owner != "@sam" || answers != 1 {
				t.Errorf("after %d answers, the messages say %+v", answers, about)
			}
		})
	}
}

func TestARollbackWaitsForNoDescription(t *testing.T) {
	w := newWorld(t)
	w.driver.Describe = func(context.Context, *v1alpha1.Experiment, []string) (*v1alpha1.About, bool) {
		return nil, false
	}
	w.untilWeight(10)
	w.driver.Describe = func(context.Context, *v1alpha1.Experiment, []string) (*v1alpha1.About, bool) {
		t.Error("the cluster was asked")
		return nil, false
	}
	w.command(v1alpha1.Abort)
	w.untilReleased()
}
