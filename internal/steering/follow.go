package steering

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

const (
	// longestWatch bounds how long a connection that has died in silence can hide a change.
	longestWatch = 30 * time.Second
	// rereadAfter is the pause before a new watch, and the pace for a user who may get and not watch.
	rereadAfter = 500 * time.Millisecond
)

// ErrDeleted ends the following of a resource that is gone, even if another has taken its name.
var ErrDeleted = errors.New("deleted")

// Follower follows an Experiment, and AutoFollower an AutoPromotion.
type (
	Follower     = Following[*v1alpha1.Experiment]
	AutoFollower = Following[*v1alpha1.AutoPromotion]
)

// Following keeps up with one resource, across dropped watches and restarts of the API server.
type Following[T Steered] struct {
	Client client.WithWatch
	// Latest is the resource as last seen. The caller reads the first.
	Latest T
	// Lost is told once of each spell in which it cannot be read. It may be nil.
	Lost func(error)
	// Unchanged is told each time that it is found as it was, which is at least twice a minute. It may be nil.
	Unchanged func(T)

	lost bool
}

// Until shows done the latest resource, and then each change, until it says so or the context ends.
func (f *Following[T]) Until(ctx context.Context, done func(T) bool) error {
	if done(f.Latest) {
		return nil
	}
	for {
		if finished, err := f.watch(ctx, done); finished || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rereadAfter):
		}
		if finished, err := f.reread(ctx, done); finished || err != nil {
			return err
		}
	}
}

// Refresh reads the resource again. If it cannot be read for the moment, Latest stays as it is.
func (f *Following[T]) Refresh(ctx context.Context) error {
	_, err := f.reread(ctx, func(T) bool { return true })
	return err
}

// watch leaves its faults to reread, which finds them too if they matter.
func (f *Following[T]) watch(ctx context.Context, done func(T) bool) (finished bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, longestWatch)
	defer cancel()
	// With no resource version a watch starts with the present object, so none can be too old.
	_, list := blank[T]()
	changes, refused := f.Client.Watch(ctx, list,
		client.InNamespace(f.Latest.GetNamespace()), client.MatchingFields{"metadata.name": f.Latest.GetName()})
	if refused != nil {
		return false, nil
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		e, ok := change.Object.(T)
		if !ok {
			break
		}
		if finished, err = f.see(e, done); finished || err != nil {
			return finished, err
		}
		if change.Type == watch.Deleted {
			return false, f.deleted()
		}
	}
	return false, nil
}

func (f *Following[T]) reread(ctx context.Context, done func(T) bool) (finished bool, err error) {
	switch e, err := Get[T](ctx, f.Client, client.ObjectKeyFromObject(f.Latest)); {
	case err == nil:
		return f.see(e, done)
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return false, f.deleted()
	case ctx.Err() == nil && !f.lost && f.Lost != nil:
		// Even a refusal may pass: an API server that has just started refuses until it has loaded its roles.
		f.lost = true
		f.Lost(err)
	}
	return false, nil
}

func (f *Following[T]) see(e T, done func(T) bool) (finished bool, err error) {
	f.lost = false
	switch {
	case e.GetUID() != f.Latest.GetUID():
		return false, f.deleted()
	case e.GetResourceVersion() == f.Latest.GetResourceVersion():
		if f.Unchanged != nil {
			f.Unchanged(e)
		}
		return false, nil
	}
	f.Latest = e
	return done(e), nil
}

func (f *Following[T]) deleted() error {
	return fmt.Errorf("the %s was %w", KindOf(f.Latest), ErrDeleted)
}
