package notify

import (
	"context"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

const autoPromotionKind = "AutoPromotion"

// SyncAutoPromotion is Sync for the events of a stored AutoPromotion, which go to its template's destinations.
func (d *Dispatcher) SyncAutoPromotion(ctx context.Context, auto *v1alpha1.AutoPromotion) (deliveries []v1alpha1.Delivery, pending bool) {
	view := &v1alpha1.Experiment{
		ObjectMeta: auto.ObjectMeta,
		Spec:       v1alpha1.ExperimentSpec{RolloutSpec: auto.Spec.Template.Spec},
		Status: v1alpha1.ExperimentStatus{
			Timeline: auto.Status.Timeline, Deliveries: auto.Status.Deliveries, About: auto.Status.About, Alerts: auto.Status.Alerts,
		},
	}
	view.Kind, view.Spec.Service = autoPromotionKind, auto.Service()
	return d.Sync(ctx, view)
}
