package segment

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
	"github.com/gavel-judge/gavel/judge/internal/variance"
	"github.com/gavel-judge/gavel/stats"
)

const (
	// broke is the log wealth of a bet that has had no deposit. It is below that of any deposit.
	broke = -100
	// settledPrecision is where an estimate is known to a fifth of the tolerance, and may forget as fast as it learns.
	settledPrecision = 25
	// maxEffect bounds an effect, in tolerances, so that its square fits a column.
	maxEffect = 1e9
	// maxOdds bounds the ratio of the versions' requests, and with it the stakes. A weight of 1% gives 99.
	maxOdds = 100
	// callerSpreads is how many standard errors of the callers' difference a segment's harm must exceed.
	// The worst of many segments is picked, and odd callers make a heavy tail.
	callerSpreads = 3
	// A segment is in doubt when that is at least so many tolerances, and its estimate is doubtZ standard errors
	// beyond the tolerance.
	leastByCallers, doubtZ = 0.5, 3
)

// Reading is one interval of one segment. The zero value is none.
type Reading struct {
	// Canary and Baseline count the bad events. For a mean they hold the sum of the values, where more is worse.
	Canary, Baseline stats.Count
	// Null is the largest difference that is no harm, and Tolerance the smallest that surely is.
	Null, Tolerance float64
	// CanaryValue and BaselineValue are what people are shown.
	CanaryValue, BaselineValue float64

	// effect is the difference in tolerances. weight is Mantel and Haenszel's, and 0 for no reading.
	effect, weight float64
	// byCallers is the variance that sticky callers add to the difference, in variances of a single value.
	byCallers float64
	// Elsewhere is how many tolerances of the effect the canary's other segments explain. Observe sets it.
	Elsewhere float64
}

// Terms are what a bank needs to know of its metric.
type Terms struct {
	// Means is set when the readings are sums of values with no known variance.
	Means bool
	// Centre is a guess at the share of bad events.
	Centre float64
	// Scarcity is 1 over the number of callers that keep their version, as the whole service's split shows it.
	Scarcity float64
	// Threshold is the wealth at which a segment is found harmed, when the whole bank has a capital of 1.
	Threshold float64
}

// Bank has a test for harm in each segment. They divide one capital, so their wealth adds up to one test
// supermartingale. The chance that any of them wrongly reaches the threshold is then that of a single test,
// however many segments come and go.
type Bank struct {
	Reserve sequential.Reserve          `cbor:"reserve,omitzero"`
	Wealth  [sequential.ManyBets]Column `cbor:"wealth"` // as logarithms
	// Effect, Canary and Baseline are averages of the readings, in which recent ones weigh more.
	Effect   Column `cbor:"effect"`
	Canary   Column `cbor:"canary"`
	Baseline Column `cbor:"baseline"`
	Weight   Column `cbor:"weight"`
	// Samples counts the canary's.
	Samples Column `cbor:"samples"`
	Swings  Swings `cbor:"swings"`
	Tilts   Tilts  `cbor:"tilts,omitzero"`
	Doubt   Doubt  `cbor:"doubt,omitzero"`
}

// Doubt is a segment that looks harmed, but whose test allows for sticky callers that could make it look so.
type Doubt struct {
	// Now says that there is one at Place, and Looks for how many intervals there has been one.
	Now   bool `cbor:"now,omitzero"`
	Place int  `cbor:"place,omitzero"`
	Looks int  `cbor:"looks,omitzero"`
}

func (b *Bank) columns() [13]*Column {
	s := &b.Swings
	return [...]*Column{
		&b.Wealth[0], &b.Wealth[1], &b.Wealth[2], &b.Wealth[3], &b.Effect, &b.Canary, &b.Baseline, &b.Weight,
		&b.Samples, &s.Last, &s.LastVariance, &s.Squares, &s.Freedom,
	}
}

// Open gives a place to a segment with no evidence.
func (b *Bank) Open(place int) {
	columns := b.columns()
	Open(place, columns[:]...)
	for _, wealth := range b.Wealth {
		wealth[place] = broke
	}
}

// Fits reports whether a stored bank has so many places.
func (b *Bank) Fits(places int) bool {
	columns := b.columns()
	return Fit(places, columns[:]...) && b.Reserve.Looks >= 0 && b.Reserve.Steps >= 0 &&
		b.Doubt.Place >= 0 && b.Doubt.Place < places
}

