package autopromotion

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// maxMessage is what a Kubernetes Event may hold.
const maxMessage = 1000

// state is where an AutoPromotion stands. Like a CronJob, it is ready whether or not a run is under way,
// unless it has a workload: then it is ready when the Deployment's template serves.
type state struct {
	reason, message      string
	stalled, reconciling bool
	// told says that people have heard of the stall already.
	told bool
}

func healthy(reason, format string, args ...any) state {
	return state{reason: reason, message: fmt.Sprintf(format, args...)}
}

func stalled(reason string, err error) state {
	return state{reason: reason, message: strings.TrimSuffix(err.Error(), ".") + ".", stalled: true}
}

// show writes the state into the status, with conditions as kstatus reads them.
func (p *pass) show(s state) {
	s.message = clip(s.message)
	if s.stalled && s.reason != p.status.Reason {
		p.warn(s.reason, "%s", s.message)
	}
	p.status.ObservedGeneration, p.status.Reason, p.status.Message = p.auto.Generation, s.reason, s.message
	holding := v1alpha1.ConditionReady
	if s.stalled {
		holding = v1alpha1.ConditionStalled
	} else if s.reconciling {
		holding = v1alpha1.ConditionReconciling
	}
	v1alpha1.SetConditions(&p.status.Conditions, metav1.Condition{
		Type: holding, Reason: s.reason, Message: s.message,
		ObservedGeneration: p.auto.Generation, LastTransitionTime: metav1.NewTime(p.now),
	})
	if p.showAlerts(s); !s.told {
		p.alertOfStall()
	}
}

func (p *pass) tell(reason, format string, args ...any) {
	p.announce(corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

func (p *pass) warn(reason, format string, args ...any) {
	p.announce(corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

func (p *pass) announce(kind, reason, message string) {
	p.afterStoring(func(ctx context.Context) error {
		p.recorder.Eventf(p.auto, nil, kind, reason, reason, "%s", clip(message))
		log.FromContext(ctx).Info(message, "event", reason)
		return nil
	})
}

func clip(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage], "") + "…"
}
