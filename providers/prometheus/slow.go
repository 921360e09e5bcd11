package prometheus

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
)

const (
	// A shared query is slow after leastPatience, or after slowFactor times the usual time if that is longer.
	leastPatience = 2 * time.Second
	slowFactor    = 3
	// rememberedSlow bounds the memory of which experiments are slow.
	rememberedSlow = 1024
)

var errSplit = errors.New("smaller queries have taken this one's place")

// pace knows how long shared queries take, and which experiments' take longer.
// Going by the usual time keeps a store that is slow for all from being asked everything twice.
type pace struct {
	mu     sync.Mutex
	recent [15]time.Duration
	next   int
	slow   map[string]bool
}

func (p *pace) took(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recent[p.next], p.next = d, (p.next+1)%len(p.recent)
}

func (p *pace) patience() time.Duration {
	p.mu.Lock()
	recent := p.recent
	p.mu.Unlock()
	slices.Sort(recent[:])
	return max(leastPatience, slowFactor*recent[len(recent)/2])
}

func (a *ask) identity() string { return fmt.Sprint(a.shape.Value(), a.scopes) }

func (p *pace) isSlow(a *ask) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.slow) > 0 && p.slow[a.identity()]
}

func (p *pace) setSlow(a *ask, slow bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slow == nil || len(p.slow) >= rememberedSlow {
		p.slow = map[string]bool{}
	}
	if slow {
		p.slow[a.identity()] = true
	} else {
		delete(p.slow, a.identity())
	}
}

// split asks for a slow batch in parts, while its own query goes on. Once a part is answered, the fault
// is not the store's, and split returns the waiters of the other parts. It gives up when ctx ends.
func (b *batcher) split(ctx context.Context, span counts.Span, batch []waiter, patience time.Duration) (left []waiter, split bool) {
	if len(batch) == 1 {
		return batch, true
	}
	for ; ctx.Err() == nil; patience *= 2 {
		round, cancel := context.WithTimeout(ctx, patience)
		if left = b.askInParts(round, span, batch); len(left) == len(batch) {
			<-round.Done() // a store that refuses at once is not asked again at once
		}
		if cancel(); len(left) < len(batch) {
			return left, ctx.Err() == nil
		}
	}
	return nil, false
}

// askInParts returns the waiters that it could not answer.
func (b *batcher) askInParts(ctx context.Context, span counts.Span, batch []waiter) (left []waiter) {
	var mu sync.Mutex
	var parts sync.WaitGroup
	// The square root makes the fewest queries, of parts now and of one part's members after.
	for part := range slices.Chunk(batch, int(math.Sqrt(float64(len(batch))))) {
		parts.Go(func() {
			if rows, err := b.aside.Read(ctx, span, merge(asksOf(part))); err == nil {
				deliver(part, answer{rows: rows})
				return
			}
			mu.Lock()
			defer mu.Unlock()
			left = append(left, part...)
		})
	}
	parts.Wait()
	return left
}

func (b *batcher) sendAlone(span counts.Span, waiters []waiter) {
	for _, w := range waiters {
		go func() {
			rows, err := b.readAlone(w.ctx, span, w.ask)
			deliver([]waiter{w}, answer{rows, err})
		}()
	}
}

// readAlone keeps an ask out of the shared queries until it is answered in good time.
func (b *batcher) readAlone(ctx context.Context, span counts.Span, a *ask) ([][]counts.Row, error) {
	b.pace.setSlow(a, true)
	began := time.Now()
	rows, err := directFetcher(b.aside, span)(ctx, a)
	if err == nil && time.Since(began) < b.pace.patience() {
		b.pace.setSlow(a, false)
	}
	return rows, err
}
