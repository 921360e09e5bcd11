package prometheus

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// side is the version that some data belongs to.
type side int

const (
	baseline side = iota
	canary
	unattributed // the service's, but of no known version
	elsewhere    // another version's or another service's
)

var bothSides = [...]side{baseline, canary}

func (s side) String() string { return [...]string{"baseline", "canary"}[s] }

func (s side) other() side { return canary - s }

func (s side) version(q providers.Query) providers.Version {
	if s == canary {
		return q.Canary
	}
	return q.Baseline
}

func (s side) of(samples judge.Samples) []judge.Sample {
	if s == canary {
		return samples.Canary
	}
	return samples.Baseline
}

// usualInstanceLabels name the instance of a series. The first that it has is used.
var usualInstanceLabels = counts.ProcessLabels

// shortestLatency is the bucket edge, in seconds, at or below which a latency is as good as zero.
const shortestLatency = 1e-12

// sheet adds up one metric's data by version, instance and segment.
type sheet [len(bothSides)]map[origin]*cell

type origin struct{ instance, segment string }

func (o origin) compare(other origin) int {
	return cmp.Or(cmp.Compare(o.instance, other.instance), cmp.Compare(o.segment, other.segment))
}

type cell struct {
	events, total, sum float64
	buckets            []store.Bucket
	classes            map[string]float64
}

func (s *sheet) cell(side side, instance, segment string) *cell {
	if s[side] == nil {
		s[side] = map[origin]*cell{}
	}
	c := s[side][origin{instance, segment}]
	if c == nil {
		c = &cell{}
		s[side][origin{instance, segment}] = c
	}
	return c
}

func (s *sheet) cells() []*cell {
	return slices.AppendSeq(slices.Collect(maps.Values(s[baseline])), maps.Values(s[canary]))
}

// add adds a row, whose values it divides by perUnit.
func (c *cell) add(row counts.Row, perUnit float64) {
	c.events += row.Events
	c.total += row.Total
	c.sum += row.Sum / perUnit
	c.buckets = slices.Grow(c.buckets, len(row.Buckets))
	for _, b := range row.Buckets {
		c.buckets = append(c.buckets, store.Bucket{Lower: b.Lower / perUnit, Upper: b.Upper / perUnit, Count: b.Count})
	}
}

func (c *cell) observations() float64 {
	n := 0.0
	for _, b := range c.buckets {
		n += b.Count
	}
	return n
}

// samples lists the instances in order. It leaves out those with no data, and those with NaN or an infinity.
func (s *sheet) samples(convert func(*cell) (sample judge.Sample, hasData bool)) judge.Samples {
	var lists [len(bothSides)][]judge.Sample
	for side, cells := range s {
		for _, o := range slices.SortedFunc(maps.Keys(cells), origin.compare) {
			sample, hasData := convert(cells[o])
			all := sample.Events + sample.Total + sample.Sum + sample.Value + floats.Sum(sample.Counts)
			if hasData && !math.IsNaN(all) && !math.IsInf(all, 0) {
				sample.Instance, sample.Segment = o.instance, o.segment
				lists[side] = append(lists[side], sample)
			}
		}
	}
	return judge.Samples{Baseline: lists[baseline], Canary: lists[canary]}
}

func (s *sheet) rates() judge.Samples {
	return s.samples(func(c *cell) (judge.Sample, bool) {
		return judge.Sample{Events: c.events, Total: c.total}, c.events > 0 || c.total > 0
	})
}

// histograms cuts every instance's buckets at the edges that all of them have.
func (s *sheet) histograms(kind judge.Kind) judge.Samples {
	var active [][]store.Bucket
	for _, c := range s.cells() {
		if c.observations() > 0 {
			active = append(active, c.buckets)
		}
	}
	bounds := counts.CommonBounds(active...)
	if kind == judge.Latency {
		bounds = slices.DeleteFunc(bounds, func(b float64) bool { return b <= shortestLatency })
	}
	samples := s.samples(func(c *cell) (judge.Sample, bool) {
		sample := judge.Sample{Counts: counts.Cut(c.buckets, bounds)}
		if kind != judge.Drift {
			sample.Sum = c.sum
		}
		return sample, c.observations() > 0
	})
	if len(bounds) > 0 {
		samples.Bounds = bounds
	}
	return samples
}

// means gives buckets where there are any, since they show the spread, and otherwise just the counts.
func (s *sheet) means() judge.Samples {
	if !slices.ContainsFunc(s.cells(), func(c *cell) bool { return c.total > 0 && c.observations() == 0 }) {
		return s.histograms(judge.Mean)
	}
	return s.samples(func(c *cell) (judge.Sample, bool) { return judge.Sample{Sum: c.sum, Total: c.total}, c.total > 0 })
}

func (s *sheet) classes() judge.Samples {
	var classes []string
	for _, c := range s.cells() {
		classes = slices.AppendSeq(classes, maps.Keys(c.classes))
	}
	slices.Sort(classes)
	classes = slices.Compact(classes)
	samples := s.samples(func(c *cell) (judge.Sample, bool) {
		sample := judge.Sample{Counts: make([]float64, len(classes))}
		for i, class := range classes {
			sample.Counts[i] = c.classes[class]
		}
		return sample, len(c.classes) > 0
	})
	samples.Classes = classes
	return samples
}
