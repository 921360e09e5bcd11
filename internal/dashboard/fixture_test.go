package dashboard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/replay"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
	"github.com/gavel-judge/gavel/internal/replay/recording"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

const everyKind = `
apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata: {name: classifier, namespace: shop}
spec:
  service: classifier
  baseline: {version: v1}
  canary: {version: v2}
  routing: {istio: {virtualService: classifier}}
  promotion:
    schedule: "0 2 * * *"
    gates: [{name: smoke, url: "https://ci.example/s3cret-gate"}]
  notifications:
    - webhook: {url: "https://hooks.example/s3cret-hook"}
  defaultMetrics: false
  metrics:
    - {name: errors, type: ErrorRate, tolerance: {absolute: 0.5%}}
    - {name: p99, type: Latency, quantile: 0.99, tolerance: {relative: 25%}}
    - {name: reward, type: Mean, better: Higher, histogram: 'reward{v="{{ .Version }}"}', tolerance: {relative: 10%}}
    - {name: predictions, type: Drift, counter: 'predictions{v="{{ .Version }}"}', classLabel: class, tolerance: {absolute: 5%}}
    - {name: memory, type: Gauge, advisory: true, query: 'memory{v="{{ .Version }}"}', tolerance: {relative: 20%}}
`

var began = time.Now().Add(-10 * time.Minute).Truncate(time.Minute).UTC()

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve simulates one version's requests in one interval.
func serve(random *rand.Rand, requests int, slowness float64, bounds []float64) map[string]judge.Sample {
	failed, latency := judge.Sample{Total: float64(requests)}, judge.Sample{Counts: make([]float64, len(bounds)+1)}
	reward, classes := judge.Sample{Total: float64(requests)}, judge.Sample{Counts: make([]float64, 3)}
	for range requests {
		if random.Float64() < 0.004 {
			failed.Events++
		}
		seconds := 0.08 * slowness * math.Exp(0.55*random.NormFloat64())
		bucket := 0
		for bucket < len(bounds) && seconds > bounds[bucket] {
			bucket++
		}
		latency.Counts[bucket]++
		latency.Sum += seconds
		reward.Sum += random.Float64()
		classes.Counts[random.IntN(1+random.IntN(3))]++
	}
	memory := judge.Sample{Value: 5e8 * (1 + 0.01*random.NormFloat64())}
	return map[string]judge.Sample{"errors": failed, "p99": latency, "reward": reward, "predictions": classes, "memory": memory}
}

// recorded is a rollout of so many intervals at most, whose canary slows down by a factor once it has 70%.
func recorded(t *testing.T, intervals int, slowness float64, classes ...string) string {
	t.Helper()
	_, rules, err := manifest.Experiment("-", strings.NewReader(everyKind))
	noError(t, err)
	played := rollout.Replay{Experiment: rollout.Experiment{Rules: &rollout.Rules{Judge: rules.Judge, Plan: rules.Plan}}}
	random, bounds := rand.New(rand.NewPCG(1, 2)), []float64{0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.35, 0.5, 1}
	var text bytes.Buffer
	progress := steps.State{Step: 1}
	for i := 0; i < intervals && !progress.Phase.Ended(); i++ {
		start := began.Add(time.Duration(i) * 15 * time.Second)
		o := judge.Observation{Start: start, End: start.Add(15 * time.Second), Weight: rules.Plan.Traffic(progress).Weight, Metrics: map[string]judge.Samples{}}
		factor := 1.0
		if o.Weight >= 70 {
			factor = slowness
		}
		// Each instance takes 10% of the requests, so that the judge cannot put a slowdown down to load.
		instances := func(version string, weight int, slowness float64) map[string][]judge.Sample {
			all := map[string][]judge.Sample{}
			for i := range weight / 10 {
				for name, sample := range serve(random, 400, slowness, bounds) {
					sample.Instance = fmt.Sprint(version, "-", i)
					all[name] = append(all[name], sample)
				}
			}
			return all
		}
		baseline, canary := instances("v1", 100-int(o.Weight), 1), instances("v2", int(o.Weight), factor)
		for _, m := range rules.Judge.Metrics {
			samples := judge.Samples{Baseline: baseline[m.Name], Canary: canary[m.Name]}
			switch m.Kind {
			case judge.Latency:
				samples.Bounds = bounds
			case judge.Drift:
				samples.Classes = append(classes, "invoice", "receipt", "contract")[:3]
			}
			o.Metrics[m.Name] = samples
		}
		ready, err := played.Next(rollout.Recorded{Observation: o})
		noError(t, err)
		progress = ready.State.Progress
		noError(t, recording.Write(&text, recording.Line{Recorded: rollout.Recorded{Observation: o}}))
	}
	return text.String()
}

