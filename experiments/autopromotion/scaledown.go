package autopromotion

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/inbound"
)

// scaleDown scales a version to zero, unless a route leads to it,
// or it may yet be needed in place of a serving one that is not ready.
func (p *pass) scaleDown(ctx context.Context, serving, version string) (done bool, err error) {
	releases, err := p.releases(ctx)
	if err != nil {
		return false, err
	}
	running, winner := deployedAs(releases, version).running, deployedAs(releases, serving)
	if len(running) > 0 && outcomeOf(p.status.Tried, version) == v1alpha1.OutcomeSuperseded && !winner.ready {
		return false, nil
	}
	if running, err = p.withoutBystanders(ctx, running); err != nil {
		return false, err
	}
	if route, err := p.routeTo(ctx, running, winner.running); err != nil {
		return false, err
	} else if route != "" {
		return false, fmt.Errorf("its pods stay, as %s still leads to them; point that at %s", route, serving)
	}
	if p.noteSizes(version, running) {
		return false, nil
	}
	for _, d := range running {
		if err := p.scale(ctx, d.Name, 0); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("scaling Deployment %s to zero: %w", d.Name, err)
		}
		p.tell("ScaledDown", "Scaled Deployment %s to zero, as %s has no traffic.", d.Name, version)
	}
	return true, nil
}

// routeTo names a route that leads to some Deployments' pods, and to none that are ready among those that stay.
func (p *pass) routeTo(ctx context.Context, leaving, staying []appsv1.Deployment) (string, error) {
	for _, d := range leaving {
		leads, err := inbound.To(ctx, p.Objects, p.auto.Namespace, d.Spec.Template.Labels)
		if err != nil {
			return "", fmt.Errorf("its pods stay, as Gavel cannot tell whether a route leads to them: %w", err)
		}
		for _, lead := range leads {
			if !slices.ContainsFunc(staying, func(other appsv1.Deployment) bool {
				return isReady(other) && lead.Pods.Matches(labels.Set(other.Spec.Template.Labels))
			}) {
				return lead.Route, nil
			}
		}
	}
	return "", nil
}

// withoutBystanders leaves out the Deployments that only share their labels with those behind the Service,
// such as a cache or a queue's worker. The route says nothing of whether they are idle.
func (p *pass) withoutBystanders(ctx context.Context, deployments []appsv1.Deployment) ([]appsv1.Deployment, error) {
	if len(deployments) < 2 {
		return deployments, nil
	}
	service, err := p.Objects.Get(ctx, routing.ServiceKind, p.auto.Namespace, string(p.auto.Spec.Template.Spec.Service))
	if err != nil {
		return deployments, client.IgnoreNotFound(err)
	}
	selector, _, _ := unstructured.NestedStringMap(service.Object, "spec", "selector")
	delete(selector, p.versionLabel())
	behind := slices.DeleteFunc(slices.Clone(deployments), func(d appsv1.Deployment) bool {
		return !labels.SelectorFromSet(selector).Matches(labels.Set(d.Spec.Template.Labels))
	})
	if len(behind) == 0 {
		return deployments, nil // the version has a Service of its own
	}
	return behind, nil
}
