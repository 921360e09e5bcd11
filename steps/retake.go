package steps

import (
	"slices"
	"time"

	"github.com/gavel-judge/gavel/judge"
)

// A caller that owns the canary's pods can settle some obstacles by taking a step again, in place of a pause.

// Retake sets a step aside from the end of an interval. It then neither passes nor runs out of time, and harm still
// rolls it back. It begins again with the next shift to its traffic, which the caller records when it is ready.
func (p Plan) Retake(s State, from time.Time, c Cause) (State, []Event) {
	if s.Phase.Ended() || s.Suspended || s.Step == 0 {
		return s, nil
	}
	s.RetakeFrom, s.Cleared = from, false
	s.run()
	s.say(c.Reason, "Holding at %s: %s", p.Traffic(s), c.Clause)
	return s.tell(EventWaiting, "Gavel then judges the step again, and pauses if that does not settle it.")
}

// Retaking reports whether the step waits to begin again.
func (s State) Retaking() bool { return !s.RetakeFrom.IsZero() }

// GiveUpRetake stops the rollout for the obstacle that the retake was to settle.
func (p Plan) GiveUpRetake(s State, c Cause) (State, []Event) {
	if s.Phase.Ended() || !s.Retaking() {
		return s, nil
	}
	s.RetakeFrom, s.Stopped = time.Time{}, append(slices.Clip(s.Stopped), c.Reason)
	if s.Withdrawn() {
		return p.setAside(s, c)
	}
	return p.giveUp(s, c)
}

// beginRetake begins the step again, with a warm-up for any new pods, if the interval shows that shift.
func (p Plan) beginRetake(s *State, o judge.Observation, seen int) bool {
	if !s.Retaking() || seen == 0 || o.Shifted.Before(s.RetakeFrom) || s.Phase.Ended() {
		return false
	}
	s.RetakeFrom, s.WarmAt = time.Time{}, o.Shifted.Add(p.Warmup)
	s.moveTo(s.Step)
	return true
}
