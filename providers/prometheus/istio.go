package prometheus

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/internal/segments"
	"github.com/gavel-judge/gavel/providers/internal/units"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// Istio's labels.
const (
	reporterLabel          = "reporter"
	namespaceLabel         = "destination_service_namespace"
	serviceLabel           = "destination_service_name"
	hostLabel              = "destination_service"
	workloadNamespaceLabel = "destination_workload_namespace"
	revisionLabel          = "destination_canonical_revision"
	workloadLabel          = "destination_workload"
	codeLabel              = "response_code"
	grpcLabel              = "grpc_response_status"
	flagsLabel             = "response_flags"
)

// Istio's reporters.
const (
	atDestination = "destination"
	atWaypoint    = "waypoint"
	atSource      = "source"
)

// reporters are in the order of their distance from the server.
var reporters = []string{atDestination, atWaypoint, atSource}

// istio is the preset for Istio's standard metrics.
type istio struct {
	query        providers.Query
	tcp          bool
	versionLabel string
	services     []service
	// counter and histogram have the user's matchers, but no scope.
	counter, histogram promql.Selector
	served             []promql.Matcher

	// These follow from the naming.
	naming naming
	scope  []promql.Matcher
	// sole holds the Services whose names, for want of a namespace, are enough.
	sole []service
}

func newIstio(b basis) (*istio, error) {
	q := b.query
	if r := q.Telemetry.Reporter; r != "" && !slices.Contains(reporters, r) {
		return nil, fmt.Errorf("reporter: %q is not source, destination or waypoint", r)
	}
	p := &istio{
		query:        q,
		tcp:          q.Telemetry.Preset == presetIstioTCP,
		versionLabel: cmp.Or(q.Telemetry.VersionLabel, "destination_version"),
		services:     slices.DeleteFunc(istioServices(q), func(s service) bool { return !b.reach.Has(s.namespace) }),
		counter:      promql.Selector{Name: "istio_requests_total", Matchers: b.extra},
		histogram:    promql.Selector{Name: "istio_request_duration_milliseconds", Matchers: b.extra},
		served: []promql.Matcher{
			promql.Unlike(codeLabel, httpOnly.patterns(b.notServed)...),
			promql.Unlike(grpcLabel, grpcNumber.patterns(b.notServed)...),
		},
	}
	if q.ByDeployment() {
		p.versionLabel = cmp.Or(q.Telemetry.VersionLabel, workloadLabel)
	}
	if p.tcp {
		// Only when a connection closes is it known whether it failed.
		p.counter.Name = "istio_tcp_connections_closed_total"
	}
	return p.under(byNamespaceAndName), nil
}

// under returns the preset for series that name their Service in the given way.
func (p *istio) under(n naming) *istio {
	if p.scope != nil && p.naming == n {
		return p
	}
	other := *p
	other.naming, other.scope = n, n.scope(p.services)
	return &other
}

func (p *istio) tally(role counts.Role, from ...string) counts.Tally {
	t := counts.Tally{
		Members: []counts.Member{{Role: role, Selector: p.counter.With(promql.OneOf(reporterLabel, from...))}},
		By:      p.identity(from[0], reporterLabel),
	}
	if role == counts.Total {
		t.Split = []string{codeLabel, grpcLabel, flagsLabel}
		t = splitBy(t, segments.PresetLabels(p.query, judge.ErrorRate))
	}
	return t
}

// ask gives each tally the experiment's scope.
func (p *istio) ask(tallies ...counts.Tally) *ask {
	return newAsk(tallies, slices.Repeat([][]promql.Matcher{p.scope}, len(tallies)))
}

// requestsAsk asks for the request counters. Unless one reporter is set, its last tally
// holds the versions that have answered callers for a while.
func (p *istio) requestsAsk() *ask {
	if only := p.query.Telemetry.Reporter; only != "" {
		return p.ask(p.tally(counts.Total, only))
	}
	answered := p.tally(counts.Settled, atWaypoint, atSource).
		With(promql.OneOf(flagsLabel, "", "-"), promql.Unlike(codeLabel, "0"))
	return p.ask(p.tally(counts.Total, atDestination), p.tally(counts.Total, atWaypoint, atSource), answered)
}

