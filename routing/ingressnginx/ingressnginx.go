// Package ingressnginx shifts the weight of a canary Ingress, by the annotations of ingress-nginx.
//
// A canary Ingress repeats a host and a path of a main Ingress, and names another Service. The controller attaches it
// to the main path's upstream, which is a Service and a port. So it divides the requests of every path to that upstream,
// and an upstream can have only one. Gavel never writes a main Ingress.
package ingressnginx

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

var classKind = routing.IngressKind.GroupVersion().WithKind("IngressClass")

// Description describes the router.
var Description = routing.Description{
	Name: "ingressNginx", Title: "ingress-nginx", Preset: "ingress-nginx", New: routing.FromJSON(New),
	Patches: []schema.GroupVersionKind{routing.IngressKind},
	Reads:   []schema.GroupVersionKind{classKind},
}

// Options has no Ingress to name, since the versions' Services tell which ones matter.
type Options struct {
	// Classes are those whose controller follows the annotations, where Gavel cannot tell.
	Classes []string
}

// New returns a router that is also a routing.Capable, Inspector and Sizer.
func New(target routing.Target, options Options) routing.Router { return router{target, options} }

type router struct {
	target  routing.Target
	options Options
}

func (r router) Read(ctx context.Context, objects routing.Reader) (routing.State, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return routing.State{}, err
	}
	if taken := v.takenOver(); taken != nil {
		written := []*unstructured.Unstructured{taken.raw}
		return routing.State{Weight: 100, Routes: []string{object.ID(taken.raw)}, Writer: object.Writer(written)}, nil
	}
	pairs, err := v.pairs()
	if err != nil {
		return routing.State{}, err
	}
	var state routing.State
	var written []*unstructured.Unstructured
	for _, c := range v.canaries {
		state.Weight = max(state.Weight, c.share().Percent())
		state.Routes, written = append(state.Routes, object.ID(c.raw)), append(written, c.raw)
	}
	for _, main := range v.leadingTo(split.Baseline) {
		state.Layout.Shifted = append(state.Layout.Shifted, main.raw.GetName())
	}
	state.Writer = object.Writer(written, weightKey)
	state.Baseline, state.Canary = v.backends(pairs)
	return state, nil
}

func (r router) Supports(t routing.Traffic) error {
	const shapes = routing.Fractions | routing.HeaderMatches
	if err := shapes.Supports(Description.Title, r.target, t); err != nil || !t.Matched {
		return err
	}
	_, err := matchAnnotations(r.target.Match)
	return err
}

func (r router) Changes(ctx context.Context, objects routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	if err := r.Supports(want); err != nil {
		return nil, err
	}
	v, err := r.load(ctx, objects)
	switch {
	case err != nil:
		return nil, object.Unread(err, want)
	case object.IsRollback(want):
		return v.withdraw()
	case want.Weight == 100 && v.takenOver() != nil:
		return nil, nil // the team has finished the promotion
	}
	changes, refusal := v.shift(want)
	// A canary Ingress that no longer fits may be taking another Service's requests.
	if refusal != nil && (r.target.Release() || r.target.Begun() && want.Weight < 100) {
		if changes, _ := v.withdraw(); len(changes) > 0 {
			return changes, nil // the refusal comes again once these are written
		}
	}
	return changes, refusal
}

func (r router) Serves(ctx context.Context, objects routing.Reader) (bool, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return false, err
	}
	for _, i := range slices.Concat(v.mains, v.rivals) {
		for _, p := range v.pathsTo(i, split.Baseline) {
			rival := v.rivalOn(p.upstream)
			if i.canary && i.share().Percent() > 0 || !i.canary && (rival == nil || rival.share().Percent() < 100) {
				return true, nil
			}
		}
	}
	return false, v.checkSeen()
}

func (r router) Capacity(ctx context.Context, objects routing.Reader) (routing.Capacity, error) {
	v, pairs, err := r.survey(ctx, objects)
	if err != nil {
		return routing.Capacity{}, err
	}
	var selectors []workload.Selectors
	for _, p := range pairs {
		selectors = append(selectors, v.services.Selectors(p.baseline.service, p.canary.service))
	}
	return workload.PooledCapacity(ctx, objects, r.target.Namespace, selectors)
}

// survey reads the pairs that shift, or refuses them.
func (r router) survey(ctx context.Context, objects routing.Reader) (*view, []pair, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return nil, nil, err
	}
	pairs, err := v.pairs()
	return v, pairs, err
}
