package judge

import (
	"fmt"
	"math"
	"slices"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/histogram"
	"github.com/gavel-judge/gavel/judge/internal/variance"
	"github.com/gavel-judge/gavel/stats"
)

const (
	// slowSpreads is how many of the assumed spreads make an instance slow, however small the tolerance.
	slowSpreads = 4
	// slowNodeRisk is the chance from which all of the canary's slow instances may be on slow nodes.
	slowNodeRisk = 0.01
	// mildTolerances bounds a slowdown that may be put down to load without the baseline showing any.
	mildTolerances = 2.5
	// wideStalls raises the cut for stalls, so that it leaves an instance whole that is slow or busy.
	wideStalls = 2
)

// leaveOutSlow takes the baseline's slow instances out of the interval, so that they excuse no slow canary.
func (m *latency) leaveOutSlow(bounds []float64) {
	baseline := &m.now.Baseline
	baseline.MeanUpTo(m.wideCeiling(), &m.baseline)
	if baseline.Total == 0 {
		return
	}
	m.Offsets.Observe(&m.baseline)
	slow := m.slow()
	if count := int32(slow.Count); count != m.Slow {
		// The others' spread was measured around a mean that held the slow ones.
		m.Slow = count
		m.Main.Instances.ForgetBaseline()
	}
	isSlow := func(s histogram.Sample) bool { return slow.Has(s.Instance) }
	if slow.Count > 0 && slow.Count < len(baseline.Samples) {
		baseline.Samples = slices.DeleteFunc(baseline.Samples, isSlow)
		baseline.Load(bounds)
		baseline.MeanUpTo(m.wideCeiling(), &m.baseline)
	}
}

func (m *latency) slow() variance.Outliers {
	return m.Offsets.Above(max(math.Log1p(m.relativeTolerance()/2), slowSpreads*m.assumedSpread))
}

func (m *latency) wideCeiling() float64 {
	if m.RecentTotal == 0 {
		return arith.MaxValue
	}
	return wideStalls * m.stallsFrom()
}

// followLoad needs the baseline's means from leaveOutSlow.
func (m *latency) followLoad(l *look) {
	m.now.Canary.MeanUpTo(m.wideCeiling(), &m.canary)
	baseline, canary := m.now.Baseline.Total, m.now.Canary.Total
	if all := baseline + canary; l.partial() && l.splitDispersion > 0 && m.Slow == 0 && nearWeight(canary, all, l.weight) {
		// On a steep curve, the noise in a small count would pass for a difference in load.
		baseline, canary = (1-l.weight)*all, l.weight*all
	}
	side := func(p *variance.Parts, requests float64) bias.Side {
		return sideOf(p, openVariation, requests/max(1, p.Instances()))
	}
	if instances := m.canary.Instances(); instances > 0 {
		m.CanaryInstances = instances
	}
	m.meanRatio = arith.Ratio(m.canary.Mean(), m.baseline.Mean())
	m.observeLoad(side(&m.baseline, baseline), side(&m.canary, canary), bias.Queueing, l)
}

// nearWeight says that chance explains the canary's share of an interval's requests.
func nearWeight(canary, all, weight float64) bool {
	low, high := stats.Count{Events: canary, Total: all}.Wilson(riseZ)
	return arith.Within(weight, low, high)
}

// explainedByPods says that the canary is slower, but hardly more so than some of the baseline's own instances.
func (m *latency) explainedByPods() bool {
	slow, tolerance := m.slow(), math.Log1p(m.relativeTolerance())
	seen := m.Load.Difference()
	slower := seen.Value - m.forHarm().effect
	if slow.Count == 0 || !arith.Within(slower, tolerance/2, slow.Most+tolerance+loadSpreads*math.Sqrt(seen.Variance)) {
		return false
	}
	needed := max(1, math.Round(m.CanaryInstances*min(1, slower/slow.Most)))
	return math.Pow(float64(slow.Count)/float64(slow.Of), needed) > slowNodeRisk
}

// explainedByStrain says that a slowdown has come with a far higher load, whose effect the baseline has not shown.
// It is mild, or it mirrors how much faster the canary was while it was the less busy one.
func (m *latency) explainedByStrain() bool {
	tolerance := math.Log1p(m.relativeTolerance())
	return !m.loadMatters() && m.Load.Strain() > tolerance/4 &&
		arith.Within(m.Load.Difference().Value, tolerance/2, mildTolerances*tolerance+m.Load.Idler())
}

// explainedByLoad says that the baseline's jumps do not rule out that it would be as slow at the canary's load.
func (m *latency) explainedByLoad() bool {
	seen := m.Load.Difference()
	slower := seen.Value - loadSpreads*math.Sqrt(seen.Variance) - m.Load.Possible
	return m.Load.Possible > 0 && slower < math.Log1p(m.relativeTolerance()/2)
}

// allowance is the fraction by which load or a slow node may make the canary slower.
func (m *latency) allowance() float64 {
	if m.explainedByPods() {
		return m.loadAllowance() + math.Expm1(m.slow().Most)
	}
	return m.loadAllowance()
}

func (m *latency) podsClause() string {
	slow := m.slow()
	return fmt.Sprintf("; that leaves out %d of the baseline's %d instances, slower by up to %s, so a slow node could "+
		"make the difference; run more canary instances, on other nodes",
		slow.Count, slow.Of, amount.Percent(roundShare(math.Expm1(slow.Most))))
}
