package rollout

import (
	"fmt"

	"github.com/gavel-judge/gavel/steps"
)

// With no route, a step is taken by wanting its pods, and a shift is what their numbers then turn out to give.

func (m *machine) runsByPods() bool  { return m.running() && m.byPods() }
func (m *machine) runsByRoute() bool { return m.running() && !m.byPods() }

// scale makes the pods follow the plan.
// As with a route, they fall at once, and rise only on evidence that is up to date.
func (m *machine) scale() {
	step := m.Progress.Step
	switch {
	case m.Progress.Withdrawn():
		step = 0
	case step > m.Size.Step && (!m.turn.current || !m.mayRaise()):
		step = m.Size.Step
	}
	m.sizeFor(step)
	m.noteShare()
	if short := m.shortHold(); short != noHold {
		m.wait(short)
	} else if m.Progress.Reason == ReasonAwaitingPods {
		m.awaitPodsData()
	}
}

func (m *machine) awaitPodsData() {
	m.wait(hold("", ReasonAwaitingData,
		"the canary has its %s, and the metrics have yet to show them", readyPods(m.Size.Ready)))
}

// noteShare counts the time for a step only from when it has all its pods, but for the first, which
// has no other to count for.
func (m *machine) noteShare() {
	last, size := m.Run.lastShift(), m.Size
	shift := Shift{Step: max(1, last.Step), Traffic: steps.Traffic{Weight: steps.ShareOf(size.Ready, size.Baseline)}}
	if size.Step > 0 && size.Ready >= size.Wanted {
		shift.Step = size.Step
	}
	if shift.Weight > 0 {
		shift.Planned = m.plan().TrafficAt(shift.Step).Weight
	}
	m.noteShift(shift)
}

// noteShift adds a shift that has happened, unless it is the last one already.
func (m *machine) noteShift(shift Shift) {
	last := m.Run.lastShift()
	if shift.Step != last.Step || shift.Traffic != last.Traffic || shift.Planned != last.Planned {
		m.appendShift(m.Run.Shifts, shift)
	}
	m.Applied = true
}

// foretellShare says what a step's weight comes to.
func (m *machine) foretellShare() string {
	pods := m.podsFor(m.plan().Traffic(m.Progress))
	return fmt.Sprintf("With %s beside the baseline's %d, the canary gets %g%%.",
		readyPods(pods), m.Size.Baseline, steps.ShareOf(pods, m.Size.Baseline))
}
