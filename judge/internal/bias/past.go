package bias

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
)

const (
	// minPast is the number of intervals that show how steady a share is.
	minPast = 8
	// driftZ is the standard errors that tell a drift from chance. A steady share shows one in 1% of the checks.
	driftZ = 2.5
	// trendReach is how much farther a trend takes a share from its past mean, squared, than it did within that past:
	// 3(1+s/n)², for a past of n = 40 intervals and a step of s = 12.
	trendReach = 5
)

// Past is a share of bad events before the rollout.
type Past struct {
	Events float64 `cbor:"events,omitzero"`
	Total  float64 `cbor:"total,omitzero"`
	// Residuals sums the intervals' distances from the share so far, in standard errors. They add up under a trend.
	// Squares sums their squares, and Looks counts them.
	Residuals float64 `cbor:"residuals,omitzero"`
	Squares   float64 `cbor:"squares,omitzero"`
	Looks     float64 `cbor:"looks,omitzero"`
}

// Add takes an interval. floor is the least variance of one trial.
func (p *Past) Add(events, total, floor float64) {
	if p.Total > 0 {
		perTrial := max(floor, arith.Bernoulli((p.Events+events)/(p.Total+total)))
		residual := (events/total - p.Events/p.Total) / math.Sqrt(perTrial*(1/total+1/p.Total))
		p.Residuals, p.Squares, p.Looks = p.Residuals+residual, p.Squares+residual*residual, p.Looks+1
	}
	p.Events, p.Total = p.Events+events, p.Total+total
}

// Share is what the share would be now without the canary. Whatever sampling does not explain of its moves
// is taken to go on.
func (p *Past) Share(perTrial, dispersion float64) Estimate {
	if p.Looks < minPast {
		return Estimate{}
	}
	unrest := max(0, p.Squares/p.Looks-dispersion*(1+2*math.Sqrt(2/p.Looks))) * p.Looks
	// The residuals' sum shows a slow trend long before their squares do. Its square is 3/4 of what they gain by it.
	if trend := arith.Square(p.Residuals) / p.Looks; trend > driftZ*driftZ*dispersion {
		unrest = max(unrest, trend*4/3)
	}
	return Estimate{p.Events / p.Total, perTrial * (dispersion + trendReach*unrest) / p.Total}
}

// Drift is how far a share has been seen to move from its Past by itself. At a higher weight, a move of that size
// can pass for the canary's harm, or hide it.
type Drift struct {
	// Now is this step's, and Earlier the most that a step has ended with.
	Now     float64 `cbor:"now,omitzero"`
	Earlier float64 `cbor:"earlier,omitzero"`
}

// BeginStep marks the start of a step.
func (d *Drift) BeginStep() { *d = Drift{Earlier: d.most()} }

// Observe takes how far the share has moved in this step, and the range of what the canary can have moved it by.
func (d *Drift) Observe(moved Estimate, least, most float64) {
	if d.Now = max(0, least-moved.Value, moved.Value-most); d.Now < driftZ*math.Sqrt(moved.Variance) {
		d.Now = 0
	}
}

// Variance is what the drift adds to that of [Past.Share].
func (d *Drift) Variance() float64 { return trendReach * arith.Square(d.most()) }

func (d *Drift) most() float64 { return max(d.Now, d.Earlier) }
