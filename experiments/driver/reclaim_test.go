package driver_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
)

// pendingAt returns a world whose Experiment waits for the metrics store while the route gives the canary this weight.
func pendingAt(t *testing.T, weight float64) *world {
	w := newWorld(t)
	w.meddle(weight)
	w.metricsErr = errors.New("connection refused")
	w.mustTick()
	return w
}

func TestEndingAPendingRolloutTakesStrayTraffic(t *testing.T) {
	for name, end := range map[string]func(*world){
		"abort":  func(w *world) { w.command(v1alpha1.Abort) },
		"delete": func(w *world) { w.stored.DeletionTimestamp = new(metav1.NewTime(w.clock.Now())) },
		"abort while the route cannot be read": func(w *world) {
			w.routeErr = errors.New("timeout")
			w.command(v1alpha1.Abort)
			if w.run(time.Minute); !w.result.Alarm {
				t.Errorf("no alarm: %s", w.stored.Status.Message)
			}
			w.routeErr = nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := pendingAt(t, 40)
			end(w)
			w.untilReleased()
			w.expect(v1alpha1.RolledBack, []int{0}, w.timeline(), "Rolled back")
			told := func(e v1alpha1.Event) bool { return strings.Contains(e.Message, "40%") }
			if !slices.ContainsFunc(w.stored.Status.Timeline, told) || w.result.Alarm {
				t.Errorf("alarm: %t, after the events %s", w.result.Alarm, w.timeline())
			}
		})
	}
}

func TestAbortLeavesTheTrafficOfAnotherExperiment(t *testing.T) {
	w := pendingAt(t, 40)
	w.driver.Claim = func(context.Context, *v1alpha1.Experiment, []string) (string, error) { return "other", nil }
	w.command(v1alpha1.Abort)
	w.untilReleased()
	w.expect(v1alpha1.RolledBack, nil, "Waiting RolledBack", "")
}

func TestAbortAfterTheEnd(t *testing.T) {
	refuse := func(w *world) { w.findings = []routing.Finding{{Code: "Unsafe", Severity: finding.Error}} }
	for name, c := range map[string]struct {
		before   func(*world)
		meddled  float64
		accepted bool
		weight   float64
	}{
		"promoted":                       {func(*world) {}, 100, false, 100},
		"rolled back":                    {(*world).crash, 0, false, 0},
		"rolled back, and given traffic": {(*world).crash, 40, true, 0},
		"failed, with traffic":           {refuse, 40, true, 0},
		"failed, with all the traffic":   {refuse, 100, false, 100},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.before(w)
			w.untilReleased()
			w.meddle(c.meddled)
			answer := w.command(v1alpha1.Abort)
			if w.untilReleased(); answer.Accepted != c.accepted || w.weight() != c.weight {
				t.Errorf("weight %g after the answer %+v", w.weight(), answer)
			}
		})
	}
}

func TestARouteThatCannotBePutBackRaisesAnAlarm(t *testing.T) {
	w := newWorld(t, "analysis: {minStepDuration: 1h}")
	w.untilWeight(10)
	w.failAt("before routing", errors.New("denied"))
	w.meddle(100)
	w.run(interval)
	w.expect(v1alpha1.Progressing, []int{10}, "Started RouteOverrun Stalled", "argocd has given the canary 100%")
	w.failAt("", nil)
	if w.run(interval); w.result.Alarm || w.weight() != 10 {
		t.Errorf("weight %g: %s", w.weight(), w.stored.Status.Message)
	}
}

// bySelector is a store whose latency leaves out the failures, and which has only the metrics that are asked for.
type bySelector struct {
	metrics
	asked []providers.Metric
}

func (b bySelector) Open(q providers.Query) (providers.Source, error) {
	return bySelector{b.metrics, q.Metrics}, nil
}

func (b bySelector) Read(_ context.Context, start, end time.Time) (map[string]judge.Samples, error) {
	all, read := b.samples(start, end)["errors"], map[string]judge.Samples{}
	timed := func(served []judge.Sample) (made []judge.Sample) {
		for _, s := range served {
			made = append(made, judge.Sample{Counts: []float64{s.Total - s.Events, 0}, Sum: 0.05 * (s.Total - s.Events)})
		}
		return made
	}
	for _, m := range b.asked {
		if read[m.Name] = all; m.Kind == judge.Latency {
			read[m.Name] = judge.Samples{Bounds: []float64{0.1}, Baseline: timed(all.Baseline), Canary: timed(all.Canary)}
		}
	}
	return read, nil
}

func TestACanaryThatFailsEveryRequestAfterItsRollbackRaisesAnAlarm(t *testing.T) {
	const latency = "{name: p50, type: Latency, quantile: 0.5, tolerance: {relative: 10%}}"
	for _, listed := range []string{latency, latency + ", {name: errors, type: ErrorRate, tolerance: {absolute: 1%}}"} {
		w := newWorld(t, "metrics: null", "metrics: ["+listed+"]")
		w.driver.Provider, w.leak = bySelector{metrics: metrics{w}}, 10
		w.canaryErrors = func(time.Time, float64) float64 { return 1 }
		w.untilWeight(10)
		w.command(v1alpha1.Abort)
		w.untilReleased()
		w.expect(v1alpha1.RolledBack, []int{10, 0}, "Started RolledBack CanaryStillServing", "still gets 10%")
	}
}

func TestEvidenceBelongsToThePodsTemplate(t *testing.T) {
	w := newWorld(t, "steps: [{weight: 10}, {weight: 100, approval: Required}]")
	w.capacity = routing.Capacity{Known: true, Baseline: 2, Canary: 1, Template: "judged"}
	w.untilReason("AwaitingApproval")

	w.capacity.Template, w.capacity.Rolling = "swapped", true
	if answer := w.command(v1alpha1.Approve); answer.Accepted {
		t.Errorf("the approval was taken: %s", answer.Message)
	}
	w.run(5 * time.Minute)
	w.expect(v1alpha1.Pending, []int{10, 0}, "Started Paused Restarted Waiting", "still run an earlier template")

	w.capacity.Rolling = false
	w.crash()
	w.untilReleased()
	w.expect(v1alpha1.RolledBack, []int{10, 0, 10, 0}, w.timeline(), "error")
}
