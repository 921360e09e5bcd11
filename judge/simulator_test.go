package judge_test

import (
	"math"
	"math/rand/v2"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gavel-judge/gavel/judge"
)

var istioBounds = []float64{0.0005, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}

// condition is what one instance meets in one interval.
type condition struct {
	requests float64
	// harm is how many tolerances worse than the baseline the instance's version is.
	harm float64
	// tide, from -1 to 1, moves both versions alike. own is the log of how the instance differs from its peers.
	tide, own float64
}

// signal is a simulated metric.
type signal struct {
	name    string
	metric  judge.Metric
	bounds  []float64
	classes []string
	// every makes samples arrive in batches, the canary's one interval after the baseline's.
	every int
	draw  func(*rand.Rand, condition) judge.Sample
	// limit is the usual value plus the tolerance, as an operator would set a fixed limit.
	limit float64
}

func binomial(r *rand.Rand, n, p float64) float64 {
	switch {
	case n == 0 || !(p > 1e-12):
		return 0
	case p >= 1:
		return n
	}
	return distuv.Binomial{N: n, P: p, Src: r}.Rand()
}

func multinomial(r *rand.Rand, n float64, shares []float64) []float64 {
	counts, rest := make([]float64, len(shares)), 1.0
	for i, share := range shares[:len(shares)-1] {
		counts[i] = binomial(r, n, share/rest)
		n, rest = n-counts[i], rest-share
	}
	counts[len(shares)-1] = n
	return counts
}

// lognormal draws the histogram of n lognormal values, and their sum.
func lognormal(r *rand.Rand, bounds []float64, n, median, sigma float64) judge.Sample {
	shares, below := make([]float64, len(bounds)+1), 0.0
	for i, bound := range bounds {
		upTo := distuv.UnitNormal.CDF(math.Log(bound/median) / sigma)
		shares[i], below = upTo-below, upTo
	}
	shares[len(bounds)] = 1 - below
	mean, variation := median*math.Exp(sigma*sigma/2), math.Sqrt(math.Expm1(sigma*sigma))
	return judge.Sample{Counts: multinomial(r, n, shares), Sum: max(0, mean*(n+variation*math.Sqrt(n)*r.NormFloat64()))}
}

func rateSignal(name string, m judge.Metric, labelled, usual, swing, step float64) signal {
	return signal{name: name, metric: m, limit: usual + step, draw: func(r *rand.Rand, c condition) judge.Sample {
		n, p := binomial(r, c.requests, labelled), usual+swing*c.tide
		if m.Tolerance.Relative > 0 {
			p *= 1 + c.harm*m.Tolerance.Relative
		} else {
			p += c.harm * step
		}
		return judge.Sample{Events: binomial(r, n, p), Total: n}
	}}
}

func latencySignal(name string, bounds []float64, quantile, tolerance, median, sigma float64) signal {
	return signal{
		name: name, bounds: bounds,
		metric: judge.Metric{Name: "latency", Kind: judge.Latency, Quantile: quantile, Tolerance: judge.Tolerance{Relative: tolerance}},
		limit:  median * math.Exp(sigma*distuv.UnitNormal.Quantile(quantile)) * (1 + tolerance),
		draw: func(r *rand.Rand, c condition) judge.Sample {
			return lognormal(r, bounds, c.requests, median*math.Exp(0.15*c.tide+c.own)*(1+tolerance*c.harm), sigma)
		},
	}
}

// stallSignal moves p99 by making a share of requests twenty times as slow, which leaves the rest as they were.
func stallSignal() signal {
	s := latencySignal("p99, stalls", istioBounds, 0.99, 0.25, 0.04, 0.5)
	s.draw = func(r *rand.Rand, c condition) judge.Sample {
		rest := distuv.UnitNormal.Survival(distuv.UnitNormal.Quantile(0.99) + math.Log1p(0.25*c.harm)/0.5)
		share := (0.01 - rest) / (1 - rest) * max(1, c.harm/1.5)
		stalled, median := binomial(r, c.requests, share), 0.04*math.Exp(0.15*c.tide+c.own)
		sample, slow := lognormal(r, istioBounds, c.requests-stalled, median, 0.5), lognormal(r, istioBounds, stalled, 20*median, 0.5)
		floats.Add(sample.Counts, slow.Counts)
		sample.Sum += slow.Sum
		return sample
	}
	return s
}

// nativeBounds are those of a native histogram with eight buckets to a doubling.
func nativeBounds(from, to int) (bounds []float64) {
	for i := from; i <= to; i++ {
		bounds = append(bounds, math.Exp2(float64(i)/8))
	}
	return bounds
}

