package judge

import (
	"math"
	"slices"
	"sort"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/histogram"
	"github.com/gavel-judge/gavel/judge/internal/segment"
	"github.com/gavel-judge/gavel/judge/internal/variance"
	"github.com/gavel-judge/gavel/stats"
)

// latencies are one version's in one segment and interval.
type latencies struct {
	histogram.Curve
	sum float64
}

// load takes a sample whose first edge is at the given index of its bounds.
func (h *latencies) load(s *Sample, edges []float64, first int, size float64) {
	h.Edges, h.Total, h.sum = edges, size, s.Sum
	h.Above = slices.Grow(h.Above[:0], len(edges))[:len(edges)]
	for _, count := range s.Counts[:first] {
		size -= count
	}
	for i, count := range s.Counts[first : first+len(edges)] {
		size -= count
		h.Above[i] = size
	}
}

func (h *latencies) above(edge int) stats.Count {
	return stats.Count{Events: max(0, h.Above[edge]), Total: h.Total}
}

// testLatency compares the requests around the quantile in each segment, and for a high one those far beyond it.
func (s *segments) testLatency(l *look) {
	bounds := s.raw.Bounds
	first := sort.SearchFloat64s(bounds, arith.MinValue)
	edges := bounds[first:sort.SearchFloat64s(bounds, arith.MaxValue)]
	if l.Mode == Watch || len(edges) == 0 {
		return
	}
	s.allowance = s.of.measure.(*latency).allowance()
	// load reports whether the versions can be compared.
	load := func(place int) bool {
		s.now.Baseline.load(&s.sums.Baseline.samples[place], edges, first, s.sizes.Baseline[place])
		s.now.Canary.load(&s.sums.Canary.samples[place], edges, first, s.sizes.Canary[place])
		return l.controlled() && !l.Warming && s.now.Canary.Total >= arith.MinCount
	}
	s.clearReadings()
	want := histogram.Probit(s.bodyQuantile())
	for place, size := range s.sizes.Baseline {
		if size >= arith.MinCount && load(place) {
			s.readings[place] = s.readBody(want)
		}
	}
	s.Main.Observe(s.readings, s.terms(1-s.bodyQuantile(), l), &s.batch)
	if !s.of.hasTail() {
		return
	}
	for place, size := range s.sizes.Baseline {
		r := &s.readings[place]
		elsewhere := r.Elsewhere
		if *r = (segment.Reading{}); size < arith.MinCount {
			continue
		}
		if load(place) && s.Quantile[place] > 0 {
			*r = s.readTail(place, elsewhere)
		}
		s.followQuantile(place)
	}
	s.Tail.Observe(s.readings, s.terms(0, l), &s.batch)
}

// bodyQuantile is where Main looks for a slowdown of all requests. The median shows that best.
func (s *segments) bodyQuantile() float64 {
	if s.of.hasTail() {
		return 0.5
	}
	return s.of.Quantile
}

// slowdown is the tolerance as a fraction of the baseline's quantile in a segment.
// The null is half of it, so the allowance counts twice.
func (s *segments) slowdown() float64 {
	m := s.of
	if m.Tolerance.Absolute == 0 {
		return m.Tolerance.Relative + 2*s.allowance
	}
	value := max(arith.MinValue, s.now.Baseline.Quantile(m.Quantile))
	return min(1e6, max(1e-9, m.margin(value)/value)) + 2*s.allowance
}

// readBody compares the shares above the edge nearest the quantile, whose probit is want.
// Where the buckets are too coarse it compares means.
func (s *segments) readBody(want float64) (r segment.Reading) {
	baseline, canary := &s.now.Baseline, &s.now.Canary
	quantile, tolerance := s.bodyQuantile(), s.slowdown()
	harmless := tolerance/2 + s.lasting()
	upper, summed := baseline.Bucket(quantile), baseline.sum > 0 && canary.sum > 0
	r.BaselineValue, r.CanaryValue = baseline.sum/baseline.Total, canary.sum/canary.Total
	if !summed {
		r.BaselineValue, r.CanaryValue = baseline.Quantile(quantile), canary.Quantile(quantile)
	}
	if baseline.Resolved(upper, baseline.Total) {
		below, above := baseline.Z(upper-1), baseline.Z(upper)
		slope := (above - below) / math.Log(baseline.Edges[upper]/baseline.Edges[upper-1])
		edge, scale := upper, shift{above, slope}
		if want-below < above-want {
			edge, scale.z = upper-1, below
		}
		if math.Abs(scale.z-want) <= maxReach {
			r.Baseline, r.Canary = baseline.above(edge), canary.above(edge)
			r.Null, r.Tolerance = scale.by(harmless), scale.by(tolerance)
			return r
		}
	}
	switch {
	case summed:
		s.readMeans(&r, harmless, tolerance)
	case upper < len(baseline.Edges):
		// With nothing known of the inside of the bucket, the quantile must be seen to leave it.
		scale := shift{baseline.Z(upper), 1 / steadySigma}
		r.Baseline, r.Canary = baseline.above(upper), canary.above(upper)
		r.Tolerance = max(scale.by(tolerance), 1-quantile-baseline.Share(upper))
		r.Null = max(scale.by(harmless), r.Tolerance/2)
	}
	return r
}

