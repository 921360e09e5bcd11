package judge

import (
	"fmt"
	"math"

	"github.com/gavel-judge/gavel/internal/formats/amount"
)

// Verdict gives the outcome for the stage last observed, with its evidence. It does not change the judge.
func (j *Judge) Verdict() Verdict {
	stage := j.state.Idle.stage(Stage{Mode: j.state.Mode, Next: j.state.Next, Warming: j.state.Warming})
	v := Verdict{Outcome: Undecided, Metrics: make([]Evidence, len(j.metrics))}
	// The verdict is that of the deciding metric with the gravest outcome,
	// and among equals the one with the least room.
	worst := finding{urgency: math.Inf(-1)}
	worstOutcome, judged := Pass, false
	var obstacle finding
	unproven := true
	for i, m := range j.metrics {
		f := m.find(stage)
		j.allowForDirect(m, &f, stage)
		m.segments.amend(&f, stage)
		m.awaitLate(&f, stage)
		m.doubtWatch(&f)
		v.Metrics[i] = f.Evidence
		if m.Advisory {
			continue
		}
		if f.obstacle != "" && (obstacle.obstacle == "" || f.obstacle == AllFailing || f.harmed && obstacle.obstacle.Lasts()) {
			obstacle = f
		}
		if f.excused {
			continue
		}
		judged, v.Due = true, max(v.Due, f.Due)
		v.Harmed = v.Harmed || f.harmed
		if f.Outcome != Pass {
			unproven = unproven && f.unproven
			v.Required = v.Required || f.required
			if need := m.need(); need.Intervals > v.Need.Intervals {
				v.Need = need
			}
		}
		if g, w := gravity(f.Outcome), gravity(worstOutcome); g > w || g == w && f.urgency > worst.urgency {
			worst, worstOutcome = f, f.Outcome
		}
	}
	v.Outcome, v.Reason, v.Unattributed = worstOutcome, worst.Reason, worst.unattributed
	if split := j.state.Split.Step; split.Total > 0 {
		observed := 100 * split.Rate()
		v.ObservedWeight = &observed
	}
	switch {
	case !j.state.Started || stage.Mode == Before:
		v.Outcome, v.Reason, v.Unattributed = Undecided, "the canary has had no traffic yet", nil
	case v.Outcome == Fail:
	case v.Outcome == Suspect:
		v.Obstacle = worst.obstacle
	case !judged && j.state.Mode == Matched:
		v.Reason = "no metric has a hard limit, and matched requests are no random sample to compare"
	case !judged:
		v.Outcome, v.Obstacle, v.Reason = Undecided, NoData, "no metric has samples of the canary in this step"
		j.hold(&v, obstacle)
	default:
		j.hold(&v, obstacle)
		j.state.Traffic.watch(&v)
		v.Unproven = unproven && worstOutcome == Undecided && v.Obstacle == "" && v.Due == 0 && !j.splitInDoubt()
	}
	v.Harmed = v.Harmed && v.Obstacle.Lasts()
	v.BearsLoad = v.Obstacle == LoadDiffers && j.bearsLoad(v.Metrics)
	return v
}

// hold keeps a verdict from passing while something stands in the way.
// A wrong split explains missing data, so it comes first.
func (j *Judge) hold(v *Verdict, metric finding) {
	obstacle, reason := j.state.Split.obstacle()
	traffic := &j.state.Traffic
	missing, early := traffic.missing(j.state.Next == 100)
	few := traffic.Callers.Few() && traffic.Callers.Lasted(traffic.Weight) && j.state.Mode == Compare && !j.state.Direct.found()
	switch {
	case missing != "" && !early && obstacle != SplitAbsent:
		v.Outcome, v.Obstacle, v.Reason = Undecided, RequestsMissing, missing
	case few && obstacle == SplitOff && traffic.Callers.Uneven:
		v.Outcome, v.Obstacle, v.Reason = Undecided, StickyTraffic, traffic.fewCallers()
	case obstacle != "":
		v.Outcome, v.Obstacle, v.Reason = Undecided, obstacle, reason
	case j.state.Idle.followsWeight():
		v.Outcome, v.Obstacle = Undecided, SplitAbsent
		v.Reason = "the canary's requests rise with its weight, but the baseline shows none; " +
			"its version label may be wrong"
	case few && v.Outcome != Pass && metric.obstacle == "",
		metric.obstacle.Lasts() && (few || traffic.Callers.Certain() && traffic.Callers.Uneven):
		v.Obstacle, v.Reason = StickyTraffic, traffic.fewCallers()
	case metric.obstacle != "":
		v.Outcome, v.Obstacle, v.Reason = Undecided, metric.obstacle, metric.Reason
	case v.Outcome == Pass && j.state.Split.untested() && !j.state.Idle.alone():
		v.Outcome, v.Reason = Undecided, "the weight has yet to settle, so the split is not checked"
	case v.Outcome == Pass && (early || j.splitInDoubt()):
		split := &j.state.Split
		v.Outcome = Undecided
		v.Reason = fmt.Sprintf("the canary has so far got %s of the requests at a weight of %s",
			amount.Percent(split.Settled.Rate()), amount.Percent(split.Weight))
	}
}

func (j *Judge) splitInDoubt() bool {
	return j.state.Split.doubtful() || j.state.Split.surplus(&j.state.Direct)
}

func gravity(o Outcome) int {
	switch o {
	case Fail:
		return 3
	case Suspect:
		return 2
	case Undecided:
		return 1
	default:
		return 0
	}
}
