package dashboard

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

var began = time.Date(2026, 1, 5, 1, 40, 0, 0, time.UTC)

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

// fleet is a Source with AutoPromotions too.
type fleet struct {
	Memory
	promotions []v1alpha1.AutoPromotion
	fault      error
}

func (f *fleet) AutoPromotions(context.Context) ([]v1alpha1.AutoPromotion, error) {
	return f.promotions, f.fault
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{}
	put := func(name string, r Report) {
		r.Experiment.Name = name
		f.Put(r.Experiment, r.History)
	}
	put("classifier-1", simulated(t, 200, 1))
	put("classifier-2", simulated(t, 200, 1.6))
	put("classifier-3", simulated(t, 13, 1))
	paused := simulated(t, 12, 1)
	paused.History = evidence.NoStore
	paused.Experiment.Status.Phase = v1alpha1.Paused
	paused.Experiment.Status.Message = "Holding at 30%: the step to 70% needs `gavel approve ranker -n shop`."
	paused.Experiment.Status.Findings = []v1alpha1.Finding{{Code: "MeshNotCovered", Severity: "Warning", Message: "Callers inside the mesh bypass the route."}}
	put("ranker", paused)
	f.Put(&v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Namespace: "search", Name: "unseen"}}, evidence.History{})

	nightly := v1alpha1.AutoPromotion{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "classifier"}}
	nightly.Spec.Schedule, nightly.Spec.TimeZone, nightly.Spec.Template.Spec = "0 2 * * *", "Europe/Berlin", paused.Experiment.Spec.RolloutSpec
	nightly.Status = v1alpha1.AutoPromotionStatus{
		Serving: "v2", Message: "Judging v4 against v2.", NextScheduleTime: new(metav1.NewTime(began.Add(24 * time.Hour))),
		Active: &v1alpha1.ActiveRun{Experiment: "classifier-3", Canary: "v4"},
		Tried: []v1alpha1.TriedVersion{
			{Version: "v1", Outcome: "Superseded", Experiment: "classifier-0"},
			{Version: "v2", Outcome: "Promoted", Experiment: "classifier-1"},
			{Version: "v3", Outcome: "RolledBack", Experiment: "classifier-2"},
		},
	}
	f.promotions = append(f.promotions, nightly)
	return f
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
