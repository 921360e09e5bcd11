// Package kserve shifts the canary traffic of a KServe InferenceService's predictor, in Knative mode.
//
// KServe gives canaryTrafficPercent to the latest ready revision, whichever that is, and the rest to
// the last one that was fully rolled out. With the field unset, the latest gets everything.
package kserve

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

var kind = schema.GroupVersionKind{Group: "serving.kserve.io", Version: "v1beta1", Kind: "InferenceService"}

// Options says where the split is.
type Options struct {
	// InferenceService defaults to the target's service.
	InferenceService string
}

// New returns a router whose versions are revisions. It is also a routing.Resolver and a routing.Pinner.
// It is no routing.Sizer, since a revision without traffic may have no pods until requests come.
func New(target routing.Target, options Options) routing.Router {
	return router{target: target, name: cmp.Or(options.InferenceService, target.Service)}
}

type router struct {
	target routing.Target
	name   string
}

func (r router) Read(ctx context.Context, objects routing.Reader) (routing.State, error) {
	v, err := r.load(ctx, objects)
	if err == nil {
		err = v.validate()
	}
	if err != nil {
		return routing.State{}, err
	}
	state := routing.State{
		Weight:   int(v.percent),
		Pending:  v.pending(),
		Writer:   object.Writer([]*unstructured.Unstructured{v.raw}, percentField),
		Routes:   []string{object.ID(v.raw)},
		Baseline: routing.Backend{Service: r.target.Baseline.Name, Namespace: r.target.Namespace},
		Canary:   routing.Backend{Service: r.target.Canary.Name, Namespace: r.target.Namespace},
	}
	if v.pinned() {
		state.Weight = 100
	} else if v.unready() {
		state.Weight = 0
	}
	return state, nil
}

func (r router) Changes(ctx context.Context, objects routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	if err := object.WeightOnly("KServe", want); err != nil {
		return nil, err
	}
	v, err := r.load(ctx, objects)
	switch {
	case want.Weight == 0 && fault.Has(err, fault.RouteMissing):
		return nil, nil
	case err != nil:
		return nil, err
	case want.Weight == 0:
		return v.withdraw(), nil
	case want.Weight == 100 && v.percent == 0 && v.pinned():
		return nil, nil
	case v.replaced() && v.percent > 0 && !v.standard:
		return v.setPercent(0), nil // the canary's share is passing to a revision that nobody has judged
	}
	if err := v.validate(); err != nil {
		return nil, err
	}
	return v.setPercent(int64(want.Weight)), nil
}

func (r router) Versions(ctx context.Context, objects routing.Reader) (serving, latest string, err error) {
	v, err := r.load(ctx, objects)
	switch {
	case err != nil:
		return "", "", err
	case v.standard:
		return "", "", v.refuseStandard()
	case v.ready == "" || v.rolledOut == "":
		return "", "", fault.Waitf(fault.CanaryNotReady, "%s has rolled out no revision yet; wait for one", object.Name(v.raw))
	case v.created != v.ready:
		return "", "", fault.Waitf(fault.CanaryNotReady, "the newest revision of %s, %s, is not ready; see its pods and events", object.Name(v.raw), v.created)
	}
	return v.rolledOut, v.ready, nil
}

// Pin sets canaryTrafficPercent to 0 behind a promoted revision, so that the next one starts with no traffic.
//
// KServe takes a drop from 100 for a rollback, and returns to previousRolledoutRevision.
// Pin therefore first clears that field of the status.
func (r router) Pin(ctx context.Context, objects routing.Reader) ([]routing.Change, error) {
	v, err := r.load(ctx, objects)
	switch {
	case fault.Has(err, fault.RouteMissing):
		return nil, nil
	case err != nil:
		return nil, err
	case v.standard || v.percent == 0:
		return nil, nil
	case v.replaced():
		return v.setPercent(0), nil
	case v.rolledOut != r.target.Canary.Name:
		return nil, fault.Waitf(fault.RouteNotAccepted, "KServe has not yet recorded %s as rolled out; see that its controller runs", r.target.Canary.Name)
	case v.previous != "":
		return v.setStatus(func(status object.Fields) { delete(status, previousField) }, false), nil
	}
	return v.setPercent(0), nil
}

func (r router) Check(ctx context.Context, objects routing.Reader) ([]routing.Finding, error) {
	var report fault.Report
	v, err := r.load(ctx, objects)
	if report.Failed(err) {
		return report.Result()
	}
	report.Failed(v.validate())
	if v.standard {
		return report.Result()
	}
	report.Add(object.CheckOwners(v.raw)...)
	if v.pinned() {
		report.Add(fault.Errorf(fault.BaselineNotFound, "%s has no earlier revision than %s to fall back on, so there is nothing to compare; deploy a new model with %s: 0", object.Name(v.raw), r.target.Canary.Name, percentField))
	}
	if v.percent == 100 {
		report.Add(fault.Warnf(fault.FollowsLatest, "%s sends all traffic to its latest revision, so a new model goes live unjudged; set spec.predictor.%s: 0 in the same change as the model", object.Name(v.raw), percentField))
	}
	if v.unready() || v.ready == "" && object.Live(v.raw) {
		report.Add(fault.Waitf(fault.CanaryNotReady, "revision %s of %s is not ready; see its pods and events", r.target.Canary.Name, object.Name(v.raw)))
	}
	return report.Result()
}

// pending compares the traffic that Knative reports with the spec. The status's observedGeneration is a child's, and no help.
func (v *view) pending() string {
	if v.unready() {
		return fmt.Sprintf("revision %s is not ready", v.target.Canary.Name)
	}
	var routed int64
	traffic := object.Items(v.status, "traffic")
	for _, entry := range traffic {
		if object.String(entry, "revisionName") == v.target.Canary.Name {
			routed += object.Weight(entry, "percent", 0)
		}
	}
	if len(traffic) == 0 || routed == v.percent || v.pinned() {
		return ""
	}
	return fmt.Sprintf("KServe still routes %d%% of %s to %s, not %d%%", routed, object.Name(v.raw), v.target.Canary.Name, v.percent)
}
