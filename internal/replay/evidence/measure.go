package evidence

import (
	"gonum.org/v1/gonum/floats"

	"github.com/gavel-judge/gavel/judge"
)

// measure is one version's value in one interval. A Drift has none, since it is a distance between the two.
func measure(m judge.Metric, bounds []float64, samples []judge.Sample) Average {
	n := m.Kind.Size(samples...)
	if n <= 0 || m.Kind == judge.Drift || m.Kind == judge.Latency && len(bounds) == 0 {
		return Average{}
	}
	if m.Kind == judge.Latency {
		return Average{judge.Quantile(m.Quantile, bounds, samples), n}
	}
	sum := 0.0
	for _, s := range samples {
		switch m.Kind {
		case judge.Mean:
			sum += s.Sum
		case judge.Gauge:
			sum += s.Value
		default:
			sum += s.Events
		}
	}
	return Average{sum / n, n}
}

// counts adds up the instances' buckets or classes.
func counts(samples []judge.Sample) []float64 {
	var sums []float64
	for _, s := range samples {
		if sums == nil {
			sums = append(sums, s.Counts...)
		} else if len(s.Counts) > 0 {
			floats.Add(sums, s.Counts)
		}
	}
	return sums
}

// latencyAlso gives a latency's other figures: its means, and its quantile as Prometheus's histogram_quantile has it.
func latencyAlso(m judge.Metric, s judge.Samples) (mean, linear Pair) {
	of := func(samples []judge.Sample) (mean, linear Average) {
		n, sum := m.Kind.Size(samples...), 0.0
		if n <= 0 || len(s.Bounds) == 0 {
			return Average{}, Average{}
		}
		for _, sample := range samples {
			sum += sample.Sum
		}
		return Average{sum / n, n}, Average{linearQuantile(m.Quantile, s.Bounds, counts(samples)), n}
	}
	mean.Baseline, linear.Baseline = of(s.Baseline)
	mean.Canary, linear.Canary = of(s.Canary)
	return mean, linear
}

func linearQuantile(q float64, bounds, counts []float64) float64 {
	rank, lower := q*floats.Sum(counts), min(0, bounds[0])
	for i, upper := range bounds {
		if rank <= counts[i] && counts[i] > 0 {
			return lower + (upper-lower)*rank/counts[i]
		}
		rank, lower = rank-counts[i], upper
	}
	return lower
}

// share counts by an error rate if there is one, since latency leaves out the failures.
func share(metrics []judge.Metric, o judge.Observation) Average {
	for _, kind := range []judge.Kind{judge.ErrorRate, judge.Latency} {
		for _, m := range metrics {
			if m.Kind != kind {
				continue
			}
			canary, baseline := m.Kind.Size(o.Metrics[m.Name].Canary...), m.Kind.Size(o.Metrics[m.Name].Baseline...)
			if o.Mirror > 0 {
				canary = 0 // nobody gets the answers to copies
			}
			if all := canary + baseline; all > 0 {
				return Average{canary / all, all}
			}
		}
	}
	return Average{}
}
