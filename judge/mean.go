package judge

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
	"github.com/gavel-judge/gavel/judge/internal/variance"
)

const (
	// gaugePersistence is how much more a gauge's swing weighs than if each interval drew it anew:
	// (1+ρ)/(1−ρ), at an assumed autocorrelation ρ of 0.6.
	gaugePersistence = 4
	// minFreedom is the degrees of freedom that a variance needs before anything is bet on it.
	// Up to 2, Student's t has no finite variance.
	minFreedom = 2.5
	// stepFreedom is what one step between intervals is worth: about two thirds, since neighbours share an interval.
	stepFreedom = 0.67
	// doubtFreedom is the degrees of freedom at which doubt doubles a variance. More is safer, and slower at the start.
	doubtFreedom = 6
)

// mean measures a Mean or a Gauge. A sum carries no variance, so that is learnt from how
// each instance's mean moves against its version's from one interval to the next.
type mean struct {
	*metric
	meanState
}

type meanState struct {
	Waiting backlog `cbor:"waiting,omitzero"`
	// Unit scales differences for the instances' state. It is fixed at the first tolerance
	// that has a size, which a relative one lacks while every value is 0.
	Unit float64 `cbor:"unit,omitzero"`
	// Spread is the standard error that lasting differences between instances add.
	Spread float64 `cbor:"spread,omitzero"`
	// LastMean and LastNum are the canary's previous interval, and Steps sums the squared steps
	// between its intervals. They give the variance where there is nothing else to compare with.
	LastMean  float64 `cbor:"lastMean,omitzero"`
	LastNum   float64 `cbor:"lastNum,omitzero"`
	Steps     float64 `cbor:"steps,omitzero"`
	StepCount float64 `cbor:"stepCount,omitzero"`
}

func (m *mean) stored() storedMetric { return storedMetric{Common: &m.metricState, Mean: &m.meanState} }

func (m *mean) gather(into *variance.Parts, samples []Sample) {
	for i := range samples {
		s := &samples[i]
		sum := s.Sum
		if m.Kind == Gauge {
			sum = s.Value
		}
		into.Add(s.Instance, m.sign()*sum, m.Kind.Size(*s))
	}
}

func (m *mean) observe(s Samples, l *look) {
	m.gather(&m.baseline, s.Baseline)
	// A gauge such as memory or queue depth warms up as latency does.
	if l.Mode != Before && (m.Kind != Gauge || !l.Warming) {
		m.gather(&m.canary, s.Canary)
	}
	if m.Kind == Gauge {
		if m.followLoad(l); m.baseline.Num+m.canary.Num == 0 {
			return
		}
	}
	if m.Unit <= arith.MinValue && m.baseline.Num+m.canary.Num > 0 {
		m.Unit = m.margin(max(math.Abs(m.baseline.Mean()), math.Abs(m.canary.Mean())))
	}
	if m.canary.Num > 0 {
		if m.Limit != nil {
			m.checkLimit()
		}
		m.followCanary()
	}
	batch := 1.0
	if m.Kind == Mean {
		batch, m.straddles = m.Waiting.pair(&m.baseline, &m.canary, l)
	}
	if m.baseline.Num+m.canary.Num == 0 {
		return
	}
	placeholder := arith.Square(m.Unit)
	m.Main.Instances.Observe(&m.baseline, &m.canary, variance.Noise{
		Unit: m.Unit, Baseline: placeholder, Canary: placeholder, Unknown: true, Pair: l.controlled(),
	})
	perValue, known := m.variance()
	switch {
	case m.canary.Num == 0, m.loadShifting(l):
	case l.controlled() && m.baseline.Num > 0:
		m.compare(batch, l)
	case l.Mode == Watch && m.Usual.Num > 0:
		m.watch(l)
	case l.Mode == Watch || l.Mode == Matched:
		m.record(estimate{}, m.estimate(m.canary.Mean(), m.canary.Num), l)
	}
	if l.Mode != Watch && m.baseline.Num > 0 {
		if !known {
			perValue = arith.Square(arith.MaxValue)
		}
		m.Usual.Add(m.baseline.Sum, m.baseline.Num, perValue, m.tolerance())
	}
}

// followLoad takes a gauge to be as noisy as its number of requests. The rest is learnt as the wander of its level.
func (m *mean) followLoad(l *look) {
	side := func(p *variance.Parts, requests float64) bias.Side {
		load := arith.Ratio(requests, p.Num)
		return sideOf(p, math.Sqrt(arith.Ratio(1, load)), load)
	}
	m.observeLoad(side(&m.baseline, l.requests.Baseline), side(&m.canary, l.requests.Canary), bias.Usage, l)
}

func (m *mean) followCanary() {
	if m.LastNum > 0 {
		m.Steps = m.Steps*variance.SwingMemory + arith.Square(m.canary.Mean()-m.LastMean)/(1/m.canary.Num+1/m.LastNum)
		m.StepCount = m.StepCount*variance.SwingMemory + stepFreedom
	}
	m.LastMean, m.LastNum = m.canary.Mean(), m.canary.Num
}

