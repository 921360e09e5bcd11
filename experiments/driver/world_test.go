package driver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/driver"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
)

const interval = 15 * time.Second

var epoch = time.Date(2026, 1, 5, 10, 0, 3, 0, time.UTC)

const baseSpec = `
service: shop
baseline: {version: v1}
canary: {version: v2}
routing: {istio: {virtualService: shop}}
analysis: {minStepDuration: 30s}
defaultMetrics: false
metrics: [{name: errors, type: ErrorRate, tolerance: {absolute: 1%}}]
`

// world is a cluster, a service and a metrics store in memory, on a clock that jumps to whatever is due.
// Its numbers are the expected ones, so that reading an interval again gives the same.
type world struct {
	t      *testing.T
	clock  *clocktesting.FakePassiveClock
	driver *driver.Driver
	runner *driver.Rollout
	stored *v1alpha1.Experiment
	saves  int
	result driver.Result

	shifts   []shift // what the route has held
	capacity routing.Capacity
	findings []routing.Finding
	routeErr error

	// canaryErrors is the canary's error rate at a time and weight, and leak the weight that it gets whatever the route says,
	// or below zero for none.
	canaryErrors func(at time.Time, weight float64) float64
	leak         int
	// spoil changes what the store has of the interval that starts at a time.
	spoil func(start time.Time, s *judge.Samples)
	// ingested is the time up to which the store has its samples. With none, it has them all.
	ingested   func() time.Time
	metricsErr error
	surveys    int
	gate       rollout.Gates

	// at is called before and after each effect, and may fail it.
	at func(point string) error
	// afterTick is called after each tick that has ended well, and may bring the next one forward.
	afterTick func()
}

type shift struct {
	time   time.Time
	weight float64
	ours   bool
}

func newWorld(t *testing.T, edits ...string) *world {
	w := &world{
		t: t, clock: clocktesting.NewFakePassiveClock(epoch), shifts: []shift{{}},
		stored:       &v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop", UID: "1"}},
		canaryErrors: func(time.Time, float64) float64 { return 0.002 },
		spoil:        func(time.Time, *judge.Samples) {},
		afterTick:    func() {},
		at:           func(string) error { return nil },
	}
	w.edit(append([]string{baseSpec}, edits...)...)
	w.driver = &driver.Driver{
		Routers: func(v1alpha1.Routing, routing.Target) (routing.Router, error) { return route{w}, nil },
		Objects: objects{world: w}, Provider: metrics{w}, Save: w.save, Clock: w.clock, Gates: w,
	}
	w.restart()
	return w
}

func (w *world) restart() { w.runner = w.driver.NewRollout() }

// edit merges YAML into the spec.
func (w *world) edit(edits ...string) {
	for _, text := range edits {
		if err := yaml.UnmarshalStrict([]byte(text), &w.stored.Spec); err != nil {
			w.t.Fatal(err)
		}
	}
	w.stored.Generation++
}

// command gives a command for the current run, and returns the answer.
func (w *world) command(verb v1alpha1.Verb) v1alpha1.CommandResult {
	c := v1alpha1.Command{ID: fmt.Sprint(w.saves), By: "ana", Step: w.stored.Status.Step + 1}
	if run := w.stored.Status.Run; run != nil {
		c.Run = run.ID
	}
	return w.send(verb, c)
}

func (w *world) send(verb v1alpha1.Verb, c v1alpha1.Command) v1alpha1.CommandResult {
	text, err := json.Marshal(c)
	if err != nil {
		w.t.Fatal(err)
	}
	metav1.SetMetaDataAnnotation(&w.stored.ObjectMeta, verb.Annotation(), string(text))
	w.mustTick()
	i := slices.IndexFunc(w.stored.Status.Commands, func(r v1alpha1.CommandResult) bool { return r.Verb == verb && r.ID == c.ID })
	if i < 0 {
		w.t.Fatalf("%s has no answer", verb)
	}
	return w.stored.Status.Commands[i]
}

