package preflight

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/routing"
)

// checkNamesakes refuses a backend that a proxy's series cannot tell from a Service of another namespace.
// Traefik and Emissary join the two names with a mark that either may hold, so the rollout would read that Service's requests.
func (c Checker) checkNamesakes(ctx context.Context, preset string, report *Report) {
	for _, backend := range []v1alpha1.Backend{report.Run.Baseline, report.Run.Canary} {
		for _, other := range namesakes(preset, backend) {
			if other.Namespace == backend.Namespace || other.Namespace == "" || other.Name == "" {
				continue
			}
			if _, err := c.Objects.Get(ctx, routing.ServiceKind, other.Namespace, other.Name); err == nil {
				report.add(finding.Finding{Code: "NameAmbiguous", Severity: finding.Error, Message: fmt.Sprintf(
					"the proxy's series cannot tell Service %s from one in another namespace; rename it", backend.Service)})
			}
		}
	}
}

// namesakes returns each Service that a backend's name in the series could stand for.
func namesakes(preset string, backend v1alpha1.Backend) (all []types.NamespacedName) {
	switch preset {
	case "traefik":
		for namespace, name := range cuts(backend.Namespace + "-" + backend.Service) {
			all = append(all, types.NamespacedName{Namespace: namespace, Name: name})
		}
	case "emissary":
		for name, namespace := range cuts(backend.Service + "-" + backend.Namespace) {
			all = append(all, types.NamespacedName{Namespace: namespace, Name: name})
		}
	case "ingress-nginx": // where Traefik follows the annotations: NAMESPACE-INGRESS-SERVICE-PORT
		for joined := range strings.SplitSeq(backend.Cluster, ",") {
			for namespace, rest := range cuts(joined) {
				for _, serviceAndPort := range cuts(rest) {
					for name := range cuts(serviceAndPort) {
						all = append(all, types.NamespacedName{Namespace: namespace, Name: name})
					}
				}
			}
		}
	}
	return all
}

// cuts yields what is before and after each hyphen.
func cuts(joined string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i, mark := range joined {
			if mark == '-' && !yield(joined[:i], joined[i+1:]) {
				return
			}
		}
	}
}
