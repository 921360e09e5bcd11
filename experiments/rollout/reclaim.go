package rollout

import (
	"fmt"

	"github.com/gavel-judge/gavel/steps"
)

// A canary may have stray traffic, which no run of this Experiment holds: from a hand edit, another tool, or a lost state.

// findStray reads the route, and claims it. It finds no weight while another Experiment shifts the route.
func (m *machine) findStray() (stray Checks, known bool) {
	if m.rules() == nil {
		return Checks{}, true
	}
	// By now the newest revision may be another one, and the one that serves may be the canary.
	versions := m.Restored.Versions
	if m.Run.Exists() {
		versions = m.Run.Versions
	}
	if stray, known = ask[Checks](m, NeedChecks{Versions: versions}); stray.Holder != "" {
		stray.Weight = 0
	}
	return stray, known
}

// rollBack ends a rollout at a person's wish. One that has yet to take its route looks there for traffic.
func (m *machine) rollBack(cause steps.Cause) {
	if m.Run.HoldsRoute {
		m.intervene(RolledBack, cause)
		return
	}
	stray, known := m.findStray()
	if !known {
		return
	}
	progress, events := m.plan().RollBack(m.Progress, cause)
	// A restored canary had its traffic from this rollout, so it gives up even all of it.
	found := stray.Weight > 0 && (stray.Weight < 100 || m.Reclaiming)
	if m.Reclaiming = !found; found {
		m.setRun(stray.Run)
		progress.Message = fmt.Sprintf("Rolled back at %g%%, which the canary had from before: %s.", stray.Weight, cause.Clause)
		events[0].Message = progress.Message
	}
	m.take(progress, events)
}

// reclaim makes an ended rollout take stray traffic away, and reports whether there is any. It leaves a canary
// that has all the traffic, which an earlier Experiment may have promoted: its baseline may be gone.
func (m *machine) reclaim(stray Checks) bool {
	own := m.Restored.Serving
	if m.Restored.Serving = false; stray.Weight == 0 || stray.Weight == 100 && !own {
		return false
	}
	if len(m.Run.Shifts) == 0 {
		m.setRun(stray.Run)
	}
	m.addShift(m.Run.Shifts, noTraffic)
	m.Run.HoldsRoute, m.Leaks, m.Blanks = true, 0, 0
	found := fmt.Sprintf("The route gives the canary %g%%, which no step of this rollout asks for.", stray.Weight)
	m.tell(Warning, EventReclaimed, found, "The baseline gets all the traffic.")
	return true
}

func (m *machine) mustReclaimFirst() bool { return m.Reclaiming && !m.ended() }

// reclaimAtStart has a restored rollout give up the traffic that its lost evidence had earned.
func (m *machine) reclaimAtStart() {
	switch stray, known := m.findStray(); {
	case !known:
		return
	case stray.Fault.failed():
		m.wait(routeHoldFor(stray.Fault))
	case !stray.Run.HoldsRoute && m.restoring():
		m.wait(hold("", ReasonRestored, "the route has yet to be restored"))
	case stray.Weight > 0 && stray.BaselineDown.Reason != "":
		m.wait(hold(steps.EventStalled, stray.BaselineDown.Reason,
			"the canary has %g%% with no evidence, but %s", stray.Weight, stray.BaselineDown.Clause))
	default:
		if m.Reclaiming, m.turn.decided = false, true; stray.Weight > 0 {
			m.setRun(stray.Run)
			m.Abandoned = true
		}
		return
	}
	m.sleep(recheckAfter)
}

func (m *machine) mustReclaimLast() bool { return m.Reclaiming && m.ended() }

// reclaimAtEnd looks for stray traffic once a rollout has ended without a route.
func (m *machine) reclaimAtEnd() {
	stray, known := m.findStray()
	if !known {
		return
	}
	if stray.Fault.failed() {
		m.alarm(EventShiftFailed, "The route cannot be read, so the canary may still get traffic: "+stray.Fault.Clause+".")
		// This Experiment has moved no traffic, so a route that stays unreadable must not keep it for ever.
		if m.Reclaiming = !m.deleted() || m.since(m.in.Experiment.Deleted) <= routeTimeout; m.Reclaiming {
			m.sleep(recheckAfter)
		}
		return
	}
	if !stray.Run.HoldsRoute && m.restoring() && !m.deleted() {
		m.sleep(recheckAfter)
		return
	}
	m.Reclaiming, m.turn.decided = false, true
	m.clearAlarm()
	if m.reclaim(stray); stray.Weight == 100 && m.Restored.At.IsZero() {
		m.alarm(EventCanaryStillServing, "The route gave the canary all the traffic before this rollout, and Gavel leaves it there.")
	}
}
