// Package autopromotion makes an Experiment for each new version of a service,
// on a schedule or as soon as the version is ready, and clears the loser away.
//
// With a workload, the versions are one Deployment's pod templates, and package release decides. Otherwise
// the route, and not a record of earlier runs, says which version serves.
// Each decision is stored in the status before it is acted on.
package autopromotion

import (
	"cmp"
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/notify"
	"github.com/gavel-judge/gavel/experiments/policy/watch"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/experiments/workload"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
)

const (
	// defaultPoll trades how soon a new version is noticed against reads of the cache.
	defaultPoll = 10 * time.Second
	// conflictPause lets the cache catch up with the write that got in first.
	conflictPause = 100 * time.Millisecond
)

// Options are what the controller is built from.
type Options struct {
	Routers preflight.Routers
	// Objects should be the Experiment controller's store, so that each sees the other's writes.
	Objects routing.Store
	// Provider checks a workload's metrics. It may be nil.
	Provider providers.Provider
	// Notify sends word of missed runs and stalls.
	Notify notify.Options
	// Policies may be nil.
	Policies *watch.Policies
	// Calendar tells the time. The default is the real one.
	Calendar clock.PassiveClock
	// Poll is the time between looks at the cached workloads and routes. The default is 10s.
	Poll time.Duration
	// Shard is the value of the shard label on the AutoPromotions to run.
	Shard string
}

type reconciler struct {
	Options
	client client.Client
	// live reads past the cache.
	live     client.Reader
	recorder events.EventRecorder
	notifier *notify.Dispatcher
	policy   workload.Policy
	memory   memory
}

// Add adds the AutoPromotion controller to a manager.
func Add(mgr manager.Manager, options Options) error {
	options.Poll = cmp.Or(options.Poll, defaultPoll)
	if options.Calendar == nil {
		options.Calendar = clock.RealClock{}
	}
	options.Notify.Now = options.Calendar.Now
	notifier := notify.New(options.Notify)
	r := &reconciler{
		Options: options, client: client.WithFieldOwner(mgr.GetClient(), routing.FieldManager),
		live: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder("gavel"), notifier: notifier,
	}
	if err := mgr.Add(manager.RunnableFunc(func(leading context.Context) error {
		<-leading.Done()
		r.sayFarewell(leading)
		notifier.Close()
		return nil
	})); err != nil {
		return err
	}
	forget := predicate.Funcs{DeleteFunc: func(e event.DeleteEvent) bool {
		notifier.Forget(e.Object.GetUID())
		r.memory.forget(e.Object.GetUID())
		return false
	}}
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.AutoPromotion{}, builder.OnlyMetadata, builder.WithPredicates(forget)).
		Owns(&v1alpha1.Experiment{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: concernsOwner})).
		WatchesRawSource(source.Func(r.startSweeping)).
		WatchesMetadata(&appsv1.Deployment{}, handler.EnqueueRequestsFromMapFunc(holders)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 8,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](conflictPause, options.Poll),
			ReconciliationTimeout:   time.Minute,
		}).
		Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cached, err := r.readMetadata(ctx, request.NamespacedName)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if cached.Labels[v1alpha1.ShardLabel] != r.Shard {
		r.notifier.HandOver(cached.UID)
		r.memory.forget(cached.UID)
		return reconcile.Result{}, nil
	}
	auto, err := r.readWhole(ctx, cached)
	switch {
	case err != nil:
		return reconcile.Result{}, client.IgnoreNotFound(err)
	case auto.Labels[v1alpha1.ShardLabel] != r.Shard:
		return reconcile.Result{}, nil // the cache has yet to show that, which brings another pass
	case auto.DeletionTimestamp != nil && !controllerutil.ContainsFinalizer(auto, workloadFinalizer):
		r.notifier.Forget(auto.UID)
		r.memory.forget(auto.UID)
		return reconcile.Result{}, nil
	}
	now := r.Calendar.Now()
	p := &pass{reconciler: r, auto: auto, status: auto.Status.DeepCopy(), now: now, next: now.Add(longestPolls * r.Poll)}
	if err = p.decide(ctx); err == nil {
		err = p.commit(ctx)
	}
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: conflictPause}, nil
	case err != nil:
		return reconcile.Result{}, err
	case p.waitsOnlyForChanges():
		r.memory.keep(auto.UID, nil)
		return reconcile.Result{}, nil
	}
	r.memory.keep(auto.UID, auto)
	p.wakeAt(now.Add(p.pause()))
	return reconcile.Result{RequeueAfter: p.next.Sub(now)}, nil
}

// commit stores the status, and then does what it says. A pass that began with a stale status ends here, in a conflict.
func (p *pass) commit(ctx context.Context) error {
	p.describe(ctx)
	// The stored timeline, not the new one: nothing is sent before it is stored.
	p.status.Deliveries, p.sending = p.notifier.SyncAutoPromotion(ctx, underPolicies(p.auto, p.Policies.Current()))
	if !equality.Semantic.DeepEqual(p.status, &p.auto.Status) {
		p.auto.Status = *p.status
		if err := p.client.Status().Update(ctx, p.auto); err != nil {
			return err
		}
	}
	// A backup that lacks the record is no reason to leave a decision undone.
	errs := []error{p.keepRecord(ctx)}
	for _, act := range p.actions {
		errs = append(errs, act(ctx))
	}
	return errors.Join(errs...)
}
