package rollout

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// Where the verdict hangs on the load or the nodes of a copy's pods, a release tries the step again under
// better conditions before it asks a person.

const (
	// maxGrowth bounds the copy, in multiples of the pods that all the traffic needs. It allows a like load up to 75%.
	maxGrowth = 3
	// manyNodes is how many pods it takes for one that is 50% slower to add only 5%, half the usual tolerance.
	// With fewer, a slow node too often adds up with a canary's harmless slowdown to a rollback.
	manyNodes = 10
	// aloneIntervals show the baseline's level with all the traffic. In more, it drifts by more than they add.
	aloneIntervals = 3
	// maxTries bounds a run's delay. It allows each remedy once.
	maxTries = 3
)

// Settling is what a release has tried.
type Settling struct {
	// Pods is the least that the copy has from then on.
	Pods  int `json:"pods,omitempty"`
	Tries int `json:"tries,omitempty"`
	// Measured says that the baseline has been given all the traffic, to show how it fares at the copy's load.
	Measured bool `json:"measured,omitempty"`
	// At is when the last try began, and Obstacle what it was for.
	At       time.Time      `json:"at,omitzero"`
	Obstacle judge.Obstacle `json:"obstacle,omitempty"`
}

// doubts word the obstacles that can be settled.
var doubts = map[judge.Obstacle]string{
	judge.LoadDiffers: "the copy's pods are busier than the baseline's, which could make the difference",
	judge.PodsDiffer:  "a slow node could make the difference",
}

// lookOrSettle is the plan's decision on a verdict, unless that stops the rollout for something that can be settled.
func (m *machine) lookOrSettle(o judge.Observation, v judge.Verdict) {
	if doubts[v.Obstacle] != "" {
		v.Reason += m.Size.Settling.tried()
	}
	look, _ := m.plan().Look(m.Progress, decided(v), o) // only a judge can fail
	try, mayTry := m.nextTry(o, v)
	if !mayTry || look.State.Reason != string(v.Obstacle) {
		m.takeLook(look, o.End)
		return
	}
	if !look.State.Suspended && !look.State.Phase.Ended() {
		look.Events = nil // the stall needs no person yet
		m.takeLook(look, o.End)
		return
	}
	m.Size.Settling, m.turn.resized = try.Settling, true
	m.intervene(Retaken, steps.Cause{Reason: ReasonSettling, Clause: doubts[v.Obstacle] + ", so Gavel " + try.remedy})
	look, _ = m.plan().Look(m.Progress, decided(v), o)
	if m.takeLook(look, o.End); try.withdrawal != "" {
		m.intervene(Relieved, steps.Cause{Reason: ReasonSettling, Clause: try.withdrawal})
	}
}

func (s Settling) tried() string {
	switch {
	case s.Pods > 0:
		return fmt.Sprintf("; scaling the copy to %d pods has not settled it", s.Pods)
	case s.Measured:
		return "; the baseline's time with all the traffic has not settled it"
	}
	return ""
}

// maySettle is false with no route, where the pods are equally busy, and more would take more than the step's share.
func (m *machine) maySettle(o judge.Observation, v judge.Verdict) bool {
	undecided := v.Outcome == judge.Undecided && v.ObservedWeight != nil && *v.ObservedWeight < 100
	return m.isRelease() && !m.byPods() && undecided && !m.Progress.Suspended && m.Size.Settling.Tries < maxTries &&
		m.judgesEachPod(o)
}

// judgesEachPod is false where a proxy reports a version as one instance. The judge would not see pods that are added,
// and would excuse the canary for a load that it no longer has.
func (m *machine) judgesEachPod(o judge.Observation) bool {
	named := func(s judge.Sample) bool { return s.Instance != "" }
	return !slices.ContainsFunc(m.rules().Judge.Metrics, func(metric judge.Metric) bool {
		followsLoad := !metric.Advisory && (metric.Kind == judge.Latency || metric.Kind == judge.Gauge)
		return followsLoad && !slices.ContainsFunc(o.Metrics[metric.Name].Canary, named)
	})
}

// try is a remedy, with the reason why the canary must be without traffic meanwhile, if it must.
type try struct {
	Settling
	remedy, withdrawal string
}

// nextTry reports whether a remedy is left for a verdict's obstacle.
func (m *machine) nextTry(o judge.Observation, v judge.Verdict) (t try, found bool) {
	if doubts[v.Obstacle] == "" || !m.maySettle(o, v) {
		return t, false
	}
	t.Settling = m.Size.Settling
	t.Tries, t.At, t.Obstacle = t.Tries+1, m.in.Now, v.Obstacle
	has, pods := m.Size.Desired(), min(m.podsToSettle(v), maxGrowth*m.Size.Whole)
	switch {
	case pods <= has:
		return t, false
	case v.Obstacle == judge.PodsDiffer || v.BearsLoad:
		t.Pods, t.remedy = pods, fmt.Sprintf("scales the copy from %d to %d pods", has, pods)
		if v.Harmed {
			t.withdrawal = "its requests fare worse as it stands"
		}
		return t, true
	}
	// More pods would hide harm that only load brings out. The baseline can be brought to the copy's load instead.
	t.remedy, t.withdrawal = "measures the baseline at that load", "the baseline gets it all for a moment"
	found, t.Measured = !t.Measured, true
	return t, found
}

// podsToSettle is the size of a copy that would remove a verdict's obstacle.
func (m *machine) podsToSettle(v judge.Verdict) int {
	if v.Obstacle == judge.PodsDiffer {
		return manyNodes
	}
	return int(math.Round(float64(m.Size.Baseline) * *v.ObservedWeight / (100 - *v.ObservedWeight)))
}

// preparesTry holds from the decision on a try until the shift with which the step begins again.
func (m *machine) preparesTry() bool {
	from := m.Progress.RetakeFrom
	return m.Progress.Retaking() && (m.relieved() || !m.Progress.Withdrawn() && m.Run.lastShift().Time.Before(from))
}

// followTry reports whether the step can begin again. The arrival of pods is a shift, which its data then shows.
func (m *machine) followTry() (ready bool) {
	switch p, s := m.Progress, m.Size; {
	case s.Ready < s.Desired():
		m.awaitAddedPods()
		return false
	case m.relieved():
		measured := p.Seen == 0 && m.Run.ReadUpTo.Sub(p.SettledAt) >= aloneIntervals*m.Run.Interval
		return measured || s.Settling.Obstacle != judge.LoadDiffers
	case m.Applied:
		m.addShift(m.Run.Shifts, m.inForce().Traffic)
		m.Applied = true
		m.awaitPodsData()
	}
	return true
}

func (m *machine) awaitAddedPods() {
	s, deadline := &m.Size, m.rules().Release.ProgressDeadline
	short := fmt.Sprintf("%s, and the copy has %d of the %s that could tell",
		doubts[s.Settling.Obstacle], s.Ready, readyPods(s.Desired()))
	if s.Trouble != "" {
		short += "; " + s.Trouble
	}
	if m.since(s.Settling.At) < deadline || m.Progress.Suspended {
		m.wait(hold("", ReasonSettling, "%s", short))
		return
	}
	// Pods that cannot start would keep the quota or the nodes from others.
	s.Settling.Pods, s.Settling.Tries, m.turn.resized = 0, maxTries, true
	short = fmt.Sprintf("after %s, %s", amount.Duration(deadline), short)
	m.intervene(NotRetaken, steps.Cause{Reason: string(s.Settling.Obstacle), Clause: short})
}
