// Package gatewayapi shifts the weights of Gateway API routes.
package gatewayapi

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/release"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/weighted"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

var routeKinds = []schema.GroupVersionKind{
	routing.HTTPRouteKind, routing.GRPCRouteKind, routing.TCPRouteKind, routing.TLSRouteKind,
}

// Description describes the router.
var Description = routing.Description{
	Name: "gatewayAPI", Title: "Gateway API", Preset: "istio", New: routing.FromJSON(New),
	Patches: routeKinds,
	Reads:   []schema.GroupVersionKind{routing.GatewayKind, routing.PoolKind},
	AtLeastOneOf: []string{
		"httpRoute", "grpcRoute", "tcpRoute", "tlsRoute", "httpRoutes", "grpcRoutes", "tcpRoutes", "tlsRoutes",
	},
}

// Options names the routes that shift together, at least one.
type Options struct {
	HTTPRoute, GRPCRoute, TCPRoute, TLSRoute     string
	HTTPRoutes, GRPCRoutes, TCPRoutes, TLSRoutes []string
	// Rules names the rules to shift. The default is every rule that holds the versions.
	Rules []string
}

// New returns a router that is also a routing.Capable, Inspector, Sizer and Retirer.
func New(target routing.Target, o Options) routing.Router {
	r := router{target: target, ruleNames: o.Rules}
	add := func(kind schema.GroupVersionKind, names ...string) {
		for _, name := range names {
			if next := (route{kind, name}); name != "" && !slices.Contains(r.routes, next) {
				r.routes = append(r.routes, next)
			}
		}
	}
	for i, name := range []string{o.HTTPRoute, o.GRPCRoute, o.TCPRoute, o.TLSRoute} {
		add(routeKinds[i], name)
	}
	for i, names := range [][]string{o.HTTPRoutes, o.GRPCRoutes, o.TCPRoutes, o.TLSRoutes} {
		add(routeKinds[i], names...)
	}
	return r
}

type router struct {
	target    routing.Target
	routes    []route
	ruleNames []string
}

// route names one object.
type route struct {
	kind schema.GroupVersionKind
	name string
}

func (r route) carriesRequests() bool {
	return r.kind == routing.HTTPRouteKind || r.kind == routing.GRPCRouteKind
}

// shapes returns what a kind of route can express. A gRPC call has a path, and its client keeps no cookies.
func (r route) shapes() routing.Shapes {
	switch r.kind {
	case routing.HTTPRouteKind:
		return routing.Fractions | routing.Mirrors | routing.Matches | routing.CookieAffinity
	case routing.GRPCRouteKind:
		return routing.Fractions | routing.Mirrors | routing.HeaderMatches | routing.PathMatches
	}
	return routing.Fractions
}

func (r router) Read(ctx context.Context, objects routing.Reader) (routing.State, error) {
	views, err := r.survey(ctx, objects)
	if err != nil {
		return routing.State{}, err
	}
	first, least := views[0].shifts[0], 101.0
	state := routing.State{
		Baseline: first.Baseline.Backend(), Canary: first.Canary.Backend(),
		Connections: !slices.ContainsFunc(r.routes, route.carriesRequests),
	}
	for _, v := range views {
		own := weighted.StateOf(v.rules, v.shifts, false)
		weight := max(own.Weight, release.Weight(v.borrowed...))
		for _, s := range v.shifts {
			// The metrics read all of the Services' ports, or the canary's requests on another would go unjudged.
			if s.Baseline.Port != first.Baseline.Port && first.Baseline.Host.Name != first.Canary.Host.Name {
				state.Baseline.Port, state.Canary.Port = 0, 0
			}
		}
		// A route that somebody has put back has the lower weight, and its writer is the one to name.
		if weight < least {
			least, state.Writer = weight, object.Writer([]*unstructured.Unstructured{v.raw}, "rules")
		}
		state.Weight, state.Pending = max(state.Weight, weight), cmp.Or(state.Pending, v.pending())
		state.Routes = append(state.Routes, own.Routes...)
		state.Layout.Shifted = append(state.Layout.Shifted, own.Layout.Shifted...)
		state.Layout.Kept = append(state.Layout.Kept, own.Layout.Kept...)
	}
	return state, nil
}

