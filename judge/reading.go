package judge

import (
	"math"

	"github.com/gavel-judge/gavel/stats"
)

// reading is one interval of one metric, reduced to a difference in which more is worse.
type reading struct {
	// counts holds the bad events, when counted is set. Otherwise the difference is taken as normal.
	counts  stats.Proportions
	counted bool
	stats.Normal
	// spread is the standard error that lasting differences between instances add to the difference.
	spread float64
	// span is how many intervals' worth of evidence the reading may give, when it holds a batch.
	span float64
	// lone is set when one of several canary instances accounts for most of the difference.
	lone bool
}

// countReading compares bad events, with counts shrunk to what independent requests would be worth.
// An empty baseline stands for a known rate of centre. The variance is that at a difference of margin.
func countReading(canary, baseline stats.Count, centre, margin, dispersion float64) reading {
	r := reading{counted: true, span: 1}
	r.counts = stats.Proportions{X: shrink(canary, dispersion), Y: shrink(baseline, dispersion), Centre: centre}
	r.Difference = canary.Rate() - centre
	variance := max(1e-9, bernoulli(centre), bernoulli(centre+margin/2))
	if baseline.Total > 0 {
		r.Difference = canary.Rate() - baseline.Rate()
		// Following every wobble of the baseline would give less weight to the intervals that favour the canary.
		if square(baseline.Rate()-centre)*r.counts.Y.Total > 25*variance && r.counts.Y.Events >= 5 {
			variance = max(variance, bernoulli(baseline.Rate()))
		}
		r.Variance = variance / r.counts.Y.Total
	}
	r.Variance += variance / r.counts.X.Total
	return r
}

func normalReading(difference, variance float64) reading {
	return reading{Normal: stats.Normal{Difference: difference, Variance: variance}, span: 1}
}

func shrink(c stats.Count, by float64) stats.Count {
	return stats.Count{Events: c.Events / by, Total: c.Total / by}
}

func bernoulli(p float64) float64 { return max(0, p*(1-p)) }

func (r *reading) logEvidence(dst []float64, null float64, effects []float64, gain float64) {
	if r.counted {
		r.counts.LogEvidence(dst, null, effects, gain)
	} else {
		r.LogEvidence(dst, null, effects, gain)
	}
}

// average is a mean of differences in tolerances, each weighted by its precision.
type average struct{ Sum, Precision float64 }

func (a *average) add(difference, variance, tolerance float64) {
	precision := min(1e12, tolerance*tolerance/variance)
	a.Sum += precision * min(1e12, max(-1e12, difference/tolerance))
	a.Precision += precision
}

// z is the average in standard errors.
func (a average) z() float64 { return ratio(a.Sum, math.Sqrt(a.Precision)) }

// lasting is the part of a reading's spread that a test must allow for. While the average is
// still uncertain, its own error covers most of the spread.
func (a average) lasting(r *reading, tolerance float64) float64 {
	if r.spread == 0 {
		return 0
	}
	variance := 1 / (a.Precision/(tolerance*tolerance) + 1/r.Variance)
	return r.spread * r.spread / math.Sqrt(r.spread*r.spread+variance)
}

// ratio is 0 when there is nothing to divide by.
func ratio(a, b float64) float64 {
	if b <= 0 {
		return 0
	}
	return a / b
}

func square(x float64) float64 { return x * x }