func replayed(t *testing.T, text string) (Report, error) {
	t.Helper()
	e, rules, err := manifest.Experiment("-", strings.NewReader(everyKind))
	noError(t, err)
	report := Report{Origin: "Replay of a simulation"}
	report.Experiment, report.History, err = evidence.Replay(e, &replay.Player{Rules: rules}, strings.NewReader(text), "")
	return report, err
}

func simulated(t *testing.T, intervals int, slowness float64, classes ...string) Report {
	t.Helper()
	report, err := replayed(t, recorded(t, intervals, slowness, classes...))
	noError(t, err)
	return report
}

// simulations spares the tests from making the same one twice.
var simulations sync.Map

// variant returns a copy of a simulation under a name.
func variant(t *testing.T, name string, intervals int, slowness float64) Report {
	t.Helper()
	key := fmt.Sprint(intervals, slowness)
	kept, found := simulations.Load(key)
	if !found {
		kept, _ = simulations.LoadOrStore(key, simulated(t, intervals, slowness))
	}
	r := kept.(Report)
	r.Experiment = r.Experiment.DeepCopy()
	r.Experiment.Name, r.Experiment.CreationTimestamp = name, metav1.NewTime(began)
	return r
}

// fleet is a Source that stands for a cluster.
type fleet struct {
	Memory
	scope      Scope
	promotions []v1alpha1.AutoPromotion
	// unlisted fails the list of AutoPromotions, and down that of Experiments.
	unlisted error
	down     atomic.Bool
}

func (f *fleet) put(r Report) { f.Put(r.Experiment, r.History) }

func (f *fleet) Scope() Scope { return f.scope }

func (f *fleet) Experiments(ctx context.Context) ([]v1alpha1.Experiment, error) {
	if f.down.Load() {
		return nil, errors.New("connection refused")
	}
	return f.Memory.Experiments(ctx)
}

func (f *fleet) AutoPromotions(context.Context) ([]v1alpha1.AutoPromotion, error) {
	return f.promotions, f.unlisted
}

func (f *fleet) Releases(ctx context.Context, key types.NamespacedName) (*v1alpha1.AutoPromotion, []v1alpha1.Experiment, error) {
	for _, auto := range f.promotions {
		if auto.Name == key.Name {
			all, err := f.Experiments(ctx)
			return &auto, all, err
		}
	}
	return nil, nil, notFound(key)
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{scope: Scope{Cluster: "prod-eu"}}
	for _, c := range states {
		f.put(c.report(t))
	}
	f.Put(&v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Namespace: "search", Name: "unseen"}}, evidence.History{})
	f.addNightly(t)
	f.addWorkloads(t)
	return f
}

// runOf makes a report one of an AutoPromotion's, from some days ago.
func runOf(r Report, auto, baseline, canary string, days int) Report {
	e := r.Experiment
	e.Labels, e.CreationTimestamp = map[string]string{v1alpha1.AutoPromotionLabel: auto}, metav1.NewTime(began.AddDate(0, 0, -days))
	e.Spec.Baseline.Version, e.Status.Run.Baseline.Version.Version = baseline, baseline
	e.Spec.Canary.Version, e.Status.Run.Canary.Version.Version = canary, canary
	return r
}

