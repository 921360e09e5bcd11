package counts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// presenceStep is how often the store looks whether a series is there. No usual scrape interval is shorter.
const presenceStep = 5 * time.Second

// interruptedTerm finds the groups with a series that began, ended or paused in the span.
// Ranges hide staleness markers, so it takes a subquery to see them.
func (w writer) interruptedTerm(t *table, s string) Term {
	step := max(time.Millisecond, min(w.length/4, presenceStep))
	steps := fmt.Sprintf("[%s:%s]", promql.Duration(w.length+step), promql.Duration(step))
	return Term{
		fmt.Sprintf("count by %[1]s (count_over_time(%[2]s[%[3]s])"+
			" unless count_over_time(%[2]s%[4]s) >= scalar(count_over_time(vector(1)%[4]s)))",
			promql.Labels(t.By...), s, promql.Duration(w.length), steps),
		func(labels store.Labels, _ float64) { t.markIrregular(labels, classic) },
	}
}

// absence is a time in which a family had no samples, though its target was scraped.
type absence struct {
	family *family
	// gap is between two of the family's samples, and since is the first scrape that lacks it.
	gap   Span
	since int64
}

// absences finds the families that may have been evicted: Istio forgets an idle series, and starts it again from zero.
func absences(span Span, families []*family, ts targets) []absence {
	var found []absence
	sameTarget := func(f *family) string { return keyOf(f.labels, jobLabel, instanceLabel) + podOf(f.labels) }
	for _, peers := range groupBy(families, sameTarget) {
		if isSum(peers[0].labels) {
			continue // it is absent while the one pod that has it misses scrapes
		}
		t := ts.of(peers[0])
		scrapes := slices.Clone(t.proxy)
		for _, f := range peers {
			scrapes = append(scrapes, f.scrapes...)
		}
		scrapes = slices.Compact(slices.Sorted(slices.Values(scrapes)))
		for _, f := range peers {
			for _, gap := range f.gaps(span) {
				since, n := between(scrapes, gap)
				if n == 0 && t.proxy == nil {
					// Istio's agent answers a scrape even when the proxy does not. Busy series then vanish too.
					busy := func(p *family) bool { return p.grewAt(gap.Start) }
					if since, n = between(t.up, gap); n > 0 && slices.ContainsFunc(peers, busy) {
						continue
					}
				}
				if n > 0 && !f.resumes(gap) {
					found = append(found, absence{f, gap, since})
				}
			}
		}
	}
	return found
}

// gaps returns the times between two scrapes, of which the second is in the span.
func (f *family) gaps(span Span) []Span {
	var gaps []Span
	for i := 1; i < len(f.scrapes); i++ {
		if span.holds(f.scrapes[i]) {
			gaps = append(gaps, Span{f.scrapes[i-1], f.scrapes[i]})
		}
	}
	return gaps
}

func (f *family) grewAt(at int64) bool {
	return slices.ContainsFunc(f.counter().steps(), func(s step) bool { return s.End == at && s.to > s.from })
}

// resumes reports whether the family left at a high value and came back no lower, which a new one would hardly do.
func (f *family) resumes(gap Span) bool {
	return slices.ContainsFunc(f.counter().steps(), func(s step) bool {
		return s.End == gap.End && s.from > smallValue && s.to >= s.from
	})
}

// findEvictions restarts the absent families that the store had marked as ended.
// One without a marker has only lost samples on their way. A query at one time serves all absences that hold it.
func (r Reader) findEvictions(ctx context.Context, c *collector, open []absence) error {
	slices.SortFunc(open, func(a, b absence) int { return cmp.Compare(a.gap.End, b.gap.End) })
	for len(open) > 0 {
		at := open[0].gap.End - 1
		holds := func(a absence) bool { return a.since <= at }
		var absent []*family
		for _, a := range open {
			if holds(a) {
				absent = append(absent, a.family)
			}
		}
		present := map[string]bool{}
		for _, m := range c.members() {
			selector := m.witness().With(c.narrowing()...).With(addressesOf(absent))
			query := fmt.Sprintf("count without %s (%s)", promql.Labels(r.ReplicaLabels...), selector)
			err := r.Client.Query(ctx, query, time.UnixMilli(at), func(s store.Series) {
				present[c.familyKey(s.Labels)] = true
			})
			if err != nil {
				return err
			}
		}
		for _, a := range open {
			if holds(a) && !present[a.family.key] {
				a.family.restarts, a.family.evicted = append(a.family.restarts, a.gap), true
			}
		}
		open = slices.DeleteFunc(open, holds)
	}
	return nil
}

func addressesOf(families []*family) promql.Matcher {
	addresses := make([]string, len(families))
	for i, f := range families {
		addresses[i] = f.labels.Get(instanceLabel)
	}
	return promql.OneOf(instanceLabel, addresses...)
}
