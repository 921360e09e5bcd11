package kserve

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// In Standard mode each entry of spec.canary is a predictor with a Deployment and a Service of its own.
// KServe 0.20.0 runs those, and sends them nothing whatever trafficPercent says. Later releases weight the HTTPRoute
// that they write, if Gateway API is enabled. So only that route shows what a percentage does.

const (
	standardMode  = "Standard"
	standardField = "trafficPercent"
	// unnamed is the version of a stable predictor that has no name.
	unnamed = "stable"
)

// standard is the router for Standard mode, whose versions are the predictors' names.
type standard router

// predictors is an InferenceService in Standard mode at one moment.
type predictors struct {
	standard
	raw     *unstructured.Unstructured
	entries []object.Fields
	// index is the canary's among the entries, or -1.
	index int
}

func (s standard) load(ctx context.Context, objects routing.Reader) (*predictors, error) {
	raw, err := object.Route(ctx, objects, kind, s.target.Namespace, s.name)
	if err != nil {
		return nil, err
	}
	p := &predictors{standard: s, raw: raw, entries: object.Items(raw.Object, "spec", "canary")}
	p.index = slices.IndexFunc(p.entries, func(entry object.Fields) bool { return nameOf(entry) == s.target.Canary.Name })
	return p, nil
}

// nameOf returns the version of a spec, or of an entry of its canary.
func nameOf(parent object.Fields) string {
	return cmp.Or(object.String(parent, "predictor", "name"), unnamed)
}

func percentOf(entry object.Fields) int64 { return object.Weight(entry, standardField, 0) }

func (p *predictors) stable() string { return nameOf(object.Map(p.raw.Object, "spec")) }

// promoted reports whether the team has moved the canary into spec.predictor.
func (p *predictors) promoted() bool { return p.stable() == p.target.Canary.Name }

// backend is the Service of a predictor, whose Deployment has the same name.
func (p *predictors) backend(parent object.Fields) routing.Backend {
	service := p.name + "-predictor"
	if name := object.String(parent, "predictor", "name"); name != "" {
		service = p.name + "-" + name + "-predictor"
	}
	return routing.Backend{Service: service, Namespace: p.target.Namespace}
}

func (p *predictors) backends() (baseline, canary routing.Backend) {
	return p.backend(object.Map(p.raw.Object, "spec")), p.backend(p.entries[p.index])
}

// validate refuses a service on which the percentage would not divide traffic between the two versions.
func (p *predictors) validate() error {
	name, spec := object.Name(p.raw), object.Map(p.raw.Object, "spec")
	other := slices.IndexFunc(p.entries, func(e object.Fields) bool {
		return nameOf(e) != p.target.Canary.Name && percentOf(e) != 0
	})
	switch {
	case p.raw.GetAnnotations()[modeAnnotation] != standardMode:
		return fault.Errorf(fault.SplitIgnored, "%s lacks the annotation %s: %s, without which KServe takes no spec.canary; "+
			"add it, or leave out routing.kserve.mode", name, modeAnnotation, standardMode)
	case spec["transformer"] != nil || spec["explainer"] != nil:
		return fault.Errorf(fault.SplitIgnored, "%s has a transformer or an explainer, and KServe would send their requests "+
			"straight to the canary's predictor; split between two InferenceServices, as examples/kserve-standard shows", name)
	case p.stable() != p.target.Baseline.Name:
		return fault.Errorf(fault.BaselineNotFound, "the stable predictor of %s is %s, and not %s; "+
			"move a promoted canary into spec.predictor, or correct baseline.version", name, p.stable(), p.target.Baseline.Name)
	case p.index < 0:
		return fault.Errorf(fault.CanaryNotFound, "spec.canary of %s has no predictor named %s; add it with %s: 0",
			name, p.target.Canary.Name, standardField)
	case percentOf(p.entries[p.index]) < 0 || percentOf(p.entries[p.index]) > 100:
		return fault.Errorf(fault.InvalidWeights,
			"the %s of %s is no whole number from 0 to 100, or is in quotes; correct it", standardField, name)
	case other >= 0:
		return fault.Errorf(fault.AmbiguousDestination, "the canary %s of %s has traffic too; set its %s to 0",
			nameOf(p.entries[other]), name, standardField)
	case object.Weight(object.Map(p.entries[p.index], "predictor"), "minReplicas", 0) < 1:
		return fault.Errorf(fault.InvalidRoute, "the canary %s of %s has no minReplicas, so KServe gives it pods only "+
			"along with traffic; give it as many as must carry all requests", p.target.Canary.Name, name)
	}
	return nil
}

func (s standard) survey(ctx context.Context, objects routing.Reader) (*predictors, error) {
	p, err := s.load(ctx, objects)
	if err != nil {
		return nil, err
	}
	return p, p.validate()
}

func (s standard) Read(ctx context.Context, objects routing.Reader) (routing.State, error) {
	p, err := s.survey(ctx, objects)
	if p != nil && p.promoted() {
		return routing.State{Weight: 100, Routes: []string{object.ID(p.raw)}}, nil
	} else if err != nil {
		return routing.State{}, err
	}
	state := routing.State{
		Weight: float64(percentOf(p.entries[p.index])), Routes: []string{object.ID(p.raw)},
		Writer: object.Writer([]*unstructured.Unstructured{p.raw}, "canary"),
	}
	state.Baseline, state.Canary = p.backends()
	switch routed, err := p.routed(ctx, objects); {
	case err != nil && !object.Hidden(err):
		return routing.State{}, err
	case err == nil && routed.Percent() != state.Weight:
		state.Pending = fmt.Sprintf("KServe's HTTPRoute still gives %s %g%%, not %g%%",
			s.target.Canary.Name, routed.Percent(), state.Weight)
	}
	return state, nil
}

