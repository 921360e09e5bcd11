// Package split does the arithmetic of dividing two versions' share of a route.
package split

import (
	"slices"

	"github.com/gavel-judge/gavel/steps"
)

// Side says whose a destination is.
type Side int

// The sides.
const (
	Other Side = iota
	Baseline
	Canary
)

// Share is one destination's weight, as the proxy reads it.
type Share struct {
	Side   Side
	Weight int64
}

// Split is a route's destinations, in order.
type Split []Share

// Count returns the number of a side's destinations.
func (s Split) Count(side Side) int {
	n := 0
	for _, share := range s {
		if share.Side == side {
			n++
		}
	}
	return n
}

// Has reports whether a side has a destination.
func (s Split) Has(side Side) bool { return s.Index(side) >= 0 }

// Index returns a side's first destination with weight, or else its first, or else -1.
func (s Split) Index(side Side) int {
	if i := slices.IndexFunc(s, func(share Share) bool { return share.Side == side && share.Weight > 0 }); i >= 0 {
		return i
	}
	return slices.IndexFunc(s, func(share Share) bool { return share.Side == side })
}

// Sum returns a side's weight. Negative weights count as none.
func (s Split) Sum(side Side) int64 {
	var sum int64
	for _, share := range s {
		if share.Side == side {
			sum += max(share.Weight, 0)
		}
	}
	return sum
}

// Pair returns the weight of the two versions together.
func (s Split) Pair() int64 { return s.Sum(Baseline) + s.Sum(Canary) }

// Total returns the weight of all destinations.
func (s Split) Total() int64 { return s.Pair() + s.Sum(Other) }

// Negative reports whether any weight is below zero.
func (s Split) Negative() bool {
	return slices.ContainsFunc(s, func(share Share) bool { return share.Weight < 0 })
}

// Percent returns the canary's percentage of the pair's weight, to the finest weight that a step can have.
// It is 0 or 100 only when that is exact.
func (s Split) Percent() float64 { return steps.WeightOf(int(s.canaryOf(steps.AllParts))) }

// WholePercent is Percent for routes that Round shifts, where the nearest weight counts as the one that was asked for.
func (s Split) WholePercent() float64 { return float64(s.canaryOf(100)) }

func (s Split) canaryOf(whole int64) int64 {
	if s.Pair() == 0 {
		return 0
	}
	return part(whole, s.Sum(Canary), s.Pair())
}

// fraction writes a percentage as parts of the least power of ten, from 100, that holds it: 0.1 is 1 of 1000.
func fraction(percent float64) (parts, whole int64) {
	parts, whole = int64(steps.Parts(percent)), steps.AllParts
	for whole > 100 && parts%10 == 0 {
		parts, whole = parts/10, whole/10
	}
	return parts, whole
}

// Shift gives the canary a percentage of the pair's share, where weights are proportional and at most limit.
// Both sides must have a destination. A split that is right already comes back as it is.
//
// Other destinations keep their exact share. They also keep their weights, unless the pair's does not
// divide evenly: then all weights grow by the least factor that makes it. Past the limit, Shift rounds.
func (s Split) Shift(percent float64, limit int64) Split {
	pair := s.Pair()
	p, whole := fraction(percent)
	if s.Sum(Canary)*whole == pair*p || pair > limit/100 && s.Sum(Canary) == part(pair, p, whole) {
		return s
	}
	if s.Sum(Other) == 0 {
		return s.divide(whole, p)
	}
	factor := whole / gcd(whole, pair*p)
	if exact := s.times(factor).divide(pair*factor, pair*factor*p/whole); exact.within(limit) {
		return exact
	}
	// The larger the weights, the less is lost in rounding.
	scaled := s.times(max(limit/s.Total(), 1))
	if rounded := scaled.Round(percent); rounded.within(limit) {
		return rounded
	}
	// The pair outweighs what one destination may hold, so every weight must shrink.
	for i := range scaled {
		scaled[i].Weight = part(limit, max(s[i].Weight, 0), s.Total())
	}
	return scaled.Round(percent)
}

func (s Split) times(factor int64) Split {
	scaled := slices.Clone(s)
	for i := range scaled {
		scaled[i].Weight *= factor
	}
	return scaled
}

// Round gives the canary the whole weight nearest to a percentage of the pair's, and keeps the total.
// It is for routes whose weights must add up to 100.
func (s Split) Round(percent float64) Split {
	canary := part(s.Pair(), int64(steps.Parts(percent)), steps.AllParts)
	if canary == s.Sum(Canary) {
		return s
	}
	return s.divide(s.Pair(), canary)
}

// divide gives each side's weight to one of its destinations.
func (s Split) divide(pair, canary int64) Split {
	next := slices.Clone(s)
	for i := range next {
		if next[i].Side != Other {
			next[i].Weight = 0
		}
	}
	next[s.Index(Baseline)].Weight = pair - canary
	next[s.Index(Canary)].Weight = canary
	return next
}

func (s Split) within(limit int64) bool {
	return !slices.ContainsFunc(s, func(share Share) bool { return share.Weight > limit })
}

// part rounds whole*n/d, but never a fraction to all of the whole, nor to none if there is a choice.
func part(whole, n, d int64) int64 {
	rounded := (2*whole*n + d) / (2 * d)
	if n > 0 && n < d && whole > 0 {
		return min(max(rounded, 1), whole-1)
	}
	return rounded
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
