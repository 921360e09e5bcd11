// Package variance models the noise that sampling does not explain: how instances differ, and how a baseline moves.
//
// Constants that are not derived where they stand are chosen, and "make calibrate" checks them together.
package variance

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
)

const (
	// trackedInstances bounds the state for any fleet. So many a side give their spread to about a fifth.
	trackedInstances = 12
	// forgetAfter is the number of intervals after which a silent instance gives up its place.
	// It outlasts lost scrapes, and frees a replaced pod's place within 5 minutes at 15 s.
	forgetAfter = 20
	// SwingMemory is the share of the evidence on swings that each interval keeps.
	// 50 looks give a steady variance, and still follow a service within a step.
	SwingMemory = 1 - 1.0/swingLooks
	swingLooks  = 50
	// swingPersistence is how much more a swing weighs than if each interval drew it anew:
	// (1+ρ)/(1−ρ), at an autocorrelation ρ of a half.
	swingPersistence = 3
	// burstClip bounds one squared swing, in variances, so that a burst beyond 3σ does not pass for noise.
	burstClip = 9
	// assumedFreedom is how many instances' worth of belief the assumed spread gets: three real ones match it.
	assumedFreedom = 2
	// brokenDistance is the squared distance, in variances, of an instance that is broken. Chance never gives 10σ.
	brokenDistance = 100
)

// instance is the running mean of how one instance differs from its version.
type instance struct {
	ID     uint32  `cbor:"id,omitzero"`
	Mean   float32 `cbor:"mean,omitzero"`
	Weight float32 `cbor:"weight,omitzero"` // the sum of precisions
	Seen   uint16  `cbor:"seen,omitzero"`
	Looks  uint16  `cbor:"looks,omitzero"`
}

type fleet [trackedInstances]instance

// Instances measures how instances of one version differ: for good (spread, a random effect),
// and from one interval to the next (swings, which make counts overdispersed).
type Instances struct {
	Baseline fleet `cbor:"baseline,omitzero"`
	Canary   fleet `cbor:"canary,omitzero"`
	// Pair follows the difference between the versions, when each has a single instance.
	Pair  instance `cbor:"pair,omitzero"`
	Clock uint16   `cbor:"clock,omitzero"`
	// Squares sums squared swings over their sampling variance, Freedom counts them, and Precision sums 1/variance.
	Squares   float64 `cbor:"squares,omitzero"`
	Freedom   float64 `cbor:"freedom,omitzero"`
	Precision float64 `cbor:"precision,omitzero"`
}

// Noise describes the values of one interval to [Instances.Observe].
type Noise struct {
	Unit float64 // the difference that counts as 1
	// Baseline and canary are the sampling variances of a single value.
	Baseline, Canary float64
	// Unknown is set when those variances are placeholders, and the real one is to be learnt from the swings.
	Unknown bool
	// Pair lets the difference between two single instances stand in for their swings.
	Pair bool
}

// CountNoise describes counts of events. Rates are taken to be at least floor, so that intervals
// without events count as calm ones, and bursts are not all that is ever measured.
func CountNoise(baseline, canary *Parts, floor float64) Noise {
	floor = arith.Bernoulli(min(0.5, floor))
	b, c := arith.Bernoulli(baseline.Mean()), arith.Bernoulli(canary.Mean())
	return Noise{Unit: 1, Baseline: max(floor, b), Canary: max(floor, c)}
}

// Observe adds one interval of both versions.
func (in *Instances) Observe(baseline, canary *Parts, n Noise) {
	in.Clock++
	in.Squares *= SwingMemory
	in.Freedom *= SwingMemory
	in.Precision *= SwingMemory
	usual := math.Inf(1)
	if in.Freedom > 3 && in.Squares > 0 {
		usual = in.Squares / in.Freedom
	}
	clip := math.Inf(1)
	if !n.Unknown {
		usual = max(1, usual)
		clip = burstClip * usual
	}
	in.observeVersion(&in.Baseline, baseline, n.Baseline, n.Unit, clip)
	in.observeVersion(&in.Canary, canary, n.Canary, n.Unit, clip)
	if n.Pair && len(baseline.each) == 1 && len(canary.each) == 1 {
		variance := (n.Baseline/baseline.Num + n.Canary/canary.Num) / arith.Square(n.Unit)
		difference := (canary.Mean() - baseline.Mean()) / n.Unit / math.Sqrt2
		if in.swing(&in.Pair, difference, variance/2, 1, burstClip*usual) > burstClip*usual {
			in.Pair = instance{} // the versions have moved apart, which must not go on passing for noise
		}
	}
}