func (w *world) save(_ context.Context, _, updated *v1alpha1.Experiment) error {
	if err := w.at("before storing"); err != nil {
		return err
	}
	w.stored = updated.DeepCopy()
	w.saves++
	w.checkConditions()
	return w.at("after storing")
}

// checkConditions holds every stored status to what kstatus expects.
func (w *world) checkConditions() {
	status := w.stored.Status
	var holding []string
	for _, c := range status.Conditions {
		if c.Status == metav1.ConditionTrue {
			holding = append(holding, c.Type)
		}
		if c.Reason == "" || c.ObservedGeneration != w.stored.Generation {
			w.t.Errorf("condition %+v lacks a reason or is stale", c)
		}
	}
	switch {
	case len(holding) != 1 || meta.FindStatusCondition(status.Conditions, "Ready") == nil || status.ObservedGeneration != w.stored.Generation:
		w.t.Errorf("conditions %+v at generation %d", status.Conditions, status.ObservedGeneration)
	case holding[0] == "Ready" && status.Phase != v1alpha1.Promoted, holding[0] == "Stalled" && !status.Phase.Ended():
		w.t.Errorf("%s in phase %s", holding[0], status.Phase)
	}
}

func (w *world) tick() (err error) {
	if w.result, err = w.runner.Tick(w.t.Context(), w.stored.DeepCopy()); err == nil {
		w.afterTick()
	}
	return err
}

func (w *world) mustTick() {
	w.t.Helper()
	if err := w.tick(); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) sleep(d time.Duration) { w.clock.SetTime(w.clock.Now().Add(d)) }

// until ticks whenever the loop asks to, and stops after the tick that makes done true.
func (w *world) until(done func() bool) {
	w.t.Helper()
	for range 10_000 {
		if w.mustTick(); done() {
			return
		}
		if w.result.Next.IsZero() {
			break
		}
		w.sleep(max(0, w.result.Next.Sub(w.clock.Now())))
	}
	w.t.Fatalf("the rollout stopped short: %s\n%s", w.stored.Status.Message, w.timeline())
}

func (w *world) untilReleased() { w.t.Helper(); w.until(func() bool { return w.result.Released }) }

func (w *world) untilWeight(weight float64) {
	w.t.Helper()
	w.until(func() bool { return w.weight() == weight })
}

func (w *world) untilReason(reason string) {
	w.t.Helper()
	w.until(func() bool { return w.stored.Status.Reason == reason })
}

func (w *world) run(d time.Duration) {
	w.t.Helper()
	end := w.clock.Now().Add(d)
	w.until(func() bool { return !w.clock.Now().Before(end) })
}

func (w *world) weight() float64 { return w.shifts[len(w.shifts)-1].weight }

// meddle changes the weight as another writer would.
func (w *world) meddle(weight float64) {
	w.shifts = append(w.shifts, shift{time: w.clock.Now(), weight: weight})
}

func (w *world) written() []int {
	weights := []int{}
	for _, s := range w.shifts {
		if s.ours {
			weights = append(weights, int(s.weight))
		}
	}
	return weights
}

func (w *world) timeline() string {
	var names []string
	for _, event := range w.stored.Status.Timeline {
		names = append(names, event.Name)
	}
	return strings.Join(names, " ")
}

// expect checks the phase, the weights that Gavel has written, the timeline, and a part of the sentence.
func (w *world) expect(phase v1alpha1.Phase, written []int, timeline, message string) {
	w.t.Helper()
	status := w.stored.Status
	if status.Phase != phase || !slices.Equal(w.written(), written) || w.timeline() != timeline || !strings.Contains(status.Message, message) {
		w.t.Fatalf("got  %s %v [%s] %q\nwant %s %v [%s] %q", status.Phase, w.written(), w.timeline(), status.Message, phase, written, timeline, message)
	}
}

