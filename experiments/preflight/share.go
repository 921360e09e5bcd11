package preflight

import (
	"context"
	"fmt"

	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/capacity"
	"github.com/gavel-judge/gavel/steps"
)

// checkFirstShare warns where there is no route, and even one pod gets more than the first step's weight.
func (c Checker) checkFirstShare(
	ctx context.Context, router routing.Router, namespace string, rules *spec.Rules, report *Report,
) error {
	if rules.Release == nil || !rules.Release.ByPods {
		return nil
	}
	pods, err := capacity.Of(ctx, c.Objects, router, spec.Target(namespace, report.Run))
	if weight, share := rules.Plan.Steps[0].Weight, steps.ShareOf(1, pods.Baseline); pods.Baseline > 0 && share > weight {
		report.add(routing.Finding{Code: "ShareTooLarge", Severity: finding.Warning, Message: fmt.Sprintf(
			"one pod beside the baseline's %d gets %g%% of the traffic, and the first step asks for %g%%; "+
				"run more pods, or use a route",
			pods.Baseline, share, weight)})
	}
	return err
}
