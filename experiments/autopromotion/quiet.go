package autopromotion

import (
	"context"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout/release"
	"github.com/gavel-judge/gavel/experiments/workload"
)

// A workload's turn reads the API server several times, and a fleet has thousands that only wait: at rest, for
// their Experiment, or with a rejected template. Those get a turn when something changes, and are hardly polled.

// longestPolls is the longest time between two passes, as a multiple of Options.Poll.
const longestPolls = 60

// quietSince returns when the release began, if it has nothing to do until something changes.
func (p *pass) quietSince(turn *workload.Turn, around surroundings) time.Time {
	_, refused := p.refusal()
	judged := turn.Status.Template == release.TemplateJudging && around.changed != nil
	rejected := turn.Status.Template == release.TemplateRejected && turn.State.Release == nil
	e := p.named(p.status.Workload.Experiment)
	if e != nil && (judged || rejected) && !refused && len(turn.Actions) == 0 {
		return e.CreationTimestamp.Time
	}
	return time.Time{}
}

// waitsOnlyForChanges holds for a workload at rest that has no schedule, and nothing left to send.
func (p *pass) waitsOnlyForChanges() bool {
	last := p.memory.get(p.auto.UID)
	return last.atRest && last.autoVersion == p.auto.ResourceVersion && !p.sending && p.times == nil
}

// pause is how long the next pass can wait, if nothing changes.
func (p *pass) pause() time.Duration {
	switch last := p.memory.get(p.auto.UID); {
	case p.sending || last.autoVersion != p.auto.ResourceVersion:
	case last.atRest:
		return longestPolls * p.Poll
	case !last.quietSince.IsZero():
		// No watch shows that the serving pods have lost a ConfigMap. Mostly the upgrade that began the release deletes it.
		return max(p.Poll, wait.Jitter(2*p.now.Sub(last.quietSince), 0.5))
	}
	return p.Poll
}

// concernsOwner passes over the writes in which a release's Experiment only stores its evidence.
func concernsOwner(update event.UpdateEvent) bool {
	before, after := update.ObjectOld.(*v1alpha1.Experiment), update.ObjectNew.(*v1alpha1.Experiment)
	if after.Spec.Release == nil || after.Status.Phase.Ended() {
		return true
	}
	seen := func(e *v1alpha1.Experiment) v1alpha1.Experiment {
		s, meta := e.Status, e.ObjectMeta
		meta.ResourceVersion, meta.ManagedFields = "", nil
		return v1alpha1.Experiment{ObjectMeta: meta, Status: v1alpha1.ExperimentStatus{
			Phase: s.Phase, Step: s.Step, Reason: s.Reason, Pods: s.Pods, Commands: s.Commands,
		}}
	}
	return !reflect.DeepEqual(seen(before), seen(after))
}

// startSweeping polls, from memory, for the changes that bring no event.
func (r *reconciler) startSweeping(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	var unprobed map[string]bool
	go wait.UntilWithContext(ctx, func(context.Context) {
		var due []client.ObjectKey
		due, unprobed = r.sweep(unprobed)
		for _, key := range due {
			queue.Add(reconcile.Request{NamespacedName: key})
		}
	}, r.Poll)
	return nil
}

// sweep returns the AutoPromotions that need a turn, and the namespaces whose admission policy is to be probed.
// One turn probes for its whole namespace. If it has not succeeded by the next sweep, all get one.
func (r *reconciler) sweep(failed map[string]bool) (due []client.ObjectKey, unprobed map[string]bool) {
	now, unprobed := r.Calendar.Now(), map[string]bool{}
	for _, last := range r.memory.all() {
		namespace := last.deployment.Namespace
		needed := last.around.changed != nil && last.around.changed()
		if last.atRest {
			pauses, known := r.policy.Known(namespace, now)
			if needed = pauses == last.paused; !known {
				needed, unprobed[namespace] = failed[namespace] || !unprobed[namespace], true
			}
		}
		if needed {
			due = append(due, client.ObjectKey{Namespace: namespace, Name: last.name})
		}
	}
	return due, unprobed
}
