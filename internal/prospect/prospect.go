// Package prospect looks ahead at a rollout: an Experiment as it is written, or the one that an AutoPromotion would
// make next. It checks that, forecasts it, and fits an AutoPromotion to a service. It changes nothing.
package prospect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/autopromotion"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/experiments/workload"
	"github.com/gavel-judge/gavel/experiments/workload/adopt"
	"github.com/gavel-judge/gavel/internal/files/offline"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/routing"
)

// Prospect is an Experiment with the objects that it would work on.
type Prospect struct {
	Experiment *v1alpha1.Experiment
	Rules      *spec.Rules
	// Objects include a workload's copy, as Gavel would create it.
	Objects routing.Reader
	// Findings are about the AutoPromotion.
	Findings []finding.Finding
	// Policy is set by Under, if a policy covers the rollout.
	Policy *v1alpha1.AppliedPolicy
	// Alone says that an AutoPromotion has no candidate, so that the Experiment has only its baseline.
	Alone bool
}

// Refused is the error for an AutoPromotion that could make no Experiment. At least one of its findings says why.
type Refused []finding.Finding

func (r Refused) Error() string {
	wait, _ := finding.First(r, finding.Wait)
	refusal, _ := finding.First(r, finding.Error)
	return cmp.Or(refusal.Message, wait.Message)
}

func refused(code string, err error) Refused {
	f := finding.Finding{Code: code, Severity: finding.Error, Message: err.Error()}
	errors.As(err, &f)
	return Refused{f}
}

// Unbound returns an AutoPromotion's template as an Experiment with no versions, which is enough to judge by.
func Unbound(auto *v1alpha1.AutoPromotion) (Prospect, error) {
	e := &v1alpha1.Experiment{Spec: v1alpha1.ExperimentSpec{RolloutSpec: auto.Spec.Template.Spec}}
	e.Namespace, e.Name, e.Labels = auto.Namespace, auto.Name, autopromotion.ExperimentLabels(auto)
	router, err := wire.Choose(e.Spec.Routing)
	if err != nil {
		router.Description = wire.Routers[0] // a workload's route has yet to be found
	}
	rules, err := spec.CompileUnrouted(e.Spec.RolloutSpec, router.Preset)
	if err != nil {
		return Prospect{}, refused("InvalidSpec", fmt.Errorf("spec.template.%w", err))
	}
	return Prospect{Experiment: e, Rules: rules, Alone: true}, nil
}

// Of returns the Experiment that an AutoPromotion would make of what is deployed now.
func Of(ctx context.Context, objects routing.Reader, auto *v1alpha1.AutoPromotion) (Prospect, error) {
	p, err := Unbound(auto)
	if p.Objects = objects; err != nil {
		return p, err
	}
	if auto.Spec.Workload != nil {
		err = p.copyWorkload(ctx, auto)
	} else {
		err = p.findCandidate(ctx, auto)
	}
	if err != nil || p.Alone {
		return p, err
	}
	if p.Rules, err = spec.Compile(p.Experiment.Spec); err != nil {
		return p, append(refused("InvalidSpec", fmt.Errorf("spec.template.%w", err)), p.Findings...)
	}
	return p, nil
}

func (p *Prospect) findCandidate(ctx context.Context, auto *v1alpha1.AutoPromotion) error {
	serving, candidate, err := autopromotion.Next(ctx, wire.Router, p.Objects, auto)
	if unread := apierrors.APIStatus(nil); errors.As(err, &unread) || errors.As(err, new(*url.Error)) {
		return err
	} else if err != nil {
		return refused("VersionsUnclear", err)
	}
	p.Experiment.Spec.Baseline.Version, p.Experiment.Spec.Canary.Version, p.Alone = serving, candidate, candidate == ""
	return nil
}

func (p *Prospect) copyWorkload(ctx context.Context, auto *v1alpha1.AutoPromotion) error {
	name := string(auto.Spec.Workload.Deployment)
	deployment, err := p.Objects.Get(ctx, routing.DeploymentKind, auto.Namespace, name)
	if apierrors.IsNotFound(err) || errors.Is(err, routing.ErrNotCovered) {
		return refused("DeploymentMissing",
			fmt.Errorf("there is no Deployment %s in namespace %s", name, auto.Namespace))
	} else if err != nil {
		return err
	}
	setup, err := adopt.Find(ctx, p.Objects, deployment, auto.Spec.Template.Spec)
	if err != nil {
		return err
	}
	_, refuses := finding.First(setup.Findings, finding.Error)
	if _, waits := finding.First(setup.Findings, finding.Wait); refuses || waits {
		return Refused(setup.Findings)
	}
	// The two sides are told apart by their Deployments, so the pods that serve need no name of a template.
	version := workload.VersionOf(deployment)
	p.Experiment.Spec, p.Findings, p.Alone = setup.Experiment(name, version), setup.Findings, false
	p.Experiment.Spec.Release = &v1alpha1.Release{ProgressDeadline: auto.Spec.Workload.ProgressDeadline}
	p.Objects, err = offline.With(ctx, p.Objects, setup.Copy(version))
	return err
}
