package simulated

import (
	"math"
	"math/rand/v2"

	"github.com/gavel-judge/gavel/judge"
)

// Field holds the ways in which real traffic differs from independent requests to equal pods.
type Field struct {
	// Slowdown gives the factor on a pod's latency, from its part of the service's mean requests.
	Slowdown func(load float64) float64
	// Shed gives the share of the canary's requests that are never counted.
	Shed func(interval int, weight float64) float64
	// Sized says that the canary runs only the part of its pods that its weight calls for, as in a release.
	Sized bool
	// Bypass is the share of requests that go to the baseline whatever the weight.
	Bypass float64
	// Callers send all the requests, if there are any. Each keeps its version, and with KeepPods its pod.
	Callers  []Caller
	KeepPods bool
}

// Caller is one source of requests.
type Caller struct {
	// Share is its part of the requests, and Harm how many tolerances worse they fare on either version.
	Share, Harm float64
	// It is with the canary while the weight is above its ticket, and seat picks its pod.
	ticket float64
	seat   int
}

// WithCallers makes [Service.DrawCallers] send the requests.
func (s *Service) WithCallers(count, odd int, harm float64) *Service {
	s.Callers = s.DrawCallers(count, odd, harm)
	return s
}

// DrawCallers gives count callers of unequal size. The first odd of them fare worse by harm.
func (s *Service) DrawCallers(count, odd int, harm float64) []Caller {
	callers := make([]Caller, count)
	var sum float64
	for i := range callers {
		callers[i] = Caller{Share: math.Exp(0.4 * s.Rand.NormFloat64()), ticket: s.Rand.Float64(), seat: s.Rand.Int()}
		sum += callers[i].Share
	}
	for i := range callers {
		if callers[i].Share /= sum; i < odd {
			callers[i].Harm = harm
		}
	}
	return callers
}

// load gives the part of all requests that one of a version's pods gets, and the harm that its callers bring.
func (f *Field) load(pod, pods int, canary bool, weight float64) (load, harm float64) {
	if weight *= 1 - f.Bypass; f.Callers == nil {
		if canary {
			return weight / float64(pods), 0
		}
		return (1 - weight) / float64(pods), 0
	}
	for _, c := range f.Callers {
		share := c.Share / float64(pods)
		if f.KeepPods {
			share = c.Share
		}
		if canary == (c.ticket < weight) && (!f.KeepPods || c.seat%pods == pod) {
			load, harm = load+share, harm+share*c.Harm
		}
	}
	return load, harm / max(load, 1e-12)
}

// Queue is the slowdown of a pod with so many workers, which a load of capacity keeps busy.
// The time in the queue is Sakasegawa's approximation for M/M/c.
func Queue(workers, capacity float64) func(float64) float64 {
	return func(load float64) float64 {
		busy := min(0.95, load/capacity)
		return 1 + math.Pow(busy, math.Sqrt(2*(workers+1))-1)/(workers*(1-busy))
	}
}

// Retried is an error rate whose failures come in runs of up to so many attempts, all of which are counted.
func Retried(attempts int) Signal {
	s := Errors
	s.Draw = func(r *rand.Rand, c Condition) judge.Sample {
		sample, mean := judge.Sample{Total: c.Requests}, float64(attempts+1)/2
		rate := 0.004 + 0.003*c.Tide + s.Metric.Tolerance.Absolute*c.Harm
		for range int(Binomial(r, c.Requests, rate/mean)) {
			sample.Events += float64(1 + r.IntN(attempts))
		}
		sample.Events = min(sample.Events, sample.Total)
		return sample
	}
	return s
}

// CPU is a gauge with a fixed part, and one that follows the pod's requests.
var CPU = Signal{
	Name:   "gauge, by load",
	Metric: judge.Metric{Name: "cpu", Kind: judge.Gauge, Tolerance: judge.Tolerance{Relative: 0.2}},
	Draw: func(_ *rand.Rand, c Condition) judge.Sample {
		return judge.Sample{Value: (0.08 + c.Requests/1500) * math.Exp(c.Own) * (1 + 0.2*c.Harm)}
	},
}
