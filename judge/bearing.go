package judge

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
)

func (j *Judge) bearsLoad(evidence []Evidence) bool {
	for i, m := range j.metrics {
		if !m.Advisory && !m.bearsLoad(&evidence[i]) {
			return false
		}
	}
	return true
}

// bearsLoad says that the canary does no gross harm at the load that its instances have now, so that more of them
// would hide none. Gross is two tolerances, but the test is against one: the curve fits only roughly, and is asked
// at every look.
func (m *metric) bearsLoad(e *Evidence) bool {
	if m.Kind != Latency && m.Kind != Gauge {
		return true
	}
	shape := bias.Queueing
	if m.Kind == Gauge {
		shape = bias.Usage
	}
	own := m.Load.OwnDifference(shape)
	if !own.Known() || e.Baseline == 0 {
		return false
	}
	worst := m.sign()*own.Value + sequential.SafetySpreads*math.Sqrt(own.Variance)
	return worst < math.Log1p(m.margin(e.Baseline)/math.Abs(e.Baseline))
}
