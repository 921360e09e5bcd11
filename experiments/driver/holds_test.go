package driver_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/routing"
)

const (
	needsApproval = "steps: [{weight: 10}, {weight: 50, approval: Required}, {weight: 100}]"
	nightWindow   = `promotion: {schedule: "0 2 * * *", timeZone: Europe/Berlin, duration: 2h}`
)

func TestPromotionWaitsForItsWindow(t *testing.T) {
	w := newWorld(t, nightWindow)
	w.untilReason("AwaitingWindow")
	w.expect(v1alpha1.Progressing, []int{10, 30, 70}, "Started Advanced Advanced Waiting", "opens at 2026-01-06 02:00 CET")
	w.untilWeight(100)
	if late := w.clock.Since(time.Date(2026, 1, 6, 1, 0, 0, 0, time.UTC)); late < 0 || late > interval {
		t.Errorf("the last step came %s after the window opened", late)
	}
}

func TestCrashAfterTwelveHoursOfWaiting(t *testing.T) {
	w := newWorld(t, nightWindow)
	w.untilReason("AwaitingWindow")
	w.run(12 * time.Hour)
	w.crash()
	crashed := w.clock.Now()
	w.untilWeight(0)
	w.expect(v1alpha1.RolledBack, []int{10, 30, 70, 0}, "Started Advanced Advanced Waiting RolledBack", "")
	if read := w.stored.Status.Run.ReadUpTo.Sub(crashed); read > 3*interval {
		t.Errorf("the rollback took %s of data, more than three intervals", read)
	}
}

func TestFreezeStopsEveryIncrease(t *testing.T) {
	w := newWorld(t, "freezes: [{name: sale, from: 2026-01-05T09:00, to: 2026-01-05T11:00}, {from: 2026-01-05T11:02, to: 2026-01-05T12:00}]")
	w.run(59 * time.Minute)
	w.expect(v1alpha1.Pending, nil, "Waiting", `"sale" lasts until 2026-01-05 11:00 UTC`)
	w.run(time.Hour)
	w.expect(v1alpha1.Progressing, []int{10, 30}, "Waiting Started Advanced Waiting", "12:00 UTC")
	w.untilReleased()
	w.expect(v1alpha1.Promoted, allWeights, "Waiting Started Advanced Waiting Advanced Advanced Promoted", "")
}

func TestApproval(t *testing.T) {
	w := newWorld(t, needsApproval)
	w.untilWeight(10)
	expectRefusal(t, w.command(v1alpha1.Approve), "no step waits")
	w.untilReason("AwaitingApproval")
	w.run(2 * time.Hour)
	w.expect(v1alpha1.Paused, []int{10}, "Started Paused", "`gavel approve shop -n shop`")
	expectRefusal(t, w.command(v1alpha1.Resume), "gavel approve")
	expectRefusal(t, w.send(v1alpha1.Approve, v1alpha1.Command{ID: "unbound", Step: 2}), "names no run")

	judged := w.stored.Status.Run.ID
	w.edit("canary: {version: v3}")
	w.mustTick()
	w.untilReason("AwaitingApproval")
	expectRefusal(t, w.send(v1alpha1.Approve, v1alpha1.Command{ID: "late", Run: judged, Step: 2}), "earlier run")
	expectRefusal(t, w.send(v1alpha1.Approve, v1alpha1.Command{ID: "ahead", Run: w.stored.Status.Run.ID, Step: 3}), "for step 3")

	w.command(v1alpha1.Approve)
	w.untilReleased()
	w.expect(v1alpha1.Promoted, []int{10, 0, 10, 50, 100}, "Started Paused Restarted Started Paused Approved Advanced Advanced Promoted", "")
}

func TestApprovalTimesOut(t *testing.T) {
	w := newWorld(t, strings.Replace(needsApproval, "Required", "Required, approvalTimeout: 1h", 1))
	w.untilReason("AwaitingApproval")
	w.run(59 * time.Minute)
	w.restart()
	w.run(time.Minute)
	w.expect(v1alpha1.RolledBack, []int{10, 0}, "Started Paused RolledBack", "nobody approved the step to 50%")
}

func TestGates(t *testing.T) {
	const smoke = "gates: [{name: smoke, url: 'http://tester'}]"
	for name, c := range map[string]struct {
		edit     string
		outcome  rollout.GateOutcome
		phase    v1alpha1.Phase
		written  []int
		timeline string
	}{
		"passed at the start":     {smoke, rollout.GatesPassed, v1alpha1.Promoted, allWeights, "Waiting " + wholePlan},
		"failed at the start":     {smoke, rollout.GatesFailed, v1alpha1.Failed, nil, "Waiting Failed"},
		"failed before promotion": {"promotion: {" + smoke + "}", rollout.GatesFailed, v1alpha1.RolledBack, []int{10, 30, 70, 0}, "Started Advanced Advanced Waiting RolledBack"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.edit)
			w.gate = rollout.Gates{Outcome: rollout.GatesPending, Message: "smoke is running"}
			w.untilReason("AwaitingGate")
			w.run(time.Hour)
			w.gate.Outcome = c.outcome
			w.untilReleased()
			w.expect(c.phase, c.written, c.timeline, "")
		})
	}
}

