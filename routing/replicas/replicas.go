// Package replicas is the router for services with no route. The canary's pods stand beside the baseline's,
// behind the same Service or on the same queue, so their number sets its share. The router therefore writes nothing:
// the rollout says how many pods it wants, and its AutoPromotion scales the copy.
package replicas

import (
	"context"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/capacity"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/steps"
)

// Description describes the router.
var Description = routing.Description{
	Name: "replicas", Title: "Replicas", Preset: "opentelemetry", New: routing.FromJSON(New),
}

// Options is empty, since the target names both Deployments.
type Options struct{}

// New returns a router that is also a routing.Capable and Inspector.
func New(target routing.Target, _ Options) routing.Router { return router{target} }

type router struct{ target routing.Target }

func (r router) Read(ctx context.Context, objects routing.Reader) (routing.State, error) {
	pods, err := capacity.Of(ctx, objects, r, r.target)
	backend := routing.Backend{Service: r.target.Service, Namespace: r.target.Namespace}
	return routing.State{
		Weight:   steps.ShareOf(pods.Canary, pods.Baseline),
		Routes:   []string{"Deployment.apps/" + r.target.Namespace + "/" + r.target.Baseline.Deployment},
		Baseline: backend, Canary: backend,
	}, err
}

func (r router) Changes(_ context.Context, _ routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	return nil, r.Supports(want)
}

func (r router) Supports(t routing.Traffic) error {
	return routing.Shapes(0).Supports("replicas", r.target, t)
}

// Check does not wait for the canary's pods, which take traffic as soon as they are ready.
func (r router) Check(ctx context.Context, objects routing.Reader) ([]routing.Finding, error) {
	pods, err := capacity.Of(ctx, objects, r, r.target)
	if err != nil || !pods.Known || pods.Baseline > 0 {
		return nil, err
	}
	return []routing.Finding{fault.Waitf(fault.BaselineNotReady,
		"Deployment %s has no ready pod, so the canary's first would get all the traffic", r.target.Baseline.Deployment)}, nil
}

func (r router) Serves(ctx context.Context, objects routing.Reader) (bool, error) {
	pods, err := capacity.Of(ctx, objects, r, r.target)
	return pods.Baseline > 0, err
}
