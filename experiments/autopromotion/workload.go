package autopromotion

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/rollout/release"
	"github.com/gavel-judge/gavel/experiments/workload"
	"github.com/gavel-judge/gavel/routing/cluster"
	"github.com/gavel-judge/gavel/steps"
)

// workloadFinalizer keeps a deleted AutoPromotion until the route is back, the copy gone and the hold lifted.
const workloadFinalizer = "gavel.dev/workload"

// followWorkload is the pass of an AutoPromotion with a workload. It goes on with an invalid spec, to keep the hold.
func (p *pass) followWorkload(ctx context.Context) error {
	var invalid error
	p.settings, invalid = compileWorkload(p.auto.Spec)
	p.followRequests()
	p.followSchedule()
	if p.resting(ctx) {
		p.status.DueSince = nil
		return nil
	}
	if p.status.Workload == nil {
		p.status.Workload = &v1alpha1.WorkloadStatus{}
	}
	before := workload.Decode(p.status.Workload.Checkpoint)
	objects := cluster.NewStore(p.live, p.client)
	if cache, watches := p.Objects.(*cluster.Cache); watches {
		objects = cache.Around(p.auto.Namespace, objects)
	}
	c := &workload.Cluster{
		Live: p.live, Objects: objects, Client: p.client, Routes: p.Objects,
		Policy: &p.policy, Provider: p.Provider,
	}
	wishes, number := p.wishes(before, invalid)
	around := p.surroundings(ctx)
	wishes.Selectors = around.selectors
	checked, restore := ForChecks(p.auto, p.Policies.Current())
	turn, err := c.Decide(ctx, checked, before, wishes, p.now)
	if err != nil {
		return p.cannotSee(err)
	}
	// One that has touched nothing can be deleted without the controller, and without its rights.
	if !wishes.Deleted && (turn.State.Adopted != "" || turn.State.Release != nil) {
		if err := p.patchFinalizers(ctx, controllerutil.AddFinalizer); err != nil {
			return err
		}
	}
	if _, refused := p.refusal(); !wishes.Deleted && (refused || p.status.ObservedGeneration != p.auto.Generation) {
		if err := turn.Check(ctx); err != nil {
			log.FromContext(ctx).Error(err, "the findings are out of date") // no decision needs them
		}
	}
	if r := turn.State.Release; r != nil && r.Experiment == wishes.NextExperiment {
		p.status.Runs = number
	}
	p.takeTurn(ctx, turn)
	p.showTurn(turn, invalid)
	p.prune()
	p.afterStoring(func(ctx context.Context) error { return p.act(ctx, turn, around, restore) })
	return nil
}

// cannotSee shows a failure to read the cluster, unless it is new and may pass.
func (p *pass) cannotSee(err error) error {
	switch since := p.memory.fail(p.auto.UID, err, p.now); {
	case apierrors.IsForbidden(err):
		p.show(stalled("Forbidden", fmt.Errorf("%w; the chart grants this with rbac.workloads", err)))
	case p.now.Sub(since) > failureGrace:
		p.show(stalled("ClusterUnreadable", err))
	default:
		return err
	}
	return nil
}