func (w *world) Check(context.Context, *v1alpha1.Experiment, string, v1alpha1.Gates) rollout.Gates {
	return w.gate
}

// route is a router whose one object is a weight.
type route struct{ *world }

func (r route) Read(context.Context, routing.Reader) (routing.State, error) {
	return routing.State{Weight: r.weight(), Routes: []string{"shop"}, Writer: "argocd"}, r.routeErr
}

func (r route) Check(context.Context, routing.Reader) ([]routing.Finding, error) {
	return r.findings, r.routeErr
}

func (r route) Capacity(context.Context, routing.Reader) (routing.Capacity, error) {
	return r.capacity, nil
}

func (r route) Changes(_ context.Context, _ routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	if r.routeErr != nil || want.Weight == r.weight() {
		return nil, r.routeErr
	}
	return []routing.Change{{After: &unstructured.Unstructured{Object: map[string]any{"weight": want.Weight}}}}, nil
}

type objects struct {
	routing.Reader
	*world
}

func (o objects) Write(_ context.Context, change routing.Change) (*unstructured.Unstructured, error) {
	if err := o.at("before routing"); err != nil {
		return nil, err
	}
	weight, _, err := unstructured.NestedFloat64(change.After.Object, "weight")
	if weight > 0 && weight != o.stored.Status.Weight {
		o.t.Errorf("weight %g was written while the status held %g", weight, o.stored.Status.Weight)
	}
	o.shifts = append(o.shifts, shift{o.clock.Now(), weight, true})
	return change.After, errors.Join(err, o.at("after routing"))
}

// metrics is a store that sees 400 requests a second.
type metrics struct{ *world }

func (m metrics) Open(providers.Query) (providers.Source, error) { return m, nil }

func (m metrics) Survey(context.Context, time.Time) (providers.Survey, error) {
	m.surveys++
	return providers.Survey{ScrapeInterval: interval}, m.metricsErr
}

func (m metrics) Explain(context.Context, time.Time) (string, error) {
	return "no series has the canary's label", nil
}

func (m metrics) Read(_ context.Context, start, end time.Time) (map[string]judge.Samples, error) {
	if end.After(m.clock.Now()) {
		m.t.Errorf("the interval up to %s was read at %s", end, m.clock.Now())
	}
	if err := errors.Join(m.metricsErr, m.at("before reading")); err != nil {
		return nil, err
	}
	if m.ingested != nil && m.ingested().Before(end) {
		return nil, &providers.BehindError{Newest: m.ingested()}
	}
	return m.samples(start, end), nil
}

func (w *world) samples(start, end time.Time) map[string]judge.Samples {
	baseline, canary := w.served(start, end)
	samples := judge.Samples{}
	if baseline.Total > 0 {
		samples.Baseline = []judge.Sample{baseline}
	}
	if canary.Total > 0 {
		samples.Canary = []judge.Sample{canary}
	}
	w.spoil(start, &samples)
	return map[string]judge.Samples{"errors": samples}
}

func (w *world) served(start, end time.Time) (baseline, canary judge.Sample) {
	baseline.Instance, canary.Instance = "old", "new"
	for at := start; at.Before(end); at = at.Add(time.Second) {
		weight := 0.0
		for _, s := range w.shifts {
			if !s.time.After(at) {
				weight = s.weight
			}
		}
		if w.leak < 0 {
			weight = 0
		}
		weight = max(weight, float64(w.leak))
		canary.Total += float64(4 * weight)
		canary.Events += 4 * weight * w.canaryErrors(at, weight)
		baseline.Total += float64(400 - 4*weight)
		baseline.Events += float64(400-4*weight) * 0.002
	}
	return baseline, canary
}

// crash makes half of the canary's requests fail from now on.
func (w *world) crash() {
	since, before := w.clock.Now(), w.canaryErrors
	w.canaryErrors = func(at time.Time, weight float64) float64 {
		if at.Before(since) {
			return before(at, weight)
		}
		return 0.5
	}
}
