package judge

import "math"

const (
	// trackedInstances bounds the state for any fleet. So many a side give a good estimate of their spread.
	trackedInstances = 12
	// forgetAfter is the number of intervals after which a silent instance gives up its place.
	forgetAfter = 20
	// swingMemory is the share of the evidence on swings that each interval keeps.
	swingMemory = 0.98
	// swingPersistence is how much more a swing weighs than if each interval drew it anew:
	// 3 when half of it lasts into the next interval.
	swingPersistence = 3
)

// part is one instance's share of an interval.
type part struct {
	id       uint32 // 0 when the instance is not known
	sum, num float64
}

// parts is one version's interval, by instance.
type parts struct {
	each     []part
	sum, num float64
}

func (p *parts) reset() { *p = parts{each: p.each[:0]} }

func (p *parts) add(instance string, sum, num float64) {
	if num >= leastCount {
		p.each = append(p.each, part{hash(instance), sum, num})
		p.sum += sum
		p.num += num
	}
}

func (p *parts) mean() float64 { return ratio(p.sum, p.num) }

// concentration is 1/k for k equally busy instances.
func (p *parts) concentration() (sum float64) {
	for _, one := range p.each {
		sum += square(one.num / p.num)
	}
	return sum
}

// worst is the known instance with the largest sum above its due, and the mean of all the others.
func (p *parts) worst() (worst part, others float64, found bool) {
	mean, most, known := p.mean(), 0.0, 0
	for _, one := range p.each {
		if one.id == 0 {
			continue
		}
		known++
		if excess := one.sum - mean*one.num; excess > most {
			worst, most = one, excess
		}
	}
	return worst, ratio(p.sum-worst.sum, p.num-worst.num), known > 1 && most > 0
}

// lone says whether one instance of several accounts for most of the excess over base.
func (p *parts) lone(base float64) bool {
	_, others, found := p.worst()
	return found && others-base < (p.mean()-base)/3
}

// calm is the number of events without the burst of a single instance, if there was one.
func (p *parts) calm(dispersion float64) float64 {
	worst, others, found := p.worst()
	due := others * worst.num
	if found && len(p.each) > 2 && worst.sum > due+4*math.Sqrt(dispersion*(due+1)*p.num/(p.num-worst.num)) {
		return p.sum - worst.sum + due
	}
	return p.sum
}

// hash is FNV-1a, with 0 kept for the empty name.
func hash(name string) uint32 {
	if name == "" {
		return 0
	}
	h := uint32(2166136261)
	for i := range len(name) {
		h = (h ^ uint32(name[i])) * 16777619
	}
	return max(1, h)
}

// instance is the running mean of how one instance differs from its version.
type instance struct {
	ID, Seen     uint32
	Mean, Weight float32 // Weight is the sum of precisions
	Looks        float32
}

// instances measures how instances of one version differ: for good (spread), and from one interval to the next (swings).
type instances struct {
	Baseline, Canary [trackedInstances]instance
	// Pair follows the difference between the versions, when each has a single instance.
	Pair  instance
	Clock uint32
	// Squares sums squared swings over their sampling variance, Freedom counts them, and Precision sums 1/variance.
	Squares, Freedom, Precision float64
}

// noise describes the values of one interval to instances.observe.
type noise struct {
	unit float64 // the difference that counts as 1
	// baseline and canary are the sampling variances of a single value.
	baseline, canary float64
	// clip bounds one swing, in multiples of the variance so far, so that a burst does not pass for noise.
	clip float64
	// pair lets the difference between two single instances stand in for their swings.
	pair bool
}

