// Package counts works out exactly how much counters and histograms grew in a span of time.
//
// An increase belongs to the span that holds the sample which first showed it, so adjoining
// spans count everything once. Most series need only their last value at each end of the span,
// which the store subtracts and adds up. The same query names the groups for which that would be
// wrong, such as a pod that restarted or is scraped twice, and those are worked out from their raw samples.
package counts

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// Span is the time after Start and up to End, in Unix milliseconds.
type Span struct{ Start, End int64 }

// Between returns the span of two times.
func Between(start, end time.Time) Span { return Span{start.UnixMilli(), end.UnixMilli()} }

// Length is how long the span is.
func (s Span) Length() time.Duration { return time.Duration(s.End-s.Start) * time.Millisecond }

func (s Span) holds(millis int64) bool { return s.Start < millis && millis <= s.End }

// Role says what a member's series hold, and so which field of a Row they fill.
type Role int

// The roles.
const (
	Events  Role = iota // a counter
	Total               // a counter
	Sum                 // may fall without a reset, as a sum of rewards does
	Buckets             // the _bucket series of a classic histogram
	Native              // a native histogram; it fills Total, Sum and Buckets where the first member has no series
	Present             // no increase: Total is the number of series
	Settled             // like Present, for the series that have been scraped several times
	Seen                // like Present, for a selector that may name several metrics
	Arrived             // no increase: it fills Arrival
)

// Member is one selector of a tally.
type Member struct {
	Role     Role
	Selector promql.Selector
}

// Tally is a set of selectors whose series are added up by the same labels.
type Tally struct {
	Members []Member
	// By tells groups apart, such as pods. A group is read from raw samples as a whole or not at all.
	By []string
	// Split divides a group into rows, such as by status.
	Split []string
	// Relayed says that the series' pod is a collector's, so that each instance is a process and not a copy of one.
	Relayed bool
}

// Histogram returns the members that read a histogram of either kind, given its name without a suffix.
func Histogram(base promql.Selector) []Member {
	return []Member{{Buckets, base.Suffixed("_bucket")}, {Sum, base.Suffixed("_sum")}, {Native, base}}
}

// With returns a copy whose selectors have more matchers.
func (t Tally) With(matchers ...promql.Matcher) Tally {
	t.Members = slices.Clone(t.Members)
	for i, m := range t.Members {
		t.Members[i].Selector = m.Selector.With(matchers...)
	}
	return t
}

// AppendKey appends text that is equal only for equal tallies. UTF-8 never holds the bytes that divide it.
func (t Tally) AppendKey(key []byte) []byte {
	for _, m := range t.Members {
		key = append(append(key, 0xfd, byte(m.Role)), m.Selector.Name...)
		for _, matcher := range m.Selector.Matchers {
			key = append(append(key, 0xff), matcher.Label...)
			key = append(append(key, 0xff, byte(matcher.Operator)), matcher.Value...)
		}
	}
	for _, names := range [][]string{t.By, t.Split} {
		key = append(key, 0xfe)
		for _, name := range names {
			key = append(append(key, name...), 0xff)
		}
	}
	return strconv.AppendBool(key, t.Relayed)
}

// Row is the increase for one set of values of a tally's By and Split labels.
// Series that exist but did not grow give a row of zeros.
type Row struct {
	Labels             store.Labels
	Events, Total, Sum float64
	Buckets            []store.Bucket
	Arrival            Arrival
	// Irregular marks, in an outline, a group whose increase only its raw samples can tell.
	Irregular bool
}

// Reader reads increases from one store.
type Reader struct {
	Client *store.Client
	// Lookback is how far before a span a series' last sample is sought.
	Lookback time.Duration
	// ReplicaLabels tell apart copies of one series.
	ReplicaLabels []string
	// Now is the clock.
	Now func() time.Time
}

