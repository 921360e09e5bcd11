package autopromotion

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/emissary"
	"github.com/gavel-judge/gavel/routing/gatewayapi"
	"github.com/gavel-judge/gavel/routing/istio"
	"github.com/gavel-judge/gavel/routing/knative"
	"github.com/gavel-judge/gavel/routing/kserve"
	"github.com/gavel-judge/gavel/routing/seldon"
)

var routers = map[string]func(routing.Target) routing.Router{
	"istio": func(t routing.Target) routing.Router {
		return istio.New(t, istio.Options{VirtualServices: []string{"reviews"}})
	},
	"httproute": func(t routing.Target) routing.Router {
		return gatewayapi.New(t, gatewayapi.Options{HTTPRoute: "reviews"})
	},
	"emissary": func(t routing.Target) routing.Router { return emissary.New(t, emissary.Options{}) },
	"seldon":   func(t routing.Target) routing.Router { return seldon.New(t, seldon.Options{}) },
	"knative":  func(t routing.Target) routing.Router { return knative.New(t, knative.Options{}) },
	"kserve":   func(t routing.Target) routing.Router { return kserve.New(t, kserve.Options{}) },
}

// passOn looks at the objects of the routers' conformance suite, in which v1 serves and v2 is ready.
func passOn(t *testing.T, router string, edits ...string) *pass {
	var text string
	for _, name := range []string{router, "workloads"} {
		data, err := os.ReadFile("../../routing/testdata/conformance/" + name + ".yaml")
		if err != nil {
			t.Fatal(err)
		}
		text += string(data) + "\n---\n"
	}
	objects := kubetest.Parse(t, strings.NewReplacer(edits...).Replace(text)+deploymentText("v2", 1))
	for _, object := range objects {
		object.SetNamespace("shop")
	}
	p := &pass{auto: &v1alpha1.AutoPromotion{}, status: &v1alpha1.AutoPromotionStatus{}, now: time.Now(), reconciler: &reconciler{Options: Options{
		Objects: routing.NewMemory(objects...),
		Routers: func(_ v1alpha1.Routing, target routing.Target) (routing.Router, error) {
			return routers[router](target), nil
		},
	}}}
	p.auto.Namespace, p.auto.Spec.Template.Spec.Service = "shop", "reviews"
	if router != "knative" && router != "kserve" {
		p.selector = labels.Everything()
	}
	return p
}

func (p *pass) shift(t *testing.T, weight float64) {
	t.Helper()
	router, _ := p.router("v1", "v2")
	for range 2 {
		changes, err := router.Changes(t.Context(), p.Objects, routing.Traffic{Weight: weight})
		if err == nil {
			err = routing.Apply(t.Context(), p.Objects, changes)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func (p *pass) wantVersions(t *testing.T, wantServing, wantCandidate string) {
	t.Helper()
	if serving, candidate, err := p.survey(t.Context()); serving != wantServing || candidate != wantCandidate || err != nil {
		t.Errorf("got %q and %q, %v; want %q and %q", serving, candidate, err, wantServing, wantCandidate)
	}
}

func TestEveryRouterShowsWhichVersionServes(t *testing.T) {
	for name := range routers {
		t.Run(name, func(t *testing.T) {
			p := passOn(t, name)
			p.wantVersions(t, "v1", "v2")
			p.status.Tried = []v1alpha1.TriedVersion{{Version: "v2", Outcome: "RolledBack"}}
			p.wantVersions(t, "v1", "")
			p.shift(t, 30)
			if _, _, err := p.survey(t.Context()); p.selector != nil && (err == nil || !strings.Contains(err.Error(), "divides the traffic")) {
				t.Errorf("at 30%%: got %v", err)
			}
			p.shift(t, 100)
			if name == "kserve" { // as its own controller would record it
				p = passOn(t, name, "latestRolledoutRevision: v1", "latestRolledoutRevision: v2")
			}
			p.wantVersions(t, "v2", "")
			lost(p.status, "v1")
			if _, err := p.retire(t.Context(), "v2"); err != nil {
				t.Error(err)
			}
			if p.selector != nil && name != "seldon" {
				if has, err := p.hasTraffic(t.Context(), "v1"); has || err != nil {
					t.Errorf("v1 could not be scaled down: %t, %v", has, err)
				}
			}
		})
	}
}

// revisions is a pass over one Knative Service or InferenceService.
func revisions(t *testing.T, router, text string) *pass {
	p, objects := passOn(t, router), kubetest.Parse(t, text)
	objects[0].SetNamespace("shop")
	p.Objects = routing.NewMemory(objects...)
	return p
}

func TestTheRouteIsPinnedBeforeTheFirstNewRevisionComes(t *testing.T) {
	for router, test := range map[string]struct {
		kind       schema.GroupVersionKind
		text, want string
	}{
		"knative": {
			schema.GroupVersionKind{Group: "serving.knative.dev", Version: "v1", Kind: "Service"},
			"spec: {traffic: [{latestRevision: true, percent: 100}]}\nstatus: {latestReadyRevisionName: v1}",
			"spec: {traffic: [{revisionName: v1, latestRevision: false, " +
				"percent: 100}]}\nstatus: {latestReadyRevisionName: v1}",
		},
		"kserve": {
			schema.GroupVersionKind{Group: "serving.kserve.io", Version: "v1beta1", Kind: "InferenceService"},
			`spec: {predictor: {}, explainer: {}}
status: {components: {predictor: {latestReadyRevision: v1, latestRolledoutRevision: v1, previousRolledoutRevision: v0}}}`,
			`spec: {predictor: {canaryTrafficPercent: 0}, explainer: {canaryTrafficPercent: 0}}
status: {components: {predictor: {latestReadyRevision: v1, latestRolledoutRevision: v1}}}`,
		},
	} {
		head := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: reviews}\n", test.kind.GroupVersion(),
			test.kind.Kind)
		p := revisions(t, router, head+test.text)
		for range 2 {
			if state := p.step(t.Context()); state.reason != "NoCandidate" {
				t.Errorf("%s: got %+v", router, state)
			}
		}
		got, err := p.Objects.Get(t.Context(), test.kind, "shop", "reviews")
		if err != nil {
			t.Fatal(err)
		}
		for _, part := range []string{"spec", "status"} {
			if diff := cmp.Diff(kubetest.Parse(t, head+test.want)[0].Object[part], got.Object[part]); diff != "" {
				t.Errorf("%s:\n%s", router, diff)
			}
		}
	}
}

func TestANewTransformerIsTriedAfterTheModelEvenIfThatIsRejected(t *testing.T) {
	p := revisions(t, "kserve", `
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: reviews}
spec: {predictor: {canaryTrafficPercent: 0}, transformer: {canaryTrafficPercent: 0}}
status:
  components:
    predictor: {latestReadyRevision: v2, latestRolledoutRevision: v1}
    transformer: {latestReadyRevision: t2, latestRolledoutRevision: t1}`)
	p.wantVersions(t, "v1", "v2")
	remember(p.status, v1alpha1.TriedVersion{Version: "v2", Outcome: "RolledBack"})
	p.wantVersions(t, "t1", "t2")
	p.status.Active = &v1alpha1.ActiveRun{Baseline: "t1", Canary: "t2"}
	p.wantVersions(t, "t1", "")
}
