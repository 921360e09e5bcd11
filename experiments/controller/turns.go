package controller

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// turnsAtOnce is enough to fill the provider's shared queries.
	turnsAtOnce = 256
	// longestTurn is several times a usual look. One that takes longer waits for something, and must not keep others waiting.
	longestTurn = 3 * time.Second
	// longestWork ends a tick that hangs. It leaves room for catching up, one more query and the stores.
	longestWork = 2 * time.Minute

	ordinaryPriority, urgentPriority = 0, 100
)

// turns lets few workers serve many Experiments, since memory follows the work that is in flight.
// Work that takes long, as behind a slow query, goes on without its worker, so that it holds up nobody.
type turns struct {
	work reconcile.Reconciler
	// yield makes one busy worker leave its work early.
	yield chan struct{}
	// working is held for reading by all work.
	working sync.RWMutex

	mu sync.Mutex
	// queue is nil until this replica leads.
	queue    priorityqueue.PriorityQueue[reconcile.Request]
	overtime map[reconcile.Request]*overtime
	// urgent holds the Experiments whose next work must not wait.
	urgent map[reconcile.Request]bool
}

// overtime is work that its worker has left.
type overtime struct {
	// again says that the Experiment has come up since.
	again bool
	// err is set once the work has failed, for a worker to report.
	err error
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

type outcome struct {
	result reconcile.Result
	err    error
}

func newTurns(work reconcile.Reconciler) *turns {
	return &turns{work: work, yield: make(chan struct{}), overtime: map[reconcile.Request]*overtime{}, urgent: map[reconcile.Request]bool{}}
}

func (t *turns) newQueue(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue = priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = limiter })
	return t.queue
}

// wake gives an Experiment a turn after those that wait already.
func (t *turns) wake(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.add(reconcile.Request{NamespacedName: key})
}

// hurry gives an Experiment a turn at once, though every worker be busy.
func (t *turns) hurry(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	request := reconcile.Request{NamespacedName: key}
	t.urgent[request] = true
	t.add(request)
}

func (t *turns) add(request reconcile.Request) {
	switch {
	case t.queue == nil:
	case t.urgent[request]:
		t.queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(urgentPriority)}, request)
		select {
		case t.yield <- struct{}{}:
		default:
		}
	default:
		t.queue.Add(request)
	}
}

// wait returns when the work that has begun has ended. The manager waits only for workers.
func (t *turns) wait() {
	t.working.Lock()
	defer t.working.Unlock()
}

// Reconcile is one turn. It never starts work on an Experiment whose earlier work goes on.
func (t *turns) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	o := t.take(ctx, request)
	o.result.Priority = new(ordinaryPriority) // or else the next turn would inherit this one's
	return o.result, o.err
}

func (t *turns) take(ctx context.Context, request reconcile.Request) outcome {
	if may, err := t.mayStart(request); !may {
		return outcome{err: err}
	}
	// On the worker's own goroutine, the work could not be left.
	done := make(chan outcome, 1)
	t.working.RLock()
	go func() {
		defer t.working.RUnlock()
		done <- t.run(ctx, request)
	}()
	lapse := time.NewTimer(longestTurn)
	defer lapse.Stop()
	select {
	case o := <-done:
		return o
	case <-lapse.C:
	case <-t.yield:
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.overtime[request] = &overtime{}
	go func() { t.finish(request, <-done) }()
	return outcome{}
}

func (t *turns) run(ctx context.Context, request reconcile.Request) (o outcome) {
	ctx, cancel := context.WithTimeout(ctx, longestWork)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			o.err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	o.result, o.err = t.work.Reconcile(ctx, request)
	return o
}

// mayStart refuses while an Experiment's last work goes on. If that has failed,
// it returns the error, which brings a retry after a pause for which a user's change does not wait.
func (t *turns) mayStart(request reconcile.Request) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	left := t.overtime[request]
	if left != nil && left.err == nil {
		left.again = true
		return false, nil
	}
	delete(t.overtime, request)
	if left != nil && !t.urgent[request] {
		return false, left.err
	}
	delete(t.urgent, request)
	return true, nil
}

// finish does for work in overtime what its worker would have done.
func (t *turns) finish(request reconcile.Request, o outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	left := t.overtime[request]
	if left.err = o.err; o.err == nil {
		delete(t.overtime, request)
	}
	if left.again || o.err != nil {
		t.add(request)
	} else if o.result.RequeueAfter > 0 {
		t.queue.AddAfter(request, o.result.RequeueAfter)
	}
}
