package prometheus

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// slowParts is how many parts a slow batch is split in, so that a second split leaves each ask alone.
const slowParts = 12

// ask is one experiment's part in a query.
type ask struct {
	// shape is equal for asks that differ only in their scopes.
	shape   unique.Handle[string]
	tallies []counts.Tally
	// scopes narrow each tally to the experiment, with Equal or Match on the same labels in every such ask.
	scopes [][]promql.Matcher
	// canary holds matchers of which any one marks a series of the canary, as far as the ask knows them.
	canary []promql.Matcher
}

func newAsk(tallies []counts.Tally, scopes [][]promql.Matcher) *ask {
	shape := make([]byte, 0, 2048)
	for i, t := range tallies {
		shape = t.AppendKey(shape)
		for _, m := range scopes[i] {
			shape = append(append(shape, m.Label...), 0xff)
		}
	}
	return &ask{shape: unique.Make(string(shape)), tallies: tallies, scopes: scopes}
}

// fetcher returns the rows of each of an ask's tallies. They may include other experiments' rows, and are read-only.
type fetcher func(context.Context, *ask) ([][]counts.Row, error)

func directFetcher(reader counts.Reader, span counts.Span) fetcher {
	return func(ctx context.Context, a *ask) ([][]counts.Row, error) {
		return reader.Read(ctx, span, merge([]waiter{{ask: a}}))
	}
}

// merge returns tallies that cover all the asks of a batch.
func merge(batch []waiter) []counts.Tally {
	tallies, patterns := slices.Clone(batch[0].ask.tallies), make([]string, len(batch))
	for i := range tallies {
		scope := slices.Clone(batch[0].ask.scopes[i])
		for j := range scope {
			for k, w := range batch {
				patterns[k] = w.ask.scopes[i][j].Pattern()
			}
			slices.Sort(patterns)
			if distinct := slices.Compact(patterns); len(distinct) > 1 {
				scope[j] = promql.Like(scope[j].Label, strings.Join(distinct, "|"))
			}
		}
		tallies[i] = tallies[i].With(scope...)
	}
	return tallies
}

// batcher answers the presets of the experiments that ask for one span at about the same time with few queries.
type batcher struct {
	*gatherer
	// shared has as many slots as the pacer.
	shared counts.Reader
	// aside takes the asks that are slow even alone, so that they hold up only each other.
	aside counts.Reader
	slow  slowAsks
}

func newBatcher(shared, aside counts.Reader, timeout time.Duration) *batcher {
	b := &batcher{shared: shared, aside: aside}
	b.gatherer = newGatherer(newPacer(presetConcurrency, timeout), b.answer)
	return b
}

func (b *batcher) fetcher(namespace string, span counts.Span) fetcher {
	return func(ctx context.Context, a *ask) ([][]counts.Row, error) {
		if b.slow.has(a, time.Now()) {
			return b.readAside(ctx, namespace, span, a)
		}
		return b.fetch(ctx, namespace, span, a)
	}
}

// answer splits a batch that is refused or slow, so that one experiment's series cannot blind the others.
func (b *batcher) answer(span counts.Span, batch []waiter) {
	ctx, release := whileAnyWaits(batch)
	defer release()
	rows, err := b.pacer.pace(ctx, func(ctx context.Context) ([][]counts.Row, error) {
		return b.shared.Read(ctx, span, merge(batch))
	})
	switch slow := errors.Is(err, errSlow); {
	case len(batch) > 1 && slow:
		b.split(span, batch, slowParts)
	case len(batch) > 1 && isRefusal(err):
		b.split(span, batch, 2)
	case slow:
		b.slow.add(batch[0].ask, time.Now())
		rows, err = b.readAside(ctx, batch[0].namespace, span, batch[0].ask)
		fallthrough
	default:
		answerAll(batch, rows, err)
	}
}

// readAside takes an ask back into the shared queries once it is answered in good time, as after a stall of the store's.
func (b *batcher) readAside(ctx context.Context, namespace string, span counts.Span, a *ask) ([][]counts.Row, error) {
	began, reader := time.Now(), b.aside
	reader.Client = reader.Client.For(namespace)
	rows, err := directFetcher(reader, span)(ctx, a)
	if err == nil && time.Since(began) < b.pacer.slowAfter() {
		b.slow.remove(a)
	}
	return rows, err
}
