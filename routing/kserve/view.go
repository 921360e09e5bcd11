package kserve

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

const modeAnnotation = "serving.kserve.io/deploymentMode"

// view is an InferenceService at one moment.
type view struct {
	target routing.Target
	raw    *unstructured.Unstructured
	// standard says that the service runs without Knative, and so has no revisions.
	standard bool
	// component is the one that is being rolled out, and others are the rest.
	component
	others []component
}

func (r router) load(ctx context.Context, objects routing.Reader) (*view, error) {
	raw, err := object.Route(ctx, objects, kind, r.target.Namespace, r.name)
	if err != nil {
		return nil, err
	}
	mode := cmp.Or(object.String(raw.Object, "status", "deploymentMode"), raw.GetAnnotations()[modeAnnotation])
	v := &view{target: r.target, raw: raw, standard: mode != "" && mode != "Knative" && mode != "Serverless"}
	components := readComponents(raw)
	chosen := r.choose(components)
	v.component = components[chosen]
	v.others = slices.Delete(components, chosen, chosen+1)
	return v, nil
}

// choose finds the component whose revisions the versions are. With no versions, it is the first that has a new one.
func (r router) choose(components []component) int {
	baseline, canary := r.target.Baseline.Name, r.target.Canary.Name
	return max(0, slices.IndexFunc(components, func(c component) bool {
		if baseline == "" && canary == "" {
			return c.waiting()
		}
		return c.owns(r.name, baseline) || c.owns(r.name, canary)
	}))
}

func (v *view) all() []component { return append([]component{v.component}, v.others...) }

// replaced reports whether the newest revision is another than the canary.
func (v *view) replaced() bool { return v.created != "" && v.created != v.target.Canary.Name }

// unready reports whether the canary is the newest revision, but not ready.
func (v *view) unready() bool { return v.created == v.target.Canary.Name && v.ready != v.created }

// pinned reports whether the canary has all the traffic whatever the percentage is.
func (v *view) pinned() bool { return v.rolledOut == v.target.Canary.Name && v.previous == "" }

// validate refuses a service on which the percentage would not divide traffic between the two versions.
func (v *view) validate() error {
	name, baseline, canary := object.Name(v.raw), v.target.Baseline.Name, v.target.Canary.Name
	switch {
	case v.standard:
		return v.refuseStandard()
	case v.spec == nil:
		return fault.Errorf(fault.InvalidRoute, "%s has no spec.predictor; add one", name)
	case v.percent < 0 || v.percent > 100:
		return fault.Errorf(fault.InvalidWeights, "the %s of %s is no whole number from 0 to 100, or is in quotes; correct it", percentField, name)
	case v.replaced():
		return fault.Errorf(fault.CanaryReplaced, "the newest revision of %s is %s, and KServe can give canary traffic to no other; judge that one and not %s", name, v.created, canary)
	case v.created == "" || v.rolledOut == baseline || v.rolledOut == canary && v.previous == baseline || v.pinned():
		return nil
	}
	return fault.Errorf(fault.BaselineNotFound,
		"%s gives the rest of its traffic to %s, and not to %s; correct baseline.version, or leave the versions out",
		name, cmp.Or(v.rolledOut, "no revision"), baseline)
}

func (v *view) refuseStandard() error {
	return fault.Errorf(fault.SplitIgnored,
		"%s is not in Knative mode, and in Standard mode KServe ignores %s; "+
			"use spec.canary with routing.kserve.mode: Standard, or split between two InferenceServices, "+
			"as examples/kserve-standard shows",
		object.Name(v.raw), percentField)
}

func (v *view) refusePinned() error {
	return fault.Errorf(fault.BaselineNotFound,
		"%s has no earlier revision than %s to fall back on, so that one has all the traffic; "+
			"deploy another model with %s: 0",
		object.Name(v.raw), v.target.Canary.Name, v.field())
}

