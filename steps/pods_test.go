package steps_test

import (
	"testing"

	"github.com/gavel-judge/gavel/steps"
)

func TestPodsComeAsNearToAWeightAsTheyCanWithoutExceedingIt(t *testing.T) {
	for baseline := 1; baseline <= 200; baseline++ {
		for parts := 1; parts <= steps.AllParts; parts++ {
			exceeds := func(pods int) bool { return steps.AllParts*pods > parts*(pods+baseline) }
			weight := steps.WeightOf(parts)
			pods := steps.PodsFor(weight, baseline)
			if pods < 1 || pods > baseline || pods > 1 && exceeds(pods) || pods < baseline && !exceeds(pods+1) {
				t.Fatalf("%d pods for %g%% beside %d", pods, weight, baseline)
			}
		}
	}
}
