package datadog

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
)

// sketchError is twice the relative error of a value in a distribution.
const sketchError = 0.02

// sheet adds up one metric's points by version, instance and segment.
type sheet map[origin]*cell

type origin struct {
	side              side
	instance, segment string
}

type share struct{ events, total float64 }

func (s *share) count(n float64, failed bool) {
	if s.total += n; failed {
		s.events += n
	}
}

type cell struct {
	share
	sum float64
	// upTo counts the values up to each edge.
	upTo    map[float64]float64
	classes map[string]float64
	// cutOff is what callers gave up on, and unanswered what the server reports as such. One request may be in both.
	cutOff     share
	unanswered float64
}

// samples are a metric's in a span that the window holds.
func (w *window) samples(m metric, in span) (judge.Samples, error) {
	s := sheet{}
	s.add(m, w, in)
	return s.samples(m)
}

func (s sheet) add(m metric, w *window, in span) {
	for _, input := range m.inputs {
		for _, series := range w.series[input.String()] {
			value, found := valueIn(series, in, input.Gauge)
			at := origin{input.side(series.Tags), series.Tags[input.instanceTag], segmentOf(m, series.Tags)}
			if !found || at.side == elsewhere {
				continue
			}
			if s[at] == nil {
				s[at] = &cell{upTo: map[float64]float64{}, classes: map[string]float64{}}
			}
			input.add(s[at], series.Tags, value)
		}
	}
}

// segmentOf names a required segment as the user does, though Datadog has changed its case or its punctuation.
func segmentOf(m metric, of tags) string {
	if m.Segments == nil {
		return ""
	}
	values := make([]string, len(m.Segments.By))
	for i, tag := range m.Segments.By {
		values[i] = of[query.Normalize(tag)]
	}
	for _, name := range m.Segments.Required {
		stored := func(value, typed string) bool { return value == query.Value("tag", typed) }
		if slices.EqualFunc(values, strings.SplitN(name, ",", len(values)), stored) {
			return name
		}
	}
	return judge.SegmentName(values...)
}

func (s sheet) samples(m metric) (samples judge.Samples, _ error) {
	s.addCutOff()
	if m.Kind == judge.Drift && m.Histogram == "" {
		samples.Classes = s.classes()
	} else if samples.Bounds = m.edges; m.edges == nil {
		samples.Bounds = s.commonEdges()
	}
	for _, at := range slices.SortedFunc(maps.Keys(s), func(a, b origin) int {
		return cmp.Or(cmp.Compare(a.instance, b.instance), cmp.Compare(a.segment, b.segment))
	}) {
		if at.side == unattributed {
			samples.Unattributed += s[at].events
			continue
		}
		sample, agrees := s[at].sample(m, samples)
		sample.Instance, sample.Segment = at.instance, at.segment
		switch {
		case !agrees && m.edges != nil:
			return samples, fmt.Errorf("%w: the counts of %s up to its thresholds do not fit its total; "+
				"if this lasts, enable percentiles for that metric", providers.ErrPartial, m.inputs[0].Metric)
		case !agrees:
			// The Agent loses some buckets of the scrape in which a counter starts again. Asking again cannot help.
		case m.Kind.Size(sample)+sample.Events == 0:
		case at.side == baseline:
			samples.Baseline = append(samples.Baseline, sample)
		default:
			samples.Canary = append(samples.Canary, sample)
		}
	}
	return samples, nil
}

// addCutOff counts the requests that callers gave up on, but for those that the servers have reported.
func (s sheet) addCutOff() {
	reported := map[origin]float64{}
	for at, c := range s {
		reported[origin{side: at.side, segment: at.segment}] += c.unanswered
	}
	for at, c := range s {
		if rest := c.cutOff.total - reported[at]; c.cutOff.total > 0 && rest > 0 {
			c.total, c.events = c.total+rest, c.events+rest*c.cutOff.events/c.cutOff.total
		}
	}
}

func (s sheet) classes() (classes []string) {
	for _, c := range s {
		classes = slices.AppendSeq(classes, maps.Keys(c.classes))
	}
	slices.Sort(classes)
	return slices.Compact(classes)
}

// commonEdges returns those of the scraped buckets that every instance with buckets has.
func (s sheet) commonEdges() (edges []float64) {
	first := true
	for _, c := range s {
		if c.total == 0 || len(c.upTo) == 0 {
			continue
		} else if first {
			edges, first = slices.Sorted(maps.Keys(c.upTo)), false
		}
		edges = slices.DeleteFunc(edges, func(edge float64) bool {
			_, has := c.upTo[edge]
			return !has || math.IsInf(edge, 0) || math.IsNaN(edge)
		})
	}
	return edges
}

// sample also reports whether the cell's counts agree with each other.
func (c *cell) sample(m metric, all judge.Samples) (_ judge.Sample, agrees bool) {
	switch {
	case m.Kind == judge.Gauge:
		return judge.Sample{Value: c.sum}, true
	case m.Kind == judge.ErrorRate || m.Kind == judge.Ratio:
		return judge.Sample{Events: tidy(c.events), Total: tidy(c.total)}, true
	case m.Kind == judge.Mean && (len(all.Bounds) == 0 || c.total == 0):
		return judge.Sample{Sum: c.sum, Total: tidy(c.total)}, true
	case m.Kind == judge.Drift && m.Histogram == "":
		counts := make([]float64, len(all.Classes))
		for i, class := range all.Classes {
			counts[i] = tidy(c.classes[class])
		}
		return judge.Sample{Counts: counts}, true
	}
	sample := judge.Sample{Sum: c.sum}
	if m.Kind == judge.Drift {
		sample.Sum = 0
	}
	// least is the smallest sum that the buckets allow.
	var below, least, lower float64
	for i := range len(all.Bounds) + 1 {
		upTo := c.total
		if i < len(all.Bounds) {
			upTo = c.upTo[all.Bounds[i]]
		}
		if upTo < below && differ(upTo, below) {
			return sample, false
		}
		sample.Counts = append(sample.Counts, tidy(max(0, upTo-below)))
		if least, below = least+lower*(upTo-below), upTo; i < len(all.Bounds) {
			lower = all.Bounds[i]
		}
	}
	if m.edges != nil {
		return sample, least*(1-sketchError) <= c.sum
	}
	return sample, len(c.upTo) > 0
}

// tidy undoes the rounding of a count that Datadog keeps as a rate.
func tidy(count float64) float64 {
	if whole := math.Round(count); math.Abs(count-whole) < 1e-3 {
		return whole
	}
	return count
}
