package steps

import (
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge"
)

const (
	cameBack    = "the trouble came back with all the traffic: "
	awaitPerson = "Gavel keeps judging, and waits for `gavel resume`, `gavel promote` or `gavel abort`."
)

// StillJudged says what Gavel does while a rollout waits, under a plan that pauses on failure or one that does not.
func StillJudged(pauseOnFailure bool) string {
	if pauseOnFailure {
		return "Gavel keeps judging. On evidence of harm it pauses, and the canary keeps its traffic."
	}
	return "Gavel keeps judging, and rolls back on evidence of harm."
}

// decide takes the verdict on the interval that place was last given.
func (p Plan) decide(s State, o judge.Observation, r judge.Requests, v judge.Verdict) (State, []Event) {
	if s.Phase.Ended() || s.Step == 0 {
		return s, nil
	}
	s.BlindSince, s.Cleared = time.Time{}, false
	switch {
	case v.Outcome == judge.Fail && v.Unattributed != nil && !p.FixedTraffic:
		return p.probe(s, o, r, v)
	case v.Outcome == judge.Fail:
		return p.Reject(s, Cause{ReasonHarm, v.Reason})
	case s.Withdrawal.Until == UntilJudged:
		return p.weighAlarm(s, o)
	case s.Withdrawn():
		return p.await(s, o, r)
	case s.Seen != s.Step:
		return s, nil
	case v.Outcome == judge.Suspect && s.Step == len(p.Steps):
		if s.Retreated && v.Obstacle.Lasts() && !p.PauseOnFailure {
			// The baseline might have fared no better, so this is no verdict on the version.
			s.moveTo(s.Step - 1)
			return p.setAside(s, Cause{string(v.Obstacle), cameBack + v.Reason})
		}
		return p.retreat(s, v.Reason)
	}
	switch next, events, silent := p.unseen(s, o, v); {
	case silent || s.Retaking():
		return next, events
	case s.Suspended:
		next, events, _ = p.stopHurt(s, o, v)
		return next, events
	}
	if v.Outcome == judge.Pass && s.hushed() {
		v.Outcome, v.Reason = judge.Undecided, "the canary has reported no requests for "+amount.Duration(s.Silence.For)
	}
	if p.baking(s, o) {
		return p.bake(s, v)
	}
	s, events := p.judgeStep(s, o, v)
	if p.mustBake(s) {
		return p.beginBake(s, o, v)
	}
	return s, events
}

// judgeStep takes a verdict on the step that the rollout is at, which shows no harm.
func (p Plan) judgeStep(s State, o judge.Observation, v judge.Verdict) (State, []Event) {
	s.run()
	step := p.step(s.Step)
	held := o.End.Sub(s.SeenSince)
	if v.Due > 0 && v.Obstacle == "" {
		s.say(ReasonAwaitingLateData, "Waiting at %s: %s", step.Traffic, v.Reason)
		return s.tellOnce(EventWaiting, StillJudged(p.PauseOnFailure))
	}
	span := min(held, o.End.Sub(o.Start))
	if s.Waited += span; v.Outcome != judge.Pass || held <= step.MinDuration {
		s.Spent += span
	}
	if next, events, stopped := p.stopEarly(s, o, v); stopped {
		return next, events
	}
	switch {
	case v.Outcome == judge.Pass && held >= step.MinDuration:
		// Time spent on hold with the evidence in hand does not count as waiting for it.
		s.Cleared, s.Evidence, s.Waited, s.Excused = true, v.Reason, 0, false
		if s.Step < len(p.Steps) {
			s.Bounds = ""
		} else if s.Bounds != "" {
			s.Evidence = s.Bounds + "; " + v.Reason
		}
		s.say(ReasonPassed, "Passed at %s: %s", step.Traffic, v.Reason)
	case v.Outcome == judge.Pass:
		s.say(ReasonMinStepDuration, "At %s for at least %s in all: %s", step.Traffic, amount.Duration(step.MinDuration), v.Reason)
	case p.overBudget(s, held, v):
		return p.clearOnBudget(s, v), nil
	case s.Waited >= step.MaxDuration && !p.withinBudget(s, v):
		return p.timeOut(s, o, v)
	case v.Obstacle != "":
		s.say(string(v.Obstacle), "Holding at %s: %s", step.Traffic, v.Reason)
		// The first data of a step is often late, and that is no news.
		if v.Obstacle != judge.NoData || held >= step.MinDuration {
			return s.tellOnce(EventStalled, "Gavel holds the weight for up to "+amount.Duration(step.MaxDuration-s.Waited)+".")
		}
	default:
		s.say(ReasonAwaitingEvidence, "Gathering evidence at %s: %s", step.Traffic, v.Reason)
	}
	return s, nil
}

