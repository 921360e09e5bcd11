package prometheus

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// longestLag is how long series that all stopped at once are awaited while the store takes in others.
// It is above the default of maxBlindDuration, so that a canary is rolled back before they are given up.
const longestLag = 20 * time.Minute

// watch finds out whether the store has all of one span for one experiment.
// Each question comes before the counts that it vouches for, so that no sample can arrive between the two.
type watch struct {
	span    counts.Span
	now     time.Time
	arrival counts.Arrival
	// canary is the newest sample of the canary's series alone.
	canary int64
	// names are the metrics that were read.
	names []string
}

// recent reports whether any of the experiment's series may yet be awaited.
func (w *watch) recent() bool { return w.now.Sub(time.UnixMilli(w.span.End)) < longestLag }

// fetcher adds to each ask the question how far its series have arrived.
func (w *watch) fetcher(next fetcher) fetcher {
	return func(ctx context.Context, a *ask) ([][]counts.Row, error) {
		tallies, scopes := slices.Clone(a.tallies), slices.Clone(a.scopes)
		for i, t := range a.tallies {
			var by []string
			for _, m := range slices.Concat(a.scopes[i], a.canary) {
				if !slices.Contains(by, m.Label) {
					by = append(by, m.Label)
				}
			}
			if arrivals := w.arrivals(t, by...); len(arrivals.Members) > 0 {
				tallies, scopes = append(tallies, arrivals), append(scopes, a.scopes[i])
			}
		}
		tables, err := next(ctx, newAsk(tallies, scopes))
		if err != nil {
			return nil, err
		}
		var marks []promql.Filter
		for _, m := range a.canary {
			marks = append(marks, promql.NewFilter(m))
		}
		for i := len(a.tallies); i < len(tables); i++ {
			w.add(tables[i], scopes[i], func(row counts.Row) bool {
				return slices.ContainsFunc(marks, func(f promql.Filter) bool { return f.Accepts(row.Labels.Get) })
			})
		}
		return tables[:len(a.tallies)], nil
	}
}

// reader adds to a user's tallies, which are one for each version, the question how far their series have arrived.
func (w *watch) reader(next tallyReader) tallyReader {
	return func(ctx context.Context, tallies []counts.Tally) ([][]counts.Row, error) {
		all := slices.Clone(tallies)
		for _, t := range tallies {
			all = append(all, w.arrivals(t))
		}
		tables, err := next(ctx, all)
		if err != nil {
			return nil, err
		}
		for i, rows := range tables[len(tallies):] {
			w.add(rows, nil, func(counts.Row) bool { return side(i) == canary })
		}
		return tables[:len(tallies)], nil
	}
}

func (w *watch) arrivals(t counts.Tally, by ...string) counts.Tally {
	arrivals := t.Arrivals(by...)
	for _, m := range arrivals.Members {
		w.names = append(w.names, m.Selector.Name)
	}
	if !w.recent() {
		return counts.Tally{}
	}
	return arrivals
}

// add takes the rows that are within the experiment's scope, since a batch holds those of others too.
func (w *watch) add(rows []counts.Row, scope []promql.Matcher, ofCanary func(counts.Row) bool) {
	ours := promql.NewFilter(scope...)
	for _, row := range rows {
		if ours.Accepts(row.Labels.Get) {
			w.arrival.Add(row.Arrival)
			if ofCanary(row) {
				w.canary = max(w.canary, row.Arrival.Newest)
			}
		}
	}
}

// needed is the time up to which the store must have samples. For Gauges alone the last scrape will do.
func (w *watch) needed() int64 {
	if len(w.names) == 0 {
		return w.span.End - counts.SlowestScrape.Milliseconds()
	}
	return w.span.End
}

// awaited returns the newest sample of the series that still lack some of the span, or zero if there are none.
func (w *watch) awaited() int64 {
	if w.arrival.Complete(w.span) {
		return 0
	}
	return max(w.arrival.Late, w.arrival.CutOff)
}

// behind is the error for series that are awaited. A canary without series has not fallen silent, so the others stand for it.
func (w *watch) behind() error {
	err := &providers.BehindError{Newest: time.UnixMilli(w.awaited())}
	if newest := cmp.Or(w.canary, w.arrival.Newest); newest >= w.span.End {
		err.GoesOn = time.UnixMilli(newest)
	}
	return err
}
