package statusview

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// State is where a rollout stands for someone on call. A phase alone calls a blind or stalled one Progressing.
type State struct {
	Name  string
	Group Group
	Tone  Tone
}

// Tone picks a state's colour, and the shape of its icon.
type Tone string

// The tones.
const (
	Good    Tone = "good"
	Bad     Tone = "bad"
	Warn    Tone = "warn"
	Waiting Tone = "held"
	Busy    Tone = "busy"
	Idle    Tone = "idle"
)

// ToneOf takes a verdict, a severity or an outcome.
func ToneOf(word string) Tone {
	switch word {
	case string(v1alpha1.Promoted), string(judge.Pass):
		return Good
	case string(v1alpha1.RolledBack), string(v1alpha1.Failed), v1alpha1.OutcomeGateFailed,
		string(judge.Fail), string(v1alpha1.SeverityError):
		return Bad
	case string(judge.Suspect), string(v1alpha1.SeverityWarning):
		return Warn
	}
	return Idle
}

// Group sorts states by what they ask of a person.
type Group string

// The groups.
const (
	Attention Group = "attention" // it needs a person
	Held      Group = "held"      // it waits as planned
	Running   Group = "running"
	Rejected  Group = "rejected" // it did not pass, and has no traffic
	AtRest    Group = "rest"
)

// Groups has the most urgent first.
var Groups = []Group{Attention, Held, Running, Rejected, AtRest}

// The states that come before any phase.
var (
	Alarm      = State{"Alarm", Attention, Bad}
	Unattended = State{"No controller", Attention, Bad}
	blind      = State{"No metrics", Attention, Bad}
	unguarded  = State{"Unguarded", Attention, Bad}
	harmed     = State{"Paused on harm", Attention, Bad}
)

// Urgency is lower for a state that should be seen sooner. Those in which users may be suffering come first.
func (s State) Urgency() int {
	gravest := []State{Alarm, harmed, Unattended, blind, unguarded}
	if i := slices.Index(gravest, s); i >= 0 {
		return i
	}
	return len(gravest) + slices.Index(Groups, s.Group)
}

// Outdated says that the evidence has stopped growing, while the canary may go on serving.
func (s State) Outdated() bool { return s == Unattended || s == blind }

// moving are the reasons of a rollout that nothing holds. Any other is a hold, so that a new one never looks healthy.
var moving = []string{
	"", string(v1alpha1.Pending), steps.ReasonStarted, steps.ReasonAdvanced, steps.ReasonAwaitingEvidence,
	steps.ReasonMinStepDuration, steps.ReasonPassed, steps.ReasonBudgetSpent, steps.ReasonInconclusive,
	rollout.ReasonPreparing, rollout.ReasonResumed, rollout.ReasonApproved,
}

// planned names the holds that are no fault, whatever went wrong before them.
var planned = map[string]string{
	rollout.ReasonFrozen: "Frozen", rollout.ReasonAwaitingWindow: "Awaiting window",
	rollout.ReasonAwaitingGate: "Awaiting gate", rollout.ReasonRouteInUse: "Route in use",
	steps.ReasonAwaitingLateData: "Awaiting data", steps.ReasonBaking: "Baking",
}

// StateOf gives an Experiment's state at the time when it was read. With no time, it takes a controller for granted.
func StateOf(e *v1alpha1.Experiment, now time.Time) State {
	s := &e.Status
	switch {
	case s.Alarm:
		return Alarm
	case !UnattendedSince(e, now).IsZero():
		return Unattended
	case s.Phase.Ended():
		return outcome(s)
	case pausedOnHarm(s):
		return harmed
	case s.Deadline != nil && s.Deadline.Reason == rollout.DeadlineBlind || Unjudged(s).Reason == string(judge.NoData):
		return blind
	case slices.ContainsFunc(s.Alerts, func(a v1alpha1.Alert) bool { return a.Severity == v1alpha1.SeverityError }):
		return unguarded
	case s.Reason == rollout.ReasonAwaitingApproval:
		return State{"Needs approval", Attention, Waiting}
	case s.Phase == v1alpha1.Paused:
		return State{"Paused", Attention, Waiting}
	}
	return progress(s)
}

// Unjudged is the alert that a canary serves out of Gavel's sight or reach, or the zero value.
func Unjudged(s *v1alpha1.ExperimentStatus) v1alpha1.Alert {
	for _, a := range s.Alerts {
		if a.Name == v1alpha1.AlertCanaryUnjudged {
			return a
		}
	}
	return v1alpha1.Alert{}
}

