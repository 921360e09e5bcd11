package spec

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/steps"
)

// Target names what a router shifts in a run.
func Target(namespace string, run *v1alpha1.Run) routing.Target {
	version := func(b v1alpha1.Backend) routing.Version {
		return routing.Version{
			Name: b.Version.Version, Deployment: string(b.Deployment), Destination: routing.Destination(b.Destination),
			Backend: routing.Backend{Service: b.Service, Namespace: b.Namespace, Port: b.Port, Cluster: b.Cluster},
		}
	}
	return routing.Target{
		Namespace: namespace, Service: string(run.Service), VersionLabel: run.Routing.PodLabel,
		Baseline: version(run.Baseline), Canary: version(run.Canary),
		Run: run.ID, Routes: run.Routes, Layout: routing.Layout(run.Layout),
	}
}

// Query names the series that hold a run's metrics.
func (r *Rules) Query(namespace string, run *v1alpha1.Run) providers.Query {
	version := func(b v1alpha1.Backend) providers.Version {
		return providers.Version{
			Name: b.Version.Version, Deployment: string(b.Deployment),
			Service: b.Service, Namespace: b.Namespace, Port: b.Port, Cluster: b.Cluster,
		}
	}
	return providers.Query{
		Namespace: namespace, Service: string(run.Service), Telemetry: r.Telemetry, Metrics: r.Metrics,
		Baseline: version(run.Baseline), Canary: version(run.Canary),
		Release: r.Release != nil,
		Mirrors: slices.ContainsFunc(r.Plan.Steps, func(s steps.Step) bool { return s.Mirror > 0 }),
	}
}

// NewRun starts the record of a run with what the spec alone says.
func NewRun(s v1alpha1.ExperimentSpec) *v1alpha1.Run {
	return &v1alpha1.Run{
		Service: s.Service, Routing: s.Routing,
		Baseline: v1alpha1.Backend{Version: s.Baseline}, Canary: v1alpha1.Backend{Version: s.Canary},
	}
}

func (c *compiler) versions(s v1alpha1.ExperimentSpec) {
	const unknown = `must not be "unknown", which Istio reports when it cannot tell the version`
	required := "required, except with " + wire.WithRevisions()
	router, err := wire.Choose(s.Routing)
	optional := router.Revisions || err != nil // telemetry reports that
	baseline, canary := s.Baseline.Version, s.Canary.Version
	c.refuseIf(baseline == "" && !optional, "baseline", required)
	c.refuseIf(canary == "" && !optional, "canary", required)
	c.refuseIf(baseline == "unknown", "baseline.version", unknown)
	c.refuseIf(canary == "unknown", "canary.version", unknown)
	if canary != "" && canary == baseline {
		c.check("canary.version", routing.Finding{
			Code: "SameVersion", Severity: "Error",
			Message: "must differ from baseline.version, or the metrics cannot tell the two apart",
		})
	}
}

// router checks the router's options, and returns the preset that comes with it.
func (c *compiler) router(r v1alpha1.Routing) string {
	router, err := wire.Choose(r)
	c.err = cmp.Or(c.err, err, router.Check())
	return router.Preset
}

// release is nil unless Gavel sizes the canary.
func (c *compiler) release(s v1alpha1.ExperimentSpec) *rollout.Release {
	byPods := s.Routing.Replicas != nil
	if s.Release == nil {
		c.refuseIf(byPods, "routing.replicas", "needs an AutoPromotion with a workload, which scales the canary's pods")
		return nil
	}
	c.refuseIf(s.Baseline.Deployment == "", "baseline.deployment", "required with release")
	c.refuseIf(s.Canary.Deployment == "", "canary.deployment", "required with release")
	c.refuseIf(s.Canary.Deployment == s.Baseline.Deployment, "canary.deployment", "must differ from baseline.deployment")
	c.refuseIf(s.Service == "" && !byPods, "service", "required, except with routing.replicas")
	for i, step := range s.Steps {
		c.refuseIf(byPods && step.Weight == 0, fmt.Sprintf("steps[%d]", i),
			"routing.replicas has no route that could mirror or match requests; use a weight")
	}
	// The default is that of a Deployment's own progressDeadlineSeconds.
	deadline := c.duration("release.progressDeadline", s.Release.ProgressDeadline, 10*time.Minute)
	return &rollout.Release{ProgressDeadline: deadline, ByPods: byPods}
}
