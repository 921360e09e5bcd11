package workload

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/routing/internal/object"
)

// template names what the pods of a selector run, and says whether some still run an earlier template.
// A Deployment shows a change before its pods do, so it comes first.
func (p Pods) template(selector labels.Set) (name string, rolling bool) {
	if len(selector) == 0 {
		return "", false
	}
	found, revisions := object.Fields{}, object.Fields{}
	for _, pod := range live(p.pods, selector) {
		revisions[revision(&pod)] = true
	}
	for _, deployment := range p.deploymentsOf(selector) {
		found[contentOf(object.Map(deployment.Object, "spec", "template"))] = true
		rolling = rolling || isRolling(&deployment, len(revisions) > 0)
	}
	if len(found) == 0 {
		found = revisions
	}
	if len(found) == 0 {
		return "", false
	}
	return object.Digest(found), rolling
}

// deploymentsOf returns the Deployments whose pods a selector picks.
func (p Pods) deploymentsOf(selector labels.Set) []unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(p.deployments), func(deployment unstructured.Unstructured) bool {
		return len(selector) == 0 || !picks(selector, object.Map(deployment.Object, "spec", "template", "metadata", "labels"))
	})
}

// TemplateOf names what one Deployment's pods run, and says whether some still run an earlier template.
func TemplateOf(deployment *unstructured.Unstructured, hasPods bool) (name string, rolling bool) {
	content := contentOf(object.Map(deployment.Object, "spec", "template"))
	return object.Digest(object.Fields{content: true}), isRolling(deployment, hasPods)
}

// contentOf counts the metadata because charts put the checksum of a pod's configuration in its annotations.
func contentOf(template object.Fields) string {
	metadata := object.Map(template, "metadata")
	return object.Digest(object.Map(template, "spec")) +
		object.Digest(object.Fields{"labels": metadata["labels"], "annotations": metadata["annotations"]})
}

// isRolling follows `kubectl rollout status`, for a Deployment that its controller has seen.
// Until that has seen the latest edit, any pod is an old one.
func isRolling(deployment *unstructured.Unstructured, hasPods bool) bool {
	observed, seen := object.Int(deployment.Object, "status", "observedGeneration")
	all, _ := object.Int(deployment.Object, "status", "replicas")
	updated, _ := object.Int(deployment.Object, "status", "updatedReplicas")
	return seen && (hasPods && observed < deployment.GetGeneration() || updated < all)
}

// revision is the name that a pod's owner gives its template. A pod with no such owner goes by its images.
func revision(pod *unstructured.Unstructured) string {
	has := pod.GetLabels()
	return cmp.Or(has["controller-revision-hash"], has["pod-template-hash"], has["rollouts-pod-template-hash"],
		object.Digest(object.Images(object.Map(pod.Object, "spec"))))
}
