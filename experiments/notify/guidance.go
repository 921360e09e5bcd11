package notify

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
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
	verb := "status"
	switch name := steps.EventName(event.Name); {
	case exp.Kind == autoPromotionKind:
	case event.Reason == ReasonCutOff && name != rollout.EventRecovered:
		return "kubectl get --raw '/readyz?verbose'"
	case name == steps.EventHarmed, name == v1alpha1.AlertCanaryHarmful:
		verb = "abort"
	case name == steps.EventRolledBack:
		verb = "report"
	case name == steps.EventFailed:
		verb = "retry"
	case event.Reason == rollout.ReasonAwaitingApproval:
		verb = "approve"
	case event.Phase == v1alpha1.Paused && (name == steps.EventPaused || name == steps.EventWithdrawn):
		verb = "resume"
	}
	return command(verb, exp)
}

func command(verb string, exp *v1alpha1.Experiment) string {
	name := exp.Name
	if verb == "retry" && exp.Spec.Release != nil {
		name = cmp.Or(exp.Labels[v1alpha1.AutoPromotionLabel], name) // only that can make the copy again
	}
	return fmt.Sprintf("gavel %s %s -n %s", verb, name, exp.Namespace)
}

var bareCommand = regexp.MustCompile("`gavel (status|approve|pause|resume|promote|abort|retry|rollback)`")

// completed gives each command in a sentence its name and namespace.
func completed(text string, exp *v1alpha1.Experiment) string {
	return bareCommand.ReplaceAllStringFunc(text, func(bare string) string {
		return "`" + command(bareCommand.FindStringSubmatch(bare)[1], exp) + "`"
	})
}
