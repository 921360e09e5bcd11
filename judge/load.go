package judge

import (
	"fmt"
	"math"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
	"github.com/gavel-judge/gavel/judge/internal/variance"
)

const (
	// loadSpreads is how many standard errors of the load's effect the watch and the tail allow for.
	loadSpreads = 2
	// minLoadLooks is the intervals in which the estimate at a new weight settles.
	minLoadLooks = 8
)

// sideOf gives a version's mean on the log scale, whose single values have the given coefficient of variation.
func sideOf(p *variance.Parts, variation, load float64) bias.Side {
	if p.Num == 0 || load <= 0 || math.Abs(p.Mean()) < arith.MinValue {
		return bias.Side{}
	}
	return bias.Side{
		Estimate: bias.Estimate{Value: math.Log(math.Abs(p.Mean())), Variance: variation * variation / p.Num}, Load: load,
	}
}

// observeLoad learns how the metric follows the load of an instance.
func (m *metric) observeLoad(baseline, canary bias.Side, shape *bias.Shape, l *look) {
	if !l.settled() || l.Mode == Matched {
		baseline, canary = bias.Side{}, bias.Side{}
	}
	if !l.settled() || l.reweighted {
		// The versions may move apart with their loads, which is no noise.
		m.Main.Instances.ForgetPair()
	}
	mattered := m.loadMatters()
	m.Load.Observe(baseline, canary, shape)
	if !m.loadMatters() || !l.controlled() {
		return
	}
	for _, c := range [...]*comparison{&m.Main, &m.Tail} {
		if !mattered && m.Load.Effect.Value > 0 {
			c.Harm.Rein(math.Sqrt(m.harmThreshold))
		}
		if c.Excused == LoadDiffers && !mattered {
			c.Excused = "" // the tests allow for it from now on
		}
	}
	// Idle instances may have earned the evidence so far, so the last partial step must stand by itself.
	if c := &m.Main; l.Next == 100 && !c.AtLikeLoad && l.settled() {
		c.Overall.Restart(1)
		c.AtLikeLoad, c.Exposure, m.Tallies[compared] = true, 0, tally{}
	}
}

func (m *metric) loadMatters() bool { return m.Load.Effect.Known() }

// loadShifting says that the interval's loads are not those that the effect was estimated for.
func (m *metric) loadShifting(l *look) bool { return m.loadMatters() && !l.settled() }

// likeLoad is the log of the factor that takes the baseline's value to the canary's load, with its standard error.
type likeLoad struct{ effect, spread float64 }

// forSafety is in full only for the last partial step. Before it, the canary need only do no harm as it stands.
func (m *metric) forSafety(l *look) likeLoad {
	if l.Next < 100 && m.Load.Effect.Value*m.sign() <= 0 {
		return likeLoad{}
	}
	return likeLoad{m.Load.Effect.Value, math.Sqrt(m.Load.Effect.Variance)}
}

// forHarm only ever favours the canary: one that does no harm as it stands is not rolled back on an estimate.
func (m *metric) forHarm() likeLoad {
	at := likeLoad{m.Load.Effect.Value, math.Sqrt(m.Load.Effect.Variance)}
	if favour := at.effect * m.sign(); favour < 0 {
		return likeLoad{0, max(0, at.spread+favour/loadSpreads)}
	}
	return at
}

// loadAllowance is the fraction by which load alone may make the canary worse.
func (m *metric) loadAllowance() float64 {
	at := m.forHarm()
	return math.Expm1(min(10, math.Abs(at.effect)+loadSpreads*at.spread))
}

// loadHidesVerdict says that the canary could pass only if the effect of load were better known.
func (m *metric) loadHidesVerdict(shown *figures, next float64) bool {
	if !m.loadMatters() || m.Main.Lean.Looks < minLoadLooks || shown.baseline == 0 {
		return false
	}
	if next < 100 && m.sign()*m.Load.Effect.Value <= 0 {
		return false // it need only pass as it stands
	}
	tolerance := math.Log1p(leeway(next) * m.margin(shown.baseline) / math.Abs(shown.baseline))
	worse := m.sign() * (m.Load.Difference().Value - m.Load.Effect.Value)
	doubt := sequential.SafetySpreads * math.Sqrt(m.Load.Effect.Variance)
	if m.Load.Difference().Variance > m.Load.Effect.Variance && m.Main.Lean.Looks < 2*maxDoubtLooks {
		return false // much of the doubt is this step's own noise, which time removes
	}
	if m.Main.Lean.Looks >= maxDoubtLooks {
		return worse+2*doubt > tolerance
	}
	return next == 100 && worse+doubt > tolerance && (doubt > tolerance/2 || m.sign()*m.Load.Effect.Value < -tolerance/2)
}

func (m *metric) loadClause() string {
	return fmt.Sprintf("; %s seems to follow the load, and a canary instance has %s times the requests of "+
		"a baseline instance; give the canary %[2]s times as many instances, so that the versions are equally busy",
		m.Name, amount.Number(arith.Ratio(m.Load.Canary, m.Load.Baseline), 2))
}

const likeLoadNote = "the baseline's is taken at the canary's load"

// ratio takes a reading of the canary's value over the baseline's, less 1, to like load.
func (at likeLoad) ratio(r sequential.Reading) sequential.Reading {
	if at != (likeLoad{}) {
		r.Difference, r.Spread = (1+r.Difference)/at.factor()-1, math.Hypot(r.Spread, at.spread)
	}
	return r
}

// factor is bounded, so that no estimate makes a value infinite.
func (at likeLoad) factor() float64 { return math.Exp(min(10, max(-10, at.effect))) }

// shownLoad is the factor on the baseline's value in the figures.
func (m *metric) shownLoad(l *look) float64 { return m.forSafety(l).factor() }