// readMeans cuts latencies off at the edges around most requests of both versions, and scales that range to 0 to 1.
// A bet on events holds for any such values, by concavity, so no variance need be assumed.
func (s *segments) readMeans(r *segment.Reading, harmless, tolerance float64) {
	baseline, canary := &s.now.Baseline, &s.now.Canary
	first, last := min(baseline.Bucket(0.1), canary.Bucket(0.1)), max(baseline.Bucket(0.9), canary.Bucket(0.9))
	low, high := 0.0, 2*max(r.BaselineValue, r.CanaryValue, baseline.Edges[len(baseline.Edges)-1])
	if first > 0 {
		low = baseline.Edges[first-1]
	}
	if last < len(baseline.Edges) {
		high = baseline.Edges[last]
	}
	scaled := func(h *latencies) stats.Count {
		return stats.Count{Events: (h.sumWithin(first, last, low, high) - low*h.Total) / (high - low), Total: h.Total}
	}
	r.Baseline, r.Canary = scaled(baseline), scaled(canary)
	r.Tolerance = max(arith.MinValue, tolerance*(low/(high-low)+r.Baseline.Rate()))
	r.Null = r.Tolerance * harmless / tolerance
}

// sumWithin is the sum with latencies cut off at low and high, the ends of the buckets from first to last.
// Those outside are taken to be in the middle of their bucket, but the counts bound what that guess can do.
func (h *latencies) sumWithin(first, last int, low, high float64) float64 {
	sum, least, most := h.sum, 0.0, 0.0
	before, from := h.Total, 0.0
	for i := range len(h.Edges) + 1 {
		after, to := 0.0, max(2*from, high)
		if i < len(h.Edges) {
			after, to = h.Above[i], h.Edges[i]
		}
		switch count := before - after; {
		case count <= 0:
		case i < first:
			sum, least, most = sum+count*(low-(from+to)/2), least+count*low, most+count*low
		case i > last:
			sum, least, most = sum-count*(math.Sqrt(from*to)-high), least+count*high, most+count*high
		default:
			least, most = least+count*from, most+count*min(to, high)
		}
		before, from = after, to
	}
	return min(most, max(least, sum))
}

// readTail compares the shares above the first edge that is a tolerance beyond the quantile. Within the tolerance,
// the canary has no more there than the quantile allows, or than a slowdown of all requests would carry over.
func (s *segments) readTail(place int, elsewhere float64) (r segment.Reading) {
	baseline, tolerance := &s.now.Baseline, s.slowdown()
	edge := sort.SearchFloat64s(baseline.Edges, s.Quantile.At(place)*(1+tolerance))
	if edge == len(baseline.Edges) {
		return r
	}
	r.Baseline, r.Canary = baseline.above(edge), s.now.Canary.above(edge)
	r.BaselineValue, r.CanaryValue = r.Baseline.Rate(), r.Canary.Rate()
	harmless := tolerance*(0.5+elsewhere) + s.lasting()
	crossing := baseline.ShareAbove(baseline.Edges[edge]/(1+harmless)) - r.BaselineValue
	r.Tolerance = max(1-s.of.Quantile, crossing)
	r.Null = r.Tolerance
	return r
}

// followQuantile comes after the reading. An edge picked from the interval itself would flatter the baseline.
func (s *segments) followQuantile(place int) {
	part := 1 - variance.LevelMemory
	if s.Quantile[place] <= 0 {
		part = 1
	}
	s.Quantile.Move(place, s.now.Baseline.Quantile(s.of.Quantile), part)
}
