package statusview

import (
	"cmp"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/commandline"
	"github.com/gavel-judge/gavel/experiments/rollout"
)

// Action is a whole command that a person may want to run next.
type Action struct{ Command, Purpose string }

func findController(t commandline.Target) []Action {
	words := append(strings.Fields("kubectl get pods -A -l app.kubernetes.io/name=gavel"), t.Flags...)
	return []Action{{commandline.Join(words...), "Find the controller"}}
}

// Actions lists the commands that an Experiment in a state takes, with the likeliest first.
func Actions(e *v1alpha1.Experiment, state State, flags ...string) []Action {
	t, s := commandline.TargetOf(e, flags...), &e.Status
	_, canary := e.Versions()
	abort := Action{t.Command(v1alpha1.Abort, ""), "Take the canary's traffic away"}
	var promote []Action
	if s.Step > 0 && !s.Frozen {
		promote = []Action{{t.Command(v1alpha1.Promote, canary), "Give it all the traffic, unjudged"}}
	}
	switch {
	case !e.DeletionTimestamp.IsZero() && state != Unattended:
		return nil
	case state == Unattended:
		return findController(t)
	case s.Phase == v1alpha1.Promoted:
		return []Action{{t.Command(v1alpha1.Rollback, canary), "Put the previous version back"}}
	case s.Alarm || s.Phase == v1alpha1.RolledBack && unsettled(s):
		return []Action{abort}
	case s.Phase.Ended():
		return []Action{{t.Command(v1alpha1.Retry, canary), "Start again, once the cause is mended"}}
	case state == harmed:
		return append([]Action{abort}, promote...)
	case s.Reason == rollout.ReasonAwaitingApproval:
		return []Action{{t.Command(v1alpha1.Approve, canary), "Let it take the next step"}, abort}
	case s.Phase == v1alpha1.Paused:
		return append([]Action{{t.Command(v1alpha1.Resume, canary), "End the pause"}, abort}, promote...)
	}
	return []Action{abort, {t.Command(v1alpha1.Pause, ""), "Keep its traffic from rising"}}
}

// AutoActions is the same for an AutoPromotion, whose latest Experiment may be nil.
func AutoActions(auto *v1alpha1.AutoPromotion, latest *v1alpha1.Experiment, state State, flags ...string) []Action {
	t, s := commandline.Target{Namespace: auto.Namespace, Name: auto.Name, Flags: flags}, &auto.Status
	w := cmp.Or(s.Workload, &v1alpha1.WorkloadStatus{})
	switch {
	case state == Unattended:
		return findController(t)
	case latest != nil && (unsettled(&latest.Status) || latest.Status.Alarm):
		return Actions(latest, state, flags...)
	case w.State == v1alpha1.TemplateRejected || w.State == v1alpha1.TemplateFailed:
		return []Action{
			{t.Command(v1alpha1.Retry, w.Version), "Judge the template again"},
			{t.Command(v1alpha1.Promote, w.Version), "Let it roll, unjudged"},
		}
	case w.Previous != "" && (w.State == v1alpha1.TemplateServing || w.State == v1alpha1.TemplateRolling):
		return []Action{{t.Command(v1alpha1.Rollback, w.Version), "Put " + ImagesOf(auto, latest).Explain(w.Previous) + " back"}}
	case s.Workload == nil && latest != nil && s.Reverting == nil:
		return Actions(latest, state, flags...)
	}
	return nil
}
