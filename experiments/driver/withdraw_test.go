package driver_test

import (
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/judge"
)

// from spoils the intervals that start in the given time from now on.
func (w *world) from(lasting time.Duration, spoil func(*judge.Samples)) {
	since := w.clock.Now()
	w.spoil = func(start time.Time, s *judge.Samples) {
		if !start.Before(since) && start.Sub(since) < lasting {
			spoil(s)
		}
	}
}

// lose makes a share of some requests fail before they reach their version.
func lose(s *judge.Samples, side []judge.Sample, share float64) {
	for i := range side {
		s.Unattributed += share * side[i].Total
		side[i].Total, side[i].Events = (1-share)*side[i].Total, (1-share)*side[i].Events
	}
}

func TestACanaryThatReportsNothingIsRolledBack(t *testing.T) {
	for weight, c := range map[float64]struct {
		written  []int
		timeline string
	}{
		30:  {[]int{10, 30, 0}, "Started Advanced Blind Stalled RolledBack"},
		100: {[]int{10, 30, 70, 100, 70, 0}, "Started Advanced Advanced Advanced Blind Retreated RolledBack"},
	} {
		w := newWorld(t, "analysis: {minStepDuration: 1m}")
		w.untilWeight(weight)
		died := w.clock.Now()
		w.from(time.Hour, func(s *judge.Samples) { s.Canary = nil })
		w.untilWeight(0)
		if took := w.clock.Since(died); took > 5*time.Minute {
			t.Errorf("at %g%% the dead canary kept traffic for %s", weight, took)
		}
		if got := w.stored.Status.Reason; got != "CanarySilent" {
			t.Errorf("reason %s: %s", got, w.stored.Status.Message)
		}
		w.expect(v1alpha1.RolledBack, c.written, c.timeline, "the canary is down, or its metrics are not collected")
	}
}

func TestAnOutageInFrontOfBothVersionsOnlyDelaysTheRollout(t *testing.T) {
	for _, lasting := range []time.Duration{time.Minute, 10 * time.Minute} {
		w := newWorld(t, "analysis: {minStepDuration: 2m}")
		w.untilWeight(30)
		w.from(lasting, func(s *judge.Samples) { lose(s, s.Baseline, 0.2); lose(s, s.Canary, 0.2) })
		w.untilWeight(0)
		w.restart()
		w.untilReleased()
		w.expect(v1alpha1.Promoted, []int{10, 30, 0, 30, 70, 100}, w.timeline(), "")
	}
}

func TestFailuresThatGoWithTheCanaryRollItBack(t *testing.T) {
	w := newWorld(t)
	w.from(time.Hour, func(s *judge.Samples) { lose(s, s.Canary, 0.9) })
	w.untilReleased()
	w.expect(v1alpha1.RolledBack, []int{10, 0}, "Started Withdrawn RolledBack", "they stopped when the canary lost its traffic")
}

func TestNoFreezeIsBrokenToEndAWithdrawal(t *testing.T) {
	w := newWorld(t, "analysis: {minStepDuration: 2m}")
	w.untilWeight(30)
	w.from(5*time.Minute, func(s *judge.Samples) { lose(s, s.Baseline, 0.2); lose(s, s.Canary, 0.2) })
	w.untilWeight(0)
	w.edit("freezes: [{schedule: 0 9 * * *, duration: 8h}]")
	w.run(time.Hour)
	w.expect(v1alpha1.Progressing, []int{10, 30, 0}, w.timeline(), "freeze")
}
