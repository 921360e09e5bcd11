package datadog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
	"github.com/gavel-judge/gavel/providers/internal/segments"
	"github.com/gavel-judge/gavel/providers/internal/units"
)

// own compiles a metric whose series the user has named. Its errors begin with a field of the metric.
func (c compiler) own(m providers.Metric) (metric, error) {
	compiled := metric{Metric: m}
	for _, s := range c.sides() {
		if err := c.addOwn(&compiled, s); err != nil {
			return compiled, err
		}
	}
	return compiled, c.checkSegments(m, unevenTags(compiled.inputs)...)
}

// addOwn adds the inputs of one version.
func (c compiler) addOwn(m *metric, s side) (err error) {
	// read parses one field. The first of the aggregators is the default.
	read := func(field, text string, aggregators ...string) input {
		in, fault := c.selector(m.Metric, s, text, aggregators)
		if fault != nil && err == nil {
			err = fmt.Errorf("%s: %w", field, fault)
		}
		return in
	}
	counter := func(field, text string, awaited bool, add func(*cell, tags, float64)) *input {
		in := read(field, text, "sum", "count")
		in.add, in.awaited, in.Distribution = add, awaited, in.Aggregator == "count"
		m.inputs = append(m.inputs, in)
		return &m.inputs[len(m.inputs)-1]
	}
	switch {
	case m.Kind == judge.ErrorRate || m.Kind == judge.Ratio:
		counter("total", m.Total, true, addTotal)
		counter("events", m.Events, false, addEvents)
	case m.Kind == judge.Gauge:
		in := read("query", m.Query, "avg", "max", "min", "sum")
		in.By, in.Gauge, in.awaited = []string{in.instanceTag}, true, true
		in.add = func(c *cell, _ tags, level float64) { c.sum, c.total = level, 1 }
		m.inputs = append(m.inputs, in)
	case m.Histogram != "":
		if in := read("histogram", m.Histogram, ""); err == nil {
			err = c.addHistogram(m, in)
		}
	case m.Kind == judge.Mean:
		counter("count", m.Count, true, addTotal)
		counter("sum", m.Sum, false, func(c *cell, _ tags, sum float64) { c.sum += sum })
	case m.Kind == judge.Drift:
		class := query.Normalize(m.ClassLabel)
		in := counter("counter", m.Counter, true, func(c *cell, of tags, n float64) { c.classes[of[class]] += n })
		in.Term = in.GroupedBy(class)
	default:
		return fmt.Errorf("type: %q is not a type of metric", m.Kind)
	}
	return err
}

func (c compiler) addHistogram(m *metric, in input) error {
	var scraped bool
	in.Metric, scraped = strings.CutSuffix(in.Metric, ".bucket")
	unit, perUnit := cmp.Or(m.Unit, units.OfName(in.Metric)), 1.0
	if m.Kind == judge.Latency {
		if unit <= 0 {
			return fmt.Errorf("unit: the name %s does not end in a unit such as .seconds; set unit to s, ms, us or ns", in.Metric)
		}
		perUnit = units.PerSecond(unit)
	}
	switch {
	case slices.ContainsFunc(in.Filters, func(f query.Filter) bool { return f.Tag == boundTag }):
		return errors.New("histogram: remove the filter on upper_bound: all the buckets are needed")
	case scraped:
		m.readBuckets(in, perUnit)
	case m.Kind == judge.Latency:
		m.readDistribution(in, unit, c.config.LatencyEdges)
	case m.Kind == judge.Mean:
		m.inputs = append(m.inputs, moments(in, perUnit)...)
	default:
		return errors.New("histogram: a Datadog distribution has no buckets for a Drift to compare; " +
			"name a histogram that ends in .bucket, or a counter with a classLabel")
	}
	return nil
}

// selector reads a field for one version. It refuses one that gives both the same series, which would pass any canary.
func (c compiler) selector(m providers.Metric, s side, text string, aggregators []string) (input, error) {
	own, other := c.version(s), c.version(canary-s)
	term, namesVersion, err := query.Parse(text, c.values(&own))
	if err != nil {
		return input{}, err
	}
	if others, _, _ := query.Parse(text, c.values(&other)); !namesVersion || others.String() == term.String() {
		example := "version:{{ .Version }}"
		if c.ByDeployment() {
			example = byDeployment
		}
		return input{}, fmt.Errorf("it reads the same series for both versions; it needs a filter such as %s, "+
			"and names that differ in more than case and punctuation", example)
	}
	if term.Aggregator = cmp.Or(term.Aggregator, aggregators[0]); !slices.Contains(aggregators, term.Aggregator) {
		return input{}, fmt.Errorf("remove %q from its start", term.Aggregator+":")
	}
	if term.Filters, err = c.confine(term.Filters); err != nil {
		return input{}, err
	}
	instance, senders := c.senders()
	term = term.GroupedBy(senders...).GroupedBy(segments.Labels(m)...)
	return input{Term: term, versions: versions{only: s}, instanceTag: instance}, nil
}

// ownerTags are those by which a series is a namespace's: its pods send it, or it tells of its workloads.
var ownerTags = []string{namespaceTag, serviceNamespaceTag, "destination_workload_namespace"}

// confine keeps a selector within reach, and to the operator's tags. It puts the filters that do so first,
// so that any leading part of the result is confined too.
func (c compiler) confine(filters []query.Filter) ([]query.Filter, error) {
	names := func(f query.Filter) bool { return slices.Contains(ownerTags, f.Tag) && !f.Not }
	within := slices.IndexFunc(filters, func(f query.Filter) bool { return names(f) && c.reach.Has(f.Values[0]) })
	switch beyond := slices.IndexFunc(filters, names); {
	case within >= 0:
		return slices.Concat(filters[within:within+1], c.scope, filters[:within], filters[within+1:]), nil
	case beyond >= 0:
		return nil, fmt.Errorf("%.100s reaches beyond the namespace %s; add a filter such as %s:{{ .Namespace }}, %s",
			filters[beyond], c.Namespace, namespaceTag, c.reach.AskOperator("NAMESPACE"))
	case c.reach.Unlimited():
		return slices.Concat(c.scope, filters), nil
	}
	return slices.Concat([]query.Filter{query.Is(namespaceTag, c.Namespace)}, c.scope, filters), nil
}

// unevenTags returns those that a metric's selectors do not all filter alike.
func unevenTags(inputs []input) (uneven []string) {
	for _, in := range inputs {
		for _, f := range in.Filters {
			same := func(other query.Filter) bool { return other.String() == f.String() }
			if slices.ContainsFunc(inputs, func(other input) bool { return !slices.ContainsFunc(other.Filters, same) }) {
				uneven = append(uneven, f.Tag)
			}
		}
	}
	return uneven
}
