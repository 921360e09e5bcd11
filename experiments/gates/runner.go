// Package gates calls the webhooks that must pass before a rollout goes on, without making the rollout's loop wait.
package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/outbound"
	"github.com/gavel-judge/gavel/experiments/rollout"
)

const (
	// defaultAttempts outlasts a tester's restart, without holding a bad canary for long. Chosen.
	defaultAttempts = 3
	// maxPoints is how many results are kept for one Experiment.
	maxPoints = 4
	// maxBackoff is the longest wait between two calls, in multiples of the first.
	maxBackoff = 15
	// shelfLife is how long progress lasts when the rollout has stopped asking, as when its window has closed.
	shelfLife = 10 * time.Minute
)

// Options configure a Runner.
type Options struct {
	// Client defaults to one that calls only public addresses.
	Client *outbound.Client
	// Secrets is asked only for Secrets of the Experiment's own namespace, or of a gate's Origin.
	Secrets outbound.Secrets
	// Wake is called, from another goroutine, when Check has something new to say or to do.
	Wake func(types.NamespacedName)
}

// Runner holds the progress of each Experiment's gates, in memory. After a restart they run again.
type Runner struct {
	options   Options
	firstWait time.Duration
	calls     sync.WaitGroup

	mu     sync.Mutex
	runs   map[types.UID][]*run
	closed bool
}

// run is the progress through one list of gates.
type run struct {
	point  string
	gates  v1alpha1.Gates
	passed int
	// tries counts the setbacks at the present gate, and failures those of them in which it was called.
	tries, failures int32
	result          rollout.Gates
	// stop ends the call in flight, or the wait after it. It is nil when the next call is due.
	stop context.CancelFunc
	// touched is when Check last asked, or the last call and its wait ended.
	touched time.Time
}

// undecided reports whether a gate has yet to be called, or to be called again.
func (r *run) undecided() bool {
	return r.result.Outcome == rollout.GatesPending || r.result.Outcome == rollout.GatesBlocked
}

// stale reports whether what the gates said is too old to speak for the canary now.
func (r *run) stale() bool {
	return r.stop == nil && r.result.Outcome != rollout.GatesFailed && time.Since(r.touched) > shelfLife
}

// New returns a Runner.
func New(options Options) *Runner {
	options.Client = cmp.Or(options.Client, outbound.NewClient(outbound.Policy{}, nil))
	if options.Wake == nil {
		options.Wake = func(types.NamespacedName) {}
	}
	return &Runner{options: options, firstWait: 2 * time.Second, runs: map[types.UID][]*run{}}
}

// Check reports where the gates stand, and starts the next call in the background if one is due.
// No call starts but from here, so the gates of a rollout that has stopped asking fall silent.
// A failure is final for a point, and so is a pass while the rollout keeps asking.
//
// The point identifies this attempt at this step. A new point, or changed gates,
// start from the first gate and abandon the Experiment's unfinished points.
func (r *Runner) Check(ctx context.Context, e *v1alpha1.Experiment, point string, gates v1alpha1.Gates) rollout.Gates {
	if len(gates) == 0 {
		return rollout.Gates{Outcome: rollout.GatesPassed}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	current := r.find(e.UID, point, gates)
	current.touched = time.Now()
	if current.undecided() && current.stop == nil && !r.closed {
		next := newCall(e, point, current.gates[current.passed], current.failures+1)
		// The call outlives the reconcile that starts it.
		background, stop := context.WithCancel(context.WithoutCancel(ctx))
		current.stop = stop
		r.calls.Go(func() {
			defer stop()
			r.attempt(background, current, next)
		})
	}
	return current.result
}

func (r *Runner) find(uid types.UID, point string, gates v1alpha1.Gates) *run {
	for _, known := range r.runs[uid] {
		if known.point == point && reflect.DeepEqual(known.gates, gates) && !known.stale() {
			return known
		}
	}
	abandon(r.runs[uid])
	kept := slices.DeleteFunc(r.runs[uid], func(old *run) bool { return old.undecided() || old.point == point })
	fresh := &run{point: point, gates: gates.DeepCopy(), result: waitingFor(gates[0])}
	r.runs[uid] = append(kept[max(0, len(kept)-maxPoints+1):], fresh)
	return fresh
}

// attempt makes one call, and after a failure holds the next one back.
func (r *Runner) attempt(ctx context.Context, current *run, c call) {
	retryAfter, err := c.send(ctx, r.options)
	if ctx.Err() != nil {
		return
	}
	r.mu.Lock()
	current.record(err)
	retry := err != nil && current.undecided()
	wait := max(retryAfter, r.backoff(current.tries))
	r.mu.Unlock()
	if retry {
		r.options.Wake(c.experiment)
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
	r.mu.Lock()
	current.stop, current.touched = nil, time.Now()
	r.mu.Unlock()
	r.options.Wake(c.experiment)
}

func (r *Runner) backoff(tries int32) time.Duration {
	doubled := math.Exp2(float64(max(0, tries-1)))
	return time.Duration(min(doubled, maxBackoff)) * r.firstWait
}

func (r *run) record(err error) {
	gate := r.gates[r.passed]
	if err == nil {
		r.passed, r.tries, r.failures = r.passed+1, 0, 0
		r.result = rollout.Gates{Outcome: rollout.GatesPassed, Message: fmt.Sprintf("gate %q passed", gate.Name)}
		if r.passed < len(r.gates) {
			r.result = waitingFor(r.gates[r.passed])
		}
		return
	}
	r.tries++
	r.result = waitingFor(gate)
	r.result.Message += fmt.Sprintf(": %v", err)
	if errors.Is(err, errNotCalled) {
		r.result.Outcome = rollout.GatesBlocked // a fault in the set-up says nothing of the canary
		return
	}
	r.failures++
	attempts := cmp.Or(gate.Attempts, defaultAttempts)
	switch {
	case gate.OnFailure == "Wait":
	case r.failures < attempts:
		r.result.Message += fmt.Sprintf(" (attempt %d of %d)", r.failures, attempts)
	case attempts == 1:
		r.result = failed("gate %q failed: %v", gate.Name, err)
	default:
		r.result = failed("gate %q failed %d times: %v", gate.Name, attempts, err)
	}
}

func failed(format string, args ...any) rollout.Gates {
	return rollout.Gates{Outcome: rollout.GatesFailed, Message: fmt.Sprintf(format, args...)}
}

func waitingFor(gate v1alpha1.Gate) rollout.Gates {
	return rollout.Gates{Outcome: rollout.GatesPending, Message: fmt.Sprintf("gate %q has not passed yet", gate.Name)}
}

// Forget cancels an Experiment's calls and drops its results.
func (r *Runner) Forget(uid types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	abandon(r.runs[uid])
	delete(r.runs, uid)
}

// Close cancels all calls and waits for them to end. No more start after it.
func (r *Runner) Close() {
	r.mu.Lock()
	r.closed = true
	for _, runs := range r.runs {
		abandon(runs)
	}
	r.mu.Unlock()
	r.calls.Wait()
}

func abandon(runs []*run) {
	for _, old := range runs {
		if old.stop != nil {
			old.stop()
		}
	}
}
