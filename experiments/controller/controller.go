// Package controller runs the loop for every Experiment of a cluster, on controller-runtime.
package controller

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/gates"
	"github.com/gavel-judge/gavel/experiments/loop"
	"github.com/gavel-judge/gavel/experiments/notify"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
)

// workers is high because a worker mostly waits for Prometheus, and a slow query must delay no other Experiment.
const workers = 1024

// Options are what the controller is built from.
type Options struct {
	Routers preflight.Routers
	// Objects must show its own writes to later reads, as NewStore's does.
	Objects  routing.Store
	Provider providers.Provider
	// Gates and Notify get their Wake from the controller.
	Gates  gates.Options
	Notify notify.Options
	// Calendar tells the time for windows and freezes. The default is the real one.
	Calendar clock.PassiveClock
	// Shard is the value of the shard label on the Experiments to run. The manager's cache must hold every shard's.
	Shard string
	// Metrics takes the controller's own metrics. It may be nil.
	Metrics prometheus.Registerer
}

type reconciler struct {
	client   client.Client
	live     client.Reader
	statuses statusWriter
	turns    turns
	shard    shard
	metrics  *metrics
	recorder events.EventRecorder
	loop     *loop.Loop
	gates    *gates.Runner
	notifier *notify.Dispatcher
	claims   *claims
	wakes    chan event.TypedGenericEvent[types.NamespacedName]

	mu       sync.Mutex
	rollouts map[types.NamespacedName]*rollout
}

// Add adds the Experiment controller to a manager.
func Add(ctx context.Context, mgr manager.Manager, options Options) error {
	r := &reconciler{
		client:   client.WithFieldOwner(mgr.GetClient(), routing.FieldManager),
		live:     mgr.GetAPIReader(),
		shard:    shard(options.Shard),
		turns:    make(turns, turnsAtOnce),
		recorder: mgr.GetEventRecorder("gavel"),
		wakes:    make(chan event.TypedGenericEvent[types.NamespacedName], 4096),
		rollouts: map[types.NamespacedName]*rollout{},
	}
	var err error
	if r.statuses, err = newStatusWriter(mgr); err != nil {
		return err
	}
	if r.claims, err = newClaims(ctx, mgr); err != nil {
		return err
	}
	if r.metrics, err = newMetrics(options.Metrics, r.shard); err != nil {
		return err
	}
	options.Gates.Wake, options.Notify.Wake = r.wake, r.wake
	r.gates, r.notifier = gates.New(options.Gates), notify.New(options.Notify)
	if err := mgr.Add(manager.RunnableFunc(r.lead)); err != nil {
		return err
	}
	r.loop = &loop.Loop{
		Routers: options.Routers, Objects: options.Objects, Provider: meteredProvider{options.Provider, r.metrics}, Save: r.save, Looked: r.metrics.looked,
		Clock: clock.RealClock{}, Calendar: options.Calendar, Gates: r.gates, Notifier: r.notifier, Claim: r.claims.take,
	}
	toRequest := func(_ context.Context, key types.NamespacedName) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: key}}
	}
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.Experiment{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: r.matters})).
		WatchesRawSource(source.Channel(r.wakes, handler.TypedEnqueueRequestsFromMapFunc(toRequest))).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			// A canary is not judged while its Experiment backs off, so the wait stays short.
			RateLimiter:           workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, 5*time.Second),
			ReconciliationTimeout: 2 * time.Minute,
			// The default encodes the object by reflection for every reconcile.
			LogConstructor: func(request *reconcile.Request) logr.Logger {
				if request == nil {
					return mgr.GetLogger().WithValues("controller", "experiment")
				}
				return mgr.GetLogger().WithValues("namespace", request.Namespace, "name", request.Name)
			},
		}).
		Complete(r)
}

// lead runs on the leader alone. Its end keeps a deposed one from calling anybody.
func (r *reconciler) lead(ctx context.Context) error {
	r.metrics.leader.Set(1)
	<-ctx.Done()
	r.metrics.leader.Set(0)
	r.notifier.Close()
	r.gates.Close()
	return nil
}

// matters passes over the controller's own status writes. A user's change also ends any wait for Prometheus or for a turn.
func (r *reconciler) matters(e event.UpdateEvent) bool {
	moved := r.shard.moved(e.ObjectOld.(*v1alpha1.Experiment), e.ObjectNew.(*v1alpha1.Experiment))
	if !moved && !(predicate.GenerationChangedPredicate{}).Update(e) && !(predicate.AnnotationChangedPredicate{}).Update(e) {
		return false
	}
	if running := r.running(client.ObjectKeyFromObject(e.ObjectNew)); running != nil {
		running.Interrupt()
		select {
		case running.urgent <- struct{}{}:
		default:
		}
	}
	return true
}

// wake never blocks. A wake that finds no room is made up for by the Experiment's next timer.
func (r *reconciler) wake(key types.NamespacedName) {
	select {
	case r.wakes <- event.TypedGenericEvent[types.NamespacedName]{Object: key}:
	default:
	}
}
