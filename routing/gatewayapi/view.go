package gatewayapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/release"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// view is a route at one moment.
type view struct {
	router
	route
	raw      *unstructured.Unstructured
	rules    []*rule
	services workload.Services
	// pools are the names among the services that stand for InferencePools.
	pools []string
	// shifts are set by choose, and neighbours by findNeighbours.
	shifts     []shift
	neighbours []*view
	// borrowed holds the route in a release. raw is then the team's original.
	borrowed []release.Route
}

// rule is one of the user's rules.
type rule struct {
	// index is the place in the list, and ordinal the place without the rules that Gavel added.
	index, ordinal int
	name           string
	matches        []object.Fields
	backends       []backend
	split.Standing
}

func (r *rule) Targeted() bool {
	return len(r.matches) > 0 && !slices.ContainsFunc(r.matches, func(match object.Fields) bool {
		return len(object.Items(match, "headers"))+len(object.Items(match, "queryParams")) == 0
	})
}

// fields returns the rule's entry in the route, or in a copy of that.
func (r *rule) fields(route *unstructured.Unstructured) object.Fields {
	return object.Items(route.Object, "spec", "rules")[r.index]
}

// backend is one of a rule's backendRefs.
type backend struct {
	routing.Backend
	fields object.Fields
	// local says that it is a Service or an InferencePool in the route's namespace.
	local bool
	// headers are the request headers that it sets, by lower-case name.
	headers map[string]string
}

// shift is a rule that shifts, with its two backends. Either may be yet to add, and a baseline that is gone is empty.
type shift struct {
	*rule
	baseline, canary backend
}

// shifted returns a test of whether a rule is among those that shift.
func shifted(shifts []shift) func(*rule) bool {
	return func(r *rule) bool { return slices.ContainsFunc(shifts, func(s shift) bool { return s.rule == r }) }
}

func (r router) open(ctx context.Context, objects routing.Reader, route route, raw *unstructured.Unstructured) (*view, error) {
	v := &view{router: r, route: route, raw: raw}
	if err := v.findBackends(ctx, objects); err != nil {
		return nil, err
	}
	if r.target.Release() {
		v.borrow()
	}
	v.readRules()
	v.classify()
	v.keepToNames()
	return v, nil
}

func (v *view) readRules() {
	for i, fields := range object.Items(v.raw.Object, "spec", "rules") {
		if isMatchRule(fields) {
			continue
		}
		next := &rule{index: i, ordinal: len(v.rules), name: object.String(fields, "name")}
		next.matches = object.Items(fields, "matches")
		for _, reference := range object.Items(fields, "backendRefs") {
			next.backends = append(next.backends, v.readBackend(reference))
			next.Split = append(next.Split, split.Share{Weight: object.Weight(reference, "weight", 1)})
		}
		next.Key = split.Key(v.name, next.matches)
		next.Role = split.RoleOf(v.target, v.id(next), next.Key)
		v.rules = append(v.rules, next)
	}
}

// keepToNames makes the rules that the options name shift, and no others. One that has shifted, or has come to give
// the canary traffic, stays under control whatever it is called now, so that a rollback misses none.
func (v *view) keepToNames() {
	for _, r := range v.rules {
		taken := r.Role == split.Shifted || r.Role == split.New && r.Split.Sum(split.Canary) > 0
		if slices.Contains(v.ruleNames, r.name) {
			r.Role = split.Shifted
		} else if len(v.ruleNames) > 0 && (!taken || v.target.Release()) {
			r.Role = split.Kept
		}
	}
}

func (v *view) readBackend(fields object.Fields) backend {
	port, _ := object.Int(fields, "port")
	b := backend{fields: fields, headers: map[string]string{}, Backend: routing.Backend{
		Service:   object.String(fields, "name"),
		Namespace: cmp.Or(object.String(fields, "namespace"), v.target.Namespace),
		Port:      int32(port),
	}}
	b.local = object.String(fields, "group") == "" && cmp.Or(object.String(fields, "kind"), "Service") == "Service"
	if slices.Contains(v.pools, b.Service) {
		b.local = refersToPool(fields)
	}
	b.local = b.local && b.Namespace == v.target.Namespace
	for _, filter := range object.Items(fields, "filters") {
		if object.String(filter, "type") != string(gatewayv1.HTTPRouteFilterRequestHeaderModifier) {
			continue
		}
		modifier := object.Map(filter, "requestHeaderModifier")
		for _, set := range slices.Concat(object.Items(modifier, "add"), object.Items(modifier, "set")) {
			b.headers[strings.ToLower(object.String(set, "name"))] = object.String(set, "value")
		}
	}
	return b
}

// classify gives every backend its side. It looks beyond the service's own
// Services only when no rule has any.
func (v *view) classify() {
	for _, anyService := range []bool{false, true} {
		found := false
		for _, r := range v.rules {
			for i, b := range r.backends {
				r.Split[i].Side = v.side(b, anyService)
				found = found || r.Split[i].Side == split.Baseline || v.services.Related(b.service())
			}
		}
		if found {
			break
		}
	}
	v.findStrays()
}

// findStrays notes the other backends that reach the canary.
func (v *view) findStrays() {
	for _, r := range v.rules {
		for i, b := range r.backends {
			share := r.Split[i]
			if share.Side == split.Other && share.Weight > 0 &&
				v.services.ReachesCanary(v.services.Selector(b.service())) {
				r.MarkStray(v.target, i, "Service "+b.Service)
			}
		}
	}
}

