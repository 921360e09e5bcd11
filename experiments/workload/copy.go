package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/rollout/release"
	"github.com/gavel-judge/gavel/experiments/workload/adopt"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/routing"
)

// routeAnnotation keeps on the copy what it takes to restore the route, for an AutoPromotion that has lost its state.
const routeAnnotation = "gavel.dev/route"

func (t *Turn) seeCopies(ctx context.Context) (copies []release.Copy, err error) {
	if t.copies, err = t.list(ctx, "Deployment", labels.SelectorFromSet(labels.Set{v1alpha1.CopyOfLabel: t.auto.Name})); err != nil {
		return nil, err
	}
	// Anybody can set a label. Only the name shows that a Deployment is a copy of this one.
	t.copies = slices.DeleteFunc(t.copies, func(c unstructured.Unstructured) bool {
		name := routing.CopyName(string(t.auto.Spec.Workload.Deployment), c.GetLabels()[v1alpha1.VersionLabel])
		return c.GetName() != name || c.GetDeletionTimestamp() != nil
	})
	for i := range t.copies {
		c := &t.copies[i]
		seen := release.Copy{
			Version: c.GetLabels()[v1alpha1.VersionLabel], Experiment: c.GetLabels()[v1alpha1.ExperimentLabel],
			Replicas: count(c, "spec", "replicas"), Ready: count(c, "status", "availableReplicas"),
		}
		_ = json.Unmarshal([]byte(c.GetAnnotations()[routeAnnotation]), &seen.Route) // without it, seeRoute says what is wrong
		copies = append(copies, seen)
	}
	return copies, nil
}

// copy is that of the release. The core acts only on one that it has seen.
func (t *Turn) copy() *unstructured.Unstructured {
	return &t.copies[slices.IndexFunc(t.copies, func(c unstructured.Unstructured) bool {
		return c.GetLabels()[v1alpha1.VersionLabel] == t.State.Release.Version
	})]
}

func (t *Turn) scaleCopy(ctx context.Context, replicas int) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	if err := t.Client.Patch(ctx, t.copy(), patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("scaling the copy: %w", err)
	}
	return nil
}

// create makes the Experiment last, so that one which exists has its whole copy.
func (t *Turn) create(ctx context.Context, newExperiment func(string, v1alpha1.ExperimentSpec) *v1alpha1.Experiment) error {
	r := t.State.Release
	setup, err := t.setupFor(ctx, r.Route)
	if err != nil {
		return err
	}
	route, _ := json.Marshal(r.Route) // it has only plain fields
	// The team's Deployment owns the copy, so that deleting Gavel's own objects takes no pods from a route.
	owner := t.Deployment
	for i, object := range setup.Copy(r.Version) {
		object.SetNamespace(t.auto.Namespace)
		mark(object, "labels", v1alpha1.CopyOfLabel, t.auto.Name)
		if i == 0 {
			mark(object, "labels", v1alpha1.VersionLabel, r.Version)
			mark(object, "labels", v1alpha1.ExperimentLabel, r.Experiment)
			mark(object, "annotations", routeAnnotation, string(route))
		}
		if err := t.ensure(ctx, object, owner); err != nil {
			return fmt.Errorf("creating %s %s: %w", object.GetKind(), object.GetName(), err)
		}
		if i == 0 {
			owner = object
		}
	}
	spec := setup.Experiment(r.Baseline, r.Version)
	spec.Release = &v1alpha1.Release{ProgressDeadline: t.auto.Spec.Workload.ProgressDeadline, Changes: t.Changes(r.Baseline)}
	if err := t.Client.Create(ctx, newExperiment(r.Experiment, spec)); err != nil {
		return fmt.Errorf("creating Experiment %s: %w", r.Experiment, err)
	}
	return nil
}

// ensure creates an object, or reads the one that an earlier try has made.
func (t *Turn) ensure(ctx context.Context, object, owner *unstructured.Unstructured) error {
	object.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID(),
	}})
	if err := t.Client.Create(ctx, object); !apierrors.IsAlreadyExists(err) {
		return err
	}
	if err := t.Live.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return err
	}
	ownedBy := func(o metav1.OwnerReference) bool { return o.UID == owner.GetUID() }
	if !slices.ContainsFunc(object.GetOwnerReferences(), ownedBy) || object.GetDeletionTimestamp() != nil {
		return errors.New("another of that name is still there")
	}
	return nil
}

func (t *Turn) seeExperiment(ctx context.Context, r release.Release) (release.Experiment, error) {
	if r.Experiment == "" {
		return release.Experiment{}, nil
	}
	e := &v1alpha1.Experiment{}
	err := t.Live.Get(ctx, client.ObjectKey{Namespace: t.auto.Namespace, Name: r.Experiment}, e)
	if err != nil || e.Spec.Canary.Version != r.Version || e.Labels[v1alpha1.AutoPromotionLabel] != t.auto.Name {
		return release.Experiment{}, client.IgnoreNotFound(err)
	}
	t.experiment = e
	s := e.Status
	_, aborting := e.Unanswered(v1alpha1.Abort)
	seen := release.Experiment{
		Exists: true, Started: s.Step > 0, Ending: s.Phase.Ended() || aborting,
		Result: release.Result(e.Outcome()), ByHand: s.Reason == rollout.ReasonPromotedByHand, Message: s.Message,
	}
	if s.Pods != nil {
		seen.Sized, seen.Wanted = true, int(s.Pods.Wanted)
	}
	return seen, nil
}

func (t *Turn) abort(ctx context.Context, note string) error {
	command := v1alpha1.Command{ID: "release-" + t.experiment.ResourceVersion, Note: "AutoPromotion " + t.auto.Name + ": " + note}
	text, err := command.Text()
	if err != nil {
		return err
	}
	updated := t.experiment.DeepCopy()
	metav1.SetMetaDataAnnotation(&updated.ObjectMeta, v1alpha1.Abort.Annotation(), text)
	return client.IgnoreNotFound(t.Client.Patch(ctx, updated, client.MergeFrom(t.experiment)))
}

func (t *Turn) seeRoute(ctx context.Context, r release.Release) release.Routed {
	changes := adopt.Restore
	if r.Stage == release.Standing {
		changes = adopt.Relieve
	}
	spec, err := targetOf(r.Route)
	if err == nil {
		t.routeChanges, err = changes(ctx, t.Objects, t.auto.Namespace, spec)
	}
	if err == nil {
		return release.Routed{Holds: len(t.routeChanges) == 0}
	}
	refusal, refused := preflight.Refusal(err)
	return release.Routed{Fault: err.Error(), Passing: refused && refusal.Severity == finding.Wait}
}
