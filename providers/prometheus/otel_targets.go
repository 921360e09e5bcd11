package prometheus

import (
	"context"
	"slices"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// joins are the labels that tie a series to its target_info. A scrape of a collector may have renamed the first two,
// and an address that passes from one version's pod to the other's leaves only the pod's name.
var joins = []struct{ job, target string }{{"exported_job", "exported_instance"}, {"job", "instance"}, {"job", "pod"}}

// resourceTargets is the preset for series that leave their pod or their version on target_info.
type resourceTargets struct {
	*labelled
	way     way
	info    boundFamily
	targets map[providers.Version][]string
}

// targets reads target_info. It returns nil if that does not tell which series are whose.
func (p *openTelemetry) targets(ctx context.Context, fetch fetcher, s spelling) (*resourceTargets, error) {
	info, ways, podLabel := []family{{counter: targetInfo, dotted: s.dots}}, p.ways(s), s.of("k8s.pod.name")
	labels := []string{podLabel}
	for _, j := range joins {
		labels = append(labels, j.job, j.target)
	}
	seen, err := p.sight(ctx, fetch, info, ways, labels...)
	if err != nil {
		return nil, err
	}
	best, has := mostSeen(seen)
	rows := has[0]
	all := slices.Concat(rows[:]...)
	for _, j := range joins {
		ofBaseline, ofCanary := valuesOf(rows[baseline], j.target), valuesOf(rows[canary], j.target)
		if len(all) == 0 || slices.Contains(valuesOf(all, j.target), "") ||
			slices.ContainsFunc(ofCanary, func(target string) bool { return slices.Contains(ofBaseline, target) }) {
			continue
		}
		found := &resourceTargets{
			info:    p.reading(info, ways[best]).families[0],
			targets: map[providers.Version][]string{p.query.Baseline: ofBaseline, p.query.Canary: ofCanary},
		}
		found.way = byTargets(j.target, found.targets)
		found.way.owner = []promql.Matcher{promql.OneOf(j.job, valuesOf(all, j.job)...)}
		if j == joins[0] || slices.ContainsFunc(all, func(row counts.Row) bool {
			return row.Labels.Get(podLabel) != "" && row.Labels.Get(podLabel) != row.Labels.Get("pod")
		}) {
			found.way.instanceLabel, found.way.collectors = j.target, valuesOf(all, scrapedNamespaceLabel)
		}
		return found, nil
	}
	return nil, nil
}

func valuesOf(rows []counts.Row, label string) (values []string) {
	for _, row := range rows {
		values = append(values, row.Labels.Get(label))
	}
	return values
}

// byTargets matches the series of each version's targets.
func byTargets(label string, targets map[providers.Version][]string) way {
	return way{placement: byTargetInfo, version: func(v providers.Version) promql.Matcher {
		if targets[v] == nil {
			return promql.Is(label, noTarget)
		}
		return promql.OneOf(label, targets[v]...)
	}}
}

func (p *resourceTargets) selectors(kind judge.Kind, s side) []promql.Selector {
	if p.targets[s.version(p.query)] == nil {
		return []promql.Selector{{Name: targetInfo, Matchers: append(slices.Clip(p.info.owner), p.info.versions[s])}}
	}
	return p.labelled.selectors(kind, s)
}

func (p *resourceTargets) alike() []promql.Matcher {
	scope := p.families[0].scope()
	return scope[len(scope)-1:]
}
