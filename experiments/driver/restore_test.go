package driver_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/routing"
)

// restoreFromBackup creates the Experiment anew, as a backup tool does: with its spec and annotations, and no status.
func (w *world) restoreFromBackup() {
	w.stored.UID, w.stored.Generation, w.stored.Status = w.stored.UID+"1", 1, v1alpha1.ExperimentStatus{}
	for i := range w.shifts {
		w.shifts[i].ours = false
	}
	w.restart()
}

func TestARestoredOutcomeStands(t *testing.T) {
	t.Run("promoted", func(t *testing.T) {
		w := newWorld(t)
		w.untilReleased()
		w.restoreFromBackup()
		w.untilReleased()
		w.expect(v1alpha1.Promoted, nil, "Restored", "Promoted: ")
		if status := w.stored.Status; status.Weight != 100 || status.Run.Canary.Version.Version != "v2" {
			t.Errorf("weight %g, run %+v", status.Weight, status.Run)
		}
	})
	t.Run("rolled back, also twice, until it is retried", func(t *testing.T) {
		w := newWorld(t)
		w.crash()
		w.untilReleased()
		for range 2 {
			w.restoreFromBackup()
			w.untilReleased()
			w.expect(v1alpha1.RolledBack, nil, "Restored", "the rate of errors is 50%")
		}
		w.command(v1alpha1.Retry)
		w.untilWeight(10)
	})
	t.Run("rolled back, beside an older copy of the route", func(t *testing.T) {
		w := newWorld(t)
		w.crash()
		w.untilReleased()
		w.meddle(10)
		w.restoreFromBackup()
		w.untilReleased()
		w.expect(v1alpha1.RolledBack, []int{0}, "Restored Reclaimed", "")
	})
	t.Run("rolled back, though the first status cannot be stored", func(t *testing.T) {
		w := newWorld(t)
		w.crash()
		w.untilReleased()
		w.restoreFromBackup()
		w.driver.Save = func(_ context.Context, _, updated *v1alpha1.Experiment) error {
			w.stored.Annotations, w.driver.Save = updated.Annotations, w.save
			return errLost
		}
		if err := w.tick(); !errors.Is(err, errLost) {
			t.Fatal(err)
		}
		w.untilReleased()
		w.expect(v1alpha1.RolledBack, nil, "Restored", "")
	})
	t.Run("not in a copy under another name", func(t *testing.T) {
		w := newWorld(t)
		w.crash()
		w.untilReleased()
		w.restoreFromBackup()
		w.stored.Name = "again"
		w.untilWeight(10)
	})
}

func TestARestoredPauseHolds(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(30)
	w.command(v1alpha1.Pause)
	w.restoreFromBackup()
	w.run(time.Hour)
	w.expect(v1alpha1.Paused, []int{0}, "Restored", "paused by ana")

	w.command(v1alpha1.Resume)
	w.untilWeight(30)
	w.restoreFromBackup() // both commands are still in the annotations
	w.untilReleased()
	w.expect(v1alpha1.Promoted, []int{0, 10, 30, 70, 100}, "Restored "+wholePlan, "")
}

func TestARestoredCanaryEarnsItsTrafficAgain(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(100)
	w.restoreFromBackup()
	w.crash()

	w.routeErr = routing.Finding{Code: "RouteMissing", Severity: finding.Error, Message: "no route"}
	w.run(3 * time.Minute)
	w.routeErr = nil
	w.findings = []routing.Finding{{Code: "BaselineNotReady", Severity: finding.Warning, Message: "v1 has no ready pod"}}
	w.run(time.Minute)
	w.expect(v1alpha1.Pending, nil, "Restored Stalled", "the canary has 100% with no evidence, but v1 has no ready pod")

	w.findings = nil
	w.untilReleased()
	w.expect(v1alpha1.RolledBack, []int{0, 10, 0}, "Restored Stalled Started RolledBack", "error")
}

func TestAPauseOutlastsEveryEdit(t *testing.T) {
	for name, edit := range map[string]func(*world){
		"a tolerance": func(w *world) { w.edit("metrics: [{name: errors, type: ErrorRate, tolerance: {absolute: 2%}}]") },
		"a duration":  func(w *world) { w.edit("analysis: {minStepDuration: 45s}") },
		"the canary":  func(w *world) { w.edit("canary: {version: v3}") },
		"a mended typing error": func(w *world) {
			w.edit("promotion: {schedule: 0 0 30 2 *}")
			w.untilReleased()
			w.edit("promotion: {schedule: '* * * * *'}")
		},
		"its pods":       func(w *world) { w.capacity.Template = "b" },
		"the checkpoint": func(w *world) { w.stored.Status.Checkpoint.Plan = "{" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.capacity.Template = "a"
			w.untilWeight(30)
			w.command(v1alpha1.Pause)
			edit(w)
			w.run(time.Hour)
			if status := w.stored.Status; status.Phase != v1alpha1.Paused || len(w.written()) > 3 || w.weight() > 30 {
				t.Fatalf("wrote %v: %s", w.written(), status.Message)
			}
			w.command(v1alpha1.Resume)
			if w.untilReleased(); !strings.HasPrefix(w.stored.Status.Message, "Promoted") {
				t.Errorf("after resuming: %s", w.stored.Status.Message)
			}
		})
	}
}
