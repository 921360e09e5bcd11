// Package rollout is the whole life of a rollout as one pure function, [Step].
//
// It does no I/O and reads no clock. A driver gives it the time and what the user has asked for, and it
// answers with a [Ready]: the new state, the events, and the one thing that the driver must do next.
//
//	for {
//		ready := rollout.Step(state, input)
//		state = ready.State
//		// Store the state and the events if ready.Store is set. Then:
//		switch {
//		case ready.Traffic != nil:
//			input.Answer = write(ready.Traffic)
//		case ready.Needs != nil:
//			input.Answer = fetch(ready.Needs)
//		default:
//			return ready.WakeAt
//		}
//	}
//
// That loop is a turn. It starts with an input that has no answer, and passes once through the stages in this file.
package rollout

import (
	"time"

	"github.com/gavel-judge/gavel/judge"
)

// Input is what has reached a rollout from outside.
type Input struct {
	Now time.Time
	// CalendarTime is the time for windows and freezes, if that is not Now.
	CalendarTime time.Time
	Experiment   Experiment
	// Answer is to the last Ready's Traffic or Needs. Without one, a turn begins.
	Answer Answer
	// Recorded is an interval of a rollout whose traffic somebody else moves. It makes a whole turn, which needs nothing.
	Recorded *Recorded
}

// Ready is the work that a step leaves to its driver.
type Ready struct {
	State State
	// Store says that State and the events must be stored before anything else is done. A driver that
	// cannot store them goes back to the state that it stored last: a decision that is not stored has not been made.
	Store  bool
	Events []Event
	// Look is set when an interval has been judged.
	Look *Look

	// At most one of Traffic and Needs is set. With neither, the turn is over.
	Traffic *Write
	Needs   Need
	// WakeAt is when the next turn is due. It is zero when nothing is, until the Experiment changes.
	WakeAt time.Time

	// Err says why a Recorded interval cannot be judged. The state is as it was.
	Err error
}

// Look is the verdict on one interval.
type Look struct {
	Verdict judge.Verdict
	End     time.Time
	// Lag is how long after it was due the verdict came.
	Lag time.Duration
}

// stages are the rules of a rollout, in their order of rank. A stage runs if its condition holds when its place comes.
// One that asks for something runs again with the answer, so it changes nothing that it could not change twice
// before it has all its answers. One that writes is followed by the stage that takes the result.
var stages = []struct {
	when func(*machine) bool
	run  func(*machine)
}{
	{(*machine).always, (*machine).followSpec},
	{(*machine).always, (*machine).followPolicies},
	{(*machine).judgesPods, (*machine).followTemplate},
	{(*machine).always, (*machine).obey},
	{(*machine).deleted, (*machine).endOnDeletion},
	{(*machine).mustReclaimFirst, (*machine).reclaimAtStart},
	{(*machine).abandoned, (*machine).abandon},
	{(*machine).hasWritten, (*machine).afterAbandoning},

	{(*machine).countsPods, (*machine).countPods},
	{(*machine).guardsCopy, (*machine).guardCopy},
	{(*machine).mayFinishPromoting, (*machine).finishPromoting},

	{(*machine).pending, (*machine).check},
	{(*machine).checksAwaitCopy, (*machine).explainCopy},
	{(*machine).revisionArrives, (*machine).pinServing},
	{(*machine).hasWritten, (*machine).afterPinningServing},
	{(*machine).pending, (*machine).prepare},
	{(*machine).hasWritten, (*machine).afterPreparing},

	{(*machine).running, (*machine).confirmShift},
	{(*machine).relieved, (*machine).shift},
	{(*machine).hasWritten, (*machine).afterShifting},
	{(*machine).running, (*machine).look},
	{(*machine).mayGlance, (*machine).glance},
	{(*machine).mayAdvance, (*machine).advance},
	{(*machine).runsByPods, (*machine).scale},
	{(*machine).runsByRoute, (*machine).shift},
	{(*machine).hasWritten, (*machine).afterShifting},
	{(*machine).holdsShift, (*machine).defend},
	{(*machine).hasWritten, (*machine).afterDefending},

	{(*machine).mustReclaimLast, (*machine).reclaimAtEnd},
	{(*machine).finishingRelease, (*machine).letGoOfCopy},
	{(*machine).finishing, (*machine).writeOutcome},
	{(*machine).hasWritten, (*machine).afterOutcome},
	{(*machine).hasWritten, (*machine).afterPinning},
	{(*machine).finishing, (*machine).settleOutcome},
	{(*machine).finishing, (*machine).confirmRollback},
}

// Step takes a rollout as far as it can go without its driver. It takes over the state's evidence,
// so the caller goes on with Ready.State alone; a state that [State.Pack] has returned can be used again.
func Step(state State, input Input) Ready {
	m := &machine{State: state, in: input}
	if input.Recorded != nil {
		m.replay(input.Recorded)
	} else {
		m.receive(input.Answer)
		m.runStages()
	}
	m.ready.State = m.State
	return m.ready
}

// machine is a state on its way through one step.
type machine struct {
	State
	in    Input
	ready Ready
}

func (m *machine) runStages() {
	for t := &m.turn; t.stage < len(stages) && !t.over; t.stage++ {
		if stage := stages[t.stage]; t.resuming || stage.when(m) {
			stage.run(m)
		}
		if t.resuming = m.ready.Needs != nil; t.resuming {
			return
		}
		if m.ready.Traffic != nil {
			t.stage++
			return
		}
	}
	m.reportSight()
	m.ready.Store, m.ready.WakeAt = m.turn.decided, m.turn.wakeAt
	m.turn = turn{}
}

func (m *machine) always() bool  { return true }
func (m *machine) ended() bool   { return m.Progress.Phase.Ended() }
func (m *machine) pending() bool { return !m.ended() && m.Progress.Step == 0 }
func (m *machine) running() bool { return !m.ended() && m.Progress.Step > 0 }
