package steps

import (
	"time"

	"github.com/gavel-judge/gavel/judge"
)

// crashIntervals is how many intervals tell a crash from a burst, as in the judge's own bet on a crash.
const crashIntervals = 2

// Alarm is a crash in samples that are too new to be judged.
type Alarm struct {
	judge.Crash
	// At is the time up to which they reach.
	At time.Time `json:"at"`
}

// Alarmable reports whether a crash in the samples since a time would take the canary's traffic away.
// They must have a control throughout, which the step at 100% and the return from it lack.
func (p Plan) Alarmable(s State, since time.Time) bool {
	weight := p.Traffic(s).Weight
	returning := s.Seen == len(p.Steps) || s.Retreated && since.Before(s.SettledAt)
	return weight > 0 && weight < 100 && !returning && !p.FixedTraffic && !p.PauseOnFailure
}

// Sound takes the canary's traffic away at once. The intervals that hold the same requests then decide.
func (p Plan) Sound(s State, a Alarm) (State, []Event) {
	if !p.Alarmable(s, a.At) {
		return s, nil
	}
	w := Withdrawal{Until: UntilJudged, Alarm: a}
	if s.Excused {
		w.Crashed = 1 // the last one was put down to a burst, and no step has passed since
	}
	return p.withdraw(s, w, Cause{ReasonCrashing, a.Reason},
		"Gavel rolls back if the failures lasted, and returns the traffic if they were a burst.")
}

// weighAlarm takes an interval after an alarm. Those up to the end of the canary's traffic show whether it lasted.
func (p Plan) weighAlarm(s State, o judge.Observation) (State, []Event) {
	w := &s.Withdrawal
	if w.Alarm.ShowsIn(o.Metrics) {
		w.Crashed++
	}
	switch {
	case w.Crashed >= crashIntervals:
		return p.RollBack(s, Cause{ReasonHarm, w.Alarm.Reason + ", and it was no single burst"})
	case s.Seen != 0 || o.Start.Before(w.Alarm.At) || o.Start.Before(s.SettledAt):
		return s, nil
	}
	s.Excused = true
	return p.giveBack(s, "the failures did not last, as far as the metrics show")
}
