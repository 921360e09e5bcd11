package stats_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gavel-judge/gavel/stats"
)

var rankShapes = []struct {
	name string
	draw func(*rand.Rand) float64
}{
	{"latency", func(r *rand.Rand) float64 { return 100 * math.Exp(0.5*r.NormFloat64()) }},
	{"whole milliseconds", func(r *rand.Rand) float64 { return math.Round(100 * math.Exp(0.5*r.NormFloat64())) }},
	{"two decimals", func(r *rand.Rand) float64 { return math.Round(1e4*math.Exp(0.5*r.NormFloat64())) / 100 }},
	{"two modes", func(r *rand.Rand) float64 { return float64(r.IntN(2))*1e6 + r.NormFloat64() }},
	{"right or wrong", func(r *rand.Rand) float64 { return float64(r.IntN(2)) }},
	{"mostly zero", func(r *rand.Rand) float64 { return max(0, r.NormFloat64()-1.5) }},
	{"constant", func(*rand.Rand) float64 { return 0.1 }},
	{"any size", func(r *rand.Rand) float64 { return r.NormFloat64() * math.Pow10(r.IntN(460)-320) }},
}

func drawSample(r *rand.Rand, draw func(*rand.Rand) float64, size int) []float64 {
	sample := make([]float64, size)
	for i := range sample {
		sample[i] = draw(r)
	}
	return sample
}

func mannWhitney(t testing.TB, x, y []float64) *stats.MannWhitney {
	t.Helper()
	test, err := stats.NewMannWhitney(x, y)
	if err != nil {
		t.Fatal(err)
	}
	return test
}

// allPairs is the plain twin of MannWhitney: it forms every difference.
func allPairs(x, y []float64, confidence float64) (u float64, shift stats.Shift) {
	var differences []float64
	for _, a := range x {
		for _, b := range y {
			differences = append(differences, a-b)
			if a > b {
				u++
			} else if a == b {
				u += 0.5
			}
		}
	}
	slices.Sort(differences)
	ties := 0.0
	for _, sample := range [][]float64{x, y} {
		groups := map[float64]float64{}
		for _, value := range sample {
			groups[value]++
		}
		for _, size := range groups {
			ties += size*size*size - size
		}
	}
	count, pairs, n := len(differences), float64(len(differences)), float64(len(x)+len(y))
	deviation := math.Sqrt(pairs / 12 * (n + 1 - ties/(n*(n-1))))
	rank := int(math.Ceil(pairs/2 - 0.5 - distuv.UnitNormal.Quantile((1+confidence)/2)*deviation))
	return u, stats.Shift{
		Estimate: (differences[(count-1)/2] + differences[count/2]) / 2,
		Low:      differences[max(1, rank)-1], High: differences[count-max(1, rank)], TooFew: rank < 1,
	}
}

func TestShiftAgreesWithAllPairs(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for trial := range 3000 {
		a, b := rankShapes[r.IntN(len(rankShapes))], rankShapes[r.IntN(len(rankShapes))]
		if trial%2 == 0 {
			b = a
		}
		x, y := drawSample(r, a.draw, 1+r.IntN(4<<r.IntN(7))), drawSample(r, b.draw, 1+r.IntN(4<<r.IntN(7)))
		confidence := []float64{0.5, 0.9, 0.98, 0.9999}[r.IntN(4)]
		test := mannWhitney(t, x, y)
		if u, want := allPairs(x, y, confidence); test.U() != u || test.Shift(confidence) != want {
			t.Fatalf("trial %d, %d of %s against %d of %s: got U %v and %+v, want %v and %+v",
				trial, len(x), a.name, len(y), b.name, test.U(), test.Shift(confidence), u, want)
		}
	}
}

