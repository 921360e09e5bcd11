package counts

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// fallenTerm finds the groups with a series that names no pod and has fallen within the lookback.
func (w writer) fallenTerm(t *table, s string) Term {
	by := slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.By, podLabels))))
	return Term{
		fmt.Sprintf("count by %s (resets(%s%s) > 0)", promql.Labels(by...), s, w.whole),
		func(labels store.Labels, _ float64) {
			if podOf(labels) == "" {
				t.markIrregular(labels, fallen)
			}
		},
	}
}

// weighSums leaves out the scrapes at which a sum over pods lost a pod's whole count, or got it back.
// They are left out for all statuses alike, so that the share of failures stays true.
func (t *table) weighSums(families []*family) {
	split := func(name string) bool { return slices.Contains(t.Split, name) }
	for _, statuses := range groupBy(families, func(f *family) string { return keyWithout(f.labels, split) }) {
		if !isSum(statuses[0].labels) && !fellPartWay(statuses) {
			continue
		}
		unknown := changesOfPods(statuses)
		for _, f := range statuses {
			f.unknown = append(f.unknown, unknown...)
		}
	}
}

// fellPartWay reports whether a fall left more than a restarted process could have counted since.
func fellPartWay(families []*family) bool {
	var falls []step
	perMilli, rose := 0.0, false
	for _, f := range families {
		fastest := 0.0
		for _, s := range f.counter().steps() {
			if s.carried {
				continue
			}
			if s.to >= s.from {
				rose, fastest = true, max(fastest, (s.to-s.from)/float64(s.End-s.Start))
			} else if !f.evicted {
				falls = append(falls, s)
			}
		}
		perMilli += fastest
	}
	return rose && slices.ContainsFunc(falls, func(s step) bool {
		return builtUp(s.to, perMilli*float64(s.End-s.Start), lateScrapes)
	})
}

// changesOfPods returns the times of the falls, and for each that of the first rise which makes up for it.
func changesOfPods(families []*family) []int64 {
	rises, falls := map[int64]float64{}, map[int64]float64{}
	var changes []int64
	for _, f := range families {
		for _, r := range f.restarts {
			changes = append(changes, r.End)
		}
		for _, s := range f.counter().steps() {
			rises[s.End] += max(0, s.to-s.from)
			falls[s.End] += max(0, s.from-s.to)
		}
	}
	var missing []float64
	for _, at := range slices.Sorted(maps.Keys(rises)) {
		rise := rises[at]
		for i, count := range slices.Backward(missing) {
			if count <= rise {
				rise, changes, missing = rise-count, append(changes, at), slices.Delete(missing, i, i+1)
			}
		}
		if falls[at] > 0 {
			missing = append(missing, falls[at])
		}
	}
	return changes
}
