package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// meddle sets the canary's weight as a GitOps tool would.
func (w *world) meddle(weight float64) {
	w.t.Helper()
	patch := fmt.Appendf(nil, `[{"op":"add","path":"/spec/http/0/route/0/weight","value":%g},{"op":"add","path":"/spec/http/0/route/1/weight","value":%g}]`, 100-weight, weight)
	noError(w.t, w.client.Patch(w.t.Context(), w.get(virtualServiceKind, app), client.RawPatch(types.JSONPatchType, patch), client.FieldOwner("argocd-controller")))
}

// remove deletes an Experiment, and waits until Gavel has let it go.
func (r rollout) remove() {
	r.t.Helper()
	e := r.latest().DeepCopy()
	noError(r.t, r.client.Delete(r.t.Context(), e))
	eventually(r.t, func() error {
		if err := r.client.Get(r.t.Context(), client.ObjectKeyFromObject(e), e); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the Experiment is kept by %v: %s", e.Finalizers, e.Status.Message)
		}
		return nil
	})
}

func TestRouteRevertedBySomeoneElse(t *testing.T) {
	w := shared.newWorld(t)
	w.istioService(healthy)
	route := w.record(w.get(virtualServiceKind, app))
	r := w.start(gated())
	weights := []int64{0, 50}
	for range 3 {
		awaitWeights(t, route, weights...)
		w.meddle(0)
		weights = append(weights, 0, 50)
	}
	awaitWeights(t, route, weights...)
	w.meddle(0)
	if s := r.awaitReason("RouteContested").Status; s.Phase != v1alpha1.Paused || !strings.Contains(s.Message, "argocd-controller") {
		t.Errorf("the rollout is %s: %s", s.Phase, s.Message)
	}

	// Even after giving way, Gavel takes back traffic that the canary has not earned.
	w.meddle(90)
	weights = append(weights, 0, 90, 50)
	awaitWeights(t, route, weights...)
	w.says(0, "Resumed", "resume", app)
	r.approveWhenAsked()
	r.endsAs(v1alpha1.Promoted)
	awaitWeights(t, route, append(weights, 100)...)
}

func TestRouteRewrittenToTheCanaryAlone(t *testing.T) {
	w := shared.newWorld(t)
	s := w.istioService(healthy)
	route, r := w.record(w.get(virtualServiceKind, app)), w.start(lingering())
	awaitWeights(t, route, 0, 50)
	const toCanary = `"route":[{"destination":{"host":"model","subset":"v2"}}]`
	testers, everyone := `{"match":[{"headers":{"x-tester":{"exact":"1"}}}],`+toCanary+`}`, `{`+toCanary+`}`
	rewritten := w.get(virtualServiceKind, app)
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"http":[`+testers+`,`+everyone+`]}}`))
	noError(t, w.client.Patch(t.Context(), rewritten, patch, client.FieldOwner("kubectl")))

	r.awaitNow("the route's defence", func(s v1alpha1.ExperimentStatus) bool {
		return slices.ContainsFunc(s.Timeline, func(e v1alpha1.Event) bool {
			return strings.Contains(e.Message, "kubectl changed the canary's weight to 100%")
		})
	})
	routes, _, _ := unstructured.NestedSlice(w.get(virtualServiceKind, app).Object, "spec", "http")
	got, err := json.Marshal(routes)
	noError(t, err)
	mended := `{"route":[{"destination":{"host":"model","subset":"v2"},"weight":50},` +
		`{"destination":{"host":"model","subset":"v1"},"weight":50}]}`
	if want := "[" + testers + "," + mended + "]"; string(got) != want {
		t.Errorf("the routes are %s, want %s", got, want)
	}
	r.remove()
	w.awaitOnly(s.load, "v1")
}

func TestRouteDeletedBySomeoneElse(t *testing.T) {
	w := shared.newWorld(t)
	w.istioService(healthy)
	original := w.get(virtualServiceKind, app)
	route, r := w.record(original), w.start(lingering())
	awaitWeights(t, route, 0, 50)
	noError(t, w.client.Delete(t.Context(), original))
	r.awaitReason("RouteMissing")

	original.SetResourceVersion("")
	noError(t, w.client.Create(t.Context(), original))
	awaitWeights(t, w.record(original), 0, 50)

	// With no route to take the traffic from, a deletion must not hang.
	noError(t, w.client.Delete(t.Context(), original))
	r.remove()
}

func TestSpecEditedAndExperimentDeletedInMidRollout(t *testing.T) {
	w := shared.newWorld(t)
	s := w.istioService(healthy)
	route, r := w.record(w.get(virtualServiceKind, app)), w.start(gated())
	earlier := r.awaitReason("AwaitingApproval").Status.Run.ID

	w.mergeIntoExperiment(`{"spec":{"steps":[{"weight":30,"minDuration":"1h","maxDuration":"2h"},{"weight":100}]}}`)
	now := r.awaitNow("the new plan", at(v1alpha1.Progressing, 30)).Status
	if now.Run.ID == earlier || len(now.Run.Shifts) != 1 || !slices.Contains(eventNames(now), "Restarted") {
		t.Errorf("the earlier run goes on: %+v, %v", now.Run, eventNames(now))
	}
	awaitWeights(t, route, 0, 50, 0, 30)

	r.remove()
	w.routeGives(0)
	w.awaitOnly(s.load, "v1")
}
