// Package replay runs the judge and the plan over intervals that have already happened.
// There are no approvals, gates or windows here: a step is taken as soon as the evidence allows.
package replay

import (
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// Rollout is one rollout being replayed.
type Rollout struct {
	plan  steps.Plan
	judge *judge.Judge
	last  steps.Look
}

// New starts a rollout at the plan's first step.
func New(config judge.Config, plan steps.Plan) (*Rollout, error) {
	j, err := judge.New(config)
	if err != nil {
		return nil, err
	}
	state, _ := plan.Advance(steps.Begin(), steps.Hold{})
	return &Rollout{plan: plan, judge: j, last: steps.Look{State: state}}, nil
}

// Next decides one interval. Once the rollout has ended, it repeats the outcome, with no events.
func (r *Rollout) Next(o judge.Observation) (steps.Look, error) {
	if r.last.State.Phase.Ended() {
		r.last.Events = nil
		return r.last, nil
	}
	look, err := r.plan.Look(r.last.State, r.judge, o)
	if err != nil {
		return steps.Look{}, err
	}
	state, events := r.plan.Advance(look.State, steps.Hold{})
	look.State, look.Events = state, append(look.Events, events...)
	r.last = look
	return look, nil
}
