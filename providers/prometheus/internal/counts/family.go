package counts

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// family is the series that begin, end and are reset together, such as those of one histogram.
type family struct {
	key    string
	labels store.Labels
	tracks []*track

	// scrapes are the times of all replicas' samples, in order.
	scrapes []int64
	// restarts are the spans between two samples in which the family began again from zero.
	restarts []Span
	// evicted is set if one of them was an eviction.
	evicted bool
	// unknown are the times of the samples whose increase cannot be told, and so is left out.
	unknown []int64
	// withheld is what the store has taken off the first value of a counter.
	withheld float64
}

func (f *family) track(role Role, upper float64) *track {
	i, found := slices.BinarySearchFunc(f.tracks, &track{role: role, upper: upper}, func(a, b *track) int {
		return cmp.Or(cmp.Compare(a.role, b.role), cmp.Compare(a.upper, b.upper))
	})
	if !found {
		f.tracks = slices.Insert(f.tracks, i, &track{role: role, upper: upper})
	}
	return f.tracks[i]
}

// counter returns the track that counts all the family's events. It is empty for a sum that stands alone.
func (f *family) counter() *track {
	for _, t := range slices.Backward(f.tracks) {
		if t.role != Sum {
			return t
		}
	}
	return &track{}
}

// order sorts the samples and finds the scrapes.
func (f *family) order() {
	f.scrapes = nil
	for _, t := range f.tracks {
		t.order()
		for _, s := range t.samples {
			if !math.IsNaN(s.Value) {
				f.scrapes = append(f.scrapes, s.Time)
			}
		}
	}
	slices.Sort(f.scrapes)
	f.scrapes = slices.Compact(f.scrapes)
}

// settle gives each track one sample for each time, and finds the restarts that a fall shows.
func (f *family) settle() {
	counted := len(f.counter().samples) > 0
	for _, t := range f.tracks {
		// VictoriaMetrics returns staleness markers as NaN. A sum that is truly NaN has a count beside it.
		t.samples = slices.DeleteFunc(t.samples, func(s sample) bool {
			return math.IsNaN(s.Value) && !slices.Contains(f.scrapes, s.Time)
		})
		t.mergeReplicas()
		// A sum's own falls count only where it has no counter beside it.
		if t.role == Sum && counted {
			continue
		}
		for _, s := range t.steps() {
			if s.to < s.from {
				f.restarts = append(f.restarts, s.Span)
			}
		}
	}
}

func (f *family) first() int64 { return f.scrapes[0] }
func (f *family) last() int64  { return f.scrapes[len(f.scrapes)-1] }

// steady reports whether the family has enough scrapes to show that they came at regular times.
func (f *family) steady() bool {
	steps := f.counter().steps()
	shortest, longest := time.Duration(math.MaxInt64), time.Duration(0)
	for _, s := range steps {
		if longest = max(longest, s.Length()); !s.carried {
			shortest = min(shortest, s.Length())
		}
	}
	// A missed scrape doubles the time between two, and jitter adds far less than half.
	return len(steps) > settledSamples && longest-shortest < shortest/2
}

// addTo adds what the samples in the span show. A first sample counts whole, as does one after a restart.
func (f *family) addTo(row *openRow, span Span) {
	for _, t := range f.tracks {
		increase := f.withheld
		for i, s := range t.samples {
			if !span.holds(s.Time) || slices.Contains(f.unknown, s.Time) {
				continue
			}
			var before store.Point
			if i > 0 && !f.restarted(t.samples[i-1].Time, s.Time) {
				before = t.samples[i-1].Point
			}
			if t.role == Native {
				row.addNative(s.Point, before)
			} else {
				increase += s.Value - before.Value
			}
		}
		row.add(t.role, t.upper, increase)
	}
}

func (f *family) restarted(from, to int64) bool {
	return slices.ContainsFunc(f.restarts, func(r Span) bool { return from <= r.Start && r.End <= to })
}
