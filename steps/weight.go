package steps

import (
	"fmt"
	"math"
)

// A weight is a percentage with at most two decimal places. Sums and products are worked out in whole parts,
// so that two equal weights are always the same float64, and print as they were written.

const (
	// AllParts is the parts of a weight of 100. One in 10,000 is as fine as Envoy's own fractions usually get,
	// and at 1,000 requests a second gives the canary only one or two in an interval.
	AllParts = 10_000
	// Finest is the least weight above 0.
	Finest = 100.0 / AllParts
)

// Parts returns the whole number of hundredths of a percent that is nearest to a weight.
func Parts(weight float64) int { return int(math.Round(weight * (AllParts / 100))) }

// WeightOf is the reverse of Parts.
func WeightOf(parts int) float64 { return float64(parts) / (AllParts / 100) }

// Rest returns the weight that is left for the other version.
func Rest(weight float64) float64 { return WeightOf(AllParts - Parts(weight)) }

// CheckWeight says why a number is no weight. Zero is one.
func CheckWeight(weight float64) error {
	switch {
	case !(weight >= 0 && weight <= 100):
		return fmt.Errorf("%g is not from 0 to 100", weight)
	case weight != WeightOf(Parts(weight)):
		return fmt.Errorf("%g has more than two decimal places; weights go in steps of %g", weight, Finest)
	}
	return nil
}
