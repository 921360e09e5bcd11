package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// setImage changes the canary's Deployment, as `kubectl set image` does.
func (w *world) setImage(image string) {
	w.t.Helper()
	deployment := w.get(schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}, app+"-v2")
	patch := `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"` + image + `"}]`
	noError(w.t, w.client.Patch(w.t.Context(), deployment, client.RawPatch(types.JSONPatchType, []byte(patch))))
}

func TestAnOutcomeBelongsToThePodsThatWereJudged(t *testing.T) {
	w := shared.newWorld(t)
	w.istioService(healthy)
	route, r := w.record(w.get(virtualServiceKind, app)), w.start(gated())
	earlier := r.awaitReason("AwaitingApproval").Status.Run.ID

	w.setImage("model:swapped")
	awaitWeights(t, route, 0, 50, 0, 50)
	r.awaitNow("a new request for approval", func(s v1alpha1.ExperimentStatus) bool {
		return s.Reason == "AwaitingApproval" && s.Run.ID != earlier
	})
	w.says(0, "approved", "approve", app)
	w.says(0, "Promoted", "wait", app)
	w.says(0, "Promoted", "wait", app, "--version", "v2")
	w.says(3, "the outcome so far is that of v2", "wait", app, "--version", "v3", "--timeout", "1s")

	w.setImage("model:next")
	w.says(2, "outcome of an earlier release: the pod template has changed", "wait", app)
}

func TestAPendingExperimentTakesStrayTrafficWithIt(t *testing.T) {
	for name, end := range map[string]func(rollout){
		"abort":  func(r rollout) { r.says(0, "Rolled back at 40%", "abort", app) },
		"delete": rollout.remove,
	} {
		t.Run(name, func(t *testing.T) {
			w := shared.newWorld(t)
			w.istioService(healthy)
			w.meddle(40)
			deployment := w.get(schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}, app+"-v2")
			w.patchStatus(deployment, `{"readyReplicas": 0, "availableReplicas": 0}`)
			r := w.start(lingering())
			r.awaitReason("CanaryNotReady")
			end(r)
			w.routeGives(0)
		})
	}
}

// backUp returns the Experiment as a backup tool would create it, once the controller has recorded this text.
func (r rollout) backUp(recorded string) *v1alpha1.Experiment {
	r.t.Helper()
	r.awaitNow("the record", func(v1alpha1.ExperimentStatus) bool {
		return strings.Contains(r.latest().Annotations[v1alpha1.RecordAnnotation], recorded)
	})
	e := r.latest().DeepCopy()
	return &v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Name: e.Name, Annotations: e.Annotations}, Spec: e.Spec}
}

func TestARestoreKeepsThePauseAndTheOutcome(t *testing.T) {
	w := shared.newWorld(t)
	w.istioService(healthy)
	r := w.start(lingering())
	restore := func(recorded string, weight float64) {
		backup := r.backUp(recorded)
		r.remove()
		w.meddle(weight)
		r = w.start(backup)
	}
	w.reaches(v1alpha1.Progressing, 50)
	w.says(0, "Paused at 50%", "pause", app)
	restore("paused by admin", 50)
	r.awaitNow("the checks", func(s v1alpha1.ExperimentStatus) bool {
		return s.Phase == v1alpha1.Paused && s.Run != nil && canaryWeights(t, w.get(virtualServiceKind, app))[0] == 0
	})

	w.says(0, "Resumed", "resume", app)
	w.reaches(v1alpha1.Progressing, 50)
	w.says(0, "Rolled back at 50%", "abort", app)
	restore("RolledBack", 0)
	w.says(1, "aborted by admin", "wait", app)
	w.routeGives(0)

	w.says(0, "retried", "retry", app)
	w.reaches(v1alpha1.Progressing, 50)
	w.says(0, "Promoted", "promote", app)
	restore("Promoted", 100)
	w.says(0, "promoted by admin", "wait", app)
	w.says(0, "100%", "status", app)
	w.routeGives(100)
}
