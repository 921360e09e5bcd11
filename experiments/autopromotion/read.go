package autopromotion

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// The cache holds only the metadata of AutoPromotions. Whole ones take 5 kB each, and most of a fleet is at rest.

func (r *reconciler) readMetadata(ctx context.Context, key client.ObjectKey) (*metav1.PartialObjectMetadata, error) {
	cached := &metav1.PartialObjectMetadata{}
	cached.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AutoPromotion"))
	return cached, r.client.Get(ctx, key, cached)
}

// readWhole returns an AutoPromotion that is at least as new as the cached metadata, and is the caller's to change.
func (r *reconciler) readWhole(ctx context.Context, cached *metav1.PartialObjectMetadata) (*v1alpha1.AutoPromotion, error) {
	if kept := r.memory.get(cached.UID).whole; kept != nil && kept.ResourceVersion == cached.ResourceVersion {
		return kept.DeepCopy(), nil
	}
	auto := &v1alpha1.AutoPromotion{}
	return auto, r.live.Get(ctx, client.ObjectKeyFromObject(cached), auto)
}
