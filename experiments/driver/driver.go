// Package driver drives the rollout core for one Experiment: it answers what the core needs from the cluster
// and the metrics store, stores what it decides, and only then moves the traffic. It has no rules of its own.
//
// It reaches the world through the fields of Driver alone, so the controller, the demo and the fault tests all run it.
package driver

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/policy"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
)

// Driver is what all rollouts share.
type Driver struct {
	Routers preflight.Routers
	// Objects must show its own writes to later reads.
	Objects  routing.Store
	Provider providers.Provider
	// Save stores the updated Experiment's status and record, and fails if the stored one has changed since it was read.
	Save  func(ctx context.Context, stored, updated *v1alpha1.Experiment) error
	Clock clock.PassiveClock

	// Calendar tells the time for windows and freezes. The default is Clock.
	Calendar clock.PassiveClock
	// Gates is needed by Experiments that have gates.
	Gates Gates
	// Policies returns the RolloutPolicies as they are now, without waiting. It may be nil.
	Policies func() policy.Set
	// Notifier may be nil.
	Notifier Notifier
	// Describe finds what the messages say of a rollout whose canary has these Deployments. It may be nil.
	Describe func(ctx context.Context, e *v1alpha1.Experiment, deployments []string) (_ *v1alpha1.About, complete bool)
	// Superseded reports whether a later rollout has taken over an Experiment's service. It may be nil.
	Superseded func(ctx context.Context, e *v1alpha1.Experiment) bool
	// Claim takes routes for an Experiment, or names the one that has them. Without it, nobody else does.
	Claim func(ctx context.Context, e *v1alpha1.Experiment, routes []string) (holder string, err error)
	// Looked is told of each verdict, and of how long after it was due it came. It may be nil.
	Looked func(e *v1alpha1.Experiment, v judge.Verdict, lag time.Duration)
	// Querying is told before each wait for the metrics store, which is no sign of a driver that hangs.
	// It is not told after a tick that has failed, since such ticks can go on querying for ever. It may be nil.
	Querying func(e *v1alpha1.Experiment)
	// SaveEveryLook keeps the stored status live, where storing costs nothing.
	SaveEveryLook bool
}

// Gates runs webhooks without blocking.
type Gates interface {
	Check(ctx context.Context, e *v1alpha1.Experiment, point string, list v1alpha1.Gates) rollout.Gates
}

// Notifier sends a stored Experiment's events without blocking, and says how far it has got.
type Notifier interface {
	Sync(ctx context.Context, stored *v1alpha1.Experiment) (deliveries []v1alpha1.Delivery, pending bool)
}

// Rollout is one Experiment's work in progress. Between saves it is ahead of the
// stored status, but a new Rollout reads on from that status and decides the same.
type Rollout struct {
	driver *Driver
	// stopWaiting ends the current tick's wait for the metrics store.
	stopWaiting atomic.Pointer[context.CancelFunc]
	memory      *memory
	// failed says that the last tick ended in an error.
	failed bool
}

// NewRollout returns a Rollout that takes its state from the first Experiment that Tick is given.
func (d *Driver) NewRollout() *Rollout { return &Rollout{driver: d} }

// Result says when a rollout needs its next tick.
type Result struct {
	// Next is zero when nothing is due until the Experiment changes.
	Next time.Time
	// Released says that the rollout has ended and Gavel will not touch its routes again.
	Released bool
	// Sending says that some events have yet to reach their destinations, or that a page is open.
	Sending bool
	// Alarm says that the traffic is not where Gavel put it.
	Alarm bool
}

