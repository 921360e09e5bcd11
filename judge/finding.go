package judge

import (
	"fmt"
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
)

const (
	// minMatched is the number of matched requests or labels that a limit needs before it counts as kept.
	// It is a smoke test, which a person can finish by hand.
	minMatched = 20
	// maxSilence is the number of intervals that a pass outlives the canary's last request:
	// 5 minutes at 15 s, so that a quiet service does not flicker.
	maxSilence = 20
)

// finding is one metric's evidence, with what the verdict needs to rank it.
type finding struct {
	Evidence
	obstacle Obstacle
	// excused is set when the stage does not wait for this metric.
	excused bool
	// urgency ranks equal outcomes: how many tolerances the harm may reach, or does reach for a failure.
	urgency float64
	// unattributed is set for a Fail that an outage in front of both versions could explain.
	unattributed *Rise
	// harmed, unproven and required are as in a Verdict.
	harmed, unproven, required bool
}

// standing is where a metric's tests stand.
type standing int

const (
	open standing = iota
	safe
	safeForNext
	harmful
	overLimit
	nearLimit
	suspect
	unsettled
	steady
	withinLimit
)

func (s standing) outcome() Outcome {
	switch s {
	case harmful, overLimit:
		return Fail
	case suspect:
		return Suspect
	case safe, safeForNext, steady, withinLimit:
		return Pass
	default:
		return Undecided
	}
}

func (m *metric) find(stage Stage) finding {
	standing, over := m.stand(stage)
	t, shown := &m.Tallies[over], m.measure.figures(over)
	if standing.outcome() == Pass && shown.limitInDoubt != "" {
		standing, shown.note = nearLimit, shown.limitInDoubt
	}
	f := finding{Evidence: Evidence{
		Name: m.Name, Kind: m.Kind, Better: m.Better, Advisory: m.Advisory, Outcome: standing.outcome(),
		BaselineSamples: whole(m.BaselineSeen), CanarySamples: whole(m.CanarySeen),
	}}
	if t.Looks > 0 {
		f.Baseline, f.Canary, f.ByMean = finite(shown.baseline), finite(shown.canary), shown.byMean
		f.BaselineSamples, f.CanarySamples = whole(t.Baseline.Samples), whole(t.Canary.Samples)
	}
	if t.Baseline.Samples > 0 {
		e := shown.effect
		f.Effect = &Effect{finite(e.Estimate), finite(e.Low), finite(e.High), finite(e.Tolerance), e.Relative}
		f.urgency = m.urgency(f.Effect, f.Outcome)
	}
	f.Reason = m.sentence(standing, &f.Evidence, &shown, t.Looks > 0, over == lately)
	f.unproven = standing == open && t.Baseline.Samples > 0 && m.Silent <= maxSilence && !stage.Warming &&
		shown.limitInDoubt == "" && !m.leans()
	if standing == open && (stage.Mode == Compare || stage.Mode == Shadow) {
		m.findDoubt(&f, stage, &shown)
	}
	if f.Outcome != Fail && f.Outcome != Suspect {
		m.findObstacle(&f, stage)
	}
	if r, ok := m.measure.(*rate); ok && f.Outcome != Fail {
		r.findTrouble(&f, stage)
	}
	return f
}

func (m *metric) urgency(e *Effect, o Outcome) float64 {
	estimate, end := e.Estimate, e.High
	if m.Better == Higher {
		estimate, end = -e.Estimate, -e.Low
	}
	if o == Fail || o == Suspect {
		return arith.Ratio(estimate, e.Tolerance)
	}
	return arith.Ratio(end, e.Tolerance)
}

// stand reads the tests, and picks the stretch of the rollout that shows best what they found.
func (m *metric) stand(stage Stage) (standing, view) {
	over := compared
	if stage.Mode == Watch || stage.Mode == Matched {
		over = thisStep
	}
	for _, test := range [...]struct {
		*sequential.HarmTest
		threshold float64
		means     standing
	}{
		{&m.Main.Harm, m.harmThreshold, harmful}, {&m.Tail.Harm, m.harmThreshold, harmful},
		{&m.OverLimit, m.harmThreshold, overLimit},
		{&m.Main.Watch, m.watchThreshold(), suspect}, {&m.Tail.Watch, m.watchThreshold(), suspect},
	} {
		if test.Rejects(test.threshold) {
			if test.Late() && m.Tallies[lately].Looks > 0 {
				over = lately
			}
			return test.means, over
		}
	}
	step := &m.Tallies[thisStep]
	enough := step.Canary.Samples >= minMatched || m.Kind == Gauge && m.OverLimit.InStep
	switch {
	case m.OverLimit.Suspicious() || m.OverLimit.Overall.Sum > 0:
		return nearLimit, over
	case stage.Mode == Before || step.Looks == 0:
		return open, over
	case stage.Mode == Matched && m.Limit != nil && enough:
		return withinLimit, over
	case stage.Mode == Matched:
		return open, over
	case stage.Mode == Watch && (m.Main.Watch.Doubtful() || m.Tail.Watch.Doubtful()):
		return unsettled, over
	case stage.Mode == Watch:
		return steady, over
	case !m.safe(stage.Next):
		return open, over
	case stage.Next < 100:
		return safeForNext, over
	}
	return safe, over
}

func (m *metric) safe(next float64) bool {
	if d, ok := m.measure.(*drift); ok {
		return d.safe(next)
	}
	return m.Main.safe(next, m.safetyThreshold) && (!m.TailSeen || m.Tail.safe(next, m.safetyThreshold))
}

// findObstacle notes missing data, and whether the stage can do without it.
func (m *metric) findObstacle(f *finding, stage Stage) {
	labelled := m.Kind == Ratio || m.Kind == Mean || m.Kind == Drift
	needsBaseline := stage.Mode == Compare || stage.Mode == Shadow
	switch {
	case stage.Mode == Before:
	case stage.Mode == Matched && (m.Limit == nil || m.Kind == Drift):
		f.excused = true
	case m.CanarySeen == 0:
		of := "the canary"
		if needsBaseline && m.BaselineSeen == 0 {
			of = "either version"
		}
		f.Outcome, f.Reason = Undecided, fmt.Sprintf("%s has no samples of %s in this step", m.Name, of)
		// Copies get no labels, and the watch need not wait for the next batch of a metric that has passed.
		f.excused = stage.Mode == Shadow || stage.Mode == Watch && labelled && m.Tallies[compared].Looks > 0
		if !f.excused {
			f.obstacle = NoData
		}
	case needsBaseline && m.BaselineSeen == 0:
		f.Outcome, f.obstacle, f.Reason = Undecided, NoData, m.Name+" has no samples of the baseline in this step"
	case m.Silent > maxSilence && !labelled:
		f.Outcome = Undecided
		f.Reason = fmt.Sprintf("%s has no samples of the canary in the last %d intervals", m.Name, m.Silent)
	case stage.Warming && (m.Kind == Latency || m.Kind == Gauge):
		f.Outcome, f.Reason = Undecided, m.Name+" is left out while the canary warms up"
	case stage.Mode == Watch && m.Kind == Drift && m.Tallies[thisStep].Looks == 0:
		f.excused, f.Reason = true, m.Name+" has no answers of the baseline to compare with"
	}
}

func finite(x float64) float64 {
	if math.IsNaN(x) {
		return 0
	}
	return min(1e100, max(-1e100, x))
}

func whole(x float64) int64 { return int64(math.Round(min(1e18, max(0, finite(x))))) }
