package judge

import (
	"sort"

	"github.com/gavel-judge/gavel/stats"
)

// limitBucket is the index of the first edge that is not below the limit. It forgives the rounding in a change of unit.
func (m *latency) limitBucket(c curve) int { return sort.SearchFloat64s(c.edges, *m.Limit*(1-1e-9)) }

// hidesLimit says whether the limit, the quantile and nearly all requests share a bucket, so that only the mean can tell.
func (m *latency) hidesLimit(c curve) bool {
	i := m.limitBucket(c)
	return c.bucket(m.Quantile) == i && c.bucket(0.1) == i
}

// checkLimit counts the requests above the first edge that is not below the limit: only those are known to break it.
func (m *latency) checkLimit() {
	canary := &m.now.canary
	i := m.limitBucket(canary.curve)
	if m.hidesLimit(canary.curve) {
		most := mostValue
		if i < len(canary.edges) {
			most = canary.edges[i]
		}
		canary.meanUpTo(most, &m.canary)
		if excess := m.canary.mean() / *m.Limit - 1; excess > 0 || i == len(canary.edges) {
			read := normalReading(excess, square(openVariation)/canary.total)
			m.OverLimit.observe(&read, claim{tolerance: 0.1}, m.harmOdds, &m.table)
			return
		}
	}
	allowed := 1 - m.Quantile
	unit := min(allowed, m.Quantile) / 4
	slow := stats.Count{Total: canary.total}
	if i < len(canary.edges) {
		slow.Events = canary.above[i]
	}
	read := countReading(slow, stats.Count{}, allowed, unit, max(m.Main.Instances.dispersion(), m.Tail.Instances.dispersion()))
	m.OverLimit.observe(&read, claim{tolerance: unit}, m.harmOdds, &m.table)
}

// limitInDoubt says whether the quantile seems to lie beyond the limit, inside the limit's own bucket.
func (m *latency) limitInDoubt(over view) bool {
	t := &m.Tallies[over]
	c := m.curveOf(&m.Pooled[over].Canary, t.Weight)
	if t.Looks == 0 || m.hidesLimit(c) && t.Canary.Sum > 0 && t.Canary.Sum/t.Weight < *m.Limit {
		return false
	}
	return c.quantile(m.Quantile) > *m.Limit || c.bucket(m.Quantile) == len(c.edges)
}
