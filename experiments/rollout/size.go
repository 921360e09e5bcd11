package rollout

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// How many pods the canary needs for its traffic. In a release, the copy is scaled to that.

const (
	// overload is how many times the baseline's load a canary's pod may get. Services commonly run at half of
	// their capacity or more, so pods that get over twice as much are likely to fail, whatever their version.
	overload = 2
	// slowStart is how long pods may be in trouble before people are told. A new node takes about that long.
	slowStart = time.Minute
)

// Size is what a rollout knows of its pods.
type Size struct {
	// Wanted is how many the canary needs for Step: the one that it is at, or that waits only for them.
	Wanted int `json:"wanted,omitempty"`
	Step   int `json:"step,omitempty"`
	// Ready and Baseline count the versions' ready pods, and Whole those that all the traffic needs.
	// It is 0 if none are known.
	Ready    int `json:"ready,omitempty"`
	Baseline int `json:"baseline,omitempty"`
	Whole    int `json:"whole,omitempty"`

	// The rest is for a release. Replicas is the baseline's when last seen, and Trouble what ails the copy's pods.
	Replicas int    `json:"replicas,omitempty"`
	Trouble  string `json:"trouble,omitempty"`
	// ShortSince is set while the copy has fewer ready pods than it wants.
	ShortSince time.Time `json:"shortSince,omitzero"`
	// EarlyRestarts are those from before the first step, which do not count as harm.
	EarlyRestarts []string `json:"earlyRestarts,omitempty"`
	Settling      Settling `json:"settling,omitzero"`
}

// Desired is the number of pods that a copy is scaled to. No step waits for those beyond Wanted.
func (s Size) Desired() int { return max(s.Wanted, s.Settling.Pods) }

// Known reports whether the pods are in sight.
func (s Size) Known() bool { return s.Whole > 0 }

func (m *machine) isRelease() bool { return m.rules() != nil && m.rules().Release != nil }
func (m *machine) byPods() bool    { return m.isRelease() && m.rules().Release.ByPods }

// countsPods holds for a release before its checks have passed, since they wait for its pods.
func (m *machine) countsPods() bool {
	return m.rules() != nil && !m.ended() && (m.isRelease() || m.Run.Exists())
}

// countPods brings the size up to date. After a fault it stays as it was, and the next step is held.
func (m *machine) countPods() {
	pods, known := ask[Pods](m, NeedPods{})
	if !known || pods.Fault.failed() {
		return
	}
	if !pods.Known {
		m.Size = Size{}
		return
	}
	whole := m.wholeOfBaseline(pods)
	if m.isRelease() {
		if whole, known = m.wholeOfRelease(pods); !known {
			return
		}
		m.turn.decided = m.turn.decided || pods.Replicas != m.Size.Replicas
	}
	s := &m.Size
	s.Ready, s.Baseline, s.Whole = pods.Canary, pods.Baseline, max(1, whole)
	s.Replicas, s.Trouble = pods.Replicas, pods.Trouble
	if m.Progress.Step == 0 && !m.byPods() && !m.nextEntry().NeedsApproval && m.closedTo(1) == noHold {
		s.Step = max(1, s.Step) // all of the first step's pods start at once, while the checks wait for one
	}
	m.sizeFor(s.Step)
}

// wholeOfBaseline is the pods with which the baseline took all the traffic, unless it now carries its
// part with far fewer.
func (m *machine) wholeOfBaseline(pods Pods) int {
	whole := max(pods.Baseline, m.Run.BaselineReady)
	if part := m.baselineParts(); part > 0 {
		return min(whole, divideUp(steps.AllParts*pods.Baseline, part))
	}
	return whole
}

// wholeOfRelease follows the baseline's replicas. Once the copy has traffic they count only when they grow,
// because an autoscaler shrinks a baseline that has lost its load.
func (m *machine) wholeOfRelease(pods Pods) (whole int, known bool) {
	if m.Progress.Step == 0 {
		return pods.Replicas, true
	}
	whole, part := max(m.Size.Whole, pods.Replicas), m.baselineParts()
	if pods.Replicas <= m.Size.Replicas || part == 0 || m.byPods() {
		return whole, true
	}
	// What an autoscaler adds above its minimum is for the baseline's part of the traffic alone.
	autoscaler, known := ask[Autoscaler](m, NeedAutoscaler{Baseline: true})
	if pods.Replicas > autoscaler.Min {
		whole = max(whole, min(divideUp(steps.AllParts*pods.Replicas, part), autoscaler.Max))
	}
	return whole, known
}

func (m *machine) baselineParts() int {
	return steps.AllParts - steps.Parts(m.inForce().Traffic.Weight)
}

func divideUp(a, b int) int { return (a + b - 1) / b }