// variance is that of a single value, raised for the doubt about it as Student's t does.
func (m *mean) variance() (perValue float64, known bool) {
	in := &m.Main.Instances
	perValue, freedom := arith.Square(m.Unit)*arith.Ratio(in.Squares, in.Freedom), in.Freedom
	if freedom < minFreedom {
		perValue, freedom = stepFreedom*arith.Ratio(m.Steps, m.StepCount), m.StepCount
	}
	if m.Kind == Gauge {
		perValue *= gaugePersistence
	}
	return perValue * (1 + arith.Ratio(doubtFreedom, freedom)), freedom >= minFreedom
}

// read gives no reading while the variance is unknown. A constant is still taken to vary a little,
// and a Mean's values by two tolerances, so that a handful that happen to agree decide nothing.
func (m *mean) read(difference, baseline, tolerance float64) (sequential.Reading, bool) {
	perValue, known := m.variance()
	if m.Kind == Mean {
		perValue = max(perValue, arith.Square(2*tolerance))
	}
	sampling := perValue * (1/m.canary.Num + arith.Ratio(1, baseline))
	read := sequential.NormalReading(difference, max(arith.Square(tolerance/100), sampling))
	if m.Kind == Mean {
		read.PerValue = perValue
	}
	return read, known
}

func (m *mean) tolerance() float64 {
	return m.margin((m.Usual.Sum + m.baseline.Sum) / (m.Usual.Num + m.baseline.Num))
}

func (m *mean) compare(batch float64, l *look) {
	tolerance := m.tolerance()
	if read, ok := m.read(m.canary.Mean()-m.baseline.Mean(), m.baseline.Num, tolerance); ok {
		assumed := 0.0
		if m.Kind == Gauge {
			assumed = arith.Square(m.assumedSpread * m.baseline.Mean() / m.Unit)
		}
		perValue, _ := m.variance()
		between := m.Main.Instances.Spread(assumed, perValue/arith.Square(m.Unit), 0)
		m.Spread = m.Unit * math.Sqrt(between*m.concentration(l))
		read.Spread, read.Span, read.Lone = m.Spread, batch, m.canary.Lone(m.baseline.Mean())
		harm, margin := m.atLikeLoad(read, m.forHarm(), tolerance)
		m.testHarm(&m.Main, &harm, hypothesis{Null: margin / 2, Beyond: margin, Tolerance: margin}, l)
		safety, margin := m.atLikeLoad(read, m.forSafety(l), tolerance)
		m.testSafety(&m.Main, &safety, margin, 2*margin, l)
	}
	m.record(m.estimate(m.baseline.Mean()*m.shownLoad(l), m.baseline.Num), m.estimate(m.canary.Mean(), m.canary.Num), l)
}

// atLikeLoad gives the reading and the tolerance for a baseline with the canary's load.
func (m *mean) atLikeLoad(r sequential.Reading, at likeLoad, tolerance float64) (sequential.Reading, float64) {
	if !m.loadMatters() {
		return r, tolerance
	}
	baseline := m.baseline.Mean() * at.factor()
	r.Difference, r.Spread = m.canary.Mean()-baseline, math.Hypot(r.Spread, at.spread*baseline)
	return r, m.margin(baseline)
}

func (m *mean) watch(l *look) {
	tolerance := m.margin(m.Usual.Mean())
	if read, ok := m.read(m.canary.Mean()-m.Usual.Mean(), 0, tolerance); ok {
		perValue, _ := m.variance()
		margin := tolerance*m.Usual.WatchMargin(perValue, tolerance) + 2*m.Spread
		margin += m.loadAllowance() * (math.Abs(m.Usual.Mean()) + margin)
		m.testWatch(&m.Main, &read, hypothesis{Null: margin, Beyond: margin, Tolerance: tolerance})
	}
	m.record(m.estimate(m.Usual.Mean()*m.shownLoad(l), m.Usual.Num), m.estimate(m.canary.Mean(), m.canary.Num), l)
}

func (m *mean) checkLimit() {
	limit := m.sign() * *m.Limit
	unit := max(m.Unit, m.margin(limit))
	if read, ok := m.read(m.canary.Mean()-limit, 0, unit); ok {
		m.testLimit(&read, hypothesis{Tolerance: unit / 2})
	}
}

// estimate leaves the variance of a single value out, for figures to put in the latest.
func (m *mean) estimate(value, samples float64) estimate {
	return estimate{value: m.sign() * value, samples: samples, variance: 1 / samples}
}

func (m *mean) figures(over view) figures {
	t := m.Tallies[over]
	perValue, known := m.variance()
	t.Baseline.Variance *= perValue
	t.Canary.Variance *= perValue
	baseline, canary := t.mean(t.Baseline), t.mean(t.Canary)
	radius := intervalSpreads * m.Spread
	if !known {
		// Nothing is known yet, so the interval is made too wide to read anything into.
		radius = max(math.Abs(baseline.value), math.Abs(canary.value), 20*m.margin(baseline.value))
	}
	f := m.absolute(baseline.value, canary.value, canary.minus(baseline, radius))
	f.spread = m.Spread / m.margin(baseline.value)
	if m.loadMatters() {
		f.note = likeLoadNote
	}
	// The limit's own test begins only when the variance is known.
	if m.Limit != nil && !m.OverLimit.InStep && m.sign()*(canary.value-*m.Limit) > 0 {
		f.limitInDoubt = "how much it varies is not known yet"
	}
	return f
}
