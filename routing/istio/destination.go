package istio

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/weighted"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// destination is one entry of a route's weighted list.
type destination = workload.Destination

// readDestination reads an entry of a VirtualService whose namespace is home, for a target in the other.
func readDestination(fields object.Fields, home, namespace string) destination {
	port, _ := object.Int(fields, "destination", "port", "number")
	d := destination{Fields: fields, Home: home, Port: int32(port), Headers: map[string]string{}}
	d.Title, d.Host = spelling(d), workload.ParseHost(spelling(d), home)
	d.Service = d.Host.Local(namespace)
	if d.Subset = object.String(fields, "destination", "subset"); d.Subset != "" {
		d.Title += " subset " + d.Subset
	}
	for _, operation := range []string{"add", "set"} {
		for name, value := range object.Strings(fields, "headers", "request", operation) {
			d.Headers[strings.ToLower(name)] = value
		}
	}
	if len(d.Headers) > 0 {
		d.Title += " setting " + strings.Join(slices.Sorted(maps.Keys(d.Headers)), " and ")
	}
	return d
}

func (v *view) read(fields object.Fields, home string) destination {
	return readDestination(fields, home, v.target.Namespace)
}

// spelling returns a destination's host as it is written.
func spelling(d destination) string { return object.String(d.Fields, "destination", "host") }

// Mention is a VirtualService's reference to a destination.
type Mention struct {
	workload.Destination
	// Route is the name of the route that holds it, if that has one.
	Route string
	// Weight is 100 for a lone destination. A Mirror has none.
	Weight int64
	Mirror bool
}

// Mentions returns the destinations and the mirrors of all of a VirtualService's routes, for a target in a namespace.
func Mentions(virtualService *unstructured.Unstructured, namespace string) (found []Mention) {
	for _, route := range allRoutes(virtualService) {
		add := func(fields object.Fields, weight int64, mirror bool) {
			d := readDestination(fields, virtualService.GetNamespace(), namespace)
			found = append(found, Mention{d, object.String(route, "name"), weight, mirror})
		}
		destinations := object.Items(route, "route")
		for _, fields := range destinations {
			if len(destinations) == 1 {
				add(fields, 100, false)
			} else {
				add(fields, object.Weight(fields, "weight", 0), false)
			}
		}
		for _, fields := range append(object.Items(route, "mirrors"), object.Fields{"destination": route["mirror"]}) {
			add(fields, 0, true)
		}
	}
	return found
}

// allRoutes returns a VirtualService's routes of every protocol.
func allRoutes(virtualService *unstructured.Unstructured) (routes []object.Fields) {
	for _, protocol := range protocols {
		routes = append(routes, object.Items(virtualService.Object, "spec", protocol)...)
	}
	return routes
}

// classify gives every destination its side, and notes the strays.
func (v *view) classify() {
	weighted.Classify(v.routes, v.services, v.side)
	for _, r := range v.routes {
		r.FindStray(v.target, func(d destination) bool {
			return (d.Subset == "" || v.reachable(d)) && v.services.ReachesCanary(v.selector(d, v.subsetLabels(d)))
		})
	}
}

func (v *view) side(d destination, anyHost bool) split.Side {
	return workload.Side(v.target, func(version routing.Version) bool { return v.holds(d, version, anyHost) })
}

func (v *view) holds(d destination, version routing.Version, anyHost bool) bool {
	if d.Service == "" && d.Home != v.target.Namespace {
		return false // in another namespace's route, only the target's own Services can be its versions
	}
	related := anyHost || d.Service != "" && v.services.Related(d.Service)
	if pick := version.Destination; workload.Picks(version) {
		if version.Name == v.target.Baseline.Name && pick.Subset == "" && v.missesBaseline(d) {
			return false
		}
		return d.Meets(pick, workload.ParseHost(pick.Host, v.target.Namespace)) &&
			(related || pick.Host != "" || len(pick.Headers) > 0)
	}
	if d.Subset != "" && d.Service == v.target.Service {
		if selected := workload.VersionIn(v.target, v.subsetLabels(d)); selected != "" {
			return selected == version.Name
		}
		if d.Subset == workload.DNSLabel(version.Name) {
			return true
		}
	}
	return d.Service != "" && related && v.services.Holds(d.Service, version.Name)
}

// rulesFor returns those of the DestinationRules that are for a host.
func rulesFor(rules []unstructured.Unstructured, host workload.Host) []*unstructured.Unstructured {
	var found []*unstructured.Unstructured
	for i, rule := range rules {
		if workload.ParseHost(object.String(rule.Object, "spec", "host"), rule.GetNamespace()) == host {
			found = append(found, &rules[i])
		}
	}
	return found
}

// findSubset returns a host's first subset of a name, or nil.
func findSubset(rules []unstructured.Unstructured, host workload.Host, name string) object.Fields {
	for _, rule := range rulesFor(rules, host) {
		if subset := subsetIn(rule, name); subset != nil {
			return subset
		}
	}
	return nil
}

func named(name string) func(object.Fields) bool {
	return func(fields object.Fields) bool { return object.String(fields, "name") == name }
}

// subsetOf returns the name of a host's subset that selects a version, or nothing.
func (v *view) subsetOf(host workload.Host, version string) string {
	if subsets := v.subsetsOf(host, version); len(subsets) > 0 {
		return subsets[0].name
	}
	return ""
}

// selectors returns the labels of the pods behind a route's two versions.
func (v *view) selectors(s *route) workload.Selectors {
	baseline := v.subsetLabels(s.Baseline)
	if !v.reachable(s.Baseline) {
		baseline = labels.Set{workload.Label(v.target): v.target.Baseline.Name}
	}
	return workload.Selectors{
		Baseline: v.selector(s.Baseline, baseline),
		Canary:   v.selector(s.Canary, v.canaryLabels(s)),
		Service:  v.services.Selector(v.target.Service),
	}
}

// selector returns the labels of a destination's pods, given those of its subset.
func (v *view) selector(d destination, subset labels.Set) labels.Set {
	if d.Subset == "" || d.Service == "" {
		return v.behind(d)
	}
	return labels.Merge(v.behind(d), subset)
}

// behind returns the labels of the pods behind a destination's host.
func (v *view) behind(d destination) labels.Set {
	selector := v.services.Selector(d.Service)
	if len(selector) == 0 && d.Service != "" && d.Subset != "" {
		selector["app"] = d.Service // Istio's convention; a subset's labels alone would pick other applications' pods
	}
	return selector
}
