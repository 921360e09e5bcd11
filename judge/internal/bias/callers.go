package bias

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/stats"
)

const (
	// The prior chances that requests are split at random, that callers keep their version, and of each steady fault.
	randomPrior, stickyPrior, faultPrior = 0.6, 0.2, 0.05
	// lateLossPrior is the chance, for each later weight, that the canary loses requests only from that weight on.
	lateLossPrior = 0.01
	// faultSize is the standard deviation of a steady fault, on its log scale.
	faultSize = 0.7
	// Most services have a few callers that bypass the route, such as probes and jobs. This is their chance and size.
	slightPrior, slightSize = 0.1, 0.04
	// finestSplit is the number of callers beyond which any router looks sticky, through probes and rounding.
	finestSplit = 1e5
	// unevenOdds is how much likelier a number of callers becomes when it also explains the instances' uneven loads.
	unevenOdds = 40
	// maxFreedom bounds how far those loads are trusted to give the number, since nodes and zones skew them too.
	maxFreedom = 4
	// fewCallers is the number below which one version's callers differ from the other's by about a usual tolerance.
	fewCallers = 120
	// An interval strays by so many standard errors, and so many in a row are a change of the split.
	strayZ, maxStrays = 4, 4
	// lastingLooks dilute one interval in which the weight took hold late, and fit in a step of the default length.
	lastingLooks = 6
	// dispersionDoubt is the number of intervals at which doubt doubles a measured dispersion, as with Student's t.
	dispersionDoubt = 8
	// leastDue is the requests from which a shortfall is taken as normal.
	leastDue = 30
	// keptWeights bounds the state.
	keptWeights = 6
)

// crowds are the numbers of equally busy callers that are weighed against each other.
var crowds = [...]float64{20, 60, 200, 600, 2000, 6000}

const crowdPrior = stickyPrior / float64(len(crowds))

// Callers weighs whether callers keep their version. Each version then serves a sample of callers, not of requests,
// and the canary's share misses its weight by more than chance, and by a different amount at each weight.
type Callers struct {
	Splits [keptWeights]split `cbor:"splits,omitzero"`
	// Chances has the chance, for each of crowds, that so many callers keep their version.
	Chances [len(crowds)]float64 `cbor:"chances,omitzero"`
	// Faulty is the chance of a steady fault that is not slight. At one weight it looks just as callers do.
	Faulty float64 `cbor:"faulty,omitzero"`
	// Loss is the log odds that the canary counts fewer requests than it is sent.
	Loss float64 `cbor:"loss,omitzero"`
	// Uneven says that the instances' loads differ as they would under few callers.
	Uneven bool `cbor:"uneven,omitzero"`
}

// split counts the canary's requests among all at one weight.
type split struct {
	Weight   float64     `cbor:"weight,omitzero"`
	Requests stats.Count `cbor:"requests,omitzero"`
	// Looks counts the intervals in Requests, and Strays the latest ones that were left out.
	Looks  int32 `cbor:"looks,omitzero"`
	Strays int32 `cbor:"strays,omitzero"`
}

// add leaves out a few intervals whose share is far from the others', as it is when a shift comes sooner or later
// than it was said to. If there are more of them than of the others, they are what counts.
func (s *split) add(now stats.Count, dispersion float64) {
	if s.Looks > 0 {
		noise := dispersion * arith.Bernoulli(arith.Plus(s.Requests, now).Rate()) * (1/now.Total + 1/s.Requests.Total)
		if arith.Square(now.Rate()-s.Requests.Rate()) > strayZ*strayZ*noise {
			if s.Strays++; s.Strays < min(s.Looks, maxStrays) {
				return
			}
			s.Requests, s.Looks = stats.Count{}, 0
		}
	}
	s.Requests, s.Looks, s.Strays = arith.Plus(s.Requests, now), s.Looks+1, 0
}

// Unevenness is how the loads of a version's instances differ for good. The zero value is not at all.
type Unevenness struct {
	// Callers is the number that would make them so, if each kept its instance.
	Callers, Freedom float64
}

// A scale is one on which a steady fault moves the share by the same amount at every weight. It also gives its slope.
type scale func(share float64) (value, slope float64)

// The faults are callers that bypass the route, requests that go straight to the canary, and requests that one
// version does not count.
func bypassed(share float64) (float64, float64) { return math.Log(share), 1 / share }
func direct(share float64) (float64, float64)   { return -math.Log1p(-share), 1 / (1 - share) }
func uncounted(share float64) (float64, float64) {
	return math.Log(share / (1 - share)), 1 / arith.Bernoulli(share)
}

// Observe takes an interval at a partial weight. Its share varies dispersion times as much as independent requests'.
func (c *Callers) Observe(weight float64, requests stats.Count, dispersion float64, loads Unevenness) {
	at := &c.Splits[0]
	for i := range c.Splits {
		if s := &c.Splits[i]; at.Weight != weight && (s.Weight == weight || s.Requests.Total < at.Requests.Total) {
			at = s
		}
	}
	if at.Weight != weight {
		*at = split{Weight: weight}
	}
	at.add(requests, dispersion)

	sorted := c.Splits
	seen := splits(slices.DeleteFunc(sorted[:], func(s split) bool { return s.Requests.Total == 0 }))
	slices.SortFunc(seen, func(a, b split) int { return cmp.Compare(a.Weight, b.Weight) })
	looks := 1.0
	for _, s := range seen {
		looks += float64(s.Looks)
	}
	c.weigh(seen, dispersion+(dispersion-1)*dispersionDoubt/looks, loads)
}