// Changes shifts all routes or none. It takes traffic from the canary on every route that it can read.
func (r router) Changes(ctx context.Context, objects routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	if err := r.Supports(want); err != nil {
		return nil, err
	}
	views, unread := r.load(ctx, objects)
	shift := func() ([]routing.Change, error) {
		if err := cmp.Or(unread, r.choose(views)); err != nil {
			return nil, err
		}
		return r.shift(ctx, objects, views, want)
	}
	var borrowed []release.Route
	var controlled []*rule
	for _, v := range views {
		borrowed, controlled = append(borrowed, v.borrowed...), append(controlled, weighted.Controlled(v.rules)...)
	}
	var changes []routing.Change
	var err error
	if len(borrowed) > 0 {
		changes, err = release.Steer(borrowed, views[0].services, want, shift)
	} else {
		withdrawAll := func() ([]routing.Change, error) { return withdraw(views) }
		changes, err = weighted.Steer(r.target, want, controlled, shift, withdrawAll)
	}
	return object.ChangesOr(changes, cmp.Or(err, fault.Except(unread, fault.RouteMissing)))
}

// Supports lets a mirror or a match pass over the routes that cannot express it, where the canary then gets nothing.
// A user's version must hold on every route.
func (r router) Supports(t routing.Traffic) (refusal error) {
	for _, route := range r.routes {
		switch err := route.supports(r.target, t); {
		case err == nil && t.Weight == 0:
			return nil
		case refusal == nil:
			refusal = err
		}
	}
	return refusal
}

func (r route) supports(target routing.Target, t routing.Traffic) error {
	return header.Supports(r.kind.Kind, r.shapes(), target, t, "backend")
}

func (r router) Serves(ctx context.Context, objects routing.Reader) (bool, error) {
	views, err := r.load(ctx, objects)
	if err != nil {
		return false, err
	}
	for _, v := range views {
		if slices.ContainsFunc(weighted.Choose(v.rules), func(r *rule) bool { return r.Split.Has(split.Baseline) }) {
			return true, nil
		}
		err = cmp.Or(err, fault.Except(v.noBaseline(), fault.BaselineNotFound))
	}
	return false, err
}

func (r router) Capacity(ctx context.Context, objects routing.Reader) (routing.Capacity, error) {
	views, err := r.survey(ctx, objects)
	if err != nil {
		return routing.Capacity{}, err
	}
	var rules []workload.Selectors
	for _, v := range views {
		for _, s := range v.shifts {
			rules = append(rules, v.services.Selectors(s.Baseline.Service, s.Canary.Service))
		}
	}
	return workload.PooledCapacity(ctx, objects, r.target.Namespace, rules)
}

func (r router) Retire(ctx context.Context, objects routing.Reader, version string) (changes []routing.Change, err error) {
	r.target = workload.Retiring(r.target, version)
	views, err := r.load(ctx, objects)
	if err = fault.Except(err, fault.RouteMissing); err != nil {
		return nil, err
	}
	for _, v := range views {
		serves := slices.ContainsFunc(v.rules, func(r *rule) bool { return r.Split.Sum(split.Canary) > 0 })
		if serves || !object.Added(v.raw, r.target.Service, version) {
			continue
		}
		after := v.raw.DeepCopy()
		for _, rule := range v.rules {
			fields := rule.fields(after)
			object.SetItems(fields, "backendRefs", split.Without(object.Items(fields, "backendRefs"), rule.Split, split.Canary))
		}
		object.SetAdded(after, r.target.Service, version, false)
		changes = append(changes, object.Changes(v.raw, after, false)...)
	}
	return changes, nil
}

// load returns the routes that can be read, and why another cannot. A failure outranks an absence.
func (r router) load(ctx context.Context, objects routing.Reader) (views []*view, unread error) {
	if len(r.routes) == 0 {
		return nil, fault.Errorf(fault.RouteMissing, "routing.gatewayAPI names no route; set httpRoute")
	}
	for _, route := range r.routes {
		raw, err := object.Route(ctx, objects, route.kind, r.target.Namespace, route.name)
		var v *view
		if err == nil {
			v, err = r.open(ctx, objects, route, raw)
		}
		if err == nil {
			views = append(views, v)
		} else if unread == nil || !fault.Is(err) {
			unread = err
		}
	}
	return views, unread
}

// choose finds the rules that shift in each route, or refuses them.
func (r router) choose(views []*view) (err error) {
	for _, name := range r.ruleNames {
		has := func(v *view) bool { return slices.ContainsFunc(v.rules, func(r *rule) bool { return r.name == name }) }
		if !r.target.Begun() && !slices.ContainsFunc(views, has) {
			return fault.Errorf(fault.RouteMissing,
				"none of the routes has a rule named %q; name the rule, or correct routing.gatewayAPI.rules", name)
		}
	}
	for _, v := range views {
		if v.shifts, err = v.findShifts(); err != nil {
			return err
		}
	}
	return nil
}

// survey reads the routes with the rules that shift, or refuses them.
func (r router) survey(ctx context.Context, objects routing.Reader) ([]*view, error) {
	views, err := r.load(ctx, objects)
	if err != nil {
		return nil, err
	}
	return views, r.choose(views)
}
