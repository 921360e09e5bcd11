package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/steps"
)

// maxInterventions keeps the state small. A replay of a run with more follows the recorded weights from then on.
const maxInterventions = 32

// Intervention is something that steered a rollout and that its metrics do not show: a command, a gate, an outage.
// A run keeps them so that a replay of its intervals comes to the same decisions.
type Intervention struct {
	Kind InterventionKind `json:"kind"`
	// Reason is one word, and Clause can follow a colon.
	Reason string `json:"reason,omitempty"`
	Clause string `json:"clause,omitempty"`
	// Event is the one that a hold is told with.
	Event steps.EventName `json:"event,omitempty"`
	// Alarm is what a glance has found.
	Alarm steps.Alarm `json:"alarm,omitzero"`
	// After is the end of the last interval that had been judged. A hold lasts up to the one that ends at Until, if that is set.
	After time.Time `json:"after,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// InterventionKind says what was done to the rollout.
type InterventionKind string

// The kinds of intervention.
const (
	Held      InterventionKind = "Held"
	Opened    InterventionKind = "Opened" // a freeze has ended, or a window has opened
	Approved  InterventionKind = "Approved"
	Paused    InterventionKind = "Paused"
	Resumed   InterventionKind = "Resumed"
	Relieved  InterventionKind = "Relieved"  // the canary has lost its traffic for want of pods
	Recovered InterventionKind = "Recovered" // it has them again
	// Retaken comes before the verdict on its interval, which would otherwise stop the rollout.
	Retaken    InterventionKind = "Retaken"
	NotRetaken InterventionKind = "NotRetaken" // the pods for that could not be had
	Promoted   InterventionKind = "Promoted"
	Rejected   InterventionKind = "Rejected"
	RolledBack InterventionKind = "RolledBack"
	Alarmed    InterventionKind = "Alarmed"
)

// InterventionKinds returns every kind.
func InterventionKinds() []InterventionKind {
	return []InterventionKind{
		Held, Opened, Approved, Paused, Resumed, Relieved, Recovered, Retaken, NotRetaken,
		Promoted, Rejected, RolledBack, Alarmed,
	}
}

// After returns the interventions that followed the interval with this end, as a recording holds them.
func (r Run) After(end time.Time) (found []Intervention) {
	for _, i := range r.Interventions {
		lasts := i.Kind == Held && end.After(i.After) && (i.Until.IsZero() || end.Before(i.Until))
		// What came between the first step and the first look goes with that look.
		first := i.After.Equal(r.ReadFrom) && end.Equal(r.ReadFrom.Add(r.Interval))
		if lasts || first || end.Equal(i.After) {
			i.After, i.Until = time.Time{}, time.Time{}
			found = append(found, i)
		}
	}
	return found
}

// intervene steers the plan, and notes that for a replay.
func (m *machine) intervene(kind InterventionKind, cause steps.Cause) {
	m.note(Intervention{Kind: kind, Reason: cause.Reason, Clause: cause.Clause})
	switch plan := m.plan(); kind {
	case Approved:
		m.takeApproval(cause)
	case Paused:
		m.Promoting = ""
		m.take(plan.Pause(m.Progress, cause))
	case Resumed:
		m.take(plan.Resume(m.Progress, cause))
	case Relieved:
		m.take(plan.Relieve(m.Progress, cause))
	case Recovered:
		m.take(plan.Recover(m.Progress, cause))
	case Retaken:
		m.take(plan.Retake(m.Progress, m.Run.ReadUpTo, cause))
	case NotRetaken:
		m.take(plan.GiveUpRetake(m.Progress, cause))
	case Promoted:
		m.take(plan.Promote(m.Progress, cause))
	case Rejected:
		m.take(plan.Reject(m.Progress, cause))
	case RolledBack:
		m.take(plan.RollBack(m.Progress, cause))
	case Opened:
		m.take(plan.Advance(m.Progress, noHold))
	case Held, Alarmed:
	}
}

func (m *machine) takeApproval(cause steps.Cause) {
	if m.ended() || !m.nextEntry().NeedsApproval {
		return // a recording may be replayed under other rules
	}
	m.Approved, m.AskedAt = m.Progress.Step+1, time.Time{}
	approval := fmt.Sprintf("step to %s was %s", m.plan().Steps[m.Progress.Step].Traffic, cause.Clause)
	m.wait(hold("", cause.Reason, "the %s", approval))
	m.tell(Info, EventApproved, "The "+approval+".", "Gavel takes the step as soon as nothing else holds it.")
}

func (m *machine) note(i Intervention) {
	if run := &m.Run; m.running() && m.in.Recorded == nil && len(run.Interventions) < maxInterventions {
		i.After = run.ReadUpTo
		run.Interventions = append(slices.Clip(run.Interventions), i)
	}
}

// noteHold keeps track of what holds a step that has passed. With noHold, nothing does any more.
func (m *machine) noteHold(h steps.Hold) {
	if h.Reason == ReasonAwaitingApproval {
		h = noHold // a replay finds that one itself
	}
	run := &m.Run
	if open := slices.IndexFunc(run.Interventions, Intervention.isOpen); open >= 0 {
		held := run.Interventions[open]
		if held.Reason == h.Reason {
			return
		}
		run.Interventions = slices.Clone(run.Interventions)
		if run.Interventions[open].Until = run.ReadUpTo; held.After.Equal(run.ReadUpTo) {
			run.Interventions = slices.Delete(run.Interventions, open, open+1) // it held no interval back
		}
		// A replay's clock is the data's, which is behind by the delay.
		if h == noHold && m.AskedAt.IsZero() && (held.Reason == ReasonFrozen || held.Reason == ReasonAwaitingWindow) {
			m.note(Intervention{Kind: Opened})
		}
	}
	if h != noHold {
		m.note(Intervention{Kind: Held, Reason: h.Reason, Clause: h.Clause, Event: h.Event})
	}
}

func (i Intervention) isOpen() bool { return i.Kind == Held && i.Until.IsZero() }

// noteCatchingUp is for a step that has passed on evidence that is not up to date.
func (m *machine) noteCatchingUp() {
	if m.Progress.CanAdvance() && m.AskedAt.IsZero() && !slices.ContainsFunc(m.Run.Interventions, Intervention.isOpen) {
		m.noteHold(hold("", ReasonCatchingUp, "Gavel judges the intervals that it has missed"))
	}
}
