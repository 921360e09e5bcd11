package judge

import (
	"math"

	"github.com/gavel-judge/gavel/stats"
)

// compareTail asks whether more requests lie beyond the quantile than the tolerance has room for.
// Where the next edge is close above the quantile, crossing it shows no harm but still forbids a pass.
func (m *latency) compareTail(l *look) {
	recent, tolerance := m.recent(), m.relativeTolerance()
	near := recent.bucket(m.Quantile)
	if m.TailSeen = near < len(recent.edges) || m.Usual.Sum > 0; near == len(recent.edges) {
		m.compareSums(l)
		return
	}
	quantile, allowed := recent.quantile(m.Quantile), 1-m.Quantile
	// room is the share of requests that can move far out before the quantile grows by a fraction.
	room := func(fraction float64) float64 {
		return max(allowed/20, allowed-recent.shareAbove(quantile*(1+fraction)))
	}
	// crossing is the share that passes edge i when every request slows by a fraction.
	crossing := func(i int, fraction float64) float64 {
		return recent.shareAbove(recent.edges[i]/(1+fraction)) - recent.share(i)
	}
	if l.Mode == Watch {
		tolerance = m.watchTolerance()
	}
	far := near
	for far < len(recent.edges)-1 && recent.edges[far] < quantile*(1+tolerance) {
		far++
	}
	margin := max(room(tolerance), crossing(far, tolerance))
	read, ok := m.readTail(far, margin, l)
	switch {
	case !ok:
	case l.Mode == Watch:
		margin += 2 * math.Sqrt(bernoulli(read.counts.Centre)/m.RecentTotal)
		m.Tail.Watch.observe(&read, claim{null: margin, beyond: margin, tolerance: margin}, m.watchOdds(), &m.table)
	default:
		half := max(room(tolerance/2), crossing(far, tolerance/2))
		m.Tail.Harm.observe(&read, claim{null: half, beyond: margin, tolerance: margin}, m.harmOdds, &m.table)
		margin = max(room(tolerance), min(allowed, crossing(near, tolerance)))
		if near != far {
			read, _ = m.readTail(near, margin, l)
		}
		dispersion := m.Tail.Instances.dispersion()
		read.counts.Y.Events = m.baseline.calm(dispersion) / dispersion
		m.Tail.prove(&read, margin, 2*margin, m.metric, l)
		m.Tail.Instances.observe(&m.baseline, &m.canary, countNoise(&m.baseline, &m.canary, margin/4))
	}
}

// tailVariation is the standard deviation of one request's latency over the mean, as assumed with stalls left in.
const tailVariation = 1.5

// compareSums serves a quantile above every edge, where only the sum can show stalls. Stalls move
// the mean less than they move the quantile, so a pass needs the mean within half the tolerance.
func (m *latency) compareSums(l *look) {
	baseline, canary := &m.now.baseline, &m.now.canary
	if !l.controlled() || baseline.sum < leastValue || canary.total == 0 {
		return
	}
	tolerance := m.relativeTolerance()
	variance := square(tailVariation)*(1/baseline.total+1/canary.total) + m.Main.Instances.swings(m.assumedSpread)*m.concentration(l)
	read := normalReading(min(1e9, canary.sum/canary.total/(baseline.sum/baseline.total)-1), variance)
	read.spread = m.Spread
	m.Tail.Harm.observe(&read, claim{null: tolerance / 2, beyond: tolerance, tolerance: tolerance}, m.harmOdds, &m.table)
	m.Tail.prove(&read, tolerance/2, tolerance, m.metric, l)
}

func (m *latency) readTail(edge int, margin float64, l *look) (reading, bool) {
	recent := m.recent()
	m.now.baseline.slowerThan(recent.edges[edge], &m.baseline)
	m.now.canary.slowerThan(recent.edges[edge], &m.canary)
	if m.canary.num == 0 || !l.controlled() && l.Mode != Watch {
		return reading{}, false
	}
	usual := stats.Count{Events: recent.share(edge)*m.RecentTotal + 0.5, Total: m.RecentTotal + 1}.Rate()
	read := countReading(m.canary.count(), m.baseline.count(), usual, margin, m.Tail.Instances.dispersion())
	read.lone = m.canary.lone(usual)
	return read, true
}