// Tick does all that is due. It takes the Experiment as it is stored, and updates it with each save.
// It can be called at any time, and again after an error, but not concurrently.
func (r *Rollout) Tick(ctx context.Context, e *v1alpha1.Experiment) (Result, error) {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	r.stopWaiting.Store(&stop)
	defer r.stopWaiting.Store(nil) // it would keep the tick's context, and its logger

	// After an error the memory is dropped, since a decision that is not stored has not been made.
	t := r.driver.wake(e, r.memory)
	r.memory = nil
	result, err := t.turn(ctx, waiting, func() {
		if t.Querying != nil && !r.failed {
			t.Querying(e)
		}
	})
	if err == nil && t.Notifier != nil {
		result.Sending, err = t.notify(ctx)
	}
	r.failed = err != nil
	if result.Alarm = t.state.Alarm != ""; err == nil {
		r.memory = t.rest()
	}
	return result, err
}

// Interrupt makes a running Tick stop waiting for the metrics store, so that a command is not kept waiting.
// It may be called from any goroutine.
func (r *Rollout) Interrupt() {
	if stop := r.stopWaiting.Load(); stop != nil {
		(*stop)()
	}
}

// turn calls the core until it has nothing more to ask. Waits for the metrics store end with the second context.
func (t *tick) turn(ctx, waiting context.Context, querying func()) (Result, error) {
	unstored := t.followPolicies()
	input := rollout.Input{Experiment: t.asked()}
	for {
		input.Now, input.CalendarTime = t.Clock.Now(), cmp.Or(t.Calendar, t.Clock).Now()
		input.Experiment.Rules = t.rulesInForce()
		input.Experiment.Frozen = t.policies().Frozen(t.experiment.Namespace, t.experiment.Labels, t.terms)
		ready := rollout.Step(t.state, input)
		t.take(ready)
		if t.followPolicies() {
			// As after a retry. What the step has asked for was under other rules, so the turn begins again.
			input, unstored = rollout.Input{Experiment: t.asked()}, true
			continue
		}
		over := ready.Traffic == nil && ready.Needs == nil
		if over {
			var err error
			if t.state, err = t.state.Pack(); err != nil {
				return Result{}, err
			}
		}
		if ready.Store || over && (unstored || t.stale()) {
			if unstored = false; !ready.Store {
				t.describeAgain(waiting)
			}
			if err := t.store(ctx); err != nil {
				return Result{}, err
			}
		}
		switch {
		case ready.Traffic != nil:
			input.Answer = t.write(ctx, *ready.Traffic)
		case ready.Needs != nil:
			if isQuery(ready.Needs) {
				querying()
			}
			input.Answer = t.fetch(ctx, waiting, ready.Needs)
		default:
			return Result{Next: ready.WakeAt, Released: t.state.Released()}, nil
		}
	}
}

// isQuery reports whether the metrics store answers a need.
func isQuery(need rollout.Need) bool {
	switch need := need.(type) {
	case rollout.NeedChecks:
		return need.Metrics
	case rollout.NeedInterval, rollout.NeedGlance, rollout.NeedRequests, rollout.NeedExplanation:
		return true
	}
	return false
}

func (t *tick) fetch(ctx, waiting context.Context, need rollout.Need) rollout.Answer {
	switch need := need.(type) {
	case rollout.NeedChecks:
		if need.Metrics {
			return t.checks(waiting, need)
		}
		return t.checks(ctx, need)
	case rollout.NeedRoute:
		return t.route(ctx, need)
	case rollout.NeedPods:
		return t.pods(ctx)
	case rollout.NeedAutoscaler:
		return t.autoscaler(ctx, need)
	case rollout.NeedWayBack:
		return t.wayBack(ctx)
	case rollout.NeedInterval:
		return t.interval(waiting, need)
	case rollout.NeedGlance:
		return t.glance(waiting, need)
	case rollout.NeedRequests:
		return t.requests(waiting, need)
	case rollout.NeedExplanation:
		return t.explanation(waiting, need)
	case rollout.NeedGates:
		return t.Gates.Check(ctx, t.experiment, need.Point, t.rules.Steps[need.Step-1].Gates)
	}
	panic("the core needs something that this driver does not know")
}
