// Package steps walks a rollout's plan. It is a pure state machine: a plan, a
// state, a verdict and a time go in, and a new state and its events come out.
//
// For each interval call Look, and then Advance, which takes the next step if the evidence allows.
// Store the new state before acting on it: Traffic says what the canary should get.
//
// Steps are timed by the intervals, not by a clock, so a recording of a rollout
// leads to the same decisions as the rollout did.
package steps

import (
	"errors"
	"fmt"
	"time"
)

// Traffic is what the canary gets. At most one field is set.
type Traffic struct {
	Weight  float64 `json:"weight"`            // percentage of the requests, with up to two decimal places
	Mirror  int     `json:"mirror,omitempty"`  // percentage of the requests, as copies
	Matched bool    `json:"matched,omitempty"` // the requests that meet the step's match
}

// String gives the traffic as words that can follow "at".
func (t Traffic) String() string {
	switch {
	case t.Mirror > 0:
		return fmt.Sprintf("a %d%% mirror", t.Mirror)
	case t.Matched:
		return "the matched requests"
	}
	return fmt.Sprintf("%g%%", t.Weight)
}

// Step is one stage of a plan.
type Step struct {
	Traffic
	// Sticky says that a cookie keeps each user on one version, so that the weight divides users and not requests.
	Sticky bool
	// MinDuration is the least time at the step, warm-up and settling included.
	MinDuration time.Duration
	// MaxDuration is how long the step may wait for evidence.
	MaxDuration time.Duration
}

// Policy says what to do when a step runs out of time.
type Policy string

// The policies. The zero value means Pause.
const (
	Pause    Policy = "Pause"
	Rollback Policy = "Rollback"
	// Promote takes the next step unproven, but never without data.
	Promote Policy = "Promote"
)

// Plan is the steps of a rollout and its rules.
type Plan struct {
	Steps []Step
	// Warmup is how long the canary's first latencies are left out.
	Warmup time.Duration
	// Settle is how long a shift may take to reach every proxy.
	Settle time.Duration
	// Bake is how long the promotion waits after the last step has passed.
	Bake time.Duration
	// Budget is the time after which a canary that shows no harm is promoted on the bounds proved so far; 0 for none.
	Budget time.Duration
	// MaxBlind is how long the metrics store may give no answer.
	MaxBlind       time.Duration
	OnInconclusive Policy
	// PauseOnFailure holds the weight for a person instead of rolling back.
	PauseOnFailure bool
	// FixedTraffic says that the caller cannot take the traffic away for a while, so the plan never withdraws it.
	FixedTraffic bool
}

// Validate reports the first step that the machine could not walk. The other methods need a valid plan.
func (p Plan) Validate() error {
	previous, weighted := 0.0, 0
	for i, step := range p.Steps {
		if err := step.validateAfter(previous); err != nil {
			return fmt.Errorf("steps[%d]: %w", i, err)
		}
		if step.Weight > 0 {
			previous = step.Weight
			weighted++
		}
	}
	switch {
	case previous != 100:
		return errors.New("steps: the last step must have weight 100")
	case weighted < 2:
		return errors.New("steps: a weight below 100 must come first, because at 100 there is no baseline to compare with")
	}
	return nil
}

func (s Step) validateAfter(previous float64) error {
	if err := CheckWeight(s.Weight); err != nil {
		return fmt.Errorf("weight %w", err)
	}
	switch {
	case s.Traffic != Traffic{Weight: s.Weight} && s.Traffic != Traffic{Mirror: s.Mirror} && s.Traffic != Traffic{Matched: true},
		s.Traffic == Traffic{}:
		return errors.New("set exactly one of weight, mirror and match")
	case s.Mirror < 0 || s.Mirror > 100:
		return errors.New("a percentage must be from 1 to 100")
	case s.Weight == 0 && previous > 0:
		return errors.New("mirror and match steps must come before the weights")
	case s.Weight > 0 && s.Weight <= previous:
		return fmt.Errorf("weight %g must be above the previous step's %g", s.Weight, previous)
	case s.MaxDuration < s.MinDuration:
		return fmt.Errorf("the longest duration, %s, is below the least, %s", s.MaxDuration, s.MinDuration)
	}
	return nil
}

// Traffic is what the canary should get in a state.
func (p Plan) Traffic(s State) Traffic {
	switch {
	case s.Phase == Promoted:
		return Traffic{Weight: 100}
	case s.Phase.Ended() || s.Withdrawn():
		return Traffic{}
	}
	return p.step(s.Step).Traffic
}

// TrafficAt is that of a step, counted from 1. Step 0 has none.
func (p Plan) TrafficAt(step int) Traffic { return p.step(step).Traffic }

// step counts from 1. Step 0 is the time before the canary has traffic.
func (p Plan) step(number int) Step {
	if number < 1 || number > len(p.Steps) {
		return Step{}
	}
	return p.Steps[number-1]
}

// weightAfter is the next weight that the plan reaches from a step.
func (p Plan) weightAfter(number int) float64 {
	for _, step := range p.Steps[number:] {
		if step.Weight > 0 {
			return step.Weight
		}
	}
	return 100
}
