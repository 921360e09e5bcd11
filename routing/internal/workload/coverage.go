package workload

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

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

// NoWayToDeployment is the refusal of a release on a route that does not lead to the team's pods.
func NoWayToDeployment(target routing.Target, route string, destinations []string) error {
	return fault.Errorf(fault.BaselineNotFound,
		"%s sends no traffic to Deployment %s through Service %s (its destinations: %s); "+
			"correct the route, or template.spec.service and template.spec.routing",
		route, target.Baseline.Deployment, target.Service, printable.Series(destinations))
}
