package variance

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/stats"
)

// part is one instance's share of an interval.
type part struct {
	id       uint32 // 0 when the instance is not known
	sum, num float64
}

// Parts is one version's interval, by instance.
type Parts struct {
	each     []part
	Sum, Num float64
}

func (p *Parts) Reset() { *p = Parts{each: p.each[:0]} }

func (p *Parts) Add(instance string, sum, num float64) {
	if num >= arith.MinCount {
		p.each = append(p.each, part{Hash(instance), sum, num})
		p.Sum += sum
		p.Num += num
	}
}

// Count reads the sum as a number of events.
func (p *Parts) Count() stats.Count { return stats.Count{Events: min(p.Sum, p.Num), Total: p.Num} }

func (p *Parts) Mean() float64 { return arith.Ratio(p.Sum, p.Num) }

// Instances counts those that are known by name.
func (p *Parts) Instances() (count float64) {
	for _, one := range p.each {
		if one.id != 0 {
			count++
		}
	}
	return count
}

// Concentration is 1/k for k equally busy instances.
func (p *Parts) Concentration() (sum float64) {
	for _, one := range p.each {
		sum += arith.Square(one.num / p.Num)
	}
	return sum
}

// worst is the known instance with the largest sum above its due, and the mean of all the others.
func (p *Parts) worst() (worst part, others float64, found bool) {
	mean, largest, known := p.Mean(), 0.0, 0
	for _, one := range p.each {
		if one.id == 0 {
			continue
		}
		known++
		if excess := one.sum - mean*one.num; excess > largest {
			worst, largest = one, excess
		}
	}
	return worst, arith.Ratio(p.Sum-worst.sum, p.Num-worst.num), known > 1 && largest > 0
}

// Lone says whether one instance of several accounts for over two thirds of the excess over base.
func (p *Parts) Lone(base float64) bool {
	_, others, found := p.worst()
	return found && others-base < (p.Mean()-base)/3
}

// LoneEvents is Lone for counts of events. One or two are on a single instance as often as not, and are no burst.
func (p *Parts) LoneEvents(base float64) bool { return p.Sum > 2 && p.Lone(base) }

// Calm is the number of events without the burst of a single instance, if there was one.
// A burst is four standard errors above the other instances, which chance all but never gives.
func (p *Parts) Calm(dispersion float64) float64 {
	worst, others, found := p.worst()
	due := others * worst.num
	if found && len(p.each) > 2 && worst.sum > due+4*math.Sqrt(dispersion*(due+1)*p.Num/(p.Num-worst.num)) {
		return p.Sum - worst.sum + due
	}
	return p.Sum
}

// Hash stands for an instance. It is FNV-1a, with 0 kept for the empty name.
func Hash(name string) uint32 {
	if name == "" {
		return 0
	}
	h := uint32(2166136261)
	for i := range len(name) {
		h = (h ^ uint32(name[i])) * 16777619
	}
	return max(1, h)
}
