// Package workload drives package release for one Deployment: it sees what the cluster holds, and does what the core
// has decided. It has no rules of its own.
//
// It reads past every cache. A release takes a few dozen steps, and one on a stale view could let a template roll.
package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout/release"
	"github.com/gavel-judge/gavel/experiments/workload/adopt"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/capacity"
)

// Cluster is what all workloads share.
type Cluster struct {
	// Live and Objects read from the API server itself.
	Live    client.Reader
	Objects routing.Store
	Client  client.Client
	// Routes writes routes, so that the Experiments' controller sees those writes at once.
	Routes routing.Store
	Policy *Policy
	// Provider checks the template's metrics long before a release needs them. It may be nil.
	Provider providers.Provider
}

// Turn is one step of one AutoPromotion's release.
type Turn struct {
	release.Ready
	// Deployment is nil if there is none, and Setup unless the checks have been run.
	Deployment *unstructured.Unstructured
	Setup      *adopt.Setup

	*Cluster
	auto         *v1alpha1.AutoPromotion
	replicaSets  []unstructured.Unstructured
	copies       []unstructured.Unstructured
	autoscaler   *unstructured.Unstructured
	experiment   *v1alpha1.Experiment
	routeChanges []routing.Change
}

// Decide looks at the cluster and takes one step. It changes nothing: store the new state, and then call Act.
func (c *Cluster) Decide(
	ctx context.Context, auto *v1alpha1.AutoPromotion, state release.State, wishes release.Wishes, now time.Time,
) (*Turn, error) {
	t := &Turn{Cluster: c, auto: auto}
	seen := release.Seen{Now: now.UTC(), Wishes: wishes}
	if err := t.see(ctx, state, &seen); err != nil {
		return nil, err
	}
	if t.Ready = release.Step(state, seen); t.NeedsChecks {
		checks, err := t.check(ctx)
		if err != nil {
			return nil, err
		}
		seen.Checks = &checks
		t.Ready = release.Step(state, seen)
	}
	return t, nil
}

// Act does the actions. newExperiment gives a spec the AutoPromotion's labels and ownership.
func (t *Turn) Act(ctx context.Context, newExperiment func(name string, spec v1alpha1.ExperimentSpec) *v1alpha1.Experiment) error {
	if len(t.Actions) == 0 {
		return t.disown(ctx)
	}
	var failures []error
	for _, action := range t.Actions {
		var err error
		switch action := action.(type) {
		case release.Create:
			err = t.create(ctx, newExperiment)
		case release.Scale:
			err = t.scaleCopy(ctx, action.Replicas)
		case release.Abort:
			err = t.abort(ctx, action.Note)
		case release.WriteRoute:
			err = routing.Apply(ctx, t.Routes, t.routeChanges)
		case release.DeleteCopy:
			err = t.remove(ctx, t.copy())
		case release.DeleteReplicaSet:
			err = t.remove(ctx, t.replicaSet(action.Version))
		case release.SetFloor:
			err = t.setFloor(ctx, action.Replicas)
		default:
			err = t.editDeployment(ctx, action)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// disown ends the writes that a dying controller has left half made, with Gavel as the owner of the team's fields.
func (t *Turn) disown(ctx context.Context) (err error) {
	var changes []routing.Change
	if r := t.State.Release; r != nil {
		target, _ := targetOf(r.Route) // one that cannot be read names no route
		changes, err = adopt.Disown(ctx, t.Objects, t.auto.Namespace, target.Routing)
	}
	if d := t.Deployment; d != nil && t.State.Adopted != "" && !staysOwned(d, t.State.Reverting) {
		changes = append(changes, routing.Disown(d)...)
	}
	if a := t.autoscaler; a != nil && !staysOwned(a, a.GetAnnotations()[capacity.FloorAnnotation] != "") {
		changes = append(changes, routing.Disown(a)...)
	}
	return errors.Join(err, routing.Apply(ctx, t.Objects, changes))
}

// edit writes a change to one of the team's objects, and leaves its fields to their owners.
// With differs, the object is to differ from Git for a while.
func (t *Turn) edit(ctx context.Context, object *unstructured.Unstructured, differs bool, change func(*unstructured.Unstructured) error) error {
	after := object.DeepCopy()
	if err := change(after); err != nil {
		return err
	}
	return routing.Apply(ctx, t.Objects, []routing.Change{{Before: object, After: after, Unowned: !staysOwned(object, differs)}})
}

// staysOwned is true where Argo CD would undo a change unless it is told to ignore the fields that Gavel owns.
func staysOwned(object *unstructured.Unstructured, differs bool) bool {
	return differs && routing.ArgoApplies(object)
}

// remove deletes an object only if it is still as it was seen.
func (t *Turn) remove(ctx context.Context, object *unstructured.Unstructured) error {
	unchanged := client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
	if err := t.Client.Delete(ctx, object, unchanged); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

// checkpoint is the stored form of a state.
type checkpoint struct {
	Version int `json:"version"`
	release.State
}

const checkpointVersion = 1

// Encode returns a state as it is stored.
func Encode(state release.State) string {
	text, _ := json.Marshal(checkpoint{checkpointVersion, state}) // it has only plain fields
	return string(text)
}

// Decode reads a stored state. One that cannot be read, as after a downgrade, gives the zero state.
// That is safe: a paused Deployment stays paused, a copy is cleared away, and a held template is judged anew.
func Decode(text string) release.State {
	var c checkpoint
	if json.Unmarshal([]byte(text), &c) != nil || c.Version != checkpointVersion {
		return release.State{}
	}
	return c.State
}
