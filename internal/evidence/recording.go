package evidence

import (
	"errors"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/loop"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/recording"
	"github.com/gavel-judge/gavel/internal/replay"
	"github.com/gavel-judge/gavel/steps"
)

// maxEvents is the number of a replay's latest events and shifts that are kept.
const maxEvents = 256

// ErrSeveralRuns says that a recording holds more than one rollout, and none was named.
var ErrSeveralRuns = errors.New("the recording holds several runs")

// Replay plays one run of a recording, which need not be named if it is the only one.
// It returns the Experiment with the status that a controller would have given it.
func Replay(e *v1alpha1.Experiment, player *replay.Player, text io.Reader, run string) (*v1alpha1.Experiment, History, error) {
	e = e.DeepCopy()
	e.Status = v1alpha1.ExperimentStatus{ObservedGeneration: e.Generation}
	t := newTrace(player.Rules.Judge.Metrics)
	named := run != ""
	err := player.Play(text, func(line recording.Line, look steps.Look) error {
		if !named && e.Status.Run == nil {
			run = line.Run
		}
		switch {
		case line.Run != run && !named:
			return fmt.Errorf("%w, such as %q and %q", ErrSeveralRuns, run, line.Run)
		case line.Run == run && !e.Status.Phase.Ended():
			t.add(line.Observation, look.Verdict.Metrics)
			take(e, player.Rules.Plan, line, look)
		}
		return nil
	})
	if err == nil && e.Status.Run == nil {
		err = fmt.Errorf("the recording has no run %q", run)
	}
	return e, t.history(), err
}

// take writes one look into the status.
func take(e *v1alpha1.Experiment, plan steps.Plan, line recording.Line, look steps.Look) {
	s := &e.Status
	shift := func(at metav1.MicroTime, step int, traffic steps.Traffic) {
		s.Run.Shifts = append(latest(s.Run.Shifts), v1alpha1.Shift{
			Time: at, Step: int32(step), Weight: int32(traffic.Weight), Mirror: int32(traffic.Mirror), Matched: traffic.Matched,
		})
	}
	if s.Run == nil {
		s.Run = spec.NewRun(e.Spec)
		s.Run.ID, s.Run.ReadFrom = line.Run, new(metav1.NewMicroTime(line.Start))
		shift(*s.Run.ReadFrom, 1, plan.Steps[0].Traffic)
	}
	s.Run.ReadUpTo = new(metav1.NewMicroTime(line.End))
	traffic, last := plan.Traffic(look.State), s.Run.Shifts[len(s.Run.Shifts)-1]
	if traffic != (steps.Traffic{Weight: int(last.Weight), Mirror: int(last.Mirror), Matched: last.Matched}) {
		shift(*s.Run.ReadUpTo, look.State.Step, traffic)
	}
	s.Phase, s.Step, s.Weight = v1alpha1.Phase(look.State.Phase), int32(look.State.Step), int32(traffic.Weight)
	s.Reason, s.Message = look.State.Reason, look.State.Message
	s.Verdict, s.ObservedWeight, s.Metrics = string(look.Verdict.Outcome), look.Verdict.ObservedWeight, loop.Metrics(look.Verdict)
	for _, event := range look.Events {
		s.Timeline = append(latest(s.Timeline), v1alpha1.Event{
			Time: metav1.NewTime(line.End), Name: string(event.Name), Severity: loop.Severity(event.Name),
			Phase: s.Phase, Weight: s.Weight, Message: event.Message, Next: event.Next,
		})
	}
}

// latest leaves room for one more.
func latest[T any](all []T) []T { return all[max(0, len(all)-maxEvents+1):] }
