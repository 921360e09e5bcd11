package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func TestFinerStepsOnASharedVirtualService(t *testing.T) {
	w := shared.newWorld(t)
	w.istioService(healthy)
	ingress := &world{stack: w.stack, t: t, namespace: w.kube.Namespace(t)}
	ingress.apply(fmt.Sprintf(`{apiVersion: networking.istio.io/v1, kind: VirtualService,
  metadata: {name: edge, annotations: {gavel.dev/allow-namespaces: %[1]s}},
  spec: {hosts: [example.com], http: [{route: [{destination: {host: %[2]s.%[1]s.svc.cluster.local, subset: v1}, weight: 100},
    {destination: {host: %[2]s.%[1]s.svc.cluster.local, subset: v2}, weight: 0}]}]}}`, w.namespace, app))
	ingress.awaitCached(virtualServiceKind, "edge")
	specs := func() (all []any) {
		for _, route := range []*unstructured.Unstructured{w.get(virtualServiceKind, app), ingress.get(virtualServiceKind, "edge")} {
			all = append(all, route.Object["spec"])
		}
		return all
	}
	original := specs()

	e := experiment(errorRate)
	e.Spec.Routing.Istio.VirtualServices = []v1alpha1.Reference{v1alpha1.Reference(ingress.namespace + "/edge")}
	e.Spec.Steps = []v1alpha1.Step{
		{Match: []v1alpha1.Match{{Path: "/", Method: "GET"}}},
		{Weight: 2.5, Affinity: v1alpha1.Affinity{Cookie: "arm"}, MinDuration: "1h"},
		{Weight: 100},
	}
	r := w.start(e)
	r.await("the fraction", func(s v1alpha1.ExperimentStatus) bool { return s.Weight == 2.5 })
	eventually(t, func() error {
		for _, spec := range specs() {
			if text := fmt.Sprint(spec); !strings.Contains(text, "weight:975") || !strings.Contains(text, "set-cookie:arm=") {
				return fmt.Errorf("the route is %s", text)
			}
		}
		return nil
	})
	w.says(0, "Rolled back at 2.5%", "abort", app)
	r.endsAs(v1alpha1.RolledBack)
	if diff := cmp.Diff(original, specs()); diff != "" {
		t.Errorf("the routes are not as they were:\n%s", diff)
	}
}
