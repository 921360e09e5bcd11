// Package adopt works out how an ordinary Deployment can be released: its Service and routes, what speaks against it,
// and the objects of a copy. It only reads.
package adopt

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/ingressnginx"
)

// Setup is how a Deployment is released.
type Setup struct {
	// Spec is the template with its service, routing and preset filled in, as far as they were found.
	Spec v1alpha1.RolloutSpec
	// Findings with an Error among them refuse the adoption or the release. Copy is then of no use.
	Findings []finding.Finding
	// Unreached says that the routes lead to none of the serving pods, only to those of the new template.
	// There is then nothing to protect, and to hold the template is to prolong an outage.
	Unreached bool

	raw        *unstructured.Unstructured
	deployment appsv1.Deployment
	// services select the Deployment's pods. The one of Spec comes first.
	services []corev1.Service
	// rules are the namespace's DestinationRules, and subsets those through which routes reach the pods.
	rules   []unstructured.Unstructured
	subsets []string
	// mappings are Emissary's that need a copy, and ingresses what needs a canary Ingress.
	mappings   []*unstructured.Unstructured
	ingresses  []ingressnginx.Original
	relabelled relabelling
}

// Find looks at a Deployment, and fills in what the template leaves out.
// An error means that the cluster could not be read.
func Find(
	ctx context.Context, objects routing.Reader, deployment *unstructured.Unstructured, template v1alpha1.RolloutSpec,
) (Setup, error) {
	s := &survey{Setup: Setup{Spec: *template.DeepCopy(), raw: deployment.DeepCopy()}, objects: withoutCopies{objects}}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(deployment.Object, &s.deployment)
	switch {
	case err != nil:
		s.refuse(codeInvalidDeployment, "Deployment %s cannot be read (%v); correct it", deployment.GetName(), err)
	case len(s.podLabels()) == 0 || !selects(s.deployment.Spec.Selector, s.podLabels()):
		s.refuse(codeInvalidDeployment,
			"the selector of Deployment %s does not select its own pods; correct it", deployment.GetName())
	default:
		s.checkDeployment(ctx)
		if s.findWay(ctx) {
			s.relabel(ctx)
		}
	}
	if s.err != nil {
		return Setup{}, fmt.Errorf("looking at Deployment %s: %w", deployment.GetName(), s.err)
	}
	return s.Setup, nil
}

// Experiment returns the spec that compares the Deployment, at the baseline's version, with its copy.
func (s Setup) Experiment(baseline, canary string) v1alpha1.ExperimentSpec {
	name := routing.CopyName(s.deployment.Name, canary)
	spec := v1alpha1.ExperimentSpec{
		RolloutSpec: *s.Spec.DeepCopy(),
		Baseline:    v1alpha1.Version{Version: baseline, Deployment: v1alpha1.Name(s.deployment.Name)},
		Canary:      v1alpha1.Version{Version: canary, Deployment: v1alpha1.Name(name)},
	}
	if s.routed() {
		spec.Baseline.Destination.Host, spec.Canary.Destination.Host = string(s.Spec.Service), name
	}
	return spec
}

// routed reports whether the copy gets its traffic from a route, through a Service of its own.
func (s Setup) routed() bool { return s.Spec.Routing.Replicas == nil }

func (s Setup) podLabels() map[string]string { return s.deployment.Spec.Template.Labels }
