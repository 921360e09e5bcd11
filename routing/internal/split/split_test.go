package split

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gavel-judge/gavel/steps"
)

func TestShiftStaysWithinTheLimitAndSettles(t *testing.T) {
	const limit = 1_000_000
	random := rand.New(rand.NewPCG(1, 2))
	weight := func() int64 { return 1 + random.Int64N([]int64{3, 100, limit}[random.IntN(3)]) }
	for range 20_000 {
		s, percent := Split{{Baseline, weight()}, {Other, weight()}, {Canary, weight() - 1}}, float64(random.IntN(101))
		if random.IntN(2) == 0 {
			percent = steps.WeightOf(random.IntN(steps.AllParts))
		}
		next := s.Shift(percent, limit)
		switch others := func(s Split) float64 { return float64(s.Sum(Other)) / float64(s.Total()) }; {
		case !next.within(limit) || next.Negative():
			t.Fatalf("%v at %g%% gives %v, out of range", s, percent, next)
		case math.Abs(others(s)-others(next)) > 1e-5:
			t.Fatalf("%v at %g%% gives %v, with another share for the third", s, percent, next)
		case next.Pair() >= steps.AllParts && next.Percent() != percent, percent > 0 && next.Pair() > 1 && next.Sum(Canary) == 0,
			next.Pair() >= 100 && percent == math.Trunc(percent) && next.WholePercent() != percent, percent == 0 && next.Sum(Canary) != 0:
			t.Fatalf("%v at %g%% gives %v, which reads as %g%%", s, percent, next, next.Percent())
		case !slices.Equal(next, next.Shift(percent, limit)):
			t.Fatalf("%v at %g%% gives %v, and then %v", s, percent, next, next.Shift(percent, limit))
		}
	}
}

func TestASmallWeightBesideAThirdDestinationReadsBack(t *testing.T) {
	for pair := int64(10); pair < 1000; pair++ {
		s := Split{{Baseline, pair}, {Canary, 0}, {Other, 1000 - pair}}
		if next := s.Shift(0.01, 1_000_000); next.Percent() != 0.01 {
			t.Fatalf("%v at 0.01%% gives %v, which reads as %g%%", s, next, next.Percent())
		}
	}
}

func TestRoundKeepsTheTotalAndBothVersionsServing(t *testing.T) {
	for pair := int64(2); pair <= 100; pair++ {
		for percent := 1.0; percent < 100; percent++ {
			next := Split{{Baseline, pair}, {Canary, 0}, {Other, 100 - pair}}.Round(percent)
			off := math.Abs(float64(next.Sum(Canary)) - float64(pair)*percent/100)
			if next.Total() != 100 || next.Pair() != pair || next.Sum(Canary) == 0 || next.Sum(Baseline) == 0 || off >= 1 {
				t.Fatalf("%g%% of %d gives %v", percent, pair, next)
			}
		}
	}
}
