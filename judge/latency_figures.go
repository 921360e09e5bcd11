package judge

import (
	"math"
	"strconv"

	"github.com/gavel-judge/gavel/stats"
)

func (m *latency) figures(over view) figures {
	t := &m.Tallies[over]
	name := "p" + strconv.FormatFloat(100*m.Quantile, 'g', 10, 64)
	baseline := m.logQuantile(t, t.Baseline, &m.Pooled[over].Baseline)
	canary := m.logQuantile(t, t.Canary, &m.Pooled[over].Canary)
	subject, note := name+" latency", ""
	if m.showsMean(t, canary.value-baseline.value) {
		baseline, canary = logMean(t, t.Baseline), logMean(t, t.Canary)
		subject, note = "mean latency", "the buckets are too coarse for "+name+", so means are compared"
	} else if edges := m.Ladder.edges(); m.curveOf(&m.Pooled[over].Canary, t.Weight).bucket(m.Quantile) == len(edges) {
		note = "the canary's " + name + " lies above the last bucket, so it is at least this"
	} else if m.ByMean && m.Tail.Overall.Excess.Sum > 0 {
		note = "the buckets around " + name + " are too coarse to tell how far it has moved"
	}
	f := figures{baseline: math.Exp(baseline.value), canary: math.Exp(canary.value), subject: subject, note: note}
	if t.Baseline.Samples == 0 {
		f.baseline = 0
		return f
	}
	change := canary.minus(baseline, 2*m.Spread)
	f.effect = Effect{
		Estimate: math.Expm1(change.value), Low: math.Expm1(change.low), High: math.Expm1(change.high),
		Tolerance: m.margin(f.baseline) / f.baseline, Relative: true,
	}
	return f
}

// showsMean says whether the means tell more than the buckets, in which the quantile's log has grown by change.
func (m *latency) showsMean(t *tally, change float64) bool {
	if !m.ByMean || t.Baseline.Sum <= 0 || t.Canary.Sum <= 0 {
		return false
	}
	if !m.hasTail() {
		return true
	}
	slower := math.Log(t.Canary.Sum / t.Baseline.Sum)
	return m.recent().bucket(m.Quantile) == len(m.Ladder.edges()) || slower > max(change, math.Log1p(m.relativeTolerance()/2))
}

// logQuantile reads the quantile's interval off the curve, at the ends of the interval for its share (Woodruff's method).
func (m *latency) logQuantile(t *tally, of total, above *rungValues) span {
	size := ratio(square(t.Weight), of.Variance)
	low, high := stats.Count{Events: m.Quantile * size, Total: size}.Wilson(t.z())
	c := m.curveOf(above, t.Weight)
	at := func(q float64) float64 {
		return math.Log(max(leastValue, c.quantile(min(1-1e-9, max(1e-3*m.Quantile, q)))))
	}
	return span{at(m.Quantile), at(low), at(high)}
}

func logMean(t *tally, of total) span {
	value, radius := math.Log(of.Sum/t.Weight), min(10, t.z()*closedVariation*math.Sqrt(of.Variance)/t.Weight)
	return span{value, value - radius, value + radius}
}