func (p *pass) patchFinalizers(ctx context.Context, change func(client.Object, string) bool) error {
	before := p.auto.DeepCopy()
	if !change(p.auto, workloadFinalizer) {
		return nil
	}
	return p.client.Patch(ctx, p.auto, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// wishes also returns the number of the next run.
func (p *pass) wishes(state release.State, invalid error) (w release.Wishes, number int64) {
	s := p.auto.Spec
	made, _ := json.Marshal(v1alpha1.AutoPromotionSpec{Workload: s.Workload, Template: s.Template}) // it came from JSON
	sum := sha256.Sum256(made)
	w = release.Wishes{
		Namespace: p.auto.Namespace, Name: p.auto.Name, Deleted: p.auto.DeletionTimestamp != nil,
		Spec: fmt.Sprintf("%x", sum[:8]), LetsFinish: s.OnNewerCandidate == "Wait", Settle: p.settle,
		Forgiven: mayTry(outcomeOf(p.status.Tried, state.Rejection.Version)),
	}
	w.Frozen = p.Policies.Current().Frozen(p.auto.Namespace, ExperimentLabels(p.auto), nil)
	w.NextExperiment, number = p.nextRun()
	switch {
	case invalid != nil:
		w.NotDue = steps.Cause{Reason: v1alpha1.ReasonInvalidSpec, Clause: invalid.Error()}
	case s.Suspend:
		w.NotDue = steps.Cause{Reason: "Suspended", Clause: "no release begins while spec.suspend is set"}
	case p.times != nil && p.status.DueSince == nil:
		w.Scheduled = true
		w.NotDue = steps.Cause{Reason: v1alpha1.ReasonScheduled, Clause: "it will be tried at " + p.status.NextScheduleTime.Format(calendarLayout)}
	}
	// A rollback comes last, so that it wins over a promotion that waited beside it.
	for _, verb := range []v1alpha1.Verb{v1alpha1.Promote, v1alpha1.Rollback} {
		if c, given := p.auto.Unanswered(verb); given {
			command := release.Command{Verb: rollout.Verb(verb), ID: c.ID, Version: c.Version, By: c.By, Note: c.Note}
			w.Commands = append(w.Commands, command)
		}
	}
	return w, number
}

// takeTurn puts into the status what must be stored before the turn's actions.
func (p *pass) takeTurn(ctx context.Context, turn *workload.Turn) {
	w := p.status.Workload
	checkpoint := workload.Encode(turn.State)
	if checkpoint != w.Checkpoint || len(turn.Actions) > 0 {
		p.wakeAt(p.now.Add(conflictPause))
	}
	p.wakeAt(turn.WakeAt)
	w.Checkpoint, p.status.Active = checkpoint, nil
	if r := turn.State.Release; r != nil && r.Stage == release.Judging {
		p.status.Active = &v1alpha1.ActiveRun{Experiment: r.Experiment, Baseline: r.Baseline, Canary: r.Version, Created: r.Created}
	}
	if turn.Status.Template != release.TemplateWaiting {
		p.status.DueSince = nil
	}
	for _, o := range turn.Outcomes {
		remember(p.status, v1alpha1.TriedVersion{Version: o.Version, Outcome: string(o.Result), Experiment: o.Experiment})
	}
	for _, r := range turn.Replies {
		p.reply(v1alpha1.Verb(r.Verb), r.ID, r.Accepted, r.Message)
	}
	for _, e := range turn.Events {
		switch {
		case e.OfDeployment:
			p.afterStoring(func(context.Context) error {
				p.recorder.Eventf(turn.Deployment, p.auto, corev1.EventTypeNormal, e.Name, e.Name, "%s", clip(e.Message))
				return nil
			})
		case e.Next != "":
			p.warn(e.Name, "%s", e.Message)
			p.alert(e.Name, clip(e.Message), e.Next)
		default:
			p.tell(e.Name, "%s", e.Message)
		}
	}
	p.showFindings(ctx, turn)
}

// act does the turn's actions. A lasting failure is shown by the next pass, which does not know of it otherwise.
func (p *pass) act(
	ctx context.Context, turn *workload.Turn, around surroundings, restore func(*v1alpha1.ExperimentSpec),
) error {
	err := turn.Act(ctx, func(name string, spec v1alpha1.ExperimentSpec) *v1alpha1.Experiment {
		restore(&spec)
		return p.newExperiment(name, spec)
	})
	if apierrors.IsConflict(err) {
		return err
	}
	if err != nil {
		p.memory.fail(p.auto.UID, err, p.now)
		return err
	}
	if p.memory.note(p.auto, turn, around, p.quietSince(turn, around)); turn.Done {
		return p.patchFinalizers(ctx, controllerutil.RemoveFinalizer)
	}
	return nil
}
