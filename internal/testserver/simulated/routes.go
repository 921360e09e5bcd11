package simulated

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gavel-judge/gavel/judge"
)

// Route is one segment of a service's traffic.
type Route struct {
	Name string
	// Share is its part of the requests. Lean is added to the log of its odds of reaching the canary.
	Share, Lean float64
	// Worse is in tolerances and Slower a log of latency, both on either version. Harm is on the canary alone.
	Worse, Slower, Harm float64
	// Repeats is how many more times each request is sent, with the same outcome.
	Repeats float64
	// Callers send the route's requests, if there are any. Each keeps its version.
	Callers []Caller
}

// Routed is a service whose samples have segments.
type Routed struct {
	*Service
	Routes []Route
}

// WithRoutes gives the first route a share, and divides the rest as 1, 1/2, 1/3 and so on. Their latencies differ.
func (s *Service) WithRoutes(count int, first float64) *Routed {
	shares := make([]float64, count)
	for i := 1; i < count; i++ {
		shares[i] = 1 / float64(i)
	}
	floats.Scale((1-first)/floats.Sum(shares), shares)
	shares[0] = first
	routed := &Routed{Service: s}
	for i, share := range shares {
		route := Route{Name: fmt.Sprintf("/api/v1/route-%03d", i), Share: share, Slower: 0.4 * s.Rand.NormFloat64()}
		routed.Routes = append(routed.Routes, route)
	}
	return routed
}

// Segmented gives the signals with their metrics split by route.
func Segmented(signals []Signal, required ...string) (split []Signal) {
	for _, s := range signals {
		s.Metric.Segments = &judge.Segments{By: []string{"route"}, Required: required}
		split = append(split, s)
	}
	return split
}

// Next draws one interval at a weight, with no times.
func (s *Routed) Next(weight float64) judge.Observation {
	o := judge.Observation{Weight: weight, Metrics: map[string]judge.Samples{}}
	shared, share := s.Outage(s.Interval, weight), weight/100
	baseline := s.conditions(s.Baseline, false, weight, shared)
	canary := s.conditions(s.Canary, true, weight, shared+s.Harm(s.Interval, weight))
	for _, signal := range s.signals {
		o.Metrics[signal.Metric.Name] = judge.Samples{Bounds: signal.Bounds}
	}
	s.serve(o.Metrics, s.Baseline, baseline, share, false)
	s.serve(o.Metrics, s.Canary, canary, share, true)
	s.Interval++
	return o
}

func (s *Routed) serve(into map[string]judge.Samples, pods []Pod, conditions []Condition, weight float64, canary bool) {
	for i, usual := range conditions {
		for _, route := range s.Routes {
			odds := weight * math.Exp(route.Lean)
			share, lag := (1-weight)/(odds+1-weight), 0
			c := Condition{Harm: usual.Harm + route.Worse, Tide: usual.Tide, Own: usual.Own + route.Slower}
			if canary {
				share, lag, c.Harm = 1-share, 1, c.Harm+route.Harm
			}
			if route.Callers != nil {
				var odd float64
				share, odd = (&Field{Callers: route.Callers}).load(0, 1, canary, weight)
				c.Harm += odd
			}
			due := s.Requests * route.Share * share / float64(len(pods)) / (1 + route.Repeats)
			if due == 0 {
				continue
			}
			if c.Requests = (distuv.Poisson{Lambda: due, Src: s.Rand}).Rand(); c.Requests == 0 {
				continue
			}
			for _, signal := range s.signals {
				samples := into[signal.Metric.Name]
				side := &samples.Baseline
				if canary {
					side = &samples.Canary
				}
				for _, sample := range s.draw(signal, pods[i:], []Condition{c}, lag) {
					*side = append(*side, route.count(sample))
				}
				into[signal.Metric.Name] = samples
			}
		}
	}
}

func (r Route) count(s judge.Sample) judge.Sample {
	times := 1 + r.Repeats
	floats.Scale(times, s.Counts)
	s.Segment, s.Events, s.Total, s.Sum = r.Name, times*s.Events, times*s.Total, times*s.Sum
	return s
}
