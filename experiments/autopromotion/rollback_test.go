package autopromotion

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/driver"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
)

// noRequests is the metrics store of a service that nobody calls.
type noRequests struct{ providers.Source }

func (n noRequests) Open(providers.Query) (providers.Source, error) { return n, nil }
func (noRequests) Survey(context.Context, time.Time) (providers.Survey, error) {
	return providers.Survey{}, nil
}
func (noRequests) Explain(context.Context, time.Time) (string, error) { return "", nil }
func (noRequests) Read(context.Context, time.Time, time.Time) (map[string]judge.Samples, error) {
	return nil, nil
}

// drive gives an Experiment to the real driver, as after a restart each time, until it is as wanted.
func (f *fixture) drive(name string, done func(*v1alpha1.Experiment) bool) {
	f.t.Helper()
	d := driver.Driver{
		Routers: f.Routers, Objects: f.Objects, Provider: noRequests{}, Clock: f.clock,
		Save: func(ctx context.Context, _, updated *v1alpha1.Experiment) error {
			return server.Client.Status().Update(ctx, updated)
		},
	}
	for range 30 {
		e := f.experiment(name)
		result, err := d.NewRollout().Tick(f.t.Context(), e)
		if f.must(err); done(e) {
			return
		} else if result.Next.After(f.clock.Now()) {
			f.clock.SetTime(result.Next)
		}
	}
	f.t.Fatalf("it stays at %+v", f.experiment(name).Status)
}

func (f *fixture) command(object client.Object, verb v1alpha1.Verb, c v1alpha1.Command) {
	c.ID = object.GetResourceVersion()
	text, err := c.Text()
	f.must(err)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, verb.Annotation(), text)
	f.must(server.Client.Patch(f.t.Context(), object, client.RawPatch(types.MergePatchType, patch)))
}

func (f *fixture) promote(name string) {
	f.t.Helper()
	f.drive(name, func(e *v1alpha1.Experiment) bool { return e.Status.Step > 0 })
	e := f.experiment(name)
	f.command(e, v1alpha1.Promote, v1alpha1.Command{Run: e.Status.Run.ID})
	f.drive(name, finished)
}

func (f *fixture) wantAnswer(answers []v1alpha1.CommandResult, accepted bool, part string) {
	f.t.Helper()
	if got := answers[len(answers)-1]; got.Accepted != accepted || !strings.Contains(got.Message, part) {
		f.t.Errorf("got %+v, want %t with %q", got, accepted, part)
	}
}

func (f *fixture) rollBack(version string, accepted bool, part string) {
	f.t.Helper()
	f.command(f.auto(), v1alpha1.Rollback, v1alpha1.Command{Version: version, Note: "too slow"})
	f.passes(1)
	f.wantAnswer(f.auto().Status.Commands, accepted, part)
}

func (f *fixture) passes(n int) {
	f.t.Helper()
	for range n {
		_, err := f.pass()
		f.must(err)
	}
}

func (f *fixture) size(version string, replicas, ready int) {
	f.apply(strings.ReplaceAll(deploymentText(version, ready), "replicas: 1", fmt.Sprint("replicas: ", replicas)))
}

func (f *fixture) deployment(version string) *appsv1.Deployment {
	d := &appsv1.Deployment{}
	f.must(server.Client.Get(f.t.Context(), f.key("model-"+version), d))
	return d
}

func (f *fixture) setReady(version string, ready int32) {
	d := f.deployment(version)
	d.Status = appsv1.DeploymentStatus{Replicas: ready, ReadyReplicas: ready}
	f.must(server.Client.Status().Update(f.t.Context(), d))
}

// afterTwoPromotions has v3 serve, and nothing left of v2's three pods, its destination or its subset.
func afterTwoPromotions(t *testing.T) *fixture {
	f := newFixture(t, "scaleDown: {after: 1s},")
	f.size("v2", 3, 3)
	f.want("Running", "1:v1>v2")
	f.rollBack("v1", false, "belongs to Experiment model-1")
	f.promote("model-1")
	f.size("v3", 3, 3)
	f.want("Running", "1:v1>v2 2:v2>v3")
	f.promote("model-2")
	f.want("NoCandidate", "1:v1>v2 2:v2>v3")
	f.wantRoutes("v1 v3", "v1 v3", "v3")
	f.setReady("v1", 0)
	f.setReady("v2", 0)
	return f
}

