// Package emissary shifts the weight between two Mappings of Emissary, formerly Ambassador.
//
// Mappings that match the same requests form a group. A weight is a percentage
// of the group's requests, and the Mappings without one share what is left.
package emissary

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// Description describes the router.
var Description = routing.Description{
	Name: "emissary", Title: "Emissary", Preset: "emissary", New: routing.FromJSON(New),
	Patches:    []schema.GroupVersionKind{routing.MappingKind},
	Reads:      []schema.GroupVersionKind{hostKind, moduleKind, consulResolverKind},
	PerVersion: []string{"mapping", "canaryMapping"},
}

// Options names the two Mappings. By default, every group in which each version has one shifts.
type Options struct {
	// Mapping is the baseline's. The default is the one whose Service selects the baseline.
	Mapping string
	// CanaryMapping defaults to the Mapping of the same group whose Service selects the canary.
	CanaryMapping string
}

// New returns a router that is also a routing.Capable, Inspector and Sizer.
func New(target routing.Target, options Options) routing.Router {
	return router{target: target, options: options}
}

type router struct {
	target  routing.Target
	options Options
}

func (r router) Read(ctx context.Context, objects routing.Reader) (routing.State, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return routing.State{}, err
	}
	groups, refusal := v.shifts()
	stranded := v.stranded()
	// A canary that still has weight 0, in a group that is not the baseline's,
	// is a fault of the set-up and no rewritten route.
	if refusal != nil && (stranded == nil || stranded.of(split.Canary).idle() && len(v.with(split.Baseline)) > 0) {
		return routing.State{}, refusal
	}
	in, err := readInstallation(ctx, objects, r.target.Namespace)
	if err != nil {
		return routing.State{}, err
	}
	if stranded != nil {
		canary := stranded.of(split.Canary)
		return routing.State{
			Weight: 100, Canary: in.backend(canary), Routes: []string{object.ID(canary.raw)},
			Writer: object.Writer([]*unstructured.Unstructured{canary.raw}, "weight"),
		}, nil
	}
	state := routing.State{
		Baseline: in.backend(groups[0].of(split.Baseline)), Canary: in.backend(groups[0].of(split.Canary)),
		Layout: layoutOf(groups),
	}
	var written []*unstructured.Unstructured
	for _, g := range groups {
		state.Weight = max(state.Weight, g.split.WholePercent())
		baseline, canary := g.of(split.Baseline).raw, g.of(split.Canary).raw
		state.Routes = append(state.Routes, object.ID(baseline), object.ID(canary))
		written = append(written, baseline, canary)
	}
	state.Writer = object.Writer(written, "weight")
	return state, nil
}

func (r router) Supports(t routing.Traffic) error {
	if t.Matched && len(r.target.Match) != 1 {
		return fault.Errorf(fault.StepUnsupported,
			"the canary has one Mapping, which can hold only one match; give each of the %d a step of its own", len(r.target.Match))
	}
	return header.Supports("Emissary", routing.Matches, r.target, t, "Mapping")
}

func (r router) Changes(ctx context.Context, objects routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	if err := r.Supports(want); err != nil {
		return nil, err
	}
	v, err := r.load(ctx, objects)
	if err != nil {
		return nil, object.Unread(err, want)
	}
	changes, err := v.changes(ctx, objects, want)
	if err != nil && !fault.Is(err) {
		return nil, err
	}
	return object.ChangesOr(v.asStored(changes), err)
}

func (v *view) changes(ctx context.Context, objects routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	switch {
	case want.Matched:
		changes, err := v.match(ctx, objects)
		if fault.Is(err) && v.stranded() != nil {
			changes, _ = v.changes(ctx, objects, routing.Traffic{})
		}
		return changes, err
	case v.target.Release():
		return v.steerCopy(want.Weight)
	case want.Weight == 0:
		return v.withdraw()
	}
	groups, err := v.shifts()
	if stranded := v.stranded(); stranded != nil {
		if _, shifted := v.formerPair(stranded); shifted && want.Weight == 100 {
			groups, err = v.with(split.Baseline, split.Canary), nil
		} else if changes := v.reclaim(want.Weight); len(changes) > 0 {
			return changes, nil
		}
	}
	if err != nil {
		return nil, err
	}
	var changes []routing.Change
	for _, g := range groups {
		changes = append(changes, g.changes(want.Weight)...)
	}
	return changes, nil
}

func (r router) Serves(ctx context.Context, objects routing.Reader) (bool, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return false, err
	}
	return v.baselineServes(), v.checkSeen()
}

func (r router) Capacity(ctx context.Context, objects routing.Reader) (routing.Capacity, error) {
	v, groups, err := r.survey(ctx, objects)
	if err != nil {
		return routing.Capacity{}, err
	}
	return workload.Capacity(ctx, objects, r.target.Namespace, v.selectors(groups[0]))
}

func (r router) Check(ctx context.Context, objects routing.Reader) ([]routing.Finding, error) {
	var report fault.Report
	v, groups, err := r.survey(ctx, objects)
	if report.Failed(err) {
		return report.Result()
	}
	for _, g := range groups {
		baseline, canary := g.of(split.Baseline), g.of(split.Canary)
		if !r.target.Release() { // it writes only its own Mappings
			report.Add(slices.Concat(object.CheckOwners(baseline.raw), object.CheckOwners(canary.raw))...)
		}
		report.Add(v.services.Check(baseline.Service, canary.Service)...)
		if pods, err := workload.FindPods(ctx, objects, r.target.Namespace, v.selectors(g)); !report.Failed(err) {
			report.Add(pods.CheckReady(r.target)...)
		}
		if baseline.groupedByLabels() && len(v.hosts) == 0 &&
			!maps.Equal(baseline.raw.GetLabels(), canary.raw.GetLabels()) {
			report.Add(fault.Warnf(fault.NotChecked,
				"Mappings %s and %s have no hostname and different labels, and Gavel sees no Host; "+
					"supply the Hosts, or give both the same labels",
				baseline.raw.GetName(), canary.raw.GetName()))
		}
	}
	if in, err := readInstallation(ctx, objects, r.target.Namespace); !report.Failed(err) {
		report.Failed(in.checkStats(groups, v.mappings))
	}
	return report.Result()
}

// survey reads the groups that shift, or refuses them.
func (r router) survey(ctx context.Context, objects routing.Reader) (*view, []*group, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return nil, nil, err
	}
	groups, err := v.shifts()
	return v, groups, err
}

func (v *view) selectors(g *group) workload.Selectors {
	return v.services.Selectors(g.of(split.Baseline).Service, g.of(split.Canary).Service)
}
