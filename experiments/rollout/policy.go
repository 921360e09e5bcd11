package rollout

import "github.com/gavel-judge/gavel/steps"

// followPolicies starts a run again whose policies have come to judge it otherwise. A driver changes them only before
// the first step. An outcome stands, so that no edit of a policy brings back a rejected canary.
func (m *machine) followPolicies() {
	frozen := m.in.Experiment.Frozen
	if m.ended() {
		frozen = ""
	} else if rules := m.rules(); rules != nil && rules.Policies != m.Policies {
		if m.judgesPods() {
			m.restart(EventRestarted, "Starting again, because its policies have changed. "+evidenceDropped)
		}
		m.Policies, m.turn.decided = rules.Policies, true
	}
	m.Frozen, m.turn.decided = frozen, m.turn.decided || frozen != m.Frozen
}

// policyHold reads the input and not the state, so that a freeze also stops a turn that has begun.
func (m *machine) policyHold() steps.Hold {
	switch e := m.in.Experiment; {
	case e.Frozen != "":
		return hold(steps.EventWaiting, ReasonFrozen, "%s", e.Frozen)
	case e.UnfitPolicy != "":
		return hold(steps.EventStalled, ReasonInvalidPolicy, "%s", e.UnfitPolicy)
	}
	return noHold
}