// Observe takes a reading for each place.
func (b *Bank) Observe(readings []Reading, t Terms, batch *sequential.Batch) {
	var canary, baseline, sum, weight float64
	for i := range readings {
		if r := &readings[i]; r.Canary.Total >= arith.MinCount && r.Baseline.Total >= arith.MinCount {
			x, y := r.Canary.Total, r.Baseline.Total
			r.weight = x * y / (x + y)
			r.effect = min(maxEffect, max(-maxEffect, (r.Canary.Events/x-r.Baseline.Events/y)/r.Tolerance))
			canary, baseline, sum, weight = canary+x, baseline+y, sum+r.weight*r.effect, weight+r.weight
		}
	}
	if weight == 0 {
		return
	}
	if t.Means {
		batch.BeginNormal(len(readings))
	} else {
		batch.BeginCounts(len(readings), t.Centre, min(maxOdds, max(1.0/maxOdds, canary/baseline)))
	}
	all := canary + baseline
	b.Doubt.Now = false
	b.Tilts.observe(readings, all, canary/all)
	least, tied := b.Swings.pooled(), b.Tilts.scarcity()
	perCaller := bias.CallerShare / max(arith.MinCount, arith.Bernoulli(canary/all))
	for place := range readings {
		r := &readings[place]
		if r.weight == 0 {
			continue
		}
		others := 0.0
		if rest := weight - r.weight; rest > arith.MinCount*weight {
			others = (sum - r.weight*r.effect) / rest
		}
		r.Elsewhere = explained(others)
		r.byCallers = perCaller * max(t.Scarcity, tied*all/(r.Canary.Total+r.Baseline.Total))
		if t.Means {
			b.takeMean(place, r, others, batch)
		} else {
			b.takeCounts(place, r, others, least, batch)
		}
	}
	if b.Doubt.Looks++; !b.Doubt.Now {
		b.Doubt = Doubt{}
	}
	deposit := b.Reserve.Next() / float64(len(readings)*len(b.Wealth))
	for bet, wealth := range b.Wealth {
		batch.Settle(bet, wealth, deposit, t.Threshold)
	}
}

// explained is the part of a segment's effect that is left to the test of the total, given the effect in the others.
// What hits all segments may be a burst, a slow node or uneven load, which only that test can tell from harm.
// Such a thing hits them unevenly, so beyond a tolerance it counts twice. A wider null never adds false rollbacks.
func explained(others float64) float64 { return max(0, others) + max(0, others-1) }

func (b *Bank) takeCounts(place int, r *Reading, others, leastDispersion float64, batch *sequential.Batch) {
	dispersion := max(leastDispersion, b.Swings.dispersion(place))
	perRequest := max(arith.Bernoulli(r.Baseline.Rate()), min(0.25, r.Tolerance))
	callers := callerSpreads * math.Sqrt(r.byCallers*perRequest)
	batch.SetCounts(place, r.Canary, r.Baseline, r.Null+r.Elsewhere*r.Tolerance+callers, dispersion)
	b.record(place, r, dispersion*perRequest/arith.Square(r.Tolerance), callers/r.Tolerance)
	b.Swings.addCounts(place, r, others, dispersion)
}

func (b *Bank) takeMean(place int, r *Reading, others float64, batch *sequential.Batch) {
	perValue, known := b.Swings.variance(place)
	var callers float64
	if known {
		callers = callerSpreads * math.Sqrt(r.byCallers*perValue)
		batch.SetNormal(place, r.effect-r.Null/r.Tolerance-r.Elsewhere-callers, perValue/r.weight)
	}
	b.record(place, r, perValue, callers)
	b.Swings.add(place, r.effect-others, 1/r.weight, math.Inf(1))
}

// record adds a reading whose single values have the given variance, and whose test has allowed so much for the
// callers. Both are in tolerances.
func (b *Bank) record(place int, r *Reading, perValue, callers float64) {
	memory := max(variance.LevelMemory, 1-r.weight/(perValue*settledPrecision))
	weight := memory*max(0, b.Weight.At(place)) + r.weight
	b.Weight.Set(place, weight)
	part := r.weight / weight
	b.Effect.Move(place, r.effect, part)
	b.Canary.Move(place, r.CanaryValue, part)
	b.Baseline.Move(place, r.BaselineValue, part)
	b.Samples.Set(place, b.Samples.At(place)+r.Canary.Total)
	if callers > leastByCallers && b.Effect.At(place)-r.Elsewhere > 1+doubtZ*math.Sqrt(perValue/weight) {
		b.Doubt.Place, b.Doubt.Now = place, true
	}
}

// Evidence is the logarithm of the largest wealth against a segment, if its estimate is beyond the tolerance.
func (b *Bank) Evidence(place int) float64 {
	if b.Effect[place] <= 1 {
		return broke
	}
	return float64(max(b.Wealth[0][place], b.Wealth[1][place], b.Wealth[2][place], b.Wealth[3][place]))
}

// Lean ranks segments by how far their estimates lie above the baseline, in units of their noise.
func (b *Bank) Lean(place int) float64 {
	return b.Effect.At(place) * math.Sqrt(max(0, b.Weight.At(place)))
}

// Dominates says that a segment with under half of the samples has over two thirds of the canary's excess.
func (b *Bank) Dominates(place int) bool {
	var excess, samples float64
	for i := range b.Effect {
		excess, samples = excess+max(0, b.Effect.At(i))*b.Samples.At(i), samples+b.Samples.At(i)
	}
	own := b.Samples.At(place)
	return own < samples/2 && b.Effect.At(place)*own > excess*2/3
}
