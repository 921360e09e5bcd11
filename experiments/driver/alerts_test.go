package driver_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func (w *world) wantAlerts(want string) {
	w.t.Helper()
	var got []string
	for _, alert := range w.stored.Status.Alerts {
		got = append(got, strings.TrimSpace(alert.Name+" "+alert.Reason))
	}
	if strings.Join(got, ", ") != want {
		w.t.Errorf("alerts %q, want %q: %s", got, want, w.stored.Status.Message)
	}
}

func TestAnAlertLastsAsLongAsAPersonIsNeeded(t *testing.T) {
	w := newWorld(t, "analysis: {onFailure: Pause}")
	w.untilWeight(10)
	w.command(v1alpha1.Pause)
	w.run(time.Minute)
	w.wantAlerts("")

	w.metricsErr = errors.New("connection refused")
	w.run(time.Minute)
	w.wantAlerts("GavelCanaryUnjudged MetricsUnavailable")
	if last := w.stored.Status.Timeline[len(w.stored.Status.Timeline)-1]; last.Name != "Blind" || last.Reason != "MetricsUnavailable" ||
		last.Severity != v1alpha1.SeverityError {
		t.Errorf("the last event is %+v", last)
	}
	w.restart()
	w.metricsErr = nil
	w.run(interval)
	w.wantAlerts("")

	w.crash()
	w.run(5 * time.Minute)
	w.wantAlerts("GavelCanaryHarmful Harm")
	w.command(v1alpha1.Abort)
	w.untilReleased()
	w.wantAlerts("")
}

func TestAnAlarmThatGavelNoLongerWatchesEndsWithTheNextRollout(t *testing.T) {
	w := newWorld(t)
	superseded := false
	w.driver.Notifier = silent{}
	w.driver.Superseded = func(context.Context, *v1alpha1.Experiment) bool { return superseded }
	w.leak = 10
	w.crash()
	w.untilReleased()
	w.mustTick()
	w.wantAlerts("GavelTrafficAlarm")
	// It stays away when the later rollout is deleted.
	for _, superseded = range []bool{true, false} {
		w.mustTick()
		w.wantAlerts("")
	}
}

// silent is a notifier with no destination.
type silent struct{}

func (silent) Sync(context.Context, *v1alpha1.Experiment) ([]v1alpha1.Delivery, bool) {
	return nil, false
}
