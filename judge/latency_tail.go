package judge

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
	"github.com/gavel-judge/gavel/judge/internal/variance"
	"github.com/gavel-judge/gavel/stats"
)

// compareTail asks whether more requests lie beyond the quantile than the tolerance has room for.
// Where the next edge is close above the quantile, crossing it shows no harm but still forbids a pass.
func (m *latency) compareTail(l *look) {
	recent, tolerance := m.recent(), m.relativeTolerance()
	near := recent.Bucket(m.Quantile)
	if m.TailSeen = near < len(recent.Edges) || m.Usual.Sum > 0; near == len(recent.Edges) {
		m.compareSums(l)
		return
	}
	quantile, allowed := recent.Quantile(m.Quantile), 1-m.Quantile
	// room is the share of requests that can move far out before the quantile grows by a fraction.
	// Its floor leaves a margin that a test can resolve.
	room := func(fraction float64) float64 {
		return max(allowed/20, allowed-recent.ShareAbove(quantile*(1+fraction)))
	}
	// crossing is the share that passes edge i when every request slows by a fraction.
	crossing := func(i int, fraction float64) float64 {
		return recent.ShareAbove(recent.Edges[i]/(1+fraction)) - recent.Share(i)
	}
	// Load lengthens the tail more than the mean, so its test for harm allows for more.
	safe, busier := tolerance, m.forHarm().factor()
	if tolerance += 2 * tailLoad * m.loadAllowance(); l.Mode == Watch {
		tolerance = m.watchTolerance()
	}
	far := near
	for far < len(recent.Edges)-1 && recent.Edges[far] < quantile*(1+tolerance) {
		far++
	}
	margin := max(room(tolerance), crossing(far, tolerance))
	read, ok := m.readTail(far, margin, l)
	switch {
	case !ok:
	case l.Mode == Watch:
		margin += 2 * math.Sqrt(arith.Bernoulli(read.Counts.Centre)/m.RecentTotal)
		m.testWatch(&m.Tail, &read, hypothesis{Null: margin, Beyond: margin, Tolerance: margin})
	default:
		half := max(room(tolerance/2), crossing(far, tolerance/2))
		m.testHarm(&m.Tail, &read, hypothesis{Null: half, Beyond: margin, Tolerance: margin}, l)
		byLoad := crossing(near, busier-1)
		margin = byLoad + max(room(safe), min(allowed+byLoad, crossing(near, (1+safe)*busier-1)-byLoad))
		if near != far {
			read, _ = m.readTail(near, margin, l)
		}
		dispersion := m.Tail.Instances.Dispersion()
		read.Counts.Y.Events = m.baseline.Calm(dispersion) / dispersion
		m.testSafety(&m.Tail, &read, margin, 2*margin, l)
		m.Tail.Instances.Observe(&m.baseline, &m.canary, variance.CountNoise(&m.baseline, &m.canary, margin/4))
	}
}

// tailLoad is how many times the effect of load on the mean is allowed for in the tail.
const tailLoad = 1.5

// tailVariation is the coefficient of variation of latency that is assumed with stalls left in:
// a lognormal's with a σ of 1.1. More would be safer and slower.
const tailVariation = 1.5

// compareSums serves a quantile above every edge, where only the sum can show stalls. Stalls move
// the mean less than they move the quantile, so a pass needs the mean within half the tolerance.
func (m *latency) compareSums(l *look) {
	baseline, canary := &m.now.Baseline, &m.now.Canary
	if !l.controlled() || baseline.Sum < arith.MinValue || canary.Total == 0 {
		return
	}
	tolerance := m.relativeTolerance()
	sampling := arith.Square(tailVariation) * (1/baseline.Total + 1/canary.Total)
	total := sampling + m.swings()*m.concentration(l)
	read := sequential.NormalReading(min(1e9, canary.Sum/canary.Total/(baseline.Sum/baseline.Total)-1), total)
	read.Spread, read.PerValue = m.Spread, arith.Square(tailVariation)
	read = m.forHarm().ratio(read)
	m.testHarm(&m.Tail, &read, hypothesis{Null: tolerance / 2, Beyond: tolerance, Tolerance: tolerance}, l)
	m.testSafety(&m.Tail, &read, tolerance/2, tolerance, l)
}

func (m *latency) readTail(edge int, margin float64, l *look) (sequential.Reading, bool) {
	recent := m.recent()
	m.now.Baseline.SlowerThan(recent.Edges[edge], &m.baseline)
	m.now.Canary.SlowerThan(recent.Edges[edge], &m.canary)
	if m.canary.Num == 0 || !l.controlled() && l.Mode != Watch {
		return sequential.Reading{}, false
	}
	usual := stats.Count{Events: recent.Share(edge)*m.RecentTotal + 0.5, Total: m.RecentTotal + 1}.Rate()
	read := sequential.CountReading(m.canary.Count(), m.baseline.Count(), usual, margin, m.Tail.Instances.Dispersion())
	read.Lone = m.canary.Lone(usual)
	return read, true
}
