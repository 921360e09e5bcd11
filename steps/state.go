package steps

import (
	"fmt"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/judge"
)

// Phase is where a rollout stands.
type Phase string

// The phases.
const (
	Pending     Phase = "Pending"
	Progressing Phase = "Progressing"
	Paused      Phase = "Paused" // still judged, and waiting for a person
	Promoted    Phase = "Promoted"
	RolledBack  Phase = "RolledBack"
	Failed      Phase = "Failed" // could not start
)

// Ended reports whether the rollout has its outcome.
func (p Phase) Ended() bool { return p == Promoted || p == RolledBack || p == Failed }

// State is all that the machine remembers. Its JSON form can be stored and read by later releases.
type State struct {
	Phase Phase `json:"phase"`
	// Step is the one whose traffic the canary should get, from 1; it is 0 before the first.
	Step int `json:"step,omitempty"`
	// Reason is one word, and Message one sentence, for what was done or is awaited.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Cleared says that the step has passed, so that only a hold keeps the rollout at it.
	Cleared bool `json:"cleared,omitempty"`
	// Evidence is the clause that cleared the step.
	Evidence string `json:"evidence,omitempty"`
	// Suspended says that only Resume lets the rollout go on.
	Suspended bool `json:"suspended,omitempty"`
	// Retreated says that the watch has sent the rollout back from 100% once.
	Retreated bool `json:"retreated,omitempty"`
	// Withdrawal is set while the canary is without its step's traffic, and Withdrawals counts those that end by themselves.
	Withdrawal  Withdrawal `json:"withdrawal,omitzero"`
	Withdrawals int        `json:"withdrawals,omitempty"`
	// Excused says that failures which went with the canary's traffic were put down to chance, and no step has passed since.
	Excused bool `json:"excused,omitempty"`

	// Seen is the step that the last interval belonged to. Data lags, so it may not be Step yet.
	Seen      int       `json:"seen,omitempty"`
	SeenSince time.Time `json:"seenSince,omitzero"`
	WarmAt    time.Time `json:"warmAt,omitzero"`
	SettledAt time.Time `json:"settledAt,omitzero"`
	// Waited is the time for which the step has lacked evidence.
	Waited     time.Duration `json:"waited,omitempty"`
	BlindSince time.Time     `json:"blindSince,omitzero"`
	Flow       Flow          `json:"flow,omitzero"`
	Silence    Silence       `json:"silence,omitzero"`
	// BakingSince is when the last step passed, in a plan with a bake.
	BakingSince time.Time `json:"bakingSince,omitzero"`
	// RetakeFrom is set while the step waits to begin again.
	RetakeFrom time.Time `json:"retakeFrom,omitzero"`
	// Spent is the time for which the steps have been judged, and Bounds what the budget has proved, if it ran out.
	Spent  time.Duration `json:"spent,omitempty"`
	Bounds string        `json:"bounds,omitempty"`
	// Stopped lists the reasons for which the rollout has been paused early.
	Stopped []string `json:"stopped,omitempty"`
	// HurtAt is the last step at which the canary lost its traffic because its requests fared worse or went missing.
	HurtAt int `json:"hurtAt,omitempty"`
	// Announced lists the stalls that have had their event at this step.
	Announced []string `json:"announced,omitempty"`
}

// Begin returns the state of a rollout that may take its first step.
func Begin() State { return State{Phase: Pending, Cleared: true} }

// EventName says what kind of thing happened.
type EventName string

// The events.
const (
	EventStarted    EventName = "Started"
	EventAdvanced   EventName = "Advanced"
	EventRetreated  EventName = "Retreated"
	EventWithdrawn  EventName = "Withdrawn" // the canary has lost its traffic, and may get it back
	EventWaiting    EventName = "Waiting"   // held as planned
	EventStalled    EventName = "Stalled"   // held by something that is wrong
	EventPaused     EventName = "Paused"
	EventHarmed     EventName = "Harmed" // paused where it would have rolled back
	EventResumed    EventName = "Resumed"
	EventPromoted   EventName = "Promoted"
	EventRolledBack EventName = "RolledBack"
	EventFailed     EventName = "Failed"
)

// Event is a transition or a stall that people should hear of, once.
type Event struct {
	Name EventName
	// Message says what happened, and Next what happens next.
	Message, Next string
	// Cause is set for a rollback.
	Cause Cause
}

// Cause is why something is done to a rollout.
type Cause struct {
	// Reason is one word, and Clause can follow a colon.
	Reason, Clause string
}

func (s *State) say(reason, format string, args ...any) {
	s.Reason, s.Message = reason, fmt.Sprintf(format, args...)+"."
}

func (s State) tell(name EventName, next string) (State, []Event) {
	return s, []Event{{Name: name, Message: s.Message, Next: next}}
}

// tellOnce gives a stall's event only the first time that its reason comes up at a step.
func (s State) tellOnce(name EventName, next string) (State, []Event) {
	stall := s.Reason
	if stall == string(judge.SplitAbsent) {
		stall = string(judge.NoData) // the same stall, with its cause found
	}
	if slices.Contains(s.Announced, stall) {
		return s, nil
	}
	s.Announced = append(slices.Clip(s.Announced), stall)
	return s.tell(name, next)
}

func (s *State) moveTo(step int) {
	s.Step, s.Cleared, s.Evidence, s.Waited, s.Announced = step, false, "", 0, nil
	s.BakingSince = time.Time{}
	s.run()
}

// run sets the phase of a rollout that nothing but a suspension holds for a person.
func (s *State) run() {
	switch {
	case s.Suspended:
		s.Phase = Paused
	case s.Step == 0:
		s.Phase = Pending
	default:
		s.Phase = Progressing
	}
}
