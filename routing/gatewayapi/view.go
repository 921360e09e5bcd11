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
	"github.com/gavel-judge/gavel/routing/internal/weighted"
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
	shifts     []*rule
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
	weighted.Standing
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

// backend is one of a rule's backendRefs. Its Service may also be an InferencePool.
type backend = workload.Destination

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
		if object.IsAddedRule(fields) {
			continue
		}
		next := &rule{index: i, ordinal: len(v.rules), name: object.String(fields, "name")}
		next.Raw, next.matches = v.raw, object.Items(fields, "matches")
		next.Title = fmt.Sprintf("rules[%d] of %s", i, object.Name(v.raw))
		for _, reference := range object.Items(fields, "backendRefs") {
			next.Destinations = append(next.Destinations, v.readBackend(reference))
			next.Split = append(next.Split, split.Share{Weight: object.Weight(reference, "weight", 1)})
		}
		next.ID, next.Key = fmt.Sprintf("%s/%d", object.ID(v.raw), next.ordinal), object.Key(v.name, next.matches)
		next.Role = weighted.RoleOf(v.target, next.ID, next.Key)
		v.rules = append(v.rules, next)
	}
}

// keepToNames makes the rules that the options name shift, and no others. One that has shifted, or has come to give
// the canary traffic, stays under control whatever it is called now, so that a rollback misses none.
func (v *view) keepToNames() {
	for _, r := range v.rules {
		taken := r.Role == weighted.Shifted || r.Role == weighted.New && r.Split.Sum(split.Canary) > 0
		if slices.Contains(v.ruleNames, r.name) {
			r.Role = weighted.Shifted
		} else if len(v.ruleNames) > 0 && (!taken || v.target.Release()) {
			r.Role = weighted.Kept
		}
	}
}

func (v *view) readBackend(fields object.Fields) backend {
	port, _ := object.Int(fields, "port")
	name, namespace := object.String(fields, "name"), cmp.Or(object.String(fields, "namespace"), v.target.Namespace)
	b := backend{
		Title: "Service " + name, Fields: fields, Home: v.target.Namespace,
		Host: workload.Host{Name: name, Namespace: namespace}, Port: int32(port), Headers: map[string]string{},
	}
	selectsPods := object.String(fields, "group") == "" && cmp.Or(object.String(fields, "kind"), "Service") == "Service"
	if slices.Contains(v.pools, name) {
		selectsPods = refersToPool(fields)
	}
	if selectsPods {
		b.Service = b.Host.Local(v.target.Namespace)
	}
	for _, filter := range object.Items(fields, "filters") {
		if object.String(filter, "type") != string(gatewayv1.HTTPRouteFilterRequestHeaderModifier) {
			continue
		}
		modifier := object.Map(filter, "requestHeaderModifier")
		for _, set := range slices.Concat(object.Items(modifier, "add"), object.Items(modifier, "set")) {
			b.Headers[strings.ToLower(object.String(set, "name"))] = object.String(set, "value")
		}
	}
	return b
}

// classify gives every backend its side, and notes the strays.
func (v *view) classify() {
	weighted.Classify(v.rules, v.services, v.side)
	for _, r := range v.rules {
		r.FindStray(v.target, func(b backend) bool { return v.services.ReachesCanary(v.services.Selector(b.Service)) })
	}
}

func (v *view) side(b backend, anyService bool) split.Side {
	return workload.Side(v.target, func(version routing.Version) bool { return v.services.Leads(b, version, anyService) })
}

// findShifts returns the rules that shift, at least one, or the reason why none can do so safely.
func (v *view) findShifts() ([]*rule, error) {
	shifts := weighted.Choose(v.rules)
	for _, r := range shifts {
		if err := v.pair(r); err != nil {
			return nil, err
		}
	}
	if len(shifts) == 0 {
		return nil, v.noBaseline()
	}
	return shifts, nil
}

// pair finds a rule's two backends.
func (v *view) pair(r *rule) (err error) {
	if r.Stray == "" && r.Split.Has(split.Baseline) && r.Split.Negative() {
		return fault.Errorf(fault.InvalidWeights,
			"%s has a weight that is no whole number from 0 to %d, or is in quotes; correct it", r, maxWeight)
	}
	if err := r.CheckPair(v.target, "backend", "Service"); err != nil {
		return err
	}
	switch r.Pair(v.formerBaseline); {
	case !r.Split.Has(split.Baseline):
	case r.Split.Has(split.Canary):
		if object.Added(v.raw, v.target.Service, v.target.Canary.Name) && v.services.Indirect(r.Canary.Host) {
			err = v.confine(r.Canary, r.Baseline) // its Service may have changed since Gavel added it
		}
	case len(r.Destinations) >= maxItems:
		err = fault.Errorf(fault.CanaryNotFound,
			"%s has no room for the canary among its %d backends; remove one", r, maxItems)
	default:
		r.Canary, err = v.newCanary(r, r.Baseline)
	}
	return err
}

func (v *view) noBaseline() error {
	var seen []string
	for _, r := range v.rules {
		for i, b := range r.Destinations {
			if r.Split[i].Side == split.Other && b.Service != "" && v.services.Unseen(b.Service) &&
				!workload.Picks(v.target.Baseline) {
				return v.services.Untold(b.Service, object.Name(v.raw))
			}
			if !slices.Contains(seen, b.Host.Name) {
				seen = append(seen, b.Host.Name)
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
