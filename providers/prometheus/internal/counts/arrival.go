package counts

import (
	"fmt"
	"math"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

const (
	// staleAfter is how long Prometheus takes a series without samples or a staleness marker to go on.
	staleAfter = 5 * time.Minute
	// SlowestScrape is the longest scrape interval at which a series outlives one missed scrape.
	SlowestScrape = 2 * time.Minute
)

// Arrival says how far the store has the samples of some series. Its times are in Unix milliseconds, or zero.
//
// A series' samples arrive in order, so one at or after a span's end proves that none of the span is missing.
type Arrival struct {
	// Newest is the time of the newest sample of the last five minutes.
	Newest int64
	// Late is the newest sample among the series that stop short of the span's end, and have no staleness marker.
	Late int64
	// CutOff is the same for series that stopped as they were growing, however long ago that was.
	CutOff int64
}

// Add takes in more series.
func (a *Arrival) Add(b Arrival) {
	*a = Arrival{max(a.Newest, b.Newest), max(a.Late, b.Late), max(a.CutOff, b.CutOff)}
}

// Complete reports whether the series have all their samples of the span.
// One that lags the others by more than the slowest scrape is taken to have ended, as not every store has markers.
func (a Arrival) Complete(span Span) bool {
	return a.Newest >= span.End && a.Newest-a.Late > SlowestScrape.Milliseconds()
}

// Arrivals returns the tally whose rows hold the Arrival of this one's series, by the given labels.
func (t Tally) Arrivals(by ...string) Tally {
	arrivals := Tally{By: by}
	for _, m := range t.Members {
		if m.Role != Sum && m.Role != Present && m.Role != Settled {
			arrivals.Members = append(arrivals.Members, Member{Arrived, m.witness()})
		}
	}
	return arrivals
}

// arrivalTerms are evaluated at now, which is not before the span's end.
func (r Reader) arrivalTerms(span Span, now time.Time, t *table, s string) []Term {
	by, replicas := promql.Labels(t.By...), promql.Labels(r.ReplicaLabels...)
	// A bare selector leaves out the series that a marker has ended. On VictoriaMetrics, timestamp alone does not.
	late := func(live, condition string) string {
		return fmt.Sprintf("max by %s (max without %s (timestamp(%s) and %s) < %.4f)",
			by, replicas, live, condition, (float64(span.End)-0.5)/1000)
	}
	accept := func(arrival func(millis int64) Arrival) func(store.Labels, float64) {
		return func(labels store.Labels, seconds float64) {
			t.row(labels).Arrival.Add(arrival(int64(math.Round(seconds * 1000))))
		}
	}
	newest := fmt.Sprintf("max by %s (timestamp(%s))", by, s)
	terms := []Term{
		{newest, accept(func(ms int64) Arrival { return Arrival{Newest: ms} })},
		{late(s, s), accept(func(ms int64) Arrival { return Arrival{Late: ms} })},
	}
	if since := now.Sub(time.UnixMilli(span.End)) - SlowestScrape; since >= time.Millisecond {
		then := fmt.Sprintf("%s offset %s", s, promql.Duration(since))
		grew := fmt.Sprintf("%s and idelta(%s[%s] offset %s) > 0",
			then, s, promql.Duration(staleAfter), promql.Duration(since))
		terms = append(terms, Term{late(then, grew), accept(func(ms int64) Arrival { return Arrival{CutOff: ms} })})
	}
	return terms
}
