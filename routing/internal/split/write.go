package split

import (
	"slices"

	"github.com/gavel-judge/gavel/routing/internal/object"
)

// List describes a route's list of destinations, whose "weight" fields are proportional and at most Limit.
type List struct {
	Key   string
	Limit int64
}

// Shift gives the canary a percentage in a route's list, and appends the destination of a version that it lacks.
// It reports false, and changes nothing, if the baseline has to be put back and is nil.
func (l List) Shift(route object.Fields, current Split, baseline, canary object.Fields, percent float64) bool {
	destinations, next := object.Items(route, l.Key), current
	add := func(destination object.Fields, side Side) {
		destinations, next = append(destinations, object.Copy(destination)), append(slices.Clone(current), Share{Side: side})
		object.SetItems(route, l.Key, destinations)
	}
	switch gone := !current.Has(Baseline); {
	case gone && (percent == 100 || baseline == nil):
		return percent == 100
	case gone:
		add(baseline, Baseline)
	case !current.Has(Canary):
		add(canary, Canary)
	}
	if next = next.Shift(percent, l.Limit); slices.Equal(current, next) {
		return true
	}
	// Both versions' weights are written, even 0, and those of the others where they differ.
	for i, fields := range destinations {
		if next[i].Side != Other || next[i] != current[i] {
			fields["weight"] = next[i].Weight
		}
	}
	return true
}

// Without returns the destinations that are not a side's.
func Without[D any](destinations []D, s Split, side Side) []D {
	var kept []D
	for i, destination := range destinations {
		if s[i].Side != side {
			kept = append(kept, destination)
		}
	}
	return kept
}
