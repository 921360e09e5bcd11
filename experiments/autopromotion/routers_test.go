package autopromotion

import (
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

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

func (p *pass) shift(t *testing.T, weight int) {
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
