package autopromotion

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	testclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/notify"
)

func TestASweepWakesOnlyWhatNeedsATurn(t *testing.T) {
	r := &reconciler{Options: Options{Calendar: testclock.NewFakePassiveClock(time.Now())}}
	put := func(namespace string, last lastTurn) {
		last.deployment, last.name = corev1.ObjectReference{Namespace: namespace}, fmt.Sprint(len(r.memory.last))
		r.memory.update(types.UID(last.name), func(l *lastTurn) { *l = last })
	}
	for range 5 {
		put("resting", lastTurn{atRest: true})
	}
	rerouted := false
	put("judged", lastTurn{around: surroundings{changed: func() bool { return rerouted }}})

	due, unprobed := r.sweep(nil)
	if len(due) != 1 || due[0].Namespace != "resting" {
		t.Errorf("one should probe for its namespace, and these are due: %v", due)
	}
	if due, _ = r.sweep(unprobed); len(due) != 5 {
		t.Errorf("the probe has failed, and these are due: %v", due)
	}
	rerouted = true
	if due, _ = r.sweep(unprobed); len(due) != 6 {
		t.Errorf("a route has changed too, and these are due: %v", due)
	}
}

// oneAuto is a cluster that holds one AutoPromotion, whole or as its metadata.
type oneAuto struct {
	client.Client
	meta metav1.ObjectMeta
}

func (c oneAuto) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	*into.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta) = c.meta
	return nil
}

func TestWhatAControllerNoLongerRunsIsNotSwept(t *testing.T) {
	for name, meta := range map[string]metav1.ObjectMeta{
		"in another shard": {UID: "1", Labels: map[string]string{v1alpha1.ShardLabel: "b"}},
		"being deleted":    {UID: "1", DeletionTimestamp: &metav1.Time{}},
	} {
		r := &reconciler{client: oneAuto{meta: meta}, live: oneAuto{meta: meta}, notifier: notify.New(notify.Options{})}
		r.Calendar = testclock.NewFakePassiveClock(time.Now())
		r.memory.update(meta.UID, func(l *lastTurn) { *l = lastTurn{atRest: true, paused: true} })
		_, err := r.Reconcile(t.Context(), reconcile.Request{})
		if due, _ := r.sweep(nil); err != nil || len(due)+len(r.memory.paused()) > 0 {
			t.Errorf("%s: %v are due and %v held, after %v", name, due, r.memory.paused(), err)
		}
	}
}

func TestStoredEvidenceGivesAReleaseNoTurn(t *testing.T) {
	type experiment = v1alpha1.Experiment
	before := &experiment{Spec: v1alpha1.ExperimentSpec{Release: &v1alpha1.Release{}}, Status: v1alpha1.ExperimentStatus{Step: 1}}
	for name, c := range map[string]struct {
		change   func(*experiment)
		concerns bool
	}{
		"evidence":   {func(e *experiment) { e.Status.Checkpoint, e.Status.Message = &v1alpha1.Checkpoint{}, "later" }, false},
		"a step":     {func(e *experiment) { e.Status.Step++ }, true},
		"more pods":  {func(e *experiment) { e.Status.Pods = &v1alpha1.PodCounts{Wanted: 2} }, true},
		"an outcome": {func(e *experiment) { e.Status.Phase = v1alpha1.RolledBack }, true},
		"a command":  {func(e *experiment) { e.Annotations = map[string]string{v1alpha1.Abort.Annotation(): "now"} }, true},
		"no release": {func(e *experiment) { e.Spec.Release = nil }, true},
	} {
		after := before.DeepCopy()
		after.ResourceVersion = "2"
		if c.change(after); concernsOwner(event.UpdateEvent{ObjectOld: before, ObjectNew: after}) != c.concerns {
			t.Errorf("%s: want %t", name, c.concerns)
		}
	}
}
