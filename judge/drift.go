package judge

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
	"github.com/gavel-judge/gavel/judge/internal/variance"
	"github.com/gavel-judge/gavel/stats"
)

const (
	// maxClasses bounds the state. Further classes share a place with another. Each adds 100 bytes or so.
	maxClasses = 64
	// A histogram with more than maxBuckets buckets is cut into scoreBands bands of equal weight.
	// More bands would show finer changes, and each adds noise to the distance.
	maxBuckets, scoreBands = 24, 16
)

// classValues holds one number for each class.
type classValues [maxClasses]float64

// drift measures the total variation distance between the versions' answers: the largest difference,
// over all sets of classes, in the share of answers that fall in the set.
type drift struct {
	*metric
	driftState
	now    sides[classValues]
	shares sides[classValues]
	places []int
	label  []byte
}

type driftState struct {
	IDs   [maxClasses]uint32   `cbor:"ids,omitzero"`
	Names [maxClasses][32]byte `cbor:"names,omitzero"`
	// Recent counts the baseline's recent answers, and Lean sums how much more often the canary has lately given each.
	Recent classValues `cbor:"recent,omitzero"`
	Lean   classValues `cbor:"lean,omitzero"`
	// Pooled holds shares, weighted like the tally of the same view.
	Pooled [views]sides[classValues] `cbor:"pooled,omitzero"`
}

func (d *drift) stored() storedMetric {
	return storedMetric{Common: &d.metricState, Drift: &d.driftState}
}

// tolerance takes either kind as a share of the answers, since a distance has no baseline value.
func (d *drift) tolerance() float64 { return min(1, max(d.Tolerance.Absolute, d.Tolerance.Relative)) }

func (d *drift) observe(s Samples, l *look) {
	for v := range views {
		if d.Tallies[v].Looks == 0 {
			d.Pooled[v].Baseline, d.Pooled[v].Canary = classValues{}, classValues{}
		}
	}
	if l.returned {
		// As the level does, keep the shares and give them next to no weight.
		floats.Scale(0.001, d.Recent[:])
	}
	d.placeClasses(&s)
	d.gather(&d.now.Baseline, &d.baseline, s.Baseline)
	d.gather(&d.now.Canary, &d.canary, s.Canary)
	if l.Mode != Watch && d.baseline.Num > 0 {
		defer d.followBaseline()
	}
	switch usual := floats.Sum(d.Recent[:]); {
	case d.canary.Num == 0:
	case l.controlled() && d.baseline.Num > 0:
		d.compare(l)
		d.pool(&d.now.Baseline, d.baseline.Num, l)
	case l.Mode == Watch && usual > arith.MinCount:
		margin := 2*d.tolerance() + 1/math.Sqrt(usual)
		centre := d.leaning(&d.Recent) / usual
		read := sequential.CountReading(d.canary.Count(), stats.Count{}, centre, margin, d.Main.Instances.Dispersion())
		d.testWatch(&d.Main, &read, hypothesis{Null: margin, Beyond: margin, Tolerance: d.tolerance()})
		d.pool(&d.Recent, usual, l)
	}
}

func (d *drift) followBaseline() {
	floats.Scale(variance.LevelMemory, d.Recent[:])
	floats.Add(d.Recent[:], d.now.Baseline[:])
}

// gather counts answers by class, and by instance those in the classes that the canary has so far leant to.
func (d *drift) gather(counts *classValues, into *variance.Parts, samples []Sample) {
	*counts = classValues{}
	for i := range samples {
		var leaning, all float64
		for k, n := range samples[i].Counts {
			counts[d.places[k]] += n
			if all += n; d.Lean[d.places[k]] > 0 {
				leaning += n
			}
		}
		into.Add(samples[i].Instance, leaning, all)
	}
}

func (d *drift) leaning(counts *classValues) (sum float64) {
	for i, lean := range d.Lean {
		if lean > 0 {
			sum += counts[i]
		}
	}
	return sum
}

