package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

// The metrics have tolerances that a few seconds of requests can decide.
var (
	errorRate = v1alpha1.Metric{Name: "errors", Type: "ErrorRate", Tolerance: v1alpha1.Tolerance{Absolute: "5%"}}
	median    = v1alpha1.Metric{Name: "p50", Type: "Latency", Quantile: 0.5, Tolerance: v1alpha1.Tolerance{Relative: "40%"}}
	accuracy  = v1alpha1.Metric{
		Name: "accuracy", Type: "Ratio", Better: "Higher", Tolerance: v1alpha1.Tolerance{Absolute: "8%"},
		Events: own(`model_feedback_total`, `correct="true"`), Total: own(`model_feedback_total`),
	}
)

// own selects one version's series of a model server's metric.
func own(name string, matchers ...string) v1alpha1.Selector {
	matchers = append(matchers, `namespace="{{ .Namespace }}"`, `destination_version="{{ .Version }}"`)
	return v1alpha1.Selector(name + "{" + strings.Join(matchers, ",") + "}")
}

// experiment is the usual service's, with the default plan. With no metrics given, it has errors, p50 and accuracy.
func experiment(metrics ...v1alpha1.Metric) *v1alpha1.Experiment {
	e := &v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Name: app}}
	e.Spec.Service, e.Spec.Routing.Istio = app, &v1alpha1.IstioRouting{VirtualService: app}
	e.Spec.Baseline.Version, e.Spec.Canary.Version = "v1", "v2"
	e.Spec.DefaultMetrics = new(false)
	if e.Spec.Metrics = metrics; metrics == nil {
		e.Spec.Metrics = []v1alpha1.Metric{errorRate, median, accuracy}
	}
	return hurried(e)
}

// hurried gives an Experiment seconds in place of minutes.
func hurried(e *v1alpha1.Experiment) *v1alpha1.Experiment {
	e.Spec.Routing.Settle = "1s"
	e.Spec.Analysis = v1alpha1.Analysis{Interval: "1s", Delay: "2s", Warmup: "1s", MinStepDuration: "3s"}
	return e
}

// halved shortens the plan to 50 and 100.
func halved(e *v1alpha1.Experiment) *v1alpha1.Experiment {
	e.Spec.Steps = []v1alpha1.Step{{Weight: 50}, {Weight: 100}}
	return e
}

// history holds every stored version of an object.
type history[T client.Object] struct {
	mu       sync.Mutex
	versions []T
}

// record follows an object from its present version until the test ends.
func record[T client.Object](w *world, list client.ObjectList, object T) *history[T] {
	w.t.Helper()
	watcher, err := w.client.Watch(w.t.Context(), list, client.InNamespace(w.namespace), client.MatchingFields{"metadata.name": object.GetName()},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: object.GetResourceVersion()}})
	noError(w.t, err)
	h := &history[T]{versions: []T{object.DeepCopyObject().(T)}}
	go func() {
		for event := range watcher.ResultChan() {
			if version, ok := event.Object.(T); ok && event.Type == watch.Modified {
				h.mu.Lock()
				h.versions = append(h.versions, version)
				h.mu.Unlock()
			}
		}
	}()
	return h
}

func (w *world) record(object *unstructured.Unstructured) *history[*unstructured.Unstructured] {
	w.t.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(object.GroupVersionKind().GroupVersion().WithKind(object.GetKind() + "List"))
	return record(w, list, object)
}

func (h *history[T]) all() []T {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.versions)
}

// rollout is an Experiment that a test has created.
type rollout struct {
	*world
	*history[*v1alpha1.Experiment]
}

// start creates an Experiment. When the test ends, every status that it has had is checked against the rules of kstatus.
func (w *world) start(e *v1alpha1.Experiment) rollout {
	w.t.Helper()
	e.Namespace = w.namespace
	noError(w.t, w.client.Create(w.t.Context(), e))
	r := rollout{w, record(w, &v1alpha1.ExperimentList{}, e)}
	w.t.Cleanup(func() {
		for _, version := range r.all() {
			if err := checkKstatus(version); err != nil {
				w.t.Errorf("%v, in phase %s with %+v", err, version.Status.Phase, version.Status.Conditions)
			}
		}
		if w.t.Failed() {
			_ = statusview.Print(w.t.Output(), r.latest(), time.Now())
		}
		// A rollout that is left running would keep the shared controller and Prometheus busy.
		if w.stack == shared {
			noError(w.t, client.IgnoreNotFound(w.client.Delete(context.WithoutCancel(w.t.Context()), e)))
		}
	})
	return r
}

