package judge

import "math"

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
