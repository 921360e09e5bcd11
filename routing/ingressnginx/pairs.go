package ingressnginx

import (
	"cmp"
	"slices"

	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// pair is an upstream of the baseline's, and the canary's that is attached to it.
type pair struct{ baseline, canary upstream }

// pairs returns what the weights divide, at least one, or the reason why they would not do so safely.
func (v *view) pairs() (pairs []pair, err error) {
	if err := v.checkBoth(); err != nil {
		return nil, err
	}
	for _, c := range v.canaries {
		if !v.followed[c.class] {
			return nil, notFollowed(c)
		}
		for _, p := range v.synced(c).paths {
			main, found := v.mainOf(p)
			switch {
			case !found:
				return nil, fault.Errorf(fault.SplitIgnored,
					"no main Ingress of its class has the path %s of %s, so ingress-nginx drops the canary; "+
						"give both the same host, path and pathType", p.location, c)
			case main == p.upstream: // a path that it only repeats
			case v.side(main) != split.Baseline || v.side(p.upstream) != split.Canary:
				return nil, fault.Errorf(fault.AmbiguousDestination,
					"the weight of %s would also move the requests for %s, from Service %s to Service %s; remove that path",
					c, p.location, main.service, p.service)
			case !slices.Contains(pairs, pair{main, p.upstream}):
				pairs = append(pairs, pair{main, p.upstream})
			}
		}
	}
	if len(pairs) == 0 {
		return nil, v.refuseMain(v.leadingTo(split.Canary)[0])
	}
	for _, p := range pairs {
		if mains := v.using(p.canary); len(mains) > 0 {
			return nil, v.refuseMain(mains[0])
		}
		if p.baseline.service != pairs[0].baseline.service {
			return nil, fault.Errorf(fault.AmbiguousDestination,
				"Services %s and %s both lead to %s, and the metrics can follow only one; send the Ingresses to the same",
				pairs[0].baseline.service, p.baseline.service, v.target.Baseline.Name)
		}
		if err := v.checkFree(p.baseline); err != nil {
			return nil, err
		}
	}
	return pairs, nil
}

// checkBoth refuses a namespace that lacks the baseline's main Ingress, or the canary's Ingress.
func (v *view) checkBoth() error {
	mains, target := v.leadingTo(split.Baseline), v.target
	switch {
	case len(mains) == 0 && target.Release():
		return workload.NoWayToDeployment(target, "every main Ingress", v.mainServices())
	case len(mains) == 0:
		return cmp.Or(v.checkSeen(), error(fault.Errorf(fault.BaselineNotFound,
			"no main Ingress leads to a Service that selects %s=%s (they lead to: %s); "+
				"point one at it, or set baseline.destination.host",
			workload.Label(target), target.Baseline.Name, printable.Series(v.mainServices()))))
	case len(v.canaries) == 0:
		return fault.Errorf(fault.CanaryNotFound,
			"no canary Ingress leads to a Service that selects %s=%s; copy %s with that Service and the annotation "+
				`%s: "true", or set canary.destination.host`,
			workload.Label(target), target.Canary.Name, mains[0], canaryKey)
	}
	return nil
}

func (v *view) mainServices() (names []string) {
	for _, main := range v.mains {
		for _, p := range main.paths {
			names = append(names, p.service)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// checkSeen refuses to say that the baseline is absent while a Service that may be its own is out of sight.
func (v *view) checkSeen() error {
	for _, name := range v.mainServices() {
		if v.services.Unseen(name) && !workload.Picks(v.target.Baseline) {
			return v.services.Untold(name, "an Ingress")
		}
	}
	return nil
}

// checkFree refuses an upstream whose requests a canary's weight would not govern.
func (v *view) checkFree(u upstream) error {
	for _, main := range v.using(u) {
		if main.sticky() {
			return fault.Errorf(fault.SplitIgnored,
				"%s has %s: cookie, so a weight would divide only new users, and the canary would keep its own after "+
					"a rollback; remove the annotation, or release with routing.replicas", main, affinityKey)
		}
	}
	switch rival := v.rivalOn(u); {
	case rival == nil:
		return nil
	case rival.raw.GetLabels()[copyLabel] != "":
		return fault.Waitf(fault.RouteShadowed,
			"%s of an earlier release is still the canary of Service %s; wait for it to go", rival, u.service)
	default:
		return fault.Errorf(fault.RouteShadowed,
			"%s is a canary of Service %s already, and ingress-nginx follows only one; delete it", rival, u.service)
	}
}

func (v *view) refuseMain(main *ingress) error {
	return fault.Errorf(fault.SplitIgnored,
		"%s is no canary and leads to %s too, so ingress-nginx may ignore the canary's weight; "+
			"give it a Service of its own, or remove it", main, v.target.Canary.Name)
}

func notFollowed(i *ingress) error {
	return fault.Errorf(fault.SplitIgnored,
		"%s has the class %q, whose controller Gavel does not know to follow the canary annotations; "+
			"if it does, list the class in routing.ingressNginx.classes", i, i.class)
}
