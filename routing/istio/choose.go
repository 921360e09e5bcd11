package istio

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/weighted"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

func connectionsOnly(shifts []*route) bool {
	return !slices.ContainsFunc(shifts, func(s *route) bool { return s.http != nil })
}

// shifts returns the routes that shift, at least one, or the reason why none can do so safely.
func (v *view) shifts(ctx context.Context, objects routing.Reader) ([]*route, error) {
	routes, err := v.choose(ctx, objects)
	for _, r := range routes {
		if err := v.pair(ctx, objects, r); err != nil {
			return nil, err
		}
	}
	return routes, err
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
		shifting := weighted.Choose(routes)
		if len(shifting) == 0 {
			return nil, v.noBaseline(routes[0].String(), routes)
		}
		chosen = append(chosen, shifting...)
	}
	for _, root := range v.roots {
		if len(v.options.Routes) > 0 {
			break
		}
		routes := v.under(root)
		shifting := weighted.Choose(routes)
		if len(shifting) == 0 {
			return nil, v.noBaseline(root.String(), routes)
		}
		chosen = append(chosen, shifting...)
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
			r.Role == weighted.Shifted && !v.target.Release() || r.Role == weighted.New && r.Split.Sum(split.Canary) > 0
	})
}

func (v *view) under(root *document) []*route {
	return v.filter(func(r *route) bool { return r.root == root })
}

// pair finds a route's two destinations.
func (v *view) pair(ctx context.Context, objects routing.Reader, s *route) error {
	if err := cmp.Or(v.checkOwn(s), s.CheckPair(v.target, "destination", "subset")); err != nil {
		return err
	}
	if s.Pair(v.formerBaseline); !s.Split.Has(split.Baseline) {
		return nil
	}
	present := s.Split.Has(split.Canary)
	var err error
	if !present || !v.reachable(s.Canary) {
		err = v.readCanaryPods(ctx, objects, s.Baseline)
	}
	switch {
	case err != nil:
	case !present:
		s.Canary, err = v.newCanary(s, s.Baseline)
	case object.Added(s.Raw, v.signature(s.Raw), v.target.Canary.Name) && v.services.Indirect(s.Canary.Host):
		err = v.confine(s.Canary, s.Baseline) // its Service may have changed since Gavel added it
	}
	if err == nil && v.canAddSubset(s) {
		err = v.checkNewSubset(s)
	}
	return err
}

// noBaseline says why no route of a place sends the baseline traffic.
func (v *view) noBaseline(place string, routes []*route) error {
	if len(v.foreign) > 0 {
		return v.refuseForeign(v.foreign[0])
	}
	baseline, cure := v.target.Baseline.Name, "correct spec.service and baseline.version, or set baseline.destination"
	var seen []string
	for _, r := range routes {
		for i, d := range r.Destinations {
			switch {
			case r.Split[i].Side == split.Baseline:
				cure = "its weight is 0, so name the version that serves in baseline.version"
			case r.Split[i].Side == split.Canary:
			case d.Service == v.target.Service && d.Subset == "":
				cure = "give the destination a subset that selects " + workload.Label(v.target) + "=" + baseline + ", as it now reaches every version"
			case d.Host.Name == v.target.Service+"."+v.target.Namespace:
				cure = "write the host in full, since Istio does not expand " + d.Host.Name
			case d.Service != "" && d.Subset == "" && v.services.Unseen(d.Service) && !workload.Picks(v.target.Baseline):
				return v.services.Untold(d.Service, place)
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
