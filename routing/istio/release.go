package istio

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/release"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// borrow returns a VirtualService as the team wrote it.
func (v *view) borrow(stored *unstructured.Unstructured) *unstructured.Unstructured {
	target, home := v.target, stored.GetNamespace()
	target.Service = v.signature(stored)
	route := release.Format{
		Target: target, Rules: ownRoutes, Destinations: "route", Matches: "match", Mirrors: "mirrors",
		Service: func(fields object.Fields) string {
			return v.read(fields, home).Service
		},
		Redirect: func(fields object.Fields, service string) {
			object.Map(fields, "destination")["host"] = v.spell(service, v.read(fields, home))
		},
		RemoveSteps: func(document *unstructured.Unstructured) {
			v.setAddedRoutes(document, nil)
			for _, route := range ownRoutes(document) {
				v.removeMirrors(route, document, destination{})
			}
		},
	}.Open(stored)
	v.borrowed = append(v.borrowed, route)
	return route.Original
}

// ownRoutes returns a document's routes without those that Gavel added.
func ownRoutes(document *unstructured.Unstructured) []object.Fields {
	return slices.DeleteFunc(allRoutes(document), object.IsAddedRule)
}

// readBaselinePods finds the labels that tell the baseline's subsets from those of the Service's other Deployments.
func (v *view) readBaselinePods(ctx context.Context, objects routing.Reader) error {
	if v.target.Baseline.Deployment == "" || len(v.rules) == 0 {
		return nil
	}
	deployment, err := objects.Get(ctx, routing.DeploymentKind, v.target.Namespace, v.target.Baseline.Deployment)
	switch {
	case err == nil:
		v.baselinePods = object.Strings(deployment.Object, "spec", "template", "metadata", "labels")
	case !object.Absent(err) && !object.Hidden(err):
		return fmt.Errorf("reading Deployment %s: %w", v.target.Baseline.Deployment, err)
	}
	return nil
}

// missesBaseline reports whether a destination's subset is known to select other pods than the baseline's Deployment's.
func (v *view) missesBaseline(d destination) bool {
	return v.baselinePods != nil && !v.subsetLabels(d).AsSelectorPreValidated().Matches(v.baselinePods)
}

// RuleCopies returns the specs of the DestinationRules that give the copy's Service the traffic policy of the team's.
// Where the subsets that the routes use all have one policy, that is laid over the host's, as Istio does.
func RuleCopies(
	rules []unstructured.Unstructured, namespace, service, copied string, subsets []string,
) (specs []map[string]any) {
	for _, rule := range rulesFor(rules, workload.Host{Name: service, Namespace: namespace}) {
		spec := object.Copy(object.Map(rule.Object, "spec"))
		var policies []object.Fields
		for _, name := range subsets {
			policies = append(policies, object.Map(subsetIn(rule, name), "trafficPolicy"))
		}
		if policies = slices.CompactFunc(policies, object.Equal); len(policies) == 1 {
			for field, value := range object.Copy(policies[0]) {
				object.Ensure(spec, "trafficPolicy")[field] = value
			}
		}
		delete(spec, "subsets")
		if spec["host"] = copied; len(object.Map(spec, "trafficPolicy")) > 0 {
			specs = append(specs, spec)
		}
	}
	return specs
}

// SubsetLabels returns the labels by which a subset of a Service selects pods. It is empty if no rule defines it.
func SubsetLabels(rules []unstructured.Unstructured, namespace, service, name string) labels.Set {
	return object.Strings(findSubset(rules, workload.Host{Name: service, Namespace: namespace}, name), "labels")
}
