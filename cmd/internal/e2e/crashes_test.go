package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// killAt kills the controller once a status has been stored that meets a condition, and starts another.
func (r rollout) killAt(controller *process, what string, met func(v1alpha1.ExperimentStatus) bool) *process {
	r.t.Helper()
	r.await(what, met)
	controller.kill()
	return r.ownController()
}

func at(phase v1alpha1.Phase, weight float64) func(v1alpha1.ExperimentStatus) bool {
	return func(s v1alpha1.ExperimentStatus) bool { return s.Phase == phase && s.Weight == weight }
}

// checkOneStory requires that the restarts left no trace in the timeline, and lost none of its notifications.
func checkOneStory(t *testing.T, e *v1alpha1.Experiment, hook *inbox, want ...string) {
	t.Helper()
	for _, event := range e.Status.Timeline {
		hook.await(t, fmt.Sprintf("%.20s", event.Message))
	}
	moves := slices.DeleteFunc(eventNames(e.Status), func(name string) bool {
		return slices.Contains([]string{"Stalled", "Waiting", "Blind", "Recovered"}, name)
	})
	if !slices.Equal(moves, want) {
		t.Errorf("the timeline is %v, want %v", moves, want)
	}
}

func TestKilledInEachPhaseOfAPromotion(t *testing.T) {
	w := shared.newWorld(t)
	w.istioService(healthy)
	route, hook := w.record(w.get(virtualServiceKind, app)), newInbox(t)
	e := inShard(ownShard, gated())
	e.Spec.Steps = slices.Insert(e.Spec.Steps, 0, v1alpha1.Step{Weight: 20, Approval: "Required"})
	e.Spec.Notifications = []v1alpha1.Notification{{Webhook: &v1alpha1.WebhookNotification{URL: hook.url}}}
	r := w.start(e)

	controller := r.killAt(w.ownController(), "the claim on the route", func(s v1alpha1.ExperimentStatus) bool { return s.Run != nil })
	r.approveWhenAsked()
	controller = r.killAt(controller, "the first step", at(v1alpha1.Progressing, 20))
	controller = r.killAt(controller, "the second step", at(v1alpha1.Progressing, 50))
	controller = r.killAt(controller, "the wait for an approval", at(v1alpha1.Paused, 50))
	r.approveWhenAsked()
	controller = r.killAt(controller, "the watch", at(v1alpha1.Progressing, 100))
	r.killAt(controller, "the promotion", at(v1alpha1.Promoted, 100))

	checkOneStory(t, r.endsAs(v1alpha1.Promoted), hook, "Paused", "Approved", "Started", "Advanced", "Paused", "Approved", "Advanced", "Promoted")
	awaitWeights(t, route, 0, 20, 50, 100)
	checkHealth(t, r.all(), "Progressing", "Suspended", "Healthy")
}

func TestKilledAroundARollback(t *testing.T) {
	w := shared.newWorld(t)
	s := w.istioService(healthy)
	route, hook := w.record(w.get(virtualServiceKind, app)), newInbox(t)
	e := inShard(ownShard, lingering())
	e.Spec.Notifications = []v1alpha1.Notification{{Webhook: &v1alpha1.WebhookNotification{URL: hook.url}}}
	r, controller := w.start(e), w.ownController()
	awaitWeights(t, route, 0, 50)

	// The harm begins while nobody is looking.
	controller.kill()
	s.canary.Set(failing)
	w.awaitSeries(`sum(istio_requests_total{namespace=%q,destination_version="v2",response_code="500"}) > 200`)
	r.killAt(w.ownController(), "the rollback", at(v1alpha1.RolledBack, 0))

	checkOneStory(t, r.endsAs(v1alpha1.RolledBack), hook, "Started", "RolledBack")
	awaitWeights(t, route, 0, 50, 0)
	w.awaitOnly(s.load, "v1")
	checkHealth(t, r.all(), "Progressing", "Degraded")
}
