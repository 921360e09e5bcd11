package adopt

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/inbound"
	"github.com/gavel-judge/gavel/routing/istio"
)

type podTemplate = corev1.PodTemplateSpec

// servingTemplates returns those of the pods that run now, whose labels and ports a held template may have changed.
func (s *survey) servingTemplates(ctx context.Context) (serving []podTemplate) {
	for _, object := range s.list(ctx, replicaSetKind) {
		if !metav1.IsControlledBy(&object, &s.deployment) {
			continue
		}
		if set := decode[appsv1.ReplicaSet](s, &object); set.Spec.Replicas == nil || *set.Spec.Replicas > 0 {
			serving = append(serving, set.Spec.Template)
		}
	}
	return serving
}

// findServices notes the Services that select the template's pods, and returns those that select only the serving ones.
func (s *survey) findServices(ctx context.Context, serving []podTemplate) (outdated []corev1.Service) {
	s.allServices = s.list(ctx, routing.ServiceKind)
	for _, object := range s.allServices {
		switch service := decode[corev1.Service](s, &object); {
		case service.Spec.Type == corev1.ServiceTypeExternalName:
		case picks(service.Spec.Selector, s.podLabels()):
			s.services = append(s.services, service)
		case slices.ContainsFunc(serving, func(pod podTemplate) bool { return picks(service.Spec.Selector, pod.Labels) }):
			outdated = append(outdated, service)
		}
	}
	return outdated
}

// selectorOf returns the labels that a way asks of pods. It is empty for a Service that does not select the template's.
func (s *survey) selectorOf(way inbound.Way) labels.Set {
	i := slices.IndexFunc(s.services, named(way.Service))
	if i < 0 {
		return nil
	}
	subset := istio.SubsetLabels(s.rules, s.deployment.Namespace, way.Service, way.Subset)
	return labels.Merge(s.services[i].Spec.Selector, subset)
}

// checkSelectorsLast refuses a Service or a subset that selects a label or a port's name which the template changes.
// It has no pods before the Deployment has rolled, or none after.
func (s *survey) checkSelectorsLast(ways []inbound.Way, outdated []corev1.Service, serving []podTemplate) bool {
	const (
		cure  = "select only labels and ports that every version has"
		later = "%s selects a %s that the new template changes, so a promotion would leave it no pods; " + cure
		now   = "%s selects a %s that only the new template has, so it has no pods while that is held; " +
			cure + ", or let the template roll with gavel promote"
	)
	lasts := len(outdated) == 0
	for _, service := range outdated {
		s.refuse(codeSelectorOutdated, later, "Service "+service.Name, "label")
	}
	ways = keep(ways, func(way inbound.Way) bool { return len(s.selectorOf(way)) > 0 })
	routed, served, waiting := len(ways) > 0, len(outdated) > 0, false
	for _, service := range s.services {
		if !routed && !forMetrics(service) {
			ways = append(ways, inbound.Way{Service: service.Name})
		}
	}
	for _, way := range ways {
		name, selector := "Service "+way.Service, s.selectorOf(way)
		if way.Subset != "" {
			name = "subset " + way.Subset + " of " + name
		}
		service, what := s.services[slices.IndexFunc(s.services, named(way.Service))], "label"
		picked := func(pod podTemplate) bool { return picks(selector, pod.Labels) }
		reached := func(pod podTemplate) bool { return picked(pod) && hasEndpoint(service, pod.Spec) }
		if i := slices.IndexFunc(serving, picked); i >= 0 && picked(s.deployment.Spec.Template) {
			what = "named port"
			s.checkPortMoved(service, serving[i].Spec)
		}
		serves := slices.ContainsFunc(serving, reached)
		switch served = served || serves; {
		case len(serving) == 0 || serves == reached(s.deployment.Spec.Template):
		case serves:
			lasts = false
			s.refuse(codeSelectorOutdated, later, name, what)
		default:
			lasts, waiting = false, true
			s.refuse(codeSelectorOutdated, now, name, what)
		}
	}
	s.Unreached = routed && waiting && !served
	return lasts
}

// chooseService settles on the Service that callers address: the one to which routes lead, or else the likeliest.
func (s *survey) chooseService(ways []inbound.Way) bool {
	candidates := s.services
	if given := string(s.Spec.Service); given != "" {
		if candidates = keep(candidates, named(given)); len(candidates) == 0 {
			s.refuse(codeServiceMissing, "no Service %s selects the pods of Deployment %s; correct template.spec.service",
				given, s.deployment.Name)
			return false
		}
	}
	routed := func(service corev1.Service) bool {
		return slices.ContainsFunc(ways, func(way inbound.Way) bool { return way.Service == service.Name })
	}
	if len(ways) > 0 && s.Spec.Service == "" {
		candidates = keep(candidates, routed)
	} else {
		for _, likelier := range []func(corev1.Service) bool{
			func(service corev1.Service) bool { return !forMetrics(service) },
			func(service corev1.Service) bool { return service.Spec.ClusterIP != corev1.ClusterIPNone },
			named(s.deployment.Name),
		} {
			if left := keep(candidates, likelier); len(left) > 0 {
				candidates = left
			}
		}
	}
	if len(candidates) > 1 {
		var names []string
		for _, service := range candidates {
			names = append(names, service.Name)
		}
		s.refuse(codeAmbiguousService, "Services %s select the pods of Deployment %s; name one in template.spec.service",
			series(names), s.deployment.Name)
		return false
	}
	if len(candidates) == 1 {
		s.Spec.Service = v1alpha1.Name(candidates[0].Name)
		s.services = append(candidates, slices.DeleteFunc(s.services, named(candidates[0].Name))...)
	}
	return true
}

func named(name string) func(corev1.Service) bool {
	return func(service corev1.Service) bool { return service.Name == name }
}

// checkShared reports other Deployments behind the same destinations, whose share the copy takes too.
func (s *survey) checkShared(ctx context.Context, ways []inbound.Way) {
	var others []string
	for _, object := range s.list(ctx, routing.DeploymentKind) {
		if object.GetName() == s.deployment.Name {
			continue
		}
		pod := decode[metav1.ObjectMeta](s, &object, "spec", "template", "metadata").Labels
		if slices.ContainsFunc(ways, func(way inbound.Way) bool { return picks(s.selectorOf(way), pod) }) {
			others = append(others, nameOf(&object))
		}
	}
	if len(others) > 0 {
		s.warn(codeServiceShared, "Service %s also selects the pods of %s, so the copy takes a share of their requests "+
			"and is not sized for it; give each Deployment a Service of its own", s.Spec.Service, series(others))
	}
}
