package prometheus

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
)

const (
	// batchSize is the most experiments in one query. It keeps a reply to a few megabytes.
	batchSize = 128
	// Asks wait for company until none has come for quietTime, and for maxLinger at most. That trades delay for fewer queries.
	quietTime, maxLinger = 40 * time.Millisecond, 500 * time.Millisecond
	// rememberedBatches bounds the memory of which spans were asked for.
	rememberedBatches = 1024
)

// gatherer makes batches of the asks that have one shape and span, and come at about the same time.
type gatherer struct {
	// send answers each waiter of a batch.
	send  func(counts.Span, []waiter)
	pacer *pacer

	mu        sync.Mutex
	gathering map[batchKey]*gathering
	asked     map[batchKey]bool
}

type batchKey struct {
	span  counts.Span
	shape unique.Handle[string]
}

type gathering struct {
	waiters  []waiter
	timer    *time.Timer
	deadline time.Time
	// due says that the timer has fired. The batch still takes asks, until there is room for its query.
	due bool
}

type waiter struct {
	ctx       context.Context
	namespace string
	ask       *ask
	answer    chan<- answer
}

type answer struct {
	rows [][]counts.Row
	err  error
}

func newGatherer(p *pacer, send func(counts.Span, []waiter)) *gatherer {
	return &gatherer{pacer: p, send: send, gathering: map[batchKey]*gathering{}, asked: map[batchKey]bool{}}
}

func (g *gatherer) fetch(ctx context.Context, namespace string, span counts.Span, a *ask) ([][]counts.Row, error) {
	done := make(chan answer, 1)
	g.join(batchKey{span, a.shape}, waiter{ctx, namespace, a, done})
	select {
	case result := <-done:
		return result.rows, result.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// join sends the first ask for a span at once, so that a lone reader never waits. Later ones wait for company.
func (g *gatherer) join(key batchKey, w waiter) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.asked[key] {
		if len(g.asked) >= rememberedBatches {
			clear(g.asked)
		}
		g.asked[key] = true
		go g.send(key.span, []waiter{w})
		return
	}
	batch := g.gathering[key]
	if batch == nil {
		batch = &gathering{deadline: time.Now().Add(min(key.span.Length()/30, maxLinger))}
		batch.timer = time.AfterFunc(maxLinger, func() { g.flush(key, batch) })
		g.gathering[key] = batch
	}
	batch.waiters = append(batch.waiters, w)
	wait := min(quietTime, time.Until(batch.deadline))
	if len(batch.waiters) == batchSize {
		delete(g.gathering, key)
		wait = 0
	}
	if !batch.due {
		batch.timer.Reset(wait)
	}
}

// flush lets a batch grow while the store is busy, or many small ones would queue up and make it busier.
// It may come twice, if the timer was reset just as it fired.
func (g *gatherer) flush(key batchKey, batch *gathering) {
	g.mu.Lock()
	batch.due = true
	g.mu.Unlock()
	g.pacer.awaitRoom()
	g.mu.Lock()
	waiters := batch.waiters
	if batch.waiters = nil; g.gathering[key] == batch {
		delete(g.gathering, key)
	}
	g.mu.Unlock()
	if len(waiters) > 0 {
		// If the batch is split, a team stays together.
		slices.SortFunc(waiters, func(a, b waiter) int { return cmp.Compare(a.namespace, b.namespace) })
		g.send(key.span, waiters)
	}
}

// split sends a batch again, in parts.
func (g *gatherer) split(span counts.Span, batch []waiter, parts int) {
	for part := range slices.Chunk(batch, (len(batch)+parts-1)/parts) {
		go g.send(span, part)
	}
}

// answerAll hands each waiter little more than its own rows, or each would search the whole batch's, and hold them.
func answerAll(batch []waiter, rows [][]counts.Row, err error) {
	indexes := make([]rowIndex, len(rows))
	for i := range indexes {
		indexes[i] = rowIndex{}
	}
	for _, w := range batch {
		own := rows
		if len(batch) > 1 && err == nil {
			own = make([][]counts.Row, len(rows))
			for i := range rows {
				own[i] = indexes[i].within(rows[i], w.ask.tallies[i], w.ask.scopes[i])
			}
		}
		w.answer <- answer{own, err}
	}
}

// whileAnyWaits returns a context that ends when those of all the waiters have.
func whileAnyWaits(batch []waiter) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(batch[0].ctx))
	var gone atomic.Int64
	stops := make([]func() bool, len(batch))
	for i, w := range batch {
		stops[i] = context.AfterFunc(w.ctx, func() {
			if gone.Add(1) == int64(len(batch)) {
				cancel()
			}
		})
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel()
	}
}