func (r rollout) latest() *v1alpha1.Experiment {
	all := r.all()
	return all[len(all)-1]
}

// await returns the first stored version that meets a condition. It gives up when the rollout is over.
func (r rollout) await(what string, met func(v1alpha1.ExperimentStatus) bool) *v1alpha1.Experiment {
	r.t.Helper()
	var found *v1alpha1.Experiment
	eventually(r.t, func() error {
		all := r.all()
		if i := slices.IndexFunc(all, func(e *v1alpha1.Experiment) bool { return met(e.Status) }); i >= 0 {
			found = all[i]
			return nil
		}
		last := all[len(all)-1].Status
		err := fmt.Errorf("waiting for %s; the rollout is %s: %s", what, cmp.Or(last.Phase, "unseen"), last.Message)
		if released(last) {
			r.t.Fatal(err)
		}
		return err
	})
	return found
}

// released reports that Gavel has finished with a rollout and its route.
func released(s v1alpha1.ExperimentStatus) bool {
	return s.Phase.Ended() && (s.Run == nil || len(s.Run.Routes) == 0)
}

// endsAs waits until Gavel has let go of the route, and requires an outcome.
func (r rollout) endsAs(phase v1alpha1.Phase) *v1alpha1.Experiment {
	r.t.Helper()
	e := r.await("the end", released)
	r.t.Log(e.Status.Message)
	if e.Status.Phase != phase {
		r.t.Fatalf("the rollout is %s, want %s", e.Status.Phase, phase)
	}
	return e
}

// checkKstatus holds a status to what GitOps tools take it to mean.
func checkKstatus(e *v1alpha1.Experiment) error {
	s := e.Status
	if s.Phase == "" {
		if s.ObservedGeneration == e.Generation {
			return errors.New("an Experiment that no controller has seen counts as current")
		}
		return nil
	}
	holds := func(name string) bool { return meta.IsStatusConditionTrue(s.Conditions, name) }
	ready, reconciling, stalled := holds("Ready"), holds("Reconciling"), holds("Stalled")
	switch {
	case meta.FindStatusCondition(s.Conditions, "Ready") == nil:
		return errors.New("there is no Ready condition")
	case len(slices.DeleteFunc([]bool{ready, reconciling, stalled}, func(b bool) bool { return !b })) != 1:
		return errors.New("not exactly one of Ready, Reconciling and Stalled holds")
	case ready && s.Phase != v1alpha1.Promoted, !s.Phase.Ended() && !reconciling, released(s) && reconciling:
		return errors.New("the conditions contradict the phase")
	case s.ObservedGeneration < 1 || s.ObservedGeneration > e.Generation:
		return fmt.Errorf("generation %d is observed, of %d", s.ObservedGeneration, e.Generation)
	}
	for _, c := range s.Conditions {
		if c.ObservedGeneration != s.ObservedGeneration || c.Reason == "" || c.Message == "" || c.Type != "Ready" && c.Status != metav1.ConditionTrue {
			return fmt.Errorf("condition %s is stale, unexplained, or present though false", c.Type)
		}
	}
	return nil
}

// failedMetrics returns the names of those that the judge found harmful.
func failedMetrics(e *v1alpha1.Experiment) []string {
	var names []string
	for _, m := range e.Status.Metrics {
		if m.Verdict == "Fail" {
			names = append(names, m.Name)
		}
	}
	return names
}

func eventNames(s v1alpha1.ExperimentStatus) []string {
	var names []string
	for _, event := range s.Timeline {
		names = append(names, event.Name)
	}
	return names
}

// weights returns those that the controller says it has set.
func weights(e *v1alpha1.Experiment) []float64 {
	var all []float64
	for _, shift := range e.Status.Run.Shifts {
		all = append(all, shift.Weight)
	}
	return all
}
