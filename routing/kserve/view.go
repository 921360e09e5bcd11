package kserve

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

const (
	percentField   = "canaryTrafficPercent"
	rolledOutField = "latestRolledoutRevision"
	previousField  = "previousRolledoutRevision"
)

// view is an InferenceService at one moment.
type view struct {
	router
	raw *unstructured.Unstructured
	// status is the predictor's.
	status object.Fields
	// standard says that the service runs without Knative, and so has no revisions.
	standard bool
	// percent is what the latest ready revision gets.
	percent int64
	// The revisions: the newest, the newest that is ready, and the last two that had all the traffic.
	created, ready, rolledOut, previous string
}

func (r router) load(ctx context.Context, objects routing.Reader) (*view, error) {
	raw, err := object.Route(ctx, objects, kind, r.target.Namespace, r.name)
	if err != nil {
		return nil, err
	}
	mode := cmp.Or(object.String(raw.Object, "status", "deploymentMode"), raw.GetAnnotations()["serving.kserve.io/deploymentMode"])
	status := object.Map(raw.Object, "status", "components", "predictor")
	ready := object.String(status, "latestReadyRevision")
	return &view{
		router: r, raw: raw, status: status,
		standard:  mode != "" && mode != "Knative" && mode != "Serverless",
		percent:   object.Weight(object.Map(raw.Object, "spec", "predictor"), percentField, 100),
		created:   cmp.Or(object.String(status, "latestCreatedRevision"), ready),
		ready:     ready,
		rolledOut: object.String(status, rolledOutField),
		previous:  object.String(status, previousField),
	}, nil
}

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
	case object.Map(v.raw.Object, "spec", "predictor") == nil:
		return fault.Errorf(fault.InvalidRoute, "%s has no spec.predictor; add one", name)
	case v.percent < 0 || v.percent > 100:
		return fault.Errorf(fault.InvalidWeights, "the %s of %s is no whole number from 0 to 100, or is in quotes; correct it", percentField, name)
	case v.replaced():
		return fault.Errorf(fault.CanaryReplaced, "the newest revision of %s is %s, and KServe can give canary traffic to no other; judge that one and not %s", name, v.created, canary)
	case v.created == "" || v.rolledOut == baseline || v.rolledOut == canary && v.previous == baseline || v.pinned():
		return nil
	}
	return fault.Errorf(fault.BaselineNotFound, "%s gives the rest of its traffic to %s, and not to %s; correct baseline.version, or leave the versions out", name, cmp.Or(v.rolledOut, "no revision"), baseline)
}

func (v *view) refuseStandard() error {
	return fault.Errorf(fault.SplitIgnored, "%s is not in Knative mode, and in Standard mode KServe ignores %s; run each model as an InferenceService of its own, and split between their Services with routing.istio or routing.gatewayAPI, as examples/kserve-standard shows",
		object.Name(v.raw), percentField)
}

// withdraw sets an explicit 0, since removing the field would promote.
func (v *view) withdraw() []routing.Change {
	if v.standard || object.Map(v.raw.Object, "spec", "predictor") == nil {
		return nil
	}
	if v.percent != 0 {
		return v.setPercent(0)
	}
	// After 100%, KServe returns to the previous revision by itself, but only while the canary is the newest.
	if v.rolledOut == v.target.Canary.Name && v.previous == v.target.Baseline.Name && v.replaced() {
		return v.setStatus(func(status object.Fields) { status[rolledOutField] = v.previous }, true)
	}
	return nil
}

func (v *view) setPercent(percent int64) []routing.Change {
	after := v.raw.DeepCopy()
	object.Ensure(after.Object, "spec", "predictor")[percentField] = percent
	return object.Changes(v.raw, after, percent < v.percent)
}

func (v *view) setStatus(edit func(status object.Fields), withdraws bool) []routing.Change {
	after := v.raw.DeepCopy()
	edit(object.Map(after.Object, "status", "components", "predictor"))
	return []routing.Change{{Before: v.raw, After: after, Withdraws: withdraws, Status: true}}
}
