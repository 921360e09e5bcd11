package istio

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// counterpart returns a copy of one version's destination that leads to the other version, and how it was renamed.
func (v *view) counterpart(from destination, own, other routing.Version) (destination, *workload.Renaming, error) {
	fields := object.Copy(from.Fields)
	fields["weight"] = int64(0)
	if err := v.redirect(object.Ensure(fields, "destination"), from, own, other); err != nil {
		return destination{}, nil, err
	}
	to := v.read(fields, from.Home)
	renaming := &workload.Renaming{Target: v.target, From: own, To: other, FromAt: from, ToAt: to}
	if slices.Contains(slices.Collect(maps.Values(v.labelsFor(from, to, own.Name, other.Name))), from.Subset) {
		renaming.FromAt.Subset = "" // it is named after a pool that both versions have
	}
	renaming.Apply(object.Map(fields, "headers"))
	return v.read(fields, from.Home), renaming, nil
}

// redirect sets the host, subset and port of a copied destination.
func (v *view) redirect(to object.Fields, from destination, own, other routing.Version) error {
	pick := other.Destination
	switch {
	case workload.Picks(other):
		if pick.Host != "" {
			to["host"] = v.spell(pick.Host, from)
			delete(to, "subset")
		}
		if pick.Subset != "" {
			to["subset"] = pick.Subset
		}
	case from.Subset != "" && from.Service == v.target.Service:
		to["subset"] = v.twin(from, own.Name, other.Name)
	default:
		service, ok := v.services.Sibling(from.Host.Name, other.Name)
		if !ok {
			return fault.Errorf(fault.CanaryNotFound,
				"no one Service in namespace %s selects %s=%s as %s does its version; "+
					"create it, or set canary.destination",
				v.target.Namespace, workload.Label(v.target), other.Name, from.Host.Name)
		}
		to["host"] = sibling(from, service)
		delete(to, "subset")
	}
	port := pick.Port
	if host := workload.ParseHost(object.String(to, "host"), v.target.Namespace); port == 0 && host != from.Host {
		port = v.services.PortLike(from.Service, from.Port, host.Local(v.target.Namespace))
	}
	if port != 0 {
		to["port"] = object.Fields{"number": int64(port)}
	}
	return nil
}

// newCanary returns the destination that Gavel is to add beside the baseline's.
func (v *view) newCanary(r *route, baseline destination) (destination, error) {
	canary, renaming, err := v.counterpart(baseline, v.target.Baseline, v.target.Canary)
	if err != nil {
		return canary, err
	}
	fields := r.fields(r.Raw)
	err = cmp.Or(
		renaming.Doubt(baseline.String()),
		v.confine(canary, baseline),
		renaming.Shared(r.String(), object.Fields{"headers": fields["headers"], "rewrite": fields["rewrite"]}),
		v.services.CheckPort(canary.Host.Name, canary.Port),
	)
	if err != nil || !workload.Picks(v.target.Canary) && canary.Host == baseline.Host && !v.reachable(canary) {
		return canary, err // a subset that is yet to add will select the canary
	}
	switch v.side(canary, true) {
	case split.Baseline:
		return canary, fault.Errorf(fault.SameVersion,
			"the canary's destination, %s, also selects %s; make each of %[2]s and %s select its own pods",
			canary, v.target.Baseline.Name, v.target.Canary.Name)
	case split.Other:
		return canary, fault.Errorf(fault.CanaryNotFound,
			"the destination %s does not select %s; correct its labels, or set canary.destination",
			canary, v.target.Canary.Name)
	}
	return canary, nil
}

func (v *view) confine(d, beside destination) error {
	return v.services.Confine(spelling(d), spelling(beside))
}

// formerBaseline returns the baseline's destination beside a lone canary's, or an empty one if none can be made.
// It is the canary's like, or else leads where the baseline's requests went at the start.
func (v *view) formerBaseline(canary destination) destination {
	start, versions := v.target.Baseline.Backend, []routing.Version{v.target.Baseline}
	if start.Service != "" && !workload.Picks(v.target.Baseline) {
		recorded := v.target.Baseline
		recorded.Destination = routing.Destination{Host: start.Service, Port: start.Port}
		if start.Service == v.target.Service {
			host := workload.Host{Name: start.Service, Namespace: start.Namespace}
			recorded.Destination.Subset = v.subsetOf(host, recorded.Name)
		}
		versions = append(versions, recorded)
	}
	for _, version := range versions {
		d, renaming, err := v.counterpart(canary, v.target.Canary, version)
		if err != nil || renaming.Misleads() || v.side(d, true) != split.Baseline || !v.reachable(d) {
			continue
		}
		asAtStart := d.Backend() == start && workload.InCluster(spelling(d), spelling(canary))
		if asAtStart || v.confine(d, canary) == nil && v.services.CheckPort(d.Host.Name, d.Port) == nil {
			return d
		}
	}
	return destination{}
}
