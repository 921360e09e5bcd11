package driver_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
)

const wholePlan = "Started Advanced Advanced Advanced Promoted"

var allWeights = []int{10, 30, 70, 100}

func TestGoodCanaryIsPromoted(t *testing.T) {
	w := newWorld(t)
	w.untilReleased()
	w.expect(v1alpha1.Promoted, allWeights, wholePlan, "Promoted: ")
	for i := 2; i < len(w.shifts); i++ {
		if held := w.shifts[i].time.Sub(w.shifts[i-1].time); held < 30*time.Second {
			t.Errorf("weight %g was held for %s", w.shifts[i-1].weight, held)
		}
	}
	// Later rollouts own the route now.
	w.meddle(0)
	w.restart()
	w.untilReleased()
	w.expect(v1alpha1.Promoted, allWeights, wholePlan, "")
}

func TestBadCanaryIsRolledBack(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(30)
	w.crash()
	w.untilReleased()
	w.expect(v1alpha1.RolledBack, []int{10, 30, 0}, "Started Advanced RolledBack", "Rolled back at 30%: ")
	if got := w.stored.Status.ObservedWeight; got == nil || *got != 0 {
		t.Errorf("observed weight = %v, want the rollback confirmed", got)
	}
}

func TestTrafficThatOutlivesARollbackRaisesAnAlarm(t *testing.T) {
	w := newWorld(t)
	w.leak = 10
	w.crash()
	w.untilReleased()
	w.expect(v1alpha1.RolledBack, []int{10, 0}, "Started RolledBack CanaryStillServing", "still gets 10% of the requests")
}

func TestProxiesThatFollowARollbackLateRaiseNoAlarm(t *testing.T) {
	w := newWorld(t)
	w.leak = 10
	w.crash()
	w.untilWeight(0)
	w.run(time.Minute)
	w.leak = 0
	w.untilReleased()
	w.expect(v1alpha1.RolledBack, []int{10, 0}, "Started RolledBack", "")
}

func TestUnroutedCanaryIsNeverPromoted(t *testing.T) {
	w := newWorld(t, "analysis: {onInconclusive: Promote, maxStepDuration: 5m}")
	w.leak = -1
	w.run(time.Hour)
	w.expect(v1alpha1.Paused, []int{10, 0}, "Started Stalled Blind Withdrawn Recovered", "no series has the canary's label")
}

func TestNothingMovesBeforeTheChecksPass(t *testing.T) {
	for name, c := range map[string]struct {
		spoil   func(*world)
		phase   v1alpha1.Phase
		message string
	}{
		"invalid spec":   {func(w *world) { w.edit("steps: [{weight: 50}, {weight: 20}]") }, v1alpha1.Failed, "spec.steps[1]: weight 20"},
		"no mirroring":   {func(w *world) { w.edit("steps: [{mirror: 5}, {weight: 20}, {weight: 100}]") }, v1alpha1.Failed, "spec.steps[0]: the chosen router cannot mirror"},
		"already at 100": {func(w *world) { w.meddle(100) }, v1alpha1.Failed, "already sends all traffic"},
		"bad query":      {func(w *world) { w.metricsErr = providers.ErrBadQuery }, v1alpha1.Failed, "query refused"},
		"refused route": {func(w *world) {
			w.routeErr = routing.Finding{Code: "RouteOwned", Severity: finding.Error, Message: "owned"}
		}, v1alpha1.Failed, "owned"},
		"no pods": {func(w *world) {
			w.findings = []routing.Finding{{Code: "CanaryNotReady", Severity: finding.Wait, Message: "no pods"}}
		}, v1alpha1.Pending, "no pods"},
		"login page":   {func(w *world) { w.metricsErr = providers.ErrAuthentication }, v1alpha1.Pending, "authentication failed"},
		"cluster down": {func(w *world) { w.routeErr = errors.New("timeout") }, v1alpha1.Pending, "timeout"},
		"route in use": {func(w *world) {
			w.driver.Claim = func(context.Context, *v1alpha1.Experiment, []string) (string, error) { return "other", nil }
		}, v1alpha1.Pending, "Experiment other"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.spoil(w)
			w.until(func() bool { return w.result.Released || w.clock.Since(epoch) > time.Hour })
			if len(w.stored.Status.Timeline) != 1 || w.saves > 1+int(w.clock.Since(epoch).Minutes()) {
				t.Errorf("%d saves and the events %s, want one of each and a heartbeat a minute", w.saves, w.timeline())
			}
			w.expect(c.phase, nil, w.timeline(), c.message)
		})
	}
}

