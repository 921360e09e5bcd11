package judge

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/histogram"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
	"github.com/gavel-judge/gavel/judge/internal/variance"
)

const (
	// The coefficient of variation of latency that is assumed when means are compared. An even spread over a bucket
	// that spans a factor of 4 has 0.35, and an open bucket gets twice that. What they miss shows up as swings.
	closedVariation, openVariation = 0.35, 0.7
	// maxReach is how far from the quantile an edge may lie, in probits: from the median to about p10 or p90.
	// Farther out, an edge says more of the tail than of the quantile.
	maxReach = 1.3
	// centrePrior is how many requests the recent share counts for. It steadies only thin intervals.
	centrePrior = 30
	// steadySigma is the σ of log latency when neither buckets nor a sum tell. It is that of a steady service.
	steadySigma = 0.15
)

// shift turns "every request is slower by a fraction" into a difference of readings.
type shift struct {
	// z and slope place an edge on the baseline's curve. The slope is 0 when means are compared.
	z, slope float64
}

func (s shift) by(fraction float64) float64 {
	if s.slope == 0 {
		return fraction
	}
	return max(1e-9, histogram.TailOf(s.after(fraction).z)-histogram.TailOf(s.z))
}

// after is the edge's place once every request is slower by a fraction.
func (s shift) after(fraction float64) shift {
	return shift{s.z - s.slope*math.Log1p(fraction), s.slope}
}

// density is the difference that one unit of log latency makes.
func (s shift) density() float64 {
	if s.slope == 0 {
		return 1
	}
	return max(1e-6, s.slope*math.Exp(-s.z*s.z/2)/math.Sqrt(2*math.Pi))
}

// bodyEdge picks the edge nearest the quantile at which the curve's slope is known, and says whether it is near enough.
// With no such edge it gives the nearest of all, and a slope of 0.
func (m *latency) bodyEdge() (edge int, slope float64, near bool) {
	recent, want := m.recent(), histogram.Probit(m.Quantile)
	reach := maxReach
	if m.hasTail() {
		reach = want + 0.5 // the tail has its own test, so any edge from about p30 up will do
	}
	best := math.Inf(1)
	upper := recent.Bucket(m.Quantile)
	for i := max(0, upper-2); i <= min(upper, len(recent.Edges)-1); i++ {
		distance, known := math.Abs(recent.Z(i)-want), 0.0
		switch {
		case recent.Resolved(i, m.RecentTotal):
			known = recent.Slope(i)
		case recent.Resolved(i+1, m.RecentTotal) && recent.Share(i+1) > 0.02 && recent.Share(i) < 0.98:
			known = recent.Slope(i + 1)
		default:
			distance += 100 // beyond any reach
		}
		if distance < best {
			edge, slope, best = i, known, distance
		}
	}
	return edge, slope, best <= reach
}

// compareBody asks whether the requests around the quantile have become slower.
func (m *latency) compareBody(l *look) {
	edge, slope, near := m.bodyEdge()
	summed := m.Usual.Sum > 0 && (m.now.Canary.Sum > 0 || m.now.Canary.Total == 0)
	// Under load the whole distribution changes its shape, and only the mean can be taken to another load.
	m.ByMean = summed && (!near || m.loadMatters())
	if !summed && len(m.Grid.InUse()) == 0 {
		return
	}
	var read sequential.Reading
	var scale shift
	var sampling variance.Noise
	if m.ByMean {
		read, sampling = m.readMeans(l)
	} else {
		read, scale, sampling = m.readEdge(edge, slope, l)
	}
	if m.canary.Num > 0 && (l.controlled() || l.Mode == Watch) {
		m.testBody(&read, scale, l)
	}
	if !l.controlled() && l.Mode != Watch {
		m.canary.Reset()
	}
	if m.ByMean {
		m.Main.Instances.Observe(&m.baseline, &m.canary, sampling)
	}
}

// readEdge compares the shares of requests above an edge.
func (m *latency) readEdge(edge int, slope float64, l *look) (sequential.Reading, shift, variance.Noise) {
	recent := m.recent()
	m.now.Baseline.SlowerThan(recent.Edges[edge], &m.baseline)
	m.now.Canary.SlowerThan(recent.Edges[edge], &m.canary)
	centre := min(0.999, max(0.001, (m.baseline.Sum+centrePrior*recent.Share(edge))/(m.baseline.Num+centrePrior)))
	if slope == 0 {
		slope = 1 / steadySigma
	}
	scale := shift{-histogram.Probit(centre), slope}
	baseline, canary := arith.Bernoulli(centre), arith.Bernoulli(m.canary.Mean())
	sampling := variance.Noise{Unit: scale.density(), Baseline: baseline, Canary: max(baseline, canary), Pair: true}
	// Instances are compared first: how they differ from each other says nothing of how the versions do.
	m.Main.Instances.Observe(&m.baseline, &m.canary, sampling)
	if m.canary.Num == 0 {
		return sequential.Reading{}, scale, sampling
	}
	plain := baseline * (1/m.canary.Num + arith.Ratio(1, m.baseline.Num))
	dispersion := 1 + m.swings()*arith.Square(scale.density())*m.concentration(l)/plain
	return sequential.CountReading(m.canary.Count(), m.baseline.Count(), centre, 0, dispersion), scale, sampling
}

