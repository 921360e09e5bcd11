// Package istio shifts the weights of Istio VirtualServices, between subsets or separate Services.
//
// It reads objects through Istio's own types, and edits them as they were stored,
// so that fields which those types do not know survive.
package istio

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

var gatewayKind = routing.VirtualServiceKind.GroupVersion().WithKind("Gateway")

// Description describes the router.
var Description = routing.Description{
	Name: "istio", Title: "Istio", Preset: "istio", New: routing.FromJSON(New),
	Patches:      []schema.GroupVersionKind{routing.VirtualServiceKind, routing.DestinationRuleKind},
	Reads:        []schema.GroupVersionKind{gatewayKind, routing.MappingKind},
	AtLeastOneOf: []string{"virtualService", "virtualServices"},
}

// Options says where the split is.
type Options struct {
	// VirtualService and VirtualServices hold the split, themselves or through their delegates. They shift together.
	// One in another namespace is written NAMESPACE/NAME.
	VirtualService  string
	VirtualServices []string
	// Routes names the HTTP routes to shift. The default is every route that holds the versions.
	Routes []string
}

// New returns a router that is also a routing.Capable, Inspector, Sizer and Retirer.
func New(target routing.Target, options Options) routing.Router {
	if options.VirtualService != "" {
		options.VirtualServices = append([]string{options.VirtualService}, options.VirtualServices...)
	}
	return router{target: target, options: options}
}

type router struct {
	target  routing.Target
	options Options
}

func (r router) Read(ctx context.Context, objects routing.Reader) (routing.State, error) {
	v, shifts, err := r.survey(ctx, objects)
	if err != nil {
		return routing.State{}, err
	}
	state := weighted.StateOf(v.routes, shifts, len(v.options.Routes) > 0)
	state.Baseline, state.Canary = shifts[0].Baseline.Backend(), shifts[0].Canary.Backend()
	state.Connections, state.Weight = connectionsOnly(shifts), max(state.Weight, release.Weight(v.borrowed...))
	var written []*unstructured.Unstructured
	for _, s := range shifts {
		written = append(written, s.Raw)
	}
	state.Writer = object.Writer(written, protocols...)
	return state, nil
}

func (r router) Changes(ctx context.Context, objects routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	if err := r.Supports(want); err != nil {
		return nil, err
	}
	v, err := r.load(ctx, objects)
	if err != nil {
		return nil, err
	}
	shift := func() ([]routing.Change, error) { return v.changes(ctx, objects, want) }
	var changes []routing.Change
	if r.target.Release() {
		changes, err = release.Steer(v.borrowed, v.services, want, shift)
	} else {
		changes, err = weighted.Steer(r.target, want, v.withdrawn(), shift, v.withdraw)
	}
	return object.ChangesOr(changes, cmp.Or(err, v.unseen))
}

func (r router) Supports(t routing.Traffic) error {
	const shapes = routing.Fractions | routing.Mirrors | routing.Matches | routing.CookieAffinity
	return header.Supports("Istio", shapes, r.target, t, "destination")
}

func (r router) Serves(ctx context.Context, objects routing.Reader) (bool, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return false, err
	}
	_, err = v.choose(ctx, objects)
	return err == nil, fault.Except(err, fault.BaselineNotFound)
}

func (r router) Capacity(ctx context.Context, objects routing.Reader) (routing.Capacity, error) {
	v, shifts, err := r.survey(ctx, objects)
	if err != nil {
		return routing.Capacity{}, err
	}
	var routes []workload.Selectors
	for _, s := range shifts {
		routes = append(routes, v.selectors(s))
	}
	return workload.PooledCapacity(ctx, objects, r.target.Namespace, routes)
}

func (r router) Retire(ctx context.Context, objects routing.Reader, version string) ([]routing.Change, error) {
	r.target = workload.Retiring(r.target, version)
	v, err := r.load(ctx, objects)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(v.routes, func(route *route) bool { return route.Split.Sum(split.Canary) > 0 }) {
		return nil, nil
	}
	if changes := v.removeDestinations(); len(changes) > 0 {
		return changes, nil
	}
	return v.removeSubsets(ctx, objects)
}

// survey reads the routes that shift, or refuses them.
func (r router) survey(ctx context.Context, objects routing.Reader) (*view, []*route, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return nil, nil, err
	}
	shifts, err := v.shifts(ctx, objects)
	return v, shifts, err
}
