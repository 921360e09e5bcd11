package statusview

import (
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// Next says what happens next, from the present state. An event's own words for it last only until the next hold.
func Next(e *v1alpha1.Experiment, state State) string {
	s, stillJudged := &e.Status, steps.StillJudged(e.AsJudged().Spec.Analysis.OnFailure == "Pause")
	switch event, told := eventOf(s); {
	case state == Unattended:
		return "Until a controller runs, nothing is judged, nothing rolls back, and the traffic stays where it is."
	case state == Alarm:
		return "The traffic is not where Gavel put it. Look at the route and its callers now."
	case s.Phase == v1alpha1.Failed:
		return "The canary has had no traffic."
	case s.Phase.Ended() && unsettled(s):
		return "Gavel is writing this outcome to the route."
	case s.Phase.Ended():
		return ""
	case Unjudged(s).Message != "": // that leads, in place of the status's sentence
		return s.Message
	case state == blind || state == unguarded:
		return ""
	case state == harmed:
		return "Gavel does not roll back by itself. The canary keeps this traffic until a person decides."
	case s.Step == 0:
		return "The canary gets no traffic until the rollout starts."
	case withdrawn(s) && told:
		return event.Next
	case s.Phase == v1alpha1.Paused:
		return "The traffic does not rise until a person acts. " + stillJudged
	}
	return stillJudged
}

// eventOf finds the event in which the status's sentence was first said, if it has not been reworded since.
func eventOf(s *v1alpha1.ExperimentStatus) (v1alpha1.Event, bool) {
	for _, e := range slices.Backward(s.Timeline) {
		if e.Message != "" && e.Phase == s.Phase && strings.Contains(s.Message, e.Message) {
			return e, true
		}
	}
	return v1alpha1.Event{}, false
}

// SincePause is for a pause, whose sentence keeps the figures of its moment while the judging goes on.
// It gives that moment, and the present verdict as a sentence.
func SincePause(s *v1alpha1.ExperimentStatus) (at time.Time, present string) {
	event, told := eventOf(s)
	if !told || s.Phase != v1alpha1.Paused || s.Reason == rollout.ReasonAwaitingApproval || s.Verdict == "" {
		return time.Time{}, ""
	}
	present = "The latest verdict is " + s.Verdict
	decides := func(m v1alpha1.MetricStatus) bool { return !m.Advisory && m.Verdict == s.Verdict && m.Message != "" }
	if i := slices.IndexFunc(s.Metrics, decides); i >= 0 && !strings.Contains(s.Message, s.Metrics[i].Message) &&
		(s.Verdict != string(judge.Pass) || len(s.Metrics) == 1) {
		present += ": " + s.Metrics[i].Message
	}
	return event.Time.Time, present + "."
}

// DeadlineOf is nil where there is none, and where no controller is there to keep it.
func DeadlineOf(e *v1alpha1.Experiment, state State) *v1alpha1.Deadline {
	if state == Unattended {
		return nil
	}
	return e.Status.Deadline
}
