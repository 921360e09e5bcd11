package autopromotion

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// finished reports whether an Experiment has its outcome and has let go of the route.
func finished(e *v1alpha1.Experiment) bool { return e.Outcome() != "" }

func (p *pass) find(matches func(*v1alpha1.Experiment) bool) *v1alpha1.Experiment {
	for i := range p.experiments {
		if e := &p.experiments[i]; matches(e) {
			return e
		}
	}
	return nil
}

func (p *pass) named(name string) *v1alpha1.Experiment {
	return p.find(func(e *v1alpha1.Experiment) bool { return e.Name == name })
}

func (p *pass) owns(e *v1alpha1.Experiment) bool {
	return metav1.IsControlledBy(e, p.auto) || p.lostItsOwner(e)
}

func (p *pass) ownerReference() metav1.OwnerReference {
	owner := metav1.NewControllerRef(p.auto, v1alpha1.GroupVersion.WithKind("AutoPromotion"))
	owner.BlockOwnerDeletion = nil // it would take a right to the owner's finalizers
	return *owner
}

func (p *pass) sameService(e *v1alpha1.Experiment) bool {
	return e.Spec.Service == p.auto.Spec.Template.Spec.Service
}

// rival names an unfinished Experiment on the same service, other than the active one.
func (p *pass) rival() string {
	other := p.find(func(e *v1alpha1.Experiment) bool {
		active := p.status.Active != nil && p.status.Active.Experiment == e.Name
		return !active && !finished(e) && (p.owns(e) || p.sameService(e))
	})
	if other == nil {
		return ""
	}
	return other.Name
}

// followRun brings status.active up to date with its Experiment, and takes on one that somebody has retried.
func (p *pass) followRun(ctx context.Context) error {
	if p.status.Active == nil {
		// One with no phase has come back from a backup, and may have ended long ago.
		retried := func(e *v1alpha1.Experiment) bool {
			return p.owns(e) && e.Status.Phase != "" && !e.Status.Phase.Ended()
		}
		e := p.find(retried)
		if e == nil {
			return nil
		}
		p.status.Active = &v1alpha1.ActiveRun{Experiment: e.Name}
	}
	run := p.status.Active
	e := p.named(run.Experiment)
	if e == nil && run.Created {
		// The cache may not have it yet.
		e = &v1alpha1.Experiment{}
		if err := p.live.Get(ctx, client.ObjectKey{Namespace: p.auto.Namespace, Name: run.Experiment}, e); apierrors.IsNotFound(err) {
			e = nil
		} else if err != nil {
			return err
		}
	}
	switch {
	case e != nil && p.owns(e):
		run.Created, run.Baseline, run.Canary = true, e.Spec.Baseline.Version, e.Spec.Canary.Version
		run.MissingSince = nil
		reprieve(p.status, run.Baseline, run.Canary)
		if finished(e) {
			p.end(run, e.Outcome(), e.Status.Message)
		}
	case run.MissingSince != nil:
	case run.Created:
		p.end(run, v1alpha1.OutcomeDeleted, "It was deleted.")
	case e != nil || p.auto.Spec.Suspend:
		// Somebody has taken the name, or no longer wants the run.
		p.status.Active, p.status.DueSince = nil, &metav1.Time{Time: p.now}
	}
	return nil
}

// adoptRejection remembers that an Experiment has rolled back a version that counts as untried,
// and reports whether one has.
func (p *pass) adoptRejection(version string) bool {
	e := p.find(func(e *v1alpha1.Experiment) bool {
		canary := e.Spec.Canary.Version
		if run := e.Status.Run; run != nil {
			canary = run.Canary.Version.Version
		}
		return canary == version && e.Status.Phase == v1alpha1.RolledBack && p.sameService(e)
	})
	if e == nil || outcomeOf(p.status.Tried, version) != "" {
		return false
	}
	remember(p.status, v1alpha1.TriedVersion{Version: version, Outcome: string(v1alpha1.RolledBack), Experiment: e.Name})
	p.tell("AlreadyRejected", "%s is not tried, as Experiment %s has rolled it back.", version, e.Name)
	return true
}

