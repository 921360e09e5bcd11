package wire_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/routing"
)

// audited fails a test for each use of an object that its rules do not allow.
type audited struct {
	*routing.Memory
	t     *testing.T
	rules []rbacv1.PolicyRule
}

func (a audited) require(kind schema.GroupVersionKind, suffix string, verbs ...string) {
	resource := resourceOf(kind) + suffix
	for _, verb := range verbs {
		if !slices.ContainsFunc(a.rules, func(r rbacv1.PolicyRule) bool {
			return slices.Contains(r.APIGroups, kind.Group) && slices.Contains(r.Resources, resource) && slices.Contains(r.Verbs, verb)
		}) {
			a.t.Errorf("the chart gives no right to %s %s of the group %q", verb, resource, kind.Group)
		}
	}
}

func (a audited) Get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	a.require(kind, "", "list", "watch")
	return a.Memory.Get(ctx, kind, namespace, name)
}

func (a audited) List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	a.require(kind, "", "list", "watch")
	return a.Memory.List(ctx, kind, namespace)
}

func (a audited) Write(ctx context.Context, change routing.Change) (*unstructured.Unstructured, error) {
	switch kind := change.After.GroupVersionKind(); {
	case change.Before == nil:
		a.require(kind, "", "create")
	case change.Status:
		a.require(kind, "/status", "patch")
	default:
		a.require(kind, "", "patch")
	}
	return a.Memory.Write(ctx, change)
}

func chartRules(t *testing.T, routers ...string) []rbacv1.PolicyRule {
	t.Helper()
	// Looking at the rules makes a change in them void the cached result of the test.
	if _, err := os.Stat("../../deploy/templates/_rules.tpl"); err != nil {
		t.Fatal(err)
	}
	list, _ := json.Marshal(append([]string{}, routers...))
	output, err := exec.Command("helm", "template", "gavel", "../../deploy", "--show-only=templates/rbac.yaml",
		"--set=image.repository=gavel,prometheus.url=http://prometheus.example,rbac.workloads=false",
		"--set-json=rbac.routers="+string(list)).Output()
	if err != nil {
		t.Fatalf("helm: %v", err)
	}
	for document := range strings.SplitSeq(string(output), "---\n") {
		var role rbacv1.ClusterRole
		if yaml.Unmarshal([]byte(document), &role) == nil && role.Kind == "ClusterRole" && role.Name == "gavel-controller" {
			return role.Rules
		}
	}
	t.Fatal("the chart has no role for the controller")
	return nil
}

func TestTheChartGivesEachRouterItsRights(t *testing.T) {
	for name, c := range map[string]struct {
		value   string
		routing v1alpha1.Routing
	}{
		"istio":           {"istio", v1alpha1.Routing{Istio: &v1alpha1.IstioRouting{VirtualService: "reviews"}}},
		"httproute":       {"gatewayAPI", v1alpha1.Routing{GatewayAPI: &v1alpha1.GatewayAPIRouting{HTTPRoute: "reviews"}}},
		"grpcroute":       {"gatewayAPI", v1alpha1.Routing{GatewayAPI: &v1alpha1.GatewayAPIRouting{GRPCRoute: "reviews"}}},
		"tcproute":        {"gatewayAPI", v1alpha1.Routing{GatewayAPI: &v1alpha1.GatewayAPIRouting{TCPRoute: "reviews"}}},
		"inferencepool":   {"gatewayAPI", v1alpha1.Routing{GatewayAPI: &v1alpha1.GatewayAPIRouting{HTTPRoute: "reviews"}}},
		"ingress":         {"ingressNginx", v1alpha1.Routing{IngressNginx: &v1alpha1.IngressNginxRouting{}}},
		"kserve-standard": {"kserve", v1alpha1.Routing{KServe: &v1alpha1.KServeRouting{Mode: "Standard"}}},
		"knative":         {"knative", v1alpha1.Routing{Knative: &v1alpha1.KnativeRouting{}}},
		"kserve":          {"kserve", v1alpha1.Routing{KServe: &v1alpha1.KServeRouting{}}},
		"seldon":          {"seldon", v1alpha1.Routing{Seldon: &v1alpha1.SeldonRouting{}}},
		"emissary":        {"emissary", v1alpha1.Routing{Emissary: &v1alpha1.EmissaryRouting{}}},
	} {
		t.Run(name, func(t *testing.T) {
			const dir = "../../routing/testdata/conformance/"
			route, routeErr := manifest.Objects(dir+name+".yaml", nil)
			workloads, workloadsErr := manifest.Objects(dir+"workloads.yaml", nil)
			target := routing.Target{Namespace: "shop", Service: "reviews", Baseline: routing.Version{Name: "v1"}, Canary: routing.Version{Name: "v2"}}
			objects := slices.Concat(route, workloads)
			for _, object := range objects {
				object.SetNamespace(target.Namespace)
			}
			router, err := wire.Router(c.routing, target)
			if err = errors.Join(err, routeErr, workloadsErr); err == nil {
				err = rollOut(t.Context(), router, audited{routing.NewMemory(objects...), t, chartRules(t, c.value)})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}

// rights lists each verb on each resource, as "verb resource.group".
func rights(rules ...rbacv1.PolicyRule) sets.Set[string] {
	all := sets.New[string]()
	for _, rule := range rules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				all.Insert(verb + " " + resource + "." + rule.APIGroups[0])
			}
		}
	}
	return all
}

func TestTheChartGrantsWhatEachRouterDescribesAndNoMore(t *testing.T) {
	common := rights(chartRules(t)...)
	for _, d := range wire.Routers {
		var described []rbacv1.PolicyRule
		grant := func(kinds []schema.GroupVersionKind, suffix string, verbs ...string) {
			for _, kind := range kinds {
				described = append(described, rbacv1.PolicyRule{
					APIGroups: []string{kind.Group}, Resources: []string{resourceOf(kind) + suffix}, Verbs: verbs,
				})
			}
		}
		grant(d.Reads, "", "get", "list", "watch")
		grant(d.Patches, "", "get", "list", "watch", "patch")
		grant(d.PatchesStatus, "/status", "patch")
		want, got := rights(described...).Union(common), rights(chartRules(t, d.Name)...)
		if !got.Equal(want) {
			t.Errorf("%s: the chart lacks %q, and grants %q besides",
				d.Name, sets.List(want.Difference(got)), sets.List(got.Difference(want)))
		}
	}
}

func resourceOf(kind schema.GroupVersionKind) string {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return strings.Replace(plural.Resource, "gatewaies", "gateways", 1)
}

func rollOut(ctx context.Context, router routing.Router, store routing.Store) error {
	if _, err := router.Check(ctx, store); err != nil {
		return err
	}
	if sizer, ok := router.(routing.Sizer); ok {
		if _, err := sizer.Capacity(ctx, store); err != nil {
			return err
		}
	}
	for _, weight := range []float64{0, 50, 100} {
		changes, err := router.Changes(ctx, store, routing.Traffic{Weight: weight})
		if err = errors.Join(err, routing.Apply(ctx, store, changes)); err != nil {
			return err
		}
	}
	return nil
}
