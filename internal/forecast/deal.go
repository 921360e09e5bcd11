package forecast

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/judge"
)

// matchedShare stands for the share of requests that match a header or cookie, which no history tells.
// It is chosen, and the forecast says so in a note.
const matchedShare = 0.05

// flow is what the canary gets in one interval: a share of the requests, and copies of another.
type flow struct{ share, copies float64 }

// meanFlow is that of the interval from start, which may have shifts inside it.
func meanFlow(shifts []rollout.Shift, start time.Time, interval time.Duration) (mean flow) {
	var from flow
	for _, shift := range shifts {
		to := flow{shift.Weight / 100, float64(shift.Mirror) / 100}
		if shift.Matched {
			to = flow{share: matchedShare}
		}
		switch after := start.Add(interval).Sub(shift.Time).Seconds() / interval.Seconds(); {
		case after >= 1:
			mean = to
		case after > 0:
			mean = flow{mean.share + after*(to.share-from.share), mean.copies + after*(to.copies-from.copies)}
		}
		from = to
	}
	return flow{min(1, max(0, mean.share)), max(0, mean.copies)}
}

// dealer makes an interval of two versions from one of the baseline.
type dealer struct {
	*past
	random *rand.Rand
	// start is where in the history the rollout begins, and lead how many intervals before that are dealt too.
	start, lead int
	// cast says which instances play the canary. Without it, requests are dealt at random.
	cast map[string]bool
}

func (d *dealer) deal(m judge.Metric, look int, f flow) judge.Samples {
	from := d.at(d.start - d.lead + look).Metrics[m.Name]
	dealt := judge.Samples{Bounds: from.Bounds, Classes: from.Classes, Unattributed: from.Unattributed}
	cutter := cutter{kind: m.Kind, bounds: from.Bounds, variance: d.variances[m.Name], random: d.random}
	if d.cast != nil && d.casts(m) {
		d.byInstance(&dealt, from.Baseline, f, cutter)
		return dealt
	}
	// The baseline's instances take turns to feed the canary's. An instance's segments follow each other.
	type cell struct {
		instance int
		segment  string
	}
	places, turn := map[cell]int{}, -1
	for i, s := range from.Baseline {
		if i == 0 || s.Instance != from.Baseline[i-1].Instance || s.Segment == from.Baseline[i-1].Segment {
			turn++
		}
		canary, baseline := cutter.cut(s, f.share)
		if f.copies > 0 {
			canary = cutter.copy(s, f.copies)
		}
		if f.share < 1 {
			dealt.Baseline = append(dealt.Baseline, baseline)
		}
		to := cell{turn % d.canaryInstances, s.Segment}
		switch place, taken := places[to]; {
		case f == flow{}:
		case !taken:
			canary.Instance, places[to] = "canary-"+strconv.Itoa(to.instance), len(dealt.Canary)
			dealt.Canary = append(dealt.Canary, canary)
		case m.Kind != judge.Gauge:
			merge(&dealt.Canary[place], canary)
		}
	}
	return dealt
}

// casts reports whether a metric comes from the instances that have been cast, and not from elsewhere.
func (d *dealer) casts(m judge.Metric) bool {
	return slices.ContainsFunc(d.window(d.start), func(o judge.Observation) bool {
		return slices.ContainsFunc(o.Metrics[m.Name].Baseline, func(s judge.Sample) bool { return d.cast[s.Instance] })
	})
}

// byInstance keeps each instance's requests its own, and drops some on the side that has more than its weight.
func (d *dealer) byInstance(dealt *judge.Samples, samples []judge.Sample, f flow, c cutter) {
	players := 0.0
	for _, plays := range d.cast {
		if plays {
			players++
		}
	}
	own := players / float64(len(d.cast))
	canary, baseline := (f.share+f.copies)/own, (1-f.share)/(1-own)
	larger := max(canary, baseline)
	if canary > baseline {
		// At 100% only the canary's instances have requests, and a fall to those would look like requests that it drops.
		larger = max(larger, 1/own)
	}
	for _, s := range samples {
		side, kept := &dealt.Baseline, baseline/larger
		if d.cast[s.Instance] {
			side, kept = &dealt.Canary, canary/larger
		}
		// Failures that only a caller saw belong to no instance, and would count against the baseline alone.
		if kept == 0 || s.Instance == "" {
			continue
		}
		if c.kind != judge.Gauge {
			s, _ = c.cut(s, kept)
		}
		*side = append(*side, s)
	}
}

