package rollout

import (
	"time"

	"github.com/gavel-judge/gavel/steps"
)

// Deadline is what a rollout will do at a time, if nothing changes until then. No decision reads it.
type Deadline struct {
	Time time.Time
	// Reason is one word for what runs out, and Message a sentence that names no time.
	Reason, Message string
}

// What can run out.
const (
	DeadlineBlind    = "MaxBlindDuration"
	DeadlineApproval = "ApprovalTimeout"
	DeadlineMinStep  = "MinStepDuration"
	DeadlineMaxStep  = "MaxStepDuration"
)

var withoutVerdict = map[steps.Policy]string{
	"":             "Gavel pauses for a person, unless it has a verdict by then.",
	steps.Pause:    "Gavel pauses for a person, unless it has a verdict by then.",
	steps.Rollback: "Gavel rolls back, unless it has a verdict by then.",
	steps.Promote:  "Gavel goes on without a verdict if it has data, and otherwise pauses.",
}

// Deadline returns the one that the rollout is running toward, if there is one.
func (s State) Deadline(rules *Rules) (d Deadline, found bool) {
	p := s.Progress
	if rules == nil || p.Phase.Ended() || p.Step > len(rules.Plan.Steps) {
		return d, false
	}
	const blind = "Gavel rolls back, unless the metrics are back by then."
	// Steps are timed by the data, which is read this much later.
	plan, delay := rules.Plan, s.Run.Delay
	switch {
	case !p.BlindSince.IsZero():
		return Deadline{p.BlindSince.Add(plan.MaxBlind), DeadlineBlind, blind}, true
	case p.Reason == ReasonMetricsLagging || p.Reason == ReasonMetricsTooSlow:
		return Deadline{s.Run.ReadUpTo.Add(s.Run.Interval + delay + plan.MaxBlind), DeadlineBlind, blind}, true
	case p.Reason == ReasonAwaitingApproval && p.Step < len(rules.Entries):
		timeout := rules.Entries[p.Step].ApprovalTimeout
		const message = "Gavel rolls back, unless the step is approved by then."
		return Deadline{s.AskedAt.Add(timeout), DeadlineApproval, message}, timeout > 0
	case p.Step == 0 || p.Seen != p.Step || p.Suspended || p.Cleared || p.Withdrawn() || p.Retaking():
		return d, false
	}
	step := plan.Steps[p.Step-1]
	if p.Reason == steps.ReasonMinStepDuration {
		const message = "The step has had its least time, and Gavel goes on if the evidence still passes."
		return Deadline{p.SeenSince.Add(step.MinDuration + delay), DeadlineMinStep, message}, true
	}
	// A budget, a bake and late data each keep a time of their own.
	counts := p.Waited > 0 && plan.Budget == 0 && p.BakingSince.IsZero() && p.Reason != steps.ReasonAwaitingLateData
	end := s.Run.ReadUpTo.Add(step.MaxDuration - p.Waited + delay)
	return Deadline{end, DeadlineMaxStep, withoutVerdict[plan.OnInconclusive]}, counts
}
