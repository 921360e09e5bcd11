package rollout

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/steps"
)

const calendarLayout = "2006-01-02 15:04 MST"

var noHold steps.Hold

// holds are what can keep a step that has passed from the next one, in the order in which they are asked.
//
// An approval comes before the calendar, so that a person can give it by day for a window at night.
// Gates come last, so that they test the canary just before it gets the traffic.
var holds = []struct {
	// find returns noHold if there is none, and also after asking the driver.
	find func(*machine) steps.Hold
	// outside marks a hold that depends on the cluster or on another service. In a replay, the recording says
	// when there was one.
	outside bool
	// last says that it also holds the promotion, which moves no traffic.
	last bool
}{
	{find: (*machine).routeHold, outside: true, last: true},
	{find: (*machine).approvalHold},
	{find: (*machine).policyHold, outside: true, last: true},
	{find: (*machine).calendarHold},
	{find: (*machine).podsHold, outside: true},
	{find: (*machine).gateHold, outside: true},
}

func hold(event steps.EventName, reason, format string, args ...any) steps.Hold {
	return steps.Hold{Event: event, Cause: steps.Cause{Reason: reason, Clause: fmt.Sprintf(format, args...)}}
}

func (m *machine) wait(h steps.Hold) { m.take(m.plan().Wait(m.Progress, h)) }

func (m *machine) mayAdvance() bool {
	return m.turn.current && (m.Applied || m.Progress.Step == 0) && m.Progress.CanAdvance()
}

// advance takes the next step, unless something holds it.
func (m *machine) advance() {
	found := m.findHold()
	if m.ready.Needs != nil || !m.Progress.CanAdvance() {
		return
	}
	m.noteHold(found)
	starting := m.Progress.Step == 0
	if m.take(m.plan().Advance(m.Progress, found)); starting && m.running() {
		m.beginJudging()
	}
}

func (m *machine) findHold() steps.Hold {
	atLast := m.Progress.Step == len(m.plan().Steps)
	for _, h := range holds {
		if atLast && !h.last || h.outside && m.in.Recorded != nil {
			continue
		}
		if found := h.find(m); found != noHold || m.ready.Needs != nil || !m.Progress.CanAdvance() {
			return found
		}
	}
	return noHold
}

func (m *machine) routeHold() steps.Hold {
	route, known := m.route()
	switch fault := cmp.Or(route.ReadFault, route.Fault); {
	case !known:
	case fault.failed():
		return routeHoldFor(fault)
	case route.Pending != "" && m.Progress.Step == 0 && m.since(m.PreparedAt) < routeTimeout:
		return hold("", ReasonRoutePending, "%s", route.Pending)
	case route.Pending != "":
		return hold(steps.EventStalled, ReasonRoutePending, "%s", route.Pending)
	case !route.Holds:
		return hold("", ReasonRouteChanged, "the route has changed, and gives the canary %g%%", route.Weight)
	}
	return noHold
}

func (m *machine) approvalHold() steps.Hold {
	entry, next := m.nextEntry(), m.Progress.Step+1
	if !entry.NeedsApproval || m.Approved >= next {
		m.AskedAt = time.Time{}
		return noHold
	}
	if m.AskedAt.IsZero() {
		m.AskedAt = m.in.Now
	}
	traffic, e := m.plan().Steps[next-1].Traffic, m.in.Experiment
	if entry.ApprovalTimeout > 0 && m.since(m.AskedAt) >= entry.ApprovalTimeout {
		clause := fmt.Sprintf("nobody approved the step to %s within %s", traffic, entry.ApprovalTimeout)
		m.intervene(RolledBack, steps.Cause{Reason: ReasonApprovalTimedOut, Clause: clause})
	}
	command := "gavel approve " + e.Name
	if e.Namespace != "" {
		command += " -n " + e.Namespace
	}
	return hold(steps.EventPaused, ReasonAwaitingApproval, "the step to %s needs `%s`%s", traffic, command, m.figures())
}

// figures gives a person who is asked to wait or to decide the evidence.
func (m *machine) figures() string {
	if m.Progress.Evidence == "" {
		return ""
	}
	return "; " + m.Progress.Evidence
}

func (m *machine) calendarHold() steps.Hold { return m.closedTo(m.Progress.Step + 1) }

// closedTo says why a policy or the calendar does not allow a step's traffic now.
func (m *machine) closedTo(step int) steps.Hold {
	if held := m.policyHold(); held != noHold {
		return held
	}
	calendar, now := m.rules().Calendar, cmp.Or(m.in.CalendarTime, m.in.Now)
	if calendar == nil {
		return noHold
	}
	if name, until, frozen := calendar.Frozen(now); frozen {
		return hold(steps.EventWaiting, ReasonFrozen, "the freeze %q lasts until %s", name, until.Format(calendarLayout))
	}
	if opens, open := calendar.WindowOpen(now); !open && step == len(m.plan().Steps) {
		return hold(steps.EventWaiting, ReasonAwaitingWindow,
			"the promotion window opens at %s%s", opens.Format(calendarLayout), m.figures())
	}
	return noHold
}

func (m *machine) podsHold() steps.Hold {
	switch pods, known := ask[Pods](m, NeedPods{}); {
	case !known:
	case pods.Fault.failed():
		return routeHoldFor(pods.Fault)
	case m.isRelease() && m.copyHold() != noHold:
		return m.shortHold()
	case pods.Rolling && m.Progress.Step == 0:
		return hold(steps.EventWaiting, ReasonCanaryRolling, "some of the canary's pods still run an earlier template")
	case m.isRelease():
		m.checkBaseline(pods)
	case pods.Known && pods.Canary == 0:
		return hold(steps.EventStalled, ReasonCanaryNotReady, "the canary, %s, has no ready pods", m.Run.Canary)
	default:
		m.checkBaseline(pods)
		return m.loadHold()
	}
	return noHold
}

// checkBaseline warns, and reports true, if the baseline has lost so many pods that all the traffic at once could swamp it.
func (m *machine) checkBaseline(pods Pods) (shrunk bool) {
	if !pods.Known || m.Run.BaselineReady == 0 || 2*pods.Baseline > m.Run.BaselineReady {
		return false
	}
	message := fmt.Sprintf("The baseline has %d ready pods of the %d that it started with, and may not bear all the traffic at once.",
		pods.Baseline, m.Run.BaselineReady)
	if m.rules() != nil && m.rules().RollbackStep == 0 {
		message += " With analysis.rollbackStepDuration, a rollback returns the traffic in stages."
	}
	m.warn(EventBaselineShrunk, message)
	return true
}

func (m *machine) gateHold() steps.Hold {
	if !m.nextEntry().HasGates {
		return noHold
	}
	next := m.Progress.Step + 1
	point := fmt.Sprintf("%s/%d/%d/%t", m.Run.ID, next, m.Resumes, m.Progress.Retreated)
	gates, _ := ask[Gates](m, NeedGates{Step: next, Point: point})
	failure := steps.Cause{Reason: ReasonGateFailed, Clause: gates.Message}
	switch {
	case gates.Outcome == GatesBlocked:
		return hold(steps.EventStalled, ReasonGateUnavailable, "%s", gates.Message)
	case gates.Outcome == GatesPending:
		return hold(steps.EventWaiting, ReasonAwaitingGate, "%s", gates.Message)
	case gates.Outcome == GatesFailed && next == 1:
		m.take(steps.Fail(m.Progress, failure))
	case gates.Outcome == GatesFailed:
		m.intervene(Rejected, failure)
	}
	return noHold
}