func merge(into *judge.Sample, s judge.Sample) {
	into.Events, into.Total, into.Sum = into.Events+s.Events, into.Total+s.Total, into.Sum+s.Sum
	if len(into.Counts) == 0 {
		into.Counts = s.Counts
	} else if len(s.Counts) > 0 {
		floats.Add(into.Counts, s.Counts)
	}
}

// cutter draws requests from one metric's samples.
type cutter struct {
	kind     judge.Kind
	bounds   []float64
	variance float64
	random   *rand.Rand
}

// cut puts each request into the part with the chance given, as a router would.
func (c cutter) cut(s judge.Sample, chance float64) (part, rest judge.Sample) {
	part = c.draw(s, 1-chance, func(n float64) float64 {
		if n < 1 || chance == 0 || chance == 1 {
			return n * chance
		}
		return distuv.Binomial{N: math.Floor(n), P: chance, Src: c.random}.Rand()
	})
	rest = judge.Sample{Instance: s.Instance, Segment: s.Segment, Value: s.Value}
	rest.Events, rest.Total, rest.Sum = s.Events-part.Events, max(0, s.Total-part.Total), s.Sum-part.Sum
	switch c.kind {
	case judge.ErrorRate:
		rest.Events = min(rest.Events, rest.Total)
	case judge.Latency:
		rest.Sum = max(0, rest.Sum)
	}
	if len(s.Counts) > 0 {
		rest.Counts = floats.SubTo(make([]float64, len(s.Counts)), s.Counts, part.Counts)
	}
	return part, rest
}

// copy draws requests like the sample's, since a mirrored request has an outcome of its own.
func (c cutter) copy(s judge.Sample, share float64) judge.Sample {
	return c.draw(s, 1, func(n float64) float64 {
		if n == 0 {
			return 0
		}
		return distuv.Poisson{Lambda: n * share, Src: c.random}.Rand()
	})
}

// draw takes some of each count, and a sum to go with them. That sum's variance is scaled by unshared.
func (c cutter) draw(s judge.Sample, unshared float64, some func(n float64) float64) judge.Sample {
	part := judge.Sample{Instance: s.Instance, Segment: s.Segment, Events: some(s.Events)}
	part.Total = min(part.Events, s.Total) + some(max(0, s.Total-s.Events))
	if len(s.Counts) > 0 {
		part.Counts = make([]float64, len(s.Counts))
		for i, n := range s.Counts {
			part.Counts[i] = some(n)
		}
	}
	switch size := c.kind.Size(part); {
	case size == 0:
	case c.kind == judge.Gauge:
		part.Value = s.Value + math.Sqrt(2*c.variance)*c.random.NormFloat64()
	case c.kind == judge.Latency:
		part.Sum = c.latencySum(s, part.Counts, unshared)
	case size == c.kind.Size(s) && unshared < 1:
		part.Sum = s.Sum
	case c.kind == judge.Mean:
		part.Sum = size*s.Sum/c.kind.Size(s) + math.Sqrt(size*unshared*c.variance)*c.random.NormFloat64()
	}
	return part
}

// latencySum spreads requests evenly in their buckets, scaled to give the whole sample its true sum.
func (c cutter) latencySum(whole judge.Sample, counts []float64, unshared float64) float64 {
	var all, sum, variance float64
	for i, n := range counts {
		low, high := 0.0, 1.0
		if i > 0 {
			low = max(0, c.bounds[i-1])
			high = 2 * low
		}
		if i < len(c.bounds) {
			high = max(0, c.bounds[i])
		}
		all += whole.Counts[i] * (low + high) / 2
		sum += n * (low + high) / 2
		variance += n * unshared * (high - low) * (high - low) / 12
	}
	if all == 0 {
		return 0
	}
	return max(0, sum+math.Sqrt(variance)*c.random.NormFloat64()) * whole.Sum / all
}