// addNightly has the status that the controller leaves: v2 stands after v3, under the Experiment that superseded it.
func (f *fleet) addNightly(t *testing.T) {
	f.put(runOf(variant(t, "nightly-8", 200, 1), "nightly", "v1", "v2", 3))
	f.put(runOf(variant(t, "nightly-9", 200, 1.6), "nightly", "v2", "v3", 2))
	f.put(runOf(variant(t, "nightly-10", 200, 1), "nightly", "v2", "v4", 1))
	running := runOf(variant(t, "nightly-11", 12, 1), "nightly", "v4", "v5", 0)
	f.put(running)
	auto := v1alpha1.AutoPromotion{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "nightly"}}
	auto.Spec.Schedule, auto.Spec.TimeZone, auto.Spec.Template.Spec = "0 2 * * *", "Europe/Berlin", running.Experiment.Spec.RolloutSpec
	auto.Status = v1alpha1.AutoPromotionStatus{
		ObservedGeneration: 1, Serving: "v4", Reason: "Running", Message: "Experiment nightly-11 is judging v5 against v4.",
		NextScheduleTime: new(metav1.NewTime(began.Add(24 * time.Hour))),
		Active:           &v1alpha1.ActiveRun{Experiment: "nightly-11", Canary: "v5"},
		Tried: []v1alpha1.TriedVersion{
			{Version: "v1", Outcome: "Superseded", Experiment: "nightly-8"},
			{Version: "v3", Outcome: "RolledBack", Experiment: "nightly-9"},
			{Version: "v2", Outcome: "Superseded", Experiment: "nightly-10"},
			{Version: "v4", Outcome: "Promoted", Experiment: "nightly-10"},
		},
	}
	auto.Generation = 1
	f.promotions = append(f.promotions, auto)
}

// addWorkloads has a rejected template, one whose rollout needs a person, and one at rest.
func (f *fleet) addWorkloads(t *testing.T) {
	const old, fresh, image = "t972121322d", "t321c9b38cb", "registry.example/shop/reviews:"
	changes := []v1alpha1.TemplateChange{
		{Field: "spec.containers[web].image", Change: "Changed", From: image + "1.4.0", To: image + "1.5.0"},
		{Field: "spec.containers[web].env[API_KEY].value", Change: "Changed"},
	}
	add := func(name, reason, message string, state v1alpha1.TemplateState, r Report) *v1alpha1.AutoPromotionStatus {
		e := runOf(r, name, old, fresh, 0).Experiment
		e.Name, e.Spec.Release = name+"-1", &v1alpha1.Release{Changes: changes}
		e.Status.About = &v1alpha1.About{
			Images: []string{image + "1.5.0"}, Commit: "4f2a9c1", Owner: "team-shop", Runbook: "https://wiki.example/reviews",
		}
		e.Status.Pods = &v1alpha1.PodCounts{Wanted: 3, Ready: 2, Baseline: 10}
		f.put(r)
		auto := v1alpha1.AutoPromotion{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Generation: 1}}
		auto.Spec.Workload = &v1alpha1.Workload{Deployment: v1alpha1.Name(name)}
		auto.Status = v1alpha1.AutoPromotionStatus{
			ObservedGeneration: 1, Serving: old, Reason: reason, Message: message,
			Workload: &v1alpha1.WorkloadStatus{
				Version: fresh, Images: []string{image + "1.5.0"}, State: state, Changes: changes, Service: v1alpha1.Name(name),
			},
		}
		f.promotions = append(f.promotions, auto)
		return &f.promotions[len(f.promotions)-1].Status
	}
	add("reviews", "Rejected", old+" serves, and "+fresh+" is held. Revert the template, push a fix, or run `gavel retry reviews -n shop`.",
		v1alpha1.TemplateRejected, variant(t, "", 200, 1.6))
	add("ratings", "Running", "Experiment ratings-1 is judging "+fresh+" against "+old+".",
		v1alpha1.TemplateJudging, stateNamed("blind").report(t)).Active = &v1alpha1.ActiveRun{Experiment: "ratings-1", Canary: fresh}
	s := add("details", "Serving", fresh+" serves. Experiment details-1 promoted it.", v1alpha1.TemplateServing, variant(t, "", 200, 1))
	s.Serving, s.Workload.Changes, s.Workload.Judged, s.Workload.Previous = fresh, nil, true, old
}

func start(t *testing.T, source Source) *Server {
	t.Helper()
	server, err := Listen("127.0.0.1:0", source)
	noError(t, err)
	server.PublicURL = "https://gavel.example.com:8443/ops"
	done := make(chan error)
	go func() { done <- server.Serve(t.Context()) }()
	t.Cleanup(func() { noError(t, <-done) })
	return server
}
