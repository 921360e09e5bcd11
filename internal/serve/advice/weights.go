package advice

import (
	"math"
)

// Higher values see a shift later, and take chance for one less often.
const (
	// shiftEvidence is the log likelihood ratio at which the requests are taken to follow another step.
	shiftEvidence = 9
	// intervalEvidence caps one interval's part in it, so that a missed scrape is no shift.
	intervalEvidence = 4
)

// labelWeights gives each interval the step that its share of routed requests fits, by Page's cumulative sums.
// It looks only at how many requests each version got, never at their outcomes, so the judge's bets stay fair.
func labelWeights(reference, rollout []interval, weights []float64) {
	current, filter := 0, newLoadFilter(reference)
	capped, whole := make([]float64, len(weights)), make([]float64, len(weights))
	for i := range rollout {
		o := &rollout[i]
		best, routed := current, filter.strip(o.traffic, weights[current])
		for step := 0; step < len(weights) && routed.canary > 0; step++ {
			gain := routed.logLikelihood(weights[step]) - routed.logLikelihood(weights[current])
			if capped[step], whole[step] = capped[step]+min(gain, intervalEvidence), whole[step]+gain; capped[step] <= 0 {
				capped[step], whole[step] = 0, 0
			}
			if capped[step] >= shiftEvidence && whole[step] > whole[best] {
				best = step
			}
		}
		if i == 0 || best != current {
			current, o.Shifted = best, o.Start
			clear(capped)
			clear(whole)
		}
		o.Weight = weights[current]
	}
}

func (t traffic) logLikelihood(weight float64) float64 {
	share := min(weight/100, 0.999)
	return t.canary*math.Log(share) + t.baseline*math.Log1p(-share)
}
