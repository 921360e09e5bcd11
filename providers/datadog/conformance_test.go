package datadog_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/datadogtest"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog"
	"github.com/gavel-judge/gavel/providers/providertest"
)

func TestConformance(t *testing.T) {
	providertest.Run(t, func(t *testing.T) providertest.Store {
		server := datadogtest.Start(t, time.Now)
		return providertest.Store{
			URL: server.URL, Query: newFixture(t, errorRate, median).query, Load: agent(server),
			Stored: datadogtest.Stored, Resolution: 10 * time.Second,
			Connect: func(url string) providers.Provider {
				config := configFor(t, url)
				config.Delay = time.Second
				provider, err := datadog.New(config)
				noError(t, err)
				return provider
			},
		}
	})
}

// agent sends how much each counter has grown, stamped with the start of the step in which it did.
func agent(server *datadogtest.Server) func(providertest.Series) {
	last := map[string]float64{}
	return func(s providertest.Series) {
		tags := served(s.Version, s.Instance, map[bool]string{false: "200", true: "500"}[s.Failed])
		if s.Foreign {
			tags = strings.Replace(tags, ":shop", ":other", 1)
		}
		key := tags + s.Segment
		for i, value := range s.Values {
			if math.IsNaN(value) {
				continue
			} else if value < last[key] {
				last[key] = 0
			}
			server.Submit(datadogtest.Point{
				Metric: requests, Type: datadogtest.Count, Value: value - last[key],
				Tags: append(strings.Fields(tags), providertest.SegmentLabel+":"+s.Segment),
				Time: s.Start.Add(time.Duration(i-1) * providertest.Step),
			})
			last[key] = value
		}
	}
}
