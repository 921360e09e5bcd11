package adopt

import (
	"context"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/istio"
)

// selector is how some object selects pods.
type selector struct {
	owner string
	labels.Selector
}

func newSelector(owner string, from *metav1.LabelSelector) selector {
	parsed, err := metav1.LabelSelectorAsSelector(from)
	if err != nil {
		parsed = labels.Nothing()
	}
	return selector{owner, parsed}
}

func selectorOfSet(owner string, set labels.Set) selector {
	if len(set) == 0 {
		return selector{owner, labels.Nothing()}
	}
	return selector{owner, set.AsSelectorPreValidated()}
}

func matching(selectors []selector, pod labels.Set) []selector {
	return keep(selectors, func(s selector) bool { return s.Matches(pod) })
}

// missing returns the owners of the selectors that do not select a pod.
func missing(selectors []selector, pod labels.Set) (owners []string) {
	for _, s := range selectors {
		if !s.Matches(pod) {
			owners = append(owners, s.owner)
		}
	}
	return owners
}

// claimants returns the selectors that should not select the copy's pods. An autoscaler uses the Deployment's.
func (s *survey) claimants(ctx context.Context) []selector {
	found := []selector{newSelector(nameOf(s.raw), s.deployment.Spec.Selector)}
	for _, object := range s.allServices {
		found = append(found, selectorOfSet(nameOf(&object), decode[corev1.ServiceSpec](s, &object, "spec").Selector))
	}
	for _, object := range s.list(ctx, budgetKind) {
		spec := decode[policyv1.PodDisruptionBudgetSpec](s, &object, "spec")
		found = append(found, newSelector(nameOf(&object), spec.Selector))
	}
	return found
}

// istioPolicies are the kinds that select workloads, each with the path to its labels.
var istioPolicies = []struct {
	kind schema.GroupVersionKind
	path []string
	// meshWide says that one in Istio's root namespace selects the workloads of every other.
	meshWide bool
}{
	{authorizationKind, []string{"spec", "selector", "matchLabels"}, true},
	{authenticationKind, []string{"spec", "selector", "matchLabels"}, true},
	{authorizationKind.GroupVersion().WithKind("PeerAuthentication"), []string{"spec", "selector", "matchLabels"}, false},
	{routing.VirtualServiceKind.GroupVersion().WithKind("Sidecar"), []string{"spec", "workloadSelector", "labels"}, false},
	{routing.DestinationRuleKind, []string{"spec", "workloadSelector", "matchLabels"}, false},
}

// policies returns the selectors by which network and authorization policies cover the team's pods.
func (s *survey) policies(ctx context.Context) (found []selector) {
	for _, object := range append(s.list(ctx, networkPolicyKind), s.listForeign(ctx, networkPolicyKind, "")...) {
		found = append(found, s.networkPolicy(&object)...)
	}
	for _, policy := range istioPolicies {
		objects := s.list(ctx, policy.kind)
		if policy.meshWide {
			objects = append(objects, s.listForeign(ctx, policy.kind, istio.RootNamespace)...)
		}
		for _, object := range objects {
			set, _, _ := unstructured.NestedStringMap(object.Object, policy.path...)
			found = append(found, selectorOfSet(s.placed(&object), set))
		}
	}
	return matching(found, s.podLabels())
}

// anyOf selects the pods that one of a rule's peers does.
type anyOf struct {
	labels.Selector
	peers []selector
}

func (a anyOf) Matches(pod labels.Labels) bool {
	return slices.ContainsFunc(a.peers, func(peer selector) bool { return peer.Matches(pod) })
}

// networkPolicy returns a policy's selector of its subjects, and one for each rule's peers in this namespace.
func (s *survey) networkPolicy(object *unstructured.Unstructured) []selector {
	spec, name := decode[networkingv1.NetworkPolicySpec](s, object, "spec"), s.placed(object)
	var found []selector
	local := object.GetNamespace() == s.deployment.Namespace
	if local {
		found = append(found, newSelector(name, &spec.PodSelector))
	}
	add := func(peers []networkingv1.NetworkPolicyPeer) {
		var rule anyOf
		for _, peer := range peers {
			// Of a namespace's labels only its name is known. In its own policies, a selector of others may mean it.
			named := ptr.Deref(peer.NamespaceSelector, metav1.LabelSelector{}).MatchLabels[corev1.LabelMetadataName]
			here := labels.Set{corev1.LabelMetadataName: s.deployment.Namespace}
			if selects(peer.NamespaceSelector, here) || named == s.deployment.Namespace || local && named == "" {
				rule.peers = append(rule.peers, newSelector(name, peer.PodSelector))
			}
		}
		found = append(found, selector{name, rule})
	}
	for _, rule := range spec.Ingress {
		add(rule.From)
	}
	for _, rule := range spec.Egress {
		add(rule.To)
	}
	return found
}

// monitors returns the selectors by which PodMonitors scrape the team's pods.
func (s *survey) monitors(ctx context.Context) (found []selector) {
	for _, object := range s.list(ctx, podMonitorKind) {
		from := decode[metav1.LabelSelector](s, &object, "spec", "selector")
		found = append(found, newSelector(nameOf(&object), &from))
	}
	return matching(found, s.podLabels())
}

// checkServicePolicies refuses the policies that name a Service, since the copy's has another name in each release.
// The gateway would speak no TLS to it, and a waypoint would let anybody call it.
func (s *survey) checkServicePolicies(ctx context.Context) {
	policies := append(s.list(ctx, authorizationKind), s.list(ctx, authenticationKind)...)
	if s.Spec.Routing.GatewayAPI != nil {
		policies = append(policies, s.list(ctx, backendTLSKind)...)
	}
	type target struct {
		Kind string `json:"kind"`
		Name string `json:"name"`
	}
	for _, object := range policies {
		spec := decode[struct {
			TargetRef  target   `json:"targetRef"`
			TargetRefs []target `json:"targetRefs"`
		}](s, &object, "spec")
		for _, to := range append(spec.TargetRefs, spec.TargetRef) {
			if to.Kind == routing.ServiceKind.Kind && to.Name == string(s.Spec.Service) {
				s.refuse(codeCopyNotCovered, "%s names Service %s, and would not cover the copy's; %s",
					nameOf(&object), to.Name, byPods)
			}
		}
	}
}

var labelField = regexp.MustCompile(`^metadata\.labels\['(.+)'\]$`)

// labelsRead returns the labels that the containers get as variables, such as the name that they report.
func labelsRead(pod corev1.PodSpec) (keys []string) {
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.FieldRef != nil {
				if match := labelField.FindStringSubmatch(from.FieldRef.FieldPath); match != nil {
					keys = append(keys, match[1])
				}
			}
		}
	}
	return keys
}

// repellers returns the selectors of the pods beside which the team's pods must not run.
func repellers(pod corev1.PodSpec) (found []selector) {
	if pod.Affinity != nil && pod.Affinity.PodAntiAffinity != nil {
		for _, term := range pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			// A term narrowed to the pod's own ReplicaSet never meets the copy.
			if !slices.Contains(term.MatchLabelKeys, "pod-template-hash") {
				found = append(found, newSelector(term.TopologyKey, term.LabelSelector))
			}
		}
	}
	return found
}
