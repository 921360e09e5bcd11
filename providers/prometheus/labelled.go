package prometheus

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/internal/segments"
	"github.com/gavel-judge/gavel/providers/internal/status"
	"github.com/gavel-judge/gavel/providers/internal/units"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// labelled is the preset for families of metrics in which a label names the version.
type labelled struct {
	basis
	families          []boundFamily
	requests, latency *ask
}

// boundFamily is a family with one experiment's versions and matchers.
type boundFamily struct {
	family
	extra          []promql.Matcher
	versions       [len(bothSides)]promql.Matcher
	instanceLabels []string
	// filters are what a version's rows meet: the owner's matchers and its own.
	filters [len(bothSides)]promql.Filter
}

func newLabelled(from basis, families []family) *labelled {
	p := &labelled{basis: from}
	var requests, latency []counts.Tally
	var scopes [][]promql.Matcher
	var marks []promql.Matcher
	for _, f := range families {
		b := bind(f, p.query, p.extra)
		p.families = append(p.families, b)
		segmented := func(t counts.Tally, kind judge.Kind) counts.Tally {
			return splitBy(t, spelled(segments.PresetLabels(p.query, kind), f.underscores))
		}
		requests = append(requests, segmented(b.requestsTally(), judge.ErrorRate))
		latency = append(latency, segmented(b.latencyTally(p.notServed), judge.Latency))
		scopes, marks = append(scopes, b.scope()), append(marks, b.versions[canary])
	}
	p.requests, p.latency = newAsk(requests, scopes), newAsk(latency, scopes)
	p.requests.canary = marks
	return p
}

func bind(f family, q providers.Query, extra []promql.Matcher) boundFamily {
	b := boundFamily{family: f, extra: extra}
	if !f.fromProxy || q.Telemetry.InstanceLabel != "" {
		b.instanceLabels = instanceLabels(q.Telemetry)
	}
	if f.instanceLabel != "" && q.Telemetry.InstanceLabel == "" {
		b.instanceLabels = []string{f.instanceLabel}
	}
	for _, side := range bothSides {
		version := f.version(side.version(q))
		version.Label = cmp.Or(q.Telemetry.VersionLabel, version.Label)
		b.versions[side] = version
		b.filters[side] = promql.NewFilter(append(slices.Clip(f.owner), version)...)
	}
	return b
}

// scope covers the series of both versions. Its last matcher is that of the version's label.
func (f boundFamily) scope() []promql.Matcher {
	either := promql.Like(f.versions[baseline].Label, f.versions[baseline].Pattern()+"|"+f.versions[canary].Pattern())
	return append(slices.Clip(f.owner), either)
}

func (f boundFamily) selector(name string) promql.Selector {
	return promql.Selector{Name: name, Matchers: slices.Concat(f.fixed, f.extra)}
}

func (f boundFamily) identity(others ...string) []string {
	labels := slices.Concat(f.instanceLabels, []string{f.versions[baseline].Label}, others)
	for _, m := range f.owner {
		labels = append(labels, m.Label)
	}
	if f.placement != byOwnName {
		labels = append(labels, f.namespaceLabels()...)
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

func (f boundFamily) requestsTally() counts.Tally {
	members := []counts.Member{{Role: counts.Total, Selector: f.selector(cmp.Or(f.counter, f.histogram+"_count"))}}
	if f.counter == "" {
		members = append(members, counts.Member{Role: counts.Native, Selector: f.selector(f.histogram)})
	}
	split := f.statusLabels
	if f.errorLabel != "" {
		split = append(slices.Clip(split), f.errorLabel)
	}
	return counts.Tally{Members: members, By: f.identity(), Split: split, Relayed: f.collectors != nil}
}

func (f boundFamily) latencyTally(notServed status.Failures) counts.Tally {
	selector := f.selector(f.histogram)
	for _, label := range f.statusLabels {
		if !f.latencyHasNoStatus {
			selector = selector.With(promql.Unlike(label, f.format.patterns(notServed)...))
		}
	}
	if f.errorLabel != "" {
		selector = selector.With(f.withoutError())
	}
	return counts.Tally{Members: counts.Histogram(selector), By: f.identity(), Relayed: f.collectors != nil}
}

func (p *labelled) read(ctx context.Context, fetch fetcher, withLatency bool) (traffic, error) {
	t := traffic{underscores: p.families[0].underscores}
	err := p.each(ctx, fetch, p.requests, func(i int, side side, row counts.Row) {
		f := &p.families[i]
		if t.seen[side] = true; row.Total > 0 {
			instance := row.Labels.First(f.instanceLabels)
			t.requests = append(t.requests, requests{side, instance, row.Labels, f.status(row.Labels), row.Total})
		}
	})
	if err != nil || !withLatency || len(t.requests) == 0 {
		return t, err
	}
	err = p.each(ctx, fetch, p.latency, func(i int, side side, row counts.Row) {
		f := &p.families[i]
		t.durations = append(t.durations, durations{row, side, row.Labels.First(f.instanceLabels), units.PerSecond(f.unit)})
		if f.mayTruncate && row.Sum == math.Trunc(row.Sum) {
			t.truncated.add(row, 1)
		}
	})
	return t, err
}

// each visits the rows that belong to either version, each with the index of its family.
func (p *labelled) each(ctx context.Context, fetch fetcher, a *ask, visit func(int, side, counts.Row)) error {
	tables, err := fetch(ctx, a)
	for i, rows := range tables {
		f := &p.families[i]
		for _, row := range rows {
			if !p.isOurs(f.family, row.Labels) {
				continue
			}
			for _, side := range bothSides {
				if !f.ignores[side] && f.filters[side].Accepts(row.Labels.Get) {
					visit(i, side, row)
					break
				}
			}
		}
	}
	return err
}

// isOurs reports whether a series is of the experiment's namespace, or of a proxy whose series it may read.
func (p *labelled) isOurs(f family, labels store.Labels) bool {
	switch namespace := labels.First(f.namespaceLabels()); {
	case f.placement == byOwnName:
		return true
	case namespace == "":
		return f.placement == byTargetInfo || p.reach.Unlimited()
	default:
		return namespace == p.query.Namespace || f.fromProxy && p.reach.Has(namespace) ||
			slices.Contains(f.collectors, namespace)
	}
}

func (p *labelled) alike() (matchers []promql.Matcher) {
	for _, f := range p.families {
		matchers = append(matchers, f.alike...)
	}
	return matchers
}

func (p *labelled) selectors(kind judge.Kind, s side) []promql.Selector {
	var selectors []promql.Selector
	for _, f := range p.families {
		names := []string{f.histogram + "_bucket", f.histogram}
		if kind != judge.Latency {
			if names[0] = f.histogram + "_count"; f.counter != "" {
				names = []string{f.counter}
			}
		}
		for _, name := range names {
			matchers := slices.Concat(f.owner, []promql.Matcher{f.versions[s]}, f.fixed, f.extra)
			selectors = append(selectors, promql.Selector{Name: name, Matchers: matchers})
		}
	}
	return selectors
}
