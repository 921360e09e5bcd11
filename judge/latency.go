package judge

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// latency measures a quantile of a histogram. Main asks whether the requests around the quantile have
// become slower, and for a high quantile Tail asks whether more requests lie far beyond it.
type latency struct {
	*metric
	latencyState
	now struct{ baseline, canary histogram }
}

type latencyState struct {
	Ladder ladder
	// Recent counts the baseline's recent requests above each edge, out of RecentTotal.
	Recent      rungValues
	RecentTotal float64
	// Pooled holds the shares above each edge, weighted like the tally of the same view.
	Pooled [views]struct{ Baseline, Canary rungValues }
	// ByMean is set while the buckets are too coarse around the quantile, so that Main compares means.
	ByMean bool
	// Spread is the standard error that instances add to the log of the ratio.
	Spread float64
}

func (m *latency) state() any { return &m.latencyState }

func (m *latency) recent() curve { return m.curveOf(&m.Recent, m.RecentTotal) }

func (m *latency) curveOf(above *rungValues, total float64) curve {
	edges := m.Ladder.edges()
	return curve{edges, above[:len(edges)], total}
}

func (m *latency) observe(s Samples, l *look) {
	for v := range views {
		if m.Tallies[v].Looks == 0 {
			m.Pooled[v].Baseline, m.Pooled[v].Canary = rungValues{}, rungValues{}
		}
	}
	if l.Warming || l.Mode == Before {
		s.Canary = nil
	}
	if l.Mode == Watch {
		s.Baseline = nil
	}
	baseline, canary := &m.now.baseline, &m.now.canary
	baseline.load(s.Bounds, s.Baseline)
	canary.load(s.Bounds, s.Canary)
	if baseline.total+canary.total == 0 {
		return
	}
	m.fitLadder()
	baseline.sharesAt(&baseline.shares, m.Ladder.edges())
	canary.sharesAt(&canary.shares, m.Ladder.edges())
	if baseline.total > 0 {
		m.followBaseline()
	}
	if canary.total > 0 && m.Limit != nil {
		m.checkLimit()
	}
	switch {
	case l.Mode == Matched || m.RecentTotal == 0:
		if canary.total > 0 && (l.Mode == Matched || l.Mode == Watch) {
			m.pool(estimate{}, estimate{value: canary.sum / canary.total, samples: canary.total}, l)
		}
	case baseline.total > 0 || l.Mode == Watch:
		m.compareBody(l)
		if m.hasTail() {
			m.compareTail(l)
		}
	}
}

// fitLadder adapts the ladder to the interval's bounds, and moves what is pooled to its new edges.
func (m *latency) fitLadder() {
	quantile := m.recent().quantile(m.Quantile)
	if m.RecentTotal == 0 {
		quantile = 0
		if m.now.baseline.total > 0 {
			quantile = m.now.baseline.quantile(m.Quantile)
		} else if m.Ladder.Anchor == 0 {
			quantile = m.now.canary.quantile(m.Quantile)
		}
	}
	next := m.Ladder.fitted(m.now.baseline.edges, quantile)
	if next.Edges != m.Ladder.Edges {
		move := func(values *rungValues, total float64) {
			shares := &m.now.canary.shares
			m.curveOf(values, total).sharesAt(shares, append(m.now.baseline.shares[:0], next.edges()...))
			floats.ScaleTo(values[:], total, shares[:])
		}
		move(&m.Recent, m.RecentTotal)
		for v := range views {
			move(&m.Pooled[v].Baseline, m.Tallies[v].Weight)
			move(&m.Pooled[v].Canary, m.Tallies[v].Weight)
		}
	}
	m.Ladder = next
}

// followBaseline adds the interval to the baseline's recent distribution and mean.
func (m *latency) followBaseline() {
	now := &m.now.baseline
	memory := levelMemory
	if m.Usual.Num == leastCount {
		memory = 0
	}
	for i := range m.Ladder.edges() {
		shift := math.Abs(now.shares[i] - m.recent().share(i))
		if shift > 0.2 && shift > 2.5*math.Sqrt(1/now.total+1/m.RecentTotal) {
			memory = 0
		}
	}
	floats.Scale(memory, m.Recent[:])
	floats.AddScaled(m.Recent[:], now.total, now.shares[:])
	m.RecentTotal = memory*m.RecentTotal + now.total

	now.meanUpTo(m.stallsFrom(), &m.baseline)
	usual := max(leastValue, m.Usual.mean(), m.baseline.mean())
	m.Usual.add(m.baseline.sum, m.baseline.num, square(usual*openVariation), usual*m.relativeTolerance())
}

// stallsFrom is the latency above which requests are left out of a mean.
func (m *latency) stallsFrom() float64 {
	recent := m.recent()
	if recent.bucket(0.9) == len(recent.edges) {
		return mostValue
	}
	return max(2.2*recent.quantile(0.5), 1.5*recent.quantile(0.9))
}

// relativeTolerance is the tolerance as a fraction of the baseline's quantile.
func (m *latency) relativeTolerance() float64 {
	value := m.recent().quantile(m.Quantile)
	if mean := m.Usual.mean(); mean > 0 && (m.ByMean && !m.hasTail() || mean > value) {
		value = mean
	}
	if value <= 0 {
		return max(m.Tolerance.Relative, 0.01)
	}
	return min(1e6, max(1e-9, m.margin(value)/value))
}

// watchTolerance is the fraction by which latency may exceed the baseline's last when there is no control.
func (m *latency) watchTolerance() float64 {
	tolerance, usual := m.relativeTolerance(), max(leastValue, m.Usual.mean())
	return tolerance*m.Usual.watchMargin(square(usual*openVariation), usual*tolerance) + 2*m.Spread
}

// pool records the interval for display. The estimates are of the mean.
func (m *latency) pool(baseline, canary estimate, l *look) {
	weight := weigh(baseline.samples, canary.samples)
	for v := range views {
		if !v.covers(l) {
			continue
		}
		floats.AddScaled(m.Pooled[v].Canary[:], weight, m.now.canary.shares[:])
		if l.Mode == Watch {
			floats.AddScaled(m.Pooled[v].Baseline[:], ratio(weight, m.RecentTotal), m.Recent[:])
		} else if baseline.samples > 0 {
			floats.AddScaled(m.Pooled[v].Baseline[:], weight, m.now.baseline.shares[:])
		}
	}
	m.record(baseline, canary, l)
}
