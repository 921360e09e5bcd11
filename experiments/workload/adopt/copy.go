package adopt

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/emissary"
	"github.com/gavel-judge/gavel/routing/istio"
)

// claiming start the labels by which a tool takes an object for its own, to prune it or to report on it.
var claiming = []string{
	"gavel.dev/", "argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/",
	"applyset.kubernetes.io/", "kapp.k14s.io/", "objectset.rio.cattle.io/",
}

// describing start the annotations of a Service that only say how to reach or scrape it. Any other may make
// a controller act: create a DNS record, a load balancer or a route.
var describing = []string{
	"prometheus.io/", "traefik.ingress.kubernetes.io/service.", "networking.istio.io/", "service.kubernetes.io/topology-",
	"config.linkerd.io/", "konghq.com/protocol", "projectcontour.io/upstream-protocol.", "cloud.google.com/app-protocols",
}

// workloadName would make Istio report the copy's requests as the team's Deployment's.
const workloadName = "service.istio.io/workload-name"

// Copy returns the objects that run a version beside the Deployment: a Deployment with no replicas, and then
// its Services, DestinationRules, Mappings and Ingresses. They get no traffic.
func (s Setup) Copy(version string) []*unstructured.Unstructured {
	objects := []*unstructured.Unstructured{s.copyDeployment(version)}
	if !s.routed() || len(s.services) == 0 {
		return objects
	}
	// The other Services are copied for what scrapes them.
	for i, service := range s.services {
		objects = append(objects, s.copyService(service, version, i))
	}
	name := objects[0].GetName()
	for i, spec := range istio.RuleCopies(s.rules, s.deployment.Namespace, string(s.Spec.Service), name, s.subsets) {
		objects = append(objects, s.object(routing.DestinationRuleKind, version, i, nil, spec))
	}
	for i, mapping := range s.mappings {
		spec := emissary.CopySpec(mapping, name)
		objects = append(objects, s.object(routing.MappingKind, version, i, mapping.GetLabels(), spec))
	}
	for i, original := range s.ingresses {
		ingress := s.object(routing.IngressKind, version, i, original.Labels(), original.Spec(name))
		ingress.SetAnnotations(original.Annotations())
		objects = append(objects, ingress)
	}
	return objects
}

// object returns one of the copy's objects of a kind, with those of the original's labels that claim nothing.
func (s Setup) object(
	kind schema.GroupVersionKind, version string, ordinal int, original labels.Set, spec map[string]any,
) *unstructured.Unstructured {
	name := routing.CopyName(s.deployment.Name, version)
	if ordinal > 0 {
		name = fmt.Sprintf("%s-%d", name, ordinal+1)
	}
	object := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(s.deployment.Namespace)
	object.SetName(name)
	kept := maps.Clone(original)
	maps.DeleteFunc(kept, func(key, _ string) bool { return startsWithAny(key, claiming) })
	object.SetLabels(labels.Merge(kept, labels.Set{v1alpha1.VersionLabel: version}))
	return object
}

func startsWithAny(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func (s Setup) copyLabels(version string) labels.Set {
	copied := labels.Merge(s.relabelled.apply(s.podLabels()), labels.Set{v1alpha1.VersionLabel: version})
	delete(copied, workloadName)
	return copied
}

// copySelector has the version, and the labels that tell the Deployment's pods from those of others.
func (s Setup) copySelector(version string) labels.Set {
	keys := keysOf(s.podLabels(), []selector{newSelector("", s.deployment.Spec.Selector)})
	set := s.copyLabels(version)
	maps.DeleteFunc(set, func(key, _ string) bool { return key != v1alpha1.VersionLabel && !slices.Contains(keys, key) })
	return set
}

func (s Setup) copyDeployment(version string) *unstructured.Unstructured {
	spec, _, _ := unstructured.NestedMap(s.raw.Object, "spec")
	if spec == nil {
		spec = map[string]any{}
	}
	spec["replicas"], spec["selector"] = int64(0), fieldsOf(&metav1.LabelSelector{MatchLabels: s.copySelector(version)})
	delete(spec, "paused")
	_ = unstructured.SetNestedStringMap(spec, s.copyLabels(version), "template", "metadata", "labels") // Find has read it
	pod, _, _ := unstructured.NestedFieldNoCopy(spec, "template", "spec")
	if pod, ok := pod.(map[string]any); ok {
		s.respread(pod["topologySpreadConstraints"], version)
		apart, _, _ := unstructured.NestedFieldNoCopy(pod, "affinity", "podAntiAffinity")
		s.respread(apart, version)
		s.preferOtherNodes(pod, version)
	}
	return s.object(routing.DeploymentKind, version, 0, s.deployment.Labels, spec)
}

// respread makes the terms that keep the team's pods apart keep the copy's apart. Left as they are, they would
// let all of the copy's pods land on one node, and on none that has one of the team's.
func (s Setup) respread(terms any, version string) {
	switch terms := terms.(type) {
	case []any:
		for _, term := range terms {
			s.respread(term, version)
		}
	case map[string]any:
		fields, isTerm := terms["labelSelector"].(map[string]any)
		if !isTerm {
			s.respread(slices.Collect(maps.Values(terms)), version)
			return
		}
		var term metav1.LabelSelector
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &term) // Find has read it
		if selects(&term, s.podLabels()) && !selects(&term, s.copyLabels(version)) {
			terms["labelSelector"] = fieldsOf(s.translate(&term, version))
		}
	}
}

// translate puts the copy in the place of the team's pods in a selector, which may also list others.
func (s Setup) translate(term *metav1.LabelSelector, version string) *metav1.LabelSelector {
	copied := s.copyLabels(version)
	for _, key := range s.relabelled.keys {
		if _, used := term.MatchLabels[key]; used {
			term.MatchLabels[key] = copied[key]
		}
		for _, requirement := range term.MatchExpressions {
			if i := slices.Index(requirement.Values, s.podLabels()[key]); requirement.Key == key && i >= 0 {
				requirement.Values[i] = copied[key]
			}
		}
	}
	if selects(term, copied) {
		return term
	}
	return &metav1.LabelSelector{MatchLabels: s.copySelector(version)}
}

func (s Setup) copyService(original corev1.Service, version string, ordinal int) *unstructured.Unstructured {
	from := original.Spec.DeepCopy()
	spec := corev1.ServiceSpec{
		Type: corev1.ServiceTypeClusterIP, Selector: s.copySelector(version), Ports: from.Ports,
		SessionAffinity: from.SessionAffinity, SessionAffinityConfig: from.SessionAffinityConfig,
		IPFamilies: from.IPFamilies, IPFamilyPolicy: from.IPFamilyPolicy, TrafficDistribution: from.TrafficDistribution,
	}
	for i := range spec.Ports {
		spec.Ports[i].NodePort = 0
	}
	if from.ClusterIP == corev1.ClusterIPNone {
		spec.ClusterIP = corev1.ClusterIPNone
	}
	service := s.object(routing.ServiceKind, version, ordinal, original.Labels, fieldsOf(&spec))
	annotations := maps.Clone(original.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !startsWithAny(key, describing) })
	if len(annotations) > 0 {
		service.SetAnnotations(annotations)
	}
	return service
}

func fieldsOf[T any](typed *T) map[string]any {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // every API type converts
	return fields
}
