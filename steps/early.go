package steps

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge"
)

// A step that cannot come to a verdict ends its wait before its time is up.

// TooLittleTraffic is the reason for a pause when the tolerances cannot be proved in the time that the steps allow.
const TooLittleTraffic = "TooLittleTraffic"

const (
	// hopeless is how many times the allowed time a proof must need, to be given up early. Less may yet show harm.
	hopeless = 3
	// tight is the same for naming the traffic when the time is up. Chance often doubles what a proof takes.
	tight = 0.5
	// leastTrial is how long a thin step is tried, which is enough for a crash to show at one request a second.
	leastTrial = 5 * time.Minute
)

// hurts reports whether users suffer while a canary waits for a lasting obstacle, whatever the cause.
func hurts(v judge.Verdict) bool { return v.Obstacle == judge.RequestsMissing || v.Harmed }

// stopHurt takes the traffic from a canary that hurts, paused or not. It does so once at each step, so that a person
// who resumes gets the step's whole time. It reports false if the canary keeps its traffic.
func (p Plan) stopHurt(s State, o judge.Observation, v judge.Verdict) (State, []Event, bool) {
	if p.FixedTraffic || !hurts(v) || s.HurtAt == s.Step || o.End.Sub(s.SeenSince) < p.step(s.Step).MinDuration {
		return s, nil, false
	}
	s.HurtAt = s.Step
	s.stop(string(v.Obstacle))
	s, events := p.setAside(s, Cause{string(v.Obstacle), v.Reason})
	return s, events, true
}

// Hurt reports whether the canary is without its traffic because its requests fared worse or went missing.
func (s State) Hurt() bool { return s.Withdrawal.Until == UntilResumed && s.HurtAt == s.Step }

// stopEarly pauses a rollout whose step more time would not decide. It does so once for each reason, so that a person
// who resumes gets the whole time. It reports false if the step goes on.
func (p Plan) stopEarly(s State, o judge.Observation, v judge.Verdict) (State, []Event, bool) {
	if next, events, stopped := p.stopHurt(s, o, v); stopped {
		return next, events, true
	}
	cause := Cause{string(v.Obstacle), v.Reason}
	switch {
	case p.FixedTraffic || p.OnInconclusive != Pause && p.OnInconclusive != "":
		return s, nil, false
	case v.Obstacle.Lasts() && o.End.Sub(s.SeenSince) >= p.step(s.Step).MinDuration:
	case v.Unproven && (p.Budget == 0 || v.Required) && s.Spent >= leastTrial && p.shortfall(o, v) > hopeless:
		cause = p.tooLittle(o, v)
	default:
		return s, nil, false
	}
	if !s.stop(cause.Reason) {
		return s, nil, false
	}
	s, events := p.Pause(s, cause)
	return s, events, true
}

// stop notes a reason for an early pause, and reports whether it is new.
func (s *State) stop(reason string) bool {
	if slices.Contains(s.Stopped, reason) {
		return false
	}
	s.Stopped = append(slices.Clip(s.Stopped), reason)
	return true
}

// evenness is how much evidence a step gives, against one that splits the traffic evenly.
func (t Traffic) evenness() float64 {
	share := t.Weight / 100
	return 4 * share * (1 - share)
}

// shortfall is how many times the steps' longest durations a proof of the tolerances takes.
func (p Plan) shortfall(o judge.Observation, v judge.Verdict) float64 {
	var allowed float64
	for _, step := range p.Steps {
		allowed += step.evenness() * step.MaxDuration.Seconds()
	}
	return v.Need.Intervals * o.End.Sub(o.Start).Seconds() / allowed
}

func (p Plan) tooLittle(o judge.Observation, v judge.Verdict) Cause {
	// The same longest duration at every step, with room for chance.
	factor, evenness := p.shortfall(o, v)/tight, 0.0
	for _, step := range p.Steps {
		evenness += step.evenness()
	}
	hours := v.Need.Intervals * o.End.Sub(o.Start).Hours() / evenness / tight
	each := time.Duration(min(hours, 1e5) * float64(time.Hour))
	round := time.Minute
	if each > 2*time.Hour {
		round = time.Hour
	}
	clause := fmt.Sprintf("there is too little traffic to prove the tolerance of %s in the time "+
		"allowed; that takes a maxStepDuration of about %s, or %s times the tolerance",
		v.Need.Metric, amount.Duration(each.Truncate(round)+round), amount.Number(math.Sqrt(factor), 2))
	if p.Budget == 0 && v.Unproven && !v.Required {
		clause += "; with analysis.budget, Gavel promotes on the bound that it can prove"
	}
	return Cause{TooLittleTraffic, clause}
}

// budgetUntil is the part of the budget that may be spent by the end of a step. Each step gets its least duration,
// and the rest goes to the steps by the evidence that they give.
func (p Plan) budgetUntil(number int) time.Duration {
	spare, least := p.Budget, time.Duration(0)
	var upTo, all float64
	for i, step := range p.Steps {
		spare, all = spare-step.MinDuration, all+step.evenness()
		if i < number {
			least, upTo = least+step.MinDuration, upTo+step.evenness()
		}
	}
	return least + time.Duration(float64(max(0, spare))*upTo/all)
}

// overBudget says that a step has had its part of the budget, and lacks nothing but more evidence of safety.
// No budget stands in for that of a required segment.
func (p Plan) overBudget(s State, held time.Duration, v judge.Verdict) bool {
	return p.Budget > 0 && v.Unproven && !v.Required && measured(v) && !s.hushed() && s.Step < len(p.Steps) &&
		held >= p.step(s.Step).MinDuration && s.Spent >= p.budgetUntil(s.Step)
}

// withinBudget says that a step may wait beyond its longest duration.
func (p Plan) withinBudget(s State, v judge.Verdict) bool {
	return p.Budget > 0 && v.Obstacle == "" && s.Spent < p.budgetUntil(s.Step)
}

// clearOnBudget takes a step on the bounds that the time has allowed, and keeps them for the promotion to state.
func (p Plan) clearOnBudget(s State, v judge.Verdict) State {
	var bounds []string
	for _, m := range v.Metrics {
		if !m.Advisory && m.Outcome != judge.Pass && m.Effect != nil {
			bounds = append(bounds, m.Bound())
		}
	}
	s.Bounds = fmt.Sprintf("the budget of %s has proved only that %s",
		amount.Duration(p.Budget), strings.Join(bounds, ", "))
	s.Cleared, s.Evidence, s.Waited = true, s.Bounds, 0
	s.say(ReasonBudgetSpent, "Unproven at %s: %s", p.Traffic(s), s.Bounds)
	return s
}
