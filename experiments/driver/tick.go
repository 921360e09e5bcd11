package driver

import (
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/policy"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/steps"
)

// memory is what a rollout keeps between ticks. A controller holds many, so it is only what the stored Experiment lacks.
type memory struct {
	state rollout.State
	// target is the run's versions and route, as the router and the provider need them.
	target *v1alpha1.Run
	terms  []policy.Terms
	// uid and digest identify the stored checkpoint that the rest has gone on from.
	uid     types.UID
	digest  uint64
	savedAt time.Time
	// ahead is the status, while that differs from the stored one.
	ahead *Projection
	// undescribed says that status.about may lack something, because the cluster did not answer in time.
	undescribed bool

	generation int64
	// rules is nil when the spec is invalid, and invalid says why. inForce has the run's own default metrics.
	rules, inForce *spec.Rules
	invalid        error
	source         providers.Source
	// effective is nil without a policy.
	effective *policy.Effective

	knownRoute tracked[rollout.NeedRoute, rollout.Route]
	knownPods  tracked[rollout.NeedPods, rollout.Pods]
}

// tick is one call of Tick.
type tick struct {
	*Driver
	*memory
	experiment *v1alpha1.Experiment
	shown      *Projection
	// proposed is the run that the latest checks found.
	proposed *v1alpha1.Run
	saved    bool
}

var digestSeed = maphash.MakeSeed()

func digest(c *v1alpha1.Checkpoint) uint64 {
	if c == nil {
		return 0
	}
	return maphash.String(digestSeed, c.Plan) ^ maphash.Bytes(digestSeed, c.Judge) + uint64(c.Version)
}

// wake goes on from memory, unless the stored checkpoint is no longer the one that it last saw or wrote.
func (d *Driver) wake(e *v1alpha1.Experiment, m *memory) *tick {
	checkpoint := e.Status.Checkpoint
	if m == nil || m.uid != e.UID || checkpoint == nil || m.digest != digest(checkpoint) {
		m = &memory{savedAt: d.Clock.Now(), undescribed: e.Status.About == nil}
		stored := load(e)
		m.state, m.target, m.terms = stored.State, stored.Target, stored.Terms
	}
	t := &tick{Driver: d, memory: m, experiment: e, shown: m.ahead}
	if t.shown == nil {
		t.shown = &Projection{Status: *e.Status.DeepCopy()}
		if checkpoint != nil {
			t.state.Evidence = checkpoint.Judge
		}
	}
	if t.readdress() || t.generation != e.Generation || t.rules == nil {
		t.compile()
	}
	return t
}

func (t *tick) rest() *memory {
	t.uid, t.digest, t.ahead = t.experiment.UID, digest(t.experiment.Status.Checkpoint), t.shown
	t.shown.Status.Checkpoint = nil
	if stored := t.experiment.Status.Run; t.saved && t.state.Run.ReadUpTo.Equal(readUpTo(stored)) {
		// A rollout that goes on would only compile its rules again.
		if t.ahead, t.state.Evidence = nil, nil; t.state.Progress.Phase.Ended() {
			t.rules, t.inForce, t.source, t.effective = nil, nil, nil, nil
		}
	}
	return t.memory
}

// asked is the Experiment as the core sees it, but for its rules.
func (t *tick) asked() rollout.Experiment {
	e := *t.experiment
	asked := rollout.Experiment{
		Namespace: e.Namespace, Name: e.Name, Generation: e.Generation, Created: e.CreationTimestamp.Time,
		Versions: fmt.Sprintf("%q %q", e.Spec.Baseline.Version, e.Spec.Canary.Version),
	}
	if e.DeletionTimestamp != nil {
		asked.Deleted = e.DeletionTimestamp.Time
	}
	if t.invalid != nil {
		refusal := routing.Finding{Code: "InvalidSpec"}
		errors.As(t.invalid, &refusal)
		asked.Invalid = steps.Cause{Reason: refusal.Code, Clause: t.invalid.Error()}
	}
	if t.effective != nil && t.effective.Unfit != nil {
		asked.UnfitPolicy = t.effective.Unfit.Error()
	}
	e.Status.Commands = nil // the core knows which it has answered
	for _, verb := range v1alpha1.Verbs() {
		if c, given := e.Unanswered(verb); given {
			asked.Commands = append(asked.Commands, rollout.Command{
				Verb: rollout.Verb(verb), ID: c.ID, Time: c.Time.Time, By: c.By, Note: c.Note, Run: c.Run, Step: int(c.Step),
			})
		}
	}
	return asked
}

// rulesInForce lets a run that began under other default metrics keep its own, and with them its evidence.
func (t *tick) rulesInForce() *rollout.Rules {
	if t.rules == nil {
		return nil
	}
	if t.inForce == nil {
		if t.inForce = t.rules; t.target != nil {
			t.inForce = t.rules.KeepingDefaults(t.target.DefaultMetrics)
		}
	}
	return &t.inForce.Rules
}

// take adopts a step's result.
func (t *tick) take(ready rollout.Ready) {
	t.state = ready.State
	t.shown.Add(ready, t.Clock.Now())
	t.followRun()
	if look, shifts := ready.Look, t.state.Run.Shifts; look != nil && t.Looked != nil && look.End.After(shifts[0].Time) {
		t.Looked(t.experiment, look.Verdict, look.Lag)
	}
}

// followRun keeps the target that of the core's run.
func (t *tick) followRun() {
	run, before := t.state.Run, t.target
	switch {
	case !run.Exists():
		t.target = nil
	case t.proposed != nil && t.proposed.ID == run.ID:
		t.target = t.proposed
	case t.target == nil || t.target.ID != run.ID:
		t.target = targetFor(t.experiment.Spec, run) // it has been restored
	case t.proposed != nil && run.HoldsRoute && len(t.target.Routes) == 0:
		t.target.Routes = t.proposed.Routes // it has taken its route again
	}
	if t.target != before || !run.HoldsRoute {
		t.inForce, t.source, t.knownRoute.changed, t.knownPods.changed = nil, nil, nil, nil
	}
}

// targetFor is the target of a run that no checks have found.
func targetFor(s v1alpha1.ExperimentSpec, run rollout.Run) *v1alpha1.Run {
	target := spec.NewRun(s)
	target.ID, target.Baseline.Version.Version, target.Canary.Version.Version = run.ID, run.Baseline, run.Canary
	return target
}
