package judge

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

func TestACurveIsExactForALognormal(t *testing.T) {
	truth := distuv.LogNormal{Mu: math.Log(0.06), Sigma: 0.7}
	c := curve{edges: []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5}, total: 1000}
	for _, edge := range c.edges {
		c.above = append(c.above, c.total*truth.Survival(edge))
	}
	for _, q := range []float64{0.01, 0.25, 0.5, 0.9, 0.99} {
		want := truth.Quantile(q)
		if got := c.quantile(q); math.Abs(got/want-1) > 1e-9 {
			t.Errorf("quantile %g: got %g, want %g", q, got, want)
		}
		if got := c.shareAbove(want); math.Abs(got-(1-q)) > 1e-9 {
			t.Errorf("share above %g: got %g, want %g", want, got, 1-q)
		}
	}
}

// plainShareAbove is the scalar twin of histogram.load and histogram.slowerThan.
func plainShareAbove(bounds []float64, samples []Sample, edge float64) float64 {
	var above, all float64
	for _, s := range samples {
		for i, n := range s.Counts {
			if all += n; i > 0 && bounds[i-1] >= edge {
				above += n
			}
		}
	}
	return above / all
}

func randomHistograms(r *rand.Rand, edges, instances int) (bounds []float64, samples []Sample) {
	for i := range edges {
		bounds = append(bounds, float64(i-1)/8)
	}
	samples = make([]Sample, instances)
	for i := range samples {
		for range edges + 1 {
			samples[i].Counts = append(samples[i].Counts, float64(1+r.IntN(50)))
		}
	}
	return bounds, samples
}

func TestAHistogramAgreesWithItsPlainTwin(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var h histogram
	var slow parts
	for range 300 {
		bounds, samples := randomHistograms(r, 3+r.IntN(40), 1+r.IntN(6))
		h.load(bounds, samples)
		if len(h.edges) != len(bounds)-2 {
			t.Fatalf("kept %v of %v, want the positive ones", h.edges, bounds)
		}
		for i, edge := range h.edges {
			h.slowerThan(edge, &slow)
			if want := plainShareAbove(bounds, samples, edge); h.share(i) != want || slow.mean() != want {
				t.Fatalf("above %g: got %g and %g, want %g", edge, h.share(i), slow.mean(), want)
			}
		}
	}
}

func BenchmarkHistogram(b *testing.B) {
	bounds, samples := randomHistograms(rand.New(rand.NewPCG(1, 1)), 20, 6)
	b.Run("vector", func(b *testing.B) {
		var h histogram
		for b.Loop() {
			h.load(bounds, samples)
		}
	})
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			for _, edge := range bounds {
				plainShareAbove(bounds, samples, edge)
			}
		}
	})
}