func TestNoTrafficGoesToACanaryWithoutPods(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(10)
	w.capacity = routing.Capacity{Known: true, Baseline: 4}
	w.run(time.Hour)
	w.expect(v1alpha1.Progressing, []int{10}, "Started Stalled", "no ready pods")
	expectRefusal(t, w.command(v1alpha1.Promote), "no ready pods")
	w.capacity.Canary = 1
	w.untilWeight(30)
}

func TestRollbackToAShrunkenBaseline(t *testing.T) {
	const timeline = "Started Advanced Advanced RolledBack BaselineShrunk"
	shrink := func(edits ...string) *world {
		w := newWorld(t, edits...)
		w.capacity = routing.Capacity{Known: true, Baseline: 10, Canary: 5}
		w.untilWeight(70)
		w.capacity.Baseline = 3
		w.command(v1alpha1.Abort)
		return w
	}
	w := shrink()
	w.expect(v1alpha1.RolledBack, []int{10, 30, 70, 0}, timeline, "aborted by ana")

	w = newWorld(t)
	w.capacity = routing.Capacity{Known: true, Baseline: 10, Canary: 5}
	w.untilWeight(70)
	w.capacity.Baseline, w.canaryErrors = 3, func(time.Time, float64) float64 { return 0.5 }
	w.untilReleased()
	w.expect(v1alpha1.RolledBack, []int{10, 30, 70, 0}, timeline, "")

	const staged = "analysis: {rollbackStepDuration: 1m}"
	w = shrink(staged)
	started := w.clock.Now()
	w.untilWeight(0)
	w.expect(v1alpha1.RolledBack, []int{10, 30, 70, 30, 10, 0}, timeline, "")
	if took := w.clock.Since(started); took != 2*time.Minute {
		t.Errorf("the stages took %s", took)
	}

	w = shrink(staged)
	w.command(v1alpha1.Abort)
	w.expect(v1alpha1.RolledBack, []int{10, 30, 70, 30, 0}, timeline, "")

	w = shrink(staged)
	w.capacity.Baseline = 10
	w.mustTick()
	w.expect(v1alpha1.RolledBack, []int{10, 30, 70, 30, 0}, timeline, "")
}

func TestSteering(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(10)
	expectRefusal(t, w.command(v1alpha1.Retry), "Progressing")
	expectRefusal(t, w.command(v1alpha1.Resume), "not paused")
	w.command(v1alpha1.Pause)
	w.run(time.Hour)
	w.expect(v1alpha1.Paused, []int{10}, "Started Paused", "paused by ana")
	w.command(v1alpha1.Resume)
	w.untilWeight(30)
	w.command(v1alpha1.Abort)
	expectRefusal(t, w.command(v1alpha1.Promote), "has ended")

	// The commands stay on the Experiment, and are not carried out again.
	w.command(v1alpha1.Retry)
	w.restart()
	w.untilWeight(10)
	w.command(v1alpha1.Promote)
	w.command(v1alpha1.Abort)
	w.expect(v1alpha1.Promoted, []int{10, 30, 0, 10, 100}, "Started Paused Resumed Advanced RolledBack Retried Started Promoted", "promoted by ana")
}

func expectRefusal(t *testing.T, result v1alpha1.CommandResult, cause string) {
	t.Helper()
	if result.Accepted || !strings.Contains(result.Message, cause) {
		t.Errorf("got %+v, want a refusal with %q", result, cause)
	}
}

func TestARolloutThatTheRouteHoldsSparesTheMetricsStore(t *testing.T) {
	for reason, hold := range map[string]func(w *world, held bool){
		"CanaryNotReady": func(w *world, held bool) {
			if w.findings = nil; held {
				w.findings = []routing.Finding{{Code: "CanaryNotReady", Severity: finding.Wait, Message: "v2 has no ready pod"}}
			}
		},
		"RouteInUse": func(w *world, held bool) {
			if w.driver.Claim = nil; held {
				w.driver.Claim = func(context.Context, *v1alpha1.Experiment, []string) (string, error) { return "other", nil }
			}
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t)
			hold(w, true)
			w.run(10*time.Minute + 10*time.Second)
			if w.stored.Status.Reason != reason || w.surveys != 11 {
				t.Errorf("%s after %d surveys, want 11", w.stored.Status.Reason, w.surveys)
			}
			hold(w, false)
			if w.mustTick(); w.stored.Status.Run == nil || w.surveys != 12 {
				t.Errorf("one check after its release it has made %d surveys, and says: %s", w.surveys, w.stored.Status.Message)
			}
		})
	}
}

func TestARolloutThatWaitsForSeriesAsksEverLessOften(t *testing.T) {
	w := newWorld(t)
	w.metricsErr = errors.New("connection refused")
	w.run(time.Hour)
	if w.surveys < 60 || w.surveys > 80 {
		t.Errorf("%d surveys in an hour", w.surveys)
	}
	w.metricsErr = nil
	if w.run(time.Minute); w.weight() != 10 {
		t.Errorf("a minute after the store is back: %s", w.stored.Status.Message)
	}
}
