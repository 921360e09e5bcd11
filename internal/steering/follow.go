package steering

import (
	"context"
	"errors"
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

// ErrDeleted ends the following of an Experiment that is gone, even if another has taken its name.
var ErrDeleted = errors.New("the Experiment was deleted")

// Follower keeps up with one Experiment, across dropped watches and restarts of the API server.
type Follower struct {
	Client client.WithWatch
	// Latest is the Experiment as last seen. The caller reads the first.
	Latest *v1alpha1.Experiment
	// Lost is told once of each spell in which the Experiment cannot be read. It may be nil.
	Lost func(error)

	lost bool
}

// Until shows done the latest Experiment, and then each change, until it says so or the context ends.
func (f *Follower) Until(ctx context.Context, done func(*v1alpha1.Experiment) bool) error {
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

// watch leaves its faults to reread, which finds them too if they matter.
func (f *Follower) watch(ctx context.Context, done func(*v1alpha1.Experiment) bool) (finished bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, longestWatch)
	defer cancel()
	// With no resource version a watch starts with the present object, so none can be too old.
	changes, refused := f.Client.Watch(ctx, &v1alpha1.ExperimentList{},
		client.InNamespace(f.Latest.Namespace), client.MatchingFields{"metadata.name": f.Latest.Name})
	if refused != nil {
		return false, nil
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		e, ok := change.Object.(*v1alpha1.Experiment)
		if !ok {
			break
		}
		if finished, err = f.see(e, done); finished || err != nil {
			return finished, err
		}
		if change.Type == watch.Deleted {
			return false, ErrDeleted
		}
	}
	return false, nil
}

func (f *Follower) reread(ctx context.Context, done func(*v1alpha1.Experiment) bool) (finished bool, err error) {
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	e := &v1alpha1.Experiment{}
	switch err := f.Client.Get(request, client.ObjectKeyFromObject(f.Latest), e); {
	case err == nil:
		return f.see(e, done)
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return false, ErrDeleted
	case ctx.Err() == nil && !f.lost && f.Lost != nil:
		// Even a refusal may pass: an API server that has just started refuses until it has loaded its roles.
		f.lost = true
		f.Lost(err)
	}
	return false, nil
}

func (f *Follower) see(e *v1alpha1.Experiment, done func(*v1alpha1.Experiment) bool) (finished bool, err error) {
	f.lost = false
	switch {
	case e.UID != f.Latest.UID:
		return false, ErrDeleted
	case e.ResourceVersion == f.Latest.ResourceVersion:
		return false, nil
	}
	f.Latest = e
	return done(e), nil
}
