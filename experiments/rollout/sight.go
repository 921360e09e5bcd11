package rollout

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// A canary that serves while Gavel could not see its harm, or not take its traffic away, is an error. This file
// tells of that and of its end, whatever the cause. It decides nothing.

// blindAfter outlasts a restart of the metrics store or a lost query. With the wait for the next look, it is under a minute.
const blindAfter = 30 * time.Second

// Blindness is why Gavel cannot protect a canary's users. The zero value is none.
type Blindness struct {
	Reason string `json:"reason,omitempty"`
	// Message is a sentence for it.
	Message string `json:"message,omitempty"`
	// At is when people are to be told, or were.
	At   time.Time `json:"at,omitzero"`
	Told bool      `json:"told,omitempty"`
}

// What a cause of blindness keeps Gavel from doing.
const cannotJudge, cannotSteer = "judge it", "control its route"

// loseSight notes the turn's first cause of blindness, and when that will have lasted too long.
func (m *machine) loseSight(cannot string, cause steps.Cause, at time.Time) {
	message := fmt.Sprintf("The canary serves at %s, and Gavel cannot %s: %s.", m.inForce().Traffic, cannot, cause.Clause)
	m.turn.blind = cmp.Or(m.turn.blind, Blindness{Reason: cause.Reason, Message: message, At: at})
}

// blindBy is that time for a cause that an earlier turn has met, or else that began at the time given.
func (m *machine) blindBy(began time.Time) time.Time {
	return cmp.Or(m.Blind.At, began.Add(blindAfter))
}

// loseRoute passes over the faults that end by themselves.
func (m *machine) loseRoute(fault Fault) {
	if fault.Kind == Unavailable || fault.Kind == Refused {
		m.loseSight(cannotSteer, routeHoldFor(fault).Cause, m.blindBy(m.in.Now))
	}
}

// serving reports whether users' requests reach a canary that has no outcome yet.
func (m *machine) serving() bool {
	traffic := m.inForce().Traffic
	return m.running() && (traffic.Weight > 0 || traffic.Matched)
}

// reportSight ends each turn.
func (m *machine) reportSight() {
	if !m.serving() || m.Progress.Withdrawn() && m.turn.blind.Reason == "" {
		m.regainSight("The canary no longer serves unjudged.")
		return
	}
	stillSilent := m.Blind.Reason == string(judge.NoData) && m.Progress.Silence.For > 0
	if stillSilent || m.rules() != nil && m.plan().Unheard(m.Progress, m.Run.ReadUpTo, blindAfter) {
		silent := "the metrics have shown none of its requests for " + amount.Duration(m.Progress.Silence.For)
		m.loseSight(cannotJudge, steps.Cause{Reason: string(judge.NoData), Clause: silent}, m.in.Now)
	}
	switch found := m.turn.blind; {
	case found.Reason == "":
		if m.turn.current && m.Progress.BlindSince.IsZero() {
			m.regainSight("Gavel sees the canary again, and its evidence is up to date.")
		}
	case m.Blind.Told && m.Blind.Reason == found.Reason:
	case m.Blind.Told || !m.in.Now.Before(found.At):
		told := m.Blind.Told
		found.Told = true
		m.Blind, m.turn.decided = found, true
		if !told {
			m.tell(Error, EventBlind, found.Message, "The canary's traffic does not rise. To take it away now, run `gavel abort`.")
		}
	default:
		if m.Blind = (Blindness{At: found.At}); found.At.Before(m.turn.wakeAt) {
			m.turn.wakeAt = found.At
		}
	}
}

// regainSight leaves it to a rollback's own error to end the story.
func (m *machine) regainSight(message string) {
	if m.Blind.Told && m.Progress.Phase != steps.RolledBack {
		m.tell(Info, EventRecovered, message, "")
	}
	m.turn.decided, m.Blind = m.turn.decided || m.Blind.Told, Blindness{}
}
