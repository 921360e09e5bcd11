package gatewayapi

import (
	"cmp"
	"slices"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/weighted"
)

// withdraw takes all traffic from the canary, on whatever is left of the routes.
// One that refuses does not hold the others back, and is reported once they are done.
func withdraw(views []*view) (all []routing.Change, refusal error) {
	for _, v := range views {
		changes, err := v.withdraw()
		all, refusal = append(all, changes...), cmp.Or(refusal, err)
	}
	return object.ChangesOr(all, refusal)
}

func (v *view) withdraw() ([]routing.Change, error) {
	v.adoptOrphans()
	defer v.classify()
	after := v.raw.DeepCopy()
	chosen := slices.Concat(weighted.Controlled(v.rules), weighted.Choose(v.rules))
	var refusal error
	for _, r := range v.rules {
		if !slices.Contains(chosen, r) {
			continue
		}
		fields := r.fields(after)
		r.Pair(v.formerBaseline)
		if v.removeMirrors(fields, r.Canary); r.Split.Has(split.Canary) {
			refusal = cmp.Or(r.SetWeights(v.target, weights, fields, 0), refusal)
		}
		removeCookies(fields)
	}
	v.setMatchRules(after, nil)
	return object.Changes(v.raw, after, true), refusal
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
		baseline := r.Of(split.Baseline)
		canary, renaming := v.counterpart(baseline, v.target.Baseline, v.target.Canary)
		if renaming != nil && !v.missing(canary) || v.missing(baseline) {
			continue
		}
		for i, b := range r.Destinations {
			if r.Split[i].Side == split.Other && v.missing(b) {
				r.Split[i].Side = split.Canary
			}
		}
	}
}
