// Package evidence rebuilds how a rollout's evidence grew, for people to look at.
//
// A status holds only the latest verdict. The history comes from running the same
// judge over the same intervals again, and is kept in a space that does not grow with their number.
package evidence

import (
	"cmp"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// maxPoints is about as many as a chart can show. It is even, so that points merge in pairs.
const maxPoints = 160

// History is a rollout's evidence over time. It never changes once it is handed out.
type History struct {
	Points []Point `json:"points"`
	// Distributions and Selections are keyed by the metric's name.
	Distributions map[string][]Bin               `json:"distributions,omitempty"`
	Selections    map[string]providers.Selection `json:"selections,omitempty"`
	// Missing is a sentence that says what the history lacks, if anything.
	Missing string `json:"missing,omitempty"`
}

// Point is one interval, or several in a row of a long rollout.
type Point struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Share is the canary's part of the requests, from 0 to 1.
	Share Average `json:"share,omitzero"`
	// Metrics is keyed by the metric's name.
	Metrics map[string]Reading `json:"metrics"`
}

// Reading is one metric at one point.
type Reading struct {
	// Pair has the values within the point alone.
	Pair
	// Effect is the judge's at the end of the point, from all the data until then.
	Effect *judge.Effect `json:"effect,omitempty"`
	// Mean and Linear are set for a latency. Linear is the quantile as Prometheus's histogram_quantile gives it.
	Mean   Pair `json:"mean,omitzero"`
	Linear Pair `json:"linear,omitzero"`
}

// Pair is a value of each version.
type Pair struct {
	Baseline Average `json:"baseline,omitzero"`
	Canary   Average `json:"canary,omitzero"`
}

func (p Pair) with(next Pair) Pair {
	return Pair{p.Baseline.with(next.Baseline), p.Canary.with(next.Canary)}
}

// Average is a value with the number of samples behind it. With none, there is no value.
type Average struct {
	Value   float64 `json:"value"`
	Samples float64 `json:"samples"`
}

func (a Average) with(b Average) Average {
	if b.Samples <= 0 {
		return a
	}
	samples := a.Samples + b.Samples
	return Average{a.Value + (b.Value-a.Value)*(b.Samples/samples), samples}
}

// with joins a point and the one after it, and changes neither.
func (p Point) with(next Point) Point {
	joined := Point{Start: p.Start, End: next.End, Share: p.Share.with(next.Share), Metrics: map[string]Reading{}}
	for name, later := range next.Metrics {
		earlier := p.Metrics[name]
		joined.Metrics[name] = Reading{
			earlier.with(later.Pair), cmp.Or(later.Effect, earlier.Effect),
			earlier.Mean.with(later.Mean), earlier.Linear.with(later.Linear),
		}
	}
	return joined
}

// trace gathers a History, one interval at a time.
type trace struct {
	metrics []judge.Metric
	points  []Point
	// A point holds stride intervals, and the last one holds filled so far.
	stride, filled int
	spreads        map[string]*spread
}

func newTrace(metrics []judge.Metric) *trace {
	t := &trace{metrics: metrics, stride: 1, spreads: map[string]*spread{}}
	for _, m := range metrics {
		if m.Kind == judge.Latency || m.Kind == judge.Drift {
			t.spreads[m.Name] = &spread{}
		}
	}
	return t
}

// add takes an interval that the judge has accepted, and what the judge then said.
func (t *trace) add(o judge.Observation, verdict []judge.Evidence) {
	point := Point{Start: o.Start, End: o.End, Share: share(t.metrics, o), Metrics: make(map[string]Reading, len(t.metrics))}
	for _, m := range t.metrics {
		samples := o.Metrics[m.Name]
		values := Pair{measure(m, samples.Bounds, samples.Baseline), measure(m, samples.Bounds, samples.Canary)}
		reading := Reading{Pair: values}
		if m.Kind == judge.Latency {
			reading.Mean, reading.Linear = latencyAlso(m, samples)
		}
		for _, e := range verdict {
			if e.Name == m.Name && e.Effect != nil {
				reading.Effect = new(*e.Effect)
			}
		}
		point.Metrics[m.Name] = reading
		// Matched requests are no random sample, so their distribution says nothing of the version.
		if s := t.spreads[m.Name]; s != nil && !o.Matched {
			s.add(samples)
		}
	}
	t.append(point)
}

func (t *trace) append(point Point) {
	if last := len(t.points) - 1; last >= 0 && t.filled < t.stride {
		t.points[last] = t.points[last].with(point)
		t.filled++
		return
	}
	if len(t.points) == maxPoints {
		for i := range maxPoints / 2 {
			t.points[i] = t.points[2*i].with(t.points[2*i+1])
		}
		t.points, t.stride = t.points[:maxPoints/2], 2*t.stride
	}
	t.points, t.filled = append(t.points, point), 1
}

func (t *trace) history() History {
	h := History{Points: append([]Point{}, t.points...), Distributions: map[string][]Bin{}}
	for name, s := range t.spreads {
		if bins := s.bins(); len(bins) > 0 {
			h.Distributions[name] = bins
		}
	}
	return h
}
