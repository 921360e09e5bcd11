package rollout

import (
	"slices"
	"time"
)

// turn is what a rollout holds only from the start of a turn to its end. It is never stored.
type turn struct {
	stage int
	// resuming says that the stage has asked for something, and over that no further stage runs.
	resuming, over bool
	wakeAt         time.Time

	asked Need
	facts []fact
	// written is the result of the last write, until a stage takes it.
	written *Written

	// decided is set by anything that must be stored before the route changes. Stored says that this turn has been.
	decided, stored bool
	// resized says that the copy is to have other pods, which is stored before the turn waits for anything.
	resized bool
	// current says that the evidence is up to date, which traffic needs to rise.
	current bool
	// blind is why it is not, or why the route is out of reach.
	blind Blindness
	// glances says that an interval has been read, from a store that can be glanced at.
	glances bool

	// arriving says that the checks have found a route that would follow a new revision by itself.
	arriving bool

	commands  []Command
	catchUp   catchUp
	unsettled *unsettledLook
	// overrun is the route that Gavel is setting right.
	overrun Route
	// wasApplied says that the route held the outcome before this turn, and shifted that the turn has written a step.
	wasApplied, shifted bool
}

// fact is an answer, which holds until the route is written or the run changes.
type fact struct {
	need   Need
	answer Answer
}

func (m *machine) receive(answer Answer) {
	switch answer := answer.(type) {
	case nil:
		m.turn = turn{}
	case Written:
		m.turn.written, m.turn.facts = &answer, nil
	default:
		m.turn.facts = append(slices.Clip(m.turn.facts), fact{m.turn.asked, answer})
	}
}

// ask returns the answer to a need. If there is none yet, it asks the driver, and the stage must return.
func ask[A Answer](m *machine, need Need) (answer A, known bool) {
	for _, f := range m.turn.facts {
		if f.need == need {
			answer, known = f.answer.(A)
			return answer, known
		}
	}
	if m.ready.Needs, m.turn.asked = need, need; m.turn.resized {
		m.ready.Store, m.turn.resized, m.turn.decided = true, false, false
	}
	return answer, false
}

// write has the driver change the route. It gives the canary traffic only in a turn that has been stored,
// which fails for a controller from which another has taken over, such as while it waited for the metrics.
func (m *machine) write(w Write) {
	t := &m.turn
	gives := w.Traffic != noTraffic && w.Only == ""
	m.ready.Traffic, m.ready.Store = &w, t.decided || gives && !t.stored
	t.decided, t.resized, t.stored = false, false, t.stored || m.ready.Store
}

func (m *machine) hasWritten() bool { return m.turn.written != nil }

func (m *machine) takeWritten() Written {
	written := *m.turn.written
	m.turn.written = nil
	return written
}

// sleep ends the turn.
func (m *machine) sleep(d time.Duration) { m.sleepUntil(m.in.Now.Add(d)) }

func (m *machine) sleepUntil(t time.Time) { m.turn.wakeAt, m.turn.over = t, true }

func (m *machine) since(t time.Time) time.Duration { return m.in.Now.Sub(t) }
