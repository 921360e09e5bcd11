package simulated

import (
	"math"
	"math/rand/v2"
	"strconv"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gavel-judge/gavel/judge"
)

// Service simulates both versions, one interval at a time.
type Service struct {
	signals []Signal
	Field
	// Requests is the mean number in an interval.
	Requests float64
	// Tides scales how far both versions drift together.
	Tides float64
	// Harm gives the canary's harm in tolerances, and Outage that of both versions.
	Harm, Outage     func(interval int, weight float64) float64
	Rand             *rand.Rand
	Baseline, Canary []Pod
	Interval         int
	phase            float64
}

// Pod is one instance.
type Pod struct {
	Name string
	// Lasting is the log of how it differs from its peers for good, and swing for the moment.
	Lasting, swing float64
}

// Steadily gives the same harm at every interval and weight.
func Steadily(harm float64) func(int, float64) float64 {
	return func(int, float64) float64 { return harm }
}

// NewService has four baseline and two canary pods. The canary is worse by harm tolerances.
func NewService(seed uint64, harm float64, signals ...Signal) *Service {
	s := &Service{signals: signals, Requests: 3000, Tides: 1, Harm: Steadily(harm), Outage: Steadily(0)}
	s.Rand = rand.New(rand.NewPCG(seed, 1))
	s.phase = 2 * math.Pi * s.Rand.Float64()
	return s.WithPods(4, 2)
}

// WithPods replaces the pods.
func (s *Service) WithPods(baseline, canary int) *Service {
	pods := make([]Pod, baseline+canary)
	for i := range pods {
		pods[i] = Pod{Name: "pod-" + strconv.Itoa(i), Lasting: 0.015 * s.Rand.NormFloat64()}
	}
	s.Baseline, s.Canary = pods[:baseline], pods[baseline:]
	return s
}

// Next draws one interval at a weight, with no times.
func (s *Service) Next(weight float64) judge.Observation {
	o := judge.Observation{Weight: weight, Metrics: map[string]judge.Samples{}}
	shared := s.Outage(s.Interval, weight)
	baseline := s.conditions(s.Baseline, false, weight, shared)
	canary := s.conditions(s.Canary, true, weight, shared+s.Harm(s.Interval, weight))
	for _, signal := range s.signals {
		o.Metrics[signal.Metric.Name] = judge.Samples{
			Bounds: signal.Bounds, Classes: signal.Classes,
			Baseline: s.draw(signal, s.Baseline, baseline, 0), Canary: s.draw(signal, s.Canary, canary, 1),
		}
	}
	s.Interval++
	return o
}

// conditions gives none when the version has no traffic. The tide takes 160 intervals to come and go.
func (s *Service) conditions(pods []Pod, canary bool, weight, harm float64) (all []Condition) {
	if canary && weight == 0 || !canary && weight == 100 && s.Bypass == 0 {
		return nil
	}
	if canary && s.Sized {
		pods = pods[:int(math.Ceil(float64(len(pods))*weight/100))]
	}
	tide := s.Tides * math.Sin(s.phase+float64(s.Interval)/25)
	for i := range pods {
		p := &pods[i]
		p.swing = 0.5*p.swing + 0.017*s.Rand.NormFloat64()
		load, odd := s.load(i, len(pods), canary, weight/100)
		c := Condition{Harm: harm + odd, Tide: tide, Own: p.Lasting + p.swing}
		if load *= 1 + 0.3*tide; s.Slowdown != nil {
			c.Own += math.Log(s.Slowdown(load))
		}
		if canary && s.Shed != nil {
			load *= 1 - s.Shed(s.Interval, weight)
		}
		if load > 0 {
			c.Requests = distuv.Poisson{Lambda: s.Requests * load, Src: s.Rand}.Rand()
		}
		all = append(all, c)
	}
	return all
}

func (s *Service) draw(signal Signal, pods []Pod, conditions []Condition, lag int) (samples []judge.Sample) {
	every := max(1, signal.Every)
	if s.Interval%every != lag%every {
		return nil
	}
	for i, c := range conditions {
		c.Requests *= float64(every)
		sample := signal.Draw(s.Rand, c)
		sample.Instance = pods[i].Name
		samples = append(samples, sample)
	}
	return samples
}
