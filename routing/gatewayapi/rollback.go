package gatewayapi

import (
	"cmp"
	"slices"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// withdraw takes all traffic from the canary, on whatever is left of the routes.
// One that refuses does not hold the others back, and is reported once they are done.
func withdraw(views []*view) (all []routing.Change, refusal error) {
	for _, v := range views {
		changes, err := v.withdraw()
		all, refusal = append(all, changes...), cmp.Or(refusal, err)
	}
	if len(all) > 0 {
		return all, nil
	}
	return nil, refusal
}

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
	defer removeCookies(fields)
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
