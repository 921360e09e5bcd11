package steps

import "math"

// Where the canary's pods stand beside the baseline's, with no route, their numbers set its share.

// PodsFor returns the most pods whose share beside the baseline's is within a weight: at least one,
// and at most as many.
func PodsFor(weight float64, baseline int) int {
	if 2*weight >= 100 {
		return max(1, baseline)
	}
	return max(1, Parts(weight)*baseline/(AllParts-Parts(weight)))
}

// ShareOf returns the weight that the canary's pods have beside the baseline's.
// It never rounds to none or to all, which would end the comparison.
func ShareOf(canary, baseline int) float64 {
	if canary == 0 {
		return 0
	}
	return min(max(1, math.Round(100*float64(canary)/float64(canary+baseline))), 99)
}
