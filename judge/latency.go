package judge

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/histogram"
	"github.com/gavel-judge/gavel/judge/internal/variance"
)

// latency measures a quantile of a histogram. Main asks whether the requests around the quantile have
// become slower, and for a high quantile Tail asks whether more requests lie far beyond it.
type latency struct {
	*metric
	latencyState
	now sides[histogram.Histogram]
	// meanRatio is the canary's mean over the baseline's in this interval, or 0.
	meanRatio float64
}

type latencyState struct {
	Grid histogram.Grid `cbor:"grid,omitzero"`
	// Recent counts the baseline's recent requests above each edge, out of RecentTotal.
	Recent      histogram.GridValues `cbor:"recent,omitzero"`
	RecentTotal float64              `cbor:"recentTotal,omitzero"`
	// Pooled holds the shares above each edge, weighted like the tally of the same view.
	Pooled [views]sides[histogram.GridValues] `cbor:"pooled,omitzero"`
	// ByMean is set while the buckets are too coarse around the quantile, so that Main compares means.
	ByMean bool `cbor:"byMean,omitzero"`
	// Spread is the standard error that instances add to the log of the ratio.
	Spread float64 `cbor:"spread,omitzero"`
	// Offsets follows the mean latency of each of the baseline's instances.
	Offsets variance.Offsets `cbor:"offsets,omitzero"`
	// Slow counts the baseline's instances that are left out.
	Slow int32   `cbor:"slow,omitzero"`
	Gap  edgeGap `cbor:"gap,omitzero"`
	// CanaryInstances counts those that last had requests.
	CanaryInstances float64 `cbor:"canaryInstances,omitzero"`
}

func (m *latency) stored() storedMetric {
	return storedMetric{Common: &m.metricState, Latency: &m.latencyState}
}

func (m *latency) recent() histogram.Curve { return m.curveOf(&m.Recent, m.RecentTotal) }

func (m *latency) curveOf(above *histogram.GridValues, total float64) histogram.Curve {
	edges := m.Grid.InUse()
	return histogram.Curve{Edges: edges, Above: above[:len(edges)], Total: total}
}

func (m *latency) observe(s Samples, l *look) {
	if l.Warming || l.Mode == Before {
		s.Canary = nil
	}
	if l.Mode == Watch {
		s.Baseline = nil
	}
	baseline, canary := &m.now.Baseline, &m.now.Canary
	loadHistogram(baseline, s.Bounds, s.Baseline)
	loadHistogram(canary, s.Bounds, s.Canary)
	m.leaveOutSlow(s.Bounds)
	m.followLoad(l)
	for v := range views {
		if m.Tallies[v].Looks == 0 {
			m.Pooled[v].Baseline, m.Pooled[v].Canary = histogram.GridValues{}, histogram.GridValues{}
		}
	}
	if baseline.Total+canary.Total == 0 {
		return
	}
	m.fitGrid()
	baseline.SharesAt(&baseline.Shares, m.Grid.InUse())
	canary.SharesAt(&canary.Shares, m.Grid.InUse())
	if baseline.Total > 0 {
		m.followBaseline()
	}
	if canary.Total > 0 && m.Limit != nil {
		m.checkLimit()
	}
	switch {
	case l.Mode == Matched || m.RecentTotal == 0:
		if canary.Total > 0 && (l.Mode == Matched || l.Mode == Watch) {
			m.pool(estimate{}, estimate{value: canary.Sum / canary.Total, samples: canary.Total}, l)
		}
	case m.loadShifting(l):
	case baseline.Total > 0 || l.Mode == Watch:
		m.compareBody(l)
		if m.hasTail() {
			m.compareTail(l)
		}
	}
}

func loadHistogram(h *histogram.Histogram, bounds []float64, samples []Sample) {
	h.Samples = h.Samples[:0]
	for _, s := range samples {
		if len(s.Counts) > 0 {
			h.Samples = append(h.Samples, histogram.Sample{Instance: s.Instance, Counts: s.Counts, Sum: s.Sum})
		}
	}
	h.Load(bounds)
}

