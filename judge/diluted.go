package judge

import (
	"fmt"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/arith"
)

const (
	// notableDilution is the factor below which the uncertainty that the tests allow for is the larger error.
	notableDilution = 1.2
	// minDilutedLooks keeps one interval's burst from being multiplied into a failure.
	minDilutedLooks = 4
	// dilutedTolerances bounds errors that only routed requests meet. At 1, a heavy load test would hold a good canary.
	dilutedTolerances = 2
)

// allowForDirect amends a finding where direct requests could hide harm, or are all that the service gets.
func (j *Judge) allowForDirect(m *metric, f *finding, stage Stage) {
	s := &j.state.Split
	alone := j.state.Idle.alone()
	switch {
	case f.Outcome == Fail || f.Outcome == Suspect:
	case (alone || s.baselineNeverSeen() || stage.Mode == Watch && m.Usual.Num == 0) && m.failsUncontrolled(f):
	case alone && j.state.Mode == Compare:
		m.findAlone(f, stage.Next)
	case j.state.Direct.found() && stage.Mode == Compare && m.Kind != Gauge:
		m.findDiluted(f, s.Weight, stage.Next)
	}
}

// findDiluted supposes that the direct requests fare as the baseline's do, so the whole effect is the routed ones'.
func (m *metric) findDiluted(f *finding, weight, next float64) {
	step := &m.Tallies[thisStep]
	dilution := arith.Ratio(step.Canary.Samples*(1-weight), step.Baseline.Samples*weight)
	if dilution < notableDilution {
		return
	}
	effect, tolerance := m.measure.figures(thisStep).effect, m.margin(f.Baseline)
	routed := func(difference float64) float64 {
		return dilution * arith.Ratio(difference, effect.Tolerance) * tolerance
	}
	isRate, directShare := m.Kind == ErrorRate, amount.Percent(1-1/dilution)
	harm := dilution * m.urgency(&effect, Fail)
	if isRate {
		// Other kinds' intervals include the spread between instances, which no number of requests narrows.
		harm = max(harm, dilution*m.urgency(&effect, Pass)/dilutedTolerances)
	}
	switch {
	case isRate && step.Looks >= minDilutedLooks && routed(effect.Low) > dilutedTolerances*tolerance:
		f.Outcome, f.obstacle = Fail, ""
		f.Reason = fmt.Sprintf("the rate of %s is %s against %s, though %s of the canary's requests "+
			"come straight to it, as a load test's do; that leaves about %s for the routed ones; %s canary requests",
			m.Name, amount.Percent(f.Canary), amount.Percent(f.Baseline), directShare,
			amount.Percent(min(1, f.Baseline+routed(effect.Estimate))), amount.Count(step.Canary.Samples))
	case f.Outcome == Pass && next == 100 && harm > 1:
		f.Outcome, f.urgency = Undecided, harm
		f.Reason = fmt.Sprintf("%s is within its tolerance as a whole, but not yet for routed requests: "+
			"%s of the samples come straight to the canary, as a load test's do; send that through the route, "+
			"or leave it out with telemetry.matchers", m.Name, directShare)
	}
}