// retreat brings back the control, which tells an outage of both versions from a bad canary.
func (p Plan) retreat(s State, trouble string) (State, []Event) {
	again := Cause{ReasonHarm, cameBack + trouble}
	if s.Retreated && !p.PauseOnFailure {
		return p.RollBack(s, again)
	}
	s.moveTo(s.Step - 1)
	if s.Retreated {
		return p.Reject(s, again)
	}
	s.Retreated = true
	s.say(ReasonRetreated, "Returned from 100%% to %s: %s", p.Traffic(s), trouble)
	return s.tell(EventRetreated, "Gavel compares the versions again, and rolls back if the canary is at fault.")
}

func (p Plan) timeOut(s State, o judge.Observation, v judge.Verdict) (State, []Event) {
	cause := Cause{ReasonInconclusive, fmt.Sprintf("no verdict after %s; %s", amount.Duration(p.step(s.Step).MaxDuration), v.Reason)}
	switch {
	case p.OnInconclusive == Promote && v.Obstacle == "" && measured(v) && !s.hushed():
		s.Cleared, s.Evidence = true, "onInconclusive is Promote, and there is "+cause.Clause
		s.say(cause.Reason, "Unproven at %s: %s", p.Traffic(s), cause.Clause)
		return s, nil
	case v.Obstacle == judge.NoData && s.Silence.For >= p.silenceLimit() && !p.FixedTraffic:
		return p.setAside(s, cause)
	case v.Obstacle.Lasts():
		if cause.Reason = string(v.Obstacle); hurts(v) && !p.FixedTraffic {
			return p.setAside(s, cause)
		}
	case v.Obstacle == "" && s.Step < len(p.Steps) && p.shortfall(o, v) > tight:
		cause = Cause{TooLittleTraffic, cause.Clause + "; " + p.tooLittle(o, v).Clause}
	}
	return p.giveUp(s, cause)
}

// giveUp ends the wait of a step that may not be taken unproven.
func (p Plan) giveUp(s State, c Cause) (State, []Event) {
	if p.OnInconclusive == Rollback {
		return p.RollBack(s, c)
	}
	return p.Pause(s, c)
}

// measured reports whether every deciding metric has seen the canary.
func measured(v judge.Verdict) bool {
	for _, m := range v.Metrics {
		if !m.Advisory && m.CanarySamples == 0 {
			return false
		}
	}
	return true
}

// Blind notes that the metrics store has given no answer at this time.
// The rollout holds, and after the plan's MaxBlind the canary loses its traffic.
func (p Plan) Blind(s State, now time.Time, c Cause) (State, []Event) {
	if s.Phase.Ended() || s.Step == 0 {
		return s, nil
	}
	first := s.BlindSince.IsZero()
	if first {
		s.BlindSince = now
	}
	s.Cleared = false
	blind := now.Sub(s.BlindSince)
	switch {
	case blind >= p.MaxBlind:
		return p.RollBack(s, Cause{c.Reason, fmt.Sprintf("no metrics for %s; %s", amount.Duration(p.MaxBlind), c.Clause)})
	case s.Suspended:
		return s, nil
	}
	s.run()
	s.say(c.Reason, "Holding at %s without metrics: %s", p.Traffic(s), c.Clause)
	if first {
		return s, nil // one failed query is no news
	}
	left := amount.Duration(p.MaxBlind - blind)
	return s.tellOnce(EventStalled, "Gavel catches up when the metrics are back, or rolls back in "+left+".")
}
