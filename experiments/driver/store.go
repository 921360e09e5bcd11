package driver

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// Between transitions the status is stored after this many looks or this long, whichever is less.
// That bounds both the load on the API server and what a restarted controller must read again.
const (
	looksPerSave = 4
	longestSave  = time.Minute
)

// store is the one place where a rollout is stored.
func (t *tick) store(ctx context.Context) error {
	checkpoint, err := encodeCheckpoint(t.state, t.target, t.terms)
	if err != nil {
		return err
	}
	if t.shown.Status.Policy = nil; t.effective != nil {
		t.shown.Status.Policy = t.effective.Applied
	}
	t.shown.Show(t.experiment, t.state, t.target, t.Clock.Now())
	t.shown.Status.Heartbeat, t.shown.Status.Deadline = t.heartbeat(), t.deadline()
	t.shown.Status.Alerts = t.alerts(ctx)
	t.describe(ctx)
	if t.Notifier != nil {
		// The stored timeline, not the new one: nothing is sent before it is stored.
		t.shown.Status.Deliveries, _ = t.Notifier.Sync(ctx, t.underPolicies())
	}
	updated := t.experiment.DeepCopy()
	t.shown.Status.DeepCopyInto(&updated.Status)
	updated.Status.Checkpoint = checkpoint
	metav1.SetMetaDataAnnotation(&updated.ObjectMeta, v1alpha1.RecordAnnotation, encodeRecord(t.experiment, t.state))
	if err := t.Save(ctx, t.experiment, updated); err != nil {
		return fmt.Errorf("storing the status: %w", err)
	}
	*t.experiment = *updated
	t.savedAt, t.saved = t.Clock.Now(), true
	return nil
}

// stale reports whether the stored status is too far behind, though no decision waits to be stored.
func (t *tick) stale() bool {
	stored, run := &t.experiment.Status, t.state.Run
	// An Experiment that is replaced from its manifest loses the record.
	if stored.Phase != v1alpha1.Phase(t.state.Progress.Phase) || t.experiment.Annotations[v1alpha1.RecordAnnotation] == "" {
		return true
	}
	if !t.state.Settled() && t.saveIsLate() {
		return true // for the heartbeat
	}
	reworded := stored.Message != clip(t.state.Message())
	if run.ReadUpTo.IsZero() || readUpTo(stored.Run).IsZero() {
		return reworded
	}
	// Counting by the data lets a controller that keeps being restarted make progress too.
	read := run.ReadUpTo.Sub(readUpTo(stored.Run))
	if t.SaveEveryLook {
		return reworded || read > 0
	}
	return read >= t.savePeriod() || reworded && t.saveIsLate()
}

func readUpTo(run *v1alpha1.Run) time.Time {
	if run == nil || run.ReadUpTo == nil {
		return time.Time{}
	}
	return run.ReadUpTo.Time
}

// notify hands the stored events over, and stores how far the earlier ones have got.
func (t *tick) notify(ctx context.Context) (sending bool, err error) {
	deliveries, sending := t.Notifier.Sync(ctx, t.underPolicies())
	stored := t.experiment.Status
	if reflect.DeepEqual(deliveries, stored.Deliveries) && slices.Equal(t.alerts(ctx), stored.Alerts) {
		return sending, nil
	}
	if err := t.store(ctx); err != nil || slices.Equal(stored.Alerts, t.experiment.Status.Alerts) {
		return sending, err
	}
	return t.notify(ctx)
}
