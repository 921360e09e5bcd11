package preflight

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
)

func TestABackendWithANamesakeInAnotherNamespaceIsRefused(t *testing.T) {
	for _, c := range []struct {
		preset, namespace, name string
		refused                 bool
	}{
		{"traefik", "team-a", "ledger", true},
		{"emissary", "ledger-team", "a", true},
		{"traefik", "team", "a-ledger", false},
		{"traefik", "other", "a-ledger", false},
		{"ingress-nginx", "team-web", "ledger", true},
		{"ingress-nginx", "team", "a-ledger", false},
		{"istio", "team-a", "ledger", false},
	} {
		service := &unstructured.Unstructured{}
		service.SetGroupVersionKind(routing.ServiceKind)
		service.SetNamespace(c.namespace)
		service.SetName(c.name)
		report := Report{Run: &v1alpha1.Run{Canary: v1alpha1.Backend{Namespace: "team", Service: "a-ledger", Cluster: "team-web-a-ledger-80"}}}
		Checker{Objects: routing.NewMemory(service)}.checkNamesakes(t.Context(), c.preset, &report)
		if refused := len(report.Findings) > 0; refused != c.refused {
			t.Errorf("%s, beside %s in %s: %v", c.preset, c.name, c.namespace, report.Findings)
		}
	}
}
