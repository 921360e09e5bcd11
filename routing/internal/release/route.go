// Package release lets a router borrow a team's route for a release, and give it back as the team wrote it.
//
// The router sees only the route as the team wrote it, and works out every step from that. So an edit or a sync in
// mid-release is simply the new original, and no traffic for the canary means no trace of it.
package release

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// Format says how a kind of route holds its weighted destinations.
type Format struct {
	Target routing.Target
	// Rules returns a route's rules, without those of match steps. They are not copies.
	Rules func(route *unstructured.Unstructured) []object.Fields
	// Destinations, Matches and Mirrors are a rule's keys. Absent is the weight of a destination that has none.
	Destinations, Matches, Mirrors string
	Absent                         int64
	// Service names a destination's Service, if that is in the target's namespace. Redirect sets it.
	Service  func(destination object.Fields) string
	Redirect func(destination object.Fields, service string)
	// RemoveSteps takes the canary's mirrors and match rules out of a route.
	RemoveSteps func(route *unstructured.Unstructured)
}

// Route is one object that a release shifts.
type Route struct {
	format Format
	// Stored is what the cluster holds, and Original that without the canary.
	Stored, Original *unstructured.Unstructured
}

// Open works out what the team wrote.
func (f Format) Open(stored *unstructured.Unstructured) Route {
	original := stored.DeepCopy()
	f.RemoveSteps(original)
	records := takeRecords(original, f.Target.Service)
	shifted := f.Rules(stored)
	for i, rule := range f.Rules(original) {
		f.restore(rule, i, records)
		wasEmpty := func(r record) bool { return r.Empty && r.Matches == f.key(rule) }
		if rule[f.Mirrors] == nil && shifted[i][f.Mirrors] != nil && slices.ContainsFunc(records, wasEmpty) {
			rule[f.Mirrors] = []any{}
		}
	}
	return Route{f, stored, original}
}

// shares tells the sides by their Services alone.
func (f Format) shares(rule object.Fields) split.Split {
	var shares split.Split
	for _, destination := range object.Items(rule, f.Destinations) {
		share := split.Share{Weight: object.Weight(destination, "weight", f.Absent)}
		switch f.Service(destination) {
		case f.Target.Baseline.Destination.Host:
			share.Side = split.Baseline
		case f.Target.Canary.Destination.Host:
			share.Side = split.Canary
		}
		shares = append(shares, share)
	}
	return shares
}

// partner returns the baseline's destination that a canary's was split from, which is the nearest before it.
// Other subsets of the baseline's Service may be another Deployment's.
func partner(shares split.Split, canary int) int {
	for i := canary - 1; i >= 0; i-- {
		if shares[i].Side == split.Baseline {
			return i
		}
	}
	return shares.Index(split.Baseline)
}

// percent returns the most that the canary has of any rule's share.
func (f Format) percent(route *unstructured.Unstructured) (most float64) {
	for _, rule := range f.Rules(route) {
		shares := f.shares(rule)
		if i := shares.Index(split.Canary); i >= 0 && !shares.Has(split.Baseline) {
			most = 100
		} else if i >= 0 {
			pair := split.Split{shares[partner(shares, i)], {Side: split.Canary, Weight: shares.Sum(split.Canary)}}
			most = max(most, pair.Percent())
		}
	}
	return most
}

// Weight returns the canary's percentage as the cluster holds it.
func Weight(routes ...Route) (most float64) {
	for _, r := range routes {
		most = max(most, r.format.percent(r.Stored))
	}
	return most
}

// Shift gives the canary a percentage of the baseline's share in a rule as the team wrote it.
func Shift(list split.List, rule object.Fields, current split.Split, canary object.Fields, percent float64) {
	if percent == 0 {
		return
	}
	list.Shift(rule, current, nil, canary, percent)
	all := object.Items(rule, list.Key)
	last := len(all) - 1
	object.SetItems(rule, list.Key, slices.Insert(all[:last:last], current.Index(split.Baseline)+1, all[last]))
}

// Steer turns a router's changes to the originals into changes to what is stored.
// With no traffic, or when the router refuses, the routes go back to the originals.
func Steer(
	routes []Route, services workload.Services, want routing.Traffic, shift func() ([]routing.Change, error),
) ([]routing.Change, error) {
	var shifted []routing.Change
	var refusal error
	if !object.IsRollback(want) {
		if shifted, refusal = shift(); refusal != nil && !fault.Is(refusal) {
			return nil, refusal
		} else if refusal == nil {
			refusal = services.CheckCopy()
		}
	}
	var changes []routing.Change
	for _, r := range routes {
		after, withdraws := r.Original, !reflect.DeepEqual(r.Stored.Object["spec"], r.Original.Object["spec"])
		i := slices.IndexFunc(shifted, func(c routing.Change) bool { return c.Before == r.Original })
		if i >= 0 && refusal == nil {
			after, withdraws = shifted[i].After, r.format.percent(r.Stored) > want.Weight
			r.format.record(r.Original, after)
		}
		for _, change := range object.Changes(r.Stored, after, withdraws) {
			change.Unowned = after == r.Original || !routing.ArgoApplies(r.Stored)
			changes = append(changes, change)
		}
	}
	return object.ChangesOr(changes, refusal)
}

// CheckOwners is object.CheckOwners with the cures that suit a release, in which Git holds the route at rest.
func CheckOwners(target routing.Target, route *unstructured.Unstructured) []routing.Finding {
	findings := object.CheckOwners(route)
	if !target.Release() || len(findings) == 0 || findings[0].Code != fault.RouteSynced {
		return findings
	}
	if !object.ArgoTracks(route) {
		return nil // Flux puts the route back at its interval, and the rollout mends that
	}
	return []routing.Finding{fault.Warnf(fault.RouteSynced,
		"Argo CD syncs %s, and with selfHeal would undo each shift; give it ignoreDifferences with "+
			"managedFieldsManagers: [%s], and RespectIgnoreDifferences=true", object.Name(route), routing.FieldManager)}
}
