package istio

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// setMirror copies a percentage of a route's requests to the canary.
func (v *view) setMirror(route object.Fields, s *route, percent int) error {
	v.removeMirrors(route, s.Raw, s.Canary)
	if percent == 0 {
		return nil
	}
	if err := v.confine(s.Canary, s.Baseline); err != nil {
		return err
	}
	to, share := object.Copy(object.Map(s.Canary.Fields, "destination")), object.Fields{"value": int64(percent)}
	switch mirrors := object.Items(route, "mirrors"); {
	case route["mirror"] != nil:
		return fault.Errorf(fault.StepUnsupported, "%s has a mirror already; move that into the list `mirrors`, so that the canary can join it", s)
	case len(mirrors) > 0:
		object.SetItems(route, "mirrors", append(mirrors, object.Fields{"destination": to, "percentage": share}))
	default:
		route["mirror"], route["mirrorPercentage"] = to, share
	}
	return nil
}

// removeMirrors takes away a route's mirrors to the canary, whose destination is given if the route has one.
func (v *view) removeMirrors(route object.Fields, document *unstructured.Unstructured, canary destination) {
	toCanary := func(fields object.Fields) bool {
		d := v.read(fields, document.GetNamespace())
		return v.side(d, false) == split.Canary || len(v.target.Canary.Destination.Headers) == 0 && d.SameCluster(canary)
	}
	if route["mirror"] != nil && toCanary(object.Fields{"destination": route["mirror"]}) {
		for _, key := range []string{"mirror", "mirrorPercentage", "mirrorPercent", "mirror_percent"} {
			delete(route, key)
		}
	}
	object.SetItems(route, "mirrors", slices.DeleteFunc(object.Items(route, "mirrors"), toCanary))
}

// addedName is that of the routes that Gavel adds to a document for this target.
func (v *view) addedName(document *unstructured.Unstructured) string {
	return routing.AddedRulePrefix + v.signature(document) + "-" + v.target.Canary.Name
}

// addedRoutes returns those that go before a shifted route, to give some traffic that weights cannot.
func (v *view) addedRoutes(shifted object.Fields, s *route, want routing.Traffic) ([]object.Fields, error) {
	switch {
	case v.target.Sticky(want):
		return v.stickyRoutes(shifted, s, want)
	case !want.Matched:
		return nil, nil
	}
	route, canary := object.Copy(shifted), object.Copy(s.Canary.Fields)
	canary["weight"] = int64(100)
	object.SetItems(route, "route", []object.Fields{canary})
	v.removeMirrors(route, s.Raw, s.Canary)
	return s.narrowed(route, v.target.Match)
}

// setAddedRoutes replaces the routes that Gavel has added to a document. Each list goes just before the route at its index.
func (v *view) setAddedRoutes(document *unstructured.Unstructured, added map[int][]object.Fields) {
	spec, name := object.Map(document.Object, "spec"), v.addedName(document)
	var routes []object.Fields
	for i, route := range object.Items(spec, "http") {
		for _, fields := range added[i] {
			fields["name"] = name
		}
		if routes = append(routes, added[i]...); route["name"] != name {
			routes = append(routes, route)
		}
	}
	object.SetItems(spec, "http", routes)
}
