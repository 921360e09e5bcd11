package judge

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
)

// histogram is one version's latencies in one interval.
type histogram struct {
	curve
	samples []Sample
	// skipped is the number of leading bounds that are too small to be latencies.
	skipped int
	counts  []float64
	sum     float64
	// shares are the curve's at the edges of the ladder.
	shares rungValues
}

func (h *histogram) load(bounds []float64, samples []Sample) {
	h.skipped = sort.SearchFloat64s(bounds, leastValue)
	h.edges, h.samples, h.sum = bounds[h.skipped:sort.SearchFloat64s(bounds, mostValue)], samples, 0
	h.counts = slices.Grow(h.counts[:0], len(bounds)+1)[:len(bounds)+1]
	clear(h.counts)
	for i := range samples {
		if s := &samples[i]; len(s.Counts) > 0 {
			floats.Add(h.counts, s.Counts)
			h.sum += s.Sum
		}
	}
	if h.total = floats.Sum(h.counts); h.total < leastCount {
		h.total, h.samples = 0, nil
	}
	h.above = slices.Grow(h.above[:0], len(h.edges))[:len(h.edges)]
	above := floats.Sum(h.counts[h.skipped+len(h.edges):])
	for i := len(h.edges) - 1; i >= 0; i-- {
		h.above[i] = above
		above += h.counts[h.skipped+i]
	}
}

// slowerThan counts each instance's requests above an edge. Should the interval lack that edge, it takes the next one.
func (h *histogram) slowerThan(edge float64, into *parts) {
	into.reset()
	first := h.skipped + min(sort.SearchFloat64s(h.edges, edge)+1, len(h.edges))
	for i := range h.samples {
		if s := &h.samples[i]; len(s.Counts) > 0 {
			slow := floats.Sum(s.Counts[first:])
			into.add(s.Instance, slow, slow+floats.Sum(s.Counts[:first]))
		}
	}
}

// meanUpTo sums each instance's latencies without the buckets that lie wholly above most,
// whose requests are taken to be in the middle of their bucket. A few stalls then hardly move the mean.
func (h *histogram) meanUpTo(most float64, into *parts) {
	into.reset()
	first := sort.SearchFloat64s(h.edges, most)
	for i := range h.samples {
		s := &h.samples[i]
		sum, num := s.Sum, floats.Sum(s.Counts)
		if num == 0 {
			continue
		}
		whole := sum / num
		for k := first; k < len(h.edges); k++ {
			if n := s.Counts[h.skipped+k+1]; n > 0 {
				sum, num = sum-n*h.middle(k), num-n
			}
		}
		if num < floats.Sum(s.Counts)/2 {
			// Most requests are slow, so they are no stalls.
			num = floats.Sum(s.Counts)
			sum = s.Sum
		}
		into.add(s.Instance, max(sum, num*min(whole, most)/4), num)
	}
}

// middle is that of the bucket that begins at edge k.
func (h *histogram) middle(k int) float64 {
	if k+1 == len(h.edges) {
		return 1.5 * h.edges[k]
	}
	return math.Sqrt(h.edges[k] * h.edges[k+1])
}
