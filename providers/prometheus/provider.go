// Package prometheus reads exact counts and buckets from Prometheus,
// or from a store with the same query API, such as Thanos, Mimir or VictoriaMetrics.
package prometheus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/internal/tenancy"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// The most requests that are open at once. Users' queries have their own share, so that slow ones leave
// room for the presets'. Together they stay under Prometheus's default limit of 20.
const (
	presetConcurrency     = 4
	slowPresetConcurrency = 3
	sharedOwnConcurrency  = 2
	userConcurrency       = 10
	slowUserConcurrency   = 6
)

// One namespace's part of them. That of users' queries leaves room for others even while two namespaces' hang.
var (
	slowPresetShare = store.Share{Open: 2, Slow: 2}
	userShare       = store.Share{Open: 4, Slow: 2}
)

// Provider is one metrics store. It is safe for concurrent use.
type Provider struct {
	presets *batcher
	own     *ownBatcher
	// direct serves users' own queries, surveys and explanations.
	direct    counts.Reader
	grants    tenancy.Grants
	watermark *watermark
}

var _ providers.Provider = (*Provider)(nil)

// New checks the configuration and loads the credentials that it names. It sends nothing to the store.
func New(cfg Config) (*Provider, error) {
	cfg = cfg.withDefaults()
	options, err := cfg.clientOptions()
	if err != nil {
		return nil, err
	}
	grants, err := tenancy.Parse(cfg.QueryAllow)
	if err != nil {
		return nil, err
	}
	reader := func(concurrency int) counts.Reader {
		options.Concurrency = concurrency
		return counts.Reader{
			Client: store.New(options), Lookback: cfg.Lookback, ReplicaLabels: cfg.ReplicaLabels, Now: time.Now,
		}
	}
	shared, sharedOwn := reader(presetConcurrency), reader(sharedOwnConcurrency)
	options.Namespace = slowPresetShare
	aside := reader(slowPresetConcurrency)
	options.Slow, options.Namespace, options.Linger = slowUserConcurrency, userShare, true
	direct := reader(userConcurrency)
	return &Provider{
		presets: newBatcher(shared, aside, options.Timeout), own: newOwnBatcher(sharedOwn, direct, options.Timeout),
		direct: direct, grants: grants, watermark: &watermark{client: shared.Client},
	}, nil
}

// Validate returns the error that Open would, with no need of a store and whatever namespaces that allows.
func Validate(q providers.Query) error {
	_, err := compile(q, reachOf(q, tenancy.All))
	return err
}

// Open checks a query, without I/O, and returns its source.
func (p *Provider) Open(q providers.Query) (providers.Source, error) {
	s, err := compile(q, reachOf(q, p.grants))
	if err != nil {
		return nil, err
	}
	s.provider, s.direct = p, p.direct
	s.direct.Client = p.direct.Client.For(q.Namespace)
	return s, nil
}

// source reads one experiment's metrics. It is safe for concurrent use.
type source struct {
	provider *Provider
	query    providers.Query
	reach    reach
	// direct is the provider's, on the budget of the experiment's namespace.
	direct counts.Reader
	// preset serves the standard metrics, of which there may be none.
	preset   preset
	standard []providers.Metric
	own      []ownMetric
	// pods are those of each version, if the versions are Deployments.
	pods []podNames
}

func compile(q providers.Query, r reach) (*source, error) {
	q = alone(q)
	if err := checkDeployments(q); err != nil {
		return nil, err
	}
	s := &source{query: q, reach: r}
	if q.ByDeployment() {
		s.pods = []podNames{podNamesOf(q.Baseline.Deployment), podNamesOf(q.Canary.Deployment)}
	}
	for i, m := range q.Metrics {
		var err error
		if m.UsesPreset() {
			s.standard = append(s.standard, m)
			err = cmp.Or(checkStandard(q.Telemetry.Preset, m), checkSegments(q, m, slices.Concat(outcomeLabels, proxyLabels[q.Telemetry.Preset])))
		} else {
			var own ownMetric
			own, err = compileOwn(q, m)
			s.own = append(s.own, own)
		}
		if err != nil {
			return nil, fmt.Errorf("metrics[%d].%w", i, err)
		}
	}
	var err error
	if s.preset, err = newPreset(q, r); err != nil {
		return nil, fmt.Errorf("telemetry.%w", err)
	}
	if len(s.standard) > 0 {
		err = cmp.Or(checkPreset(q), r.checkServices(q))
	}
	return s, err
}

// Read returns what happened after start and up to end, or a BehindError if the store does not have it all yet.
func (s *source) Read(ctx context.Context, start, end time.Time) (map[string]judge.Samples, error) {
	span := counts.Between(start, end)
	if span.Length() <= 0 {
		return nil, fmt.Errorf("the span from %s to %s is empty", start.Format(time.RFC3339), end.Format(time.RFC3339))
	}
	mark, w := s.provider.watermark, &watch{span: span, now: s.direct.Now()}
	known := mark.newest()
	metrics, err := s.read(ctx, w)
	if err != nil {
		return nil, err
	}
	mark.raise(w.arrival.Newest)
	switch {
	case w.awaited() > 0:
		return nil, w.behind()
	case known >= w.needed() || w.arrival.Complete(span):
		return metrics, nil
	}
	// The experiment has no series that goes on, so only the rest of the store can tell.
	switch newest, err := mark.find(ctx, w.needed(), w.now, w.names); {
	case err != nil:
		return nil, fmt.Errorf("finding the store's newest sample: %w", err)
	case newest >= w.needed():
		// The store may have taken in the span only since it was read.
		return s.Read(ctx, start, end)
	case newest == 0 && len(w.names) == 0:
		return metrics, nil // Gauges name no metric to go by, and a store may have no heartbeats
	default:
		return nil, providers.BehindSince(newest)
	}
}

func (s *source) read(ctx context.Context, w *watch) (map[string]judge.Samples, error) {
	span := w.span
	metrics := make(map[string]judge.Samples, len(s.query.Metrics))
	t, err := s.readTraffic(ctx, w.fetcher(s.provider.presets.fetcher(s.query.Namespace, span)))
	if err != nil {
		return nil, err
	}
	t.fill(metrics, s.standard)
	for m, r := range s.readOwn(ctx, s.confiner(span, s.provider.own.reader(s, span)), w) {
		if r.err != nil && (!m.Advisory || errors.Is(ctx.Err(), context.Canceled)) {
			return nil, fmt.Errorf("metric %s: %w", m.Name, r.err)
		}
		metrics[m.Name] = r.samples
	}
	return metrics, nil
}

func (s *source) readTraffic(ctx context.Context, fetch fetcher) (traffic, error) {
	if len(s.standard) == 0 {
		return traffic{}, nil
	}
	withLatency := slices.ContainsFunc(s.standard, func(m providers.Metric) bool { return m.Kind == judge.Latency })
	t, err := s.preset.read(ctx, fetch, withLatency)
	if err != nil {
		return traffic{}, fmt.Errorf("request metrics: %w", err)
	}
	t.fitted = cmp.Or(t.fitted, s.preset)
	return t, nil
}