func (p *istio) latencyAsk(reporter string, alsoBy ...string) *ask {
	selector := p.histogram.With(promql.Is(reporterLabel, reporter)).With(p.served...)
	tally := counts.Tally{Members: counts.Histogram(selector), By: p.identity(reporter, alsoBy...)}
	return p.ask(splitBy(tally, segments.PresetLabels(p.query, judge.Latency)))
}

// identity returns the labels that tell which version and instance served a request, and any others.
func (p *istio) identity(reporter string, others ...string) []string {
	version := []string{p.versionLabel, revisionLabel, workloadLabel}
	labels := slices.Concat(p.naming.labels(), version, p.instanceLabels(reporter), others)
	slices.Sort(labels)
	return slices.Compact(labels)
}

// instanceLabels is empty for a caller's series, on which the pod is the caller's own.
func (p *istio) instanceLabels(reporter string) []string {
	t := p.query.Telemetry
	if reporter == atDestination || t.InstanceLabel != "" && (t.Reporter != "" || describesDestination(t.InstanceLabel)) {
		return instanceLabels(t)
	}
	return nil
}

func describesDestination(label string) bool { return strings.HasPrefix(label, "destination_") }

func (p *istio) read(ctx context.Context, fetch fetcher, withLatency bool) (traffic, error) {
	for _, n := range namings {
		named := p.under(n)
		requests := named.requestsAsk()
		requests.canary = p.marks(canary)
		tables, err := fetch(ctx, requests)
		if err != nil {
			return traffic{}, err
		}
		if n == byNameAlone {
			if named, err = named.placing(slices.Concat(tables...)); err != nil {
				return traffic{}, err
			}
		}
		if reports := newReports(named, tables); len(reports.rows) > 0 {
			return reports.read(ctx, fetch, withLatency)
		}
	}
	return traffic{}, nil
}

// read returns the traffic, with the latency that the same reporters measured.
func (r *reports) read(ctx context.Context, fetch fetcher, withLatency bool) (traffic, error) {
	if r.mayBypass() {
		if err := r.splitByCaller(ctx, fetch); err != nil {
			return traffic{}, err
		}
	}
	t := r.traffic()
	r.rows = nil // or a thousand experiments would hold their batches while they wait for the histograms
	if !withLatency || len(t.requests) == 0 {
		return t, nil
	}
	tables, err := fetch(ctx, r.latencyAsk(r.primary))
	if err != nil {
		return traffic{}, err
	}
	r.addLatency(&t, r.primary, r.ours(tables...))
	if r.relayed != nil {
		err = r.addBypassingLatency(ctx, fetch, &t)
	}
	return t, err
}

func (r *reports) addLatency(t *traffic, reporter string, rows []counts.Row) {
	for _, row := range rows {
		if side := r.attribute(row.Labels, reporter, true); side < unattributed {
			instance := row.Labels.First(r.instanceLabels(reporter))
			t.durations = append(t.durations, durations{row, side, instance, units.PerSecond(time.Millisecond)})
		}
	}
}

// ours picks this experiment's rows from those of a batch.
func (p *istio) ours(tables ...[]counts.Row) []counts.Row {
	var rows []counts.Row
	for _, table := range tables {
		rows = slices.Grow(rows, len(table))
		for _, row := range table {
			if slices.Contains(p.services, p.serviceIn(row.Labels)) {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// alike leaves it to the labels of a namespace to find series that name their Service in the other ways.
func (p *istio) alike() []promql.Matcher { return byHost.scope(p.services) }

func (p *istio) selectors(kind judge.Kind, s side) []promql.Selector {
	matchers := slices.Concat(p.scope, p.counter.Matchers)
	if only := p.query.Telemetry.Reporter; only != "" {
		matchers = append(matchers, promql.Is(reporterLabel, only))
	}
	names := []string{p.counter.Name}
	if kind == judge.Latency {
		names = []string{p.histogram.Name + "_bucket", p.histogram.Name}
	}
	var selectors []promql.Selector
	for _, mark := range p.marks(s) {
		for _, name := range names {
			selectors = append(selectors, promql.Selector{Name: name, Matchers: matchers}.With(mark))
		}
	}
	return selectors
}

// marks returns the matchers of which any one names a version.
func (p *istio) marks(s side) []promql.Matcher {
	name := s.version(p.query).InSeries()
	if p.query.ByDeployment() {
		return []promql.Matcher{promql.Is(p.versionLabel, name)}
	}
	return []promql.Matcher{promql.Is(p.versionLabel, name), promql.Is(revisionLabel, name)}
}