func (in *instances) observe(baseline, canary *parts, n noise) {
	in.Clock++
	in.Squares *= swingMemory
	in.Freedom *= swingMemory
	in.Precision *= swingMemory
	most := math.Inf(1)
	if in.Freedom > 3 {
		most = n.clip * max(1, in.Squares/in.Freedom)
	}
	in.observeVersion(&in.Baseline, baseline, n.baseline, n.unit, most)
	in.observeVersion(&in.Canary, canary, n.canary, n.unit, most)
	if n.pair && len(baseline.each) == 1 && len(canary.each) == 1 {
		variance := (n.baseline/baseline.num + n.canary/canary.num) / square(n.unit)
		in.swing(&in.Pair, (canary.mean()-baseline.mean())/n.unit/math.Sqrt2, variance/2, 1, most)
	}
}

func (in *instances) observeVersion(known *[trackedInstances]instance, p *parts, variance, unit, most float64) {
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
		if slot := in.find(known, one.id); slot != nil && one.num < num {
			// An instance is part of the mean that it is compared with, which shrinks its difference.
			difference := (one.sum/one.num - sum/num) / unit / math.Sqrt(1-one.num/num)
			in.swing(slot, difference, variance/one.num/square(unit), 1-1/count, most)
		}
	}
}

func (in *instances) swing(slot *instance, difference, variance, freedom, most float64) {
	if !within(variance, 1e-18, 1e18) || !within(difference, -1e9, 1e9) {
		return
	}
	mean, weight := float64(slot.Mean), float64(slot.Weight)
	if weight > 0 {
		total := variance + 1/weight
		in.Squares += freedom * min(most, square(difference-mean)/total)
		in.Freedom += freedom
		in.Precision += freedom * (1 + 1/max(1, float64(slot.Looks))) / total
	}
	weight = weight*swingMemory + 1/variance
	slot.Mean = float32(mean + (difference-mean)/variance/weight)
	slot.Weight = float32(weight)
	slot.Looks = float32(float64(slot.Looks)*swingMemory + 1)
}

// find gives an instance's place, or nil when it has no name or all places are taken.
func (in *instances) find(known *[trackedInstances]instance, id uint32) *instance {
	if id == 0 {
		return nil
	}
	var free *instance
	for i := range known {
		slot := &known[i]
		if slot.ID == id {
			slot.Seen = in.Clock
			return slot
		}
		if free == nil && (slot.ID == 0 || in.Clock-slot.Seen > forgetAfter) {
			free = slot
		}
	}
	if free != nil {
		*free = instance{ID: id, Seen: in.Clock}
	}
	return free
}

// surplus is the part of Squares that sampling cannot plausibly explain.
func (in *instances) surplus(standardErrors float64) float64 {
	return max(0, in.Squares-in.Freedom-standardErrors*math.Sqrt(2*in.Freedom))
}

// dispersion is how many times the variance of independent requests the counts have.
func (in *instances) dispersion() float64 { return 1 + ratio(in.surplus(2), in.Freedom) }

// swings is the variance that one instance's swings add to an interval.
// Until they have been measured for a while, it adds a fading guess based on the assumed spread.
func (in *instances) swings(assumedSpread float64) float64 {
	return swingPersistence * (ratio(in.surplus(1), in.Precision) + square(1.5*assumedSpread)/(1+square(in.Freedom/2)))
}

// spread is the variance of the lasting differences between the baseline's instances. It leans on the
// assumed variance as far as they are too few or too noisy to tell. The variance of an instance's mean
// is its sampling variance times scale, plus swings over its number of intervals.
func (in *instances) spread(assumed, scale, swings float64) float64 {
	var count, squares, noise float64
	for _, slot := range in.Baseline {
		if slot.Weight > 0 {
			count++
			squares += square(float64(slot.Mean))
			noise += scale/float64(slot.Weight) + swings/max(1, float64(slot.Looks))
		}
	}
	if count < 2 {
		return assumed
	}
	measured, noise := max(0, squares-noise)/count, noise/count
	signal := max(assumed, measured)
	freedom := (count - 1) * square(ratio(signal, signal+noise))
	return (assumed + freedom*measured) / (1 + freedom)
}
