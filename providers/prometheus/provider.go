// Package prometheus reads exact counts and buckets from Prometheus,
// or from a store with the same query API, such as Thanos, Mimir or VictoriaMetrics.
package prometheus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// The most requests that are open at once. Users' queries have their own share, so that slow
// ones leave room for the presets', and an express share, so that they leave room for each other.
// Together they stay under Prometheus's default limit of 20.
const (
	presetConcurrency     = 4
	slowPresetConcurrency = 3
	userConcurrency       = 8
	userExpress           = 4
)

// Provider is one metrics store. It is safe for concurrent use.
type Provider struct {
	presets *batcher
	// direct serves users' own queries, surveys and explanations.
	direct counts.Reader
}

var _ providers.Provider = (*Provider)(nil)

// New checks the configuration and loads the credentials that it names. It sends nothing to the store.
func New(cfg Config) (*Provider, error) {
	cfg = cfg.withDefaults()
	options, err := cfg.clientOptions()
	if err != nil {
		return nil, err
	}
	reader := func(concurrency, express int) (counts.Reader, error) {
		options.Concurrency, options.Express = concurrency, express
		client, err := store.New(options)
		return counts.Reader{Client: client, Lookback: cfg.Lookback, ReplicaLabels: cfg.ReplicaLabels}, err
	}
	shared, err := reader(presetConcurrency, 0)
	if err != nil {
		return nil, err
	}
	aside, err := reader(slowPresetConcurrency, 0)
	if err != nil {
		return nil, err
	}
	direct, err := reader(userConcurrency, userExpress)
	if err != nil {
		return nil, err
	}
	return &Provider{presets: newBatcher(shared, aside, options.Timeout), direct: direct}, nil
}

// Validate returns the error that Open would, with no need of a store.
func Validate(q providers.Query) error {
	_, err := compile(q)
	return err
}

// Open checks a query, without I/O, and returns its source.
func (p *Provider) Open(q providers.Query) (providers.Source, error) {
	s, err := compile(q)
	if err != nil {
		return nil, err
	}
	s.provider = p
	return s, nil
}

// source reads one experiment's metrics. It never changes after Open.
type source struct {
	provider *Provider
	query    providers.Query
	// preset is nil when every metric has selectors of its own.
	preset   preset
	standard []providers.Metric
	own      []ownMetric
}

func compile(q providers.Query) (*source, error) {
	s := &source{query: q}
	for i, m := range q.Metrics {
		var err error
		if usesPreset(m) {
			s.standard = append(s.standard, m)
			err = checkStandard(q.Telemetry.Preset, m)
		} else {
			var own ownMetric
			own, err = compileOwn(q, m)
			s.own = append(s.own, own)
		}
		if err != nil {
			return nil, fmt.Errorf("metrics[%d].%w", i, err)
		}
	}
	preset, err := newPreset(q, notServed(s.standard))
	if err != nil {
		return nil, fmt.Errorf("telemetry.%w", err)
	}
	if len(s.standard) > 0 {
		s.preset = preset
	}
	return s, nil
}

// Read returns what happened after start and up to end.
func (s *source) Read(ctx context.Context, start, end time.Time) (map[string]judge.Samples, error) {
	span := counts.Between(start, end)
	if span.Length() <= 0 {
		return nil, fmt.Errorf("the span from %s to %s is empty", start.Format(time.RFC3339), end.Format(time.RFC3339))
	}
	metrics := make(map[string]judge.Samples, len(s.query.Metrics))
	if s.preset != nil {
		t, err := s.readTraffic(ctx, s.provider.presets.fetcher(span))
		if err != nil {
			return nil, err
		}
		t.fill(metrics, s.standard)
	}
	for m, r := range s.readOwn(ctx, span) {
		if r.err != nil && (!m.Advisory || errors.Is(ctx.Err(), context.Canceled)) {
			return nil, fmt.Errorf("metric %s: %w", m.Name, r.err)
		}
		metrics[m.Name] = r.samples
	}
	return metrics, nil
}

func (s *source) readTraffic(ctx context.Context, fetch fetcher) (traffic, error) {
	withLatency := false
	for _, m := range s.standard {
		withLatency = withLatency || m.Kind == judge.Latency
	}
	t, err := s.preset.read(ctx, fetch, withLatency)
	if err != nil {
		return traffic{}, fmt.Errorf("request metrics: %w", err)
	}
	return t, nil
}