// podsFor is how many pods the canary needs for a step's traffic.
func (m *machine) podsFor(traffic steps.Traffic) int {
	share := max(traffic.Weight, float64(traffic.Mirror))
	switch {
	case m.byPods() && traffic == noTraffic:
		return 0
	case m.byPods():
		// Pods that the copy has stay when the baseline's fail, since the service then needs them most.
		return max(steps.PodsFor(share, m.Size.Baseline), min(m.Size.Wanted, steps.PodsFor(share, m.Size.Replicas)))
	case m.isRelease():
		return copyPods(steps.Parts(share), m.Size.Whole)
	}
	return max(1, divideUp(steps.Parts(share)*m.Size.Whole, steps.AllParts*overload))
}

// copyPods carry their share as the baseline's did before the release. The baseline keeps its pods, though, and so
// gets idler. Until the judge has seen what that does to it, a busier copy would look like a slower version,
// so below half of the traffic the copy is no busier than the baseline.
func copyPods(parts, whole int) int {
	pods := divideUp(parts*whole, steps.AllParts)
	if 2*parts < steps.AllParts {
		pods = min(divideUp(parts*whole, steps.AllParts-parts), divideUp(whole, 2))
	}
	return max(1, pods)
}

// sizeFor sets the pods that the canary wants.
// Behind a route, it keeps those of a step that it has left for a lower one.
func (m *machine) sizeFor(step int) {
	s, was := &m.Size, m.Size
	s.Step = step
	if s.Wanted = m.podsFor(m.plan().TrafficAt(step)); !m.byPods() {
		s.Wanted = max(s.Wanted, m.podsFor(m.inForce().Traffic)) // a mirror may need more than the weight that follows it
	}
	if !m.isRelease() {
		return
	}
	if s.ShortSince = cmp.Or(s.ShortSince, m.in.Now); s.Ready >= s.Wanted {
		s.ShortSince = time.Time{}
	}
	if m.inForce().Traffic.Weight == 100 && s.Settling.Obstacle == judge.PodsDiffer {
		s.Settling.Pods = 0 // so many have never had the load that the Deployment's own will have
	}
	m.turn.resized = m.turn.resized || s.Desired() != was.Desired()
	m.turn.decided = m.turn.decided || m.turn.resized || s.ShortSince != was.ShortSince
}

// copyHold has the copy scaled for the next step, and waits for those pods.
// With no route, they would get its traffic at once.
func (m *machine) copyHold() steps.Hold {
	if !m.byPods() {
		m.sizeFor(max(m.Size.Step, m.Progress.Step+1))
	}
	return m.shortHold()
}

func (m *machine) shortHold() steps.Hold {
	if m.Size.Ready >= m.Size.Wanted {
		return noHold
	}
	short := hold("", ReasonAwaitingPods, "%s", m.shortage())
	if m.Size.Trouble != "" && m.since(m.Size.ShortSince) >= slowStart {
		short.Event = steps.EventStalled
	}
	return short
}

func (m *machine) shortage() string {
	s := m.Size
	clause := fmt.Sprintf("the canary has %d of the %s that it needs", s.Ready, readyPods(s.Wanted))
	if s.Step > 0 {
		clause += " for " + m.plan().TrafficAt(s.Step).String()
	}
	if s.Trouble != "" {
		clause += "; " + s.Trouble
	}
	return clause
}

func readyPods(n int) string {
	if n == 1 {
		return "1 ready pod"
	}
	return amount.Count(float64(n)) + " ready pods"
}

// loadHold keeps a step from a canary that Gavel does not size, if that has far too few pods and nothing would add any.
func (m *machine) loadHold() steps.Hold {
	if !m.Size.Known() {
		return noHold
	}
	if m.sizeFor(m.Progress.Step + 1); m.Size.Ready >= m.Size.Wanted {
		return noHold
	}
	short := fmt.Sprintf("%s, since all the traffic takes %d of the baseline's", m.shortage(), m.Size.Whole)
	switch autoscaler, known := ask[Autoscaler](m, NeedAutoscaler{}); {
	case !known || autoscaler.Max >= m.Size.Wanted:
	case autoscaler.Fault.failed():
		return routeHoldFor(autoscaler.Fault)
	case autoscaler.Hidden:
		m.warn(EventCanaryMayBeTooSmall,
			"Gavel may not read HorizontalPodAutoscalers, and goes on as if one will add pods: "+short+".")
	case autoscaler.Max > 0:
		return hold(steps.EventStalled, ReasonCanaryTooSmall,
			"%s; raise its autoscaler's maxReplicas from %d", short, autoscaler.Max)
	default:
		return hold(steps.EventStalled, ReasonCanaryTooSmall, "%s; scale it up, or give it an autoscaler", short)
	}
	return noHold
}
