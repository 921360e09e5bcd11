package workload

import (
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// CheckUnshifted reports a route that holds one of the versions, and does not shift.
// Withdrawn says that taking the canary's traffic away, as a rollout does first, would change it all the same.
func CheckUnshifted(target routing.Target, name string, route split.Route, withdrawn bool) []routing.Finding {
	baseline, canary := target.Baseline.Name, target.Canary.Name
	switch shares := route.Split(); {
	case route.Targeted():
	case shares.Sum(split.Baseline) > 0:
		return []routing.Finding{fault.Warnf(fault.RouteNotShifted, "%s holds only %s, and will keep it after a promotion; add %s to it with weight 0", name, baseline, canary)}
	case shares.Sum(split.Canary) > 0 && withdrawn:
		return []routing.Finding{fault.Errorf(fault.CanaryServing, "%s already sends its traffic to the canary, %s, and only requests with certain headers reach %s; swap the versions", name, canary, baseline)}
	case shares.Sum(split.Canary) > 0:
		return []routing.Finding{fault.Warnf(fault.RouteNotShifted, "%s holds only %s, and will keep it after a rollback; add %s to it", name, canary, baseline)}
	}
	return nil
}
