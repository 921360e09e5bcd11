package emissary

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// view is a namespace's Mappings at one moment.
type view struct {
	router
	mappings []mapping
	groups   []*group
	services workload.Services
	// hosts are those of every namespace in sight.
	hosts []unstructured.Unstructured
	// matched has the stored form of each Mapping that holds a match step. The view has them without it.
	matched map[*unstructured.Unstructured]*unstructured.Unstructured
}

func (r router) load(ctx context.Context, objects routing.Reader) (*view, error) {
	list, err := objects.List(ctx, routing.MappingKind, r.target.Namespace)
	if meta.IsNoMatchError(err) {
		return nil, object.NotInstalled(routing.MappingKind)
	} else if err != nil {
		return nil, fmt.Errorf("listing Mappings: %w", err)
	}
	v := &view{router: r, matched: map[*unstructured.Unstructured]*unstructured.Unstructured{}}
	if v.services, err = workload.ListServices(ctx, objects, r.target); err != nil {
		return nil, err
	}
	if v.hosts, err = listVisible(ctx, objects, hostKind, ""); err != nil {
		return nil, err
	}
	byKey := map[string]*group{}
	for i := range list {
		m := readMapping(unmatched(&list[i]))
		if m.raw != &list[i] {
			v.matched[m.raw] = &list[i]
		}
		if object.Bool(m.spec, "shadow") {
			continue
		}
		key := fmt.Sprintf("%q", m.traits(v.hosts))
		if byKey[key] == nil {
			byKey[key] = &group{}
			v.groups = append(v.groups, byKey[key])
		}
		byKey[key].mappings = append(byKey[key].mappings, m)
		v.mappings = append(v.mappings, m)
	}
	for _, g := range v.groups {
		g.weigh()
		for i, m := range g.mappings {
			g.split[i].Side = v.side(m)
		}
	}
	return v, nil
}

func (v *view) side(m mapping) split.Side {
	// Somebody may have pointed a named Mapping at the other version.
	switch baseline, canary := v.target.Baseline, v.target.Canary; m.raw.GetName() {
	case v.options.Mapping:
		holdsCanary := !workload.Picks(canary) && m.Service != "" && v.services.Holds(m.Service, canary.Name)
		if holdsCanary || ledTo(m, canary, baseline) {
			return split.Canary
		}
		return split.Baseline
	case v.options.CanaryMapping:
		if ledTo(m, baseline, canary) {
			return split.Baseline
		}
		return split.Canary
	}
	// A named Mapping's group needs no other sign that its Services are the target's.
	side := workload.Side(v.target, func(version routing.Version) bool {
		return v.services.Leads(m.Destination, version, v.options != Options{})
	})
	if side == split.Baseline && v.options.Mapping != "" || side == split.Canary && v.options.CanaryMapping != "" {
		return split.Other
	}
	return side
}

func (v *view) with(sides ...split.Side) []*group {
	return slices.DeleteFunc(slices.Clone(v.groups), func(g *group) bool {
		return slices.ContainsFunc(sides, func(side split.Side) bool { return !g.split.Has(side) })
	})
}

// shifts returns the groups that shift, at least one, or the reason why none can do so safely.
func (v *view) shifts() ([]*group, error) {
	for _, name := range []string{v.options.Mapping, v.options.CanaryMapping} {
		if name != "" && !slices.ContainsFunc(v.mappings, func(m mapping) bool { return m.raw.GetName() == name }) {
			return nil, fault.Errorf(fault.RouteMissing,
				"Mapping %s does not exist in namespace %s, or is a shadow; "+
					"create it, or correct its name under routing.emissary", name, v.target.Namespace)
		}
	}
	groups := v.with(split.Baseline, split.Canary)
	if len(groups) == 0 {
		return nil, v.noPair()
	}
	for _, g := range groups {
		if err := v.validate(g); err != nil {
			return nil, err
		}
	}
	return groups, v.checkStranded()
}

// stranded returns a group in which the canary has traffic and the baseline no Mapping, or nil.
// While the baseline has a Mapping elsewhere, a lone Mapping with no weight is the canary's own, such as a tester's.
func (v *view) stranded() *group {
	paired := len(v.with(split.Baseline, split.Canary)) > 0
	for _, g := range v.with(split.Canary) {
		canary := g.of(split.Canary)
		inScope := v.options.Mapping == "" || !paired // a named pair is the only one that shifts
		own := !canary.weighted() && len(v.with(split.Baseline)) > 0
		_, shifted := v.formerPair(g)
		if (shifted || inScope && !own) && !g.split.Has(split.Baseline) && g.split.Sum(split.Canary) > 0 {
			return g
		}
	}
	return nil
}

