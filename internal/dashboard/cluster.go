package dashboard

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
)

// Cluster is the Source that reads Kubernetes.
type Cluster struct {
	// Live asks the API server itself.
	Live client.Reader
	// Cache is a controller's, and spares the API server the long lists. Without one, Covers has at most one namespace.
	Cache  client.Reader
	Covers Scope
	// Histories is nil when there is no metrics store.
	Histories *evidence.Cache
}

// Scope implements Source.
func (c Cluster) Scope() Scope { return c.Covers }

// Experiments implements Source.
func (c Cluster) Experiments(ctx context.Context) ([]v1alpha1.Experiment, error) {
	var list v1alpha1.ExperimentList
	err := c.list(ctx, &list, "ExperimentList")
	return list.Items, err
}

// AutoPromotions implements Source.
func (c Cluster) AutoPromotions(ctx context.Context) ([]v1alpha1.AutoPromotion, error) {
	var list v1alpha1.AutoPromotionList
	err := c.list(ctx, &list, "AutoPromotionList")
	return list.Items, err
}

func (c Cluster) list(ctx context.Context, list client.ObjectList, kind string) error {
	var first client.InNamespace
	if len(c.Covers.Namespaces) > 0 {
		first = client.InNamespace(c.Covers.Namespaces[0])
	}
	if c.Cache == nil {
		return c.Live.List(ctx, list, first)
	}
	// A cache goes on answering when the API server has stopped.
	probe := &metav1.PartialObjectMetadataList{}
	probe.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	if err := c.Live.List(ctx, probe, first, client.Limit(1)); err != nil {
		return err
	}
	return c.Cache.List(ctx, list, client.UnsafeDisableDeepCopy)
}

func notFound(key types.NamespacedName) error {
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

// Evidence implements Source.
func (c Cluster) Evidence(ctx context.Context, key types.NamespacedName) (*v1alpha1.Experiment, evidence.History, error) {
	e := &v1alpha1.Experiment{}
	if err := c.Live.Get(ctx, key, e); err != nil {
		return nil, evidence.History{}, err
	}
	if c.Histories == nil {
		return e, evidence.NoStore, nil
	}
	return e, c.Histories.History(ctx, e), nil
}

// Releases implements Source. It needs only the right to list.
func (c Cluster) Releases(ctx context.Context, key types.NamespacedName) (*v1alpha1.AutoPromotion, []v1alpha1.Experiment, error) {
	var autos v1alpha1.AutoPromotionList
	var runs v1alpha1.ExperimentList
	namespace := client.InNamespace(key.Namespace)
	if err := c.Live.List(ctx, &autos, namespace, client.MatchingFields{"metadata.name": key.Name}); err != nil {
		return nil, nil, err
	} else if len(autos.Items) == 0 {
		return nil, nil, notFound(key)
	}
	err := c.Live.List(ctx, &runs, namespace, client.MatchingLabels{v1alpha1.AutoPromotionLabel: key.Name})
	return &autos.Items[0], runs.Items, err
}
