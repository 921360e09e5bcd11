package istio

import (
	"context"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// shift is a route that shifts, with its two destinations.
// Either may be yet to add, and a baseline that is gone is empty.
type shift struct {
	*route
	baseline, canary destination
}

// shifted returns a test of whether a route is among those that shift.
func shifted(shifts []shift) func(*route) bool {
	return func(r *route) bool { return slices.ContainsFunc(shifts, func(s shift) bool { return s.route == r }) }
}

func connectionsOnly(shifts []shift) bool {
	return !slices.ContainsFunc(shifts, func(s shift) bool { return s.http != nil })
}

// shifts returns the routes that shift, at least one, or the reason why none can do so safely.
func (v *view) shifts(ctx context.Context, objects routing.Reader) ([]shift, error) {
	routes, err := v.choose(ctx, objects)
	if err != nil {
		return nil, err
	}
	shifts := make([]shift, len(routes))
	for i, r := range routes {
		if shifts[i], err = v.pair(ctx, objects, r); err != nil {
			return nil, err
		}
	}
	return shifts, nil
}

func (v *view) choose(ctx context.Context, objects routing.Reader) ([]*route, error) {
	if len(v.faults) > 0 {
		return nil, v.faults[0]
	}
	for _, delegate := range v.foreign {
		if holds, _ := v.foreignHolds(ctx, objects, delegate); holds {
			return nil, v.refuseForeign(delegate)
		}
	}
	for _, r := range v.routes {
		if r.Split.Has(split.Baseline) && (r.Split.Negative() || r.Split.Total() == 0) {
			return nil, fault.Errorf(fault.InvalidWeights, "%s has weights that are negative, in quotes or all 0, which Istio rejects; correct them", r)
		}
	}
	var chosen []*route
	for _, name := range v.options.Routes {
		routes := v.named(name)
		if len(routes) == 0 {
			return nil, fault.Errorf(fault.RouteMissing, "there is no HTTP route named %q in %s; correct routing.istio.routes", name, strings.Join(v.options.VirtualServices, " or "))
		}
		if chosen = append(chosen, split.Choose(routes)...); len(split.Choose(routes)) == 0 {
			return nil, v.noBaseline(routes[0].String(), routes)
		}
	}
	for _, root := range v.roots {
		if len(v.options.Routes) > 0 {
			break
		}
		routes := v.under(root)
		if chosen = append(chosen, split.Choose(routes)...); len(split.Choose(routes)) == 0 {
			return nil, v.noBaseline(root.String(), routes)
		}
	}
	if len(chosen) == 0 {
		return nil, fault.Errorf(fault.RouteMissing, "no VirtualService is named; set routing.istio.virtualService")
	}
	return v.filter(func(r *route) bool { return slices.Contains(chosen, r) }), nil
}

func (v *view) filter(wanted func(*route) bool) []*route {
	return slices.DeleteFunc(slices.Clone(v.routes), func(r *route) bool { return !wanted(r) })
}

// named returns the routes of a name, and those that may have taken their place since the start.
func (v *view) named(name string) []*route {
	return v.filter(func(r *route) bool {
		return name != "" && (r.http.GetName() == name || r.parent.GetName() == name) ||
			r.Role == split.Shifted && !v.target.Release() || r.Role == split.New && r.Split.Sum(split.Canary) > 0
	})
}

func (v *view) under(root *document) []*route {
	return v.filter(func(r *route) bool { return r.root == root })
}

// pair finds a route's two destinations.
func (v *view) pair(ctx context.Context, objects routing.Reader, r *route) (shift, error) {
	if err := v.checkOwn(r); err != nil {
		return shift{}, err
	}
	if r.Stray != "" {
		return shift{}, v.services.Stray(r.String(), r.Stray)
	}
	if !r.Split.Has(split.Baseline) {
		canary := r.destinations[r.Split.Index(split.Canary)]
		return shift{route: r, baseline: v.formerBaseline(canary), canary: canary}, nil
	}
	s := shift{route: r, baseline: r.destinations[r.Split.Index(split.Baseline)]}
	names := v.target.Baseline.Name + " and " + v.target.Canary.Name
	switch {
	case r.Split.Count(split.Baseline) > 1 && v.target.Release():
		return s, workload.SeveralBaselines(v.target, r.String())
	case r.Split.Count(split.Baseline) > 1 && !r.Split.Has(split.Canary):
		return s, fault.Errorf(fault.SameVersion,
			"several destinations of %s select %s and none selects %s; "+
				"give the canary's pods and subset their own %s label, or set baseline.destination and "+
				"canary.destination",
			r, v.target.Baseline.Name, v.target.Canary.Name, workload.Label(v.target))
	case r.Split.Count(split.Baseline) > 1 || r.Split.Count(split.Canary) > 1:
		return s, fault.Errorf(fault.AmbiguousDestination, "%s has more than one destination each for %s; pick them with baseline.destination and canary.destination", r, names)
	}
	present := r.Split.Has(split.Canary)
	if present {
		s.canary = r.destinations[r.Split.Index(split.Canary)]
	}
	var err error
	if !present || !v.reachable(s.canary) {
		err = v.readCanaryPods(ctx, objects, s.baseline)
	}
	switch {
	case err != nil:
	case !present:
		s.canary, err = v.newCanary(r, s.baseline)
	case object.Added(r.document.raw, v.signature(r.document.raw), v.target.Canary.Name) && v.services.Indirect(s.canary.host):
		err = v.confine(s.canary, s.baseline) // its Service may have changed since Gavel added it
	}
	if err == nil && v.canAddSubset(s) {
		err = v.checkNewSubset(s)
	}
	return s, err
}

// noBaseline says why no route of a place sends the baseline traffic.
func (v *view) noBaseline(place string, routes []*route) error {
	if len(v.foreign) > 0 {
		return v.refuseForeign(v.foreign[0])
	}
	baseline, cure := v.target.Baseline.Name, "correct spec.service and baseline.version, or set baseline.destination"
	var seen []string
	for _, r := range routes {
		for i, d := range r.destinations {
			switch service := d.host.Local(v.target.Namespace); {
			case r.Split[i].Side == split.Baseline:
				cure = "its weight is 0, so name the version that serves in baseline.version"
			case r.Split[i].Side == split.Canary:
			case service == v.target.Service && d.subset == "":
				cure = "give the destination a subset that selects " + workload.Label(v.target) + "=" + baseline + ", as it now reaches every version"
			case d.host.Name == v.target.Service+"."+v.target.Namespace:
				cure = "write the host in full, since Istio does not expand " + d.host.Name
			case service != "" && d.subset == "" && v.services.Unseen(service) && !workload.Picks(v.target.Baseline):
				return v.services.Untold(service, place)
			}
			if !slices.Contains(seen, d.String()) {
				seen = append(seen, d.String())
			}
		}
	}
	if v.target.Release() {
		return workload.NoWayToDeployment(v.target, place, seen)
	}
	return fault.Errorf(fault.BaselineNotFound, "%s sends no traffic to version %s of %s (its destinations: %s); %s", place, baseline, v.target.Service, printable.Series(seen), cure)
}
