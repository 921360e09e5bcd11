package rollout

import (
	"fmt"
	"slices"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/steps"
)

// The rules for a release, whose canary is a copy that others scale to the rollout's wish, and delete after its end.

func (m *machine) guardsCopy() bool { return m.isRelease() && !m.ended() }

// guardCopy acts on what the pods show, whatever the metrics say.
func (m *machine) guardCopy() {
	pods, known := ask[Pods](m, NeedPods{})
	if !known || pods.Fault.failed() {
		return
	}
	if failure := m.failureOf(pods); failure.Reason != "" {
		m.intervene(RolledBack, failure)
		return
	}
	if !m.running() || m.byPods() {
		return
	}
	preparing := m.preparesTry() && !m.followTry()
	traffic := m.plan().TrafficAt(m.Progress.Step)
	// A baseline that has lost pods too may be no better off with the traffic.
	overloaded := pods.Canary == 0 ||
		steps.AllParts*overload*pods.Canary < steps.Parts(traffic.Weight)*min(pods.Baseline, m.Size.Whole)
	switch {
	case overloaded && !m.Progress.Withdrawn():
		m.intervene(Relieved, steps.Cause{Reason: ReasonPodsLost, Clause: m.shortage()})
	case m.relieved() && !preparing && pods.Canary >= m.podsFor(traffic):
		clause := "the canary has " + readyPods(pods.Canary) + " again"
		if m.Progress.Retaking() {
			clause = "the step begins again, with " + readyPods(pods.Canary)
		}
		m.intervene(Recovered, steps.Cause{Clause: clause})
	}
}

// failureOf says why the copy must be rolled back, if it must.
func (m *machine) failureOf(pods Pods) steps.Cause {
	if pods.Gone && (m.Run.Exists() || !m.objectsMayArrive()) {
		return steps.Cause{Reason: ReasonCanaryDeleted, Clause: "the canary's Deployment has been deleted"}
	}
	var early []string
	for _, r := range pods.Restarts {
		// Many programs fail once or twice while what they depend on starts. The deadline ends a crash loop.
		id := fmt.Sprintf("%s/%s/%d", r.Pod, r.Container, r.Count)
		if r.OutOfMemory || m.running() && !slices.Contains(m.Size.EarlyRestarts, id) {
			return steps.Cause{Reason: ReasonCanaryRestarted, Clause: fmt.Sprintf(
				"container %s of pod %s has restarted (%s)", r.Container, r.Pod, r.Reason)}
		}
		early = append(early, id)
	}
	m.Size.EarlyRestarts = early
	since, deadline := m.Size.ShortSince, m.rules().Release.ProgressDeadline
	if !since.IsZero() && m.since(since) >= deadline {
		return steps.Cause{Reason: ReasonProgressDeadline, Clause: "after " + amount.Duration(deadline) + ", " + m.shortage()}
	}
	return steps.Cause{}
}

// relieved says that the copy is without its traffic until it has the pods for it.
func (m *machine) relieved() bool {
	return m.running() && m.Progress.Withdrawal.Until == steps.UntilReady
}

func (m *machine) checksAwaitCopy() bool {
	return m.isRelease() && m.pending() && !m.Run.Exists() && m.survey.hold.Reason == ReasonCanaryNotReady
}

// explainCopy says why the checks find no ready pod.
func (m *machine) explainCopy() {
	if short := m.shortHold(); short != noHold {
		m.wait(short)
	} else {
		m.wait(m.survey.hold)
	}
}

// promoteOnceSized is a person's promotion, which must not give a copy more traffic than it can carry.
func (m *machine) promoteOnceSized(cause steps.Cause, pods Pods) {
	if !m.isRelease() || m.byPods() || pods.Canary >= m.Size.Whole {
		m.intervene(Promoted, cause)
		return
	}
	m.Promoting = cause.Clause
	m.sizeFor(len(m.plan().Steps))
	m.Progress.Reason, m.Progress.Message = ReasonAwaitingPods, fmt.Sprintf("To be %s: %s.", cause.Clause, m.shortage())
	m.tell(Info, EventPromoting, m.Progress.Message, "The canary gets all the traffic as soon as they are ready.")
}

func (m *machine) mayFinishPromoting() bool {
	return m.running() && m.Promoting != "" && m.Size.Ready >= m.Size.Wanted && m.policyHold() == noHold
}

func (m *machine) finishPromoting() {
	m.intervene(Promoted, steps.Cause{Reason: ReasonPromotedByHand, Clause: m.Promoting})
}

func (m *machine) finishingRelease() bool { return m.isRelease() && m.finishing() }

// letGoOfCopy ends a release that has nothing to write. From here on the route is the AutoPromotion's, to put back.
func (m *machine) letGoOfCopy() {
	promoted := m.Progress.Phase == steps.Promoted
	switch {
	case m.byPods() && !promoted:
		m.sizeFor(0)
		m.planShift(noTraffic)
		m.Applied = true
	case m.byPods() || promoted && m.inForce().Traffic.Weight == 100:
	case !promoted:
		return
	default:
		// A person's promotion has yet to reach the route, and the pods may have gone since.
		if pods, known := ask[Pods](m, NeedPods{}); !known || pods.Fault.failed() || pods.Canary > 0 {
			return
		}
	}
	m.clearAlarm()
	m.release()
}

// nextInRelease says what follows an event, where a release differs from what the plan expects.
func (m *machine) nextInRelease(event steps.Event) string {
	switch {
	case m.isRelease() && event.Name == steps.EventPromoted:
		return "The Deployment rolls to this version, and the copy then goes."
	case m.byPods() && m.Size.Known() && (event.Name == steps.EventStarted || event.Name == steps.EventAdvanced):
		return m.foretellShare() + " " + event.Next
	}
	return ""
}
