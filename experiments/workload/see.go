package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout/release"
	"github.com/gavel-judge/gavel/routing"
)

// revisionAnnotation is where Kubernetes numbers a Deployment's ReplicaSets.
const revisionAnnotation = "deployment.kubernetes.io/revision"

// see reads the Deployment first, so that all else is at least as new as the version on which a write is conditional.
func (t *Turn) see(ctx context.Context, state release.State, seen *release.Seen) (err error) {
	if seen.Deployment, err = t.seeDeployment(ctx); err != nil {
		return err
	}
	if seen.Deployment.Hold == release.Held {
		seen.PolicyPauses = t.Policy.pauses(ctx, t.Client, t.Deployment, seen.Now)
	}
	if slices.ContainsFunc(seen.Commands, func(c release.Command) bool { return c.Verb == release.Rollback }) {
		if seen.PreviousUnfit, err = t.unfit(ctx, state.Previous); err != nil {
			return err
		}
	}
	if seen.Copies, err = t.seeCopies(ctx); err != nil {
		return err
	}
	if seen.Autoscaler, err = t.seeAutoscaler(ctx); err != nil || state.Release == nil {
		return err
	}
	if r := state.Release; r.Stage != release.Judging && !r.Route.ByPods {
		seen.Routed = t.seeRoute(ctx, *r)
	}
	seen.Experiment, err = t.seeExperiment(ctx, *state.Release)
	return err
}

func (t *Turn) seeDeployment(ctx context.Context) (release.Deployment, error) {
	seen := release.Deployment{Name: string(t.auto.Spec.Workload.Deployment)}
	object, err := t.Objects.Get(ctx, routing.DeploymentKind, t.auto.Namespace, seen.Name)
	if apierrors.IsNotFound(err) || err == nil && object.GetDeletionTimestamp() != nil {
		return seen, nil
	} else if err != nil {
		return seen, fmt.Errorf("reading Deployment %s: %w", seen.Name, err)
	}
	d, err := typed[appsv1.Deployment](object)
	if err != nil {
		return seen, err
	}
	t.Deployment = object
	seen.UID, seen.Version, seen.Template = string(d.UID), VersionOf(object), versionOf(templateOf(object))
	_, seen.SetAside = d.Annotations[setAsideAnnotation]
	seen.Hold, seen.Holder, seen.Pause = holdOf(d, t.auto.Name), d.Labels[v1alpha1.HoldLabel], pauseOf(d)
	seen.Observed, seen.Replicas = d.Status.ObservedGeneration >= d.Generation, int(ptr.Deref(d.Spec.Replicas, 1))
	seen.ProgressDeadline = time.Duration(ptr.Deref(d.Spec.ProgressDeadlineSeconds, 0)) * time.Second
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			seen.Trouble = c.Message
		}
	}
	seen.ReplicaSets, err = t.seeReplicaSets(ctx, d)
	return seen, err
}

func holdOf(d *appsv1.Deployment, name string) release.Hold {
	switch label, witness := d.Labels[v1alpha1.HoldLabel], d.Annotations[v1alpha1.HeldByAnnotation]; {
	case label == name && witness == name:
		return release.Held
	case label == name:
		return release.Marred
	case label != "":
		return release.Foreign
	case witness == name:
		return release.Lifted
	}
	return release.Unheld
}

func pauseOf(d *appsv1.Deployment) release.Pause {
	switch _, marked := d.Annotations[v1alpha1.PausedAnnotation]; {
	case d.Spec.Paused && marked:
		return release.PausedByGavel
	case d.Spec.Paused:
		return release.PausedByOwner
	case marked:
		return release.StaleMark
	}
	return release.Unpaused
}

func (t *Turn) seeReplicaSets(ctx context.Context, d *appsv1.Deployment) (sets []release.ReplicaSet, err error) {
	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	if err != nil {
		return nil, err
	}
	if t.replicaSets, err = t.list(ctx, "ReplicaSet", selector); err != nil {
		return nil, err
	}
	t.replicaSets = slices.DeleteFunc(t.replicaSets, func(s unstructured.Unstructured) bool { return !metav1.IsControlledBy(&s, d) })
	revision := func(s unstructured.Unstructured) int {
		n, _ := strconv.Atoi(s.GetAnnotations()[revisionAnnotation])
		return n
	}
	slices.SortFunc(t.replicaSets, func(a, b unstructured.Unstructured) int { return cmp.Compare(revision(b), revision(a)) })
	for i := range t.replicaSets {
		s := &t.replicaSets[i]
		replicas := count(s, "spec", "replicas")
		sets = append(sets, release.ReplicaSet{
			Version: versionOf(templateOf(s)), Created: s.GetCreationTimestamp().Time,
			Replicas: replicas, Pods: count(s, "status", "replicas"),
			// The status of one that is shrinking counts pods that are on their way out.
			Ready: min(replicas, count(s, "status", "availableReplicas")),
		})
	}
	return sets, nil
}

// replicaSet is nil for a version that has none. The core acts only on one that it has seen.
func (t *Turn) replicaSet(version string) *unstructured.Unstructured {
	for i := range t.replicaSets {
		if s := &t.replicaSets[i]; versionOf(templateOf(s)) == version {
			return s
		}
	}
	return nil
}

func (t *Turn) list(ctx context.Context, kind string, selector labels.Selector) ([]unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(kind + "List"))
	err := t.Live.List(ctx, list, client.InNamespace(t.auto.Namespace), client.MatchingLabelsSelector{Selector: selector})
	if err != nil {
		return nil, fmt.Errorf("listing %ss: %w", kind, err)
	}
	return list.Items, nil
}

func count(object *unstructured.Unstructured, path ...string) int {
	n, _, _ := unstructured.NestedInt64(object.Object, path...)
	return int(n)
}

func typed[T any](object *unstructured.Unstructured) (*T, error) {
	to := new(T)
	return to, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, to)
}
