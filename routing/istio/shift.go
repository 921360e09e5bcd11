package istio

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// weights has a limit that keeps the sum of a route's weights within the 32 bits that Envoy gives it.
var weights = split.List{Key: "route", Limit: 100_000_000}

// changes gives the canary the wanted traffic. A missing subset comes first and alone:
// a proxy that learns of the route before the subset answers 503.
func (v *view) changes(ctx context.Context, objects routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	shifts, err := v.shifts(ctx, objects)
	if err != nil {
		return nil, err
	}
	if (want.Mirror > 0 || want.Matched || v.target.Sticky(want)) && connectionsOnly(shifts) {
		return nil, fault.Errorf(fault.StepUnsupported, "%s carries connections, in which Istio sees no request to mirror, match or give a cookie; plan plain weights", shifts[0])
	}
	for _, s := range shifts {
		if err := v.checkMerged(ctx, objects, s, want); err != nil {
			return nil, err
		}
	}
	if changes := v.addSubsets(shifts); len(changes) > 0 {
		return changes, nil
	}
	var changes []routing.Change
	matched := !want.Matched
	for _, d := range v.documents {
		own := slices.DeleteFunc(slices.Clone(shifts), func(s *route) bool { return s.document != d })
		after, err := v.edit(d, own, want)
		if err != nil {
			return nil, err
		}
		matched = matched || slices.ContainsFunc(object.Items(after.Object, "spec", "http"), named(v.addedName(after)))
		lowers := slices.ContainsFunc(own, func(s *route) bool { return s.Split.Percent() > want.Weight })
		changes = append(changes, object.Changes(d.raw, after, lowers)...)
	}
	if !matched {
		return nil, header.Unmatchable(shifts[0].String())
	}
	return changes, nil
}

// edit returns a copy of a document in which its routes give the canary the wanted traffic.
func (v *view) edit(d *document, shifts []*route, want routing.Traffic) (*unstructured.Unstructured, error) {
	after := d.raw.DeepCopy()
	added := map[int][]object.Fields{}
	for _, s := range shifts {
		fields := s.fields(after)
		if err := s.SetWeights(v.target, weights, fields, want.Weight); err != nil {
			return nil, err
		}
		if !s.Split.Has(split.Canary) && !v.target.Release() {
			object.SetAdded(after, v.signature(after), v.target.Canary.Name, true)
		}
		if s.http == nil {
			continue
		}
		if err := v.setMirror(fields, s, want.Mirror); err != nil {
			return nil, err
		}
		var err error
		if added[s.index], err = v.addedRoutes(fields, s, want); err != nil {
			return nil, err
		}
	}
	v.setAddedRoutes(after, added)
	return after, nil
}
