package api

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	// concurrency bounds the calls that are open at once, and so those sent before a limit is known.
	concurrency = 8
	// tenantConcurrency leaves room for others while one namespace's queries hang.
	tenantConcurrency = 4
	// longestWait for a new period is a third of the time that a look has. Beyond it the caller is told, and asks again.
	longestWait = 10 * time.Second
	// unstatedPause follows a 429 that gives no time.
	unstatedPause = time.Minute
	// resetJitter is how far two answers of one period may differ on its end, which they give in whole seconds.
	resetJitter = 2 * time.Second
)

// limiter keeps to what Datadog's last answers said is left of a limit, which the whole organization shares.
type limiter struct {
	now     func() time.Time
	reserve float64
	open    chan struct{}

	mu               sync.Mutex
	limit, remaining int
	reset            time.Time
	// used counts each tenant's calls in this period, and usedBefore in the one before.
	used, usedBefore map[string]int
	openOf           map[string]chan struct{}
}

func newLimiter(o Options) *limiter {
	return &limiter{
		now: o.Now, reserve: o.Reserve, open: make(chan struct{}, concurrency),
		used: map[string]int{}, openOf: map[string]chan struct{}{},
	}
}

// admit lets one call go, or says until when none can.
func (l *limiter) admit(ctx context.Context, tenant string) (done func(), err error) {
	l.mu.Lock()
	if l.openOf[tenant] == nil {
		l.openOf[tenant] = make(chan struct{}, tenantConcurrency)
	}
	own := l.openOf[tenant]
	l.mu.Unlock()
	if err := enter(ctx, own); err != nil {
		return nil, err
	}
	if err = l.await(ctx, tenant); err == nil {
		err = enter(ctx, l.open)
	}
	if err != nil {
		<-own
		return nil, err
	}
	return func() { <-l.open; <-own }, nil
}

func enter(ctx context.Context, places chan<- struct{}) error {
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for other calls to Datadog: %w", ctx.Err())
	}
}

func (l *limiter) await(ctx context.Context, tenant string) error {
	for {
		wait, err := l.take(tenant)
		if err == nil || wait > longestWait {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
	}
}

func (l *limiter) take(tenant string) (wait time.Duration, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch wait = l.reset.Sub(l.now()); {
	case wait <= 0:
	case float64(l.remaining) <= l.reserve*float64(l.limit):
		return wait, l.usedUp("Datadog's rate limit")
	case l.used[tenant] > l.remaining && l.isShared(tenant):
		return wait, l.usedUp("the namespace's part of Datadog's rate limit")
	}
	l.remaining--
	l.used[tenant]++
	return 0, nil
}

// isShared reports whether another tenant has lately called too.
func (l *limiter) isShared(tenant string) bool {
	for _, used := range []map[string]int{l.used, l.usedBefore} {
		if _, own := used[tenant]; len(used) > 1 || len(used) == 1 && !own {
			return true
		}
	}
	return false
}

func (l *limiter) usedUp(what string) error {
	return fmt.Errorf("%s is used up until %s; lengthen analysis.interval, or ask Datadog to raise the limit",
		what, l.reset.UTC().Format(time.RFC3339))
}

// learn reads an answer's headers. It returns an error if the call was refused for the limit.
func (l *limiter) learn(response *http.Response) error {
	header := func(name string) (int, bool) {
		n, err := strconv.ParseInt(response.Header.Get("X-RateLimit-"+name), 10, 32)
		return int(n), err == nil && n >= 0
	}
	remaining, counted := header("Remaining")
	seconds, timed := header("Reset")
	// A reset of 0 is less than a second away.
	wait := time.Duration(max(seconds, 1)) * time.Second
	refused := response.StatusCode == http.StatusTooManyRequests
	switch {
	case refused && !timed:
		remaining, wait = 0, unstatedPause
	case refused:
		remaining = 0
	case !counted || !timed:
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit, _ = header("Limit")
	switch now := l.now(); {
	case !now.Before(l.reset) || now.Add(wait).Sub(l.reset) > resetJitter:
		l.reset, l.remaining = now.Add(wait), remaining
		l.usedBefore, l.used = l.used, map[string]int{}
	default:
		// Answers come in any order, and calls under way are already taken off.
		l.remaining = min(l.remaining, remaining)
	}
	if refused {
		return l.usedUp("Datadog's rate limit")
	}
	return nil
}
