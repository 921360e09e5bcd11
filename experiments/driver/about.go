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
	target := t.target
	if target == nil {
		target = spec.NewRun(t.experiment.Spec)
	}
	counted, _ := t.count(ctx, t.Objects, target) // without it, the messages name no image
	shown.About = t.Describe(ctx, &v1alpha1.Experiment{
		ObjectMeta: t.experiment.ObjectMeta, Spec: t.experiment.Spec, Status: *shown,
	}, counted.Deployments)
}
