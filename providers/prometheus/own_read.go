package prometheus

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers/internal/segments"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// maxClasses is the most classes that a Drift metric may have in one span.
const maxClasses = 2000

// advisoryTime is how long the advisory metrics of a span may take together, and so how long they can delay a verdict.
const advisoryTime = 5 * time.Second

type ownReading struct {
	samples judge.Samples
	err     error
}

// readOwn reads the user's metrics, those that decide first. The watch is for those, and may be nil.
// It reads one after the other, so that an experiment holds one of the shared requests at most.
func (s *source) readOwn(ctx context.Context, within confiner, w *watch) iter.Seq2[*ownMetric, ownReading] {
	return func(yield func(*ownMetric, ownReading) bool) {
		read := func(ctx context.Context, advisory bool) bool {
			for i := range s.own {
				if m := &s.own[i]; m.Advisory == advisory {
					samples, err := m.read(ctx, within, w)
					if !yield(m, ownReading{samples, err}) {
						return false
					}
				}
			}
			return true
		}
		if read(ctx, false) {
			limited, cancel := context.WithTimeout(ctx, advisoryTime)
			defer cancel()
			read(limited, true)
		}
	}
}

func (m *ownMetric) read(ctx context.Context, within confiner, w *watch) (judge.Samples, error) {
	if m.Kind == judge.Gauge {
		return m.readGauge(ctx, within)
	}
	tables, err := m.readTallies(ctx, within, w)
	if err != nil {
		return judge.Samples{}, err
	}
	var s sheet
	classes := map[string]bool{}
	for _, side := range bothSides {
		for _, row := range tables[side] {
			c := s.cell(side, row.Labels.First(m.instanceLabels), segmentOf(row.Labels, segments.Labels(m.Metric)))
			c.add(row, m.perUnit)
			if class := row.Labels.Get(m.ClassLabel); class != "" && row.Total > 0 {
				if c.classes == nil {
					c.classes = map[string]float64{}
				}
				c.classes[class] += row.Total
				classes[class] = true
			}
		}
	}
	switch {
	case len(classes) > maxClasses:
		return judge.Samples{}, fmt.Errorf("%w: %s has %d values, and the limit is %d",
			store.ErrTooLarge, m.ClassLabel, len(classes), maxClasses)
	case m.Counter != "":
		return s.classes(), nil
	case m.Kind == judge.Mean:
		return s.means(), nil
	case m.Histogram != "":
		return s.histograms(m.Kind), nil
	}
	return s.rates(), nil
}

// narrowingLasts is how long the label that names a metric's namespace is taken to stay the same.
// Asking for it with every read would take a quarter of all queries.
const narrowingLasts = time.Minute

// narrowing is a metric's tallies within the experiment's reach, for the spans that start in one period.
// All experiments have the same periods, so that they ask again together and can share that query.
type narrowing struct {
	period  int64
	tallies []counts.Tally
}

// readTallies reads with an earlier narrowing only as long as that finds series of both versions.
func (m *ownMetric) readTallies(ctx context.Context, within confiner, w *watch) ([][]counts.Row, error) {
	read := within.read
	if w != nil && !m.Advisory {
		read = w.reader(read)
	}
	bothSeen := func(tables [][]counts.Row) bool { return len(tables[baseline]) > 0 && len(tables[canary]) > 0 }
	period := within.span.Start / narrowingLasts.Milliseconds()
	if known := m.narrowed.Load(); known != nil && known.period == period {
		if tables, err := read(ctx, known.tallies); err != nil || bothSeen(tables) {
			return tables, err
		}
		m.narrowed.Store(nil)
	}
	tallies, err := within.tallies(ctx, m.tallies[:])
	if err != nil {
		return nil, err
	}
	tables, err := read(ctx, tallies)
	if err == nil && bothSeen(tables) {
		m.narrowed.Store(&narrowing{period, tallies})
	}
	return tables, err
}

// readGauge takes each instance's level at the span's end. Several series of one instance,
// such as two replicas' copies or a container before and after a restart, give their mean.
func (m *ownMetric) readGauge(ctx context.Context, within confiner) (judge.Samples, error) {
	var s sheet
	for _, side := range bothSides {
		query, err := within.query(ctx, m.queries[side])
		if err != nil {
			return judge.Samples{}, err
		}
		levels := map[string][]float64{}
		err = within.Client.Query(ctx, query, time.UnixMilli(within.span.End), func(series store.Series) {
			if p := series.Points[len(series.Points)-1]; p.Histogram == nil && !math.IsNaN(p.Value) {
				instance := cmp.Or(series.Labels.First(m.instanceLabels), describe(series.Labels, within.ReplicaLabels))
				levels[instance] = append(levels[instance], p.Value)
			}
		})
		if err != nil {
			return judge.Samples{}, err
		}
		for instance, values := range levels {
			for _, level := range slices.Sorted(slices.Values(values)) {
				s.cell(side, instance, "").add(counts.Row{Sum: level, Total: 1}, 1)
			}
		}
	}
	return s.samples(func(c *cell) (judge.Sample, bool) { return judge.Sample{Value: c.sum / c.total}, true }), nil
}

// describe names a series that has none of the usual instance labels by those that it has.
func describe(labels store.Labels, ignored []string) string {
	var pairs []string
	for _, l := range labels {
		if l.Name != "__name__" && !slices.Contains(ignored, l.Name) {
			pairs = append(pairs, l.Name+"="+l.Value)
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs, ",")
}