func (p *pass) end(run *v1alpha1.ActiveRun, outcome, message string) {
	p.status.Active = nil
	loser := run.Canary
	if outcome == string(v1alpha1.Promoted) {
		loser = run.Baseline
		remember(p.status, v1alpha1.TriedVersion{Version: loser, Outcome: v1alpha1.OutcomeSuperseded, Experiment: run.Experiment})
	}
	remember(p.status, v1alpha1.TriedVersion{Version: run.Canary, Outcome: outcome, Experiment: run.Experiment})
	lost(p.status, loser)
	p.tell(outcome, "Experiment %s has ended. %s", run.Experiment, message)
}

// nextRun returns the first free name, and its number.
func (p *pass) nextRun() (name string, number int64) {
	for number = p.status.Runs; name == "" || p.named(name) != nil; {
		number++
		name = fmt.Sprintf("%s-%d", p.auto.Name, number)
	}
	return name, number
}

// begin only decides on a run. The next pass finds that stored, and creates the Experiment.
func (p *pass) begin(baseline, canary string) *v1alpha1.ActiveRun {
	run := &v1alpha1.ActiveRun{Baseline: baseline, Canary: canary}
	run.Experiment, p.status.Runs = p.nextRun()
	p.status.Active, p.status.DueSince = run, nil
	reprieve(p.status, canary)
	p.tell("Started", "Experiment %s judges %s against %s.", run.Experiment, canary, baseline)
	return run
}

func (p *pass) create(ctx context.Context, run *v1alpha1.ActiveRun) error {
	err := p.client.Create(ctx, p.experiment(run))
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating Experiment %s: %w", run.Experiment, err)
	}
	run.Created = err == nil
	return nil
}

func (p *pass) experiment(run *v1alpha1.ActiveRun) *v1alpha1.Experiment {
	return p.newExperiment(run.Experiment, v1alpha1.ExperimentSpec{
		Baseline: v1alpha1.Version{Version: run.Baseline}, Canary: v1alpha1.Version{Version: run.Canary},
		RolloutSpec: p.auto.Spec.Template.Spec,
	})
}

func (p *pass) newExperiment(name string, spec v1alpha1.ExperimentSpec) *v1alpha1.Experiment {
	template := p.auto.Spec.Template.DeepCopy()
	return &v1alpha1.Experiment{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.auto.Namespace, Name: name,
			Labels: ExperimentLabels(p.auto), Annotations: template.Metadata.Annotations,
			OwnerReferences: []metav1.OwnerReference{p.ownerReference()},
		},
		Spec: *spec.DeepCopy(),
	}
}

// replace aborts the running Experiment. The newer candidate starts like any other, once that has finished and drained.
func (p *pass) replace(run *v1alpha1.ActiveRun, candidate string) {
	e := p.named(run.Experiment)
	if e == nil || e.Status.Phase.Ended() {
		return
	}
	command, _ := v1alpha1.Command{ // it holds only text
		ID:   fmt.Sprintf("replace-%d-%.100s", p.status.Runs, candidate),
		Note: fmt.Sprintf("AutoPromotion %s: %s is newer", p.auto.Name, candidate),
	}.Text()
	if key := v1alpha1.Abort.Annotation(); e.Annotations[key] != command {
		p.annotate(e, func(annotations map[string]string) { annotations[key] = command })
	}
}

// prune deletes the oldest finished Experiments beyond the history limit.
func (p *pass) prune() {
	var old []*v1alpha1.Experiment
	for i := range p.experiments {
		e := &p.experiments[i]
		active := p.status.Active != nil && p.status.Active.Experiment == e.Name
		if !active && p.owns(e) && finished(e) && e.DeletionTimestamp == nil {
			old = append(old, e)
		}
	}
	slices.SortFunc(old, func(a, b *v1alpha1.Experiment) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(padNumbers(a.Name), padNumbers(b.Name)))
	})
	for _, e := range old[:max(0, len(old)-int(ptr.Deref(p.auto.Spec.HistoryLimit, defaultHistoryLimit)))] {
		if len(e.Finalizers) > 0 {
			continue // it still has notifications to send
		}
		p.afterStoring(func(ctx context.Context) error {
			return client.IgnoreNotFound(p.client.Delete(ctx, e.DeepCopy(), client.Preconditions{ResourceVersion: &e.ResourceVersion}))
		})
	}
}
