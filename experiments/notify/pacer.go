package notify

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gavel-judge/gavel/experiments/outbound"
)

// receiver is what a service's rate limit applies to.
type receiver struct {
	outbound.Endpoint
	channel string
}

// pacer spaces the messages to one receiver, whichever Experiments they come from.
// The most urgent lane goes first, and of equals the one that has waited longest.
type pacer struct {
	mu sync.Mutex
	// lines holds the receivers that must be left alone for now.
	lines map[receiver]*line
}

type line struct {
	opensAt time.Time
	waiting []*waiter
}

type waiter struct {
	// urgency may rise during the wait.
	urgency *atomic.Int32
	gap     time.Duration
	// turn says whether others are left waiting.
	turn chan bool
}

// wait takes the receiver's next turn and keeps others off it for the gap. It reports whether they are waiting.
func (p *pacer) wait(ctx context.Context, r receiver, gap time.Duration, urgency *atomic.Int32) (crowded bool, err error) {
	w := &waiter{urgency, gap, make(chan bool, 1)}
	p.mu.Lock()
	l, closed := p.lines[r]
	if closed {
		l.waiting = append(l.waiting, w)
	} else {
		p.shut(r, gap)
	}
	p.mu.Unlock()
	if !closed {
		return false, nil
	}
	select {
	case crowded = <-w.turn:
		return crowded, nil
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		l.waiting = slices.DeleteFunc(l.waiting, func(other *waiter) bool { return other == w })
		return false, ctx.Err()
	}
}

// hold keeps every message off a receiver that has asked for a pause.
func (p *pacer) hold(r receiver, pause time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shut(r, pause)
}

func (p *pacer) shut(r receiver, pause time.Duration) {
	if pause <= 0 {
		return
	}
	if p.lines[r] == nil {
		p.lines[r] = &line{}
	}
	if l, until := p.lines[r], time.Now().Add(pause); until.After(l.opensAt) {
		l.opensAt = until
		time.AfterFunc(pause, func() { p.open(r, time.Now()) })
	}
}

// open gives out the turns that are due at a time.
func (p *pacer) open(r receiver, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lines[r]
	if l == nil || now.Before(l.opensAt) {
		return
	}
	for len(l.waiting) > 0 {
		next := slices.MaxFunc(l.waiting, func(a, b *waiter) int { return cmp.Compare(a.urgency.Load(), b.urgency.Load()) })
		l.waiting = slices.DeleteFunc(l.waiting, func(w *waiter) bool { return w == next })
		if next.turn <- len(l.waiting) > 0; next.gap > 0 {
			p.shut(r, next.gap)
			return
		}
	}
	delete(p.lines, r)
}
