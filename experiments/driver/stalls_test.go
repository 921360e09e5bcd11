package driver_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
)

// failAt makes every effect of one kind fail, or with nil none.
func (w *world) failAt(point string, err error) {
	w.at = func(p string) error {
		if p == point {
			return err
		}
		return nil
	}
}

// slowReads makes each query take this long.
func (w *world) slowReads(d time.Duration) {
	w.at = func(point string) error {
		if point == "before reading" {
			w.sleep(d)
		}
		return nil
	}
}

func TestCatchingUpIsStoredBeforeTheTickRunsOutOfTime(t *testing.T) {
	w := newWorld(t, "analysis: {minStepDuration: 2h}")
	w.untilWeight(10)
	w.sleep(time.Hour)
	w.slowReads(5 * time.Second)
	began, from := w.clock.Now(), w.stored.Status.Run.ReadUpTo.Time
	w.mustTick()
	if took, read := w.clock.Since(began), w.stored.Status.Run.ReadUpTo.Sub(from); took > time.Minute || read == 0 {
		t.Errorf("a tick took %s, and stored %s of the backlog", took, read)
	}
	w.untilWeight(30)
	w.expect(v1alpha1.Progressing, []int{10, 30}, "Started Advanced", "")
}

func TestMetricsThatComeSlowerThanTheyAreMade(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(10)
	w.slowReads(25 * time.Second)
	w.run(10 * time.Minute)
	w.expect(v1alpha1.Progressing, []int{10}, "Started Stalled Blind", "behind")

	w.untilWeight(0)
	w.expect(v1alpha1.RolledBack, []int{10, 0}, "Started Stalled Blind RolledBack", "behind")
}

func TestMetricsThatMostlyFail(t *testing.T) {
	w, reads := newWorld(t, "analysis: {minStepDuration: 2h}"), 0
	w.untilWeight(10)
	w.at = func(point string) error {
		if point == "before reading" {
			if reads++; reads%4 != 0 {
				return errors.New("timeout")
			}
		}
		return nil
	}
	w.untilWeight(0)
	if behind := w.clock.Since(w.stored.Status.Run.ReadUpTo.Time); behind < 15*time.Minute || behind > 17*time.Minute {
		t.Errorf("rolled back with the evidence %s behind", behind)
	}
}

func TestAbortTakesAwayTrafficFromBeforeTheStart(t *testing.T) {
	w := newWorld(t)
	w.meddle(30)
	w.command(v1alpha1.Pause)
	w.command(v1alpha1.Abort)
	w.untilReleased()
	w.expect(v1alpha1.RolledBack, []int{0}, "Paused RolledBack", "aborted")
}

func TestDataThatCannotBeJudgedCountsAsNone(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(10)
	w.canaryErrors = func(time.Time, float64) float64 { return -1 }
	w.untilWeight(0)
	w.expect(v1alpha1.RolledBack, []int{10, 0}, "Started BadData Stalled Blind RolledBack", "no metrics for 15m")
}

func TestAnIncreaseThatIsWrittenLateMustStillBeAllowed(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"the canary fails": func(w *world) { w.crash() },
		"it fails, and is resumed": func(w *world) {
			w.crash()
			w.untilReason("Harm")
			w.failAt("", nil)
			w.command(v1alpha1.Resume)
		},
		"somebody pauses": func(w *world) { w.command(v1alpha1.Pause) },
		"a freeze begins": func(w *world) { w.edit("freezes: [{schedule: 0 9 * * *, duration: 8h}]") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "analysis: {onFailure: Pause}")
			w.untilWeight(10)
			w.failAt("before routing", errors.New("denied"))
			w.untilReason("RouteUnavailable")
			meanwhile(w)
			w.sleep(5 * time.Minute)
			w.failAt("", nil)
			if w.run(time.Hour); w.weight() != 10 {
				t.Errorf("wrote %v: %s", w.written(), w.stored.Status.Message)
			}
		})
	}
}

func TestAWriterThatUndoesThePreparationIsNamed(t *testing.T) {
	w := newWorld(t)
	w.meddle(5)
	w.until(func() bool {
		w.meddle(5)
		return w.stored.Status.Phase == v1alpha1.Paused || w.clock.Since(epoch) > time.Hour
	})
	w.expect(v1alpha1.Paused, []int{0, 0, 0, 0, 0, 0}, "Paused", "argocd keeps changing")
	w.command(v1alpha1.Resume)
	w.untilWeight(10)
}

func TestTrafficThatCannotBeTakenBackRaisesAnAlarm(t *testing.T) {
	conflict := apierrors.NewConflict(schema.GroupResource{}, "shop", errors.New("changed"))
	for name, c := range map[string]struct {
		err error
		end func(*world)
	}{
		"conflicts without end": {conflict, func(w *world) { w.command(v1alpha1.Abort) }},
		"an edited spec":        {errors.New("denied"), func(w *world) { w.edit("canary: {version: v3}") }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.untilWeight(30)
			w.failAt("before routing", c.err)
			c.end(w)
			for range 60 {
				_ = w.tick() // the controller ticks again after an error
				w.sleep(5 * time.Second)
			}
			if !w.result.Alarm || strings.Count(w.timeline(), "ShiftFailed") != 1 {
				t.Errorf("alarm: %t, after the events %s", w.result.Alarm, w.timeline())
			}
			w.failAt("", nil)
			if w.mustTick(); w.result.Alarm || w.written()[2] != 0 {
				t.Errorf("alarm: %t, after writing %v", w.result.Alarm, w.written())
			}
		})
	}
}

// replacedRoute gives the canary's share to a newer version, as KServe does, and so can only take it away.
type replacedRoute struct{ route }

var errReplaced = routing.Finding{Code: "CanaryReplaced", Severity: "Error", Message: "there is a newer revision"}

func (replacedRoute) Read(context.Context, routing.Reader) (routing.State, error) {
	return routing.State{}, errReplaced
}

func (r replacedRoute) Changes(ctx context.Context, objects routing.Reader, _ routing.Traffic) ([]routing.Change, error) {
	if r.weight() == 0 {
		return nil, errReplaced
	}
	changes, err := r.route.Changes(ctx, objects, routing.Traffic{})
	changes[0].Withdraws = true
	return changes, err
}

func TestAnUnjudgedVersionLosesTheCanarysShare(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(30)
	w.driver.Routers = func(v1alpha1.Routing, routing.Target) (routing.Router, error) { return replacedRoute{route{w}}, nil }
	w.mustTick()
	w.expect(v1alpha1.Progressing, []int{10, 30, 0}, "Started Advanced Stalled", "newer revision")
}

func TestObjectsMayArriveJustAfterAnEdit(t *testing.T) {
	for _, code := range []string{"ServiceMissing", "CanaryNotFound", "SameVersion"} {
		w := newWorld(t)
		w.untilReleased()
		w.meddle(0)
		w.edit("baseline: {version: v2}", "canary: {version: v3}")
		w.findings = []routing.Finding{{Code: code, Severity: "Error", Message: "not yet"}}
		w.mustTick()
		w.findings = nil
		if w.untilReleased(); w.stored.Status.Phase != v1alpha1.Promoted {
			t.Errorf("%s: %s", code, w.stored.Status.Message)
		}
	}
}
