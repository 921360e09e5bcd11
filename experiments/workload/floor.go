package workload

import (
	"context"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/gavel-judge/gavel/experiments/rollout/release"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/capacity"
)

func (t *Turn) seeAutoscaler(ctx context.Context) (release.Autoscaler, error) {
	all, err := t.Objects.List(ctx, routing.AutoscalerKind, t.auto.Namespace)
	if err != nil {
		return release.Autoscaler{}, fmt.Errorf("listing autoscalers: %w", err)
	}
	for i := range all {
		a, err := typed[autoscalingv2.HorizontalPodAutoscaler](&all[i])
		if err != nil {
			return release.Autoscaler{}, err
		}
		target := a.Spec.ScaleTargetRef
		// An operator such as KEDA would undo any change to an autoscaler of its own.
		scalesIt := target.Kind == routing.DeploymentKind.Kind && target.Name == string(t.auto.Spec.Workload.Deployment)
		if !scalesIt || metav1.GetControllerOf(a) != nil {
			continue
		}
		t.autoscaler = &all[i]
		return release.Autoscaler{
			Min: int(ptr.Deref(a.Spec.MinReplicas, 1)), Max: int(a.Spec.MaxReplicas), Raised: a.Annotations[capacity.FloorAnnotation] != "",
			WantsFewer: slices.ContainsFunc(a.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
				return c.Type == autoscalingv2.ScalingLimited && c.Status == corev1.ConditionTrue && c.Reason == "TooFewReplicas"
			}),
		}, nil
	}
	return release.Autoscaler{}, nil
}

func (t *Turn) setFloor(ctx context.Context, floor int) error {
	return t.edit(ctx, t.autoscaler, floor > 0, func(a *unstructured.Unstructured) error {
		own := capacity.OwnMinimum(a)
		note := fmt.Sprint(own, floor)
		if floor == 0 {
			floor, note = own, ""
		}
		mark(a, "annotations", capacity.FloorAnnotation, note)
		return unstructured.SetNestedField(a.Object, int64(floor), "spec", "minReplicas")
	})
}
