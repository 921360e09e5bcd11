package prometheus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// applicationLabels are those by which telemetry.matchers may pick the application, in place of its service.name.
var applicationLabels = []string{"job", "service_name", "service.name", "service", "app", "app_kubernetes_io_name"}

// openTelemetry is the preset for the semantic conventions. Their names and labels depend on the way into the store,
// and a release may bring other conventions, so each read first finds out which series there are.
type openTelemetry struct {
	// labelled reads the usual names. It stands in while no series are found.
	*labelled
	// versionLabel is the user's. The query has none, since each way names its own.
	versionLabel string
}

func newOpenTelemetry(b basis) (*openTelemetry, error) {
	p := &openTelemetry{versionLabel: b.query.Telemetry.VersionLabel}
	if b.query.ByDeployment() && p.versionLabel == "" {
		if err := checkPodNames(b.query); err != nil {
			return nil, fmt.Errorf("versionLabel: %w", err)
		}
	}
	b.query.Telemetry.VersionLabel = ""
	p.labelled = &labelled{basis: b}
	p.labelled = p.reading(spellings[0].conventions(), p.ways(spellings[0])[0])
	return p, nil
}

// ways returns the labels that may name a version, on its own series or on target_info, the usual one first.
func (p *openTelemetry) ways(s spelling) (ways []way) {
	q := p.query
	if q.ByDeployment() && p.versionLabel == "" {
		for _, label := range slices.Compact([]string{
			cmp.Or(q.Telemetry.InstanceLabel, "pod"), "pod", s.of("k8s.pod.name"), "pod_name", "kubernetes_pod_name",
		}) {
			pods := func(v providers.Version) promql.Matcher { return promql.Like(label, podsOf(v.Deployment)) }
			ways = append(ways, way{version: pods, instanceLabel: label})
		}
		return ways
	}
	version := byNameOrDeployment(cmp.Or(p.versionLabel, s.of("service.version")))
	picksApplication := func(m promql.Matcher) bool { return slices.Contains(applicationLabels, m.Label) }
	if q.ByDeployment() || slices.ContainsFunc(p.extra, picksApplication) {
		return []way{{version: version}}
	}
	// Other applications in the namespace may have versions of the same names.
	name := promql.OneOf(s.of("service.name"),
		q.Service, cmp.Or(q.Baseline.Service, q.Service), cmp.Or(q.Canary.Service, q.Service))
	for _, job := range []string{"job", "exported_job"} {
		owner := promql.Like(job, "(.+/)?("+name.Pattern()+")")
		ways = append(ways, way{version: version, owner: []promql.Matcher{owner}})
	}
	return append(ways, way{version: version, owner: []promql.Matcher{name}})
}

// reading returns the preset that reads some families in one way.
func (p *openTelemetry) reading(families []family, w way) *labelled {
	families = slices.Clone(families)
	for i := range families {
		families[i].way = w
	}
	return newLabelled(p.basis, families)
}

func (p *openTelemetry) read(ctx context.Context, fetch fetcher, withLatency bool) (traffic, error) {
	var fitted preset = p.labelled
	for _, s := range spellings {
		found, err := p.find(ctx, fetch, s)
		if s.dots && errors.Is(err, providers.ErrBadQuery) {
			break // a store that cannot parse such names has none
		} else if err != nil {
			return traffic{}, err
		} else if found != nil {
			fitted = found
			break
		}
	}
	t, err := fitted.read(ctx, fetch, withLatency)
	t.fitted = fitted
	return t, err
}

// find returns the preset for the series that are spelled in one way, or nil if neither version has any.
func (p *openTelemetry) find(ctx context.Context, fetch fetcher, s spelling) (preset, error) {
	if direct, err := p.present(ctx, fetch, s, p.ways(s)); err != nil {
		return nil, err
	} else if direct != nil {
		return direct, nil
	}
	targets, err := p.targets(ctx, fetch, s)
	if err != nil || targets == nil {
		return nil, err
	}
	if targets.labelled, err = p.present(ctx, fetch, s, []way{targets.way}); err != nil || targets.labelled == nil {
		return nil, err
	}
	return targets, nil
}

