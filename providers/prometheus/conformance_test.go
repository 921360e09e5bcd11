package prometheus_test

import (
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus"
	"github.com/gavel-judge/gavel/providers/providertest"
)

func TestConformance(t *testing.T) {
	onEveryStore(t, "istio", func(on *fixture) {
		providertest.Run(on.T, func(t *testing.T) providertest.Store {
			f := newFixture(t, on.server, errorRate, median)
			f.pending = append(f.pending, heartbeat(time.Now()))
			f.load()
			connect := func(url string) providers.Provider {
				provider, err := prometheus.New(prometheus.Config{URL: url})
				if err != nil {
					t.Fatal(err)
				}
				return provider
			}
			return providertest.Store{URL: f.config.URL, Connect: connect, Query: f.query, Load: f.loadDescribed}
		})
	})
}

func (f *fixture) loadDescribed(s providertest.Series) {
	code := 200
	if s.Failed {
		code = 500
	}
	owner := *f
	if s.Foreign {
		owner.query.Namespace += "-other"
	}
	f.pending = append(f.pending, prometheustest.Series{
		Name: requestsTotal, Labels: owner.served(s.Version, s.Instance, code).With(providertest.SegmentLabel, s.Segment),
		Points: prometheustest.Every(s.Start, providertest.Step, s.Values...),
	})
	f.load()
}
