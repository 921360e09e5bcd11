package autopromotion

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
)

// maxRetiring bounds the status when versions cannot be cleared away.
const maxRetiring = 16

// lost puts a version in line to be cleared away.
func lost(status *v1alpha1.AutoPromotionStatus, version string) {
	reprieve(status, version)
	status.Retiring = append(status.Retiring[max(0, len(status.Retiring)-maxRetiring+1):], v1alpha1.Retirement{Version: version})
}

func reprieve(status *v1alpha1.AutoPromotionStatus, versions ...string) {
	status.Retiring = slices.DeleteFunc(status.Retiring, func(r v1alpha1.Retirement) bool { return slices.Contains(versions, r.Version) })
}

// retire takes each losing version one step further: out of the route, out of the subsets, and down to zero.
// It returns a version that is still on its way out of the route, if any.
func (p *pass) retire(ctx context.Context, serving string) (draining string, err error) {
	reprieve(p.status, serving)
	var left []v1alpha1.Retirement
	for _, r := range p.status.Retiring {
		done, failure := p.retireOne(ctx, serving, &r)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("clearing %s away: %w", r.Version, failure))
		} else if r.IdleSince != nil && !r.Unrouted {
			draining = r.Version
		}
		if !done {
			left = append(left, r)
		}
	}
	p.status.Retiring = left
	return draining, err
}

func (p *pass) retireOne(ctx context.Context, serving string, r *v1alpha1.Retirement) (done bool, err error) {
	router, err := p.router(serving, r.Version)
	if err != nil {
		return false, err
	}
	if _, adds := router.(routing.Retirer); !adds && p.auto.Spec.ScaleDown == nil {
		return true, nil
	}
	state, err := router.Read(ctx, p.Objects)
	switch {
	case hasCode(err, baselineNotFound) && p.status.Active != nil:
		return false, nil // the running canary has all the traffic
	case err != nil && !hasCode(err, canaryNotFound):
		return false, err
	case state.Weight > 0:
		*r = v1alpha1.Retirement{Version: r.Version}
		return false, nil
	case r.IdleSince == nil:
		if state.Pending != "" {
			return false, nil
		}
		r.IdleSince = &metav1.MicroTime{Time: p.now}
	}
	if !r.Unrouted {
		if err := p.unroute(ctx, router, r); err != nil || !r.Unrouted {
			return false, err
		}
	}
	if p.auto.Spec.ScaleDown == nil || !beaten(outcomeOf(p.status.Tried, r.Version)) {
		return true, nil
	}
	if !p.waited(r.IdleSince.Time, p.scaleDownAfter) {
		return false, nil
	}
	// A route that Gavel does not shift, such as a tester's, may still need the pods.
	if has, err := p.hasTraffic(ctx, r.Version); has || err != nil {
		return false, err
	}
	return p.scaleDown(ctx, serving, r.Version)
}

// unroute makes the router's next removal, once the proxies have had time to learn of the last change.
func (p *pass) unroute(ctx context.Context, router routing.Router, r *v1alpha1.Retirement) error {
	last := r.IdleSince
	if r.ChangedAt != nil {
		last = r.ChangedAt
	}
	if !p.waited(last.Time, p.settle) {
		return nil
	}
	var changes []routing.Change
	if retirer, ok := router.(routing.Retirer); ok {
		var err error
		if changes, err = retirer.Retire(ctx, p.Objects, r.Version); err != nil {
			return err
		}
	}
	if r.Unrouted = len(changes) == 0; r.Unrouted {
		return nil
	}
	// The time is stored before the write, so that a crash cannot cut the next wait short.
	r.ChangedAt = &metav1.MicroTime{Time: p.now}
	p.wakeAt(p.now.Add(p.settle))
	p.afterStoring(func(ctx context.Context) error { return routing.Apply(ctx, p.Objects, changes) })
	return nil
}

func (p *pass) waited(since time.Time, wait time.Duration) bool {
	p.wakeAt(since.Add(wait))
	return !p.now.Before(since.Add(wait))
}
