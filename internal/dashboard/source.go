package dashboard

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
)

// Source is what the dashboard shows. It only reads what it is given.
// It fails rather than give old data, and returns Kubernetes's NotFound error for what does not exist.
type Source interface {
	Scope() Scope
	Experiments(ctx context.Context) ([]v1alpha1.Experiment, error)
	AutoPromotions(ctx context.Context) ([]v1alpha1.AutoPromotion, error)
	Evidence(ctx context.Context, key types.NamespacedName) (*v1alpha1.Experiment, evidence.History, error)
	// Releases returns an AutoPromotion with its Experiments.
	Releases(ctx context.Context, key types.NamespacedName) (*v1alpha1.AutoPromotion, []v1alpha1.Experiment, error)
}

// Scope is what a Source covers.
type Scope struct {
	// Cluster is a name that people know it by, if there is one.
	Cluster string
	// Namespaces are the only ones that are shown. None means all.
	Namespaces []string
	// Flags are those that a command needs to reach the same cluster.
	Flags []string
	// Simulated says that there is no cluster, and so no controller to miss and no command to run.
	Simulated bool
}

func (s Scope) covers(namespace string) bool {
	return len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, namespace)
}

// String gives words that can follow "in".
func (s Scope) String() string {
	switch len(s.Namespaces) {
	case 0:
		return "all namespaces"
	case 1:
		return "namespace " + s.Namespaces[0]
	}
	return "namespaces " + strings.Join(s.Namespaces, ", ")
}
