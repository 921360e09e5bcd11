package bias

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/histogram"
)

const (
	// CallerShare is the part of the variance between requests that is taken to lie between callers, since no label
	// tells. It covers callers that fail a fifth of their requests, or whose latencies differ by a quarter.
	CallerShare = 0.2
	// OddCallers is the part of a canary's effect that odd callers may add to it, or take from it.
	OddCallers = 0.25
	// pastMisleads is the chance that the total has moved for reasons of its own.
	pastMisleads = 0.002
	// Harm is put down to the callers from these odds that they stick. With a total to speak for or against them,
	// less will do. Without one the split must be nearly certain, unless the harm is usual between callers.
	oddsSupported, oddsUsual, oddsAlone = 0.5, 1, 4
	// mostByTotal bounds what the total may add to the odds for good, since a rate that drifts down looks the same.
	mostByTotal = 8
	// oddsEarly applies while more of the total may still tell, since that costs only a wait. It also applies when the
	// instances' loads are uneven, as few callers would make them. Even a split that matches stays above it then.
	oddsEarly = 0.07
	// So many callers often split too near the weight to show, and a few odd ones among them still look like harm.
	// quietCrowd is its place in crowds. quietShare stands for CallerShare there: it covers one caller in a hundred
	// that fails a fifth of its requests. More would delay every rollback for moderate harm at the first weight.
	quietCrowd, quietShare = 4, 0.06
	// mostUnseen bounds that harm, in tolerances. It matters below a weight of about 1%, where the canary has so few of
	// those callers that it seldom has an odd one. A canary within it can still be shown safe for a weight of 10%.
	mostUnseen = 8
)

// Contrast is how much worse the canary has been in one step, in tolerances.
type Contrast struct {
	Estimate
	// Weight is the canary's, and PerRequest the variance of a single request's value.
	Weight, PerRequest float64
	// ByTotal is the same by how far the service as a whole has moved since before the rollout, if that is known.
	// Moving callers from one version to the other leaves the total as it was.
	ByTotal Estimate
	// Usual says that callers often differ by this much, as they do in latency.
	Usual bool
}

// among adds the doubt about which of a number of callers each version has got.
func (c *Contrast) among(crowd float64) Estimate {
	return Estimate{c.Value, c.Variance + CallerShare*c.PerRequest/crowd/arith.Bernoulli(c.Weight)}
}

// Explain says whether a canary within half the tolerance looks this bad through its callers, more often than risk.
func (c *Callers) Explain(harm Contrast, risk float64, early bool) bool {
	var chance float64
	for i, crowd := range crowds {
		// A few odd callers make a heavier tail than the normal one, so this is the logistic.
		e := harm.among(crowd)
		chance += c.Chances[i] / (1 + math.Exp(1.7*(e.Value-0.5)/math.Sqrt(e.Variance)))
	}
	least, unmoved, rest := float64(oddsAlone), harm.unmoved(early), 1-c.Sticky()
	switch {
	case c.Uneven || early && harm.ByTotal.Known():
		least = oddsEarly
	case harm.ByTotal.Known():
		least = oddsSupported
	case harm.Usual:
		least, rest = oddsUsual, rest-c.Faulty
	}
	return c.Sticky()*unmoved > least*rest && chance*unmoved > risk
}

// ExplainUnseen is the same for callers that the split has neither shown nor ruled out. The harm is that of the whole
// rollout, and its PerRequest is over the variance of the split. A p-value times a likelihood ratio is below risk
// with a chance of at most risk, so this needs no belief about how often callers stick.
func (c *Callers) ExplainUnseen(harm Contrast, risk float64) bool {
	unrefuted := min(1, c.Chances[quietCrowd]/crowdPrior) * harm.unmoved(false)
	spread := math.Sqrt(harm.Variance + quietShare*harm.PerRequest/crowds[quietCrowd])
	return harm.Value < mostUnseen && unrefuted*histogram.TailOf((harm.Value-0.5)/spread) > risk
}

// unmoved is the factor by which the total favours a canary within half the tolerance over one as bad as it looks.
func (c *Contrast) unmoved(early bool) float64 {
	total := c.ByTotal
	if !total.Known() {
		return 1
	}
	if !early {
		total = c.unlessFallen()
	}
	fit := func(value float64) float64 {
		return pastMisleads + math.Exp(-arith.Square(total.Value-value)/total.Variance/2)
	}
	own := min((1+OddCallers)*c.Value, max((1-OddCallers)*c.Value, total.Value))
	odds := fit(min(0.5, max(0, total.Value))) / fit(own)
	if early {
		return odds
	}
	return min(odds, mostByTotal)
}

// unlessFallen is ByTotal. A total that has fallen is no credit to the canary. If it has fallen by more than
// the canary seems better, that shows how far the past misleads.
func (c *Contrast) unlessFallen() Estimate {
	unexplained := min(0, c.ByTotal.Value-min(0, c.Value))
	return Estimate{max(0, c.ByTotal.Value), c.ByTotal.Variance + arith.Square(unexplained)}
}

// Scarcity is the expectation of 1 over the number of callers that keep their version.
func (c *Callers) Scarcity() (sum float64) {
	for i, crowd := range crowds {
		sum += c.Chances[i] / crowd
	}
	return sum
}

// Hide is the chance that callers stick, and make a canary beyond margin look this good.
func (c *Callers) Hide(seen Contrast, margin float64) (chance float64) {
	total := seen.unlessFallen()
	for i, crowd := range crowds {
		e := total.with(seen.among(crowd))
		chance += c.Chances[i] * histogram.TailOf((margin-e.Value)/math.Sqrt(e.Variance))
	}
	return chance
}
