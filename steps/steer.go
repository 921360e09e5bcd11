package steps

// The methods here do nothing to a rollout that has ended.

// Pause stops the canary's traffic from rising until Resume. Judging and rollback go on.
func (p Plan) Pause(s State, c Cause) (State, []Event) {
	if s.Phase.Ended() || s.Suspended {
		return s, nil
	}
	s.Phase, s.Suspended = Paused, true
	s.say(c.Reason, "Paused at %s: %s", p.Traffic(s), c.Clause)
	return s.tell(EventPaused, awaitPerson)
}

// Resume ends a pause, and a withdrawal that waits for a person. It gives the step its whole time to wait for evidence again.
func (p Plan) Resume(s State, c Cause) (State, []Event) {
	if s.Phase.Ended() || !s.Suspended {
		return s, nil
	}
	// What cleared a step before the pause may no longer hold, so the next verdict must clear it again.
	s.Suspended, s.Cleared, s.Waited, s.Announced = false, s.Step == 0, 0, nil
	if s.Withdrawals = 0; s.Withdrawal.Until == UntilResumed {
		s.Withdrawal, s.Silence = Withdrawal{}, Silence{}
	}
	s.run()
	s.say(c.Reason, "Resumed at %s: %s", p.Traffic(s), c.Clause)
	return s.tell(EventResumed, StillJudged(p.PauseOnFailure))
}

// Promote gives the canary all the traffic, for good.
func (p Plan) Promote(s State, c Cause) (State, []Event) {
	if s.Phase.Ended() {
		return s, nil
	}
	s.Phase, s.Step, s.Cleared = Promoted, len(p.Steps), false
	s.say(c.Reason, "Promoted: %s", c.Clause)
	return s.tell(EventPromoted, "The canary keeps all the traffic.")
}

// RollBack takes the canary's traffic away, for good.
func (p Plan) RollBack(s State, c Cause) (State, []Event) {
	if s.Phase.Ended() {
		return s, nil
	}
	s.say(c.Reason, "Rolled back at %s: %s", p.step(s.Step).Traffic, c.Clause)
	s.Phase, s.Cleared = RolledBack, false
	return s, []Event{{Name: EventRolledBack, Message: s.Message, Next: "The baseline gets all the traffic.", Cause: c}}
}

// Reject deals with a canary that has failed: it rolls back, or pauses if the plan says so.
func (p Plan) Reject(s State, c Cause) (State, []Event) {
	if !p.PauseOnFailure || s.Phase.Ended() {
		return p.RollBack(s, c)
	}
	s.Phase, s.Suspended, s.Cleared = Paused, true, false
	s.say(c.Reason, "Paused at %s instead of rolling back: %s", p.Traffic(s), c.Clause)
	return s.tellOnce(EventHarmed, "The canary keeps this traffic until `gavel abort` or `gavel promote`.")
}

// Fail ends a rollout that could not start. It needs no plan, since the plan may be what is wrong.
func Fail(s State, c Cause) (State, []Event) {
	if s.Phase.Ended() {
		return s, nil
	}
	s.Phase, s.Cleared = Failed, false
	s.say(c.Reason, "Could not start: %s", c.Clause)
	return s.tell(EventFailed, "Gavel tries again when the spec changes, or on `gavel retry`.")
}
