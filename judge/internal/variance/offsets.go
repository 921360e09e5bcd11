package variance

import (
	"math"
	"slices"

	"github.com/gavel-judge/gavel/judge/internal/arith"
)

const (
	// minOffsetLooks keeps a new instance's first intervals from marking it.
	minOffsetLooks = 3
	// outlierZ is the standard errors by which an instance must stand out.
	outlierZ = 4
)

// Offsets follows how far each of a version's instances lies from their mean, on a log scale.
type Offsets struct {
	Fleet fleet  `cbor:"fleet,omitzero"`
	Clock uint16 `cbor:"clock,omitzero"`
	// Squares sums the instances' squared swings around their own offsets, and Freedom counts them.
	Squares float64 `cbor:"squares,omitzero"`
	Freedom float64 `cbor:"freedom,omitzero"`
}

// Observe takes one interval of positive values.
func (o *Offsets) Observe(p *Parts) {
	o.Clock++
	o.Squares, o.Freedom = o.Squares*SwingMemory, o.Freedom*SwingMemory
	if p.Instances() < 2 {
		return
	}
	for _, one := range p.each {
		offset := math.Log(one.sum / one.num / p.Mean())
		if !arith.Within(offset, -10, 10) {
			continue
		}
		if slot := o.Fleet.find(one.id, o.Clock); slot != nil {
			swing := offset - float64(slot.Mean)
			if slot.Looks > 0 {
				o.Squares, o.Freedom = o.Squares+swing*swing/(1+1/float64(slot.Looks)), o.Freedom+1
			}
			slot.Looks = min(slot.Looks+1, swingLooks)
			slot.Mean += float32(swing / float64(slot.Looks))
		}
	}
}

func (o *Offsets) present(slot *instance) bool {
	return slot.Looks >= minOffsetLooks && o.Clock-slot.Seen < minOffsetLooks
}

// noise is the variance of an instance's offset.
func (o *Offsets) noise(slot *instance) float64 {
	return swingPersistence * arith.Ratio(o.Squares, o.Freedom) / float64(slot.Looks)
}

// Spread is the variance between the instances that their swings do not explain, and their number.
func (o *Offsets) Spread() (spread, count float64) {
	var sum, squares, noise float64
	for i := range o.Fleet {
		if slot := &o.Fleet[i]; o.present(slot) {
			mean := float64(slot.Mean)
			count, sum, squares, noise = count+1, sum+mean, squares+mean*mean, noise+o.noise(slot)
		}
	}
	// Twice the noise, since a few instances often differ by chance.
	return max(0, arith.Ratio(squares-arith.Ratio(sum*sum, count), count-1)-2*arith.Ratio(noise, count)), count
}

// Outliers are the instances that lie far above the middle one.
type Outliers struct {
	ids [trackedInstances]uint32
	// Count of them are among Of instances. The farthest lies Most above the middle one.
	Count, Of int
	Most      float64
}

// Has says whether an instance is one of them.
func (o *Outliers) Has(instance string) bool { return slices.Contains(o.ids[:o.Count], Hash(instance)) }

// Above finds the instances that are surely more than least above the middle one, or the lower of the middle two.
func (o *Offsets) Above(least float64) (found Outliers) {
	var means [trackedInstances]float32
	for i := range o.Fleet {
		if slot := &o.Fleet[i]; o.present(slot) {
			means[found.Of] = slot.Mean
			found.Of++
		}
	}
	slices.Sort(means[:found.Of])
	middle := means[max(0, found.Of-1)/2]
	for i := range o.Fleet {
		slot := &o.Fleet[i]
		if by := float64(slot.Mean - middle); o.present(slot) && by > least && by > outlierZ*math.Sqrt(2*o.noise(slot)) {
			found.ids[found.Count], found.Most = slot.ID, max(found.Most, by)
			found.Count++
		}
	}
	return found
}