func (in *Instances) observeVersion(known *fleet, p *Parts, variance, unit, clip float64) {
	var sum, num, count float64
	for _, one := range p.each {
		if one.id != 0 {
			sum, num, count = sum+one.sum, num+one.num, count+1
		}
	}
	if count < 2 || variance <= 0 {
		return
	}
	for _, one := range p.each {
		if slot := known.find(one.id, in.Clock); slot != nil && one.num < num {
			// An instance is part of the mean that it is compared with, which shrinks its difference.
			difference := (one.sum/one.num - sum/num) / unit / math.Sqrt(1-one.num/num)
			in.swing(slot, difference, variance/one.num/arith.Square(unit), 1-1/count, clip)
		}
	}
}

// swing adds an instance's difference, and gives its squared distance from that instance's mean, in variances.
func (in *Instances) swing(slot *instance, difference, variance, freedom, clip float64) (stray float64) {
	if !arith.Within(variance, 1e-18, 1e18) || !arith.Within(difference, -1e9, 1e9) {
		return 0
	}
	mean, weight := float64(slot.Mean), float64(slot.Weight)
	if weight > 0 {
		total := variance + 1/weight
		stray = arith.Square(difference-mean) / total
		in.Squares += freedom * min(clip, stray)
		in.Freedom += freedom
		in.Precision += freedom * (1 + 1/max(1, float64(slot.Looks))) / total
	}
	weight = weight*SwingMemory + 1/variance
	slot.Mean = float32(mean + (difference-mean)/variance/weight)
	slot.Weight = float32(weight)
	slot.Looks = min(slot.Looks+1, swingLooks)
	return stray
}

// find gives an instance's place, or nil when it has no name or all places are taken.
func (known *fleet) find(id uint32, clock uint16) *instance {
	if id == 0 {
		return nil
	}
	var free *instance
	for i := range known {
		slot := &known[i]
		if slot.ID == id {
			slot.Seen = clock
			return slot
		}
		if free == nil && (slot.ID == 0 || clock-slot.Seen > forgetAfter) {
			free = slot
		}
	}
	if free != nil {
		*free = instance{ID: id, Seen: clock}
	}
	return free
}

// surplus is the part of Squares that sampling cannot plausibly explain.
func (in *Instances) surplus(standardErrors float64) float64 {
	return max(0, in.Squares-in.Freedom-standardErrors*math.Sqrt(2*in.Freedom))
}

// Dispersion is how many times the variance of independent requests the counts have.
// It discounts two standard errors, so that independent requests nearly always count in full.
func (in *Instances) Dispersion() float64 { return 1 + arith.Ratio(in.surplus(2), in.Freedom) }

// Swings is the variance that one instance's swings add to an interval.
// Until they have been measured for a while, it adds a fading guess based on the assumed spread.
func (in *Instances) Swings(assumedSpread float64) float64 {
	guess := arith.Square(1.5*assumedSpread) / (1 + arith.Square(in.Freedom/2))
	return swingPersistence * (arith.Ratio(in.surplus(1), in.Precision) + guess)
}

// Spread is the variance of the lasting differences between the baseline's instances. It leans on the
// assumed variance as far as they are too few or too noisy to tell. The variance of an instance's mean
// is its sampling variance times scale, plus swings over its number of intervals.
func (in *Instances) Spread(assumed, scale, swings float64) float64 {
	var count, sum, squares, noise, farthest float64
	for _, slot := range in.Baseline {
		if slot.Weight > 0 {
			count++
			mean := float64(slot.Mean)
			sum, squares = sum+mean, squares+mean*mean
			if math.Abs(mean) > math.Abs(farthest) {
				farthest = mean
			}
			noise += scale/float64(slot.Weight) + swings/max(1, float64(slot.Looks))
		}
	}
	if count < 2 {
		return assumed
	}
	measured, noise := squares/count, noise/count
	if count >= 4 {
		// One instance far from all the others is broken, and says nothing of how instances differ.
		others := (sum - farthest) / (count - 1)
		variance := (squares - arith.Square(farthest) - (count-1)*arith.Square(others)) / (count - 2)
		if arith.Square(farthest-others) > brokenDistance*max(variance, assumed+noise) {
			measured, count = variance, count-1
		}
	}
	measured = max(0, measured-noise)
	signal := max(assumed, measured)
	trust := arith.Square(arith.Ratio(signal, signal+noise))
	freedom := trust * (count - 1)
	// A few instances often look more alike than they are:
	// pull a small spread up, and enlarge a large one as Student's t does.
	pulled := (assumedFreedom*assumed + freedom*measured) / (assumedFreedom + freedom)
	return max(pulled, trust*measured*(1+1/max(3, count-1)))
}

// ForgetBaseline drops what is known of how the baseline's instances differ for good.
func (in *Instances) ForgetBaseline() { in.Baseline = fleet{} }

// ForgetPair drops what is known of how two single instances differ for good.
func (in *Instances) ForgetPair() { in.Pair = instance{} }
