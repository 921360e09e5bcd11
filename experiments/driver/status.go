package driver

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/judge"
)

// Limits that keep the status small, however long a rollout runs.
const (
	maxTimeline     = 64
	maxFindings     = 32
	maxMessageBytes = 1024
)

// Projection is a rollout as people and tools read it. No decision depends on it.
type Projection struct{ Status v1alpha1.ExperimentStatus }

// Add takes what a step has told and the state does not keep: its events, and its verdict's figures.
func (p *Projection) Add(ready rollout.Ready, now time.Time) {
	s := &p.Status
	if ready.Look != nil {
		s.Metrics = Metrics(ready.Look.Verdict)
	}
	for _, event := range ready.Events {
		if event.Name == rollout.EventRestarted || event.Name == rollout.EventRetried {
			s.Metrics, s.Findings = nil, nil
		}
		s.Timeline = append(s.Timeline[max(0, len(s.Timeline)+1-maxTimeline):], v1alpha1.Event{
			Sequence: lastSequence(s.Timeline) + 1, Time: metav1.NewTime(now), Name: string(event.Name),
			Severity: v1alpha1.Severity(event.Severity), Phase: v1alpha1.Phase(event.Phase), Weight: event.Weight,
			Reason: event.Cause.Reason, Message: clip(event.Message), Next: event.Next,
		})
	}
}

// Show writes a state into the rest of the status. Without a target, the run's comes from the spec.
func (p *Projection) Show(e *v1alpha1.Experiment, state rollout.State, target *v1alpha1.Run, now time.Time) {
	s, progress := &p.Status, state.Progress
	s.ObservedGeneration = e.Generation
	s.Phase, s.Step, s.Weight = v1alpha1.Phase(progress.Phase), int32(progress.Step), state.Weight()
	s.Reason, s.Message = cmp.Or(progress.Reason, string(s.Phase)), clip(state.Message())
	s.Verdict, s.ObservedWeight = string(state.Verdict), state.ObservedWeight
	s.Alarm, s.Frozen = state.Alarm != "", state.Frozen != ""
	s.Commands, s.Pods = nil, nil
	if size := state.Size; size.Known() {
		s.Pods = &v1alpha1.PodCounts{Wanted: int32(size.Desired()), Ready: int32(size.Ready), Baseline: int32(size.Baseline)}
	}
	for _, r := range state.Replies {
		s.Commands = append(s.Commands, v1alpha1.CommandResult{
			Verb: v1alpha1.Verb(r.Verb), ID: r.ID, Accepted: r.Accepted, Message: clip(r.Message),
		})
	}
	p.showRun(e, state, target)

	// By kstatus, a rollout is in progress until its outcome is in the route. Then it is current, or has failed.
	holding := v1alpha1.ConditionStalled
	if !state.Settled() {
		holding = v1alpha1.ConditionReconciling
	} else if s.Phase == v1alpha1.Promoted && !s.Alarm {
		holding = v1alpha1.ConditionReady
	}
	v1alpha1.SetConditions(&s.Conditions, metav1.Condition{
		Type: holding, Reason: s.Reason, Message: s.Message,
		ObservedGeneration: s.ObservedGeneration, LastTransitionTime: metav1.NewTime(now),
	})
}

func (p *Projection) showRun(e *v1alpha1.Experiment, state rollout.State, target *v1alpha1.Run) {
	run, earlier := state.Run, p.Status.Run
	if p.Status.Run = nil; !run.Exists() {
		return
	}
	shown := target.DeepCopy()
	if shown == nil {
		shown = targetFor(e.Spec, run)
	}
	shown.Template, shown.Interval.Duration, shown.Delay.Duration = run.Template, run.Interval, run.Delay
	if !run.HoldsRoute {
		shown.Routes = nil
	}
	if !run.ReadFrom.IsZero() {
		shown.ReadFrom, shown.ReadUpTo = new(metav1.NewMicroTime(run.ReadFrom)), new(metav1.NewMicroTime(run.ReadUpTo))
	}
	for _, s := range run.Shifts {
		shown.Shifts = append(shown.Shifts, v1alpha1.Shift{
			Time: metav1.NewMicroTime(s.Time), Step: int32(s.Step), Weight: s.Weight, Mirror: int32(s.Mirror), Matched: s.Matched,
		})
	}
	if earlier != nil && earlier.ID == run.ID && earlier.Spec != nil {
		shown.Spec = earlier.Spec
	} else if state.Progress.Phase.Ended() && spec.Fingerprint(e.Spec) == state.Spec {
		if shown.Spec = e.Spec.Judged(); p.Status.Policy != nil {
			shown.Spec = p.Status.Policy.Spec
		}
	}
	p.Status.Run = shown
}

func (p *Projection) setFindings(findings []finding.Finding) {
	p.Status.Findings = nil
	for _, f := range findings[:min(len(findings), maxFindings)] {
		p.Status.Findings = append(p.Status.Findings, v1alpha1.Finding{Code: f.Code, Severity: string(f.Severity), Message: clip(f.Message)})
	}
}

// Metrics gives a verdict's evidence as an Experiment's status holds it.
func Metrics(v judge.Verdict) []v1alpha1.MetricStatus {
	metrics := make([]v1alpha1.MetricStatus, len(v.Metrics))
	for i, m := range v.Metrics {
		metrics[i] = v1alpha1.MetricStatus{
			Name: m.Name, Type: string(m.Kind), Better: string(m.Better), Advisory: m.Advisory, Verdict: string(m.Outcome),
			Baseline: m.Baseline, Canary: m.Canary, ByMean: m.ByMean, Effect: (*v1alpha1.Effect)(m.Effect).DeepCopy(),
			BaselineSamples: m.BaselineSamples, CanarySamples: m.CanarySamples, Message: clip(m.Reason),
		}
		for _, s := range m.Segments {
			metrics[i].Segments = append(metrics[i].Segments, v1alpha1.SegmentStatus{
				Name: s.Name, Verdict: string(s.Outcome), Tolerances: s.Tolerances,
				CanarySamples: s.CanarySamples, Message: clip(s.Reason),
			})
		}
	}
	return metrics
}

// NewEvents returns the events that a save adds to the timeline.
func NewEvents(stored, updated *v1alpha1.Experiment) []v1alpha1.Event {
	last := lastSequence(stored.Status.Timeline)
	return slices.DeleteFunc(slices.Clone(updated.Status.Timeline), func(e v1alpha1.Event) bool { return e.Sequence <= last })
}

func lastSequence(timeline []v1alpha1.Event) int64 {
	if n := len(timeline); n > 0 {
		return timeline[n-1].Sequence
	}
	return 0
}

func clip(message string) string {
	if message = printable.Line(message); len(message) > maxMessageBytes {
		message = message[:maxMessageBytes-len("…")] + "…"
	}
	return strings.ToValidUTF8(message, "")
}

func (t *tick) deadline() *v1alpha1.Deadline {
	d, found := t.state.Deadline(t.rulesInForce())
	if !found {
		return nil
	}
	return &v1alpha1.Deadline{Time: metav1.NewTime(d.Time), Reason: d.Reason, Message: d.Message}
}