// StateAmong is StateOf for a list, in which a failure or an alarm that a later run has overtaken needs nobody.
func StateAmong(e *v1alpha1.Experiment, runs map[types.NamespacedName][]*v1alpha1.Experiment, now time.Time) State {
	state := StateOf(e, now)
	latest := Latest(runs[types.NamespacedName{Namespace: e.Namespace, Name: e.Labels[v1alpha1.AutoPromotionLabel]}])
	if state.Group == Attention && state != Unattended && e.Outcome() != "" && latest != nil && latest != e &&
		(state != Alarm || latest.Status.Step > 0) {
		return State{state.Name + ", earlier", Rejected, state.Tone}
	}
	return state
}

func pausedOnHarm(s *v1alpha1.ExperimentStatus) bool {
	failed := s.Reason == steps.ReasonHarm || s.Reason == rollout.ReasonGateFailed || s.Verdict == string(judge.Fail)
	return s.Phase == v1alpha1.Paused && failed && !withdrawn(s)
}

func outcome(s *v1alpha1.ExperimentStatus) State {
	switch inRoute := !unsettled(s); {
	case s.Phase == v1alpha1.Failed:
		return State{"Failed", Attention, Bad}
	case s.Phase == v1alpha1.Promoted && inRoute:
		return State{"Promoted", AtRest, Good}
	case s.Phase == v1alpha1.Promoted:
		return State{"Promoting", Running, Busy}
	case inRoute:
		return State{"Rolled back", Rejected, Bad}
	}
	return State{"Rolling back", Attention, Bad}
}

func unsettled(s *v1alpha1.ExperimentStatus) bool {
	return !s.Phase.Ended() || meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReconciling)
}

func progress(s *v1alpha1.ExperimentStatus) State {
	name, isPlanned := planned[s.Reason]
	switch held := !slices.Contains(moving, s.Reason); {
	case isPlanned:
		return State{name, Held, Waiting}
	case held && withdrawn(s):
		return State{"Withdrawn", Attention, Warn}
	case held && warnedAtThisStep(s.Timeline):
		return State{"Stalled", Attention, Warn}
	case s.Frozen:
		return State{"Frozen", Held, Waiting}
	case held:
		return State{"Held", Held, Waiting}
	case s.Phase == v1alpha1.Progressing:
		return State{"Progressing", Running, Busy}
	}
	return State{"Pending", Running, Idle}
}

// warnedAtThisStep tells a hold that is a fault from one that is planned or brief, as the controller has.
func warnedAtThisStep(timeline []v1alpha1.Event) bool {
	for _, e := range slices.Backward(timeline) {
		switch steps.EventName(e.Name) {
		case steps.EventStarted, steps.EventAdvanced, steps.EventResumed, rollout.EventRestarted, rollout.EventRetried:
			return false
		}
		if e.Severity != v1alpha1.SeverityInfo {
			return true
		}
	}
	return false
}

// AutoStateOf gives an AutoPromotion's state, which is never better than that of its latest Experiment. That may be nil.
func AutoStateOf(auto *v1alpha1.AutoPromotion, latest *v1alpha1.Experiment, now time.Time) State {
	own := autoState(auto)
	if !AutoUnattendedSince(auto, nil, now).IsZero() {
		own = Unattended
	}
	if latest == nil {
		return own
	}
	run := StateOf(latest, now)
	// A version that serves since then has put an outcome behind it.
	counts := run == Alarm || run == Unattended || unsettled(&latest.Status) ||
		auto.Status.Workload == nil && auto.Status.Active == nil
	if counts && run.Group != Running && run.Urgency() < own.Urgency() {
		return run
	}
	return own
}

func autoState(auto *v1alpha1.AutoPromotion) State {
	s := &auto.Status
	template := cmp.Or(s.Workload, &v1alpha1.WorkloadStatus{}).State
	switch {
	case template == v1alpha1.TemplateRejected || template == v1alpha1.TemplateFailed:
		return State{string(template), Attention, Bad}
	case meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionStalled) || s.Reason == v1alpha1.ReasonRollbackFailed:
		return State{"Stalled", Attention, Bad}
	case s.Reverting != nil || template == v1alpha1.TemplateReverting:
		return State{"Reverting", Running, Busy}
	case s.Active != nil || template == v1alpha1.TemplateJudging:
		return State{"Judging", Running, Busy}
	case s.Reason == v1alpha1.ReasonPausedByOwner:
		return State{"Paused by owner", Held, Waiting}
	case template == v1alpha1.TemplateRolling:
		return State{"Rolling", Running, Busy}
	case auto.Spec.Suspend:
		return State{"Suspended", Held, Waiting}
	case s.Reason == rollout.ReasonFrozen || s.Reason == v1alpha1.ReasonScheduled:
		return State{s.Reason, Held, Waiting}
	case template == v1alpha1.TemplateWaiting || s.Reason == v1alpha1.ReasonWaiting:
		return State{"Waiting", Held, Waiting}
	case s.Serving == "":
		return State{"Pending", Running, Idle}
	}
	return State{"Serving", AtRest, Good}
}
