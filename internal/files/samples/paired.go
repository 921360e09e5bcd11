package samples

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/stats"
)

// minDiffering is how many items must differ before the largest difference shows how large one can be. Chosen.
const minDiffering = 10

// complete gives the values of the items that both versions have.
func complete(pairs []Pair) (baseline, canary []float64) {
	for _, p := range pairs {
		if !math.IsNaN(p.Baseline + p.Canary) {
			baseline, canary = append(baseline, p.Baseline), append(canary, p.Canary)
		}
	}
	return baseline, canary
}

// estimatePairs compares the versions within each item, so that how hard the items are cancels.
func (r *Result) estimatePairs(pairs []Pair) (estimate, error) {
	baseline, canary := complete(pairs)
	switch {
	case len(baseline) == 0:
		return estimate{}, errors.New("no item has a value for both versions")
	case r.quantile > 0:
		return estimate{}, errors.New("--statistic: a percentile is not compared item by item; " +
			"leave out --paired and --id-column, or compare the rate, mean or shift")
	}
	differences := floats.SubTo(make([]float64, len(canary)), canary, baseline)
	signs := signsOf(differences)
	e := estimate{baseline: stat.Mean(baseline, nil), canary: stat.Mean(canary, nil)}
	e.difference = stat.Mean(differences, nil)
	switch r.Statistic {
	case rate:
		low, high := signs.Interval(r.Confidence)
		e.interval, e.pValue = &Interval{low, high}, new(signs.PValue(stats.TwoSided))
	case mean:
		e.interval, e.pValue = meanOfDifferences(differences, slices.Concat(baseline, canary), r.Confidence)
	default:
		slices.Sort(baseline)
		slices.Sort(canary)
		slices.Sort(differences)
		e = estimate{
			baseline: median(baseline), canary: median(canary), difference: median(differences),
			interval: quantileOf(differences, 0.5, r.Confidence).interval, pValue: new(signs.PValue(stats.TwoSided)),
		}
	}
	return e, nil
}

func signsOf(differences []float64) stats.Discordant {
	return stats.Discordant{
		OnlyX: float64(floats.Count(func(d float64) bool { return d > 0 }, differences)),
		OnlyY: float64(floats.Count(func(d float64) bool { return d < 0 }, differences)),
		Pairs: float64(len(differences)),
	}
}

// meanOfDifferences is the paired t interval. Two models often agree on most items, and a file may then lack the few
// on which they would differ much. So the interval grows with the share of ties, as Wilson's does for a rare event.
func meanOfDifferences(differences, values []float64, confidence float64) (*Interval, *float64) {
	signs, n := signsOf(differences), float64(len(differences))
	differing := signs.OnlyX + signs.OnlyY
	largest := max(floats.Max(differences), -floats.Min(differences))
	if differing < minDiffering {
		largest = floats.Max(values) - floats.Min(values)
	}
	centre, deviation := stat.MeanStdDev(differences, nil)
	if n < 2 || deviation == 0 && n < minConstant {
		return nil, nil
	}
	student := distuv.StudentsT{Sigma: 1, Nu: n - 1}
	t, standardError := student.Quantile((1+confidence)/2), deviation/math.Sqrt(n)
	unseen := (1 - differing/n) * largest * t * t / (2 * n)
	reach := unseen + math.Hypot(t*standardError, unseen)
	interval := &Interval{centre - reach, centre + reach}
	if deviation == 0 {
		return interval, nil
	}
	return interval, new(2 * student.CDF(-math.Abs(centre)/standardError))
}

// countPairs says how many items there are, and on how many the versions differ.
func (r *Result) countPairs(pairs []Pair) {
	baseline, canary := complete(pairs)
	signs := signsOf(floats.SubTo(canary, canary, baseline))
	better, worse := signs.OnlyY, signs.OnlyX
	if r.Better == judge.Higher {
		better, worse = worse, better
	}
	r.Pairs = &Pairs{Items: len(baseline), Better: int(better), Worse: int(worse)}
}

// Pairs counts the items that both versions have a value for, and those on which the canary is better and worse.
type Pairs struct {
	Items  int `json:"items"`
	Better int `json:"better"`
	Worse  int `json:"worse"`
}

// filledPairs gives one version the worst value for so many of the items that it alone misses.
// It takes those on which that counts most against it.
func filledPairs(pairs []Pair, ofCanary bool, worst float64, count int) []Pair {
	pairs = slices.Clone(pairs)
	type gap struct {
		own      *float64
		distance float64
	}
	var gaps []gap
	for i := range pairs {
		own, other := &pairs[i].Baseline, pairs[i].Canary
		if ofCanary {
			own, other = &pairs[i].Canary, pairs[i].Baseline
		}
		if math.IsNaN(*own) && !math.IsNaN(other) {
			gaps = append(gaps, gap{own, math.Abs(other - worst)})
		}
	}
	slices.SortFunc(gaps, func(a, b gap) int { return cmp.Compare(b.distance, a.distance) })
	for _, g := range gaps[:min(count, len(gaps))] {
		*g.own = worst
	}
	return pairs
}
