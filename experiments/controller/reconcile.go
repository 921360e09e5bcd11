package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/driver"
)

const (
	// finalizer keeps a deleted Experiment until its canary's traffic has been taken away.
	finalizer = "gavel.dev/traffic"
	// deliveryGrace is how long a deleted Experiment is kept for its notifications: a few tries, while kubectl waits.
	deliveryGrace = 10 * time.Second
	// conflictPause lets the cache catch up with the write that got in first.
	conflictPause = 100 * time.Millisecond
)

// rollout is what the controller holds in memory for one Experiment.
type rollout struct {
	*driver.Rollout
	uid types.UID
	// version is the last resourceVersion that was read or written.
	version string
	// unrecorded are stored events that Kubernetes has yet to be told of.
	unrecorded []v1alpha1.Event
}

func (r *reconciler) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	e, err := r.read(ctx, request.NamespacedName)
	if err != nil {
		if apierrors.IsNotFound(err) {
			r.forget(request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if !r.shard.runs(e) && !r.shard.asked(e) {
		if running := r.running(request.NamespacedName); running != nil && running.uid == e.UID {
			r.record(running, e)
			r.notifier.HandOver(e.UID)
		}
		r.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	running := r.rolloutOf(e)
	next, err := r.tick(ctx, running, e)
	running.version = e.ResourceVersion
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: conflictPause}, nil
	case err != nil || next.IsZero():
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(next), time.Millisecond)}, nil
}

func (r *reconciler) tick(ctx context.Context, running *rollout, e *v1alpha1.Experiment) (time.Time, error) {
	if !r.shard.runs(e) {
		if err := r.takeOver(ctx, e); err != nil {
			return time.Time{}, err
		}
	}
	result, err := running.Tick(ctx, e)
	// The API server is what holds up a mass rollback, so its Events wait for the follow-up, behind the other routes.
	dueAgain := err == nil && !result.Next.IsZero() && !result.Next.After(time.Now())
	if !dueAgain || e.Status.Phase != v1alpha1.RolledBack {
		r.record(running, e)
	}
	r.metrics.experiments.show(e, result.Alarm)
	if err != nil && e.DeletionTimestamp != nil && e.Status.Phase == "" {
		// A status that could never be stored has moved no traffic, and must not keep the Experiment.
		return time.Time{}, errors.Join(err, r.removeFinalizer(ctx, e))
	} else if err != nil {
		return time.Time{}, err
	}
	r.claims.follow(e)
	r.notifier.Attended(e.UID, result.Next)
	if !result.Released {
		return result.Next, nil
	}
	r.gates.Forget(e.UID)
	if result.Sending && (e.DeletionTimestamp == nil || time.Since(e.DeletionTimestamp.Time) < deliveryGrace) {
		return time.Now().Add(deliveryGrace), nil
	}
	return time.Time{}, r.removeFinalizer(ctx, e)
}

func (r *reconciler) removeFinalizer(ctx context.Context, e *v1alpha1.Experiment) error {
	return r.patch(ctx, e, func(e *v1alpha1.Experiment) { controllerutil.RemoveFinalizer(e, finalizer) })
}

// save is the loop's way to store a status.
func (r *reconciler) save(ctx context.Context, stored, updated *v1alpha1.Experiment) error {
	// The finalizer is for an Experiment that may have traffic to take back. Others can be deleted after Gavel is uninstalled.
	needsFinalizer := !updated.Status.Phase.Ended() || len(heldRoutes(updated)) > 0
	err := r.patch(ctx, stored, func(e *v1alpha1.Experiment) {
		if e.DeletionTimestamp != nil {
			return // a backup must not hold the rollback that a deletion causes
		}
		metav1.SetMetaDataAnnotation(&e.ObjectMeta, v1alpha1.RecordAnnotation, updated.Annotations[v1alpha1.RecordAnnotation])
		if needsFinalizer {
			controllerutil.AddFinalizer(e, finalizer)
		}
	})
	if err != nil {
		return err
	}
	stored.ObjectMeta.DeepCopyInto(&updated.ObjectMeta)
	updated.Status.Shard = string(r.shard)
	if err := r.statuses.write(ctx, updated); err != nil {
		return err
	}
	if len(heldRoutes(stored)) == 0 && len(heldRoutes(updated)) > 0 {
		if err := r.confirmClaim(ctx, stored, updated); err != nil {
			return err
		}
	}
	r.metrics.saved(stored, updated)
	running := r.running(client.ObjectKeyFromObject(updated))
	for _, event := range driver.NewEvents(stored, updated) {
		log.FromContext(ctx).Info(event.Message, "event", event.Name, "phase", event.Phase, "weight", event.Weight)
		running.unrecorded = append(running.unrecorded, event)
	}
	return nil
}

func (r *reconciler) record(running *rollout, e *v1alpha1.Experiment) {
	for _, event := range running.unrecorded {
		kind := corev1.EventTypeWarning
		if event.Severity == v1alpha1.SeverityInfo {
			kind = corev1.EventTypeNormal
		}
		r.recorder.Eventf(e, nil, kind, event.Name, event.Name, "%s", event.Message)
	}
	running.unrecorded = nil
}

// patch stores a change to an Experiment's finalizers or annotations, if it is one.
func (r *reconciler) patch(ctx context.Context, e *v1alpha1.Experiment, change func(*v1alpha1.Experiment)) error {
	before := &v1alpha1.Experiment{ObjectMeta: e.ObjectMeta}
	after := before.DeepCopy()
	if change(after); slices.Equal(after.Finalizers, e.Finalizers) && maps.Equal(after.Annotations, e.Annotations) {
		return nil
	}
	if err := r.client.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	e.ObjectMeta = after.ObjectMeta
	return nil
}

// read asks the API server only when the cache has yet to show this controller's last write.
func (r *reconciler) read(ctx context.Context, key types.NamespacedName) (*v1alpha1.Experiment, error) {
	e := &v1alpha1.Experiment{}
	err := r.client.Get(ctx, key, e)
	if running := r.running(key); err == nil && running != nil {
		if order, invalid := resourceversion.CompareResourceVersion(e.ResourceVersion, running.version); invalid == nil && order < 0 {
			e = &v1alpha1.Experiment{}
			err = r.live.Get(ctx, key, e)
		}
	}
	return e, err
}

func (r *reconciler) running(key types.NamespacedName) *rollout {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rollouts[key]
}

func (r *reconciler) rolloutOf(e *v1alpha1.Experiment) *rollout {
	key := client.ObjectKeyFromObject(e)
	running := r.running(key)
	if running != nil && running.uid == e.UID {
		return running
	}
	r.forget(key)
	running = &rollout{Rollout: r.driver.NewRollout(), uid: e.UID}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rollouts[key] = running
	return running
}

func (r *reconciler) forget(key types.NamespacedName) {
	r.mu.Lock()
	running := r.rollouts[key]
	delete(r.rollouts, key)
	r.mu.Unlock()
	if running != nil {
		r.claims.drop(key)
		r.metrics.experiments.drop(key)
		r.gates.Forget(running.uid)
		r.notifier.Forget(running.uid)
	}
}
