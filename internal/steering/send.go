package steering

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// fieldManager differs from the controller's, so that managedFields tell the two apart.
const fieldManager = client.FieldOwner("gavel-cli")

// Fate is what became of a command.
type Fate string

// The fates.
const (
	Accepted Fate = "Accepted"
	Refused  Fate = "Refused"
	// Waiting is for an unanswered abort or pause, which can do no harm by coming late.
	Waiting Fate = "Waiting"
	// Withdrawn is for any other unanswered command: it could raise the canary's traffic when nobody expects it.
	Withdrawn Fate = "Withdrawn"
	// Replaced says that someone else overwrote or removed the annotation before the answer came.
	Replaced Fate = "Replaced"
)

// Order is a command as a user gives it.
type Order struct {
	Verb v1alpha1.Verb
	Note string
	Time time.Time
	// Version is the one that a command to an AutoPromotion is about.
	Version string
	// Timeout is how long the controller has to answer.
	Timeout time.Duration
}

// Receipt is a command's fate, with the controller's words if it answered.
type Receipt struct {
	Fate    Fate
	Message string
}

// Annotation is where an order waits on a kind of resource.
func (o Order) Annotation(kind Kind) string {
	if kind == AutoPromotion && o.Verb == v1alpha1.Retry {
		return v1alpha1.RetryVersionAnnotation
	}
	return o.Verb.Annotation()
}

// Send gives a command to the resource as the follower last saw it, and waits for the answer.
// The command is bound to that run or version, so it cannot reach a canary that has taken its place.
func (f *Following[T]) Send(ctx context.Context, order Order) (Receipt, error) {
	l, err := f.write(ctx, order)
	if err != nil {
		return Receipt{}, err
	}
	if err := f.annotate(ctx, l.key, &l.text, ""); err != nil {
		if refusal := apierrors.APIStatus(nil); errors.As(err, &refusal) && refusal.Status().Code < 500 {
			return Receipt{}, err
		}
		// The write may have happened although its answer was lost.
		receipt, failure := f.giveUp(ctx, l)
		if failure == nil && (receipt.Fate == Replaced || receipt.Fate == Accepted && l.id == "") {
			failure = err
		}
		return receipt, failure
	}

	waiting, cancel := context.WithTimeout(ctx, order.Timeout)
	defer cancel()
	err = f.Until(waiting, func(object T) bool { return receiptOf(object, l).Fate != Waiting })
	if err != nil && !errors.Is(err, ErrDeleted) {
		return f.giveUp(ctx, l)
	}
	return receiptOf(f.Latest, l), err
}

// letter is an order as its annotation holds it. One with no ID gets no answer but its removal.
type letter struct {
	verb          v1alpha1.Verb
	id, key, text string
}

func (f *Following[T]) write(ctx context.Context, order Order) (letter, error) {
	key := order.Annotation(KindOf(f.Latest))
	if key == v1alpha1.RetryVersionAnnotation {
		return letter{verb: order.Verb, key: key, text: order.Version}, nil
	}
	command := v1alpha1.Command{
		ID: rand.Text(), Time: metav1.NewMicroTime(order.Time), By: f.whoAmI(ctx), Note: order.Note,
		Version: order.Version,
	}
	if e, is := any(f.Latest).(*v1alpha1.Experiment); is {
		// A pause outlasts runs, and one that has not started may give way to the next before the command arrives.
		if e.Status.Run != nil && (order.Verb != v1alpha1.Resume || e.Status.Step > 0) {
			command.Run = e.Status.Run.ID
		}
		if order.Verb == v1alpha1.Approve {
			command.Step = e.Status.Step + 1
		}
	}
	text, err := command.Text()
	return letter{order.Verb, command.ID, key, text}, err
}

// whoAmI is empty where the API server will not say.
func (f *Following[T]) whoAmI(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	review := &authenticationv1.SelfSubjectReview{}
	if f.Client.Create(ctx, review) != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}

func receiptOf[T Steered](object T, l letter) Receipt {
	for _, answer := range answers(object) {
		if answer.Verb == l.verb && answer.ID == l.id && answer.Accepted {
			return Receipt{Accepted, answer.Message}
		} else if answer.Verb == l.verb && answer.ID == l.id {
			return Receipt{Refused, answer.Message}
		}
	}
	text, present := object.GetAnnotations()[l.key]
	switch command, waits := object.Unanswered(l.verb); {
	case l.id == "" && !present:
		return Receipt{Fate: Accepted}
	case l.id == "" && text == l.text, waits && command.ID == l.id:
		return Receipt{Fate: Waiting}
	}
	return Receipt{Fate: Replaced}
}

// giveUp withdraws an unanswered command, also after an interrupt. The withdrawal and the controller's
// answer are both conditional on the resource version, so exactly one of them takes effect.
func (f *Following[T]) giveUp(ctx context.Context, l letter) (Receipt, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	var receipt Receipt
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object, err := Get[T](ctx, f.Client, client.ObjectKeyFromObject(f.Latest))
		if err != nil {
			return err
		}
		f.Latest, receipt = object, receiptOf(object, l)
		if receipt.Fate != Waiting || l.verb == v1alpha1.Abort || l.verb == v1alpha1.Pause {
			return nil
		}
		receipt.Fate = Withdrawn
		return f.annotate(ctx, l.key, nil, object.GetResourceVersion())
	})
	if err != nil {
		return Receipt{}, fmt.Errorf("the command has no answer and may yet be carried out; "+
			"to withdraw it, run `kubectl annotate %s %s -n %s %s-`: %w",
			shortNames[KindOf(f.Latest)], f.Latest.GetName(), f.Latest.GetNamespace(), l.key, err)
	}
	return receipt, nil
}

// annotate sets an annotation, or removes it for nil. The UID keeps it from another resource of the same name.
func (f *Following[T]) annotate(ctx context.Context, key string, value *string, ifVersion string) error {
	type metadata struct {
		UID             types.UID          `json:"uid"`
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(struct {
		Metadata metadata `json:"metadata"`
	}{metadata{f.Latest.GetUID(), ifVersion, map[string]*string{key: value}}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	e, _ := blank[T]()
	e.SetNamespace(f.Latest.GetNamespace())
	e.SetName(f.Latest.GetName())
	if err := f.Client.Patch(ctx, e, client.RawPatch(types.MergePatchType, patch), fieldManager); err != nil {
		return err
	}
	f.Latest = e
	return nil
}
