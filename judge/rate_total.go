package judge

import (
	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/bias"
)

// pastFloor is how far, in tolerances, even a steady share is taken to have moved since before the rollout.
const pastFloor = 0.05

// byTotal gives the canary's harm in tolerances, if it alone has moved the service's total since before the rollout.
// Only shares are steady enough for that.
func (m *metric) byTotal() bias.Estimate {
	r, isRate := m.measure.(*rate)
	if !isRate {
		return bias.Estimate{}
	}
	moved, unit := r.totalMoved()
	if !moved.Known() {
		return bias.Estimate{}
	}
	return bias.Estimate{Value: moved.Value / unit, Variance: (moved.Variance + r.Drifted.Variance()) / (unit * unit)}
}

// totalMoved is how far both versions' share of bad events in this step lies above that before the rollout.
// A canary at the tolerance moves it by unit.
func (r *rate) totalMoved() (moved bias.Estimate, unit float64) {
	step, tolerance, dispersion := &r.Tallies[thisStep], r.tolerance(), r.dispersion()
	requests := step.Baseline.Samples + step.Canary.Samples
	perTrial := arith.Bernoulli(max(tolerance/4, arith.Ratio(r.Past.Events, r.Past.Total)))
	past := r.Past.Share(perTrial, dispersion)
	if !past.Known() || step.Weight == 0 {
		return bias.Estimate{}, 0
	}
	events := (step.Baseline.Sum*step.Baseline.Samples + step.Canary.Sum*step.Canary.Samples) / step.Weight
	total := r.own(events / requests)
	noise := past.Variance + dispersion*max(perTrial, arith.Bernoulli(total))/requests + arith.Square(pastFloor*tolerance)
	return bias.Estimate{Value: total - past.Value, Variance: noise}, tolerance * step.Canary.Samples / requests
}

// followDrift looks for a move of the total that neither the canary nor its callers can have made.
func (r *rate) followDrift(l *look) {
	if l.Fresh {
		r.Drifted.BeginStep()
	}
	if l.partial() {
		moved, unit := r.totalMoved()
		effect, reach := arith.Ratio(r.Main.Lean.Sum, r.Main.Lean.Precision), (1+bias.OddCallers)*unit
		r.Drifted.Observe(moved, reach*min(0, effect), reach*max(1, effect))
	}
}
