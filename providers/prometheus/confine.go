package prometheus

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// confiner narrows users' selectors and queries to the series within an experiment's reach.
// PromQL cannot ask for one label or another, so it first asks the store which label a selector's series have.
type confiner struct {
	counts.Reader
	reach reach
	span  counts.Span
	read  tallyReader
}

func (s *source) confiner(span counts.Span, read tallyReader) confiner {
	return confiner{s.direct, s.reach, span, read}
}

func refused(err error) error { return fmt.Errorf("%w: %w", providers.ErrBadQuery, err) }

func (c confiner) tallies(ctx context.Context, tallies []counts.Tally) ([]counts.Tally, error) {
	var selectors []promql.Selector
	for _, t := range tallies {
		for _, m := range t.Members {
			selectors = append(selectors, m.Selector)
		}
	}
	labels, err := c.labels(ctx, selectors)
	if len(labels) == 0 {
		return tallies, err
	}
	tallies, next := slices.Clone(tallies), 0
	for i := range tallies {
		tallies[i].Members = slices.Clone(tallies[i].Members)
		for j := range tallies[i].Members {
			if label, narrowed := labels[next]; narrowed {
				tallies[i].Members[j].Selector = selectors[next].With(promql.Is(label, c.reach.Namespace))
			}
			next++
		}
	}
	return tallies, nil
}

func (c confiner) query(ctx context.Context, text string) (string, error) {
	expression, err := promql.ParseExpression(text)
	if err == nil {
		if err := expression.CheckCost(); err != nil {
			return "", refused(err)
		}
	}
	if c.reach.Unlimited() {
		return text, nil // it may be in the store's own dialect
	} else if err != nil {
		return "", refused(err)
	}
	labels, err := c.labels(ctx, expression.Selectors())
	for i, label := range labels {
		expression.Require(i, label, c.reach.Namespace)
	}
	return expression.String(), err
}

// labels returns, by the index of each selector that needs narrowing, the label that must name the namespace.
func (c confiner) labels(ctx context.Context, selectors []promql.Selector) (map[int]string, error) {
	var probes []counts.Tally
	// probed has the index of each probe's selector.
	var probed []int
	for i, s := range selectors {
		if err := c.reach.checkSelector(s); err != nil {
			return nil, refused(err)
		}
		if !c.reach.covers(s) && widest(selectors, i) == i {
			for _, probe := range c.probes(s) {
				probes, probed = append(probes, probe), append(probed, i)
			}
		}
	}
	if probes == nil {
		return nil, nil
	}
	tables, err := c.read(ctx, probes)
	if err != nil {
		return nil, err
	}
	found := make([][]store.Labels, len(selectors))
	for j, rows := range tables {
		for _, row := range rows {
			found[probed[j]] = append(found[probed[j]], row.Labels)
		}
	}
	labels := map[int]string{}
	for _, i := range slices.Compact(probed) {
		if labels[i], err = c.commonLabel(selectors[i], found[i]); err != nil {
			return nil, refused(err)
		}
	}
	for i, s := range selectors {
		if !c.reach.covers(s) {
			labels[i] = labels[widest(selectors, i)]
		}
	}
	return labels, nil
}

// widest returns the index of a selector whose series include those of selectors[i], as a total's do its events'.
// A label that all of its series have will do for both.
func widest(selectors []promql.Selector, i int) int {
	own := selectors[i]
	lacked := func(m promql.Matcher) bool { return !slices.Contains(own.Matchers, m) }
	for j, s := range selectors {
		if s.Name == own.Name && len(s.Matchers) < len(own.Matchers) && s.HasDots() == own.HasDots() &&
			!slices.ContainsFunc(s.Matchers, lacked) {
			return widest(selectors, j)
		}
	}
	return i
}

// probes ask for each combination of owner labels among a selector's series in the namespace.
func (c confiner) probes(s promql.Selector) []counts.Tally {
	ways := c.reach.ways(s)
	names, probes := make([]string, len(ways)), make([]counts.Tally, len(ways))
	for i, way := range ways {
		names[i] = way.Label
		probes[i] = counts.Tally{Members: []counts.Member{{Role: counts.Seen, Selector: s.With(way)}}, By: names}
	}
	return probes
}

// commonLabel returns a label by which all of the series name the namespace.
func (c confiner) commonLabel(s promql.Selector, series []store.Labels) (string, error) {
	if len(series) == 0 {
		return scrapedNamespaceLabel, nil
	}
	var partial []string
	for _, way := range c.reach.ways(s) {
		having := 0
		for _, labels := range series {
			if labels.Get(way.Label) == way.Value {
				having++
			}
		}
		if having == len(series) {
			return way.Label, nil
		} else if having > 0 {
			partial = append(partial, way.Label)
		}
	}
	return "", fmt.Errorf(`the series of %.200s name their namespace in different labels, %s; `+
		`match one of them with "{{ .Namespace }}"`, s, strings.Join(partial, " and "))
}
