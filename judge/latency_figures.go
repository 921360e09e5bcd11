package judge

import (
	"math"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/histogram"
	"github.com/gavel-judge/gavel/stats"
)

func (m *latency) figures(over view) figures {
	t := &m.Tallies[over]
	name := amount.Percentile(m.Quantile)
	baseline := m.logQuantile(t, t.Baseline, &m.Pooled[over].Baseline)
	canary := m.logQuantile(t, t.Canary, &m.Pooled[over].Canary)
	subject, note := name+" latency", ""
	byMean := m.showsMean(over, canary.value-baseline.value)
	if byMean {
		baseline, canary = logMean(t, t.Baseline), logMean(t, t.Canary)
		subject, note = "mean latency", "the buckets are too coarse for "+name+", so means are compared"
		if m.loadMatters() {
			note = likeLoadNote
		}
	} else if edges := m.Grid.InUse(); m.curveOf(&m.Pooled[over].Canary, t.Weight).Bucket(m.Quantile) == len(edges) {
		note = "the canary's " + name + " lies above the last bucket, so it is at least this"
	} else if m.ByMean && m.Tail.Overall.Excess.Sum > 0 {
		note = "the buckets around " + name + " are too coarse to tell how far it has moved"
	}
	f := figures{baseline: math.Exp(baseline.value), canary: math.Exp(canary.value), subject: subject, note: note, byMean: byMean}
	if m.Limit != nil && m.limitInDoubt(over) {
		f.limitInDoubt = "a bucket edge at the limit would tell"
	}
	if t.Baseline.Samples == 0 {
		f.baseline = 0
		return f
	}
	change := canary.minus(baseline, intervalSpreads*m.Spread)
	f.effect = Effect{
		Estimate: math.Expm1(change.value), Low: math.Expm1(change.low), High: math.Expm1(change.high),
		Tolerance: m.margin(f.baseline) / f.baseline, Relative: true,
	}
	f.spread = m.Spread / f.effect.Tolerance
	return f
}

// showsMean says whether the means tell more than the buckets, in which the quantile's log has grown by change.
func (m *latency) showsMean(over view, change float64) bool {
	t := &m.Tallies[over]
	switch {
	case t.Canary.Sum <= 0 || t.Baseline.Samples > 0 && t.Baseline.Sum <= 0:
		return false
	case m.Limit != nil && m.hidesLimit(m.curveOf(&m.Pooled[over].Canary, t.Weight)):
		return true
	case t.Baseline.Samples == 0:
		return false
	case m.recent().Bucket(m.Quantile) == len(m.Grid.InUse()) || m.loadMatters():
		return true
	case !m.ByMean || !m.hasTail():
		return m.ByMean
	}
	slower := math.Log(t.Canary.Sum / t.Baseline.Sum)
	return slower > max(change, math.Log1p(m.relativeTolerance()/2))
}

// logQuantile reads the quantile's interval off the curves that bound the share at each edge, after Woodruff.
func (m *latency) logQuantile(t *tally, of total, above *histogram.GridValues) span {
	size, z := arith.Ratio(arith.Square(t.Weight), of.Variance), t.z()
	c := m.curveOf(above, t.Weight)
	var low, high histogram.GridValues
	for i := range c.Edges {
		low[i], high[i] = stats.Count{Events: c.Share(i) * size, Total: size}.Wilson(z)
	}
	at := func(c histogram.Curve) float64 { return math.Log(max(arith.MinValue, c.Quantile(m.Quantile))) }
	return span{at(c), at(m.curveOf(&low, 1)), at(m.curveOf(&high, 1))}
}

func logMean(t *tally, of total) span {
	value, radius := math.Log(of.Sum/t.Weight), min(10, t.z()*closedVariation*math.Sqrt(of.Variance)/t.Weight)
	return span{value, value - radius, value + radius}
}
