package rollout

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

const (
	// maxReverts is how often Gavel sets its weights again before it gives way. One sync of a GitOps tool takes one.
	maxReverts = 3
	// calmRoute is how long a release's route must hold for earlier reverts to be forgotten. That route is as
	// the team wrote it, so a tool such as Flux puts it back at each of its intervals, which is no fight.
	calmRoute = time.Minute
	// retryAfter lets the write that got in first reach the cache.
	retryAfter = time.Second
	// routeTimeout is how long conflicts, or the route's own controller, may keep a change from the route before people are told.
	routeTimeout = time.Minute
)

// wanted is the write that gives a rollout in progress its traffic.
func (m *machine) wanted() Write {
	return Write{Step: m.Progress.Step, Traffic: m.plan().Traffic(m.Progress)}
}

// route asks how the route stands against that traffic.
func (m *machine) route() (Route, bool) { return m.routeAgainst(m.wanted()) }

// inForce is the last write that reached the route. It is behind the wanted one while an increase is held.
func (m *machine) inForce() Write {
	last := Run{Shifts: m.AppliedShifts()}.lastShift()
	return Write{Step: last.Step, Traffic: last.Traffic}
}

func (m *machine) routeAgainst(want Write) (Route, bool) {
	return ask[Route](m, NeedRoute{Step: want.Step, Traffic: want.Traffic})
}

func routeHoldFor(fault Fault) steps.Hold {
	if fault.Kind == Conflict {
		return hold("", ReasonRouteChanged, "the route changed while Gavel was writing it")
	}
	return hold(steps.EventStalled, cmp.Or(fault.Reason, ReasonRouteUnavailable), "%s", fault.Clause)
}

// confirmShift finds out whether the last shift was written before a restart, so that its intervals get the right weight.
func (m *machine) confirmShift() {
	if m.unpackJudge() && !m.Applied {
		route, _ := m.route()
		m.Applied = route.Holds
	}
}

// shift makes the route follow the plan. Traffic falls at once, and rises only on evidence that is up to date.
func (m *machine) shift() {
	want := m.wanted()
	m.planShift(want.Traffic)
	falls := m.Progress.Withdrawn() || want.Traffic.Weight < m.inForce().Traffic.Weight
	if !m.Applied && (falls || m.turn.current && m.mayRaise()) {
		m.retime()
		m.write(want)
	}
}

// mayRaise reports whether an increase still stands. A restart or a failed write can keep it from the route for hours.
func (m *machine) mayRaise() bool {
	if m.Progress.Suspended || m.Verdict == judge.Fail {
		return false
	}
	closed := m.closedTo(m.Progress.Step)
	if m.isRelease() && !m.byPods() && m.Size.Ready < m.podsFor(m.wanted().Traffic) {
		closed = cmp.Or(closed, m.shortHold())
	}
	if closed != noHold {
		m.wait(closed)
	}
	return closed == noHold
}

func (m *machine) afterShifting() {
	fault := m.takeWritten().failure()
	if m.Applied, m.turn.shifted = !fault.failed(), true; fault.failed() {
		m.loseRoute(fault)
		m.waitForRoute(fault)
	}
}

// failure counts a write that the route does not keep as a fault.
func (w Written) failure() Fault {
	if w.Undone {
		const clause = "the route does not hold what was written; an admission webhook may be changing it"
		return Fault{Kind: Unavailable, Cause: steps.Cause{Clause: clause}}
	}
	return w.Fault
}

func (m *machine) waitForRoute(fault Fault) {
	m.wait(routeHoldFor(fault))
	if soon := m.in.Now.Add(retryAfter); fault.Kind == Conflict && soon.Before(m.turn.wakeAt) {
		m.turn.wakeAt = soon
	}
}

func (m *machine) holdsShift() bool { return m.runsByRoute() && !m.turn.shifted }

// defend sets the weights again when someone else has changed them, a few times, and then holds.
func (m *machine) defend() {
	want := m.inForce()
	route, known := m.routeAgainst(want)
	switch m.turn.overrun = route; {
	case !known:
	case route.Fault.failed():
		m.loseRoute(route.Fault)
		m.cannotDefend(route.Fault)
	case route.Holds:
		if m.clearAlarm(); !m.RevertedAt.IsZero() && m.since(m.RevertedAt) >= calmRoute {
			m.Reverts, m.RevertedAt = 0, time.Time{}
		}
	case route.ReadFault.failed():
		// A route that is now refused may be giving the canary's share to a version that nobody has judged.
		want.Only = Withdrawals
		m.write(want)
	case m.Reverts < maxReverts:
		m.write(want)
	default:
		// Gavel gives way, but never to more traffic than the canary has earned.
		if m.giveWay(route); route.Weight > want.Traffic.Weight {
			m.write(want)
		}
	}
}

func (m *machine) afterDefending() {
	found, want := m.turn.overrun, m.inForce().Traffic
	written := m.takeWritten()
	if fault := cmp.Or(written.Fault, found.ReadFault); fault.failed() {
		if written.Fault.failed() || !fault.refused() { // or else the canary has just lost its traffic
			m.loseRoute(fault)
		}
		m.cannotDefend(fault)
		return
	}
	m.clearAlarm()
	if m.Reverts++; m.isRelease() {
		m.RevertedAt = m.in.Now
	}
	m.Progress.Cleared = false
	m.warn(EventRouteReverted,
		fmt.Sprintf("%s changed the canary's weight to %g%%, and Gavel set it to %s again.", found.writer(), found.Weight, want))
}

func (m *machine) cannotDefend(fault Fault) {
	if found := m.turn.overrun; found.Weight > m.inForce().Traffic.Weight && fault.Kind != Conflict {
		overrun := fmt.Sprintf("%s has given the canary %g%%, and Gavel cannot take it back.", found.writer(), found.Weight)
		m.alarm(EventRouteOverrun, overrun)
	}
	m.waitForRoute(fault)
}

func (m *machine) giveWay(route Route) {
	if !m.Progress.Suspended {
		m.intervene(Paused, steps.Cause{Reason: ReasonRouteContested, Clause: fmt.Sprintf(
			"%s keeps changing the route, where the canary now has %g%%; make it leave the route alone, then resume",
			route.writer(), route.Weight)})
	}
}

func (r Route) writer() string { return cmp.Or(r.Writer, "another writer") }
