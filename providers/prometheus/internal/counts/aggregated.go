package counts

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// settledSamples is how many samples make a series Settled.
const settledSamples = 4

// readAggregated fills the tables. It asks what has arrived before it asks for the counts.
func (r Reader) readAggregated(ctx context.Context, span Span, tables []*table) error {
	w := writer{
		whole:    fmt.Sprintf("[%s]", promql.Duration(span.Length()+r.Lookback)),
		before:   fmt.Sprintf("[%s] offset %s", promql.Duration(r.Lookback), promql.Duration(span.Length())),
		recent:   fmt.Sprintf("[%s]", promql.Duration(span.Length()+SlowestScrape)),
		length:   span.Length(),
		replicas: promql.Labels(r.ReplicaLabels...),
	}
	now := time.UnixMilli(max(r.Now().UnixMilli(), span.End))
	var arrivals, terms []Term
	for _, t := range tables {
		for _, m := range t.Members {
			if m.Role == Arrived {
				arrivals = append(arrivals, r.arrivalTerms(span, now, t, m.Selector.String())...)
			} else {
				terms = append(terms, w.terms(t, m)...)
			}
		}
	}
	if err := r.Evaluate(ctx, now, arrivals); err != nil {
		return err
	}
	return r.Evaluate(ctx, time.UnixMilli(span.End), terms)
}

// writer writes the terms for one span. Its two ranges share their left edge, so every series in
// the earlier is in the whole, and it does not matter that Prometheus 2 includes that edge and 3 does not.
type writer struct {
	whole, before string
	// recent is the span with the scrape before it.
	recent   string
	length   time.Duration
	replicas string
}

func (w writer) terms(t *table, m Member) []Term {
	by := promql.Labels(t.By...)
	count := func(series string) []Term {
		add := func(labels store.Labels, value float64) { t.row(labels).Total += value }
		return []Term{{fmt.Sprintf("count by %s (%s)", by, series), add}}
	}
	switch m.Role {
	case Present:
		return count(fmt.Sprintf("count_over_time(%s%s) >= 1", m.Selector, w.whole))
	case Settled:
		return count(fmt.Sprintf("count_over_time(%s%s) >= %d", m.Selector, w.whole, settledSamples))
	case Seen:
		return count(fmt.Sprintf("last_over_time(%s%s)", m.Selector, w.whole))
	case Native:
		// PromQL cannot take the larger of two histograms, so replicas cannot be merged in the store.
		return []Term{{
			fmt.Sprintf("count by %[1]s (last_over_time(%[2]s%[4]s))"+
				" unless count by %[1]s (last_over_time(%[3]s%[4]s))",
				by, m.raw(), t.Members[0].witness(), w.whole),
			func(labels store.Labels, _ float64) { t.markIrregular(labels, native) },
		}}
	case Sum:
		return []Term{w.increase(t, m)}
	}
	mark := func(labels store.Labels, _ float64) { t.markIrregular(labels, classic) }
	s := m.witness().String() // that of a shared query is long
	terms := []Term{w.increase(t, m), {w.resets(by, s), mark}, w.interruptedTerm(t, s), w.fallenTerm(t, s)}
	return append(terms, w.copiesTerms(t, s)...)
}

// increase is the last value at the end of the span, less that at its start if there was one.
// Of several replicas, the one with the highest value has seen the most.
func (w writer) increase(t *table, m Member) Term {
	names := t.names
	if m.Role == Buckets {
		names = append(slices.Clip(names), bucketLabel)
	}
	by, s := promql.Labels(names...), m.Selector.String()
	total := func(window string) string { return fmt.Sprintf("sum by %s (%s)", by, w.last(s, window)) }
	return Term{difference(by, total(w.whole), total(w.before)), func(labels store.Labels, value float64) {
		upper, ok := m.upperEdge(labels)
		if !ok {
			return
		}
		// A repeated edge has two spellings, such as 1 and 1.0, which may be one series before and after an upgrade.
		repeated := t.row(labels).add(m.Role, upper, value)
		if repeated || m.Role != Sum && (value < 0 || math.IsNaN(value)) {
			t.markIrregular(labels, classic)
		}
	}}
}

// resets finds the groups with a reset in the span, or with an earlier one that some replica has not seen.
func (w writer) resets(by, s string) string {
	return difference(by,
		fmt.Sprintf("(max without %s (resets(%s%s)) > 0)", w.replicas, s, w.whole),
		fmt.Sprintf("(min without %s (resets(%s%s)) > 0)", w.replicas, s, w.before)) + " > 0"
}

func (w writer) last(s, window string) string {
	return fmt.Sprintf("max without %s (last_over_time(%s%s))", w.replicas, s, window)
}

// difference subtracts b from a, taking what b lacks as zero, and evaluates each only once.
func difference(by, a, b string) string {
	return fmt.Sprintf("sum by %s (%s or %s)", by, a, tag("-"+b, "-"))
}

// witness selects one series for each counter or histogram of the member.
func (m Member) witness() promql.Selector {
	if m.Role == Buckets {
		return m.Selector.With(promql.Is(bucketLabel, "+Inf"))
	}
	return m.raw()
}

// raw selects all the member's series. A summary's quantiles bear the same name as a native histogram would.
func (m Member) raw() promql.Selector {
	if m.Role == Native {
		return m.Selector.With(promql.Is("quantile", ""))
	}
	return m.Selector
}
