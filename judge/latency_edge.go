package judge

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/histogram"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
)

// The share above an edge stands for the quantile only if latencies are spread smoothly around it. Requests of nearly
// constant latency cross it all at once, or not at all. The mean does not depend on where the edges are, so a verdict
// needs it to agree.

const (
	// gapMemory keeps about 20 intervals, which is a step or two.
	gapMemory = 0.95
	// gapNoise is the part of a share's sampling variance that the mean of the same requests does not have in common.
	gapNoise = 0.5
	// So many standard errors of the gap, and of one interval's own, are put down to chance.
	gapZ, ownGapZ = 1.5, 3
	// maxSkew is the most that the mean may exceed the quantile by, and still show its rise. Beyond it, as with cache
	// hits and misses, the mean is made by other requests.
	maxSkew    = 1.5
	edgeClause = "; the mean and the share above a bucket's edge tell of different changes; finer buckets would settle it"
)

// edgeGap is how much more the mean says that the canary has slowed than the edge does, in log latency.
type edgeGap struct {
	Sum       float64 `cbor:"sum,omitzero"`
	Precision float64 `cbor:"precision,omitzero"`
}

// beyond is the gap, less so many standard errors.
func (g *edgeGap) beyond(z float64) float64 {
	if g.Precision == 0 {
		return 0
	}
	gap := g.Sum / g.Precision
	return math.Copysign(max(0, math.Abs(gap)-z/math.Sqrt(g.Precision)), gap)
}

// agreeWithMean moves the readings for harm and for safety to what the mean shows, where that is less decisive.
func (m *latency) agreeWithMean(harm, safety *sequential.Reading, scale shift) {
	if m.hasTail() || m.meanRatio == 0 {
		m.Gap = edgeGap{}
		return
	}
	unit, share := scale.density(), histogram.TailOf(scale.z)
	byMean := histogram.TailOf(scale.after(m.meanRatio-1).z) - share
	precision := unit * unit / (gapNoise * arith.Bernoulli(share)) * weigh(m.baseline.Num, m.canary.Num)
	now := edgeGap{precision * (byMean - harm.Difference) / unit, precision}
	m.Gap = edgeGap{gapMemory*m.Gap.Sum + now.Sum, gapMemory*m.Gap.Precision + now.Precision}
	// The interval's own gap counts too, since a drift takes such requests across the edge and back.
	lasting, own := m.Gap.beyond(gapZ), now.beyond(ownGapZ)
	safety.Move(unit * max(0, lasting, own))
	if m.Usual.Mean() < maxSkew*m.recent().Quantile(m.Quantile) {
		harm.Move(unit * min(0, lasting, own))
	}
}

// edgeMisleads says that the gap is large enough to be what keeps the metric undecided.
func (m *latency) edgeMisleads() bool {
	return !m.ByMean && math.Abs(m.Gap.beyond(gapZ)) > math.Log1p(m.relativeTolerance())/2
}