// checkStranded refuses a group that keeps its traffic on the canary whatever its weights are.
func (v *view) checkStranded() error {
	g := v.stranded()
	switch {
	case g == nil:
		return nil
	case len(v.with(split.Baseline)) > 0 && len(v.with(split.Baseline, split.Canary)) == 0:
		return v.noPair()
	}
	return fault.Errorf(fault.BaselineNotFound,
		"Mapping %s has traffic, and no Mapping beside it leads to %s, so there is nothing to return that to; "+
			"restore the baseline's Mapping",
		g.of(split.Canary).raw.GetName(), v.target.Baseline.Name)
}

func (v *view) validate(g *group) error {
	if err := g.checkAgreement(); err != nil {
		return err
	}
	name := g.of(split.Baseline).raw.GetName()
	if g.split.Count(split.Baseline) > 1 || g.split.Count(split.Canary) > 1 {
		return fault.Errorf(fault.AmbiguousDestination,
			"the group of Mapping %s has more than one Mapping each for %s and %s; name the two in routing.emissary",
			name, v.target.Baseline.Name, v.target.Canary.Name)
	}
	if g.split.Negative() || g.split.Total() > 100 || g.split.Sum(split.Other) >= 100 {
		return fault.Errorf(fault.InvalidWeights, "the weights in the group of Mapping %s are negative or in quotes, exceed 100, or leave the two versions nothing; correct them", name)
	}
	for i, m := range g.mappings {
		if g.split[i].Side == split.Other && !m.weighted() {
			return fault.Errorf(fault.InvalidWeights, "Mapping %s has no weight, so its share would change with the canary's; give it one", m.raw.GetName())
		}
	}
	return nil
}

func (v *view) baselineServes() bool {
	return slices.ContainsFunc(v.groups, func(g *group) bool { return g.split.Sum(split.Baseline) > 0 })
}

// checkSeen refuses a Mapping whose Service is out of sight, and so may be either version's.
func (v *view) checkSeen() error {
	for _, m := range v.mappings {
		service := m.Service
		if service != "" && service != v.target.Service && v.services.Unseen(service) && v.side(m) == split.Other {
			return v.services.Untold(service, object.Name(m.raw))
		}
	}
	return nil
}

func (v *view) noPair() error {
	baseline, canary := v.with(split.Baseline), v.with(split.Canary)
	if len(baseline) > 0 && len(canary) > 0 {
		return refuseApart(baseline[0].of(split.Baseline), canary[0].of(split.Canary), v.hosts)
	}
	if err := v.checkSeen(); err != nil {
		return err
	}
	if len(baseline) > 0 && !v.baselineServes() {
		return fault.Errorf(fault.BaselineNotFound,
			"Mapping %s of %s has no traffic; name the serving version in baseline.version",
			baseline[0].of(split.Baseline).raw.GetName(), v.target.Baseline.Name)
	}
	if len(baseline) > 0 {
		return fault.Errorf(fault.CanaryNotFound,
			"no Mapping leads to a Service that selects %s=%s; "+
				"copy Mapping %s with the canary's Service and weight 0, or set routing.emissary.canaryMapping",
			workload.Label(v.target), v.target.Canary.Name, baseline[0].of(split.Baseline).raw.GetName())
	}
	return fault.Errorf(fault.BaselineNotFound,
		"no Mapping in namespace %s leads to a Service of %s that selects %s=%s; "+
			"give each version a Service and a Mapping, or set routing.emissary.mapping",
		v.target.Namespace, v.target.Service, workload.Label(v.target), v.target.Baseline.Name)
}

// withdraw takes all traffic from the canary, in whatever is left of the groups.
// Once it has written all that it can, it refuses if the canary may still have some.
func (v *view) withdraw() ([]routing.Change, error) {
	if len(v.with(split.Canary)) == 0 {
		v.adoptOrphans()
	}
	changes, refusal := v.reclaim(0), v.checkStranded()
	for _, g := range v.with(split.Baseline, split.Canary) {
		changes = append(changes, g.changes(0)...)
		refusal = cmp.Or(refusal, g.checkAgreement())
	}
	return object.ChangesOr(changes, refusal)
}

// adoptOrphans counts as the canary's the Mappings beside the baseline's whose Service is gone.
// Nothing else can tell whose they were, and their requests fail.
func (v *view) adoptOrphans() {
	gone := func(m mapping) bool { return m.Service != "" && v.services.Missing(m.Service) }
	for _, g := range v.with(split.Baseline) {
		for i, m := range g.mappings {
			if g.split[i].Side == split.Other && gone(m) && !gone(g.of(split.Baseline)) {
				g.split[i].Side = split.Canary
			}
		}
	}
}
