package judge

import "math"

const (
	// waldFactor is how many times Wald's bound on the samples the test for safety takes, by "make calibrate".
	waldFactor = 1.3
	// minNeedLooks is the intervals with data that show how fast evidence comes.
	minNeedLooks = 3
)

// Need is how long the slowest metric takes to show that an equal canary is within its tolerance.
type Need struct {
	Metric string
	// Intervals is the number that it takes at the present traffic, split evenly. It is 0 when that is not known.
	Intervals float64
}

// need goes by the precision that the intervals so far have given, in total and in each required segment.
func (m *metric) need() Need {
	need := Need{Metric: m.Name}
	for _, c := range [...]*comparison{&m.Main, &m.Tail} {
		if c.Overall.Looks >= minNeedLooks && c.Overall.Excess.Precision > 0 {
			needed := waldFactor * 2 * math.Log(m.safetyThreshold)
			need.Intervals = max(need.Intervals, finite(c.Exposure*needed/c.Overall.Excess.Precision))
		}
	}
	if s := m.segments; s != nil {
		for i, required := range s.required {
			if own := required.need(); own.Intervals > need.Intervals {
				need = Need{m.Name + " in the required " + s.title(i+1), own.Intervals}
			}
		}
	}
	return need
}
