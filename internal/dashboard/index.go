package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

const (
	// A listing is reused for restFactor times as long as it took to make, within these bounds. However many pages
	// are open, a small cluster's are then current, and a large one's cost the process and the API server little.
	restFactor                = 10
	shortestRest, longestRest = 500 * time.Millisecond, 10 * time.Second
	// listWait is how long a page waits for a new listing before it shows the last, if that is under listTimeout old.
	listWait    = time.Second
	listTimeout = time.Minute
)

// listing is every rollout as a row, with the most urgent first. It never changes once it is made.
type listing struct {
	rows   []row
	readAt time.Time
	// leftOut says why there are no AutoPromotions.
	leftOut error
}

// index keeps the latest listing, and makes a new one only while a page asks.
type index struct {
	source Source
	flight singleflight.Group

	mu        sync.Mutex
	latest    *listing
	restUntil time.Time
}

func (x *index) listing(ctx context.Context) (*listing, error) {
	x.mu.Lock()
	latest, resting := x.latest, time.Now().Before(x.restUntil)
	x.mu.Unlock()
	if resting {
		return latest, nil
	}
	var impatient <-chan time.Time
	if latest != nil && time.Since(latest.readAt) < listTimeout {
		impatient = time.After(listWait)
	}
	select {
	case made := <-x.flight.DoChan("", func() (any, error) { return x.renew(context.WithoutCancel(ctx)) }):
		return made.Val.(*listing), made.Err
	case <-impatient:
		return latest, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (x *index) renew(ctx context.Context) (l *listing, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	// The HTTP server would catch a panic, but not here, where it would end the process that runs the rollouts.
	defer func() {
		if fault := recover(); fault != nil {
			l, err = nil, fmt.Errorf("a fault in Gavel: %v", fault)
		}
	}()
	began := time.Now()
	experiments, err := x.source.Experiments(ctx)
	if err == nil {
		autos, leftOut := x.source.AutoPromotions(ctx)
		l = &listing{rowsOf(experiments, autos, viewpointOf(x.source.Scope(), began)), began, leftOut}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.latest = l; err == nil {
		x.restUntil = time.Now().Add(min(max(restFactor*time.Since(began), shortestRest), longestRest))
	}
	return l, err
}

func rowsOf(experiments []v1alpha1.Experiment, autos []v1alpha1.AutoPromotion, from viewpoint) []row {
	rows := make([]row, 0, len(experiments)+len(autos))
	runs := statusview.LatestRuns(experiments)
	for i := range experiments {
		e := &experiments[i]
		rows = append(rows, experimentRow(e, statusview.StateAmong(e, runs, from.now), from))
	}
	for i := range autos {
		auto := &autos[i]
		rows = append(rows, autoRow(auto, runs[types.NamespacedName{Namespace: auto.Namespace, Name: auto.Name}], from))
	}
	slices.SortFunc(rows, func(a, b row) int {
		if a.urgency != b.urgency {
			return a.urgency - b.urgency
		}
		return cmp.Or(b.order.Compare(a.order), strings.Compare(a.Link, b.Link))
	})
	return rows
}
