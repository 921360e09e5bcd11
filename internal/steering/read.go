// Package steering is the user's end of a rollout: it follows an Experiment or an AutoPromotion
// through the Kubernetes API, sends it commands, and waits for their answers.
package steering

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/formats/suggest"
)

// requestTimeout lets a busy API server answer, and keeps a command from hanging on a dead one. Chosen.
const requestTimeout = 30 * time.Second

// Find reads the resource of this kind, or of either for the empty one. Where both have the name, it stands for the
// Experiment until that has ended, and then for neither: an old outcome must not pass for the AutoPromotion's.
// It returns one of the two. If there is none, the error names what the user may have meant.
func Find(
	ctx context.Context, c client.Reader, kind Kind, key client.ObjectKey,
) (e *v1alpha1.Experiment, auto *v1alpha1.AutoPromotion, err error) {
	if kind != AutoPromotion {
		if e, err = Get[*v1alpha1.Experiment](ctx, c, key); client.IgnoreNotFound(err) != nil {
			return nil, nil, err
		}
	}
	if e != nil && (kind == Experiment || !e.Status.Phase.Ended()) {
		return e, nil, nil
	}
	if kind != Experiment {
		auto, err = Get[*v1alpha1.AutoPromotion](ctx, c, key)
	}
	// Somebody who may only see Experiments cannot have meant an AutoPromotion.
	unseen := apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && kind == ""
	switch {
	case err != nil && !unseen:
		return nil, nil, err
	case e != nil && auto != nil:
		return nil, nil, fmt.Errorf("an AutoPromotion and an ended Experiment are both named %q; "+
			"say autopromotion/%[1]s or experiment/%[1]s", key.Name)
	case e == nil && auto == nil:
		what := cmp.Or(kind, Experiment+" or "+AutoPromotion)
		return nil, nil,
			fmt.Errorf("there is no %s %q in namespace %q%s", what, key.Name, key.Namespace, hint(ctx, c, key))
	}
	return e, auto, nil
}

// Get reads a resource.
func Get[T Steered](ctx context.Context, c client.Reader, key client.ObjectKey) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object, _ := blank[T]()
	if err := c.Get(ctx, key, object); err != nil {
		return nil, explain(err)
	}
	return object, nil
}

// hint is empty where the user may not list.
func hint(ctx context.Context, c client.Reader, key client.ObjectKey) string {
	all, _ := List(ctx, c, key.Namespace)
	names, _ := all.States()
	switch {
	case len(names) == 0 || slices.Contains(names, key.Name): // it is of the other kind, or has been made since
		return ""
	case len(names) > 20:
		return "; `gavel status` lists those that there are"
	}
	return "; " + suggest.Hint(key.Name, names)
}

// Listed are the resources of both kinds.
type Listed struct {
	Experiments    []v1alpha1.Experiment
	AutoPromotions []v1alpha1.AutoPromotion
}

// States gives the names, and for each a word for where it stands.
func (l Listed) States() (names, states []string) {
	for _, auto := range l.AutoPromotions {
		names, states = append(names, auto.Name), append(states, auto.Status.Reason)
	}
	for _, e := range l.Experiments {
		names, states = append(names, e.Name), append(states, string(e.Status.Phase))
	}
	return names, states
}

// List reads a namespace, or all for the empty one. It leaves out the AutoPromotions if the user may not list them.
func List(ctx context.Context, c client.Reader, namespace string) (Listed, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var experiments v1alpha1.ExperimentList
	var autos v1alpha1.AutoPromotionList
	err := c.List(ctx, &experiments, client.InNamespace(namespace))
	if err == nil {
		if err = c.List(ctx, &autos, client.InNamespace(namespace)); apierrors.IsForbidden(err) {
			err = nil
		}
	}
	return Listed{experiments.Items, autos.Items}, explain(err)
}

func explain(err error) error {
	if meta.IsNoMatchError(err) {
		return errors.New("this cluster does not have Gavel's CRDs; check the context, or apply deploy/crds/")
	}
	return err
}

// Settled reports whether the status is final: it answers the present spec
// and every retry, the rollout has ended, and Gavel has written the outcome to the route or given up.
func Settled(e *v1alpha1.Experiment) bool {
	_, retrying := e.Unanswered(v1alpha1.Retry)
	current := e.Status.ObservedGeneration == e.Generation && !retrying
	return current && e.Status.Phase.Ended() && (Succeeded(e) || meta.IsStatusConditionTrue(e.Status.Conditions, v1alpha1.ConditionStalled))
}

// Succeeded reports whether the canary was promoted and the route says so too.
func Succeeded(e *v1alpha1.Experiment) bool {
	return e.Status.Phase == v1alpha1.Promoted && meta.IsStatusConditionTrue(e.Status.Conditions, v1alpha1.ConditionReady)
}

// Caveats are the reasons, as clauses, why the status may not show what will happen next.
func Caveats(e *v1alpha1.Experiment) []string {
	caveats := unseen(e, e.Status.Phase != "", e.Status.ObservedGeneration)
	if caveats == nil && e.Status.Phase.Ended() && meta.IsStatusConditionTrue(e.Status.Conditions, v1alpha1.ConditionReconciling) {
		caveats = []string{"the outcome is not in the route yet"}
	}
	return append(caveats, waiting(e, v1alpha1.Verbs()...)...)
}

// AutoCaveats are the same for an AutoPromotion. While there is one, its status gives no outcome.
func AutoCaveats(auto *v1alpha1.AutoPromotion) []string {
	seen := auto.Status.ObservedGeneration
	caveats := append(unseen(auto, seen > 0, seen), waiting(auto, v1alpha1.Promote, v1alpha1.Rollback)...)
	for _, key := range []string{v1alpha1.RetryVersionAnnotation, v1alpha1.RunNowAnnotation} {
		if _, waits := auto.Annotations[key]; waits {
			caveats = append(caveats, fmt.Sprintf("the annotation %s waits for the controller", key))
		}
	}
	return caveats
}

func unseen[T Steered](object T, hasStatus bool, observed int64) []string {
	switch {
	case !hasStatus:
		return []string{fmt.Sprintf("no controller has seen this %s yet", KindOf(object))}
	case observed != object.GetGeneration():
		return []string{"the spec has changed, and the controller has not seen that yet"}
	}
	return nil
}

func waiting[T Steered](object T, verbs ...v1alpha1.Verb) (caveats []string) {
	for _, verb := range verbs {
		if _, waits := object.Unanswered(verb); waits {
			caveats = append(caveats,
				fmt.Sprintf("the command %s waits for the controller, in the annotation %s", verb, verb.Annotation()))
		}
	}
	return caveats
}
