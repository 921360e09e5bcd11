package knative

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// view is a Service at one moment, and a copy of it to edit.
type view struct {
	router
	raw, after *unstructured.Unstructured
	status     object.Fields
	// entries are the copy's spec.traffic, and split their shares.
	entries []object.Fields
	split   split.Split
}

func (r router) load(ctx context.Context, objects routing.Reader) (*view, error) {
	raw, err := object.Route(ctx, objects, serviceKind, r.target.Namespace, r.name)
	if err != nil {
		return nil, err
	}
	v := &view{router: r, raw: raw, after: raw.DeepCopy(), status: object.Map(raw.Object, "status")}
	if v.entries = object.Items(v.after.Object, "spec", "traffic"); len(v.entries) == 0 {
		v.entries = []object.Fields{{"latestRevision": true, "percent": int64(100)}} // Knative's default
	}
	for _, entry := range v.entries {
		share := split.Share{Weight: object.Weight(entry, "percent", 0)}
		switch name := v.revision(entry); {
		case floats(entry) && share.Weight == 0: // a tag for trying out the latest revision
		case name == r.target.Baseline.Name:
			share.Side = split.Baseline
		case name == r.target.Canary.Name:
			share.Side = split.Canary
		}
		v.split = append(v.split, share)
	}
	return v, nil
}

// floats reports whether an entry follows the latest ready revision.
func floats(entry object.Fields) bool { return object.String(entry, "revisionName") == "" }

// revision returns the one that an entry leads to. With no status to tell, the latest is taken for the baseline.
func (v *view) revision(entry object.Fields) string {
	return cmp.Or(object.String(entry, "revisionName"), v.latest(), v.target.Baseline.Name)
}

func (v *view) latest() string { return object.String(v.status, "latestReadyRevisionName") }

// starting returns the newest revision while it is neither ready nor failed.
func (v *view) starting() string {
	created := object.String(v.status, "latestCreatedRevisionName")
	if created == v.latest() || object.String(object.Condition(v.status, "ConfigurationsReady"), "status") == "False" {
		return ""
	}
	return created
}

// checkHeld reports traffic that passes to each new revision.
func (v *view) checkHeld() error {
	const message = "the traffic of Knative %s follows the latest revision, so %s %s unjudged; pin it with revisionName"
	switch name, canary := object.Name(v.raw), v.target.Canary.Name; {
	case !v.followsLatest():
		return nil
	case v.starting() != "":
		// The controller pins the route in time.
		return fault.Waitf(fault.FollowsLatest, message, name, v.starting(), "would serve")
	case v.latest() == canary:
		// If that is all the traffic, the rollout is refused as well. If not, its first write pins the route.
		return fault.Warnf(fault.FollowsLatest, message, name, canary, "serves")
	default:
		return fault.Errorf(fault.FollowsLatest, message, name, canary, "would serve")
	}
}

func (v *view) followsLatest() bool {
	return slices.ContainsFunc(v.entries, func(entry object.Fields) bool { return floats(entry) && object.Weight(entry, "percent", 0) > 0 })
}

func (v *view) validate() error {
	if v.split.Negative() || v.split.Total() != 100 {
		return fault.Errorf(fault.InvalidWeights, "the traffic of Knative %s is not whole numbers, without quotes, that add up to 100; correct it", object.Name(v.raw))
	}
	if v.split.Pair() == 0 {
		var names []string
		for _, entry := range v.entries {
			names = append(names, v.revision(entry))
		}
		return fault.Errorf(fault.BaselineNotFound, "Knative %s sends no traffic to revision %s (its revisions: %s); correct baseline.version, or leave the versions out",
			object.Name(v.raw), v.target.Baseline.Name, printable.Series(names))
	}
	return nil
}

// pin names the revision in every entry that has traffic.
func (v *view) pin() {
	for i, entry := range v.entries {
		if floats(entry) && v.split[i].Weight > 0 {
			entry["revisionName"], entry["latestRevision"] = v.revision(entry), false
		}
	}
}

// shift pins the route, and gives the canary a percentage of the two revisions' traffic.
func (v *view) shift(percent float64) {
	v.pin()
	if !v.split.Has(split.Baseline) {
		v.add(v.target.Baseline.Name, split.Baseline)
	}
	if !v.split.Has(split.Canary) {
		v.add(v.target.Canary.Name, split.Canary)
	}
	for i, share := range v.split.Round(percent) {
		if share != v.split[i] {
			v.entries[i]["percent"] = share.Weight
		}
	}
}

func (v *view) add(revision string, side split.Side) {
	v.entries = append(v.entries, object.Fields{"revisionName": revision, "latestRevision": false, "percent": int64(0)})
	v.split = append(v.split, split.Share{Side: side})
	object.SetAdded(v.after, v.name, revision, true)
}

// withdraw leaves the canary at an explicit 0. It removes the entries of a canary that is gone or has failed,
// because Knative keeps to the old traffic for as long as any entry names such a revision.
func (v *view) withdraw(ctx context.Context, objects routing.Reader) ([]routing.Change, error) {
	if v.split.Pair() == 0 {
		return nil, nil
	}
	live := v.split.Sum(split.Canary) > 0
	canaryBlocks, err := v.checkReturn(ctx, objects)
	if live && err != nil {
		return nil, err
	}
	v.shift(0)
	if canaryBlocks {
		v.entries = split.Without(v.entries, v.split, split.Canary)
		object.SetAdded(v.after, v.name, v.target.Canary.Name, false)
	}
	return v.changes(live), nil
}

// checkReturn refuses to return traffic to a baseline that has none and no longer exists:
// Knative would keep the old route.
// It also reports whether the canary is gone or has failed.
func (v *view) checkReturn(ctx context.Context, objects routing.Reader) (canaryBlocks bool, err error) {
	baseline := v.readRevision(ctx, objects, v.target.Baseline.Name)
	canary := v.readRevision(ctx, objects, v.target.Canary.Name)
	if v.split.Sum(split.Baseline) == 0 && baseline.missing && canary.exists {
		err = v.baselineGone()
	}
	return canary.failed || canary.missing && baseline.exists, err
}

func (v *view) changes(withdraws bool) []routing.Change {
	object.SetItems(object.Ensure(v.after.Object, "spec"), "traffic", v.entries)
	return object.Changes(v.raw, v.after, withdraws)
}

func (v *view) pending() string {
	why := object.Unmet(v.status, "RoutesReady")
	if observed, ok := object.Int(v.status, "observedGeneration"); ok && observed < v.raw.GetGeneration() {
		why = "it has not seen the last change yet"
	}
	if why == "" {
		return ""
	}
	return "Knative has not routed " + object.Name(v.raw) + ": " + why
}
