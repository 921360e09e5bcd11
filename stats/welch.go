package stats

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Welch compares the means of two independent samples whose variances may differ.
type Welch struct {
	// Difference is the mean of x less the mean of y.
	Difference    float64
	StandardError float64
	// Freedom is Welch and Satterthwaite's degrees of freedom.
	Freedom float64
}

// NewWelch needs two values in each sample, and some that differ within one.
func NewWelch(x, y []float64) (Welch, error) {
	if len(x) < 2 || len(y) < 2 {
		return Welch{}, errors.New("a sample has fewer than two values")
	}
	m, n := float64(len(x)), float64(len(y))
	meanX, varianceX := stat.MeanVariance(x, nil)
	meanY, varianceY := stat.MeanVariance(y, nil)
	variance := varianceX/m + varianceY/n
	if !(variance > 0) || math.IsInf(variance, 0) {
		return Welch{}, errors.New("the samples have no finite variance above zero")
	}
	share := varianceX / m / variance
	return Welch{
		Difference: meanX - meanY, StandardError: math.Sqrt(variance),
		Freedom: 1 / (share*share/(m-1) + (1-share)*(1-share)/(n-1)),
	}, nil
}

func (w Welch) distribution() distuv.StudentsT { return distuv.StudentsT{Sigma: 1, Nu: w.Freedom} }

// PValue tests whether the means are equal.
func (w Welch) PValue(alternative Alternative) float64 {
	t := w.Difference / w.StandardError
	return alternative.pValue(w.distribution().CDF(t), w.distribution().CDF(-t))
}

// Interval bounds the difference on both sides, at a confidence between 0 and 1.
func (w Welch) Interval(confidence float64) (low, high float64) {
	reach := w.StandardError * w.distribution().Quantile((1+confidence)/2)
	return w.Difference - reach, w.Difference + reach
}
