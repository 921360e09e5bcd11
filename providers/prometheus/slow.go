package prometheus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
)

const (
	// A shared query is slow after minSlowAfter, or after slowFactor times the usual time if that is longer.
	// Lower values set a slow service aside sooner, and split more batches in vain on a store that is merely busy.
	minSlowAfter = 2 * time.Second
	slowFactor   = 3
	// maxSlowAfter leaves a look the time to ask again. Without it, a query that always timed out would never be split.
	maxSlowAfter = 15 * time.Second
	// slowFor is the longest that a slow ask stays out of the shared queries. Each return may hold up a batch once.
	slowFor = 5 * time.Minute
)

var errSlow = errors.New("the query takes far longer than the others")

// pacer runs the shared queries, and gives up on one that is slow.
// Going by the usual time lets a store that is slow for all answer in its own.
type pacer struct {
	// slots are as many as the reader's own, so that a wait for one does not count as slowness.
	slots chan struct{}
	limit time.Duration

	mu     sync.Mutex
	recent [15]time.Duration
	next   int
}

func newPacer(slots int, timeout time.Duration) *pacer {
	return &pacer{slots: make(chan struct{}, slots), limit: min(maxSlowAfter, timeout/2)}
}

func (p *pacer) pace(ctx context.Context, read func(context.Context) ([][]counts.Row, error)) ([][]counts.Row, error) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for other queries to end: %w", ctx.Err())
	}
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, p.slowAfter(), errSlow)
	defer cancel()
	rows, err := read(ctx)
	p.took(time.Since(began))
	if err != nil && errors.Is(context.Cause(ctx), errSlow) {
		return nil, errSlow
	}
	return rows, err
}

// awaitRoom returns when the queries that wait now have all begun, and a slot is free.
func (p *pacer) awaitRoom() {
	p.slots <- struct{}{}
	<-p.slots
}

func (p *pacer) took(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recent[p.next], p.next = d, (p.next+1)%len(p.recent)
}

func (p *pacer) slowAfter() time.Duration {
	p.mu.Lock()
	recent := p.recent
	p.mu.Unlock()
	slices.Sort(recent[:])
	return min(p.limit, max(minSlowAfter, slowFactor*recent[len(recent)/2]))
}

// slowAsks remembers for a while which asks were slow even alone.
type slowAsks struct {
	mu    sync.Mutex
	until map[string]time.Time
	swept time.Time
}

func (a *ask) identity() string { return fmt.Sprint(a.shape.Value(), a.scopes) }

func (s *slowAsks) add(a *ask, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.until == nil {
		s.until = map[string]time.Time{}
	}
	s.until[a.identity()] = now.Add(slowFor)
}

func (s *slowAsks) remove(a *ask) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.until) > 0 {
		delete(s.until, a.identity())
	}
}

func (s *slowAsks) has(a *ask, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.swept) > slowFor {
		maps.DeleteFunc(s.until, func(_ string, until time.Time) bool { return now.After(until) })
		s.swept = now
	}
	return len(s.until) > 0 && !now.After(s.until[a.identity()])
}
