package driver_test

import (
	"errors"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
)

func TestALiveControllerKeepsItsHeartbeat(t *testing.T) {
	down := errors.New("connection refused")
	for name, begin := range map[string]func(*world){
		"judging":                 func(w *world) { w.untilWeight(10) },
		"paused before the start": func(w *world) { w.command(v1alpha1.Pause) },
		"blind":                   func(w *world) { w.untilWeight(10); w.failAt("before reading", down) },
		"paused and blind":        func(w *world) { w.untilWeight(10); w.command(v1alpha1.Pause); w.failAt("before reading", down) },
		"unable to roll back":     func(w *world) { w.untilWeight(10); w.failAt("before routing", down); w.command(v1alpha1.Abort) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "analysis: {minStepDuration: 20m, maxBlindDuration: 1h}")
			begin(w)
			saves := w.saves
			w.until(func() bool {
				if due := w.stored.Status.Heartbeat.NextBy; due == nil || w.result.Next.After(due.Time) {
					t.Fatalf("the next turn is at %s, and the status is due by %v", w.result.Next, due)
				}
				return w.clock.Since(epoch) > 10*time.Minute
			})
			if n := w.saves - saves; n > 14 {
				t.Errorf("%d saves in ten minutes", n)
			}
			if got := w.stored.Status.Alarm; got != (name == "unable to roll back") {
				t.Errorf("the alarm is %t: %s", got, w.stored.Status.Message)
			}
		})
	}
	w := newWorld(t)
	if w.untilReleased(); w.stored.Status.Heartbeat.NextBy != nil || w.stored.Status.Deadline != nil {
		t.Errorf("an ended rollout promises %+v and %+v", w.stored.Status.Heartbeat, w.stored.Status.Deadline)
	}
}

func TestADeadlineIsWhenTheRolloutActs(t *testing.T) {
	for reason, c := range map[string]struct {
		spec  string
		begin func(*world)
		phase v1alpha1.Phase
	}{
		rollout.DeadlineMinStep: {"analysis: {minStepDuration: 10m}", func(*world) {}, v1alpha1.Progressing},
		rollout.DeadlineBlind: {"analysis: {maxBlindDuration: 7m}",
			func(w *world) { w.failAt("before reading", errors.New("connection refused")) }, v1alpha1.RolledBack},
		rollout.DeadlineApproval: {"steps: [{weight: 10}, {weight: 100, approval: Required, approvalTimeout: 9m}]",
			func(*world) {}, v1alpha1.RolledBack},
		rollout.DeadlineMaxStep: {"analysis: {maxStepDuration: 4m, onInconclusive: Rollback}\n" +
			"metrics: [{name: errors, type: ErrorRate, tolerance: {absolute: 0.001%}}]", func(*world) {}, v1alpha1.RolledBack},
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t, c.spec)
			w.untilWeight(10)
			c.begin(w)
			w.until(func() bool { d := w.stored.Status.Deadline; return d != nil && d.Reason == reason })
			foretold := w.stored.Status.Deadline.Time.Time
			w.until(func() bool { return w.stored.Status.Weight != 10 })
			if late := w.clock.Since(foretold); late < 0 || late > 30*time.Second || w.stored.Status.Phase != c.phase {
				t.Errorf("%s after the deadline: %s", late, w.stored.Status.Message)
			}
		})
	}
}