// routed returns the weights in KServe's own HTTPRoute. They have no canary until KServe lists its Service there.
func (p *predictors) routed(ctx context.Context, objects routing.Reader) (weights split.Split, err error) {
	route, err := objects.Get(ctx, routing.HTTPRouteKind, p.target.Namespace, p.name)
	if object.Absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading HTTPRoute %s: %w", p.name, err)
	}
	baseline, canary := p.backends()
	sides := map[string]split.Side{baseline.Service: split.Baseline, canary.Service: split.Canary}
	for _, rule := range object.Items(route.Object, "spec", "rules") {
		for _, to := range object.Items(rule, "backendRefs") {
			weights = append(weights, split.Share{Side: sides[object.String(to, "name")], Weight: object.Weight(to, "weight", 1)})
		}
	}
	return weights, nil
}

func (s standard) Supports(t routing.Traffic) error {
	return routing.Shapes(0).Supports("KServe", s.target, t)
}

func (s standard) Changes(ctx context.Context, objects routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	if err := s.Supports(want); err != nil {
		return nil, err
	}
	p, refusal := s.survey(ctx, objects)
	switch {
	case p == nil:
		return nil, object.Unread(refusal, want)
	case p.promoted() && want.Weight == 100:
		return nil, nil
	case p.promoted():
		return nil, workload.BaselineGone(s.target, object.Name(p.raw))
	case p.index < 0 && want.Weight == 0:
		return nil, nil
	}
	// Taking traffic away needs nothing else to be in order.
	lowers := p.index >= 0 && (want.Weight == 0 || int64(want.Weight) < percentOf(p.entries[p.index]))
	if refusal != nil && !lowers {
		return nil, refusal
	}
	after := p.raw.DeepCopy()
	object.Items(after.Object, "spec", "canary")[p.index][standardField] = int64(want.Weight)
	return object.Changes(p.raw, after, lowers), nil
}

// Versions takes the last entry for the newest. One that has all the traffic serves.
func (s standard) Versions(ctx context.Context, objects routing.Reader) (serving, latest string, err error) {
	p, err := s.load(ctx, objects)
	if err != nil {
		return "", "", err
	}
	serving, latest = p.stable(), p.stable()
	for _, entry := range p.entries {
		if latest = nameOf(entry); percentOf(entry) == 100 {
			serving = latest
		}
	}
	return serving, latest, nil
}

// Created implements routing.Creator.
func (s standard) Created(ctx context.Context, objects routing.Reader) (string, error) {
	_, latest, err := s.Versions(ctx, objects)
	return latest, err
}

// selectors are those that KServe gives the predictors' Services.
func (p *predictors) selectors() workload.Selectors {
	baseline, canary := p.backends()
	return workload.Selectors{
		Baseline: map[string]string{"app": "isvc." + baseline.Service},
		Canary:   map[string]string{"app": "isvc." + canary.Service},
	}
}

func (s standard) Capacity(ctx context.Context, objects routing.Reader) (routing.Capacity, error) {
	p, err := s.survey(ctx, objects)
	if err != nil {
		return routing.Capacity{}, err
	}
	return workload.Capacity(ctx, objects, s.target.Namespace, p.selectors())
}

func (s standard) Check(ctx context.Context, objects routing.Reader) ([]routing.Finding, error) {
	var report fault.Report
	p, err := s.survey(ctx, objects)
	if report.Failed(err) {
		return report.Result()
	}
	report.Add(object.CheckOwners(p.raw)...)
	if pods, err := workload.FindPods(ctx, objects, s.target.Namespace, p.selectors()); !report.Failed(err) {
		report.Add(pods.CheckLabels(s.target)...)
	}
	name, canary := object.Name(p.raw), s.target.Canary.Name
	ready := slices.ContainsFunc(object.Items(p.raw.Object, "status", "canaryStatuses"), func(status object.Fields) bool {
		return status["name"] == canary && object.Bool(status, "ready")
	})
	switch routed, err := p.routed(ctx, objects); {
	case object.Hidden(err) || !object.Live(p.raw) && len(routed) == 0:
		report.Add(fault.Warnf(fault.NotChecked, "only KServe's HTTPRoute can tell whether %s moves traffic, and Gavel "+
			"cannot see it; check against the cluster", standardField))
	case report.Failed(err), routed.Has(split.Canary):
	case !ready:
		report.Add(fault.Waitf(fault.CanaryNotReady, "the canary %s of %s is not ready; see its pods and events", canary, name))
	default: // KServe writes the route before the status
		baseline, canary := p.backends()
		report.Add(fault.Errorf(fault.SplitIgnored, "KServe has not put the ready canary of %s in an HTTPRoute, so %s "+
			"moves no traffic, as in KServe 0.20.0 or without enableGatewayApi; upgrade KServe, or split between the "+
			"Services %s and %s with routing.istio or routing.gatewayAPI", name, standardField, baseline.Service, canary.Service))
	}
	return report.Result()
}
