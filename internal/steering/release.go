package steering

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/autopromotion"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/routing/cluster"
)

const (
	// Pace is the time between looks at a release. It spans three kinds of object, which plain reads keep in order.
	Pace = time.Second
	// stallGrace outlasts three tries of a controller whose write was refused.
	stallGrace = 30 * time.Second
	// unseenGrace outlasts a change of leader. A controller usually sees a new template within a second.
	unseenGrace = time.Minute
)

// Release follows one version of an AutoPromotion to its outcome.
type Release struct {
	Auto *AutoFollower
	// Wanted is the user's word for the version. Without one, it is the newest at the first look.
	Wanted string

	version string
	// wasNewest says that the version has been seen as the newest, so that any other is a later one.
	wasNewest                 bool
	looked                    bool
	stalledSince, unseenSince time.Time
}

// Look reads the cluster, and says where the version stands. Only the first look needs the cluster to answer.
func (r *Release) Look(ctx context.Context, now time.Time) (Standing, error) {
	first := !r.looked
	if r.looked = true; !first {
		if err := r.Auto.Refresh(ctx); err != nil {
			return Standing{Version: r.version}, err
		}
	}
	auto := r.Auto.Latest
	// This is read after the status, so that an outcome holds for what is deployed when it is given.
	newest, err := r.newest(ctx, auto)
	var obstacle finding.Finding
	switch refused := errors.As(err, &obstacle); {
	case err == nil:
	case refused && obstacle.Severity == finding.Wait:
		return r.unlessStalled(Standing{Version: r.version, Message: "Waiting: " + obstacle.Message + "."}, now), nil
	case refused && newest.Version != "":
	case first || apierrors.IsNotFound(err):
		return Standing{Version: r.version}, err
	default:
		return Standing{Version: r.version, Message: "Trying again: " + err.Error() + "."}, nil
	}
	if r.version == "" && (r.Wanted == "" || Names(r.Wanted, newest.Version, newest.Images)) {
		r.version = newest.Version
	} else if r.version == "" && auto.Spec.Workload == nil {
		r.version = r.Wanted
	}
	s := standingOf(auto, r.version)
	isNewest := newest.Version == r.version
	r.wasNewest = r.wasNewest || isNewest
	// Among Deployments or revisions, a run that has begun has its own outcome whatever follows it.
	ownOutcome := auto.Spec.Workload == nil && (s.Outcome != "" || s.Experiment != "")
	switch {
	case r.version == "":
		s = Standing{Message: fmt.Sprintf("Waiting for %s; the Deployment has %s.", r.Wanted, newest)}
	case isNewest && err != nil && s.Outcome == "":
		s.Outcome, s.Message = Failed, obstacle.Message+"."
	case !isNewest && r.wasNewest && !ownOutcome && s.Outcome != Rejected && s.Outcome != Failed:
		s.Outcome, s.Message = Superseded, fmt.Sprintf("%s has been replaced by %s.", r.version, newest)
	}
	return r.unlessStalled(r.unlessUnseen(s, now), now), nil
}

// unlessUnseen says so when the Deployment's template goes on waiting for a controller.
func (r *Release) unlessUnseen(s Standing, now time.Time) Standing {
	switch w := r.Auto.Latest.Status.Workload; {
	case w == nil || s.Outcome != "" || s.Version == "" || w.Version == s.Version:
		r.unseenSince = time.Time{}
	case r.unseenSince.IsZero():
		r.unseenSince = now
	case now.Sub(r.unseenSince) >= unseenGrace:
		s.Message = fmt.Sprintf("No controller has taken up %s. Is `gavel controller` running?", s.Version)
	}
	return s
}

// newest takes the controller's word where the user has named a version, and may not read what is deployed.
func (r *Release) newest(ctx context.Context, auto *v1alpha1.AutoPromotion) (autopromotion.Deployed, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if r.Wanted != "" && auto.Spec.Workload == nil {
		return autopromotion.Deployed{}, nil
	}
	newest, err := autopromotion.Newest(ctx, wire.Router, cluster.NewStore(r.Auto.Client, r.Auto.Client), auto)
	switch w := auto.Status.Workload; {
	case !apierrors.IsForbidden(err):
		return newest, err
	case r.Wanted == "":
		return newest, fmt.Errorf("cannot tell which version is deployed; name it with --version: %w", err)
	case w == nil:
		return newest, nil
	default:
		return autopromotion.Deployed{Version: w.Version, Images: w.Images}, nil
	}
}

// unlessStalled ends the wait on a stall that lasts. A rejected template is a stall too, which the next one ends.
func (r *Release) unlessStalled(s Standing, now time.Time) Standing {
	auto := r.Auto.Latest
	w, invalid := auto.Status.Workload, auto.Status.Reason == v1alpha1.ReasonInvalidSpec
	// Any other stall leaves the last template's state in the status.
	held := w != nil && auto.Status.Reason == string(w.State) && w.State != v1alpha1.TemplateServing
	// A loser that cannot be cleared away keeps no run from starting.
	harmless := held && !invalid || auto.Spec.Workload == nil && auto.Status.Reason == v1alpha1.ReasonCleanupFailed
	stalled := meta.IsStatusConditionTrue(auto.Status.Conditions, v1alpha1.ConditionStalled) && len(AutoCaveats(auto)) == 0
	switch {
	case s.Outcome != "" || !stalled || harmless:
		r.stalledSince = time.Time{}
	case invalid || !r.stalledSince.IsZero() && now.Sub(r.stalledSince) >= stallGrace:
		s.Outcome, s.Message = Stalled, auto.Status.Message
	case r.stalledSince.IsZero():
		r.stalledSince = now
	}
	return s
}
