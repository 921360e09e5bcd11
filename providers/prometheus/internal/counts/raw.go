package counts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

const (
	// maxMargin bounds how long before the span raw samples are read. They show which replica was latest.
	maxMargin = 2 * time.Minute
	// longLookback is how far back the value of a large series that seems new is sought.
	longLookback = 24 * time.Hour
	// carriedValue stands for the start of time, when the last value before the raw samples is collected.
	carriedValue = math.MinInt64
)

// readRaw replaces the rows of a table's irregular groups of one kind with those that their samples give.
func (r Reader) readRaw(ctx context.Context, span Span, t *table, native bool) error {
	narrowing := t.narrowing(native)
	if narrowing == nil {
		return nil
	}
	c := collector{table: t, native: native, replicaLabels: r.ReplicaLabels, tracks: map[trackKey]*track{}}
	margin := min(2*span.Length(), maxMargin)
	from := time.UnixMilli(span.Start).Add(-margin)
	for _, m := range t.Members {
		if (m.Role == Native) != native {
			continue
		}
		selector, lookback := m.Selector, max(longLookback, r.Lookback)
		if native {
			// These are read for every span, not just now and then.
			selector, lookback = m.native(), r.Lookback
		}
		selector = selector.With(narrowing...)
		if err := r.Client.Query(ctx, selector.Last(lookback), from, c.collect(m, carriedValue)); err != nil {
			return err
		}
		samples := fmt.Sprintf("%s[%s]", selector, promql.Duration(span.Length()+margin))
		if err := r.Client.Query(ctx, samples, time.UnixMilli(span.End), c.collect(m, from.UnixMilli())); err != nil {
			return err
		}
	}
	maps.DeleteFunc(t.rows, func(_ string, row *openRow) bool { return t.isIrregular(row.Labels, native) })
	c.addTo(span)
	return nil
}

// narrowing returns matchers that cover the irregular groups of one kind, or nil if there are none.
func (t *table) narrowing(native bool) []promql.Matcher {
	var groups []store.Labels
	for _, g := range t.irregular {
		if g.native == native {
			groups = append(groups, g.labels)
		}
	}
	if groups == nil {
		return nil
	}
	matchers := make([]promql.Matcher, len(t.By))
	for i, name := range t.By {
		values := make([]string, len(groups))
		for j, labels := range groups {
			values[j] = labels.Get(name)
		}
		matchers[i] = promql.OneOf(name, values...)
	}
	return matchers
}

// collector sorts raw series into tracks.
type collector struct {
	table         *table
	native        bool
	replicaLabels []string
	tracks        map[trackKey]*track
}

type trackKey struct {
	// family is shared by the series that are reset together, such as those of one histogram.
	family string
	role   Role
	upper  float64
}

// collect keeps a member's samples that are later than the given time.
func (c *collector) collect(m Member, after int64) func(store.Series) {
	return func(s store.Series) {
		upper, ok := m.upperEdge(s.Labels)
		if !ok || !c.table.isIrregular(s.Labels, c.native) {
			return
		}
		var family, replica []string
		for _, l := range s.Labels {
			switch {
			case slices.Contains(c.replicaLabels, l.Name):
				replica = append(replica, l.Value)
			case l.Name != "__name__" && l.Name != bucketLabel:
				family = append(family, l.Name+"\xfe"+l.Value)
			}
		}
		slices.Sort(family)
		key := trackKey{strings.Join(family, "\xff"), m.Role, upper}
		if c.tracks[key] == nil {
			c.tracks[key] = &track{trackKey: key, labels: slices.Clone(s.Labels)}
		}
		t, from := c.tracks[key], strings.Join(replica, "\xff")
		for _, p := range s.Points {
			if p.Time > after && (p.Histogram != nil) == c.native && (m.Role == Sum || !math.IsNaN(p.Value)) {
				t.samples = append(t.samples, sample{p, from, after == carriedValue})
			}
		}
	}
}

// addTo adds every track's increase to its row, in a fixed order so that sums round alike each time.
func (c *collector) addTo(span Span) {
	tracks := slices.SortedFunc(maps.Values(c.tracks), func(a, b *track) int {
		return cmp.Or(cmp.Compare(a.family, b.family), cmp.Compare(a.role, b.role), cmp.Compare(a.upper, b.upper))
	})
	resets := map[string][]Span{}
	for _, t := range tracks {
		t.mergeReplicas()
		if t.role != Sum {
			resets[t.family] = append(resets[t.family], t.falls()...)
		}
	}
	for _, t := range tracks {
		known, counted := resets[t.family]
		if !counted {
			// A sum with no counter beside it has only its own falls to go by.
			known = t.falls()
		}
		if len(t.samples) > 0 {
			t.addTo(c.table.row(t.labels), span, known)
		}
	}
}