// fitGrid adapts the grid to the interval's bounds, and moves what is pooled to its new edges.
func (m *latency) fitGrid() {
	quantile := m.recent().Quantile(m.Quantile)
	if m.RecentTotal == 0 {
		quantile = 0
		if m.now.Baseline.Total > 0 {
			quantile = m.now.Baseline.Quantile(m.Quantile)
		} else if m.Grid.Anchor == 0 {
			quantile = m.now.Canary.Quantile(m.Quantile)
		}
	}
	next := m.Grid.Fitted(m.now.Baseline.Edges, quantile)
	if next.Edges != m.Grid.Edges {
		move := func(values *histogram.GridValues, total float64) {
			shares := &m.now.Canary.Shares
			m.curveOf(values, total).SharesAt(shares, append(m.now.Baseline.Shares[:0], next.InUse()...))
			floats.ScaleTo(values[:], total, shares[:])
		}
		move(&m.Recent, m.RecentTotal)
		for v := range views {
			move(&m.Pooled[v].Baseline, m.Tallies[v].Weight)
			move(&m.Pooled[v].Canary, m.Tallies[v].Weight)
		}
	}
	m.Grid = next
}

// followBaseline adds the interval to the baseline's recent distribution and mean.
func (m *latency) followBaseline() {
	now := &m.now.Baseline
	memory := variance.LevelMemory
	if m.Usual.Num == arith.MinCount {
		memory = 0
	}
	for i := range m.Grid.InUse() {
		shift := math.Abs(now.Shares[i] - m.recent().Share(i))
		// A fifth of the requests, and five standard errors at the least, is a new distribution and no drift.
		if shift > 0.2 && shift > 2.5*math.Sqrt(1/now.Total+1/m.RecentTotal) {
			memory = 0
		}
	}
	floats.Scale(memory, m.Recent[:])
	floats.AddScaled(m.Recent[:], now.Total, now.Shares[:])
	m.RecentTotal = memory*m.RecentTotal + now.Total

	now.MeanUpTo(m.ceiling(), &m.baseline)
	usual := max(arith.MinValue, m.Usual.Mean(), m.baseline.Mean())
	m.Usual.Add(m.baseline.Sum, m.baseline.Num, arith.Square(usual*openVariation), usual*m.relativeTolerance())
}

// ceiling is the cut for stalls in the means that are compared.
func (m *latency) ceiling() float64 {
	if m.loadMatters() {
		return m.wideCeiling()
	}
	return m.stallsFrom()
}

// stallsFrom is the latency above which requests are left out of a mean. It is well above nine in ten of them:
// cutting lower would hide a slowdown, and higher would let stalls in.
func (m *latency) stallsFrom() float64 {
	recent := m.recent()
	if recent.Bucket(0.9) == len(recent.Edges) {
		return arith.MaxValue
	}
	return max(2.2*recent.Quantile(0.5), 1.5*recent.Quantile(0.9))
}

// relativeTolerance is the tolerance as a fraction of the baseline's quantile.
func (m *latency) relativeTolerance() float64 {
	value := m.recent().Quantile(m.Quantile)
	if mean := m.Usual.Mean(); mean > 0 && (m.ByMean && !m.hasTail() || mean > value) {
		value = mean
	}
	if value <= 0 {
		return max(m.Tolerance.Relative, 0.01)
	}
	return min(1e6, max(1e-9, m.margin(value)/value))
}

// watchTolerance is the fraction by which latency may exceed the baseline's last when there is no control.
func (m *latency) watchTolerance() float64 {
	tolerance, usual := m.relativeTolerance(), max(arith.MinValue, m.Usual.Mean())
	margin := tolerance*m.Usual.WatchMargin(arith.Square(usual*openVariation), usual*tolerance) + 2*m.Spread
	return (1+margin)*(1+m.loadAllowance()) - 1
}

// pool records the interval for display. The estimates are of the mean.
func (m *latency) pool(baseline, canary estimate, l *look) {
	weight := weigh(baseline.samples, canary.samples)
	for v := range views {
		if !v.covers(l) {
			continue
		}
		floats.AddScaled(m.Pooled[v].Canary[:], weight, m.now.Canary.Shares[:])
		if l.Mode == Watch {
			floats.AddScaled(m.Pooled[v].Baseline[:], arith.Ratio(weight, m.RecentTotal), m.Recent[:])
		} else if baseline.samples > 0 {
			floats.AddScaled(m.Pooled[v].Baseline[:], weight, m.now.Baseline.Shares[:])
		}
	}
	m.record(baseline, canary, l)
}
