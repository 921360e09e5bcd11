package driver

import (
	"context"
	"slices"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/steps"
)

// alerts returns what needs a person now. A rollback that has worked needs nobody, and nor does a person's own pause.
func (t *tick) alerts(ctx context.Context) (alerts []v1alpha1.Alert) {
	stored := t.experiment.Status.Alerts
	raise := func(name, reason, message string) {
		alert := v1alpha1.NewAlert(name, reason, clip(message))
		// Its first words stand, so that a figure which changes causes no write.
		if at := slices.IndexFunc(stored, func(a v1alpha1.Alert) bool { return a.Name == name && a.Reason == reason }); at >= 0 {
			alert = stored[at]
		}
		alerts = append(alerts, alert)
	}
	state, progress := t.state, t.state.Progress
	if state.Alarm != "" && !t.outlived(ctx) {
		raise(v1alpha1.AlertTraffic, "", state.Alarm)
	}
	if state.Blind.Told {
		raise(v1alpha1.AlertCanaryUnjudged, state.Blind.Reason, state.Blind.Message)
	}
	switch {
	case progress.Phase != steps.Paused || !progress.Suspended || progress.Reason == rollout.ReasonPaused:
	case state.Harmful && !progress.Withdrawn():
		raise(v1alpha1.AlertCanaryHarmful, progress.Reason, progress.Message)
	default:
		raise(v1alpha1.AlertNeedsAPerson, progress.Reason, progress.Message)
	}
	return alerts
}

// outlived reports whether an alarm that Gavel no longer watches has lost its meaning.
func (t *tick) outlived(ctx context.Context) bool {
	e := t.experiment
	switch {
	case !t.state.Released():
		return false
	case e.DeletionTimestamp != nil, e.Outcome() != "" && len(e.Status.Alerts) == 0:
		return true
	}
	return t.Superseded != nil && t.Superseded(ctx, e)
}
