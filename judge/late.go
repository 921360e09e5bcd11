package judge

import (
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
)

// A counter tells when a label arrived, and not when it was earned. For a metric's Lag after each change of traffic,
// arrivals mix the quick labels of this step with the slow ones of the last, in other proportions for each version.
// If right answers are confirmed sooner or later than wrong ones, equal models then differ.
// So those labels are left out.

// onTime gives an interval's metrics without the samples that an earlier step may have earned.
func (j *Judge) onTime(o *Observation, l *look) map[string]Samples {
	metrics := o.Metrics
	for _, m := range j.metrics {
		if m.Lag == 0 || l.Mode == Before {
			continue
		}
		early := m.Age < m.Lag
		if m.Age += o.End.Sub(o.Start); l.Fresh || early && l.Settling {
			m.Age, early = 0, true
		}
		if m.Early = early; early {
			metrics = maps.Clone(metrics)
			delete(metrics, m.Name)
		}
	}
	return metrics
}

// unlessLate leaves out an interval's labels while they are seen to come late, though the metric has no Lag.
func (m *metric) unlessLate(s Samples, l *look) Samples {
	if m.Lag > 0 || m.Kind != Ratio && m.Kind != Mean || l.Mode == Shadow || l.Mode == Matched {
		return s
	}
	a := &m.Arrivals
	baseline := bias.Earned{Labels: m.Kind.Size(s.Baseline...), Requests: l.requests.Baseline}
	if !l.begun {
		a.ObserveBefore(baseline)
		return s
	}
	if l.reweighted {
		a.Shift()
	}
	wasLate := a.Late
	if a.Observe(baseline, bias.Earned{Labels: m.Kind.Size(s.Canary...), Requests: l.requests.Canary}); !a.Late {
		return s
	}
	if c := &m.Main; !wasLate {
		// The labels that showed it have misled the tests too.
		c.Overall.Restart(1)
		c.Step.Restart(1)
		c.acquit()
		c.Watch, c.Exposure, m.Tallies = sequential.HarmTest{}, 0, [views]tally{}
	}
	if m.segments != nil {
		m.segments.raw = Samples{}
	}
	return Samples{}
}

// leftOut says that the last interval's samples were not used, since an earlier step may have earned them.
func (m *metric) leftOut() bool { return m.Early || m.Arrivals.Late }

// awaitLate makes the finding on a metric whose data is not due yet a wait, and no obstacle.
func (m *metric) awaitLate(f *finding, stage Stage) {
	switch {
	case m.Arrivals.Late && f.Outcome != Fail && stage.Mode != Before:
		f.Outcome, f.obstacle, f.excused = Undecided, NoData, false
		f.Reason = m.Name + " seems to come late, since its samples still follow an earlier split of the requests; " +
			"they are left out while that lasts; set the metric's lag"
		return
	case m.Lag == 0 || f.Outcome == Fail || stage.Mode == Before || stage.Mode == Matched && f.excused:
		return
	case m.Early:
		f.Due = max(m.Lag-m.Age, time.Second)
		f.Reason = fmt.Sprintf("%s comes up to %s late, so this step's is due in %s",
			m.Name, amount.Duration(m.Lag), amount.Duration(f.Due))
	case f.obstacle == NoData && min(m.BaselineSeen, m.CanarySeen) == 0 && m.Age-m.Lag < m.Lag:
		// Labels may come in batches as far apart as the lag, and the last may have been just too early.
		f.Due = m.Lag - (m.Age - m.Lag)
		f.Reason += fmt.Sprintf(", and its next batch may take another %s", amount.Duration(f.Due))
	default:
		return
	}
	f.Outcome, f.obstacle, f.excused, f.urgency = Undecided, "", false, math.MaxFloat64
}
