package driver_test

import (
	"errors"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/providers"
)

func (w *world) lagBy(lag time.Duration) {
	w.ingested = func() time.Time { return w.clock.Now().Add(-lag).Truncate(5 * time.Second) }
}

func TestAStoreThatLagsOnlyDelaysTheVerdict(t *testing.T) {
	good := newWorld(t)
	good.lagBy(3 * time.Minute)
	good.untilReleased()
	good.expect(v1alpha1.Promoted, allWeights, "Started SlowIngestion Advanced Advanced Advanced Promoted", "")

	bad := newWorld(t)
	bad.lagBy(3 * time.Minute)
	bad.crash()
	bad.untilWeight(10)
	bad.untilWeight(0)
	if took := bad.clock.Since(epoch); took > 4*time.Minute {
		t.Errorf("rolled back after %s", took)
	}
	bad.untilReleased()
	bad.expect(v1alpha1.RolledBack, []int{10, 0}, "Started SlowIngestion RolledBack", "the rate of errors is 50%")
	if got := bad.stored.Status.ObservedWeight; got == nil || *got != 0 {
		t.Errorf("observed weight = %v, want the rollback confirmed", got)
	}
}

func TestAStoreThatDoesNotIngestCountsAsBlind(t *testing.T) {
	for name, c := range map[string]struct {
		newest        func(w *world) time.Time
		message, told string
	}{
		"it stops":    {func(w *world) time.Time { return w.clock.Now() }, "newest samples are 15m", "Blind Stalled"},
		"it is empty": {func(*world) time.Time { return time.Time{} }, "holds no recent samples", "Stalled Blind"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.untilWeight(30)
			newest, since := c.newest(w), w.clock.Now()
			w.ingested = func() time.Time { return newest }
			w.run(5 * time.Minute)
			w.restart()
			w.untilWeight(0)
			if blind := w.clock.Since(since); blind < 15*time.Minute || blind > 16*time.Minute {
				t.Errorf("gave up after %s", blind)
			}
			w.expect(v1alpha1.RolledBack, []int{10, 30, 0}, "Started Advanced "+c.told+" RolledBack", c.message)
		})
	}
}

func TestAWaitForAPodThatHasEndedPagesNobody(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(10)
	behind := &providers.BehindError{Newest: w.clock.Now(), Stragglers: true}
	w.metricsErr = behind
	w.run(2 * time.Minute)
	w.wantAlerts("")
	behind.Stragglers = false
	w.run(interval)
	w.wantAlerts("GavelCanaryUnjudged MetricsLagging")
}

func TestAWaitPagesOnlyOnceTheCanarysOtherPodsStandStill(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(10)
	behind := &providers.BehindError{Newest: w.clock.Now()}
	w.metricsErr = behind
	for range 8 {
		behind.GoesOn = w.clock.Now().Add(-time.Minute) // the store lags too
		w.run(interval)
		w.wantAlerts("")
	}
	w.run(3 * interval)
	w.wantAlerts("GavelCanaryUnjudged MetricsLagging")
}

func TestOnlyATurnAfterOneThatEndedWellIsGivenTimeForItsQueries(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(10)
	var announced, read int
	var storing error
	w.driver.Querying = func(*v1alpha1.Experiment) { announced++ }
	w.at = func(point string) error {
		switch point {
		case "before reading":
			read++
		case "before storing":
			return storing
		}
		return nil
	}
	tick := func() error {
		announced, read = 0, 0
		w.clock.SetTime(w.clock.Now().Add(5 * time.Minute))
		_, err := w.runner.Tick(t.Context(), w.stored.DeepCopy())
		return err
	}
	storing = errors.New("the API server is down")
	if err := tick(); err == nil || read < 2 || announced < read {
		t.Errorf("%d of %d queries were announced, and the turn ended with %v", announced, read, err)
	}
	if err := tick(); err == nil || read == 0 || announced > 0 {
		t.Errorf("after a failure, %d of %d queries were announced, and the turn ended with %v", announced, read, err)
	}
}

func TestNoStepIsTakenOnABacklog(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(10)
	stopped := w.clock.Now()
	w.ingested = func() time.Time { return stopped }
	w.run(5 * time.Minute)
	w.crash()
	w.run(time.Minute)
	// The first minutes of the backlog would pass the step.
	resumed := w.clock.Now()
	w.ingested = func() time.Time { return stopped.Add(5 * w.clock.Since(resumed)) }
	w.untilWeight(0)
	w.expect(v1alpha1.RolledBack, []int{10, 0}, w.timeline(), "error")
}
