package sequential

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gavel-judge/gavel/stats"
)

// ManyBets is the number of bets against each hypothesis of a [Batch].
const ManyBets = 4

// Each ladder spans the effects worth finding in steps of about 3, which costs at most a quarter of the best growth.
var (
	// countStakes are parts of the stake at which one request could lose the whole bet.
	countStakes = [ManyBets]float64{0.6, 0.2, 0.06, 0.015}
	// normalEffects are in tolerances beyond the null.
	normalEffects = [ManyBets]float64{20, 6, 2, 0.7}
)

// One interval's log e-value, once the hedge is kept back, is at least minReturn.
var minReturn, hedgeCost = math.Log(hedge), math.Log1p(-hedge)

// Batch is one interval's data for many hypotheses of no harm, such as one for each segment.
//
// All share their stakes. A log e-value is then a weighted sum of four numbers, with the same weights for
// every hypothesis. So a bet takes four logarithms and four passes over a vector, however many there are.
type Batch struct {
	terms   [4][]float64
	weights [ManyBets][4]float64
	returns []float64
	// odds are the canary's requests for each of the baseline's.
	odds float64
}

func (b *Batch) reset(hypotheses int) {
	for i := range b.terms {
		b.terms[i] = slices.Grow(b.terms[i][:0], hypotheses)[:hypotheses]
		clear(b.terms[i])
	}
	b.returns = slices.Grow(b.returns[:0], hypotheses)[:hypotheses]
}

// BeginCounts starts a batch for [Batch.SetCounts]. With stakes a and b = a × odds, a bet returns
//
//	Π (1 + a(x − centre)) · Π (1 − b(y − centre)) · exp(−a·n·null)
//
// over n outcomes x of the canary and n/odds outcomes y of the baseline. Its expectation is at most
// exp(a·n·(difference − null)), whatever the two rates and the centre are. A centre near the rates grows fastest.
func (b *Batch) BeginCounts(hypotheses int, centre, odds float64) {
	b.reset(hypotheses)
	b.odds = odds
	for bet, part := range countStakes {
		stake := part / max(centre, odds*(1-centre))
		badX, goodX := math.Log1p(stake*(1-centre)), math.Log1p(-stake*centre)
		badY, goodY := math.Log1p(-stake*odds*(1-centre)), math.Log1p(stake*odds*centre)
		b.weights[bet] = [...]float64{badX - goodX, badY - goodY, goodX + goodY/odds, -stake}
	}
}

// SetCounts gives a hypothesis its bad events. Both versions must have requests.
//
// The counts are shrunk by their dispersion, and those of one version further, to the batch's odds.
// That raises each factor to a power below 1, which keeps the bound, since (1+z)^c ≤ 1+cz.
func (b *Batch) SetCounts(at int, canary, baseline stats.Count, null, dispersion float64) {
	n := min(canary.Total, baseline.Total*b.odds) / dispersion
	b.terms[0][at] = n * canary.Events / canary.Total
	b.terms[1][at] = n * baseline.Events / (baseline.Total * b.odds)
	b.terms[2][at], b.terms[3][at] = n, n*null
}

// BeginNormal starts a batch for [Batch.SetNormal]. Each e-value is a likelihood ratio.
func (b *Batch) BeginNormal(hypotheses int) {
	b.reset(hypotheses)
	for bet, effect := range normalEffects {
		b.weights[bet] = [4]float64{effect, -effect * effect / 2}
	}
}

// SetNormal gives a hypothesis its excess over the null, in tolerances, which is taken as normal.
func (b *Batch) SetNormal(at int, excess, variance float64) {
	b.terms[0][at], b.terms[1][at] = excess/variance, 1/variance
}

// Settle adds one bet's log e-values to the logarithm of its wealth against each hypothesis.
//
// It first raises each wealth to the deposit, which is no more than adding the deposit would give.
// The cap, the hedge and the ceiling are those of a [HarmTest].
func (b *Batch) Settle(bet int, logWealth []float32, deposit, threshold float64) {
	weights := &b.weights[bet]
	floats.ScaleTo(b.returns, weights[0], b.terms[0])
	for i := 1; i < len(weights); i++ {
		floats.AddScaled(b.returns, weights[i], b.terms[i])
	}
	floor, ceiling := math.Log(deposit), math.Log(harmCeiling*threshold)
	for i, r := range b.returns {
		won := max(minReturn, hedgeCost+min(IntervalCap, r))
		logWealth[i] = float32(min(ceiling, max(floor, float64(logWealth[i]))+won))
	}
}

// Reserve pays out a capital of 1: most as each step starts, and the rest over time.
type Reserve struct {
	Looks  float64 `cbor:"looks,omitzero"`
	Steps  float64 `cbor:"steps,omitzero"`
	InStep bool    `cbor:"inStep,omitzero"`
}

// Next is one interval's deposit.
func (r *Reserve) Next() float64 {
	deposit := r.least()
	if r.Looks++; !r.InStep {
		deposit += stepReserve * stepInstalment(r.Steps)
		r.InStep, r.Steps = true, r.Steps+1
	}
	return deposit
}

// least is the next deposit, unless a step starts.
func (r *Reserve) least() float64 { return intervalReserve * instalment(r.Looks, reserveHalfLife) }
