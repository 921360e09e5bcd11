package prometheus

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/providers/internal/segments"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

const (
	// recent is how far back a survey looks.
	recent = segments.Recent
	// scrapeWindow holds several scrapes even of a slow job.
	scrapeWindow = 15 * time.Minute
	// maxJobs is the most scrape jobs whose interval is measured for one metric.
	maxJobs = 4
	// valuesShown is the most values of a label that a message lists.
	valuesShown = 5
	// longestValue holds any of Traefik's names, whose end is what tells them apart.
	longestValue = 500
)

// inspector asks which series within an experiment's reach a store has at one time.
type inspector struct {
	counts.Reader
	at    time.Time
	reach reach
	// alike holds the preset's further ways to find the experiment's series.
	alike []promql.Matcher
}

func (s *source) inspector(at time.Time) inspector {
	return inspector{Reader: s.direct, at: at, reach: s.reach}
}

// of returns the inspector for a preset's series, or for a user's own if it is nil.
func (in inspector) of(p preset) inspector {
	if p != nil {
		in.alike = p.alike()
	}
	return in
}

// overTime applies a function to the recent samples of a selector's series that are within reach.
func (in inspector) overTime(function string, s promql.Selector, window time.Duration) string {
	apply := func(s promql.Selector) string { return function + "(" + s.Over(window) + ")" }
	if in.reach.covers(s) {
		return apply(s)
	}
	var terms []string
	for _, way := range slices.Concat(in.reach.ways(s), in.alike) {
		terms = append(terms, apply(s.With(way)))
	}
	return "(" + strings.Join(terms, " or ") + ")"
}

// spanOf returns the span of the given length that ends at the inspector's time.
func (in inspector) spanOf(length time.Duration) counts.Span {
	return counts.Between(in.at.Add(-length), in.at)
}

// values returns some values of a label among a selector's recent series; an empty one if they lack it.
func (in inspector) values(ctx context.Context, s promql.Selector, label string) ([]string, error) {
	var values []string
	last := in.overTime("last_over_time", s, recent)
	query := fmt.Sprintf("topk(%d, count by %s (%s))", valuesShown+1, promql.Labels(label), last)
	err := in.Client.Query(ctx, query, in.at, func(series store.Series) { values = append(values, series.Labels.Get(label)) })
	slices.Sort(values)
	return values, err
}

// whyNoSeries names the matcher that empties the selector which comes nearest to matching.
// It returns nothing if any of them has series.
func (in inspector) whyNoSeries(ctx context.Context, alternatives []promql.Selector) (string, error) {
	longest := 0
	for _, s := range alternatives {
		if found, err := in.values(ctx, s, "job"); err != nil || len(found) > 0 {
			return "", err
		}
		longest = max(longest, len(s.Matchers))
	}
	// Matchers are dropped from the end, so that the widest queries are sent only if they must be.
	for dropped := 1; dropped <= longest; dropped++ {
		for _, s := range alternatives {
			kept := len(s.Matchers) - dropped
			if kept < 0 {
				continue
			}
			wider, culprit := promql.Selector{Name: s.Name, Matchers: s.Matchers[:kept]}, s.Matchers[kept]
			values, err := in.values(ctx, wider, culprit.Label)
			if err != nil {
				return "", err
			}
			if len(values) > 0 {
				return fmt.Sprintf("%s matches none of the series of %s, %s", culprit, wider, describeValues(culprit.Label, values)), nil
			}
		}
	}
	var names []string
	for _, s := range alternatives {
		if !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	cause := "the store has no metric named " + strings.Join(names, " or ")
	if !in.reach.Unlimited() {
		cause += " with a label that names the namespace " + in.reach.Namespace
	}
	return cause, nil
}

func describeValues(label string, values []string) string {
	values = slices.DeleteFunc(values, func(v string) bool { return v == "" })
	if len(values) == 0 {
		return "which have no label " + label
	}
	shown := make([]string, min(len(values), valuesShown))
	for i := range shown {
		shown[i] = strconv.Quote(fmt.Sprintf("%.*s", longestValue, values[i]))
	}
	if len(values) > valuesShown {
		shown = append(shown, "and more")
	}
	return "whose " + label + " is " + strings.Join(shown, ", ")
}

// scrapeInterval measures the best-sampled series of each job and reporter, and returns the longest
// interval among those of the first selector that has any. It is zero if none has two samples.
func (in inspector) scrapeInterval(ctx context.Context, alternatives []promql.Selector) (time.Duration, error) {
	for _, s := range alternatives {
		var chosen []promql.Selector
		samples := in.overTime("count_over_time", s, scrapeWindow)
		query := fmt.Sprintf("bottomk(%d, topk by (job, reporter) (1, %s > 1))", maxJobs, samples)
		err := in.Client.Query(ctx, query, in.at, func(series store.Series) {
			one := promql.Selector{Name: s.Name}
			for _, l := range series.Labels {
				one.Matchers = append(one.Matchers, promql.Is(l.Name, l.Value))
			}
			chosen = append(chosen, one)
		})
		if err != nil {
			return 0, err
		}
		var longest time.Duration
		measure := func(s store.Series) { longest = max(longest, usualGap(s.Points)) }
		for _, one := range chosen {
			if err := in.Client.Query(ctx, one.Over(scrapeWindow), in.at, measure); err != nil {
				return 0, err
			}
		}
		if longest > 0 {
			return longest, nil
		}
	}
	return 0, nil
}

// usualGap is the median time between samples, which missed scrapes do not change, rounded to hide jitter.
func usualGap(points []store.Point) time.Duration {
	if len(points) < 2 {
		return 0
	}
	gaps := make([]time.Duration, len(points)-1)
	for i := range gaps {
		gaps[i] = time.Duration(points[i+1].Time-points[i].Time) * time.Millisecond
	}
	slices.Sort(gaps)
	gap := gaps[(len(gaps)-1)/2]
	if gap > 4*time.Second {
		return gap.Round(time.Second)
	}
	const step = 50 * time.Millisecond
	return max(gap.Round(step), step)
}
