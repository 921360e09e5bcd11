package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// maxShifts is above what any plan with all its withdrawals makes. Only a recording whose weights keep changing reaches it.
const maxShifts = 256

var noTraffic steps.Traffic

// Shift is one change of the canary's traffic.
type Shift struct {
	Time time.Time `json:"time"`
	Step int       `json:"step"`
	steps.Traffic
	// Planned is the step's weight, where the shift's comes from counts of pods.
	Planned float64 `json:"planned,omitempty"`
}

// inPlan is the traffic of the shift's step.
func (s Shift) inPlan() steps.Traffic {
	s.Weight = cmp.Or(s.Planned, s.Weight)
	return s.Traffic
}

// Observation returns an interval with the traffic that the shifts gave it, and no metrics yet.
func Observation(shifts []Shift, start, end time.Time) judge.Observation {
	o := judge.Observation{Start: start.UTC(), End: end.UTC()}
	for _, shift := range shifts {
		if !shift.Time.Before(end) {
			break
		}
		o.Weight, o.Planned, o.Mirror, o.Matched = shift.Weight, shift.Planned, shift.Mirror, shift.Matched
		if !shift.Time.Before(start) {
			o.Shifted = shift.Time.UTC()
		}
	}
	return o
}

// AppliedShifts leaves out a last shift that was decided and has not reached the route.
func (s State) AppliedShifts() []Shift {
	if shifts := s.Run.Shifts; !s.Applied && len(shifts) > 0 {
		return shifts[:len(shifts)-1]
	}
	return s.Run.Shifts
}

func (r Run) lastShift() Shift {
	if len(r.Shifts) == 0 {
		return Shift{}
	}
	return r.Shifts[len(r.Shifts)-1]
}

// planShift adds the traffic that the rollout now wants to the run's shifts, unless it is the last one already.
func (m *machine) planShift(t steps.Traffic) {
	if last := m.Run.lastShift(); len(m.Run.Shifts) == 0 || last.Step != m.Progress.Step || last.Traffic != t {
		m.addShift(m.AppliedShifts(), t)
	}
}

func (m *machine) addShift(earlier []Shift, t steps.Traffic) {
	m.appendShift(earlier, Shift{Step: m.Progress.Step, Traffic: t})
}

func (m *machine) appendShift(earlier []Shift, shift Shift) {
	// A stored time has microseconds, and a restart must change no decision.
	shift.Time = m.in.Now.Truncate(time.Microsecond).UTC()
	m.Run.Shifts = append(slices.Clip(earlier[max(0, len(earlier)+1-maxShifts):]), shift)
	m.Applied, m.turn.decided = false, true
}

// retime moves the last shift's time to the present, when a failed write or a restart has kept it from the route.
func (m *machine) retime() {
	if last := m.Run.lastShift(); m.since(last.Time) > retryAfter {
		applied := m.Applied
		m.addShift(m.Run.Shifts[:len(m.Run.Shifts)-1], last.Traffic)
		m.Applied = applied
	}
}
