package judge

import "github.com/gavel-judge/gavel/judge/internal/histogram"

// Quantile estimates a quantile of latency histograms, whose buckets end at bounds, as a verdict's figures do.
// Within a bucket it takes latency to be lognormal, where Prometheus's histogram_quantile takes it to be even.
func Quantile(q float64, bounds []float64, samples []Sample) float64 {
	var h histogram.Histogram
	loadHistogram(&h, bounds, samples)
	return h.Quantile(q)
}
