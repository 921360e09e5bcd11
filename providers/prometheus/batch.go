package prometheus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

const (
	// batchSize is the most experiments in one query. It keeps a reply to a megabyte or two.
	batchSize = 40
	// maxLinger is the longest that a read waits for others of the same span.
	maxLinger = 100 * time.Millisecond
	// rememberedBatches bounds the memory of which spans were asked for.
	rememberedBatches = 1024
)

// ask is one experiment's part in a query.
type ask struct {
	// shape is equal for asks that differ only in their scopes.
	shape   unique.Handle[string]
	tallies []counts.Tally
	// scopes narrow each tally to the experiment, with Equal or Match on the same labels in every such ask.
	scopes [][]promql.Matcher
}

func newAsk(tallies []counts.Tally, scopes [][]promql.Matcher) *ask {
	shape := fmt.Sprint(tallies)
	for _, scope := range scopes {
		for _, m := range scope {
			shape += " " + m.Label
		}
	}
	return &ask{unique.Make(shape), tallies, scopes}
}

// fetcher returns the rows of each of an ask's tallies. They may include other experiments' rows, and are read-only.
type fetcher func(context.Context, *ask) ([][]counts.Row, error)

func directFetcher(reader counts.Reader, span counts.Span) fetcher {
	return func(ctx context.Context, a *ask) ([][]counts.Row, error) {
		return reader.Read(ctx, span, merge([]*ask{a}))
	}
}

// merge returns tallies that cover all the asks, which have one shape.
func merge(asks []*ask) []counts.Tally {
	tallies := slices.Clone(asks[0].tallies)
	for i := range tallies {
		for j, first := range asks[0].scopes[i] {
			patterns := make([]string, len(asks))
			for k, a := range asks {
				patterns[k] = a.scopes[i][j].Pattern()
			}
			slices.Sort(patterns)
			if patterns = slices.Compact(patterns); len(patterns) > 1 {
				first.Operator, first.Value = promql.Match, strings.Join(patterns, "|")
			}
			tallies[i] = tallies[i].With(first)
		}
	}
	return tallies
}

// batcher answers the experiments that ask for one span at about the same time with few queries.
type batcher struct {
	// aside takes the queries that must not hold up the shared ones.
	shared, aside counts.Reader
	pace          pace

	mu        sync.Mutex
	gathering map[batchKey][]waiter
	asked     map[batchKey]bool
}

type batchKey struct {
	span  counts.Span
	shape unique.Handle[string]
}

type waiter struct {
	ctx    context.Context
	ask    *ask
	answer chan<- answer
}

type answer struct {
	rows [][]counts.Row
	err  error
}

// deliver does nothing for a waiter that another query has answered.
func deliver(batch []waiter, a answer) {
	for _, w := range batch {
		select {
		case w.answer <- a:
		default:
		}
	}
}

func newBatcher(shared, aside counts.Reader) *batcher {
	return &batcher{shared: shared, aside: aside, gathering: map[batchKey][]waiter{}, asked: map[batchKey]bool{}}
}

func (b *batcher) fetcher(span counts.Span) fetcher {
	return func(ctx context.Context, a *ask) ([][]counts.Row, error) {
		if b.pace.isSlow(a) {
			return b.readAlone(ctx, span, a)
		}
		done := make(chan answer, 1)
		b.join(batchKey{span, a.shape}, waiter{ctx, a, done})
		select {
		case result := <-done:
			return result.rows, result.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// join sends the first ask for a span at once, so that a lone reader never waits. Later ones wait for company.
func (b *batcher) join(key batchKey, w waiter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.asked[key] {
		if len(b.asked) >= rememberedBatches {
			clear(b.asked)
		}
		b.asked[key] = true
		go b.send(key.span, []waiter{w})
		return
	}
	if b.gathering[key] = append(b.gathering[key], w); len(b.gathering[key]) == 1 {
		time.AfterFunc(min(key.span.Length()/50, maxLinger), func() { b.flush(key) })
	}
}

func (b *batcher) flush(key batchKey) {
	b.mu.Lock()
	waiters := b.gathering[key]
	delete(b.gathering, key)
	b.mu.Unlock()

	// A query matches every pairing of its namespaces and services; keeping a namespace together fetches less in vain.
	slices.SortFunc(waiters, func(a, b waiter) int {
		return cmp.Compare(a.ask.scopes[0][0].Value, b.ask.scopes[0][0].Value)
	})
	for batch := range slices.Chunk(waiters, batchSize) {
		go b.send(key.span, batch)
	}
}

// send halves a batch that is refused, and splits one that is slow, so that one experiment's series cannot blind the others.
func (b *batcher) send(span counts.Span, batch []waiter) {
	waiting, release := whileAnyWaits(batch)
	defer release()
	ctx, abandon := context.WithCancelCause(waiting)
	defer abandon(nil)
	patience, began := b.pace.patience(), time.Now()
	defer time.AfterFunc(patience, func() {
		if left, split := b.split(ctx, span, batch, patience); split {
			abandon(errSplit)
			b.sendAlone(span, left)
		}
	}).Stop()

	rows, err := b.shared.Read(ctx, span, merge(asksOf(batch)))
	b.pace.took(time.Since(began))
	switch {
	case err != nil && errors.Is(context.Cause(ctx), errSplit):
	case len(batch) > 1 && (errors.Is(err, store.ErrTooLarge) || errors.Is(err, providers.ErrBadQuery)):
		go b.send(span, batch[:len(batch)/2])
		go b.send(span, batch[len(batch)/2:])
	default:
		deliver(batch, answer{rows, err})
	}
}

func asksOf(batch []waiter) []*ask {
	asks := make([]*ask, len(batch))
	for i, w := range batch {
		asks[i] = w.ask
	}
	return asks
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
