// Package kserve shifts the canary traffic of a KServe InferenceService. standard.go has Standard mode.
//
// In Knative mode KServe gives canaryTrafficPercent to the latest ready revision, whichever that is, and the rest to
// the last one that was fully rolled out. With the field unset, the latest gets everything.
//
// The predictor, the transformer and the explainer each draw their own split, and a transformer calls
// the predictor's route, not one revision. Shifted together, a new transformer would feed both models alike,
// and no comparison of them would show its faults. So a rollout shifts one component and holds the others.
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

// Description describes the router.
var Description = routing.Description{
	Name: "kserve", Title: "KServe", Preset: "knative", New: routing.FromJSON(New),
	Patches:       []schema.GroupVersionKind{kind},
	PatchesStatus: []schema.GroupVersionKind{kind},
	Reads:         []schema.GroupVersionKind{routing.RevisionKind, routing.HTTPRouteKind},
	Revisions:     true,
}

// Options says where the split is.
type Options struct {
	// InferenceService defaults to the target's service.
	InferenceService string
	// Mode is Knative, which is the default, or Standard.
	Mode string
}

// New returns a router whose versions are revisions. It is also a routing.Composite and a routing.Pinner.
// It is no routing.Sizer, since a revision without traffic may have no pods until requests come.
// That for Standard mode is a routing.Resolver, Creator and Sizer.
func New(target routing.Target, options Options) routing.Router {
	r := router{target: target, name: cmp.Or(options.InferenceService, target.Service)}
	if options.Mode == standardMode {
		return standard(r)
	}
	return r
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
		Weight:   float64(v.percent),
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

func (r router) Supports(t routing.Traffic) error {
	return routing.Shapes(0).Supports("KServe", r.target, t)
}

func (r router) Changes(ctx context.Context, objects routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	if err := r.Supports(want); err != nil {
		return nil, err
	}
	v, err := r.load(ctx, objects)
	switch {
	case err != nil:
		return nil, object.Unread(err, want)
	case want.Weight == 0:
		return v.withdraw(ctx, objects)
	case v.standard:
		return nil, v.refuseStandard()
	case want.Weight == 100 && v.percent == 0 && v.pinned():
		return nil, nil
	case v.replaced() && v.percent > 0:
		return v.setPercent(0), nil // the canary's share is passing to a revision that nobody has judged
	case want.Weight < 100 && v.pinned():
		return nil, v.refusePinned()
	}
	if err := v.validate(); err != nil {
		return nil, err
	}
	if err := v.validateOthers(); err != nil && int64(want.Weight) >= v.percent {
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
	case v.starting() && v.percent == 100:
		return "", "", v.checkHeld(object.Name(v.raw))
	case v.starting():
		return "", "", fault.Waitf(fault.CanaryNotReady, "the newest revision of %s, %s, is not ready; see its pods and events", object.Name(v.raw), v.created)
	}
	return v.rolledOut, v.ready, nil
}

func (r router) Waiting(ctx context.Context, objects routing.Reader) ([]string, error) {
	service, err := object.Route(ctx, objects, kind, r.target.Namespace, r.name)
	if err != nil {
		return nil, err
	}
	var revisions []string
	for _, c := range readComponents(service) {
		if c.waiting() {
			revisions = append(revisions, c.created)
		}
	}
	return revisions, nil
}

// Pin sets canaryTrafficPercent to 0 behind the revisions that serve, so that the next ones start with no traffic.
// With no versions, it pins whatever serves.
// Given a canary, it first waits until KServe has recorded that as rolled out.
func (r router) Pin(ctx context.Context, objects routing.Reader) ([]routing.Change, error) {
	v, err := r.load(ctx, objects)
	switch canary := r.target.Canary.Name; {
	case err != nil:
		return nil, fault.Except(err, fault.RouteMissing)
	case v.standard || v.spec == nil:
		return nil, nil
	case canary != "" && v.percent != 0 && !v.replaced() && v.rolledOut != canary:
		return nil, fault.Waitf(fault.RouteNotAccepted,
			"KServe has not yet recorded %s as rolled out; see that its controller runs", canary)
	}
	return v.pin(), nil
}

// Template covers every component, but for its share of the traffic.
func (r router) Template(ctx context.Context, objects routing.Reader) (string, error) {
	service, err := object.Route(ctx, objects, kind, r.target.Namespace, r.name)
	if err != nil {
		return "", err
	}
	components := object.Copy(object.Map(service.Object, "spec"))
	for name := range components {
		delete(object.Map(components, name), percentField)
	}
	return object.Digest(components), nil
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
	name, canary := object.Name(v.raw), r.target.Canary.Name
	report.Add(object.CheckOwners(v.raw)...)
	report.Failed(v.validateOthers())
	if v.pinned() {
		report.Failed(v.refusePinned())
	}
	switch {
	case v.percent != 100:
	case v.ready == canary:
		// The rollout is refused as well, since the canary serves. This says why it does.
		report.Add(fault.Warnf(fault.FollowsLatest,
			"%s sends all traffic to its latest revision, so %s is live; pin it as docs/routers/kserve.md shows",
			name, canary))
	case v.waiting():
		report.Failed(v.checkHeld(name))
	default:
		report.Add(fault.Errorf(fault.FollowsLatest,
			"%s would give %s all the traffic unjudged; pin it as docs/routers/kserve.md shows", name, canary))
	}
	for _, c := range v.others {
		if !report.Failed(c.checkHeld(name)) && c.waiting() {
			report.Add(fault.Warnf(fault.RouteNotShifted,
				"the %s of %s stays on %s in this rollout; judge %s in another, by naming it in canary.version",
				c.name, name, c.rolledOut, c.created))
		}
	}
	if v.unready() || v.ready == "" && object.Live(v.raw) {
		report.Add(fault.Waitf(fault.CanaryNotReady, "revision %s of %s is not ready; see its pods and events",
			canary, name))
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