func TestShiftIntervalCoversTheTruth(t *testing.T) {
	const trials, truth = 2000, 7.0
	r := rand.New(rand.NewPCG(2, 2))
	missed := 0
	for range trials {
		x := drawSample(r, func(r *rand.Rand) float64 { return rankShapes[0].draw(r) + truth }, 30)
		if s := mannWhitney(t, x, drawSample(r, rankShapes[0].draw, 50)).Shift(0.9); s.Low > truth || s.High < truth {
			missed++
		}
	}
	if missed < 160 || missed > 240 {
		t.Errorf("a 90%% interval missed in %d of %d trials", missed, trials)
	}
}

func TestMannWhitneyBeyondThirtyTwoBits(t *testing.T) {
	const size = 100_000
	x, y := make([]float64, size), make([]float64, size)
	for i := range size {
		x[i], y[i] = float64(i+size/2), float64(i)
	}
	test := mannWhitney(t, x, y)
	if got, shift := test.Superiority(), test.Shift(0.98); got != 0.875 || shift.Estimate != size/2 || shift.Low+shift.High != size {
		t.Errorf("got a superiority of %v and %+v, want 0.875 and an even interval around %d", got, shift, size/2)
	}
}

func TestClassicalTestsRefuseWhatTheyCannotCompare(t *testing.T) {
	for _, bad := range [][]float64{nil, {1, math.NaN()}, {math.Inf(1), 1}, {-1e300, 1}} {
		if _, err := stats.NewMannWhitney([]float64{1, 2}, bad); err == nil {
			t.Errorf("NewMannWhitney took %v", bad)
		}
		if _, err := stats.NewWelch([]float64{1, 2}, bad); err == nil {
			t.Errorf("NewWelch took %v", bad)
		}
	}
}

func ExampleMannWhitney() {
	canary, baseline := []float64{121, 134, 118, 140, 127, 131}, []float64{102, 111, 98, 120, 107, 104}
	test, _ := stats.NewMannWhitney(canary, baseline)
	shift := test.Shift(0.95)
	fmt.Printf("%+g ms (%+g to %+g), p = %.4f\n", shift.Estimate, shift.Low, shift.High, test.PValue(stats.Greater, stats.Exact))
	// Output: +21.5 ms (+11 to +33), p = 0.0022
}

// BenchmarkMannWhitney reports the test with its interval as a multiple of sorting both samples. The target is 3.
func BenchmarkMannWhitney(b *testing.B) {
	for _, shape := range rankShapes[:5] {
		for _, size := range []int{1440, 10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, size), func(b *testing.B) {
				r := rand.New(rand.NewPCG(3, 3))
				var times, ratios []float64
				for b.Loop() {
					// Fresh samples keep the processor from learning the branches of either side.
					b.StopTimer()
					x, y := drawSample(r, shape.draw, size), drawSample(r, shape.draw, size)
					b.StartTimer()
					start := time.Now()
					test := mannWhitney(b, x, y)
					test.Shift(0.98)
					test.PValue(stats.TwoSided, stats.Exact)
					ranking := time.Since(start)
					start = time.Now()
					slices.Sort(x)
					slices.Sort(y)
					times, ratios = append(times, float64(ranking)), append(ratios, ranking.Seconds()/time.Since(start).Seconds())
				}
				b.ReportMetric(middle(times), "ns/op")
				b.ReportMetric(middle(ratios), "x-sort")
			})
		}
	}
}

// BenchmarkAllPairs reports the plain twin as a multiple of the tuned routine.
func BenchmarkAllPairs(b *testing.B) {
	r := rand.New(rand.NewPCG(3, 3))
	x, y := drawSample(r, rankShapes[0].draw, 1440), drawSample(r, rankShapes[0].draw, 1440)
	var ratios []float64
	for b.Loop() {
		start := time.Now()
		allPairs(x, y, 0.98)
		plain := time.Since(start)
		start = time.Now()
		mannWhitney(b, x, y).Shift(0.98)
		ratios = append(ratios, plain.Seconds()/time.Since(start).Seconds())
	}
	b.ReportMetric(middle(ratios), "x-tuned")
}

// middle is the median, which a busy machine's pauses do not move.
func middle(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
