// Package demo runs a whole rollout in one process: real requests through a loopback
// mesh, Prometheus's own database and engine, and the loop that the controller runs.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"math"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/driver"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/internal/demo/mesh"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus"
	"github.com/gavel-judge/gavel/routing"
)

// The size of the demo.
const (
	Rate = 500 // requests a second
	Pods = 3   // of each version
)

// scrapeInterval trades CPU for a rollout that is short enough to watch. Chosen.
const scrapeInterval = 500 * time.Millisecond

//go:embed experiment.yaml
var experimentText string

// Options say what to run, and who is told.
type Options struct {
	Scenario Scenario
	Seed     uint64
	Routers  preflight.Routers
	// Show is given the Experiment whenever its status changes.
	Show func(*v1alpha1.Experiment) error
	// Publish is given it too, with the history of its evidence.
	Publish func(*v1alpha1.Experiment, evidence.History)
	// Watched says whether anyone looks at what is published. If not, the history is read only at the end.
	Watched func() bool
}

// Run rolls out a scenario's canary, until the outcome is in the route or a person would have to decide.
func Run(ctx context.Context, o Options) (_ *v1alpha1.Experiment, err error) {
	experiment, _, err := manifest.Experiment("-", strings.NewReader(experimentText))
	if err != nil {
		return nil, err
	}
	metrics, err := openStore()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, metrics.Close()) }()
	network, err := mesh.New(experiment.Namespace, o.Seed)
	if err != nil {
		return nil, err
	}
	defer network.Close()

	var scraping sync.WaitGroup
	defer scraping.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	objects, err := startService(ctx, network, experiment.Spec, o.Scenario)
	if err != nil {
		return nil, err
	}
	target, err := network.Serve(network.Metrics())
	if err != nil {
		return nil, err
	}
	scraping.Go(func() { stop(metrics.scrapeEvery(ctx, "http://"+target, scrapeInterval)) })
	api, err := network.Serve(metrics.api())
	if err != nil {
		return nil, err
	}
	provider, err := prometheus.New(prometheus.Config{URL: "http://" + api, Store: prometheus.Prometheus})
	if err != nil {
		return nil, err
	}
	// The checks before the start expect the baseline to have a past, as a real service has.
	if err := metrics.await(ctx, "changes(model_feedback_total[1m]) >= 2"); err != nil {
		return nil, err
	}
	offer, finish := o.publishing(ctx, provider)
	defer finish()
	l := &driver.Driver{
		Routers: o.Routers, Objects: objects, Provider: provider, Clock: clock.RealClock{}, SaveEveryLook: true,
		Save: func(_ context.Context, _, updated *v1alpha1.Experiment) error {
			defer offer(updated)
			return o.Show(updated)
		},
	}
	return experiment, follow(ctx, l.NewRollout(), experiment)
}

// publishing reads the history beside the loop, which must not wait for that between a decision and its shift.
// offer replaces any status that still waits. finish returns when the last one is published.
func (o Options) publishing(ctx context.Context, provider providers.Provider) (offer func(*v1alpha1.Experiment), finish func()) {
	latest := make(chan *v1alpha1.Experiment, 1)
	var reading sync.WaitGroup
	reading.Go(func() {
		reader := evidence.Reader{Provider: provider}
		for e := range latest {
			limit := math.MaxInt
			if e.Status.Phase == v1alpha1.Progressing && !o.Watched() {
				limit = 0
			}
			history, _ := reader.Read(ctx, e, limit) // The history says what it lacks.
			o.Publish(e, history)
		}
	})
	offer = func(e *v1alpha1.Experiment) {
		select {
		case <-latest:
		default:
		}
		latest <- e.DeepCopy()
	}
	return offer, func() {
		close(latest)
		reading.Wait()
	}
}

// startService starts both versions, and sends load through a proxy that follows the objects that it returns.
func startService(ctx context.Context, network *mesh.Mesh, spec v1alpha1.ExperimentSpec, s Scenario) (routing.Store, error) {
	service := string(spec.Service)
	serving, err := network.Deploy(mesh.Workload{App: service, Version: spec.Baseline.Version, Pods: Pods, Behavior: baseline})
	if err != nil {
		return nil, err
	}
	canary, err := network.Deploy(mesh.Workload{App: service, Version: spec.Canary.Version, Pods: Pods, Behavior: s.canary})
	if err != nil {
		return nil, err
	}
	text, err := mesh.Objects(serving, canary)
	if err != nil {
		return nil, err
	}
	parsed, err := manifest.Objects("-", strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	objects := routing.NewMemory(parsed...)
	url, err := network.StartProxy(ctx, mesh.Caller{Service: service, Objects: objects})
	if err != nil {
		return nil, err
	}
	_, err = network.StartLoad(mesh.Load{URL: url + "/predict", Rate: Rate})
	return objects, err
}

// follow ticks the rollout when it asks to be, as the controller's work queue does.
func follow(ctx context.Context, rollout *driver.Rollout, e *v1alpha1.Experiment) error {
	for next := time.Now(); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Until(next)):
		}
		result, err := rollout.Tick(ctx, e)
		if err != nil {
			return err
		}
		settled := !meta.IsStatusConditionTrue(e.Status.Conditions, v1alpha1.ConditionReconciling)
		if next = result.Next; settled || next.IsZero() || e.Status.Phase == v1alpha1.Paused {
			return nil
		}
	}
}
