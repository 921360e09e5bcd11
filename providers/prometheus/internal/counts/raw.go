package counts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// longLookback is how far back the value of a series that seems new is sought, if it may be old.
const longLookback = 24 * time.Hour

// irregularity is why a group is read from its raw samples. A later one overrides an earlier.
type irregularity int

const (
	classic irregularity = iota // a series was reset, interrupted or scraped twice
	fallen                      // a series that may be a sum over pods fell within the lookback
	native                      // it has native histograms
)

// readIrregular replaces the rows of a table's irregular groups with those that their samples give.
func (r Reader) readIrregular(ctx context.Context, span Span, t *table) error {
	maps.DeleteFunc(t.rows, func(_ string, row *openRow) bool {
		_, irregular := t.irregular[string(t.key(row.Labels, t.By))]
		return irregular
	})
	for kind := range native + 1 {
		p := part{table: t, kind: kind, by: t.By}
		for _, key := range slices.Sorted(maps.Keys(t.irregular)) {
			if g := t.irregular[key]; g.kind == kind {
				p.groups = append(p.groups, g.labels)
			}
		}
		if len(p.groups) > 0 {
			if err := r.readPart(ctx, span, p); err != nil {
				return err
			}
		}
	}
	return nil
}

// margin is how long before and after the span raw samples are read.
func (r Reader) margin(span Span, kind irregularity) (before, after time.Duration) {
	switch kind {
	case native:
		// These are read for every span, not just now and then.
		short := min(2*span.Length(), SlowestScrape)
		return short, short
	case fallen:
		return max(r.Lookback, SlowestScrape), SlowestScrape
	}
	return SlowestScrape, SlowestScrape
}

// readPart adds a part's rows to its table, in halves if it is too much for one answer.
func (r Reader) readPart(ctx context.Context, span Span, p part) error {
	families, err := r.readFamilies(ctx, span, p)
	if !errors.Is(err, store.ErrTooLarge) {
		for _, f := range families {
			f.addTo(p.row(f.labels), span)
		}
		return err
	}
	if p.halves() == nil && !slices.Contains(p.by, instanceLabel) {
		if p, err = r.dividedByPod(ctx, span, p); err != nil {
			return err
		}
		return r.readPart(ctx, span, p)
	}
	for _, half := range p.halves() {
		if err = r.readPart(ctx, span, half); err != nil {
			break
		}
	}
	return err
}

// dividedByPod divides a group that holds many pods, such as all the callers of a version.
func (r Reader) dividedByPod(ctx context.Context, span Span, p part) (part, error) {
	divided := part{table: p.table, kind: p.kind, by: slices.Concat(p.sharedLabels(), ProcessLabels)}
	var terms []Term
	for _, m := range p.members() {
		recent := m.witness().With(p.narrowing()...).Over(span.Length() + r.Lookback)
		terms = append(terms, Term{
			fmt.Sprintf("count by %s (last_over_time(%s))", promql.Labels(divided.by...), recent),
			func(labels store.Labels, _ float64) { divided.groups = append(divided.groups, slices.Clone(labels)) },
		})
	}
	err := r.Evaluate(ctx, time.UnixMilli(span.End), terms)
	return divided, err
}

// readFamilies reads a part's samples, and works out what each stands for.
func (r Reader) readFamilies(ctx context.Context, span Span, p part) ([]*family, error) {
	before, after := r.margin(span, p.kind)
	c := newCollector(p, Span{span.Start - before.Milliseconds(), span.End}, r.ReplicaLabels)
	until := max(span.End, min(span.End+after.Milliseconds(), r.Now().UnixMilli()))
	for _, m := range p.members() {
		query := m.raw().With(p.narrowing()...).Over(Span{c.window.Start, until}.Length())
		if err := r.Client.Query(ctx, query, time.UnixMilli(until), c.collect(m, false)); err != nil {
			return nil, err
		}
	}
	if err := r.carry(ctx, c, r.Lookback); err != nil {
		return nil, err
	}
	if doubtful := perhapsOld(span, c.ordered()); len(doubtful) > 0 {
		if err := r.carry(ctx, c, longLookback, addressesOf(doubtful)); err != nil {
			return nil, err
		}
	}
	families := p.mergeCopies(c.ordered())
	for _, f := range families {
		f.settle()
	}
	ts, err := r.readTargets(ctx, c.window, unsteady(span, families))
	if err != nil {
		return nil, err
	}
	if err := r.findEvictions(ctx, c, absences(span, families, ts)); err != nil {
		return nil, err
	}
	p.weighSums(families)
	for _, process := range byProcess(families) {
		p.weighBirths(span, process, ts)
	}
	return families, nil
}

// carry fetches the last value before the window, of each series that has samples in it.
func (r Reader) carry(ctx context.Context, c *collector, lookback time.Duration, only ...promql.Matcher) error {
	sameSeries := promql.Labels(append(slices.Clip(r.ReplicaLabels), bucketLabel)...)
	for _, m := range c.members() {
		selector, window := m.raw().With(c.narrowing()...).With(only...), c.window.Length()
		query := fmt.Sprintf("last_over_time(%s offset %s) and ignoring %s last_over_time(%s)",
			selector.Over(lookback), promql.Duration(window), sameSeries, selector.Over(window))
		if err := r.Client.Query(ctx, query, time.UnixMilli(c.window.End), c.collect(m, true)); err != nil {
			return err
		}
	}
	return nil
}

// perhapsOld returns the families that appear in the span with a large value, or as the first of their process.
func perhapsOld(span Span, families []*family) []*family {
	var found []*family
	for _, process := range byProcess(families) {
		known := slices.ContainsFunc(process, func(f *family) bool { return f.first() <= span.Start })
		for _, f := range process {
			large := slices.ContainsFunc(f.counter().samples, func(s sample) bool {
				return s.Time == f.first() && s.Value > smallValue
			})
			if span.holds(f.first()) && (large || !known) {
				found = append(found, f)
			}
		}
	}
	return found
}

// unsteady returns the families that are born in the span, or that may have missed a scrape.
func unsteady(span Span, families []*family) []*family {
	return slices.DeleteFunc(slices.Clone(families), func(f *family) bool {
		return !span.holds(f.first()) && f.steady()
	})
}