func (v *view) side(b backend, anyService bool) split.Side {
	return workload.Side(v.target, func(version routing.Version) bool {
		related := anyService || b.local && v.services.Related(b.Service)
		if !workload.Picks(version) {
			return b.local && related && v.services.Holds(b.Service, version.Name)
		}
		pick := version.Destination
		host, _ := workload.ParseAddress(pick.Host, v.target.Namespace)
		return (pick.Host == "" || host == workload.Host{Name: b.Service, Namespace: b.Namespace}) &&
			(pick.Port == 0 || pick.Port == b.Port) && pick.Subset == "" && workload.Sets(b.headers, pick.Headers) &&
			(related || pick.Host != "" || len(pick.Headers) > 0)
	})
}

func (v *view) id(r *rule) string { return fmt.Sprintf("%s/%d", object.ID(v.raw), r.ordinal) }

func (v *view) describe(r *rule) string {
	return fmt.Sprintf("rules[%d] of %s", r.index, object.Name(v.raw))
}

// findShifts returns the rules that shift, at least one, or the reason why none can do so safely.
func (v *view) findShifts() ([]shift, error) {
	var shifts []shift
	for _, r := range split.Choose(v.rules) {
		s, err := v.pair(r)
		if err != nil {
			return nil, err
		}
		shifts = append(shifts, s)
	}
	if len(shifts) == 0 {
		return nil, v.noBaseline()
	}
	return shifts, nil
}

// pair finds a rule's two backends.
func (v *view) pair(r *rule) (shift, error) {
	if r.Stray != "" {
		return shift{}, v.services.Stray(v.describe(r), r.Stray)
	}
	if !r.Split.Has(split.Baseline) {
		canary := r.backends[r.Split.Index(split.Canary)]
		return shift{rule: r, baseline: v.formerBaseline(canary), canary: canary}, nil
	}
	s := shift{rule: r, baseline: r.backends[r.Split.Index(split.Baseline)]}
	baseline, canary := v.target.Baseline.Name, v.target.Canary.Name
	switch {
	case r.Split.Negative():
		return s, fault.Errorf(fault.InvalidWeights, "%s has a weight that is no whole number from 0 to %d, or is in quotes; correct it", v.describe(r), maxWeight)
	case r.Split.Count(split.Baseline) > 1 && v.target.Release():
		return s, workload.SeveralBaselines(v.target, v.describe(r))
	case r.Split.Count(split.Baseline) > 1 && !r.Split.Has(split.Canary):
		return s, fault.Errorf(fault.SameVersion,
			"several backends of %s select %s and none selects %s; "+
				"give the canary's pods and Service their own %s label, or set baseline.destination and "+
				"canary.destination",
			v.describe(r), baseline, canary, workload.Label(v.target))
	case r.Split.Count(split.Baseline) > 1 || r.Split.Count(split.Canary) > 1:
		return s, fault.Errorf(fault.AmbiguousDestination,
			"%s has more than one backend each for %s and %s; "+
				"pick them with baseline.destination and canary.destination", v.describe(r), baseline, canary)
	case r.Split.Has(split.Canary):
		s.canary = r.backends[r.Split.Index(split.Canary)]
		host := workload.Host{Name: s.canary.Service, Namespace: s.canary.Namespace}
		if object.Added(v.raw, v.target.Service, canary) && v.services.Indirect(host) {
			return s, v.confine(s.canary, s.baseline) // its Service may have changed since Gavel added it
		}
		return s, nil
	case len(r.backends) >= maxItems:
		return s, fault.Errorf(fault.CanaryNotFound, "%s has no room for the canary among its %d backends; remove one", v.describe(r), maxItems)
	}
	var err error
	s.canary, err = v.newCanary(r, s.baseline)
	return s, err
}

func (v *view) noBaseline() error {
	var seen []string
	for _, r := range v.rules {
		for i, b := range r.backends {
			if r.Split[i].Side == split.Other && b.local && v.services.Unseen(b.Service) && !workload.Picks(v.target.Baseline) {
				return v.services.Untold(b.Service, object.Name(v.raw))
			}
			if !slices.Contains(seen, b.Service) {
				seen = append(seen, b.Service)
			}
		}
	}
	if len(v.ruleNames) > 0 {
		return fault.Errorf(fault.BaselineNotFound,
			"%s has no rule among %s that leads to %s; name one in routing.gatewayAPI.rules, or leave the route out",
			object.Name(v.raw), printable.Series(v.ruleNames), v.target.Baseline.Name)
	}
	if v.target.Release() {
		return workload.NoWayToDeployment(v.target, object.Name(v.raw), seen)
	}
	return fault.Errorf(fault.BaselineNotFound, "%s sends no traffic to a Service that selects %s=%s (its backends: %s); give each version a Service of its own, or set baseline.destination.host",
		object.Name(v.raw), workload.Label(v.target), v.target.Baseline.Name, printable.Series(seen))
}

// service returns the backend's name if it is a Service in the route's namespace, or else nothing.
func (b backend) service() string {
	if !b.local {
		return ""
	}
	return b.Service
}

func (v *view) selectors(s shift) workload.Selectors {
	return workload.Selectors{Baseline: v.services.Selector(s.baseline.service()), Canary: v.services.Selector(s.canary.service())}
}
