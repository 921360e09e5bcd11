package counts

import (
	"fmt"
	"slices"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// copiesTerms find the pods, and the addresses, that are scraped in more than one way.
func (w writer) copiesTerms(t *table, s string) []Term {
	const pod = OwnLabels + "_pod"
	shared := t.sharedLabels()
	twice := func(series, process string) Term {
		one := append(slices.Clip(shared), process)
		each := slices.Compact(slices.Sorted(slices.Values(slices.Concat(one, scraperLabels))))
		// The last clause leaves out the series that lack the label.
		return Term{
			fmt.Sprintf("count by %s (count by %s (count by %s (%s)) > 1 unless on (%s) vector(1))",
				promql.Labels(shared...), promql.Labels(one...), promql.Labels(each...), series, process),
			func(labels store.Labels, _ float64) { t.copied[keyOf(labels, shared...)] = classic },
		}
	}
	recent := fmt.Sprintf("last_over_time(%s%s)", s, w.recent)
	named := fmt.Sprintf("count by %s (%s)", promql.Labels(slices.Concat(shared, podLabels, scraperLabels)...), recent)
	for _, label := range slices.Backward(podLabels) {
		named = fmt.Sprintf(`label_replace(%s, %q, "$1", %q, "(.+)")`, named, pod, label)
	}
	return []Term{twice(named, pod), twice(recent, instanceLabel)}
}

// markCopies has all the groups under a pod that is scraped twice read together, and so in the same way.
func (t *table) markCopies() {
	shared := t.sharedLabels()
	for _, g := range t.irregular {
		if _, copied := t.copied[keyOf(g.labels, shared...)]; copied && g.kind == fallen {
			t.copied[keyOf(g.labels, shared...)] = fallen
		}
	}
	for _, row := range t.rows {
		if kind, copied := t.copied[keyOf(row.Labels, shared...)]; copied {
			t.markIrregular(row.Labels, kind)
		}
	}
}

// mergeCopies makes one family of those that are the same counter, scraped by two jobs or at two ports.
func (t *table) mergeCopies(families []*family) []*family {
	var merged []*family
	for _, process := range byProcess(families) {
		// The copy that names its pod gives the labels.
		slices.SortStableFunc(process, func(a, b *family) int { return len(podOf(b.labels)) - len(podOf(a.labels)) })
		views := groupBy(process, func(f *family) string { return keyOf(f.labels, scraperLabels...) })
		for i, view := range views {
			for j := i + 1; j < len(views) && len(view) > 0 && !isSum(view[0].labels); j++ {
				views[j] = t.absorb(view, views[j])
			}
			merged = append(merged, view...)
		}
	}
	return merged
}

// absorb moves into one view of a pod the samples of another, if both show the same counters.
// It returns the families that are left of the other.
func (t *table) absorb(view, other []*family) []*family {
	ignored := t.addedByScraper(view, other)
	key := func(f *family) string { return keyWithout(f.labels, func(name string) bool { return ignored[name] }) }
	partners := map[string]*family{}
	for _, f := range view {
		partners[key(f)] = f
	}
	var pairs [][2]*family
	var left []*family
	var forth, back agreement
	for _, f := range other {
		if partner := partners[key(f)]; partner != nil {
			delete(partners, key(f))
			pairs = append(pairs, [2]*family{partner, f})
			forth.compare(partner.counter(), f.counter())
			back.compare(f.counter(), partner.counter())
		} else {
			left = append(left, f)
		}
	}
	if !forth.holds() || !back.holds() {
		return other // as when two containers of a pod export one metric
	}
	for _, pair := range pairs {
		for _, from := range pair[1].tracks {
			into := pair[0].track(from.role, from.upper)
			for _, s := range from.samples {
				s.replica += keyOf(pair[1].labels, scraperLabels...)
				into.samples = append(into.samples, s)
			}
		}
		pair[0].order()
	}
	return left
}

// addedByScraper returns the labels that tell no two series apart in either view, or that one view lacks.
func (t *table) addedByScraper(views ...[]*family) map[string]bool {
	added := map[string]bool{}
	for _, f := range slices.Concat(views...) {
		for _, l := range f.labels {
			added[l.Name] = !slices.Contains(t.names, l.Name) || t.differsBetweenScrapes(l.Name)
		}
	}
	for name := range added {
		varies, absent := false, false
		for _, view := range views {
			values := groupBy(view, func(f *family) string { return f.labels.Get(name) })
			varies = varies || len(values) > 1
			absent = absent || len(values) == 1 && view[0].labels.Get(name) == ""
		}
		added[name] = added[name] && (!varies || absent)
	}
	return added
}

// agreement tells copies of one counter from two counters, by how often one is below an earlier value of the other.
type agreement struct{ compared, below int }

func (a *agreement) compare(one, other *track) {
	highest := 0.0
	for _, s := range one.samples {
		if s.Value < highest {
			return // it was reset
		}
		highest = s.Value
		earlier := slices.IndexFunc(other.samples, func(o sample) bool { return o.Time > s.Time-maxSkewMillis })
		if earlier < 0 {
			earlier = len(other.samples)
		}
		if earlier > 0 && !other.samples[earlier-1].carried {
			if a.compared++; s.Value < other.samples[earlier-1].Value {
				a.below++
			}
		}
	}
}

// holds draws the line halfway: a copy is never below, and of two counters the smaller always is.
func (a agreement) holds() bool { return 2*a.below <= a.compared }
