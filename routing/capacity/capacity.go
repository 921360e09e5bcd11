// Package capacity counts the pods behind a rollout's versions, and finds what ails or scales them.
package capacity

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// Of counts the pods of the versions' Deployments, if the target names both.
// Otherwise it asks the router, if that can tell.
func Of(
	ctx context.Context, objects routing.Reader, router routing.Router, target routing.Target,
) (routing.Capacity, error) {
	if target.Baseline.Deployment != "" && target.Canary.Deployment != "" {
		named, err := Read(ctx, objects, target)
		if !object.Hidden(err) {
			return named.Capacity, err
		}
	}
	if sizer, sizes := router.(routing.Sizer); sizes {
		return sizer.Capacity(ctx, objects)
	}
	return routing.Capacity{}, nil
}

// Pair is the two Deployments that a target names.
type Pair struct {
	routing.Capacity
	// Replicas is how many pods the baseline's is to have.
	Replicas int
	// Gone says that the canary's does not exist, or is being deleted.
	Gone bool
	Health
}

// Read takes the counts from the Deployments' status, since the baseline's selector may pick the canary's pods too.
func Read(ctx context.Context, objects routing.Reader, target routing.Target) (Pair, error) {
	baseline, err := deployment(ctx, objects, target.Namespace, target.Baseline.Deployment)
	if err != nil {
		return Pair{}, err
	}
	canary, err := deployment(ctx, objects, target.Namespace, target.Canary.Deployment)
	if err != nil {
		return Pair{}, err
	}
	d := Pair{Gone: canary == nil}
	if d.Known = true; baseline != nil {
		d.Baseline, d.Replicas = ready(baseline), replicas(baseline)
	}
	if d.Gone {
		return d, nil
	}
	selector := labels.Set(object.Strings(canary.Object, "spec", "template", "metadata", "labels"))
	pods, err := workload.PodsOf(ctx, objects, target.Namespace, selector)
	d.Canary, d.Health = ready(canary), healthOf(canary, pods)
	d.Deployments = []string{canary.GetName()}
	d.Template, d.Rolling = workload.TemplateOf(canary, len(pods) > 0)
	return d, err
}

// deployment returns nil for one that is gone.
func deployment(
	ctx context.Context, objects routing.Reader, namespace, name string,
) (*unstructured.Unstructured, error) {
	found, err := objects.Get(ctx, routing.DeploymentKind, namespace, name)
	switch {
	case apierrors.IsNotFound(err) || err == nil && found.GetDeletionTimestamp() != nil:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading Deployment %s: %w", name, err)
	}
	return found, nil
}

func ready(deployment *unstructured.Unstructured) int {
	n, _ := object.Int(deployment.Object, "status", "readyReplicas")
	return int(n)
}

func replicas(deployment *unstructured.Unstructured) int {
	if n, set := object.Int(deployment.Object, "spec", "replicas"); set {
		return int(n)
	}
	return 1
}
