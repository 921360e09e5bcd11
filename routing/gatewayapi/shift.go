package gatewayapi

import (
	"slices"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/release"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// The API's limits: on a weight, and on the rules of a route and the backends of a rule.
const (
	maxWeight = 1_000_000
	maxItems  = 16
)

func (v *view) changes(want routing.Traffic) ([]routing.Change, error) {
	shifts, err := v.shifts()
	if err != nil {
		return nil, err
	}
	after, lowers := v.raw.DeepCopy(), false
	var matchRules []object.Fields
	for _, s := range shifts {
		fields := s.fields(after)
		lowers = lowers || s.Split.Percent() > want.Weight
		if err := v.setWeights(fields, s, want.Weight); err != nil {
			return nil, err
		}
		if !s.Split.Has(split.Canary) && !v.target.Release() {
			object.SetAdded(after, v.target.Service, v.target.Canary.Name, true)
		}
		v.removeMirrors(fields, s.canary)
		if want.Matched {
			if matchRule, err := v.matchRule(fields, s); err != nil {
				return nil, err
			} else if matchRule != nil {
				matchRules = append(matchRules, matchRule)
			}
		}
		if err := v.addMirror(fields, s, want.Mirror); err != nil {
			return nil, err
		}
	}
	if want.Matched && len(matchRules) == 0 {
		return nil, header.Unmatchable(object.Name(v.raw))
	}
	v.setMatchRules(after, matchRules)
	if len(matchRules) > 0 && len(object.Items(after.Object, "spec", "rules")) > maxItems {
		return nil, fault.Errorf(fault.StepUnsupported, "%s has no room for the rules of a match step, as it may hold only %d; split the route", object.Name(v.raw), maxItems)
	}
	return object.Changes(v.raw, after, lowers), nil
}

func (v *view) setWeights(fields object.Fields, s shift, percent float64) error {
	list := split.List{Key: "backendRefs", Limit: maxWeight}
	if v.target.Release() {
		release.Shift(list, fields, s.Split, s.canary.fields, percent)
	} else if !list.Shift(fields, s.Split, s.baseline.fields, s.canary.fields, percent) {
		return workload.BaselineGone(v.target, v.describe(s.rule))
	}
	return nil
}

// withdraw takes all traffic from the canary, on whatever is left of the route.
func (v *view) withdraw() ([]routing.Change, error) {
	v.adoptOrphans()
	defer v.classify()
	after := v.raw.DeepCopy()
	chosen := slices.Concat(split.Controlled(v.rules), split.Choose(v.rules))
	var refusal error
	for _, r := range v.rules {
		if !slices.Contains(chosen, r) {
			continue
		}
		if err := v.withdrawFrom(r, r.fields(after)); err != nil {
			refusal = err
		}
	}
	v.setMatchRules(after, nil)
	if changes := object.Changes(v.raw, after, true); len(changes) > 0 {
		return changes, nil
	}
	return nil, refusal
}

func (v *view) withdrawFrom(r *rule, fields object.Fields) error {
	if !r.Split.Has(split.Canary) {
		v.removeMirrors(fields, backend{})
		return nil
	}
	canary := r.backends[r.Split.Index(split.Canary)]
	v.removeMirrors(fields, canary)
	s := shift{rule: r, canary: canary}
	if !r.Split.Has(split.Baseline) {
		s.baseline = v.formerBaseline(canary)
	}
	return v.setWeights(fields, s, 0)
}

// adoptOrphans counts as the canary's the backends whose Service is gone, when the canary's is.
// Nothing else can tell whose they were, and their requests fail.
func (v *view) adoptOrphans() {
	if slices.ContainsFunc(v.rules, func(r *rule) bool { return r.Split.Has(split.Canary) }) {
		return
	}
	for _, r := range v.rules {
		if !r.Split.Has(split.Baseline) {
			continue
		}
		baseline := r.backends[r.Split.Index(split.Baseline)]
		canary, renaming := v.counterpart(baseline, v.target.Baseline, v.target.Canary)
		if renaming != nil && !v.missing(canary) || v.missing(baseline) {
			continue
		}
		for i, b := range r.backends {
			if r.Split[i].Side == split.Other && v.missing(b) {
				r.Split[i].Side = split.Canary
			}
		}
	}
}

func (v *view) missing(b backend) bool { return b.local && v.services.Missing(b.Service) }
