// Package seldon shifts the traffic between two predictors of a Seldon Core v1 SeldonDeployment.
//
// It changes only `traffic`, which restarts nothing, and for a mirror the canary's `shadow`, which restarts the canary.
package seldon

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

var kind = schema.GroupVersionKind{Group: "machinelearning.seldon.io", Version: "v1", Kind: "SeldonDeployment"}

// Description describes the router.
var Description = routing.Description{
	Name: "seldon", Title: "Seldon", Preset: "seldon", New: routing.FromJSON(New),
	Patches:      []schema.GroupVersionKind{kind},
	OwnsReplicas: true,
}

// Options says where the split is.
type Options struct {
	// SeldonDeployment defaults to the target's service.
	SeldonDeployment string
}

// New returns a router whose versions are predictors' names. It is also a routing.Capable, Inspector and Sizer.
func New(target routing.Target, options Options) routing.Router {
	return router{target: target, name: cmp.Or(options.SeldonDeployment, target.Service)}
}

type router struct {
	target routing.Target
	name   string
}

func (r router) Read(ctx context.Context, objects routing.Reader) (routing.State, error) {
	v, err := r.load(ctx, objects)
	if err == nil && !v.stranded() {
		err = v.validate()
	}
	if err != nil {
		return routing.State{}, err
	}
	// The executor's metrics name the SeldonDeployment, and the predictor within it.
	backend := routing.Backend{Service: r.name, Namespace: r.target.Namespace}
	state := routing.State{
		Weight:   v.split.WholePercent(),
		Writer:   object.Writer([]*unstructured.Unstructured{v.raw}, "predictors"),
		Routes:   []string{object.ID(v.raw)},
		Baseline: backend,
		Canary:   backend,
	}
	if status := object.String(v.raw.Object, "status", "state"); status != "" && status != "Available" {
		state.Pending = fmt.Sprintf("%s is %s, not Available", object.Name(v.raw), status)
	}
	return state, nil
}

func (r router) Changes(ctx context.Context, objects routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	if err := r.Supports(want); err != nil {
		return nil, err
	}
	v, err := r.load(ctx, objects)
	switch {
	case err != nil:
		return nil, object.Unread(err, want)
	case object.IsRollback(want):
		return v.withdraw()
	}
	if err := v.validate(); err != nil {
		return nil, err
	}
	return v.changes(want)
}

func (r router) Supports(t routing.Traffic) error {
	if t.Mirror > 0 && t.Weight > 0 {
		return fault.Errorf(fault.StepUnsupported, "a Seldon predictor is either a shadow or takes traffic; give the step a weight or a mirror")
	}
	return routing.Mirrors.Supports("Seldon", r.target, t)
}

func (r router) Serves(ctx context.Context, objects routing.Reader) (bool, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return false, err
	}
	return v.split.Sum(split.Baseline) > 0, nil
}

func (r router) Capacity(ctx context.Context, objects routing.Reader) (routing.Capacity, error) {
	v, err := r.survey(ctx, objects)
	if err != nil {
		return routing.Capacity{}, err
	}
	return workload.Capacity(ctx, objects, r.target.Namespace, v.selectors())
}

func (r router) Check(ctx context.Context, objects routing.Reader) ([]routing.Finding, error) {
	var report fault.Report
	v, err := r.survey(ctx, objects)
	if report.Failed(err) {
		return report.Result()
	}
	report.Add(object.CheckOwners(v.raw)...)
	if pods, err := workload.FindPods(ctx, objects, r.target.Namespace, v.selectors()); !report.Failed(err) {
		report.Add(pods.CheckReady(r.target)...)
	}
	return report.Result()
}

func (r router) survey(ctx context.Context, objects routing.Reader) (*view, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return nil, err
	}
	return v, v.validate()
}

// selectors returns the labels that Seldon's operator puts on each predictor's pods.
func (v *view) selectors() workload.Selectors {
	selector := func(side split.Side) labels.Set {
		predictor := v.predictors[v.split.Index(side)]
		version := cmp.Or(object.String(predictor, "labels", "version"), object.String(predictor, "name"))
		return labels.Set{"seldon-deployment-id": v.name, "version": version}
	}
	return workload.Selectors{Baseline: selector(split.Baseline), Canary: selector(split.Canary)}
}
