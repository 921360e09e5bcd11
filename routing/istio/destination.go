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
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// destination is one entry of a route's weighted list.
type destination struct {
	fields object.Fields
	// home is the namespace of its VirtualService.
	home   string
	host   workload.Host
	subset string
	port   int32
	// headers are the request headers that it sets, by lower-case name.
	headers map[string]string
}

func readDestination(fields object.Fields, namespace string) destination {
	port, _ := object.Int(fields, "destination", "port", "number")
	d := destination{
		fields:  fields,
		home:    namespace,
		host:    workload.ParseHost(object.String(fields, "destination", "host"), namespace),
		subset:  object.String(fields, "destination", "subset"),
		port:    int32(port),
		headers: map[string]string{},
	}
	for _, operation := range []string{"add", "set"} {
		for name, value := range object.Strings(fields, "headers", "request", operation) {
			d.headers[strings.ToLower(name)] = value
		}
	}
	return d
}

func (d destination) backend() routing.Backend {
	return routing.Backend{Service: d.host.Name, Namespace: d.host.Namespace, Port: d.port}
}

// spelling returns the host as it is written.
func (d destination) spelling() string { return object.String(d.fields, "destination", "host") }

func (d destination) String() string {
	name := d.spelling()
	if d.subset != "" {
		name += " subset " + d.subset
	}
	if len(d.headers) > 0 {
		name += " setting " + strings.Join(slices.Sorted(maps.Keys(d.headers)), " and ")
	}
	return name
}

// sameCluster reports whether two destinations reach the same pods and port.
func (d destination) sameCluster(other destination) bool {
	return d.host == other.host && d.subset == other.subset && d.port == other.port
}

// classify gives every destination its side. It looks beyond the service's own
// hosts only when no route has any.
func (v *view) classify() {
	for _, anyHost := range []bool{false, true} {
		found := false
		for _, r := range v.routes {
			for i, d := range r.destinations {
				r.Split[i].Side = v.side(d, anyHost)
				found = found || r.Split[i].Side == split.Baseline || v.services.Related(d.host.Local(v.target.Namespace))
			}
		}
		if found {
			break
		}
	}
	v.findStrays()
}

// findStrays notes the other destinations that reach the canary.
func (v *view) findStrays() {
	for _, r := range v.routes {
		for i, d := range r.destinations {
			share := r.Split[i]
			if share.Side != split.Other || share.Weight <= 0 || d.subset != "" && !v.reachable(d) {
				continue
			}
			if v.services.ReachesCanary(v.selector(d, v.subsetLabels(d))) {
				r.MarkStray(v.target, i, d.String())
			}
		}
	}
}

func (v *view) side(d destination, anyHost bool) split.Side {
	return workload.Side(v.target, func(version routing.Version) bool { return v.holds(d, version, anyHost) })
}

func (v *view) holds(d destination, version routing.Version, anyHost bool) bool {
	service := d.host.Local(v.target.Namespace)
	if service == "" && d.home != v.target.Namespace {
		return false // in another namespace's route, only the target's own Services can be its versions
	}
	related := anyHost || service != "" && v.services.Related(service)
	if pick := version.Destination; workload.Picks(version) {
		if version.Name == v.target.Baseline.Name && pick.Subset == "" && v.missesBaseline(d) {
			return false
		}
		return v.picked(d, pick) && (related || pick.Host != "" || len(pick.Headers) > 0)
	}
	if d.subset != "" && service == v.target.Service {
		_, subset := v.subset(d)
		if selected := workload.VersionIn(v.target, object.Strings(subset, "labels")); selected != "" {
			return selected == version.Name
		}
		if d.subset == workload.DNSLabel(version.Name) {
			return true
		}
	}
	return service != "" && related && v.services.Holds(service, version.Name)
}

func (v *view) picked(d destination, pick routing.Destination) bool {
	return (pick.Host == "" || workload.ParseHost(pick.Host, v.target.Namespace) == d.host) &&
		(pick.Subset == "" || pick.Subset == d.subset) && (pick.Port == 0 || pick.Port == d.port) && workload.Sets(d.headers, pick.Headers)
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

// findSubset returns a host's first wanted subset, and the rule that defines it. Both are nil if there is none.
func findSubset(rules []unstructured.Unstructured, host workload.Host, wanted func(object.Fields) bool) (*unstructured.Unstructured, object.Fields) {
	for _, rule := range rulesFor(rules, host) {
		subsets := object.Items(rule.Object, "spec", "subsets")
		if i := slices.IndexFunc(subsets, wanted); i >= 0 {
			return rule, subsets[i]
		}
	}
	return nil, nil
}

func named(name string) func(object.Fields) bool {
	return func(fields object.Fields) bool { return object.String(fields, "name") == name }
}

func (v *view) subset(d destination) (*unstructured.Unstructured, object.Fields) {
	return findSubset(v.rules, d.host, named(d.subset))
}

// subsetOf returns the name of a host's subset that selects a version, or nothing.
func (v *view) subsetOf(host workload.Host, version string) string {
	_, subset := findSubset(v.rules, host, func(subset object.Fields) bool {
		return workload.VersionIn(v.target, object.Strings(subset, "labels")) == version
	})
	return object.String(subset, "name")
}

// selectors returns the labels of the pods behind a route's two versions.
func (v *view) selectors(s shift) workload.Selectors {
	baseline := v.subsetLabels(s.baseline)
	if !v.reachable(s.baseline) {
		baseline = labels.Set{workload.Label(v.target): v.target.Baseline.Name}
	}
	return workload.Selectors{
		Baseline: v.selector(s.baseline, baseline),
		Canary:   v.selector(s.canary, v.canaryLabels(s)),
		Service:  v.services.Selector(v.target.Service),
	}
}

// selector returns the labels of a destination's pods, given those of its subset.
func (v *view) selector(d destination, subset labels.Set) labels.Set {
	if d.subset == "" || d.host.Local(v.target.Namespace) == "" {
		return v.behind(d)
	}
	return labels.Merge(v.behind(d), subset)
}

// behind returns the labels of the pods behind a destination's host.
func (v *view) behind(d destination) labels.Set {
	service := d.host.Local(v.target.Namespace)
	selector := v.services.Selector(service)
	if len(selector) == 0 && service != "" && d.subset != "" {
		selector["app"] = service // Istio's convention; a subset's labels alone would pick other applications' pods
	}
	return selector
}
