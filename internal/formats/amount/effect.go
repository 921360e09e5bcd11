package amount

import "math"

const (
	// A bound that lies further from the estimate than these allow comes from too few samples or from a histogram's
	// last bucket, and tells a reader nothing. One is in tolerances, and the other a fraction of the baseline's value.
	farTolerances, farChange = 100, 2
	// farEstimates leaves a large change its interval.
	farEstimates = 10
	// HugeChange is the largest relative one that is written out. More comes from a baseline near zero.
	HugeChange = 100
	// negligible is the part of the tolerance below which a change is written as zero.
	negligible = 1e-5
)

// Effect is the canary's difference from the baseline, with its interval. It has the fields of the judge's.
type Effect struct {
	Estimate, Low, High, Tolerance float64
	Relative                       bool
}

// Text writes an effect such as "+35% (+27 to +44)". It takes the way to write one of its numbers, and the first one's unit.
func (e Effect) Text(write func(float64) string, unit string) string {
	switch {
	case e.Relative && e.Estimate > HugeChange:
		return "over " + Number(HugeChange, 3) + " times as much"
	case e.Relative && e.Estimate < -HugeChange:
		return "lower by over " + Number(HugeChange, 3) + " times the baseline"
	case !finite(e.Estimate):
		return "change unknown"
	}
	number := func(x float64) string {
		if math.Abs(x) < negligible*math.Abs(e.Tolerance) {
			x = 0
		}
		return write(x)
	}
	reach := farTolerances * math.Abs(e.Tolerance)
	if e.Relative {
		reach = farChange
	}
	reach = max(reach, farEstimates*math.Abs(e.Estimate))
	near := func(bound float64) bool {
		return finite(bound) && math.Abs(bound-e.Estimate) <= reach && !(e.Relative && math.Abs(bound) > HugeChange)
	}
	interval := "range still wide"
	switch low, high := near(e.Low), near(e.High); {
	case low && high:
		interval = number(e.Low) + " to " + number(e.High)
	case low && e.Low > 0:
		interval = "at least " + number(e.Low)
	case high && e.High < 0:
		interval = "at most " + number(e.High)
	}
	return number(e.Estimate) + unit + " (" + interval + ")"
}
