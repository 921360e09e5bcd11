package judge

import (
	"time"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
	"github.com/gavel-judge/gavel/judge/internal/variance"
)

// measure turns one kind of metric's samples into readings, and its tallies into figures.
type measure interface {
	observe(s Samples, l *look)
	figures(over view) figures
	// stored points to what a checkpoint must hold.
	stored() storedMetric
}

// metric is one comparison, with its evidence.
type metric struct {
	Metric
	metricState
	measure  measure
	segments *segments
	// The thresholds are the wealth at which a test rejects: 1 over its error rate.
	harmThreshold, safetyThreshold float64
	assumedSpread                  float64
	// callersRisk is the chance from which sticky callers explain harm: half the false rollbacks.
	callersRisk float64

	// straddles says that the interval's reading holds labels that have waited since before the step.
	straddles        bool
	scratch          sequential.Scratch
	baseline, canary variance.Parts
	pools            sides[pool]
}

type metricState struct {
	// Main is the comparison that every kind has. A high quantile also has Tail.
	Main      comparison          `cbor:"main,omitzero"`
	Tail      comparison          `cbor:"tail,omitzero"`
	OverLimit sequential.HarmTest `cbor:"overLimit,omitzero"`
	// Usual is the baseline's recent value.
	Usual   variance.Level `cbor:"usual,omitzero"`
	Load    bias.Load      `cbor:"load,omitzero"`
	Tallies [views]tally   `cbor:"tallies,omitzero"`
	// BaselineSeen and CanarySeen count this step's samples, used or not.
	BaselineSeen float64 `cbor:"baselineSeen,omitzero"`
	CanarySeen   float64 `cbor:"canarySeen,omitzero"`
	// Silent counts the intervals since the canary last had samples.
	Silent uint32 `cbor:"silent,omitzero"`
	// Age is how long the step's traffic has stood, for a metric with a Lag.
	// Early says that its last interval was left out.
	Age   time.Duration `cbor:"age,omitzero"`
	Early bool          `cbor:"early,omitzero"`
	// Arrivals serves a metric of labels that has no Lag, and Callers a required segment.
	Arrivals bias.Arrivals `cbor:"arrivals,omitzero"`
	Callers  bias.Callers  `cbor:"callers,omitzero"`
	// TailSeen is set while a high quantile has an edge above it, or a sum. Otherwise Main is all there is to go by.
	TailSeen bool `cbor:"tailSeen,omitzero"`
}

func newMetric(of Metric, c Config, deciding float64) *metric {
	m := &metric{
		Metric:          of,
		harmThreshold:   deciding / c.FalseRollbackRate,
		safetyThreshold: 1 / c.FalsePromotionRate,
		assumedSpread:   c.InstanceSpread,
		callersRisk:     c.FalseRollbackRate / 2,
	}
	if m.Better == "" {
		m.Better = Lower
	}
	// A metric's tests for harm share its part of the false rollbacks, by Bonferroni's correction.
	tests := 1.0
	if of.Limit != nil {
		limit := *of.Limit
		m.Limit = &limit
		tests++
	}
	if m.hasTail() {
		tests++
	}
	if m.Segments != nil {
		m.segments = newSegments(m, c)
		tests += m.segments.tests()
	}
	if m.Kind == ErrorRate {
		tests /= 1 - unattributedShare
	}
	m.harmThreshold *= tests
	m.segments.followThresholds()
	switch m.Kind {
	case ErrorRate, Ratio:
		m.measure = &rate{metric: m}
	case Latency:
		m.measure = &latency{metric: m}
	case Mean, Gauge:
		m.measure = &mean{metric: m}
	case Drift:
		m.measure = &drift{metric: m}
	}
	return m
}

// hasTail starts at p90, from where a few stalls can move the quantile and leave the other requests as they were.
func (m *metric) hasTail() bool { return m.Kind == Latency && m.Quantile >= 0.9 }

func (m *metric) observe(s Samples, l *look) {
	if l.Fresh {
		m.Main.beginStep(l)
		if m.hasTail() {
			m.Tail.beginStep(l)
		}
		m.OverLimit.InStep = false
		m.Tallies[thisStep], m.BaselineSeen, m.CanarySeen = tally{}, 0, 0
	}
	if l.reweighted {
		m.Load.Shift()
	}
	if l.returned {
		// Whatever alarmed the watch may have hit the baseline too.
		m.Usual.Forget()
	}
	if m.Main.streak()+m.Tail.streak()+m.OverLimit.Streak.Sum == 0 {
		m.Tallies[lately] = tally{}
	}
	m.BaselineSeen += m.Kind.Size(s.Baseline...)
	m.Silent++
	if size := m.Kind.Size(s.Canary...); size > 0 {
		m.CanarySeen, m.Silent = m.CanarySeen+size, 0
	}
	m.baseline.Reset()
	m.canary.Reset()
	m.measure.observe(s, l)
	if l.partial() && !m.leftOut() && (!l.Warming || m.Kind != Latency && m.Kind != Gauge) {
		evenness := 4 * arith.Bernoulli(l.weight)
		m.Main.Exposure, m.Tail.Exposure = m.Main.Exposure+evenness, m.Tail.Exposure+evenness
	}
	m.excuse(&m.Main, l)
	m.excuse(&m.Tail, l)
	m.weighCallers(l)
}

// sign turns the metric's own values into ones where more is worse, and back.
func (m *metric) sign() float64 {
	if m.Better == Higher {
		return -1
	}
	return 1
}

// margin is the tolerance in the metric's own unit, at a value of the baseline.
func (m *metric) margin(baseline float64) float64 {
	return max(m.Tolerance.Absolute, m.Tolerance.Relative*max(baseline, -baseline), arith.MinValue)
}

// watchThreshold is the wealth at which the watch returns to a control. That costs only time, so it takes
// four times the error rate of a rollback, up to 5%.
func (m *metric) watchThreshold() float64 { return max(20, m.harmThreshold/4) }
