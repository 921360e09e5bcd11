package workload

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout/release"
)

// editDeployment makes one of the core's writes to the team's Deployment.
func (t *Turn) editDeployment(ctx context.Context, action release.Action) error {
	return t.edit(ctx, t.Deployment, t.State.Reverting, func(d *unstructured.Unstructured) error {
		switch action := action.(type) {
		case release.SetHold:
			mark(d, "labels", v1alpha1.HoldLabel, t.auto.Name)
			mark(d, "annotations", v1alpha1.HeldByAnnotation, t.auto.Name)
			setPaused(d, action.Paused)
		case release.LetGo:
			mark(d, "labels", v1alpha1.HoldLabel, "")
			mark(d, "annotations", v1alpha1.HeldByAnnotation, "")
			setPaused(d, action.Paused)
		case release.StandIn:
			aside, err := json.Marshal(setAside{StandIn: action.Version, Template: teamTemplate(d)})
			if err != nil {
				return err
			}
			return setTemplate(d, templateOf(t.replicaSet(action.Version)), string(aside))
		case release.PutBack:
			return setTemplate(d, teamTemplate(d), "")
		case release.DropSetAside:
			mark(d, "annotations", setAsideAnnotation, "")
		default:
			panic("the core has an action that this driver does not know")
		}
		return nil
	})
}

func setTemplate(d *unstructured.Unstructured, t template, aside string) error {
	mark(d, "annotations", setAsideAnnotation, aside)
	setPaused(d, true)
	return unstructured.SetNestedMap(d.Object, t, "spec", "template")
}

// setPaused leaves a pause that is not marked as Gavel's.
func setPaused(d *unstructured.Unstructured, paused bool) {
	was, _, _ := unstructured.NestedBool(d.Object, "spec", "paused")
	switch _, marked := d.GetAnnotations()[v1alpha1.PausedAnnotation]; {
	case was && !marked:
	case paused:
		mark(d, "annotations", v1alpha1.PausedAnnotation, release.HowToResume(d.GetNamespace(), d.GetName()))
		_ = unstructured.SetNestedField(d.Object, true, "spec", "paused") // every Deployment has a spec
	default:
		mark(d, "annotations", v1alpha1.PausedAnnotation, "")
		unstructured.RemoveNestedField(d.Object, "spec", "paused")
	}
}

// mark sets a label or an annotation. An empty value removes it.
func mark(object *unstructured.Unstructured, field, key, value string) {
	if value == "" {
		unstructured.RemoveNestedField(object.Object, "metadata", field, key)
		return
	}
	_ = unstructured.SetNestedField(object.Object, value, "metadata", field, key) // both fields are maps
}

// probeEvery is how long a Deployment may stay unpaused after the mutating policy has been removed.
// It costs one dry run for each namespace.
const probeEvery = time.Minute

// Policy finds out whether an admission policy pauses a held Deployment in the write that changes its template.
// That the policy exists would not show that it is bound, in effect, and covers the namespace. The zero value is ready.
type Policy struct {
	probes sync.Map // the last probe of each namespace
}

type probe struct {
	at     time.Time
	pauses bool
}

// Known returns what the last probe of a namespace found, unless that is out of date.
func (p *Policy) Known(namespace string, now time.Time) (pauses, known bool) {
	stored, _ := p.probes.Load(namespace)
	last, probed := stored.(probe)
	return last.pauses, probed && now.Sub(last.at) < probeEvery
}

// pauses tries a change of the template in a dry run. Any failure counts as no, which keeps the Deployment paused.
func (p *Policy) pauses(ctx context.Context, c client.Client, held *unstructured.Unstructured, now time.Time) bool {
	if pauses, known := p.Known(held.GetNamespace(), now); known {
		return pauses
	}
	// The version keeps a write that has removed the label from being taken for a missing policy.
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"paused":false,"template":{"metadata":{"annotations":{"gavel.dev/probe":%q}}}}}`,
		held.GetResourceVersion(), now.Format(time.RFC3339Nano))
	tried := held.DeepCopy()
	if err := c.Patch(ctx, tried, client.RawPatch(types.MergePatchType, patch), client.DryRunAll); err != nil {
		return false
	}
	pauses, _, _ := unstructured.NestedBool(tried.Object, "spec", "paused")
	p.probes.Store(held.GetNamespace(), probe{now, pauses})
	return pauses
}
