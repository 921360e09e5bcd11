package sequential

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/stats"
)

// Reading is one interval of one metric, reduced to a difference in which more is worse.
type Reading struct {
	// Counts holds the bad events, when counted is set. Otherwise the difference is taken as normal.
	Counts  stats.Proportions
	counted bool
	normal
	// Spread is the standard error that lasting differences between instances add to the difference.
	Spread float64
	// PerValue is the variance of a single request's value, where that is known.
	PerValue float64
	// Span is how many intervals' worth of evidence the reading may give, when it holds a batch.
	Span float64
	// Lone is set when one of several canary instances accounts for most of the difference.
	Lone bool
}

// CountReading compares bad events, with counts shrunk to what independent requests would be worth.
// An empty baseline stands for a known rate of centre. The variance is that at a difference of margin.
func CountReading(canary, baseline stats.Count, centre, margin, dispersion float64) Reading {
	r := Reading{counted: true, Span: 1}
	x, y := arith.Shrink(canary, dispersion), arith.Shrink(baseline, dispersion)
	r.Counts = stats.Proportions{X: x, Y: y, Centre: centre}
	r.Difference = canary.Rate() - centre
	variance := max(1e-9, arith.Bernoulli(centre), arith.Bernoulli(centre+margin/2))
	r.PerValue = variance
	if baseline.Total > 0 {
		r.Difference = canary.Rate() - baseline.Rate()
		// Following every wobble of the baseline would give less weight to the intervals that favour the canary.
		// So it takes a move of five standard errors, and the five events that a normal approximation needs.
		if arith.Square(baseline.Rate()-centre)*y.Total > 25*variance && y.Events >= 5 {
			variance = max(variance, arith.Bernoulli(baseline.Rate()))
		}
		r.Variance = variance / y.Total
	}
	r.Variance += variance / x.Total
	return r
}

// NormalReading is a difference that is taken as normal, with a known variance.
func NormalReading(difference, variance float64) Reading {
	return Reading{normal: normal{Difference: difference, Variance: variance}, Span: 1}
}

// Move changes the canary's share of bad events by so much, as far as it stays a share.
func (r *Reading) Move(by float64) {
	x := &r.Counts.X
	was := x.Rate()
	x.Events = min(x.Total, max(0, x.Events+by*x.Total))
	r.Difference += x.Rate() - was
}

func (r *Reading) logEValues(dst []float64, null float64, effects []float64, gain float64) {
	if r.counted {
		r.Counts.LogEvidence(dst, null, effects, gain)
	} else {
		r.normal.logEValues(dst, null, effects, gain)
	}
}

// average is a mean of differences in tolerances, each weighted by its precision.
type average struct {
	Sum       float64 `cbor:"sum,omitzero"`
	Precision float64 `cbor:"precision,omitzero"`
}

func (a *average) add(difference, variance, tolerance float64) {
	// The bounds keep the sums finite when a value is constant or a tolerance is tiny.
	precision := min(1e12, tolerance*tolerance/variance)
	a.Sum += precision * min(1e12, max(-1e12, difference/tolerance))
	a.Precision += precision
}

// z is the average in standard errors.
func (a average) z() float64 { return arith.Ratio(a.Sum, math.Sqrt(a.Precision)) }

// lasting is the part of a reading's spread that a test must allow for. While the average is
// still uncertain, its own error covers most of the spread.
func (a average) lasting(r *Reading, tolerance float64) float64 {
	if r.Spread == 0 {
		return 0
	}
	variance := 1 / (a.Precision/(tolerance*tolerance) + 1/r.Variance)
	return r.Spread * r.Spread / math.Sqrt(r.Spread*r.Spread+variance)
}
