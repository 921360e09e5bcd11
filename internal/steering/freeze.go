package steering

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// answerPoll is how often one command asks whether the controller has its policy. That usually takes one try.
const answerPoll = 200 * time.Millisecond

// Freezer sets and lifts the freeze of one RolloutPolicy.
type Freezer struct {
	Client    client.Client
	Namespace string
	// Name is that of an existing policy. Without one, the freeze has a policy of its own, with this Selector.
	Name     string
	Selector *metav1.LabelSelector
}

// key gives each selector its own policy, so that a narrow freeze never takes the place of a wide one.
func (f Freezer) key() client.ObjectKey {
	key := client.ObjectKey{Namespace: f.Namespace, Name: f.Name}
	if f.Name == "" && f.Selector == nil {
		key.Name = "freeze"
	} else if f.Name == "" {
		sum := sha256.Sum256([]byte(metav1.FormatLabelSelector(f.Selector)))
		key.Name = fmt.Sprintf("freeze-%x", sum[:4])
	}
	return key
}

// Freeze returns the policy as it has stored it.
func (f Freezer) Freeze(ctx context.Context, reason string) (p *v1alpha1.RolloutPolicy, err error) {
	err = f.edit(ctx, func(ctx context.Context, found *v1alpha1.RolloutPolicy, exists bool) error {
		p = found
		p.Spec.Frozen = &v1alpha1.Frozen{Reason: reason}
		switch {
		case !exists && f.Name != "":
			return fmt.Errorf("there is no RolloutPolicy %s", f.key())
		case !exists:
			p.Namespace, p.Name, p.Spec.Selector = f.Namespace, f.key().Name, f.Selector
			return f.Client.Create(ctx, p, fieldManager)
		case f.Name == "" && (p.Spec.NamespaceSelector != nil ||
			metav1.FormatLabelSelector(p.Spec.Selector) != metav1.FormatLabelSelector(f.Selector)):
			return fmt.Errorf("RolloutPolicy %s has other selectors; give its name to freeze what those match", f.key())
		}
		return f.Client.Update(ctx, p, fieldManager)
	})
	return p, err
}

// Unfreeze returns the policy's key. It deletes one that Freeze has made, unless that has come to hold more.
func (f Freezer) Unfreeze(ctx context.Context) (client.ObjectKey, error) {
	return f.key(), f.edit(ctx, func(ctx context.Context, p *v1alpha1.RolloutPolicy, _ bool) error {
		if p.Spec.Frozen == nil {
			return fmt.Errorf("there is no frozen RolloutPolicy %s", f.key())
		}
		p.Spec.Frozen = nil
		if f.Name == "" && reflect.DeepEqual(p.Spec, v1alpha1.RolloutPolicySpec{Selector: p.Spec.Selector}) {
			return f.Client.Delete(ctx, p, client.Preconditions{ResourceVersion: &p.ResourceVersion})
		}
		return f.Client.Update(ctx, p, fieldManager)
	})
}

func (f Freezer) edit(ctx context.Context, change func(context.Context, *v1alpha1.RolloutPolicy, bool) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultBackoff, raced, func() error {
		p := &v1alpha1.RolloutPolicy{}
		err := f.Client.Get(ctx, f.key(), p)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		return change(ctx, p, err == nil)
	})
	if meta.IsNoMatchError(err) {
		return errors.New("this cluster has no CRD for RolloutPolicies; apply deploy/crds/, or use `gavel pause -A`")
	}
	return err
}

// Await waits until a controller follows the policy, and reports whether one does. With everywhere,
// that must be one whose own namespace it is in. It updates the policy's status.
func (f Freezer) Await(ctx context.Context, p *v1alpha1.RolloutPolicy, everywhere bool, timeout time.Duration) bool {
	return nil == wait.PollUntilContextTimeout(ctx, answerPoll, timeout, true, func(ctx context.Context) (bool, error) {
		latest := &v1alpha1.RolloutPolicy{}
		if f.Client.Get(ctx, f.key(), latest) == nil {
			p.Status = latest.Status
		}
		reaches := !everywhere || p.Status.Scope == v1alpha1.ClusterScope
		return p.Status.ObservedGeneration >= p.Generation && reaches, nil
	})
}

// Policies lists those of the given namespaces, as far as it may. A cluster without their CRD has none.
func Policies(ctx context.Context, c client.Reader, namespaces ...string) (all []v1alpha1.RolloutPolicy, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, namespace := range slices.Compact(slices.Clone(namespaces)) {
		var list v1alpha1.RolloutPolicyList
		if failure := c.List(ctx, &list, client.InNamespace(namespace)); !meta.IsNoMatchError(failure) {
			err = errors.Join(err, failure)
		}
		all = append(all, list.Items...)
	}
	return all, err
}