// weigh compares the explanations of the splits.
func (c *Callers) weigh(seen splits, dispersion float64, loads Unevenness) {
	var logs [len(crowds) + 5]float64
	others := logs[:0]
	for _, crowd := range crowds {
		others = append(others, math.Log(crowdPrior*loads.odds(crowd))+seen.logChance(crowd, dispersion))
	}
	others = append(others, math.Log(randomPrior)+seen.logChance(finestSplit, dispersion))
	// Callers that bypass the route can only lower the share.
	if chance, size := seen.logChanceOfFault(bypassed, slightSize, dispersion); size < 0 {
		others = append(others, math.Log(slightPrior)+chance)
	}
	faultless := floats.LogSumExp(others)
	for _, on := range [...]scale{bypassed, direct} {
		chance, _ := seen.logChanceOfFault(on, faultSize, dispersion)
		others = append(others, math.Log(faultPrior)+chance)
	}
	loss, prior := -arith.MaxValue, faultPrior
	for from := range seen {
		chance, size := seen[from:].logChanceOfFault(uncounted, faultSize, dispersion)
		if chance += math.Log(prior) + seen[:from].logChance(finestSplit, dispersion); size < 0 {
			loss = logAdd(loss, chance)
		} else if from == 0 {
			others = append(others, chance)
		}
		prior = lateLossPrior
	}
	rest := floats.LogSumExp(others)
	all := logAdd(rest, loss)
	for i := range crowds {
		c.Chances[i] = math.Exp(others[i] - all)
	}
	c.Faulty, c.Loss, c.Uneven = -math.Expm1(faultless-all), loss-rest, loads.Callers > 0
}

func logAdd(a, b float64) float64 { return max(a, b) + math.Log1p(math.Exp(-math.Abs(a-b))) }

// odds is the factor by which the loads favour a number of callers, by the chi-squared likelihood.
func (u Unevenness) odds(crowd float64) float64 {
	if u.Callers == 0 {
		return 1
	}
	ratio := crowd / u.Callers
	return 1 + unevenOdds*math.Exp(min(maxFreedom, u.Freedom)/2*(math.Log(ratio)+1-ratio))
}

// splits are in the order of their weights.
type splits []split

// logChance is that of the splits among so many callers. A caller that the canary has got stays with it as the weight
// rises, so the share's error is a Brownian bridge over the weight.
func (seen splits) logChance(crowd, dispersion float64) (sum float64) {
	var off Estimate
	var below float64
	for _, s := range seen {
		kept := (1 - s.Weight) / (1 - below)
		off = Estimate{kept * off.Value, kept*kept*off.Variance + kept*(s.Weight-below)/crowd}
		now := Estimate{s.Requests.Rate() - s.Weight, arith.Bernoulli(s.Weight) * dispersion / s.Requests.Total}
		sum += logNormal(now.Value-off.Value, now.Variance+off.Variance)
		off, below = off.with(now), s.Weight
	}
	return sum
}

// logChanceOfFault also gives the fault's size, which is negative if the canary has too few requests.
func (seen splits) logChanceOfFault(on scale, usual, dispersion float64) (sum, size float64) {
	fault := Estimate{Variance: usual * usual}
	for _, s := range seen {
		share := (s.Requests.Events + 0.5) / (s.Requests.Total + 1)
		got, slope := on(share)
		due, _ := on(s.Weight)
		now := Estimate{got - due, slope * slope * arith.Bernoulli(share) * (1/finestSplit + dispersion/s.Requests.Total)}
		sum += logNormal(now.Value-fault.Value, now.Variance+fault.Variance) + math.Log(slope)
		fault = fault.with(now)
	}
	return sum, fault.Value
}

// Lacking is the part of the requests due to the canary at a weight that it has not counted, going by the baseline's.
// It is 0 if chance explains that, which takes one more standard error since it is asked in every interval.
func (c *Callers) Lacking(weight float64) float64 {
	for _, s := range c.Splits {
		if _, most := s.Requests.Wilson(lossZ + 1); s.Weight == weight && most < weight &&
			weight*s.Requests.Total >= leastDue {
			canary := s.Requests.Events
			return 1 - canary*(1-weight)/(weight*(s.Requests.Total-canary))
		}
	}
	return 0
}

// Sticky is the chance that callers keep their version.
func (c *Callers) Sticky() float64 { return min(1, floats.Sum(c.Chances[:])) }

// Count is about how many equally busy callers there are, if they do.
func (c *Callers) Count() float64 {
	var sum float64
	for i, crowd := range crowds {
		sum += c.Chances[i] * math.Log(crowd)
	}
	return math.Exp(arith.Ratio(sum, c.Sticky()))
}

// Certain says that callers keep their version, beyond much doubt.
func (c *Callers) Certain() bool { return c.Sticky() > 0.8 || c.Uneven && c.Sticky() > 0.6 }

// Few says that they are too few to compare the versions.
func (c *Callers) Few() bool { return c.Certain() && c.Count() < fewCallers }

// Lasted says that the share at a weight has been seen for long enough to be put down to the callers.
func (c *Callers) Lasted(weight float64) bool {
	return slices.ContainsFunc(c.Splits[:], func(s split) bool { return s.Weight == weight && s.Looks >= lastingLooks })
}
