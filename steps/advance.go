package steps

import (
	"fmt"

	"github.com/gavel-judge/gavel/internal/formats/amount"
)

// Hold is something outside the evidence that keeps a rollout from its next step. The zero value is none.
type Hold struct {
	Cause
	// Event is EventWaiting for a planned hold, EventStalled for a fault, and EventPaused when a person must act.
	// Without one, the hold is too brief to be worth an event.
	Event EventName
}

// CanAdvance reports whether only a hold could keep the rollout from its next step.
func (s State) CanAdvance() bool { return s.Cleared && !s.Suspended && !s.Phase.Ended() }

// Advance takes the next step, or promotes after the last, if the step is cleared and there is no hold.
func (p Plan) Advance(s State, hold Hold) (State, []Event) {
	switch {
	case !s.CanAdvance():
		return s, nil
	case hold != Hold{}:
		return p.Wait(s, hold)
	case s.Step == len(p.Steps):
		return p.Promote(s, Cause{ReasonPromoted, s.Evidence})
	}
	from, evidence := p.Traffic(s), s.Evidence
	s.moveTo(s.Step + 1)
	step := p.step(s.Step)
	next := fmt.Sprintf("Gavel judges for at least %s before it goes on to %s.",
		amount.Duration(step.MinDuration), p.step(s.Step+1).Traffic)
	if s.Step == len(p.Steps) {
		next = fmt.Sprintf("Gavel watches for at least %s before it promotes.", amount.Duration(step.MinDuration))
	}
	if s.Step == 1 {
		s.say(ReasonStarted, "Started at %s", step.Traffic)
		return s.tell(EventStarted, next)
	}
	s.say(ReasonAdvanced, "Advanced from %s to %s: %s", from, step.Traffic, evidence)
	return s.tell(EventAdvanced, next)
}

// Wait shows a hold as the reason why the rollout stays where it is.
func (p Plan) Wait(s State, hold Hold) (State, []Event) {
	if s.Phase.Ended() || s.Suspended {
		return s, nil
	}
	s.run()
	next := StillJudged(p.PauseOnFailure)
	if s.Step == 0 {
		s.say(hold.Reason, "Waiting to start: %s", hold.Clause)
		next = "The canary gets no traffic until then."
	} else {
		s.say(hold.Reason, "Holding at %s: %s", p.Traffic(s), hold.Clause)
	}
	if hold.Event == EventPaused {
		s.Phase = Paused
	}
	if hold.Event == "" {
		return s, nil
	}
	return s.tellOnce(hold.Event, next)
}
