// Package gatewayapi shifts the weights of a Gateway API HTTPRoute or GRPCRoute.
package gatewayapi

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/release"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

var (
	groupVersion  = schema.GroupVersion(gatewayv1.GroupVersion)
	httpRouteKind = groupVersion.WithKind("HTTPRoute")
	grpcRouteKind = groupVersion.WithKind("GRPCRoute")
)

// Description describes the router.
var Description = routing.Description{
	Name: "gatewayAPI", Title: "Gateway API", Preset: "istio", New: routing.FromJSON(New),
	Patches:      []schema.GroupVersionKind{httpRouteKind, grpcRouteKind},
	Reads:        []schema.GroupVersionKind{groupVersion.WithKind("Gateway")},
	ExactlyOneOf: []string{"httpRoute", "grpcRoute"},
}

// Options names the route that holds the split. Set HTTPRoute or GRPCRoute.
type Options struct {
	HTTPRoute, GRPCRoute string
	// HTTPRoutes and GRPCRoutes are further routes, for a release.
	HTTPRoutes, GRPCRoutes []string
}

// New returns a router that is also a routing.Capable, Inspector, Sizer and Retirer.
func New(target routing.Target, options Options) routing.Router {
	all := []router{{target, httpRouteKind, options.HTTPRoute}}
	if options.GRPCRoute != "" {
		all[0] = router{target, grpcRouteKind, options.GRPCRoute}
	}
	add := func(kind schema.GroupVersionKind, names []string) {
		for _, name := range names {
			if !slices.ContainsFunc(all, func(r router) bool { return r.kind == kind && r.name == name && name != "" }) {
				all = append(all, router{target, kind, name})
			}
		}
	}
	add(httpRouteKind, options.HTTPRoutes)
	add(grpcRouteKind, options.GRPCRoutes)
	if len(all) == 1 {
		return all[0]
	}
	return together{all[0], all}
}

type router struct {
	target routing.Target
	kind   schema.GroupVersionKind
	name   string
}

func (r router) Read(ctx context.Context, objects routing.Reader) (routing.State, error) {
	v, shifts, err := r.survey(ctx, objects)
	if err != nil {
		return routing.State{}, err
	}
	state := routing.State{
		Weight:   release.Weight(v.borrowed...),
		Pending:  v.pending(),
		Writer:   object.Writer([]*unstructured.Unstructured{v.raw}, "rules"),
		Baseline: shifts[0].baseline.Backend,
		Canary:   shifts[0].canary.Backend,
	}
	for _, s := range shifts {
		state.Weight = max(state.Weight, s.Split.Percent())
		state.Routes = append(state.Routes, v.id(s.rule))
		if r.target.Release() {
			anyPortUnless(&state, s.baseline.Port)
		}
	}
	state.Layout = split.LayoutOf(v.rules, shifted(shifts), func(r *rule) bool {
		return r.Split.Sum(split.Canary) > 0 || r.Stray != ""
	})
	return state, nil
}

func (r router) Changes(ctx context.Context, objects routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	if err := r.Supports(want); err != nil {
		return nil, err
	}
	v, err := r.load(ctx, objects)
	switch {
	case object.IsRollback(want) && fault.Has(err, fault.RouteMissing):
		return nil, nil
	case err != nil:
		return nil, err
	}
	shift := func() ([]routing.Change, error) { return v.changes(want) }
	if r.target.Release() {
		return release.Steer(v.borrowed, v.services, want, shift)
	}
	return split.Steer(r.target, want, split.Controlled(v.rules), shift, v.withdraw)
}

func (r router) Supports(t routing.Traffic) error {
	const shapes = routing.Fractions | routing.Mirrors | routing.HeaderMatches
	return header.Supports("Gateway API", shapes, r.target, t, "backend")
}

func (r router) Serves(ctx context.Context, objects routing.Reader) (bool, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return false, err
	}
	if len(split.Choose(v.rules)) > 0 {
		return true, nil
	}
	return false, fault.Except(v.noBaseline(), fault.BaselineNotFound)
}

func (r router) Capacity(ctx context.Context, objects routing.Reader) (routing.Capacity, error) {
	v, shifts, err := r.survey(ctx, objects)
	if err != nil {
		return routing.Capacity{}, err
	}
	var rules []workload.Selectors
	for _, s := range shifts {
		rules = append(rules, v.selectors(s))
	}
	return workload.PooledCapacity(ctx, objects, r.target.Namespace, rules)
}

func (r router) Retire(ctx context.Context, objects routing.Reader, version string) ([]routing.Change, error) {
	r.target = workload.Retiring(r.target, version)
	v, err := r.load(ctx, objects)
	if fault.Has(err, fault.RouteMissing) {
		return nil, nil
	}
	if err != nil || !object.Added(v.raw, r.target.Service, version) {
		return nil, err
	}
	after := v.raw.DeepCopy()
	for _, rule := range v.rules {
		if rule.Split.Sum(split.Canary) > 0 {
			return nil, nil
		}
		fields := rule.fields(after)
		object.SetItems(fields, "backendRefs", split.Without(object.Items(fields, "backendRefs"), rule.Split, split.Canary))
	}
	object.SetAdded(after, r.target.Service, version, false)
	return object.Changes(v.raw, after, false), nil
}

// survey reads the rules that shift, or refuses them.
func (r router) survey(ctx context.Context, objects routing.Reader) (*view, []shift, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return nil, nil, err
	}
	shifts, err := v.shifts()
	return v, shifts, err
}
