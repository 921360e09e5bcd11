package advice

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

func TestStepsAreFoundUnderALoadTest(t *testing.T) {
	const routed, stepIntervals, rollouts = 3000, 12, 100
	coarse, fine := []float64{10, 30, 70}, []float64{10, 20, 30, 40, 50}
	for name, c := range map[string]struct {
		steps []float64
		// direct is the load test's size at an interval of a step, and unrest the service's from one interval to the next.
		direct func(step, interval int) float64
		unrest float64
	}{
		"none, amid unrest": {fine, func(int, int) float64 { return 0 }, 0.05},
		"light":             {fine, func(int, int) float64 { return 0.1 * routed }, 0},
		"heavy":             {coarse, func(int, int) float64 { return 5 * routed }, 0},
		"equal amid unrest": {coarse, func(int, int) float64 { return routed }, 0.03},
		"from a later step": {coarse, func(step, _ int) float64 { return float64(min(step, 1)) * routed }, 0},
		"once in each step": {coarse, func(_, interval int) float64 { return float64(1-interval/8) * routed }, 0},
	} {
		wrong := 0
		for seed := range uint64(rollouts) {
			random := rand.New(rand.NewPCG(seed, 1))
			draw := func(weight float64, direct float64) interval {
				n, share := routed*(1+c.unrest*random.NormFloat64()), weight/100
				o := interval{traffic: traffic{baseline: distuv.Poisson{Lambda: n * (1 - share), Src: random}.Rand()}}
				if weight > 0 {
					o.canary = distuv.Poisson{Lambda: n*share + direct, Src: random}.Rand()
				}
				return o
			}
			reference := []interval{draw(0, 0), draw(0, 0), draw(0, 0)}
			var rollout []interval
			for i := range stepIntervals * len(c.steps) {
				rollout = append(rollout, draw(c.steps[i/stepIntervals], c.direct(i/stepIntervals, i%stepIntervals)))
			}
			labelWeights(reference, rollout, append(c.steps, 100))
			for i, weight := range c.steps {
				if rollout[(i+1)*stepIntervals-1].Weight != weight {
					wrong++
					break
				}
			}
		}
		if wrong > rollouts/20 {
			t.Errorf("%s: %d of %d rollouts have a wrong step", name, wrong, rollouts)
		}
	}
}