// compare bets on the classes that earlier intervals picked. Their difference cannot exceed the distance.
func (d *drift) compare(l *look) {
	tolerance, in := d.tolerance(), &d.Main.Instances
	centre := (d.leaning(&d.Recent) + 0.5) / (floats.Sum(d.Recent[:]) + 1)
	read := sequential.CountReading(d.canary.Count(), d.baseline.Count(), centre, tolerance, in.Dispersion())
	if d.Tallies[compared].Looks > 0 {
		d.testHarm(&d.Main, &read, hypothesis{Null: tolerance / 2, Beyond: tolerance, Tolerance: tolerance}, l)
		if d.Limit != nil {
			d.testLimit(&read, hypothesis{Null: *d.Limit, Beyond: *d.Limit, Tolerance: tolerance / 2})
		}
	}
	in.Observe(&d.baseline, &d.canary, variance.CountNoise(&d.baseline, &d.canary, tolerance/4))
}

func (d *drift) pool(baseline *classValues, size float64, l *look) {
	weight, dispersion := weigh(size, d.canary.Num), d.Main.Instances.Dispersion()
	for v := range views {
		if v.covers(l) {
			floats.AddScaled(d.Pooled[v].Baseline[:], weight/size, baseline[:])
			floats.AddScaled(d.Pooled[v].Canary[:], weight/d.canary.Num, d.now.Canary[:])
		}
	}
	floats.Scale(variance.SwingMemory, d.Lean[:])
	floats.AddScaled(d.Lean[:], weight/d.canary.Num, d.now.Canary[:])
	floats.AddScaled(d.Lean[:], -weight/size, baseline[:])
	d.record(estimate{samples: size, variance: dispersion / size},
		estimate{samples: d.canary.Num, variance: dispersion / d.canary.Num}, l)
}

// distance gives the pooled distance. Noise can only add to it on average, so the upper end needs no more room
// than the share of any one set of classes does. The lower end also takes off what noise adds.
func (d *drift) distance(over view, risk float64) span {
	t := &d.Tallies[over]
	if t.Weight == 0 {
		return span{high: 1}
	}
	baseline, canary := d.shares.Baseline[:], d.shares.Canary[:]
	floats.ScaleTo(baseline, 1/t.Weight, d.Pooled[over].Baseline[:])
	floats.ScaleTo(canary, 1/t.Weight, d.Pooled[over].Canary[:])
	value := min(1, stats.TotalVariation(baseline, canary))
	perAnswer := math.Sqrt(t.Baseline.Variance+t.Canary.Variance) / t.Weight
	var bias float64
	for i := range baseline {
		bias += perAnswer * math.Sqrt(arith.Bernoulli((baseline[i]+canary[i])/2)/(2*math.Pi))
	}
	// No set varies more than an even one, or than the rest of a class that has most of the answers.
	widest := max(0.5, min(floats.Max(baseline), floats.Max(canary))-d.tolerance())
	radius := sequential.AnytimeZ(t.Looks, risk) * perAnswer * math.Sqrt(arith.Bernoulli(widest))
	return span{value, max(0, value-bias-radius), min(1, value+radius)}
}

// safe bounds the distance itself, since no single set of classes can show that all are close.
func (d *drift) safe(next float64) bool {
	// Only the upper end matters, which takes half of a two-sided risk.
	risk, tolerance := min(0.9, 2/d.safetyThreshold), d.tolerance()
	overall, step := d.distance(compared, risk), d.distance(thisStep, risk)
	switch {
	case d.Main.Harm.Suspicious() || d.Tallies[thisStep].Looks < 2:
		return false
	case next == 100:
		return overall.high <= tolerance && step.high <= 2*tolerance
	default:
		return overall.high <= tolerance*leeway(next) && step.low <= tolerance*leeway(next)
	}
}

func (d *drift) figures(over view) figures {
	distance := d.distance(over, intervalRisk)
	f := figures{
		canary:  distance.value,
		effect:  Effect{Estimate: distance.value, Low: distance.low, High: distance.high, Tolerance: d.tolerance()},
		subject: d.Name,
	}
	// The limit's own test sees only the classes that earlier intervals picked.
	if d.Limit != nil && distance.value > *d.Limit {
		f.limitInDoubt = "some of that distance is noise, which more answers will take away"
	}
	if distance.low > 0 {
		baseline, canary, top := &d.shares.Baseline, &d.shares.Canary, 0
		for i := range canary {
			if canary[i]-baseline[i] > canary[top]-baseline[top] {
				top = i
			}
		}
		name := strings.ToValidUTF8(string(bytes.TrimRight(d.Names[top][:], "\x00")), "")
		f.note = strconv.Quote(name) + " has " + amount.Percent(canary[top]) +
			" of the answers against " + amount.Percent(baseline[top])
	}
	return f
}
