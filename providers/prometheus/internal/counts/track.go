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
	role    Role
	upper   float64
	samples []sample
}

type sample struct {
	store.Point
	replica string
	// carried is set on the last value before the raw samples. Its true time is earlier than its Time.
	carried bool
}

// step is the time from one sample to the next, with their values.
type step struct {
	Span
	from, to float64
	carried  bool
}

func (t *track) order() {
	slices.SortFunc(t.samples, func(a, b sample) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(b.Value, a.Value), cmp.Compare(a.replica, b.replica))
	})
}

// mergeReplicas leaves one of the ordered samples for each time. It drops those that are
// only a little behind another replica's, since they would look like a reset.
func (t *track) mergeReplicas() {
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

func (t *track) steps() []step {
	var steps []step
	for i := 1; i < len(t.samples); i++ {
		before, after := t.samples[i-1], t.samples[i]
		steps = append(steps, step{Span{before.Time, after.Time}, before.Value, after.Value, before.carried})
	}
	return steps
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
