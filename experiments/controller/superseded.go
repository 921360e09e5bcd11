package controller

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// superseded reports whether another rollout of the same service has started since this one did.
func (r *reconciler) superseded(ctx context.Context, e *v1alpha1.Experiment) bool {
	var list v1alpha1.ExperimentList
	if err := r.client.List(ctx, &list, client.InNamespace(e.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return false // the next turn asks again
	}
	return slices.ContainsFunc(list.Items, func(other v1alpha1.Experiment) bool {
		return other.UID != e.UID && other.Spec.Service == e.Spec.Service && other.Spec.Service != "" &&
			other.Status.Step > 0 && firstShift(&other).After(firstShift(e))
	})
}

func firstShift(e *v1alpha1.Experiment) time.Time {
	if run := e.Status.Run; run != nil && len(run.Shifts) > 0 {
		return run.Shifts[0].Time.Time
	}
	return e.CreationTimestamp.Time
}
