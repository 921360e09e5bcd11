package prometheus

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/internal/segments"
	"github.com/gavel-judge/gavel/providers/internal/units"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// ownMetric is a metric whose series the user has named.
type ownMetric struct {
	providers.Metric
	instanceLabels []string
	// tallies are unused by a Gauge, and queries by all else.
	tallies [len(bothSides)]counts.Tally
	queries [len(bothSides)]string
	perUnit float64
	// narrowed is shared by the metric's copies.
	narrowed *atomic.Pointer[narrowing]
}

// The fields of a metric that say where its data is.
const (
	eventsField    = "events"
	totalField     = "total"
	histogramField = "histogram"
	sumField       = "sum"
	countField     = "count"
	counterField   = "counter"
	classField     = "classLabel"
	queryField     = "query"
)

// forms lists the sets of fields that each kind of metric can be read from.
var forms = map[judge.Kind][][]string{
	judge.ErrorRate: {{eventsField, totalField}},
	judge.Ratio:     {{eventsField, totalField}},
	judge.Latency:   {{histogramField}},
	judge.Mean:      {{histogramField}, {sumField, countField}},
	judge.Drift:     {{histogramField}, {counterField, classField}},
	judge.Gauge:     {{queryField}},
}

type field struct{ name, text string }

func givenFields(m providers.Metric) []field {
	return slices.DeleteFunc([]field{
		{eventsField, m.Events}, {totalField, m.Total}, {histogramField, m.Histogram}, {sumField, m.Sum},
		{countField, m.Count}, {counterField, m.Counter}, {classField, m.ClassLabel}, {queryField, m.Query},
	}, func(f field) bool { return f.text == "" })
}

// compileOwn returns errors that begin with a field of the metric.
func compileOwn(q providers.Query, m providers.Metric) (ownMetric, error) {
	if err := checkForm(m); err != nil {
		return ownMetric{}, err
	}
	// The user's instance label may be meant for the preset's series alone.
	labels := slices.Concat(instanceLabels(q.Telemetry), usualInstanceLabels)
	own := ownMetric{Metric: m, instanceLabels: labels, perUnit: 1, narrowed: new(atomic.Pointer[narrowing])}
	for _, side := range bothSides {
		own.tallies[side].By = slices.Compact(slices.Sorted(slices.Values(labels)))
		for _, f := range givenFields(m) {
			if err := own.add(q, side, f); err != nil {
				return ownMetric{}, fmt.Errorf("%s: %w", f.name, err)
			}
		}
		own.tallies[side] = splitBy(own.tallies[side], segments.Labels(m))
	}
	if err := checkSegments(q, m, own.outcomeLabels()); err != nil {
		return ownMetric{}, err
	}
	if m.Kind == judge.Latency {
		name := strings.TrimSuffix(own.tallies[baseline].Members[0].Selector.Name, "_bucket")
		unit := cmp.Or(m.Unit, units.OfName(name))
		if unit <= 0 {
			return ownMetric{}, fmt.Errorf("unit: the name %s does not end in a unit such as _seconds; set unit to s, ms, us or ns", name)
		}
		own.perUnit = units.PerSecond(unit)
	}
	return own, nil
}

func checkForm(m providers.Metric) error {
	allowed := forms[m.Kind]
	if allowed == nil {
		return fmt.Errorf("type: %q is not a type of metric", m.Kind)
	}
	var given, choices []string
	for _, f := range givenFields(m) {
		given = append(given, f.name)
	}
	form := allowed[0]
	for _, candidate := range allowed {
		choices = append(choices, strings.Join(candidate, " and "))
		if len(given) > 0 && slices.Contains(candidate, given[0]) {
			form = candidate
		}
	}
	for _, name := range slices.Concat(given, form) {
		if slices.Contains(given, name) != slices.Contains(form, name) {
			return fmt.Errorf("%s: a metric of type %s is read from %s", name, m.Kind, strings.Join(choices, ", or from "))
		}
	}
	if len(m.Codes)+len(m.GRPCCodes) > 0 {
		return errors.New("codes: they apply only to the preset's ErrorRate; put the statuses in the selector")
	}
	return nil
}

// add compiles one field for one version.
func (m *ownMetric) add(q providers.Query, s side, f field) error {
	tally := &m.tallies[s]
	if f.name == classField {
		tally.Split = []string{f.text}
		return nil
	}
	text, err := renderFor(q, s.version(q), f.text)
	if err != nil {
		return err
	}
	if f.name == queryField {
		m.queries[s] = text
		return nil
	}
	selector, err := promql.ParseSelector(text)
	if err == nil {
		err = checkFeedback(selector)
	}
	if err != nil {
		return err
	}
	role := counts.Total
	switch f.name {
	case histogramField:
		if slices.ContainsFunc(selector.Matchers, func(m promql.Matcher) bool { return m.Label == "le" }) {
			return errors.New("remove the matcher on le: all the buckets are needed")
		}
		selector.Name = strings.TrimSuffix(selector.Name, "_bucket")
		tally.Members = counts.Histogram(selector)
		if m.Kind != judge.Mean {
			return nil
		}
		// A summary has a sum and a count too, though no buckets.
		selector = selector.Suffixed("_count")
	case eventsField:
		role = counts.Events
	case sumField:
		role = counts.Sum
	}
	tally.Members = append(tally.Members, counts.Member{Role: role, Selector: selector})
	return nil
}

// selectors returns, for each part of the metric that must have series, where they may be.
// Events need none: a version that has never failed may have no series of failures.
func (m *ownMetric) selectors(s side) [][]promql.Selector {
	var parts [][]promql.Selector
	var histogram []promql.Selector
	for _, member := range m.tallies[s].Members {
		switch {
		case m.Histogram != "" && member.Role != counts.Sum:
			histogram = append(histogram, member.Selector)
		case m.Histogram == "" && member.Role != counts.Events:
			parts = append(parts, []promql.Selector{member.Selector})
		}
	}
	if histogram != nil {
		parts = append(parts, histogram)
	}
	return parts
}