// present returns the preset for the conventions that have series, in the first way that sees the most versions.
func (p *openTelemetry) present(ctx context.Context, fetch fetcher, s spelling, ways []way) (*labelled, error) {
	conventions := s.conventions()
	seen, err := p.sight(ctx, fetch, conventions, ways)
	if err != nil {
		return nil, err
	}
	best, has := mostSeen(seen)
	var families []family
	var rows []counts.Row
	for i, f := range conventions {
		if has[i][baseline] == nil && has[i][canary] == nil {
			continue
		}
		for _, side := range bothSides {
			// On its way from one convention to the next, a server reports each call under both.
			f.ignores[side] = i == olderRPCServer && has[rpcServer][side] != nil
		}
		families, rows = append(families, f), slices.Concat(rows, has[i][baseline], has[i][canary])
	}
	if families == nil {
		return nil, nil
	}
	// Another namespace's pods may have the same names, and their samples should be neither fetched nor awaited.
	w := ways[best]
	for _, label := range families[0].namespaceLabels() {
		if !slices.ContainsFunc(rows, func(row counts.Row) bool { return row.Labels.Get(label) != p.query.Namespace }) {
			w.owner = slices.Concat([]promql.Matcher{promql.Is(label, p.query.Namespace)}, w.owner)
			break
		}
	}
	return p.reading(families, w), nil
}

// sighting holds, for each family and version, the groups of series that exist.
type sighting [][len(bothSides)][]counts.Row

// sight asks in one query which series each way finds. Their rows also have the labels alsoBy.
func (p *openTelemetry) sight(
	ctx context.Context, fetch fetcher, families []family, ways []way, alsoBy ...string,
) ([]sighting, error) {
	all := &labelled{basis: p.basis}
	var tallies []counts.Tally
	var scopes [][]promql.Matcher
	seen := make([]sighting, len(ways))
	for i, w := range ways {
		seen[i] = make(sighting, len(families))
		for _, f := range p.reading(families, w).families {
			all.families = append(all.families, f)
			tallies, scopes = append(tallies, f.presenceTally(alsoBy)), append(scopes, f.scope())
		}
	}
	err := all.each(ctx, fetch, newAsk(tallies, scopes), func(i int, side side, row counts.Row) {
		rows := &seen[i/len(families)][i%len(families)][side]
		*rows = append(*rows, row)
	})
	return seen, err
}

func (f boundFamily) presenceTally(alsoBy []string) counts.Tally {
	t := counts.Tally{By: f.identity(alsoBy...)}
	if f.counter != "" {
		t.Members = []counts.Member{{Role: counts.Present, Selector: promql.Selector{Name: f.counter}}}
		return t
	}
	for _, name := range []string{f.histogram + "_count", f.histogram} {
		t.Members = append(t.Members, counts.Member{Role: counts.Present, Selector: f.selector(name)})
	}
	return t
}

// mostSeen returns the first of the sightings with the most versions.
func mostSeen(seen []sighting) (int, sighting) {
	best, most := 0, 0
	for i, s := range seen {
		versions := 0
		for _, side := range bothSides {
			if slices.ContainsFunc(s, func(rows [len(bothSides)][]counts.Row) bool { return rows[side] != nil }) {
				versions++
			}
		}
		if versions > most {
			best, most = i, versions
		}
	}
	return best, seen[best]
}

// openTelemetryNeeds says how series must be labelled to be found.
func openTelemetryNeeds(q providers.Query) string {
	const where = "The series, or their target_info, must name "
	if q.ByDeployment() {
		return where + "the pod and its namespace, as a scrape's labels or k8s.pod.name and k8s.namespace.name do."
	}
	return where + "the namespace, the version, and the Service as service.name or job; " +
		`if the application has another name, give it in telemetry.matchers, as in job="NAME".`
}