func TestARouteMayArriveJustAfterItsExperiment(t *testing.T) {
	for late, phase := range map[time.Duration]v1alpha1.Phase{5 * time.Second: v1alpha1.Promoted, 10 * time.Second: v1alpha1.Failed} {
		w := newWorld(t)
		w.stored.CreationTimestamp = metav1.NewTime(epoch)
		w.routeErr = routing.Finding{Code: "RouteMissing", Severity: finding.Error, Message: "no route"}
		w.run(late)
		w.routeErr = nil
		if w.untilReleased(); w.stored.Status.Phase != phase {
			t.Errorf("with the route %s late: %s", late, w.stored.Status.Message)
		}
	}
}

func TestOutageOfTheMetrics(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(30)
	w.metricsErr = errors.New("connection refused")
	w.run(10 * time.Minute)
	w.expect(v1alpha1.Progressing, []int{10, 30}, "Started Advanced Stalled Blind", "connection refused")

	t.Run("catches up before it goes on", func(t *testing.T) {
		// The first minutes of the backlog would pass the step.
		w.crash()
		w.run(time.Minute)
		w.metricsErr = nil
		w.untilReleased()
		w.expect(v1alpha1.RolledBack, []int{10, 30, 0}, "Started Advanced Stalled Blind RolledBack", "error")
	})
	t.Run("gives up, across restarts", func(t *testing.T) {
		w := newWorld(t)
		w.untilWeight(10)
		w.metricsErr = fmt.Errorf("%w: a login page", providers.ErrAuthentication)
		w.run(10 * time.Minute)
		w.restart()
		w.untilWeight(0)
		if blind := w.clock.Since(epoch); blind < 15*time.Minute || blind > 15*time.Minute+interval {
			t.Errorf("gave up after %s", blind)
		}
		w.expect(v1alpha1.RolledBack, []int{10, 0}, "Started Stalled Blind RolledBack", "no metrics for 15m; authentication failed")
	})
}

func TestAnotherWriter(t *testing.T) {
	w := newWorld(t, "analysis: {minStepDuration: 20m}")
	w.untilWeight(10)
	for range 6 {
		w.meddle(0)
		w.run(interval)
	}
	w.expect(v1alpha1.Paused, []int{10, 10, 10, 10}, "Started RouteReverted Paused", "argocd keeps changing")

	w.meddle(80)
	if w.mustTick(); w.weight() != 10 {
		t.Errorf("the canary kept weight %g, which it has not earned", w.weight())
	}
	w.meddle(0)
	w.command(v1alpha1.Resume)
	w.untilReleased()
	if w.stored.Status.Phase != v1alpha1.Promoted {
		t.Errorf("after resuming: %s", w.stored.Status.Message)
	}
}

func TestRollbackIsWrittenAsSoonAsTheRouteAllows(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(10)
	w.routeErr = errors.New("timeout")
	w.crash()
	w.run(30 * time.Minute)
	w.expect(v1alpha1.RolledBack, []int{10}, "Started Stalled Blind RolledBack ShiftFailed", "does not follow the outcome yet")
	w.routeErr = nil
	w.untilReleased()
	w.expect(v1alpha1.RolledBack, []int{10, 0}, "Started Stalled Blind RolledBack ShiftFailed", "Rolled back")
}

func TestEditedSpec(t *testing.T) {
	const restarted = "Started Advanced Restarted "
	for name, c := range map[string]struct {
		edit     string
		phase    v1alpha1.Phase
		written  []int
		timeline string
	}{
		"new canary":    {"canary: {version: v3}", v1alpha1.Promoted, []int{10, 30, 0, 10, 30, 70, 100}, restarted + wholePlan},
		"new tolerance": {"metrics: [{name: errors, type: ErrorRate, tolerance: {absolute: 2%}}]", v1alpha1.Promoted, []int{10, 30, 0, 10, 30, 70, 100}, restarted + wholePlan},
		"new duration":  {"analysis: {minStepDuration: 1m}", v1alpha1.Promoted, allWeights, wholePlan},
		"invalid":       {"promotion: {schedule: 0 0 30 2 *}", v1alpha1.Failed, []int{10, 30, 0}, restarted + "Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.untilWeight(30)
			w.edit(c.edit)
			w.untilReleased()
			w.expect(c.phase, c.written, c.timeline, "")
		})
	}
	t.Run("after promotion", func(t *testing.T) {
		w := newWorld(t)
		w.untilReleased()
		w.edit("steps: [{weight: 5}, {weight: 100}]")
		w.untilReleased()
		w.expect(v1alpha1.Promoted, allWeights, wholePlan, "")
	})
	t.Run("a mended typing error after a rollback", func(t *testing.T) {
		w := newWorld(t)
		w.crash()
		w.untilReleased()
		for _, zone := range []string{"Mars/Olympus", "UTC"} {
			w.edit("promotion: {schedule: 0 2 * * *, timeZone: " + zone + "}")
			w.untilReleased()
		}
		w.expect(v1alpha1.RolledBack, []int{10, 0}, "Started RolledBack", "")
	})
}

func TestDeletionTakesTheTrafficAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		reach  func(*world)
		weight float64
	}{
		"new":      {func(*world) {}, 0},
		"running":  {func(w *world) { w.untilWeight(70) }, 0},
		"watching": {func(w *world) { w.untilWeight(100) }, 0},
		"blind":    {func(w *world) { w.untilWeight(30); w.metricsErr = errors.New("down"); w.run(time.Minute) }, 0},
		"paused":   {func(w *world) { w.untilWeight(30); w.command(v1alpha1.Pause) }, 0},
		"edited":   {func(w *world) { w.untilWeight(30); w.edit("steps: [{weight: 7}]") }, 0},
		"promoted": {func(w *world) { w.untilReleased() }, 100},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.reach(w)
			w.stored.DeletionTimestamp = new(metav1.NewTime(w.clock.Now()))
			if w.mustTick(); !w.result.Released || w.weight() != c.weight {
				t.Errorf("released: %t, weight %g; %s", w.result.Released, w.weight(), w.stored.Status.Message)
			}
		})
	}
}

func TestUnreadableCheckpointStartsAgain(t *testing.T) {
	for name, spoil := range map[string]func(*v1alpha1.ExperimentStatus){
		"later format": func(s *v1alpha1.ExperimentStatus) { s.Checkpoint.Version++ },
		"plan":         func(s *v1alpha1.ExperimentStatus) { s.Checkpoint.Plan = "{" },
		"step":         func(s *v1alpha1.ExperimentStatus) { s.Checkpoint.Plan = `{"state":{"phase":"Progressing","step":9}}` },
		"judge":        func(s *v1alpha1.ExperimentStatus) { s.Checkpoint.Judge = s.Checkpoint.Judge[:9] },
		"missing":      func(s *v1alpha1.ExperimentStatus) { s.Checkpoint = nil },
		"no interval": func(s *v1alpha1.ExperimentStatus) {
			s.Checkpoint.Plan = strings.ReplaceAll(s.Checkpoint.Plan, `"interval":15000000000`, `"interval":0`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.untilWeight(30)
			spoil(&w.stored.Status)
			w.restart()
			w.untilReleased()
			w.expect(v1alpha1.Promoted, []int{10, 30, 0, 10, 30, 70, 100}, "Started Advanced Restarted "+wholePlan, "")
		})
	}
}

func TestNoDecisionDependsOnTheStatus(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(30)
	w.command(v1alpha1.Pause)
	w.command(v1alpha1.Resume)
	status := w.stored.Status
	w.stored.Status = v1alpha1.ExperimentStatus{Phase: v1alpha1.Failed, Timeline: status.Timeline, Checkpoint: status.Checkpoint}
	w.restart()
	w.untilReleased()
	w.expect(v1alpha1.Promoted, allWeights, "Started Advanced Paused Resumed Advanced Advanced Promoted", "")
}

func TestStatusIsStoredAboutOnceAMinute(t *testing.T) {
	w := newWorld(t, "analysis: {minStepDuration: 2h}")
	w.run(time.Minute)
	before := w.saves
	w.run(time.Hour)
	if saves := w.saves - before; saves != 60 {
		t.Errorf("%d saves in an hour", saves)
	}
}

func TestARollbackMovesTheTrafficAfterOneWriteAndLetsOthersGoFirst(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(10)
	w.canaryErrors = func(time.Time, float64) float64 { return 0.5 }
	var effects []string
	w.at = func(point string) error {
		if effect, after := strings.CutPrefix(point, "after "); after {
			effects = append(effects, effect)
		}
		return nil
	}
	w.until(func() bool {
		if w.weight() > 0 {
			effects = nil
		}
		return w.weight() == 0
	})
	if got := strings.Join(effects, " "); got != "storing routing" || !w.result.Next.Equal(w.clock.Now()) {
		t.Errorf("the tick did %q, and asks for the next in %s", got, w.result.Next.Sub(w.clock.Now()))
	}
	if w.mustTick(); !meta.IsStatusConditionTrue(w.stored.Status.Conditions, "Stalled") {
		t.Errorf("after the next tick the conditions are %+v", w.stored.Status.Conditions)
	}
}