var (
	errorSignal = rateSignal("error rate",
		judge.Metric{Name: "errors", Kind: judge.ErrorRate, Tolerance: judge.Tolerance{Absolute: 0.0025}}, 1, 0.004, 0.003, 0.0025)
	accuracySignal = rateSignal("accuracy",
		judge.Metric{Name: "accuracy", Kind: judge.Ratio, Better: judge.Higher, Tolerance: judge.Tolerance{Absolute: 0.02}}, 0.3, 0.88, 0.03, -0.02)
	medianSignal = named("p50", latencySignal("p50", istioBounds, 0.5, 0.1, 0.06, 0.6))
	tailSignal   = named("p99", latencySignal("p99", istioBounds, 0.99, 0.25, 0.04, 0.5))

	tokenSignal = signal{
		name: "mean, skewed", limit: 330,
		metric: judge.Metric{Name: "tokens", Kind: judge.Mean, Tolerance: judge.Tolerance{Relative: 0.1}},
		draw: func(r *rand.Rand, c condition) judge.Sample {
			n, mean := binomial(r, c.requests, 0.2), 300*(1+0.15*c.tide)*(1+0.1*c.harm)
			if n == 0 {
				return judge.Sample{}
			}
			return judge.Sample{Total: n, Sum: distuv.Gamma{Alpha: n / 2, Beta: 1 / (2 * mean), Src: r}.Rand()}
		},
	}
	rewardSignal = signal{
		name: "mean, around 0", limit: -0.1,
		metric: judge.Metric{Name: "reward", Kind: judge.Mean, Better: judge.Higher, Tolerance: judge.Tolerance{Absolute: 0.1}},
		draw: func(r *rand.Rand, c condition) judge.Sample {
			n := binomial(r, c.requests, 0.1)
			return judge.Sample{Total: n, Sum: n*(0.15*c.tide-0.1*c.harm) + math.Sqrt(n)*r.NormFloat64()}
		},
	}
	classSignal = signal{
		name: "drift", limit: 0.25, classes: []string{"cat", "dog", "fox", "owl", "eel"},
		metric: judge.Metric{Name: "predictions", Kind: judge.Drift, Tolerance: judge.Tolerance{Absolute: 0.05}},
		draw: func(r *rand.Rand, c condition) judge.Sample {
			moved := 0.05 * c.harm
			shares := []float64{0.2 + 0.08*c.tide + moved, 0.4 - 0.08*c.tide - moved/2, 0.25 - moved/2, 0.1, 0.05}
			return judge.Sample{Counts: multinomial(r, c.requests, shares)}
		},
	}
	memorySignal = signal{
		name: "gauge", limit: 6e8,
		metric: judge.Metric{Name: "memory", Kind: judge.Gauge, Tolerance: judge.Tolerance{Relative: 0.2}},
		draw: func(_ *rand.Rand, c condition) judge.Sample {
			return judge.Sample{Value: 5e8 * math.Exp(0.15*c.tide+2*c.own) * (1 + 0.2*c.harm)}
		},
	}
	usualSignals = []signal{errorSignal, medianSignal, tailSignal, accuracySignal}
	everyKind    = append(usualSignals[:4:4], tokenSignal, classSignal, memorySignal)
)

func named(name string, s signal) signal {
	s.metric.Name = name
	return s
}

func configOf(signals ...signal) judge.Config {
	c := judge.Config{FalseRollbackRate: 0.01, FalsePromotionRate: 0.05, InstanceSpread: 0.02}
	for _, s := range signals {
		c.Metrics = append(c.Metrics, s.metric)
	}
	return c
}

// service simulates both versions, one interval at a time.
type service struct {
	signals []signal
	// requests is the mean number in an interval.
	requests float64
	// tides scales how far both versions drift together.
	tides float64
	// harm gives the canary's harm in tolerances, and outage that of both versions.
	harm, outage     func(interval, weight int) float64
	rand             *rand.Rand
	baseline, canary []pod
	interval         int
	phase            float64
}

type pod struct {
	name           string
	lasting, swing float64
}

func steadily(harm float64) func(int, int) float64 { return func(int, int) float64 { return harm } }

func newService(seed uint64, harm float64, signals ...signal) *service {
	s := &service{signals: signals, requests: 3000, tides: 1, harm: steadily(harm), outage: steadily(0), rand: rand.New(rand.NewPCG(seed, 1))}
	s.phase = 2 * math.Pi * s.rand.Float64()
	return s.withPods(4, 2)
}

func (s *service) withPods(baseline, canary int) *service {
	pods := make([]pod, baseline+canary)
	for i := range pods {
		pods[i] = pod{name: "pod-" + strconv.Itoa(i), lasting: 0.015 * s.rand.NormFloat64()}
	}
	s.baseline, s.canary = pods[:baseline], pods[baseline:]
	return s
}

func (s *service) next(weight int) judge.Observation {
	o := judge.Observation{Weight: weight, Metrics: map[string]judge.Samples{}}
	shared, share := s.outage(s.interval, weight), float64(weight)/100
	baseline := s.conditions(s.baseline, 1-share, shared)
	canary := s.conditions(s.canary, share, shared+s.harm(s.interval, weight))
	for _, signal := range s.signals {
		o.Metrics[signal.metric.Name] = judge.Samples{
			Bounds: signal.bounds, Classes: signal.classes,
			Baseline: s.draw(signal, s.baseline, baseline, 0), Canary: s.draw(signal, s.canary, canary, 1),
		}
	}
	s.interval++
	return o
}

// conditions gives none when the version has no traffic. The tide takes 160 intervals to come and go.
func (s *service) conditions(pods []pod, share, harm float64) (all []condition) {
	if share == 0 {
		return nil
	}
	tide := s.tides * math.Sin(s.phase+float64(s.interval)/25)
	for i := range pods {
		p := &pods[i]
		p.swing = 0.5*p.swing + 0.017*s.rand.NormFloat64()
		requests := distuv.Poisson{Lambda: s.requests * (1 + 0.3*tide) * share / float64(len(pods)), Src: s.rand}.Rand()
		all = append(all, condition{requests: requests, harm: harm, tide: tide, own: p.lasting + p.swing})
	}
	return all
}

func (s *service) draw(signal signal, pods []pod, conditions []condition, lag int) (samples []judge.Sample) {
	every := max(1, signal.every)
	if s.interval%every != lag%every {
		return nil
	}
	for i, c := range conditions {
		c.requests *= float64(every)
		sample := signal.draw(s.rand, c)
		sample.Instance = pods[i].name
		samples = append(samples, sample)
	}
	return samples
}
