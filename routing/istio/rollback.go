package istio

import (
	"cmp"
	"slices"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/weighted"
)

// withdraw takes all traffic from the canary, on whatever is left of the routes.
func (v *view) withdraw() ([]routing.Change, error) {
	v.adoptOrphans()
	defer v.classify()
	routes := v.withdrawn()
	var changes []routing.Change
	refusal := v.blind()
	for _, d := range v.documents {
		after := d.raw.DeepCopy()
		for _, r := range routes {
			if r.document != d {
				continue
			}
			r.Pair(v.formerBaseline)
			if v.removeMirrors(r.fields(after), d.raw, r.Canary); r.Split.Has(split.Canary) {
				refusal = cmp.Or(r.SetWeights(v.target, weights, r.fields(after), 0), refusal)
			}
		}
		v.setAddedRoutes(after, nil)
		changes = append(changes, object.Changes(d.raw, after, true)...)
	}
	return object.ChangesOr(changes, refusal)
}

// blind returns a refusal if the canary may have traffic that Gavel can no longer tell from the baseline's.
func (v *view) blind() error {
	if i := slices.IndexFunc(v.faults, func(err error) bool { return fault.Has(err, fault.InvalidRoute) }); i >= 0 {
		return v.faults[i]
	}
	for _, r := range v.filter(func(r *route) bool { return !r.Split.Has(split.Baseline) && !r.Split.Has(split.Canary) }) {
		for i, d := range r.Destinations {
			if r.Split[i].Weight > 0 && d.Subset != "" && d.Service == v.target.Service && !v.reachable(d) && len(v.withdrawn()) == 0 {
				return fault.Errorf(fault.SubsetMissing, "no DestinationRule defines %s, so Gavel cannot tell which version it is; restore the rule", d)
			}
		}
	}
	return nil
}

// withdrawn returns the routes that a shift would change, or did before somebody edited them.
func (v *view) withdrawn() []*route {
	var groups [][]*route
	for _, name := range v.options.Routes {
		groups = append(groups, v.named(name))
	}
	if len(groups) == 0 || slices.ContainsFunc(groups, func(routes []*route) bool { return len(routes) == 0 }) {
		for _, root := range v.roots {
			groups = append(groups, v.under(root))
		}
	}
	var chosen []*route
	for _, routes := range groups {
		chosen = slices.Concat(chosen, weighted.Controlled(routes), weighted.Choose(routes))
	}
	return v.filter(func(r *route) bool { return slices.Contains(chosen, r) })
}

// adoptOrphans counts as the canary's the destinations whose subset or Service is gone, when the canary's is.
// Nothing else can tell whose they were, and their requests fail.
func (v *view) adoptOrphans() {
	if len(v.filter(func(r *route) bool { return r.Split.Has(split.Canary) })) > 0 {
		return
	}
	for _, r := range v.filter(func(r *route) bool { return r.Split.Has(split.Baseline) }) {
		baseline := r.Of(split.Baseline)
		canary, _, err := v.counterpart(baseline, v.target.Baseline, v.target.Canary)
		if err == nil && v.reachable(canary) || !v.reachable(baseline) {
			continue
		}
		for i, d := range r.Destinations {
			alike := d.Host.Namespace == baseline.Host.Namespace && (d.Host == baseline.Host) == (baseline.Subset != "")
			if r.Split[i].Side == split.Other && alike && !v.reachable(d) {
				r.Split[i].Side = split.Canary
			}
		}
	}
}

// reachable reports whether a destination's subset is defined or, if it has none, its Service may exist.
func (v *view) reachable(d destination) bool {
	if d.Subset != "" {
		return findSubset(v.rules, d.Host, d.Subset) != nil
	}
	return d.Service == "" || !v.services.Missing(d.Service)
}
