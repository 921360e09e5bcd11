package notify

import (
	"cmp"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/commandline"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/steps"
)

// DefaultRunbook is where Gavel's runbook is read, unless an operator keeps a copy.
const DefaultRunbook = "https://github.com/gavel-judge/gavel/blob/main/docs/runbook.md"

// entryFor names the runbook's entry for an event or a page. Progress has none.
func entryFor(event v1alpha1.Event) string {
	switch name := steps.EventName(event.Name); {
	case event.Severity == v1alpha1.SeverityInfo && name != steps.EventWaiting:
		return ""
	case name == steps.EventStalled, name == steps.EventWaiting, name == steps.EventPaused, name == steps.EventWithdrawn:
		return cmp.Or(event.Reason, event.Name)
	}
	return event.Name
}

// commandFor gives the command that a reader most likely runs next.
func commandFor(event v1alpha1.Event, exp *v1alpha1.Experiment) string {
	verb := commandline.Status
	switch name := steps.EventName(event.Name); {
	case exp.Kind == autoPromotionKind:
	case event.Reason == ReasonCutOff && name != rollout.EventRecovered:
		return "kubectl get --raw '/readyz?verbose'"
	case name == steps.EventHarmed, name == v1alpha1.AlertCanaryHarmful:
		verb = v1alpha1.Abort
	case name == steps.EventRolledBack:
		verb = commandline.Report
	case name == steps.EventFailed:
		verb = v1alpha1.Retry
	case event.Reason == rollout.ReasonAwaitingApproval:
		verb = v1alpha1.Approve
	case event.Phase == v1alpha1.Paused && (name == steps.EventPaused || name == steps.EventWithdrawn):
		verb = v1alpha1.Resume
	}
	return targetOf(exp).Command(verb, "")
}

// targetOf names the run itself, since a message may be read after the next. Only its owner can make a release's copy again.
func targetOf(exp *v1alpha1.Experiment) commandline.Target {
	target := commandline.TargetOf(exp)
	if exp.Spec.Release == nil {
		target.Owner = ""
	}
	return target
}
