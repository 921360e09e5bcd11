// Package controller runs the loop for every Experiment of a cluster, on controller-runtime.
package controller

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/driver"
	"github.com/gavel-judge/gavel/experiments/gates"
	"github.com/gavel-judge/gavel/experiments/notify"
	"github.com/gavel-judge/gavel/experiments/notify/about"
	"github.com/gavel-judge/gavel/experiments/policy/watch"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/cluster"
)

// Options are what the controller is built from.
type Options struct {
	Routers preflight.Routers
	// Objects must show its own writes to later reads, as NewStore's does.
	Objects  routing.Store
	Provider providers.Provider
	// Gates and Notify get their Wake from the controller.
	Gates  gates.Options
	Notify notify.Options
	// Lease is nil without leader election.
	Lease Lease
	// Policies may be nil.
	Policies *watch.Policies
	// Calendar tells the time for windows and freezes. The default is the real one.
	Calendar clock.PassiveClock
	// Shard is the value of the shard label on the Experiments to run. The manager's cache must hold every shard's.
	Shard string
	// Metrics takes the controller's own metrics. It may be nil.
	Metrics prometheus.Registerer
}

// Lease is what the controller asks of its leader election.
type Lease interface {
	// Interrupted reports whether this replica has just taken over from one that did not let go.
	Interrupted() bool
	// Failing reports whether the API server has left the last request for the Lease unanswered.
	Failing() bool
	// Linger keeps the process from ending until done is called.
	Linger() (done func())
}

// farewellTimeout is about the time between the end of a leader's term and the start of the next.
const farewellTimeout = 3 * time.Second

type reconciler struct {
	lease    Lease
	client   client.Client
	live     client.Reader
	statuses statusWriter
	turns    *turns
	shard    shard
	metrics  *metrics
	recorder events.EventRecorder
	driver   *driver.Driver
	gates    *gates.Runner
	notifier *notify.Dispatcher
	claims   *claims

	mu       sync.Mutex
	rollouts map[types.NamespacedName]*rollout
}

// Add adds the Experiment controller to a manager.
func Add(ctx context.Context, mgr manager.Manager, options Options) error {
	r := &reconciler{
		client:   client.WithFieldOwner(mgr.GetClient(), routing.FieldManager),
		live:     mgr.GetAPIReader(),
		shard:    shard(options.Shard),
		recorder: mgr.GetEventRecorder("gavel"),
		rollouts: map[types.NamespacedName]*rollout{},
	}
	r.turns = newTurns(reconcile.Func(r.reconcile))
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
	options.Gates.Wake, options.Notify.Wake = r.turns.wake, r.turns.wake
	if r.lease = options.Lease; r.lease != nil {
		options.Notify.Interrupted = r.lease.Interrupted
	}
	r.gates, r.notifier = gates.New(options.Gates), notify.New(options.Notify)
	if err := mgr.Add(manager.RunnableFunc(r.lead)); err != nil {
		return err
	}
	r.driver = &driver.Driver{
		Routers: options.Routers, Objects: options.Objects, Provider: meteredProvider{options.Provider, r.metrics},
		Save: r.save, Looked: r.metrics.looked, Clock: clock.RealClock{}, Calendar: options.Calendar,
		Gates: r.gates, Notifier: r.notifier, Claim: r.claims.take, Policies: options.Policies.Current,
		Describe: about.Reader{Cluster: r.live}.Experiment, Superseded: r.superseded,
		Querying: func(e *v1alpha1.Experiment) { r.notifier.Querying(e.UID) },
	}
	options.Policies.OnChange(r.wakeAll)
	if cache, watches := options.Objects.(*cluster.Cache); watches {
		cache.OnChange(r.copyChanged)
	}
	return builder.ControllerManagedBy(mgr).
		Named("experiment").
		// The usual handler would put the Experiments that a new leader finds behind all others.
		Watches(&v1alpha1.Experiment{}, handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, _ queue) {
				r.turns.wake(client.ObjectKeyFromObject(e.Object))
			},
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ queue) {
				r.turns.wake(client.ObjectKeyFromObject(e.Object))
			},
			UpdateFunc: r.updated,
		}).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: turnsAtOnce,
			NewQueue:                r.turns.newQueue,
			// A canary is not judged while its Experiment backs off, so the wait stays short.
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, 5*time.Second),
			// The default encodes the object by reflection for every reconcile.
			LogConstructor: func(request *reconcile.Request) logr.Logger {
				if request == nil {
					return mgr.GetLogger().WithValues("controller", "experiment")
				}
				return mgr.GetLogger().WithValues("namespace", request.Namespace, "name", request.Name)
			},
		}).
		Complete(r.turns)
}

// lead runs on the leader alone. Its end keeps a deposed one from calling anybody.
func (r *reconciler) lead(ctx context.Context) error {
	r.metrics.leader.Set(1)
	r.awaitEnd(ctx)
	r.metrics.leader.Set(0)
	r.notifier.Close()
	r.gates.Close()
	r.turns.wait()
	return nil
}

// awaitEnd tells of the canaries that a leader leaves behind because it has lost the API server.
func (r *reconciler) awaitEnd(leading context.Context) {
	if r.lease != nil {
		defer r.lease.Linger()()
	}
	if <-leading.Done(); r.lease != nil && r.lease.Failing() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(leading), farewellTimeout)
		defer cancel()
		r.notifier.Farewell(ctx)
	}
}

// updated passes over the controller's own writes. A user's change ends any wait for Prometheus or for a turn.
func (r *reconciler) updated(_ context.Context, e event.UpdateEvent, _ queue) {
	before, after := e.ObjectOld.(*v1alpha1.Experiment), e.ObjectNew.(*v1alpha1.Experiment)
	if !r.shard.moved(before, after) && before.Generation == after.Generation && !annotated(before, after) {
		return
	}
	r.interrupt(client.ObjectKeyFromObject(e.ObjectNew))
}

// copyChanged gives a release a turn when its copy gains or loses pods. One with none may be failing requests.
func (r *reconciler) copyChanged(object *unstructured.Unstructured) {
	name, _, _ := unstructured.NestedString(object.Object, "metadata", "labels", v1alpha1.ExperimentLabel)
	if name == "" || object.GetKind() != "Deployment" {
		return
	}
	key := types.NamespacedName{Namespace: object.GetNamespace(), Name: name}
	if ready, _, _ := unstructured.NestedInt64(object.Object, "status", "readyReplicas"); ready > 0 {
		r.turns.wake(key)
	} else {
		r.interrupt(key)
	}
}

// wakeAll has a change of policy shown. A freeze does not wait for that: each step of a turn looks for one.
func (r *reconciler) wakeAll() {
	r.mu.Lock()
	keys := slices.Collect(maps.Keys(r.rollouts))
	r.mu.Unlock()
	for _, key := range keys {
		r.turns.wake(key)
	}
}

func (r *reconciler) interrupt(key types.NamespacedName) {
	if running := r.running(key); running != nil {
		running.Interrupt()
	}
	r.turns.hurry(key)
}

// annotated reports whether the annotations differ by more than a record that the controller has written.
func annotated(before, after *v1alpha1.Experiment) bool {
	if maps.Equal(before.Annotations, after.Annotations) {
		return false
	}
	others := func(e *v1alpha1.Experiment) map[string]string {
		annotations := maps.Clone(e.Annotations)
		delete(annotations, v1alpha1.RecordAnnotation)
		return annotations
	}
	return after.Annotations[v1alpha1.RecordAnnotation] == "" || !maps.Equal(others(before), others(after))
}
