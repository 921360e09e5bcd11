package steps_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/steps"
)

func TestEveryWeightIsWhatItsTextSays(t *testing.T) {
	for parts := range steps.AllParts + 1 {
		text := strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%02d", parts/100, parts%100), "0"), ".")
		weight, _ := strconv.ParseFloat(text, 64)
		if steps.CheckWeight(weight) != nil || steps.Parts(weight) != parts || steps.Rest(steps.Rest(weight)) != weight ||
			(steps.Traffic{Weight: weight}).String() != text+"%" {
			t.Fatalf("%s is %d parts, and prints as %s", text, steps.Parts(weight), steps.Traffic{Weight: weight})
		}
	}
	for _, weight := range []float64{-0.01, 0.001, 33.333, 100.01, math.NaN(), math.Inf(1)} {
		if steps.CheckWeight(weight) == nil {
			t.Errorf("%g passes for a weight", weight)
		}
	}
}
