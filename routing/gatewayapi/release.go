package gatewayapi

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/release"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// borrow makes the view one of the route as the team wrote it.
func (v *view) borrow() {
	rules := func(route *unstructured.Unstructured) []object.Fields {
		return slices.DeleteFunc(object.Items(route.Object, "spec", "rules"), object.IsAddedRule)
	}
	route := release.Format{
		Target: v.target, Rules: rules, Destinations: "backendRefs", Matches: "matches", Mirrors: "filters", Absent: 1,
		Service:  func(reference object.Fields) string { return v.readBackend(reference).Service },
		Redirect: func(reference object.Fields, service string) { reference["name"] = service },
		RemoveSteps: func(route *unstructured.Unstructured) {
			v.setMatchRules(route, nil)
			for _, rule := range rules(route) {
				v.removeMirrors(rule, backend{})
				if slices.ContainsFunc(object.Items(rule, "backendRefs"), func(reference object.Fields) bool {
					return v.side(v.readBackend(reference), false) != split.Other
				}) {
					removeCookies(rule)
				}
			}
		},
	}.Open(v.raw)
	v.raw, v.borrowed = route.Original, []release.Route{route}
}

// Behind reports whether the controller of one of a route's parents has last spoken of an earlier spec.
func Behind(route *unstructured.Unstructured) bool {
	v := view{router: router{target: routing.Target{Namespace: route.GetNamespace()}}}
	return slices.ContainsFunc(object.Items(route.Object, "status", "parents"), func(status object.Fields) bool {
		attached := slices.ContainsFunc(object.Items(route.Object, "spec", "parentRefs"), func(to object.Fields) bool {
			return v.readParent(to) == v.readParent(object.Map(status, "parentRef"))
		})
		observed, reported := object.Int(object.Condition(status, "Accepted"), "observedGeneration")
		return attached && reported && observed < route.GetGeneration()
	})
}