// validateOthers refuses a component whose latest revision went live unjudged.
// Only its owner knows whether that was with this canary, or long ago.
func (v *view) validateOthers() error {
	i := slices.IndexFunc(v.others, component.revertsAtZero)
	if i < 0 {
		return nil
	}
	c := v.others[i]
	return fault.Errorf(fault.FollowsLatest,
		"the %s of %s follows its latest revision, so %s went live unjudged and would outlast a rollback; "+
			"set %s: 0, which returns to %s, or pin %[3]s as docs/routers/kserve.md shows",
		c.name, object.Name(v.raw), c.rolledOut, c.field(), c.previous)
}

// withdraw sets an explicit 0, since removing the field would promote.
func (v *view) withdraw(ctx context.Context, objects routing.Reader) ([]routing.Change, error) {
	switch {
	case v.standard || v.spec == nil:
		return nil, nil
	case v.pinned() && v.percent == 0:
		if err := v.checkPrevious(ctx, objects); err != nil {
			return nil, err
		}
		return v.restOnBaseline(), nil
	case v.pinned() && !v.replaced():
		return nil, v.refusePinned()
	case v.percent == 0 && v.restsOnCanary():
		return v.restOnBaseline(), nil
	}
	return v.setPercent(0), nil
}

// restOnBaseline makes the baseline the revision to which KServe gives what the percentage leaves.
func (v *view) restOnBaseline() []routing.Change {
	after := v.raw.DeepCopy()
	object.Map(after.Object, "status", "components", v.name)[rolledOutField] = v.target.Baseline.Name
	return []routing.Change{{Before: v.raw, After: after, Withdraws: true, Status: true}}
}

// checkPrevious asks Knative about the baseline of a pinned promotion, which KServe no longer knows.
func (v *view) checkPrevious(ctx context.Context, objects routing.Reader) error {
	baseline := v.target.Baseline.Name
	revision, err := objects.Get(ctx, routing.RevisionKind, v.target.Namespace, baseline)
	switch {
	case object.Absent(err) || object.Hidden(err) || !v.owns(v.raw.GetName(), baseline):
		return v.refusePinned()
	case err != nil:
		return err
	}
	if why := object.Unmet(object.Map(revision.Object, "status"), "Ready"); why != "" {
		return fault.Errorf(fault.BaselineNotReady, "revision %s is not ready: %s; see its pods and events", baseline,
			why)
	}
	return nil
}

// restsOnCanary reports whether, at 0%, KServe would leave the traffic on a canary that has had all of it.
// KServe goes back by itself, but only one step, and only from the newest revision.
func (v *view) restsOnCanary() bool {
	baseline, canary := v.target.Baseline.Name, v.target.Canary.Name
	stays := v.rolledOut == canary && (v.previous == baseline || v.previous == canary)
	returns := v.rolledOut == v.created && v.previous == canary
	return v.replaced() && (stays || returns)
}

// setPercent also keeps the other components on the revisions that serve, so that their next ones get nothing.
func (v *view) setPercent(percent int64) []routing.Change {
	after := v.raw.DeepCopy()
	object.Ensure(after.Object, "spec", v.name)[percentField] = percent
	for _, c := range v.others {
		if !c.revertsAtZero() {
			object.Ensure(after.Object, "spec", c.name)[percentField] = int64(0)
		}
	}
	return object.Changes(v.raw, after, percent <= v.percent)
}

// pin keeps every component on the revision that it has rolled out. It first clears
// previousRolledoutRevision wherever KServe would otherwise return to that.
func (v *view) pin() []routing.Change {
	// A revision that has replaced the canary, or has gone live beside one that waits, must stay revocable.
	unjudged := v.waiting()
	if v.target.Canary.Name != "" {
		unjudged = v.replaced()
	}
	after := v.raw.DeepCopy()
	for _, c := range v.all() {
		if c.revertsAtZero() && !unjudged {
			delete(object.Map(after.Object, "status", "components", c.name), previousField)
		}
	}
	if !object.Equal(after.Object, v.raw.Object) {
		return []routing.Change{{Before: v.raw, After: after, Status: true}}
	}
	return v.setPercent(0)
}
