package autopromotion

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/notify/about"
)

const (
	// maxTimeline trades the history that the status shows against its size.
	maxTimeline = 16
	// stallAlertDelay keeps a set-up that is half applied, or a route in the middle of an edit, out of the chat.
	stallAlertDelay   = 5 * time.Minute
	eventStalled      = "Stalled"
	reasonRollStalled = "RollStalled"
)

// alert tells the template's destinations of what no Experiment does, such as a run that does not happen.
func (p *pass) alert(name, message, next string) {
	timeline := p.status.Timeline
	event := v1alpha1.Event{
		Sequence: 1, Time: metav1.NewTime(p.now), Name: name, Severity: v1alpha1.SeverityWarning, Phase: v1alpha1.Pending, Message: message, Next: next,
	}
	switch name {
	case eventStalled:
		event.Reason = p.status.Reason
	case reasonRollStalled:
		event.Severity = v1alpha1.SeverityError
	}
	if len(timeline) > 0 {
		event.Sequence += timeline[len(timeline)-1].Sequence
	}
	p.status.Timeline = append(timeline[max(0, len(timeline)-maxTimeline+1):], event)
}

// alertOfReversal alerts when the route has gone back behind a promotion. A GitOps tool does that unasked,
// and the last that people heard was that the version had been promoted.
func (p *pass) alertOfReversal(serving string) {
	former := p.status.Serving
	if p.status.Active != nil || outcomeOf(p.status.Tried, former) != string(v1alpha1.Promoted) || outcomeOf(p.status.Tried, serving) != v1alpha1.OutcomeSuperseded {
		return
	}
	message := fmt.Sprintf("Somebody has changed the route: %s serves again, in place of %s, which was promoted.", serving, former)
	p.warn("Reverted", "%s", message)
	p.alert("Reverted", message, fmt.Sprintf("Gavel leaves it so. To promote %[1]s again, set the annotation %[2]s=%[1]s.", former, v1alpha1.RetryVersionAnnotation))
}

// alertOfStall alerts once for each stall that lasts.
func (p *pass) alertOfStall() {
	stall := meta.FindStatusCondition(p.status.Conditions, v1alpha1.ConditionStalled)
	if stall == nil || p.now.Sub(stall.LastTransitionTime.Time) < stallAlertDelay {
		return
	}
	told := slices.ContainsFunc(p.status.Timeline, func(e v1alpha1.Event) bool {
		return e.Name == eventStalled && stall.LastTransitionTime.Before(&e.Time)
	})
	if !told {
		p.alert(eventStalled, "AutoPromotion "+p.auto.Name+" is stalled: "+stall.Message, "Gavel keeps looking, and goes on by itself once this is mended.")
	}
}

// showAlerts keeps in the status what needs a person. A rejected template does not: the one before it serves.
func (p *pass) showAlerts(s state) {
	stall, name := meta.FindStatusCondition(p.status.Conditions, v1alpha1.ConditionStalled), v1alpha1.AlertStalled
	switch {
	case stall == nil:
		p.status.Alerts = nil
		return
	case s.reason == reasonRollStalled, s.reason == v1alpha1.ReasonCleanupFailed && p.auto.Spec.Workload != nil:
		name = v1alpha1.AlertReleaseStuck
	case len(p.status.Alerts) > 0 && slices.Contains([]string{"ClusterUnreadable", "Forbidden", "WriteFailed"}, s.reason):
		return // these hide how the release stands
	case s.told || p.now.Sub(stall.LastTransitionTime.Time) < stallAlertDelay:
		p.status.Alerts = nil
		return
	}
	if alerts := p.status.Alerts; len(alerts) == 0 || alerts[0].Name != name || alerts[0].Reason != s.reason {
		p.status.Alerts = []v1alpha1.Alert{v1alpha1.NewAlert(name, s.reason, s.message)}
	}
}

// describe finds what the messages say of the service, when there is a new one to send.
func (p *pass) describe(ctx context.Context) {
	stored := p.auto.Status
	newAlert := len(p.status.Alerts) > 0 && !slices.Equal(p.status.Alerts, stored.Alerts)
	if newAlert || !equality.Semantic.DeepEqual(p.status.Timeline, stored.Timeline) {
		p.status.About = about.Reader{Cluster: p.live}.AutoPromotion(ctx, p.auto)
	}
}
