package rollout

import (
	"cmp"
	"slices"

	"github.com/gavel-judge/gavel/steps"
)

// Event is a transition, a stall or a warning that people should hear of, once.
type Event struct {
	steps.Event
	Severity Severity
	// Phase and Weight are those after the event.
	Phase  steps.Phase
	Weight float64
}

// Severity ranks an event.
type Severity string

// The severities.
const (
	Info    Severity = "Info"
	Warning Severity = "Warning"
	Error   Severity = "Error"
)

// The events beside those of the plan.
const (
	EventApproved  steps.EventName = "Approved"
	EventPromoting steps.EventName = "Promoting"
	EventRestarted steps.EventName = "Restarted"
	EventRetried   steps.EventName = "Retried"
	EventRestored  steps.EventName = "Restored"
	EventRecovered steps.EventName = "Recovered"

	EventReclaimed           steps.EventName = "Reclaimed"
	EventRouteReverted       steps.EventName = "RouteReverted"
	EventSlowIngestion       steps.EventName = "SlowIngestion"
	EventBaselineShrunk      steps.EventName = "BaselineShrunk"
	EventCanaryMayBeTooSmall steps.EventName = "CanaryMayBeTooSmall"
	EventBadData             steps.EventName = "BadData"
	EventRollbackUnconfirmed steps.EventName = "RollbackUnconfirmed"

	EventBlind              steps.EventName = "Blind"
	EventShiftFailed        steps.EventName = "ShiftFailed"
	EventRouteOverrun       steps.EventName = "RouteOverrun"
	EventCanaryStillServing steps.EventName = "CanaryStillServing"
)

const lookAtRoute = "Look at the route and its callers now."

var severities = map[steps.EventName]Severity{
	steps.EventRetreated:  Warning,
	steps.EventWithdrawn:  Warning,
	steps.EventStalled:    Warning,
	steps.EventPaused:     Warning,
	steps.EventHarmed:     Error,
	steps.EventRolledBack: Error,
	steps.EventFailed:     Error,
}

// take adopts the plan's new state, and tells its events.
func (m *machine) take(progress steps.State, events []steps.Event) {
	m.Progress, m.Harmful = progress, m.Harmful && progress.Suspended
	for _, event := range events {
		m.Harmful = m.Harmful || event.Name == steps.EventHarmed
		event.Next = cmp.Or(m.nextInRelease(event), event.Next)
		m.tell(cmp.Or(severities[event.Name], Info), event.Name, event.Message, event.Next)
	}
}

func (m *machine) tell(severity Severity, name steps.EventName, message, next string) {
	m.ready.Events = append(m.ready.Events, Event{
		Event:    steps.Event{Name: name, Message: message, Next: next, Cause: steps.Cause{Reason: m.reasonFor(name)}},
		Severity: severity, Phase: m.Progress.Phase, Weight: m.plan().Traffic(m.Progress).Weight,
	})
	m.turn.decided = true
}

// reasonFor is empty for an event whose name says it all.
func (m *machine) reasonFor(name steps.EventName) string {
	if _, ofPlan := severities[name]; ofPlan || name == steps.EventWaiting {
		return m.Progress.Reason
	} else if name == EventBlind {
		return m.Blind.Reason
	}
	return ""
}

// warn tells of something that changes no decision, once in a run.
func (m *machine) warn(name steps.EventName, message string) {
	if m.firstWarning(name) {
		m.tell(Warning, name, message, "")
	}
}

// alarm tells that traffic is not where Gavel put it, once in a run. It stays in the message until it is cleared.
func (m *machine) alarm(name steps.EventName, message string) {
	if m.Alarm == "" {
		m.Alarm, m.turn.decided = message, true
	}
	if m.firstWarning(name) {
		m.tell(Error, name, message, lookAtRoute)
	}
}

func (m *machine) clearAlarm() {
	if m.Alarm != "" {
		m.Alarm, m.turn.decided = "", true
	}
}

func (m *machine) firstWarning(name steps.EventName) bool {
	if slices.Contains(m.Warned, name) {
		return false
	}
	m.Warned = append(slices.Clip(m.Warned), name)
	return true
}
