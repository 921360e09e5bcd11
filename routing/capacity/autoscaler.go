package capacity

import (
	"context"
	"fmt"
	"slices"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

// Autoscaling is the range in which HorizontalPodAutoscalers keep some Deployments' pods. KEDA works through them too.
type Autoscaling struct {
	// Min and Max are zero where there is none.
	Min, Max int
	// Hidden says that Gavel may not read them.
	Hidden bool
}

// AutoscalingOf sums the ranges of the named Deployments.
func AutoscalingOf(
	ctx context.Context, objects routing.Reader, namespace string, deployments ...string,
) (Autoscaling, error) {
	if len(deployments) == 0 {
		return Autoscaling{}, nil
	}
	autoscalers, err := object.Search(ctx, objects, routing.AutoscalerKind, namespace, object.Naming(deployments...))
	switch {
	case object.Hidden(err):
		return Autoscaling{Hidden: true}, nil
	case err != nil && !object.Absent(err):
		return Autoscaling{}, fmt.Errorf("listing HorizontalPodAutoscalers: %w", err)
	}
	var sum Autoscaling
	for _, autoscaler := range autoscalers {
		target := object.Map(autoscaler.Object, "spec", "scaleTargetRef")
		if target["kind"] == routing.DeploymentKind.Kind && slices.Contains(deployments, object.String(target, "name")) {
			most, _ := object.Int(autoscaler.Object, "spec", "maxReplicas")
			sum.Min, sum.Max = sum.Min+max(1, OwnMinimum(&autoscaler)), sum.Max+int(most)
		}
	}
	return sum, nil
}
