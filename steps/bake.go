package steps

import (
	"time"

	"github.com/gavel-judge/gavel/judge"
)

// The time between the last step's pass and the promotion, in which a rollout is watched and can still go back.

// baking reports whether an interval ends within that time.
func (p Plan) baking(s State, o judge.Observation) bool {
	return !s.BakingSince.IsZero() && o.End.Before(s.BakingSince.Add(p.Bake))
}

func (p Plan) mustBake(s State) bool {
	return s.Cleared && s.Step == len(p.Steps) && p.Bake > 0 && s.BakingSince.IsZero()
}

func (p Plan) beginBake(s State, o judge.Observation, v judge.Verdict) (State, []Event) {
	s.Cleared, s.BakingSince = false, o.End
	s, _ = p.bake(s, v)
	return s.tell(EventWaiting, "Gavel keeps judging, and can still roll back. `gavel promote` ends the wait.")
}

// bake takes a verdict that shows no harm. The step has had its evidence, so the time is not spent waiting for any.
func (p Plan) bake(s State, v judge.Verdict) (State, []Event) {
	s.run()
	s.say(ReasonBaking, "Baking at 100%% until %s UTC: %s", s.BakingSince.Add(p.Bake).UTC().Format(time.DateTime), v.Reason)
	return s, nil
}
