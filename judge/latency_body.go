package judge

import "math"

// The standard deviation of one request's latency over the mean, as assumed when means are compared:
// within closed buckets, and otherwise. What these miss shows up as swings between instances.
const (
	closedVariation = 0.35
	openVariation   = 0.7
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
	return max(1e-9, tailOf(s.after(fraction).z)-tailOf(s.z))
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
	recent, want := m.recent(), probit(m.Quantile)
	reach := 1.3
	if m.hasTail() {
		reach = want + 0.5
	}
	best := math.Inf(1)
	upper := recent.bucket(m.Quantile)
	for i := max(0, upper-2); i <= min(upper, len(recent.edges)-1); i++ {
		distance, known := math.Abs(recent.z(i)-want), 0.0
		switch {
		case recent.resolved(i, m.RecentTotal):
			known = recent.slope(i)
		case recent.resolved(i+1, m.RecentTotal) && recent.share(i+1) > 0.02 && recent.share(i) < 0.98:
			known = recent.slope(i + 1)
		default:
			distance += 100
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
	summed := m.Usual.Sum > 0 && (m.now.canary.sum > 0 || m.now.canary.total == 0)
	m.ByMean = summed && !near
	if !summed && len(m.Ladder.edges()) == 0 {
		return
	}
	var read reading
	var scale shift
	var sampling noise
	if m.ByMean {
		read, sampling = m.readMeans(l)
	} else {
		read, scale, sampling = m.readEdge(edge, slope, l)
	}
	if m.canary.num > 0 && (l.controlled() || l.Mode == Watch) {
		m.testBody(&read, scale, l)
	}
	if !l.controlled() && l.Mode != Watch {
		m.canary.reset()
	}
	if m.ByMean {
		m.Main.Instances.observe(&m.baseline, &m.canary, sampling)
	}
}

// readEdge compares the shares of requests above an edge.
func (m *latency) readEdge(edge int, slope float64, l *look) (reading, shift, noise) {
	recent := m.recent()
	m.now.baseline.slowerThan(recent.edges[edge], &m.baseline)
	m.now.canary.slowerThan(recent.edges[edge], &m.canary)
	const prior = 30
	centre := min(0.999, max(0.001, (m.baseline.sum+prior*recent.share(edge))/(m.baseline.num+prior)))
	if slope == 0 {
		slope = 1 / 0.15 // neither the buckets nor a sum tell, so assume a steady service
	}
	scale := shift{-probit(centre), slope}
	sampling := noise{unit: scale.density(), baseline: bernoulli(centre), canary: max(bernoulli(centre), bernoulli(m.canary.mean())), pair: true}
	// Instances are compared first: how they differ from each other says nothing of how the versions do.
	m.Main.Instances.observe(&m.baseline, &m.canary, sampling)
	if m.canary.num == 0 {
		return reading{}, scale, sampling
	}
	plain := bernoulli(centre) * (1/m.canary.num + ratio(1, m.baseline.num))
	dispersion := 1 + m.Main.Instances.swings(m.assumedSpread)*square(scale.density())*m.concentration(l)/plain
	return countReading(m.canary.count(), m.baseline.count(), centre, 0, dispersion), scale, sampling
}

// readMeans compares mean latencies, as a fraction of the baseline's.
func (m *latency) readMeans(l *look) (reading, noise) {
	m.now.baseline.meanUpTo(m.stallsFrom(), &m.baseline)
	m.now.canary.meanUpTo(m.stallsFrom(), &m.canary)
	usual := m.baseline.mean()
	if usual <= 0 {
		usual = m.Usual.mean()
	}
	variation, dispersion := closedVariation, 1.0
	if middle := m.recent().bucket(0.5); middle == 0 || middle == len(m.Ladder.edges()) {
		variation, dispersion = openVariation, m.Main.Instances.dispersion()
	}
	sampling := noise{unit: usual, baseline: square(variation * usual), canary: square(variation * max(usual, m.canary.mean())), pair: true}
	plain := square(variation) * (ratio(1, m.canary.num) + ratio(1, m.baseline.num))
	variance := max(plain*dispersion, plain+m.Main.Instances.swings(m.assumedSpread)*m.concentration(l))
	return normalReading(min(1e9, m.canary.mean()/usual-1), variance), sampling
}

// concentration is the part of one instance's variance that reaches the difference between the versions.
func (m *metric) concentration(l *look) float64 {
	if l.Mode == Watch {
		return m.canary.concentration()
	}
	return m.canary.concentration() + m.baseline.concentration()
}

func (m *latency) testBody(read *reading, scale shift, l *look) {
	tolerance := m.relativeTolerance()
	margin := scale.by(tolerance)
	if l.Mode == Watch {
		allowed := scale.by(m.watchTolerance())
		m.Main.Watch.observe(read, claim{null: allowed, beyond: allowed, tolerance: margin}, m.watchOdds(), &m.table)
	} else {
		in := &m.Main.Instances
		m.Spread = math.Sqrt(in.spread(square(m.assumedSpread), 1, in.swings(m.assumedSpread)) * m.concentration(l))
		read.spread, read.lone = m.Spread*scale.after(tolerance/2).density(), m.canary.lone(m.baseline.mean())
		m.Main.Harm.observe(read, claim{null: scale.by(tolerance / 2), beyond: margin, tolerance: margin}, m.harmOdds, &m.table)
		m.Main.prove(read, margin, scale.by(2*tolerance), m.metric, l)
	}
	m.poolMeans(read, l)
}

// poolMeans records the interval. Where Main compares shares, the variances are those of a share, for the quantile's interval.
func (m *latency) poolMeans(read *reading, l *look) {
	now := &m.now
	baseline := estimate{value: ratio(now.baseline.sum, now.baseline.total), samples: now.baseline.total}
	canary := estimate{value: now.canary.sum / now.canary.total, samples: now.canary.total}
	if m.ByMean {
		baseline.value, canary.value = m.baseline.mean(), m.canary.mean()
	}
	if l.Mode == Watch {
		baseline = estimate{value: m.Usual.mean(), samples: m.RecentTotal}
	}
	dispersion := m.canary.num / max(leastCount, read.counts.X.Total)
	if m.ByMean {
		dispersion = read.Variance / (square(closedVariation) * (1/m.canary.num + ratio(1, m.baseline.num)))
	}
	baseline.variance, canary.variance = dispersion/baseline.samples, dispersion/canary.samples
	m.pool(baseline, canary, l)
}
