package judge

import (
	"fmt"
	"math"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
)

// A doubt is a cause other than the version that could explain what the tests see.

// maxDoubtLooks is the intervals for which a doubt may still be settled by more of the same data: 6 minutes at 15 s.
const maxDoubtLooks = 24

// excuse takes back harm that a test has found, if something other than the version explains it. The test keeps
// enough of its wealth to find it again within two intervals, so that it fails the canary once the doubt is gone.
func (m *metric) excuse(c *comparison, l *look) {
	if c.Excused == StickyTraffic && !m.explainedByCallers(c, l) {
		c.Excused = ""
	}
	if !c.Harm.Rejects(m.harmThreshold) || !l.controlled() {
		return
	}
	var by Obstacle
	lat, isLatency := m.measure.(*latency)
	switch {
	case m.explainedByCallers(c, l):
		// The callers stay for the whole step, so the test keeps all that it can without rejecting.
		c.Excused = StickyTraffic
		c.Harm.Rein(m.harmThreshold)
		return
	case m.Load.Beyond:
		by = LoadDiffers
	case isLatency && lat.explainedByPods():
		by = PodsDiffer
	case isLatency && (lat.explainedByStrain() || lat.explainedByLoad()):
		by = LoadDiffers
	default:
		return
	}
	c.Excused = by
	c.Harm.Rein(math.Sqrt(m.harmThreshold))
}

// findDoubt adds the doubt to a finding that it keeps undecided, with what would settle it.
func (m *metric) findDoubt(f *finding, stage Stage, shown *figures) {
	c := &m.Main
	if c.Excused == "" && m.TailSeen && !m.Tail.safe(stage.Next, m.safetyThreshold) {
		c = &m.Tail
	}
	by := c.Excused
	f.harmed = by != ""
	lat, isLatency := m.measure.(*latency)
	waited := m.Main.Lean.Looks >= maxDoubtLooks
	switch {
	case by == StickyTraffic:
		waited = waited && !c.Unseen && !c.nearsNext(stage.Next)
	case by == LoadDiffers && !m.Load.Beyond && (c.Lean.Looks < minLoadLooks/2 || c.nearsNext(stage.Next)):
		return // the effect of the load may yet be measured, here or at the next weight
	case by != "":
	case m.Main.ByCallers == callersMayHide && m.Main.proven(stage.Next, m.safetyThreshold):
		by, waited = StickyTraffic, waited && m.Main.Lean.Precision > settledPrecision
	case m.loadHidesVerdict(shown, stage.Next):
		by = LoadDiffers
	case waited && isLatency && lat.explainedByPods():
		by = PodsDiffer
	case isLatency && lat.edgeMisleads():
		f.Reason, f.unproven = f.Reason+edgeClause, false
		return
	default:
		return
	}
	switch f.unproven = false; by {
	case StickyTraffic:
		f.Reason += callersClause
		if !waited {
			return // the total or the next weight may yet tell
		}
		f.Reason += stickyAdvice
	case LoadDiffers:
		f.Reason += m.loadClause()
	case PodsDiffer:
		f.Reason += lat.podsClause()
	default:
	}
	f.obstacle = by
}

// doubtWatch notes when the watch's suspicion may be that of a load which the baseline is not known to bear.
// Returning to the control cannot settle that, since it lowers the load.
func (m *metric) doubtWatch(f *finding) {
	if excess := m.Load.Excess(); f.Outcome == Suspect && excess > 0 {
		// Any suspicion that the load does not explain ranks above this one.
		f.obstacle, f.urgency = LoadDiffers, -math.MaxFloat64
		f.Reason += fmt.Sprintf("; a canary instance has %s times the most requests that a baseline instance has had; "+
			"give the canary %[1]s times as many instances", amount.Number(excess, 2))
	}
}

// leans says that the evidence points to harm, so that more time may well show it.
func (m *metric) leans() bool {
	for _, test := range [...]*sequential.HarmTest{&m.Main.Harm, &m.Tail.Harm, &m.OverLimit} {
		if test.Leans() {
			return true
		}
	}
	return false
}
