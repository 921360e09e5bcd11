package gatewayapi

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// counterpart returns a copy of one version's backend that leads to the other version, and how it was renamed.
// The renaming is nil if the other version has no Service.
func (v *view) counterpart(from backend, own, other routing.Version) (backend, *workload.Renaming) {
	fields, pick := object.Copy(from.Fields), other.Destination
	fields["weight"] = int64(0)
	if !workload.Picks(other) {
		var ok bool
		if fields["name"], ok = v.services.Sibling(from.Host.Name, other.Name); !ok {
			return backend{}, nil
		}
	}
	if pick.Host != "" {
		host, _ := workload.ParseAddress(pick.Host, v.target.Namespace)
		fields["name"] = host.Name
		if host.Namespace != from.Host.Namespace {
			fields["namespace"] = cmp.Or(host.Namespace, outside)
		}
	}
	if pool := slices.Contains(v.pools, object.String(fields, "name")); pool != refersToPool(fields) {
		return backend{}, nil // a Service's backend is no pattern for a pool's
	}
	to := v.readBackend(fields)
	if to.Port = cmp.Or(pick.Port, v.services.PortLike(from.Service, from.Port, to.Service)); to.Port != 0 {
		fields["port"] = int64(to.Port)
	}
	renaming := &workload.Renaming{Target: v.target, From: own, To: other, FromAt: from, ToAt: to}
	for _, filter := range object.Items(fields, "filters") {
		renaming.Apply(filter)
	}
	return v.readBackend(fields), renaming
}

// outside stands for the namespace of a host outside the cluster, which no backend has.
const outside = "-"

// newCanary returns the backend that Gavel is to add beside the baseline's.
func (v *view) newCanary(r *rule, baseline backend) (backend, error) {
	canary, renaming := v.counterpart(baseline, v.target.Baseline, v.target.Canary)
	if renaming != nil {
		original := fmt.Sprintf("backend %s in %s", baseline.Host.Name, r)
		shared := renaming.Shared(r.Title, object.Fields{"filters": r.fields(v.raw)["filters"]})
		if err := cmp.Or(renaming.Doubt(original), v.confine(canary, baseline), shared); err != nil {
			return canary, err
		}
		if v.side(canary, true) == split.Canary {
			return canary, v.services.CheckPort(canary.Host.Name, canary.Port)
		}
	}
	return canary, fault.Errorf(fault.CanaryNotFound,
		"%s has no backend for %s, and no one Service selects %s=%[2]s as %[4]s does its version; "+
			"create the Service, or add the backend with weight 0 and set canary.destination",
		r, v.target.Canary.Name, workload.Label(v.target), baseline.Host.Name)
}

func (v *view) confine(b, beside backend) error {
	switch kind := cmp.Or(object.String(b.Fields, "kind"), "Service"); {
	case b.Service != "":
		return v.services.Confine(b.Host.Name, beside.Service)
	case b.Host.Namespace == outside:
		return v.services.Foreign(b.Host.Name)
	default:
		return v.services.Foreign(fmt.Sprintf("%s %s/%s", kind, b.Host.Namespace, b.Host.Name))
	}
}

// formerBaseline returns the baseline's backend beside a lone canary's, or an empty one if none can be made.
// It is the canary's like, or else leads where the baseline's requests went at the start.
func (v *view) formerBaseline(canary backend) backend {
	start, versions := v.target.Baseline.Backend, []routing.Version{v.target.Baseline}
	if start.Service != "" && !workload.Picks(v.target.Baseline) {
		recorded := v.target.Baseline
		recorded.Destination = routing.Destination{Host: start.Service, Port: start.Port}
		versions = append(versions, recorded)
	}
	for _, version := range versions {
		b, renaming := v.counterpart(canary, v.target.Canary, version)
		if renaming == nil || renaming.Misleads() || v.side(b, true) != split.Baseline || v.missing(b) {
			continue
		}
		if b.Backend() == start || v.confine(b, canary) == nil && v.services.CheckPort(b.Host.Name, b.Port) == nil {
			return b
		}
	}
	return backend{}
}