// Read returns the rows of each tally, in the order of their labels.
func (r Reader) Read(ctx context.Context, span Span, tallies []Tally) ([][]Row, error) {
	return r.read(ctx, span, tallies, func(t *table) error { return r.readIrregular(ctx, span, t) })
}

// Outline is Read without raw samples. Each group that needs them has a row that is marked Irregular.
func (r Reader) Outline(ctx context.Context, span Span, tallies []Tally) ([][]Row, error) {
	return r.read(ctx, span, tallies, func(t *table) error {
		for _, g := range t.irregular {
			t.row(g.labels).Irregular = true
		}
		return nil
	})
}

func (r Reader) read(ctx context.Context, span Span, tallies []Tally, mend func(*table) error) ([][]Row, error) {
	tables := make([]*table, len(tallies))
	for i, tally := range tallies {
		tables[i] = newTable(tally)
	}
	if err := r.readAggregated(ctx, span, tables); err != nil {
		return nil, err
	}
	rows := make([][]Row, len(tables))
	for i, t := range tables {
		if len(t.copied) > 0 {
			t.markCopies()
		}
		if err := mend(t); err != nil {
			return nil, err
		}
		rows[i] = t.finish()
	}
	return rows, nil
}

// table gathers one tally's rows.
type table struct {
	Tally
	names []string
	rows  map[string]*openRow
	// irregular holds the groups that need their raw samples.
	irregular map[string]group
	// copied holds the values of sharedLabels under which some pod is scraped twice.
	copied  map[string]irregularity
	scratch []byte
}

type group struct {
	labels store.Labels
	kind   irregularity
}

// openRow is a row whose classic buckets are still cumulative.
type openRow struct {
	Row
	edges []edge
}

func newTable(t Tally) *table {
	return &table{
		Tally: t, names: slices.Concat(t.By, t.Split),
		rows: map[string]*openRow{}, irregular: map[string]group{}, copied: map[string]irregularity{},
	}
}

// key is valid until the next call.
func (t *table) key(labels store.Labels, names []string) []byte {
	t.scratch = appendKey(t.scratch[:0], labels, names)
	return t.scratch
}

func (t *table) row(labels store.Labels) *openRow {
	key := t.key(labels, t.names)
	row := t.rows[string(key)]
	if row == nil {
		row = &openRow{}
		row.Labels = slices.DeleteFunc(slices.Clone(labels), func(l store.Label) bool {
			return !slices.Contains(t.names, l.Name)
		})
		t.rows[string(key)] = row
	}
	return row
}

// sharedLabels returns those of By on which two scrapes of one pod agree.
func (t *table) sharedLabels() []string {
	return slices.DeleteFunc(slices.Clone(t.By), t.differsBetweenScrapes)
}

func (t *table) differsBetweenScrapes(label string) bool {
	return slices.Contains(podLabels, label) || label == instanceLabel && !t.Relayed
}

func (t *table) markIrregular(labels store.Labels, kind irregularity) {
	key := string(t.key(labels, t.By))
	t.irregular[key] = group{slices.Clone(labels), max(kind, t.irregular[key].kind)}
}

func (t *table) finish() []Row {
	rows := make([]Row, 0, len(t.rows))
	for _, key := range slices.Sorted(maps.Keys(t.rows)) {
		row := t.rows[key]
		if row.edges != nil {
			row.Buckets = classicBuckets(row.edges)
		}
		rows = append(rows, row.Row)
	}
	return rows
}

// add adds an increase to the field of its role. It reports whether the row had that bucket already.
func (r *openRow) add(role Role, upper, increase float64) (repeated bool) {
	switch role {
	case Events:
		r.Events += increase
	case Sum:
		r.Sum += increase
	case Buckets:
		for i := range r.edges {
			if r.edges[i].upper == upper {
				r.edges[i].cumulative += increase
				return true
			}
		}
		if r.edges == nil {
			r.edges = make([]edge, 0, usualEdges)
		}
		r.edges = append(r.edges, edge{upper, increase})
	default:
		r.Total += increase
	}
	return false
}
