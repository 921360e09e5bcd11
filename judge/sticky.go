package judge

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
)

const (
	callersClause = "; callers may keep their version, and those that the canary has got could make that difference"
	stickyAdvice  = "; route each request by itself, or send more callers"
	// settledPrecision is that of a step whose own noise, a quarter of a tolerance, no longer adds much to a doubt.
	settledPrecision = 16
	// nextWithin is the part of the next weight's margin that the canary must leave, for a proof to come in time.
	nextWithin = 0.2
	// leastSticky is the chance that callers stick from which a pass is doubted: just above where it starts, at 0.2.
	leastSticky = 0.25
	// clearingShare is the part of the false promotions that one look at the total may risk: a step has about 100.
	clearingShare = 0.01
	// slowestCallers is the most that they are taken to multiply a version's latency by.
	slowestCallers = 3
	// oddLatency raises the variance between callers for harm, since one caller's requests may all be slow ones.
	oddLatency = 2.5
)

// byCallers is what sticky callers make of a comparison's tests for safety. Checkpoints store the numbers.
type byCallers int32

const (
	callersAlike byCallers = iota
	// callersMayHide says that the canary may owe its pass to the callers that it has got.
	callersMayHide
	// totalClears says that the service as a whole shows the canary to be safe, whichever callers it has got.
	totalClears
)

// lean averages a step's readings, in tolerances, each weighted by its precision.
type lean struct {
	Sum       float64 `cbor:"sum,omitzero"`
	Precision float64 `cbor:"precision,omitzero"`
	// Baseline and Canary sum the variances of a single request, with the same weights.
	Baseline float64 `cbor:"baseline,omitzero"`
	Canary   float64 `cbor:"canary,omitzero"`
	Looks    float64 `cbor:"looks,omitzero"`
}

func (a *lean) add(r *sequential.Reading, tolerance float64) {
	// The bounds keep the sums finite when a value is constant or a tolerance is tiny.
	precision, unit := min(1e12, tolerance*tolerance/r.Variance), tolerance*tolerance
	a.Sum += precision * min(1e12, max(-1e12, r.Difference/tolerance))
	a.Baseline += precision * min(1e12, r.PerValue/unit)
	a.Canary += precision * min(1e12, max(r.PerValue, arith.Bernoulli(r.Counts.X.Rate()))/unit)
	a.Precision += precision
	a.Looks++
}

func (a *lean) contrast(weight float64) bias.Contrast {
	return bias.Contrast{
		Estimate: bias.Estimate{Value: a.Sum / a.Precision, Variance: 1 / a.Precision},
		Weight:   weight, PerRequest: a.Baseline / a.Precision,
	}
}

// explainedByCallers says whether the harm that a test has found may be that of the callers which the canary has got.
// It notes whether anything shows that they stick.
func (m *metric) explainedByCallers(c *comparison, l *look) bool {
	c.Unseen = false
	if !l.partial() || c.Lean.Precision == 0 || m.Kind == Latency && m.Load.Difference().Value > math.Log(slowestCallers) {
		return false
	}
	harm := c.Lean.contrast(l.weight)
	harm.Value, harm.PerRequest = max(harm.Value, c.Harm.Lately()), c.Lean.Canary/c.Lean.Precision
	if harm.ByTotal = m.byTotal(); m.Kind == Latency {
		harm.PerRequest, harm.Usual = harm.PerRequest*oddLatency, true
	}
	shown := m.Kind == Latency && l.callers.Few() || l.callers.Explain(harm, m.callersRisk, c.Lean.Looks < maxDoubtLooks)
	c.Unseen = !shown && l.callers.ExplainUnseen(c.soFar(harm.ByTotal), m.callersRisk)
	return shown || c.Unseen
}

// soFar is the harm in all the steps that the test for harm has seen.
func (c *comparison) soFar(byTotal bias.Estimate) bias.Contrast {
	all := c.Harm.Overall
	return bias.Contrast{
		Estimate:   bias.Estimate{Value: max(1+all.Sum/all.Precision, c.Harm.Lately()), Variance: 1 / all.Precision},
		PerRequest: c.Sampled / all.Precision, ByTotal: byTotal,
	}
}

// nearsNext says that the canary, as it fares, is likely to be shown safe for a next weight that is still partial.
func (c *comparison) nearsNext(next float64) bool {
	return next < 100 && c.Step.Excess.Sum < -nextWithin*c.Step.Excess.Precision
}

// weighCallers decides what sticky callers make of the main tests for safety.
func (m *metric) weighCallers(l *look) {
	c := &m.Main
	c.ByCallers = callersAlike
	sticky := l.callers.Sticky()
	if !l.partial() || c.Lean.Precision == 0 || sticky < leastSticky && c.Excused != StickyTraffic {
		return
	}
	seen := c.Lean.contrast(l.weight)
	seen.ByTotal = m.byTotal()
	hidden, risk := l.callers.Hide(seen, leeway(l.Next)), 1/m.safetyThreshold
	switch {
	case l.Next < 100:
		// The promise rests on the last partial step, and the total tells more at the next weight.
		if seen.ByTotal.Known() && hidden < risk*sticky {
			c.ByCallers = totalClears
		}
	case hidden > risk:
		c.ByCallers = callersMayHide
	case seen.ByTotal.Known() && hidden < clearingShare*risk && l.callers.Certain():
		c.ByCallers = totalClears
	}
}