// readMeans compares mean latencies, as a fraction of the baseline's.
func (m *latency) readMeans(l *look) (sequential.Reading, variance.Noise) {
	m.now.Baseline.MeanUpTo(m.ceiling(), &m.baseline)
	m.now.Canary.MeanUpTo(m.ceiling(), &m.canary)
	usual := m.baseline.Mean()
	if usual <= 0 {
		usual = m.Usual.Mean()
	}
	variation, dispersion := closedVariation, 1.0
	if middle := m.recent().Bucket(0.5); middle == 0 || middle == len(m.Grid.InUse()) {
		variation, dispersion = openVariation, m.Main.Instances.Dispersion()
	}
	baseline, canary := arith.Square(variation*usual), arith.Square(variation*max(usual, m.canary.Mean()))
	sampling := variance.Noise{Unit: usual, Baseline: baseline, Canary: canary, Pair: true}
	plain := arith.Square(variation) * (arith.Ratio(1, m.canary.Num) + arith.Ratio(1, m.baseline.Num))
	total := max(plain*dispersion, plain+m.swings()*m.concentration(l))
	read := sequential.NormalReading(min(1e9, m.canary.Mean()/usual-1), total)
	read.PerValue = arith.Square(variation)
	if m.loadMatters() {
		read.PerValue = closedVariation * openVariation // the requests may span any number of buckets
	}
	return read, sampling
}

func (m *latency) swings() float64 { return m.Main.Instances.Swings(m.assumedSpread) }

// concentration is the part of one instance's variance that reaches the difference between the versions.
func (m *metric) concentration(l *look) float64 {
	if l.Mode == Watch {
		return m.canary.Concentration()
	}
	return m.canary.Concentration() + m.baseline.Concentration()
}

func (m *latency) testBody(read *sequential.Reading, scale shift, l *look) {
	tolerance := m.relativeTolerance()
	margin := scale.by(tolerance)
	if l.Mode == Watch {
		allowed := scale.by(m.watchTolerance())
		m.testWatch(&m.Main, read, hypothesis{Null: allowed, Beyond: allowed, Tolerance: margin})
	} else {
		m.Spread = math.Sqrt(m.Main.Instances.Spread(arith.Square(m.assumedSpread), 1, m.swings()) * m.concentration(l))
		read.Spread, read.Lone = m.Spread*scale.after(tolerance/2).density(), m.canary.Lone(m.baseline.Mean())
		harm, safety := *read, *read
		if m.ByMean {
			// Requests of nearly constant latency may cross the cut for stalls, and so leave the canary's mean.
			safety.Difference = max(safety.Difference, min(1e9, m.meanRatio-1))
			harm, safety = m.forHarm().ratio(harm), m.forSafety(l).ratio(safety)
		} else {
			m.agreeWithMean(&harm, &safety, scale)
		}
		m.testHarm(&m.Main, &harm, hypothesis{Null: scale.by(tolerance / 2), Beyond: margin, Tolerance: margin}, l)
		m.testSafety(&m.Main, &safety, margin, scale.by(2*tolerance), l)
	}
	m.poolMeans(read, l)
}

// poolMeans records the interval.
// Where Main compares shares, the variances are those of a share, for the quantile's interval.
func (m *latency) poolMeans(read *sequential.Reading, l *look) {
	now := &m.now
	baseline := estimate{value: arith.Ratio(now.Baseline.Sum, now.Baseline.Total), samples: now.Baseline.Total}
	canary := estimate{value: now.Canary.Sum / now.Canary.Total, samples: now.Canary.Total}
	if m.ByMean {
		baseline.value, canary.value = m.baseline.Mean(), m.canary.Mean()
	}
	if l.Mode == Watch {
		baseline = estimate{value: m.Usual.Mean(), samples: m.RecentTotal}
	}
	baseline.value *= m.shownLoad(l)
	dispersion := m.canary.Num / max(arith.MinCount, read.Counts.X.Total)
	if m.ByMean {
		dispersion = read.Variance / (arith.Square(closedVariation) * (1/m.canary.Num + arith.Ratio(1, m.baseline.Num)))
	}
	baseline.variance, canary.variance = dispersion/baseline.samples, dispersion/canary.samples
	m.pool(baseline, canary, l)
}
