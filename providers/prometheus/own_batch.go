package prometheus

import (
	"context"
	"errors"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
)

// tallyReader returns the rows of each tally in one span. They are read-only.
type tallyReader func(context.Context, []counts.Tally) ([][]counts.Row, error)

var errNoCompany = errors.New("no other experiment asks for such series")

// ownBatcher lets users' own metrics share queries where their selectors differ only in whose series they pick.
//
// A shared query is only a short cut. Where it fails, is slow, or cannot give an experiment's counts exactly,
// that experiment reads by itself, on its namespace's budget. So no error and no count comes from another's series.
type ownBatcher struct {
	*gatherer
	// shared has as many slots as the pacer. It serves the batches of several namespaces, and direct those of one.
	shared, direct counts.Reader
	// unfit are the asks that were slow or failed even alone. They would spoil a shared query again.
	unfit slowAsks
}

func newOwnBatcher(shared, direct counts.Reader, timeout time.Duration) *ownBatcher {
	b := &ownBatcher{shared: shared, direct: direct}
	b.gatherer = newGatherer(newPacer(sharedOwnConcurrency, timeout), b.answer)
	return b
}

func (b *ownBatcher) reader(s *source, span counts.Span) tallyReader {
	return func(ctx context.Context, tallies []counts.Tally) ([][]counts.Row, error) {
		part := s.partOf(tallies)
		if !b.unfit.has(part.ask, time.Now()) {
			if shared, err := b.fetch(ctx, s.query.Namespace, span, part.ask); err == nil {
				if rows, exact := part.pick(shared); exact {
					return rows, nil
				}
			} else if ctx.Err() != nil {
				return nil, err
			}
		}
		began := time.Now()
		rows, err := s.direct.Read(ctx, span, tallies)
		if err == nil && time.Since(began) < b.pacer.slowAfter() {
			b.unfit.remove(part.ask)
		} else {
			b.unfit.add(part.ask, time.Now())
		}
		return rows, err
	}
}

// answer halves a batch that is refused, since it may only be too large. After any other failure, each reads alone.
func (b *ownBatcher) answer(span counts.Span, batch []waiter) {
	if len(batch) == 1 {
		answerAll(batch, nil, errNoCompany)
		return
	}
	ctx, release := whileAnyWaits(batch)
	defer release()
	rows, err := b.read(ctx, span, batch)
	if isRefusal(err) {
		b.split(span, batch, 2)
	} else {
		answerAll(batch, rows, err)
	}
}

// read charges a team for a batch that is all its own, so that selectors which nobody else has take nobody's slots.
func (b *ownBatcher) read(ctx context.Context, span counts.Span, batch []waiter) ([][]counts.Row, error) {
	if namespace := batch[0].namespace; namespace == batch[len(batch)-1].namespace {
		reader := b.direct
		reader.Client = reader.Client.For(namespace)
		ctx, cancel := context.WithTimeout(ctx, b.pacer.slowAfter())
		defer cancel()
		return reader.Outline(ctx, span, merge(batch))
	}
	return b.pacer.pace(ctx, func(ctx context.Context) ([][]counts.Row, error) {
		return b.shared.Outline(ctx, span, merge(batch))
	})
}
