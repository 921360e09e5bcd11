// Package release is the part of the core that takes a Deployment from one pod template to the next:
// it holds the new template, has a copy judged by an Experiment, and then lets the Deployment roll or leaves it held.
//
// Like package rollout it does no I/O and reads no clock. It decides from what the cluster holds now, and every
// action can be repeated, so a driver may be stopped between any two of its writes.
//
//	ready := release.Step(state, seen)
//	// If ready.NeedsChecks is set, run them and call Step again. Store ready.State. Then do ready.Actions.
package release

import (
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/steps"
)

// Ready is the work that a step leaves to its driver.
type Ready struct {
	// NeedsChecks says that nothing is decided: call Step again with the same state, and with Seen.Checks.
	NeedsChecks bool

	// State must be stored, along with Replies and Outcomes, before any action is done or any event told.
	State    State
	Replies  []rollout.Reply
	Outcomes []Outcome
	Events   []Event
	// Actions do not depend on each other, so one that fails keeps no other from being tried.
	Actions []Action
	Status  Status
	// WakeAt is when a wait ends, if one is running.
	WakeAt time.Time
	// Done says that the AutoPromotion is deleted, and nothing of it is left in the cluster.
	Done bool
}

// Outcome is how a version has fared.
type Outcome struct {
	Version, Experiment string
	Result              Result
}

// Event is something that people should hear of, once.
type Event struct {
	Name, Message string
	// Next is set for an event that goes to the notifications too, and says what happens next.
	Next string
	// OfDeployment puts the event on the Deployment, where people look when it does not roll.
	OfDeployment bool
}

// Step decides what a Deployment and its release need next.
func Step(state State, seen Seen) Ready {
	m := &machine{State: state, Seen: seen}
	if state.Release != nil {
		m.Release = new(*state.Release)
	}
	if !state.SetAside {
		// `kubectl rollout undo` brings old annotations back, and with them a template that was once set aside.
		m.Deployment.Version = seen.Deployment.Template
	}
	if m.Frozen != "" {
		m.NotDue, m.Scheduled = steps.Cause{Reason: "Frozen", Clause: m.Frozen}, false
	}
	m.adopt()
	m.followTemplate()
	m.obey()
	m.excuse()
	m.followExperiment()
	m.followRoll()
	m.begin()
	if m.ready.NeedsChecks {
		return Ready{NeedsChecks: true, Status: Status{Serving: m.serving()}}
	}
	m.steerRelease()
	m.adoptStray()
	m.steerDeployment()
	m.steerAutoscaler()
	m.ready.Done = m.Deleted && m.Release == nil && !m.ours() && !m.raised() && len(m.ready.Actions) == 0
	m.ready.State, m.ready.Status = m.State, m.status()
	m.ready.Status.Version = m.Deployment.Version
	return m.ready
}

// machine is a state on its way through one step.
type machine struct {
	State
	Seen
	ready Ready
	// blocked says what keeps the adoption, or a held template's release, from beginning.
	blocked Status
}

func (m *machine) do(action Action) { m.ready.Actions = append(m.ready.Actions, action) }

func (m *machine) tell(name, format string, args ...any) {
	m.ready.Events = append(m.ready.Events, Event{Name: name, Message: fmt.Sprintf(format, args...)})
}

// alert tells the notifications too, of what no Experiment does.
func (m *machine) alert(name, message, next string) {
	m.ready.Events = append(m.ready.Events, Event{Name: name, Message: message, Next: next})
}

// waited reports whether a time has passed since another, and otherwise asks for a step when it has.
func (m *machine) waited(since time.Time, wait time.Duration) bool {
	end := since.Add(wait)
	if m.Now.Before(end) && (m.ready.WakeAt.IsZero() || end.Before(m.ready.WakeAt)) {
		m.ready.WakeAt = end
	}
	return !m.Now.Before(end)
}

// checked returns the checks if they have been run and have passed.
func (m *machine) checked() (checks Checks, passed bool) {
	if m.Checks == nil {
		m.ready.NeedsChecks = true
		return checks, false
	}
	if obstacle := m.Checks.Obstacle; obstacle.Reason != "" {
		m.blocked = Status{Reason: obstacle.Reason, Message: sentence(obstacle.Clause), Stalled: m.Checks.Refused}
		return checks, false
	}
	return *m.Checks, true
}
