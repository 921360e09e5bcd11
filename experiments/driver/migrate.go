package driver

import (
	"encoding/json"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// The only code that reads a status for a decision: for a checkpoint of format 1, and for one that cannot be read.

// migrate reads format 1, which left the run, the replies and the verdict to the status. Its other fields kept their names.
func migrate(status *v1alpha1.ExperimentStatus) (checkpoint, error) {
	first := struct {
		checkpoint
		BaselineReady int `json:"baselineReady"`
	}{checkpoint: fromStatus(status)}
	err := json.Unmarshal([]byte(status.Checkpoint.Plan), &first)
	c := first.checkpoint
	if c.Run.Exists() {
		c.Run.BaselineReady = first.BaselineReady
	}
	// Listed metrics had replaced the default ones. A run that has yet to start is checked again, with them.
	if c.Progress.Step == 0 && !c.Progress.Phase.Ended() && !c.Abandoned {
		c.Run, c.Target = rollout.Run{}, nil
	}
	return c, err
}

// salvage gives what the status and the record tell of a rollout.
func salvage(e *v1alpha1.Experiment) checkpoint {
	status := &e.Status
	c := fromStatus(status)
	c.Progress = steps.State{Phase: steps.Phase(status.Phase), Step: int(status.Step), Reason: status.Reason, Message: status.Message}
	c.Applied = true
	if r, own := readRecord(e); own {
		c.Spec, c.Versions, c.PausedBy = r.Spec, r.Versions, r.PausedBy
	}
	return c
}

func fromStatus(status *v1alpha1.ExperimentStatus) (c checkpoint) {
	c.Generation, c.Verdict, c.ObservedWeight = status.ObservedGeneration, judge.Outcome(status.Verdict), status.ObservedWeight
	if status.Phase == v1alpha1.Paused && status.Reason == rollout.ReasonPaused {
		c.PausedBy = "paused on request"
	}
	for _, r := range status.Commands {
		c.Replies = append(c.Replies, rollout.Reply{Verb: rollout.Verb(r.Verb), ID: r.ID, Accepted: r.Accepted, Message: r.Message})
	}
	run := status.Run
	if run == nil {
		return c
	}
	c.Run = rollout.Run{
		ID: run.ID, Versions: versionsOf(run), Template: run.Template, HoldsRoute: len(run.Routes) > 0,
		Interval: run.Interval.Duration, Delay: run.Delay.Duration, ReadUpTo: readUpTo(run),
	}
	if run.ReadFrom != nil {
		c.Run.ReadFrom = run.ReadFrom.Time
	}
	for _, s := range run.Shifts {
		traffic := steps.Traffic{Weight: s.Weight, Mirror: int(s.Mirror), Matched: s.Matched}
		c.Run.Shifts = append(c.Run.Shifts, rollout.Shift{Time: s.Time.Time, Step: int(s.Step), Traffic: traffic})
	}
	c.Target = run.DeepCopy()
	c.Target.ReadFrom, c.Target.ReadUpTo, c.Target.Shifts, c.Target.Spec = nil, nil, nil, nil
	return c
}
