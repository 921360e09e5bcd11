package prometheus

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

const (
	// coarseWidth is how many tolerances wide the quantile's bucket may be.
	coarseWidth = 4
	// fewestObservations is how many it takes to say where a quantile lies.
	fewestObservations = 20
)

// coarseBuckets warns when a change of the size of the tolerance would stay deep inside one bucket, and the judge
// could not see it by other means. Within the histogram's range, it compares means if the histogram has a sum.
func coarseBuckets(m providers.Metric, samples judge.Samples) (providers.Finding, bool) {
	if m.Kind != judge.Latency {
		return providers.Finding{}, false
	}
	pooled := make([]float64, len(samples.Bounds)+1)
	hasSum := false
	for _, s := range samples.Baseline {
		hasSum = hasSum || s.Sum > 0
		for i, count := range s.Counts {
			pooled[i] += count
		}
	}
	if floats.Sum(pooled) < fewestObservations {
		return providers.Finding{}, false
	}
	rank, bucket := m.Quantile*floats.Sum(pooled), 0
	for ; bucket < len(samples.Bounds) && (rank > pooled[bucket] || pooled[bucket] == 0); bucket++ {
		rank -= pooled[bucket]
	}
	lower := 0.0
	if bucket > 0 {
		lower = samples.Bounds[bucket-1]
	}
	place := "above the last bucket edge, " + amount.Latency(lower)
	if bucket < len(samples.Bounds) {
		width := samples.Bounds[bucket] - lower
		margin := max(m.Tolerance.Absolute, m.Tolerance.Relative*(lower+width*rank/pooled[bucket]))
		if hasSum || width <= coarseWidth*margin {
			return providers.Finding{}, false
		}
		place = fmt.Sprintf("in the bucket from %s to %s, while the tolerance is about %s and the histogram has no sum",
			amount.Latency(lower), amount.Latency(lower+width), amount.Latency(margin))
	}
	return providers.Finding{Code: "CoarseBuckets", Severity: finding.Warning, Message: fmt.Sprintf(
		"The baseline's %s lies %s, so the verdict may be slow or stay undecided. Add bucket edges near that value "+
			"(on Istio, with the pod annotation sidecar.istio.io/statsHistogramBuckets), or widen the tolerance.", m.Name, place)}, true
}
