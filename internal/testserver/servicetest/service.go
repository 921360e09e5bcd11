// Package servicetest simulates a service request by request, for tests that need a past.
// It gives each interval both as the judge takes it and as the series that Istio would export.
package servicetest

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/judge"
)

// Interval is the time between scrapes.
const Interval = 15 * time.Second

// bounds are some of Istio's bucket edges, in seconds.
var bounds = []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1}

// Version is how one side behaves.
type Version struct {
	// Labels tell the version's series from the other's.
	Labels prometheustest.Labels
	// Pods are the instances' names.
	Pods      []string
	ErrorRate float64
	Median    time.Duration
	// Slowness multiplies the latency of single pods.
	Slowness map[string]float64
}

// Healthy returns a version as Istio labels it, with a few errors and a median of 50 ms.
func Healthy(version string, pods int) Version {
	v := Version{ErrorRate: 0.002, Median: 50 * time.Millisecond, Labels: prometheustest.Labels{
		"destination_version": version, "destination_canonical_revision": version, "destination_workload": "reviews-" + version,
	}}
	for i := range pods {
		v.Pods = append(v.Pods, fmt.Sprintf("reviews-%s-%d", version, i))
	}
	return v
}

// Service is the service "reviews". Its fields may change between intervals.
type Service struct {
	Namespace        string
	Baseline, Canary Version
	// Rate is the number of requests a second that follow the route, and Direct of those that go straight to the canary.
	Rate, Direct float64
	// Now is the end of the last interval.
	Now time.Time

	random *rand.Rand
	totals map[string]float64
	unsent map[string]*prometheustest.Series
}

// New returns a service with four pods of v1 and two of v2, which behave alike.
func New(namespace string, start time.Time, rate float64, seed uint64) *Service {
	return &Service{
		Namespace: namespace, Baseline: Healthy("v1", 4), Canary: Healthy("v2", 2), Rate: rate, Now: start,
		random: rand.New(rand.NewPCG(seed, seed)), totals: map[string]float64{},
	}
}

// Next serves one interval, of whose requests the canary gets a share. The metrics are the default ones.
func (s *Service) Next(share float64) map[string]judge.Samples {
	s.Now = s.Now.Add(Interval)
	failures, latency := judge.Samples{}, judge.Samples{Bounds: bounds}
	failures.Baseline, latency.Baseline = s.serve(s.Baseline, s.Rate*(1-share))
	failures.Canary, latency.Canary = s.serve(s.Canary, s.Rate*share+s.Direct)
	refusals := judge.Samples{Baseline: slices.Clone(failures.Baseline), Canary: slices.Clone(failures.Canary)}
	for _, side := range [][]judge.Sample{refusals.Baseline, refusals.Canary} {
		for i := range side {
			side[i].Events = 0
		}
	}
	return map[string]judge.Samples{"errors": failures, "4xx": refusals, "p50": latency, "p99": latency}
}

func (s *Service) serve(v Version, rate float64) (failures, latencies []judge.Sample) {
	if rate == 0 {
		return nil, nil
	}
	for _, pod := range v.Pods {
		total := distuv.Poisson{Lambda: rate * Interval.Seconds() / float64(len(v.Pods)), Src: s.random}.Rand()
		failed := judge.Sample{Instance: pod, Total: total}
		latency := judge.Sample{Instance: pod, Counts: make([]float64, len(bounds)+1)}
		median := v.Median.Seconds() * max(1, v.Slowness[pod])
		for range int(total) {
			if s.random.Float64() < v.ErrorRate {
				failed.Events++
				continue
			}
			seconds := median * math.Exp(0.6*s.random.NormFloat64())
			latency.Counts[sort.SearchFloat64s(bounds, seconds)]++
			latency.Sum += seconds
		}
		if s.unsent != nil {
			s.scrape(v, failed, latency)
		}
		if total > 0 {
			failures, latencies = append(failures, failed), append(latencies, latency)
		}
	}
	return failures, latencies
}

// Run serves for a while with the canary at a weight, and keeps the series for Load.
func (s *Service) Run(weight float64, duration time.Duration) {
	if s.unsent == nil {
		s.unsent = map[string]*prometheustest.Series{}
	}
	for range duration / Interval {
		s.Next(weight / 100)
	}
}

func (s *Service) scrape(v Version, failed, latency judge.Sample) {
	const histogram = "istio_request_duration_milliseconds"
	served := v.Labels.With("reporter", "destination", "pod", failed.Instance, "response_flags", "-", "response_code", "200",
		"destination_service_namespace", s.Namespace, "destination_service_name", "reviews")
	s.count("istio_requests_total", served, failed.Total-failed.Events)
	s.count("istio_requests_total", served.With("response_code", "500"), failed.Events)
	atMost := 0.0
	for i, edge := range append(slices.Clone(bounds), math.Inf(1)) {
		atMost += latency.Counts[i]
		s.count(histogram+"_bucket", served.With("le", fmt.Sprint(1000*edge)), atMost)
	}
	s.count(histogram+"_count", served, atMost)
	s.count(histogram+"_sum", served, 1000*latency.Sum)
}

func (s *Service) count(name string, labels prometheustest.Labels, more float64) {
	key := fmt.Sprint(name, labels)
	if s.unsent[key] == nil {
		s.unsent[key] = &prometheustest.Series{Name: name, Labels: labels}
	}
	s.totals[key] += more
	s.unsent[key].Points = append(s.unsent[key].Points, prometheustest.Point{Time: s.Now, Value: s.totals[key]})
}

// Load stores what Run has kept.
func (s *Service) Load(ctx context.Context, server *prometheustest.Server) error {
	var series []prometheustest.Series
	for one := range maps.Values(s.unsent) {
		series = append(series, *one)
	}
	clear(s.unsent)
	return server.Load(ctx, series...)
}
