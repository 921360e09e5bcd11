package adopt

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// apartWeight is in the middle of its range, so that a team's own terms can outweigh it.
const apartWeight = 50

// preferOtherNodes keeps one slow node from passing for a slow version. A topology spread constraint would
// replace the cluster's default ones.
func (s Setup) preferOtherNodes(pod map[string]any, version string) {
	path := []string{"affinity", "podAntiAffinity", "preferredDuringSchedulingIgnoredDuringExecution"}
	terms, _, _ := unstructured.NestedSlice(pod, path...)
	apart := corev1.WeightedPodAffinityTerm{Weight: apartWeight, PodAffinityTerm: corev1.PodAffinityTerm{
		TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: s.copySelector(version)},
	}}
	_ = unstructured.SetNestedSlice(pod, append(terms, fieldsOf(&apart)), path...) // Find has read it
}
