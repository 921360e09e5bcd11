package autopromotion

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// The cache holds only the metadata of AutoPromotions. Whole ones take 5 kB each, and most of a fleet is at rest.

// polled keeps the whole of those that get passes by the clock, so that such a pass reads nothing.
type polled struct {
	lock  sync.Mutex
	autos map[types.UID]*v1alpha1.AutoPromotion
}

func (p *polled) get(uid types.UID) *v1alpha1.AutoPromotion {
	p.lock.Lock()
	defer p.lock.Unlock()
	return p.autos[uid]
}

func (p *polled) keep(auto *v1alpha1.AutoPromotion) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.autos == nil {
		p.autos = map[types.UID]*v1alpha1.AutoPromotion{}
	}
	p.autos[auto.UID] = auto
}

func (p *polled) drop(uid types.UID) {
	p.lock.Lock()
	defer p.lock.Unlock()
	delete(p.autos, uid)
}

func (r *reconciler) readMetadata(ctx context.Context, key client.ObjectKey) (*metav1.PartialObjectMetadata, error) {
	cached := &metav1.PartialObjectMetadata{}
	cached.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AutoPromotion"))
	return cached, r.client.Get(ctx, key, cached)
}

// readWhole returns an AutoPromotion that is at least as new as the cached metadata, and is the caller's to change.
func (r *reconciler) readWhole(ctx context.Context, cached *metav1.PartialObjectMetadata) (*v1alpha1.AutoPromotion, error) {
	if kept := r.polled.get(cached.UID); kept != nil && kept.ResourceVersion == cached.ResourceVersion {
		return kept.DeepCopy(), nil
	}
	auto := &v1alpha1.AutoPromotion{}
	return auto, r.live.Get(ctx, client.ObjectKeyFromObject(cached), auto)
}
