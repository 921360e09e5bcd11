package autopromotion

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/internal/finding"
)

const calendarLayout = "2006-01-02 15:04 MST"

// pass is one look at one AutoPromotion.
type pass struct {
	*reconciler
	settings
	auto *v1alpha1.AutoPromotion
	// status is what is to be stored, and actions what is to be done after that.
	status  *v1alpha1.AutoPromotionStatus
	actions []func(context.Context) error
	// experiments are all those of the namespace. They belong to the cache, and must not be changed.
	experiments []v1alpha1.Experiment
	// passedOver is a ready, untried version that is no candidate because of its age.
	passedOver string
	now, next  time.Time
	// sending says that some events have yet to reach their destinations.
	sending bool
}

func (p *pass) afterStoring(act func(context.Context) error) { p.actions = append(p.actions, act) }

func (p *pass) wakeAt(t time.Time) {
	if t.After(p.now) && t.Before(p.next) {
		p.next = t
	}
}

func (p *pass) decide(ctx context.Context) error {
	var list v1alpha1.ExperimentList
	if err := p.client.List(ctx, &list, client.InNamespace(p.auto.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	p.experiments = list.Items
	err := p.restore()
	if err != nil {
		p.show(stalled(reasonRecordUnreadable, err))
		return nil
	}
	p.adoptRestored()
	if p.auto.Spec.Workload != nil {
		return p.followWorkload(ctx)
	}
	if err := p.followRun(ctx); err != nil {
		return err
	}
	if p.settings, err = compile(p.auto.Spec); err != nil {
		p.status.NextScheduleTime, p.status.DueSince = nil, nil
		p.show(stalled(v1alpha1.ReasonInvalidSpec, err))
		return nil
	}
	p.followRequests()
	p.followSchedule()
	p.prune()
	p.show(p.step(ctx))
	return nil
}

// followRequests takes up what people have asked for by annotation. Taking it up twice does no harm.
func (p *pass) followRequests() {
	if p.status.ObservedGeneration != p.auto.Generation {
		forgetFailures(p.status)
	}
	version, retry := p.auto.Annotations[v1alpha1.RetryVersionAnnotation]
	_, runNow := p.auto.Annotations[v1alpha1.RunNowAnnotation]
	if retry && outcomeOf(p.status.Tried, version) == "" {
		p.warn("UnknownVersion", "Cannot retry %.253q, which is not in status.tried.", version)
	} else if retry {
		remember(p.status, v1alpha1.TriedVersion{Version: version, Outcome: v1alpha1.OutcomeRetry})
		p.tell("RetryAllowed", "%s may be tried again.", version)
	}
	if runNow {
		forgetFailures(p.status)
		p.status.DueSince = &metav1.Time{Time: p.now}
	}
	if retry || runNow {
		p.annotate(p.auto, func(annotations map[string]string) {
			delete(annotations, v1alpha1.RetryVersionAnnotation)
			delete(annotations, v1alpha1.RunNowAnnotation)
		})
	}
}

func (p *pass) followSchedule() {
	if p.times == nil {
		p.status.NextScheduleTime, p.status.DueSince = nil, nil
		return
	}
	if advance(p.status, *p.times, p.auto.CreationTimestamp.Time, p.now) {
		forgetFailures(p.status)
	}
	p.wakeAt(p.status.NextScheduleTime.Time)
	switch due := p.status.DueSince; {
	case due == nil:
	case p.auto.Spec.Suspend:
		p.status.DueSince = nil
	case p.deadline > 0 && p.now.Sub(due.Time) > p.deadline:
		p.status.DueSince = nil
		next := p.status.NextScheduleTime
		message := fmt.Sprintf("The run of %s could not start within %s, and is skipped.", due.In(next.Location()).Format(calendarLayout), p.auto.Spec.StartingDeadline)
		p.warn("Missed", "%s", message)
		p.alert("Missed", message, "The next is at "+next.Format(calendarLayout)+".")
	}
}

// step does the next thing that the route and the candidates call for, and says where that leaves the AutoPromotion.
func (p *pass) step(ctx context.Context) state {
	if s, busy := p.followRollback(ctx); busy {
		return s
	}
	if run := p.status.Active; run != nil && !run.Created {
		if err := p.create(ctx, run); err != nil {
			return stalled("CreateFailed", err)
		}
	}
	if run := p.status.Active; run != nil && run.MissingSince != nil {
		return p.awaitRestored(ctx, run)
	}
	if other := p.rival(); other != "" && p.status.Active == nil {
		return healthy(v1alpha1.ReasonWaiting, "Waiting for Experiment %s, which is shifting the same service.", other)
	}
	if p.selector == nil && p.status.Active == nil {
		if err := p.pin(ctx); err != nil {
			return stalled(v1alpha1.ReasonPinFailed, err)
		}
	}
	serving, candidate, err := p.survey(ctx)
	if refusal, refused := preflight.Refusal(err); refused && refusal.Severity == finding.Wait {
		return healthy(v1alpha1.ReasonWaiting, "Waiting: %s.", refusal.Message)
	} else if err != nil {
		return stalled(v1alpha1.ReasonVersionsUnclear, err)
	}
	p.alertOfReversal(serving)
	p.status.Serving = serving
	var draining string
	if p.rival() == "" {
		draining, err = p.retire(ctx, serving)
	}
	if candidate == "" {
		p.status.DueSince = nil
	}
	result := p.startOrWait(serving, candidate, draining)
	if err != nil {
		// A loser that cannot be cleared away keeps no run from starting.
		return stalled(v1alpha1.ReasonCleanupFailed, fmt.Errorf("%w. %s", err, result.message))
	}
	return result
}

func (p *pass) startOrWait(serving, candidate, draining string) state {
	due := candidate != "" && !p.auto.Spec.Suspend && (p.times == nil || p.status.DueSince != nil)
	run := p.status.Active
	switch {
	case run != nil && due && p.auto.Spec.OnNewerCandidate == "Replace":
		p.replace(run, candidate)
		return healthy("Replacing", "Experiment %s is ending, and %s follows it.", run.Experiment, candidate)
	case run != nil && due:
		return healthy("Running", "Experiment %s is judging %s against %s; %s waits for it.", run.Experiment, run.Canary, run.Baseline, candidate)
	case run == nil && draining != "":
		return healthy("Draining", "%s serves; %s is being taken out of the route.", serving, draining)
	case run == nil && due:
		run = p.begin(serving, candidate)
	}
	switch {
	case run != nil:
		return healthy("Running", "Experiment %s is judging %s against %s.", run.Experiment, run.Canary, run.Baseline)
	case p.auto.Spec.Suspend:
		return healthy("Suspended", "%s serves, and no run starts while spec.suspend is set.", serving)
	case candidate != "":
		next := p.status.NextScheduleTime.Format(calendarLayout)
		return healthy(v1alpha1.ReasonScheduled, "%s serves, and %s will be tried at %s.", serving, candidate, next)
	case p.passedOver != "":
		return healthy("NoCandidate", "%s serves. %s is ready and untried, but its Deployment was created before that of a serving or tried version; "+
			"give each release a new Deployment.", serving, p.passedOver)
	}
	return healthy("NoCandidate", "%s serves, and no newer version is ready and untried.", serving)
}
