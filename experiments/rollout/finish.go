package rollout

import (
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

const (
	// refusalTimeout is how long Gavel tries to write an outcome to a route that its router refuses: a few syncs of a GitOps tool.
	refusalTimeout = 10 * time.Minute
	// After a rollback, a canary with more than this share and number of requests raises an alarm. Probes and stragglers stay below.
	leakShare    = 0.01
	leakRequests = 5
	// leakChecks gives slow proxies as long again, twice.
	leakChecks = 3
	// An interval with fewer requests than this may have lost a scrape, and so many more are read in its place.
	blankRequests, maxBlanks = 2 * leakRequests, 4
)

func (m *machine) finishing() bool { return m.ended() && m.Run.HoldsRoute }

// writeOutcome gives the canary all the traffic, or none, or a stage on the way to none.
func (m *machine) writeOutcome() {
	m.turn.wakeAt = time.Time{}
	if len(m.Run.Shifts) == 0 {
		route, known := m.route()
		if !known {
			return
		}
		if route.Weight == 0 && route.ReadFault.Kind != Unavailable {
			m.release() // the canary has had no traffic, not even from before the Experiment
			return
		}
	}
	if weight, known := m.finalWeight(); known {
		m.planShift(steps.Traffic{Weight: weight})
		m.turn.wasApplied = m.Applied
		m.write(Write{Traffic: steps.Traffic{Weight: weight}})
	}
}

// finalWeight is 100 or 0, or a stage on the way back to a baseline that has shrunk.
func (m *machine) finalWeight() (weight float64, known bool) {
	last, rules := m.Run.lastShift(), m.rules()
	if m.Progress.Phase == steps.Promoted {
		return 100, true
	}
	if last.Weight == 0 || m.AtOnce || rules == nil || rules.RollbackStep == 0 {
		return 0, true
	}
	// Whatever goes wrong in counting pods must not keep the traffic on the canary.
	if pods, known := ask[Pods](m, NeedPods{}); m.isRelease() && pods.Canary == 0 || !m.checkBaseline(pods) {
		return 0, known
	}
	if m.Returning && (!m.Applied || m.since(last.Time) < rules.RollbackStep) {
		return last.Weight, true
	}
	m.Returning = true
	for _, step := range rules.Plan.Steps {
		if step.Weight < last.Weight {
			weight = step.Weight
		}
	}
	return weight, true
}

func (m *machine) afterOutcome() {
	written := m.takeWritten()
	harmed := m.Verdict == judge.Fail && m.Weight() == 0
	switch fault := written.failure(); {
	case fault.failed():
		m.cannotFinish(fault)
	case harmed && written.Changed && !m.turn.wasApplied && m.turn.stored:
		// Other canaries may have failed too, and their traffic comes before the record that this one's is gone.
		m.sleep(0)
	case m.Progress.Phase == steps.Promoted:
		m.markApplied()
		m.write(Write{Only: Pin})
	default:
		m.markApplied()
	}
}

func (m *machine) markApplied() {
	if m.Applied = true; !m.turn.wasApplied {
		m.retime()
		m.turn.decided = true
	}
}

func (m *machine) afterPinning() {
	written := m.takeWritten()
	awaited := written.Fault.Kind == Unready && m.since(m.Run.lastShift().Time) < routeTimeout
	switch {
	case written.Changed || awaited:
		m.clearAlarm()
		m.sleep(retryAfter)
	case written.Fault.failed():
		m.cannotFinish(written.Fault)
	}
}

func (m *machine) cannotFinish(fault Fault) {
	waited := m.since(m.Run.lastShift().Time)
	if fault.Kind != Conflict || waited > routeTimeout {
		m.alarm(EventShiftFailed, "The route does not follow the outcome yet: "+routeHoldFor(fault).Clause+".")
	}
	switch {
	case !fault.refused():
		m.sleep(retryAfter)
	case m.deleted() || waited > refusalTimeout:
		m.release()
	default:
		m.sleep(recheckAfter)
	}
}

// settleOutcome follows a write that the route has kept. It lets go of the route, unless a rollback has more to do.
func (m *machine) settleOutcome() {
	shifts := m.Run.Shifts
	if n := len(shifts); !m.turn.wasApplied && m.Weight() == 0 && n > 1 && shifts[n-2].Weight > 0 {
		pods, known := ask[Pods](m, NeedPods{})
		if !known {
			return
		}
		m.checkBaseline(pods)
	}
	switch m.clearAlarm(); {
	case m.Progress.Phase == steps.Promoted || m.deleted() || m.rules() == nil:
		m.release()
	case m.Weight() > 0:
		m.sleep(min(m.rules().RollbackStep, m.Run.Interval))
	case m.isRelease():
		m.release() // the copy is about to be deleted, which ends any leak
	}
}

// confirmRollback reads one interval from after the rollback has settled, and raises an alarm if the canary goes on serving.
func (m *machine) confirmRollback() {
	interval := m.Run.Interval
	settling := time.Duration(1+m.Leaks)*(m.plan().Settle+2*interval) + time.Duration(m.Blanks)*interval
	start := m.Run.lastShift().Time.Add(settling).Truncate(interval)
	end := start.Add(interval)
	if m.overdue(end) < 0 {
		m.sleepUntil(end.Add(m.Run.Delay))
		return
	}
	switch requests, known := ask[Requests](m, NeedRequests{start, end}); {
	case !known:
	case requests.Fault.Kind == Interrupted:
		m.sleep(0)
	case !requests.Newest.IsZero() && m.since(requests.Newest) < m.plan().MaxBlind:
		m.sleep(interval)
	case requests.Fault.failed():
		m.warn(EventRollbackUnconfirmed, "The route is rolled back, but the metrics could not confirm it: "+requests.Fault.Clause+".")
		m.release()
	default:
		m.checkLeak(requests.Requests)
	}
}

func (m *machine) checkLeak(r judge.Requests) {
	all := r.Baseline + r.Canary
	if hadRequests := m.ObservedWeight != nil; hadRequests && all < blankRequests && r.Canary < leakRequests && m.Blanks < maxBlanks {
		m.Blanks++
		m.sleep(0)
		return
	}
	if all > 0 {
		m.ObservedWeight = new(100 * r.Canary / all)
	}
	if r.Canary >= leakRequests && r.Canary > leakShare*all {
		if m.Leaks++; m.Leaks < leakChecks {
			m.sleep(0)
			return
		}
		m.alarm(EventCanaryStillServing, fmt.Sprintf("The canary still gets %.0f%% of the requests after the rollback. "+
			"Some callers bypass the route, or keep their connections.", *m.ObservedWeight))
	}
	m.release()
}

func (m *machine) release() {
	m.Run.HoldsRoute, m.turn.decided = false, true
	m.sleepUntil(time.Time{})
}
