package workload

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// CheckUnshifted reports a route that holds one of the versions, and does not shift.
func CheckUnshifted(target routing.Target, name string, route split.Route) []routing.Finding {
	baseline, canary := target.Baseline.Name, target.Canary.Name
	switch shares := route.Stands().Split; {
	case route.Targeted():
	case shares.Sum(split.Baseline) > 0:
		return []routing.Finding{fault.Warnf(fault.RouteNotShifted, "%s holds only %s, and will keep it after a promotion; add %s to it with weight 0", name, baseline, canary)}
	case shares.Sum(split.Canary) > 0:
		return []routing.Finding{fault.Warnf(fault.RouteNotShifted, "%s holds only %s, and will keep it after a rollback; add %s to it", name, canary, baseline)}
	}
	return nil
}

// CanaryAlone is the finding, before a rollout, for a route that would shift and holds no baseline.
func CanaryAlone[R split.Route](target routing.Target, name string, routes []R) routing.Finding {
	code := fault.BaselineNotFound
	if slices.ContainsFunc(routes, func(r R) bool { return r.Stands().Split.Has(split.Baseline) }) {
		code = fault.CanaryServing
	}
	return fault.Errorf(code,
		"%s already sends its traffic to the canary, %s, and none to %s; correct or swap the versions",
		name, target.Canary.Name, target.Baseline.Name)
}

// BaselineGone is the refusal to take traffic from the canary on a route whose baseline cannot be put back.
func BaselineGone(target routing.Target, route string) error {
	return fault.Errorf(fault.BaselineNotFound,
		"%s sends traffic to %s, and %s is gone, so there is nothing to return it to; restore the baseline",
		route, target.Canary.Name, target.Baseline.Name)
}

// Unnamed is the finding for a route that gives a version traffic, and that the Experiment does not name.
func Unnamed(target routing.Target, route *unstructured.Unstructured, side split.Side, cure string) routing.Finding {
	name, version, outcome := object.Name(route), target.Baseline.Name, "promotion"
	if route.GetNamespace() != target.Namespace {
		name, cure = name+" in namespace "+route.GetNamespace(), "change it by hand"
	}
	if side == split.Canary {
		version, outcome = target.Canary.Name, "rollback"
	}
	return fault.Warnf(fault.RouteNotShifted,
		"%s also sends requests to %s, and will keep it after a %s; %s", name, version, outcome, cure)
}

// SeveralBaselines is the refusal of a release on a route that leads to the team's pods more than once.
func SeveralBaselines(target routing.Target, route string) error {
	return fault.Errorf(fault.AmbiguousDestination,
		"%s has several destinations that lead to Deployment %s; keep one", route, target.Baseline.Deployment)
}

// NoWayToDeployment is the refusal of a release on a route that does not lead to the team's pods.
func NoWayToDeployment(target routing.Target, route string, destinations []string) error {
	return fault.Errorf(fault.BaselineNotFound,
		"%s sends no traffic to Deployment %s through Service %s (its destinations: %s); "+
			"correct the route, or template.spec.service and template.spec.routing",
		route, target.Baseline.Deployment, target.Service, printable.Series(destinations))
}
