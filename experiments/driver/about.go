package driver

import (
	"context"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
)

// describe finds what the messages say of the service, with each event up to a run's start. Later ones wait for no read.
func (t *tick) describe(ctx context.Context) {
	stored, shown := &t.experiment.Status, &t.shown.Status
	news := lastSequence(shown.Timeline) > lastSequence(stored.Timeline)
	if t.Describe == nil || !news || stored.Step > 0 && shown.Step > 0 || shown.Phase == v1alpha1.RolledBack {
		return
	}
	about, complete := t.readAbout(ctx)
	shown.About, t.undescribed = about, !complete
}

// describeAgain makes up for a read that has failed, or the rollback's message would name no owner.
// It is for a store that no decision waits for.
func (t *tick) describeAgain(waiting context.Context) {
	if t.Describe == nil || !t.undescribed || t.state.Progress.Phase.Ended() {
		return
	}
	if about, complete := t.readAbout(waiting); complete {
		t.shown.Status.About, t.undescribed = about, false
	}
}

func (t *tick) readAbout(ctx context.Context) (about *v1alpha1.About, complete bool) {
	target := t.target
	if target == nil {
		target = spec.NewRun(t.experiment.Spec)
	}
	counted, _ := t.count(ctx, t.Objects, target) // without it, the messages name no image
	return t.Describe(ctx, &v1alpha1.Experiment{
		ObjectMeta: t.experiment.ObjectMeta, Spec: t.experiment.Spec, Status: t.shown.Status,
	}, counted.Deployments)
}