func TestARollbackBringsBackWhatWasClearedAway(t *testing.T) {
	f := afterTwoPromotions(t)
	f.rollBack("v2", false, "v3 serves, and not v2")
	f.rollBack("v3", true, "Putting v2 back")
	f.passes(3)
	f.wantMessage("waiting for its pods to be ready")
	f.wantRoutes("v1 v3", "v1 v3", "v2 v3")
	if got := *f.deployment("v2").Spec.Replicas; got != 3 {
		t.Errorf("v2 has %d replicas, and had 3", got)
	}
	f.setReady("v2", 3)
	f.passes(4)
	f.wantMessage("waiting for the proxies")
	f.wantRoutes("v1 v3 v2", "v1 v3 v2", "v2 v3")
	f.want("Reverting", "1:v1>v2 2:v2>v3")

	f.drive("model-2", finished)
	if got := f.experiment("model-2").Status; got.Phase != v1alpha1.RolledBack ||
		!strings.Contains(got.Message, "too slow") {
		t.Errorf("got %s: %s", got.Phase, got.Message)
	}
	f.want("NoCandidate", "1:v1>v2 2:v2>v3")
	f.wantMessage("v2 serves")
	f.wantRoutes("v1 v2", "v1 v2", "v2")
	f.size("v3", 3, 3)
	f.want("NoCandidate", "1:v1>v2 2:v2>v3")
	f.rollBack("v2", true, "Putting v1 back")
}

func TestARollbackToPodsThatNeverGetReadyIsGivenUp(t *testing.T) {
	f := afterTwoPromotions(t)
	f.rollBack("v3", true, "Putting v2 back")
	f.passes(1)
	f.wait(reversalDeadline)
	f.passes(1)
	f.wantMessage("v3 keeps its traffic: it has waited 10m0s for its pods")
	f.want("NoCandidate", "1:v1>v2 2:v2>v3")
	f.wantRoutes("v1 v3", "v1 v3", "v3")

	f.must(server.Client.Delete(t.Context(), f.deployment("v2")))
	f.rollBack("v3", false, "v2 has no pods")
}

func TestAnExperimentPutsBackOnlyABaselineThatCanServe(t *testing.T) {
	f := afterTwoPromotions(t)
	f.must(server.Client.Delete(t.Context(),
		&v1alpha1.AutoPromotion{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "model"}}))
	rollBack := func(name string, accepted bool, part string) {
		t.Helper()
		f.command(f.experiment(name), v1alpha1.Rollback, v1alpha1.Command{})
		f.drive(name, finished)
		f.wantAnswer(f.experiment(name).Status.Commands, accepted, part)
	}
	f.size("v1", 1, 1)
	rollBack("model-1", false, "v2 no longer has the traffic")
	rollBack("model-2", false, "v2")
	f.size("v2", 3, 3)
	rollBack("model-2", false, "v2") // it has pods, and no subset
	f.wantRoutes("v1 v3", "v1 v3", "v1 v2 v3")

	f.shift("v3", "v2", 0)
	f.setReady("v2", 0)
	rollBack("model-2", false, "no ready pod")
	f.setReady("v2", 3)
	f.setReady("v3", 0) // a promoted version that has died is the likeliest to be rolled back
	rollBack("model-2", true, "Rolled back after the promotion: v2 was put back on request.")
	if route, err := f.Routers(v1alpha1.Routing{}, routing.Target{
		Namespace: f.namespace, Service: "model", Baseline: routing.Version{Name: "v3"},
		Canary: routing.Version{Name: "v2"},
	}); err != nil {
		t.Fatal(err)
	} else if state, err := route.Read(t.Context(), f.Objects); err != nil || state.Weight != 100 {
		t.Errorf("v2 has %g%%: %v", state.Weight, err)
	}
}

func TestARevisionIsPutBackOnlyWhileItIsReady(t *testing.T) {
	const revision = "\n---\n{apiVersion: serving.knative.dev/v1, kind: Revision, " +
		"metadata: {name: reviews-predictor-%d}, status: {conditions: [{type: Ready, status: %q}]}}"
	for router, service := range map[string]string{
		"knative": `{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: reviews},
  spec: {traffic: [{revisionName: reviews-predictor-2, percent: 100}]},
  status: {latestReadyRevisionName: reviews-predictor-2}}`,
		"kserve": `{apiVersion: serving.kserve.io/v1beta1, kind: InferenceService, metadata: {name: reviews},
  spec: {predictor: {canaryTrafficPercent: 0}},
  status: {components: {predictor: {latestReadyRevision: reviews-predictor-2,
    latestRolledoutRevision: reviews-predictor-2}}}}`,
	} {
		for _, ready := range []string{"True", "False", "gone"} {
			text := service + fmt.Sprintf(revision, 2, "True")
			if ready != "gone" {
				text += fmt.Sprintf(revision, 1, ready)
			}
			p, objects := passOn(t, router), kubetest.Parse(t, text)
			for _, object := range objects {
				object.SetNamespace("shop")
			}
			p.Objects = routing.NewMemory(objects...)
			err := p.checkReturnable(t.Context(), "reviews-predictor-1", "reviews-predictor-2")
			if _, refused := preflight.Refusal(err); refused != (ready != "True") || !refused && err != nil {
				t.Errorf("%s, %s: got %v", router, ready, err)
			} else if !refused {
				back, _ := p.router("reviews-predictor-1", "reviews-predictor-2")
				changes, _ := back.Changes(t.Context(), p.Objects, routing.Traffic{})
				if err := routing.Apply(t.Context(), p.Objects, changes); err != nil {
					t.Fatal(err)
				}
				p.wantVersions(t, "reviews-predictor-1", "reviews-predictor-2")
			}
		}
	}
}
