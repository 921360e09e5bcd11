package counts

import (
	"cmp"
	"slices"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// maxSkewMillis is how much later than its timestamp a replica's scrape may have read the value.
const maxSkewMillis = 10_000

// track is one series, with the samples of all its replicas.
type track struct {
	trackKey
	labels  store.Labels
	samples []sample
}

type sample struct {
	store.Point
	replica string
	// carried is set on the last value before the raw samples. Its true time is earlier than its Time.
	carried bool
}

// mergeReplicas puts the samples in order, with one for each time. It drops those that are
// only a little behind another replica's, since they would look like a reset.
func (t *track) mergeReplicas() {
	slices.SortFunc(t.samples, func(a, b sample) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(b.Value, a.Value), cmp.Compare(a.replica, b.replica))
	})
	merged := t.samples[:0]
	latest := map[string]sample{}
	for _, s := range t.samples {
		own, seen := latest[s.replica]
		latest[s.replica] = s
		if len(merged) == 0 {
			merged = append(merged, s)
			continue
		}
		last := &merged[len(merged)-1]
		behind, fellItself := t.role != Sum && s.replica != last.replica && s.Value < last.Value, s.Value < own.Value
		switch {
		case s.Time == last.Time:
			continue
		case behind && last.carried:
			// The other replica's value may be from before a reset that this one saw long ago.
			if seen && !fellItself {
				*last = own
			}
		case behind && s.Time-last.Time <= maxSkewMillis && (!fellItself || s.Value > last.Value/2):
			continue
		}
		merged = append(merged, s)
	}
	t.samples = merged
}

// falls returns the spans between two samples in which the value fell.
func (t *track) falls() []Span {
	var falls []Span
	for i := 1; i < len(t.samples); i++ {
		if before, after := t.samples[i-1], t.samples[i]; after.Value < before.Value {
			falls = append(falls, Span{before.Time, after.Time})
		}
	}
	return falls
}

// addTo adds what the samples in the span show. A first sample counts whole, as does one after a reset.
func (t *track) addTo(row *openRow, span Span, resets []Span) {
	increase := 0.0
	for i, s := range t.samples {
		if s.Time <= span.Start || s.Time > span.End {
			continue
		}
		var before store.Point
		if i > 0 {
			previous := t.samples[i-1].Point
			if !slices.ContainsFunc(resets, func(r Span) bool { return previous.Time <= r.Start && r.End <= s.Time }) {
				before = previous
			}
		}
		if t.role == Native {
			row.addNative(s.Point, before)
		} else {
			increase += s.Value - before.Value
		}
	}
	row.add(t.role, t.upper, increase)
}

func (r *openRow) addNative(after, before store.Point) {
	if before.Histogram != nil {
		if gain, ok := subtract(after.Histogram.Buckets, before.Histogram.Buckets); ok {
			after = store.Point{
				Value:     after.Value - before.Value,
				Histogram: &store.Histogram{Sum: after.Histogram.Sum - before.Histogram.Sum, Buckets: gain},
			}
		}
	}
	r.Total += after.Value
	r.Sum += after.Histogram.Sum
	r.Buckets = append(r.Buckets, after.Histogram.Buckets...)
}
