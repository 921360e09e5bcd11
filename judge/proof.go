package judge

import (
	"math"

	"github.com/gavel-judge/gavel/stats"
)

const (
	// safetySpreads is how many standard errors of lasting spread the canary must stay inside the margin.
	// Counts take fewer, since they are noisy enough for the test's own caution to make up the rest.
	safetySpreads, countedSafetySpreads = 1.7, 1.4
	// proofReserve lets a proof recover after a bad stretch.
	proofReserve = 0.02
)

// A proof bets that the canary is inside the margin by these parts of it: equal, or somewhat worse.
var (
	proofGaps   = [...]float64{1, 0.65, 0.3}
	proofShares = [...]float64{0.7, 0.25, 0.05}
)

// proof is a sequential test for safety: it bets against "the difference is at least the margin".
type proof struct {
	Wealth [len(proofGaps)]float64
	Looks  float64
	// Reached is set when the wealth has reached the odds, and has not since lost most of it.
	Reached bool
	// Excess is the difference less the margin. Unlike the wealth, it counts every spike in full.
	Excess average
}

// restart begins anew with the given capital.
func (p *proof) restart(capital float64) {
	*p = proof{}
	stats.Wealth(p.Wealth[:]).Deposit(capital*(1-proofReserve), proofShares[:])
}

func (p *proof) total() float64 { return stats.Wealth(p.Wealth[:]).Total() }

func (p *proof) observe(r *reading, margin, odds float64, t *table) {
	spreads := safetySpreads
	if r.counted {
		spreads = countedSafetySpreads
	}
	null := margin - spreads*p.Excess.lasting(r, margin)
	effects, returns := t.effects[:len(proofGaps)], t.returns[:len(proofGaps)]
	for i, gap := range proofGaps {
		effects[i] = null - gap*max(null, margin/2)
	}
	r.logEvidence(returns, null, effects, stakeGain*r.span)
	wealth := stats.Wealth(p.Wealth[:])
	wealth.Deposit(proofReserve*stats.Instalment(p.Looks, reserveHalfLife), proofShares[:])
	wealth.Settle(returns, intervalCap*r.span, hedge)
	wealth.Trim(100 * odds)
	p.Looks++
	total := wealth.Total()
	p.Reached = total >= odds || p.Reached && total >= math.Sqrt(odds)
	p.Excess.add(r.Difference-margin, r.Variance, margin)
}

// holds needs the plain average to agree, or quiet intervals could outvote the spikes between them.
func (p *proof) holds(odds float64) bool {
	return p.Reached && p.Excess.z() < -0.7*math.Sqrt(2*math.Log(odds))
}
