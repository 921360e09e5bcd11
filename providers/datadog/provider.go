// Package datadog reads exact counts and buckets from Datadog.
package datadog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog/internal/api"
	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
	"github.com/gavel-judge/gavel/providers/internal/tenancy"
)

const (
	// mostCalls bounds what one look takes of the rate limit.
	mostCalls = 10
	// advisoryTimeout is short, since a verdict waits for the advisory metrics and stands without them.
	advisoryTimeout = 5 * time.Second
)

// Provider is one Datadog organization. It is safe for concurrent use.
type Provider struct {
	config Config
	client *api.Client
	grants tenancy.Grants
	scope  []query.Filter
}

var (
	_ providers.Provider  = (*Provider)(nil)
	_ providers.Describer = (*source)(nil)
)

// New checks the configuration, and that the keys are there. It sends nothing to Datadog.
func New(c Config) (*Provider, error) {
	p := &Provider{config: c.withDefaults()}
	c = p.config
	options := api.Options{Keys: c.keys, Timeout: c.Timeout, MaxBytes: c.MaxReplyBytes, Now: c.Now}
	err := c.check()
	if err != nil {
		return nil, err
	}
	if options.URL, err = c.address(); err != nil {
		return nil, err
	}
	if p.scope, err = c.scope(); err != nil {
		return nil, err
	}
	if p.grants, err = tenancy.Parse(c.QueryAllow); err != nil {
		return nil, err
	}
	if _, err = c.keys(); err != nil {
		return nil, err
	}
	if c.Background {
		options.Reserve = rolloutsReserve
	}
	p.client = api.New(options)
	return p, nil
}

// Validate returns the error that Open would, with no need of keys and whatever namespaces that allows.
func Validate(q providers.Query) error {
	_, err := (&Provider{config: Config{}.withDefaults(), grants: tenancy.All}).Open(q)
	return err
}

// Open checks a query, without I/O, and returns its source.
func (p *Provider) Open(q providers.Query) (providers.Source, error) {
	metrics, err := compiler{Provider: p, Query: q, reach: p.grants.Reach(q.Namespace)}.compile()
	if err != nil {
		return nil, err
	}
	s := &source{Provider: p, query: q, metrics: metrics}
	// The preset's metrics share their queries, so its advisory ones cost nothing more.
	apart := func(m metric) bool { return m.Advisory && m.preset == "" }
	s.deciding = s.newReader(slices.DeleteFunc(slices.Clone(metrics), apart))
	calls := s.deciding.calls()
	for _, m := range metrics {
		if apart(m) {
			r := s.newReader([]metric{m})
			s.advisory, calls = append(s.advisory, r), calls+r.calls()
		}
	}
	if calls > mostCalls {
		return nil, fmt.Errorf("metrics: they take %d calls to Datadog for each look, and the limit is %d; "+
			"remove an advisory metric, or a Latency that has a distribution of its own", calls, mostCalls)
	}
	return s, nil
}

// source reads one experiment's metrics.
type source struct {
	*Provider
	query    providers.Query
	metrics  []metric
	deciding *reader
	// advisory has a reader for each such metric, so that the failure of one leaves the others their data.
	advisory []*reader
}

// Read returns what happened between start and end, or a BehindError if Datadog may not have it all yet.
func (s *source) Read(ctx context.Context, start, end time.Time) (map[string]judge.Samples, error) {
	if !end.After(start) {
		return nil, fmt.Errorf("the span from %s to %s is empty", start.Format(time.RFC3339), end.Format(time.RFC3339))
	}
	span := between(start, end)
	if arrived := s.arrived(s.config.Now()); span.to > arrived {
		return nil, behind(arrived)
	}
	metrics, err := s.deciding.read(ctx, span)
	if err != nil {
		return nil, err
	}
	brief, cancel := context.WithTimeout(ctx, advisoryTimeout)
	defer cancel()
	for _, r := range s.advisory {
		samples, err := r.read(brief, span)
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil, ctx.Err()
		} else if err != nil {
			samples = map[string]judge.Samples{r.metrics[0].Name: {}}
		}
		maps.Copy(metrics, samples)
	}
	return metrics, nil
}

// Describe gives each metric's queries, without their rollups and thresholds.
func (s *source) Describe() map[string]providers.Selection {
	selections := map[string]providers.Selection{}
	for _, m := range s.metrics {
		var texts [len(bothSides)][]string
		for _, side := range bothSides {
			for _, in := range m.inputs {
				if term, has := in.of(side); has && !in.threshold {
					texts[side] = append(texts[side], term.String())
				}
			}
		}
		selections[m.Name] = providers.Selection{Baseline: texts[baseline], Canary: texts[canary]}
	}
	return selections
}
