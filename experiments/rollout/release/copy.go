package release

import (
	"cmp"
	"fmt"
	"time"
)

// The rules for a release: its copy, its Experiment and its route.

const (
	// unreadyGrace tells a baseline that is down from a lone pod that restarts, which would let a template roll unjudged.
	unreadyGrace = 30 * time.Second
	// drainSettles gives the proxies their time to learn of the route, and requests in flight as long again.
	drainSettles = 2
	// routePatience is how long a route's own controller may be behind before people are told.
	routePatience = time.Minute
	// An upgrade writes its objects one by one, so the checks are run again soon, and after that now and then.
	firstRecheck, recheck = 2 * time.Second, time.Minute
)

// excuse lets a held template roll unjudged when no serving pod gets traffic, so that there is nothing to protect.
func (m *machine) excuse() {
	if m.staysDown() {
		m.allowUnjudged("NotJudged", "there was no ready pod to compare it with")
	} else if m.isUnreached() {
		m.allowUnjudged("NotJudged", "its Service no longer reaches the serving pods")
	}
}

// judging reports whether an Experiment is to decide on the Deployment's present template.
func (m *machine) judging() bool {
	r := m.Release
	return r != nil && r.Stage == Judging && r.Version == m.Deployment.Version && r.Ending == ""
}

// staysDown times a lack of ready pods before the copy has had traffic, and reports whether that has lasted.
func (m *machine) staysDown() bool {
	d := m.Deployment
	// An idle service may have pods again when its time comes. One that is down must not wait for it.
	wanted := m.NotDue.Reason == "" || m.Scheduled && d.Replicas > 0
	unstarted := m.waiting() && wanted || m.judging() && !m.Experiment.Started && m.Frozen == ""
	if d.ready() > 0 || !unstarted {
		m.UnreadySince = time.Time{}
		return false
	}
	m.UnreadySince = cmp.Or(m.UnreadySince, m.Now)
	return d.Replicas == 0 || m.waited(m.UnreadySince, unreadyGrace)
}

// isUnreached has the checks run when they are due, and reports whether they find that no serving pod is selected.
func (m *machine) isUnreached() bool {
	r, d := m.Release, m.Deployment
	// The checks read the whole namespace, so once the canary has traffic they are run only for a cause.
	cleared := m.judging() && m.Experiment.Started && m.Selectors != "" && m.Selectors == r.CheckedSelectors
	// A template that waits for its time is checked only at first, as that may take days.
	due := m.waiting() && (m.NotDue.Reason == "" || m.Announced != d.Version) ||
		m.judging() && !cleared && m.waited(r.CheckedAt, recheck)
	switch {
	case !due || !m.held() || d.Pause != PausedByGavel:
	case m.Checks == nil:
		m.ready.NeedsChecks = true
	case m.Checks.Unreached:
		return true
	case m.judging():
		r.CheckedAt, r.CheckedSelectors = m.Now, m.Selectors
	}
	return false
}

// waiting reports whether a release is the next thing that a held template needs.
func (m *machine) waiting() bool {
	busy := m.Release != nil || len(m.Copies) > 0 || m.Reverting || m.Deleted
	return m.held() && !busy && m.Rejection.Version == "" && m.Deployment.Hold == Held && m.Deployment.Pause == PausedByGavel
}

// begin decides on a release for a held template.
func (m *machine) begin() {
	switch d := m.Deployment; {
	case m.held() && d.Pause == PausedByOwner:
		m.blocked = m.pausedByOwner()
	case !m.waiting():
	case !m.UnreadySince.IsZero():
		m.blocked = Status{Reason: "BaselineNotReady", Message: fmt.Sprintf(
			"The Deployment has no ready pod. If that lasts for %s, %s rolls without being judged.", unreadyGrace, d.Version)}
	case m.NotDue.Reason != "":
		m.blocked = Status{Reason: m.NotDue.Reason, Message: fmt.Sprintf("%s serves, and %s is held: %s.",
			m.serving(), d.Version, m.NotDue.Clause)}
	default:
		if checks, passed := m.checked(); passed {
			m.Release = &Release{
				Stage: Judging, Version: d.Version, Baseline: m.serving(), Experiment: m.NextExperiment,
				Route: checks.Route, Spec: m.Spec, CheckedAt: m.Now.Add(firstRecheck - recheck),
			}
			m.Experiment = Experiment{}
			m.tell("Started", "Experiment %s judges %s against %s.", m.NextExperiment, d.Version, m.serving())
		}
	}
}

// adoptStray has a copy cleared away whose state was lost, or that an earlier AutoPromotion of this name has left.
func (m *machine) adoptStray() {
	if m.Release == nil && len(m.Copies) > 0 {
		c := m.Copies[0]
		m.Release = &Release{Stage: Standing, Version: c.Version, Experiment: c.Experiment, Route: c.Route}
	}
}

// followExperiment takes up the Experiment's end, or decides to end it.
func (m *machine) followExperiment() {
	r, e := m.Release, m.Experiment
	if r == nil || r.Stage != Judging {
		return
	}
	r.Created, r.Ending = r.Created || e.Exists, cmp.Or(r.Ending, m.reasonToEnd())
	result, message := e.Result, e.Message
	switch {
	case result == Promoted && m.Frozen != "" && r.Ending == "":
		return // the copy serves until the freeze ends
	case result == Promoted:
	case r.Ending != "" && (result != "" || !e.Exists):
		result, message = Replaced, sentence(r.Ending)
	case r.Created && !e.Exists:
		result, message = Deleted, "Its Experiment was deleted."
	case result == "":
		return
	}
	m.ready.Outcomes = append(m.ready.Outcomes, Outcome{r.Version, r.Experiment, result})
	m.tell(string(result), "Experiment %s has ended. %s", r.Experiment, message)
	current := m.held() && m.Deployment.Version == r.Version
	if result == Promoted {
		r.Stage, m.Routed = Standing, Routed{Holds: true}
	} else {
		m.clear()
	}
	switch {
	case !current || result == Replaced:
	case result == Promoted && e.ByHand:
		m.allow(r.Version, "", "a person promoted Experiment "+r.Experiment)
	case result == Promoted:
		m.allow(r.Version, r.Experiment, "")
	default:
		m.Rejection = Rejection{Version: r.Version, Experiment: r.Experiment, Result: result, Message: message}
	}
}

// reasonToEnd says why the Experiment's verdict would be of no use.
func (m *machine) reasonToEnd() string {
	r, d := m.Release, m.Deployment
	switch {
	case m.Deleted:
		return "the AutoPromotion was deleted"
	case !m.adopted():
		return "the Deployment is gone, or no longer held"
	case r.Version == m.Allowed:
		return fmt.Sprintf("the Deployment rolls to %s without a verdict", r.Version)
	case !m.held():
		return fmt.Sprintf("the template is %s, which needs no verdict", d.Version)
	case d.Version != r.Version && (!m.LetsFinish || !r.Created):
		return fmt.Sprintf("the template %s is newer", d.Version)
	case m.Spec != r.Spec && !m.Experiment.Started:
		return "the AutoPromotion was edited before the canary had traffic"
	}
	return ""
}

// steerRelease makes the one write that the copy, its Experiment or the route needs next.
func (m *machine) steerRelease() {
	r, e := m.Release, m.Experiment
	if r == nil {
		return
	}
	c, copied := m.copyOf(r.Version)
	switch {
	case r.Stage == Judging:
		m.steerJudging(c, copied)
	case e.Exists && e.Result == "":
		m.abort("its copy is being removed; retry the AutoPromotion instead")
	case r.Stage == Standing && m.mayTakeTrafficBack(c):
		m.clear()
	case r.Stage == Standing:
		m.steerStanding(c)
	case !m.drained():
	case copied:
		m.do(DeleteCopy{})
	default:
		m.Release, m.ClearedAt = nil, m.Now
	}
}

func (m *machine) steerJudging(c Copy, copied bool) {
	r, e := m.Release, m.Experiment
	if !e.Exists {
		m.do(Create{})
		return
	}
	if r.Ending != "" {
		m.abort(r.Ending)
	}
	// Pods that a route has led to stay until their requests have drained.
	draining := (e.Ending || r.Ending != "") && !r.Route.ByPods
	if copied && e.Sized && e.Wanted != c.Replicas && !draining {
		m.do(Scale{e.Wanted})
	}
}

// steerStanding keeps a copy that has passed fit for all the traffic. If a sync has put the route back,
// the copy gets it again only when the Deployment cannot bear it, so that the two tools do not fight for nothing.
func (m *machine) steerStanding(c Copy) {
	r, d := m.Release, m.Deployment
	if r.Route.ByPods || !r.Created {
		return // a stray copy may never have passed
	}
	if c.Replicas < d.Replicas {
		m.do(Scale{d.Replicas})
	}
	if m.Routed == (Routed{}) && !d.bearsTraffic() && c.Ready > d.ready() {
		m.do(WriteRoute{})
	}
}

func (m *machine) clear() {
	m.Release.Stage, m.Release.ClearingSince = Clearing, m.Now
	m.Routed = Routed{Fault: "it has yet to be read", Passing: true}
}

func (m *machine) abort(note string) {
	if !m.Experiment.Ending {
		m.do(Abort{note})
	}
}

// mayTakeTrafficBack reports whether the Deployment should relieve a copy that has passed.
func (m *machine) mayTakeTrafficBack(c Copy) bool {
	d := m.Deployment
	arriving := m.adopted() && m.rolling() && d.Template == m.Allowed && !m.Reverting
	givesUp := m.Deleted && (m.Roll.Stalled || !m.rolling() || d.Pause == PausedByOwner)
	switch {
	case d.UID == "" || c.Ready < d.ready() && 2*c.Ready < c.Replicas || c.Replicas == 0:
		return true // the copy is the weaker of the two
	case arriving && !givesUp && m.Allowed == m.Release.Version:
		return false
	}
	return d.bearsTraffic() || givesUp && d.ready() > 0
}

// drained brings the route back to what the team wrote, and reports whether the copy's requests have ended since.
func (m *machine) drained() bool {
	r := m.Release
	switch {
	case r.Route.ByPods:
		return true
	case m.Routed.Holds:
		r.IdleSince = cmp.Or(r.IdleSince, m.Now)
		return m.waited(r.IdleSince, drainSettles*m.Settle)
	case m.Routed.Fault == "":
		m.do(WriteRoute{})
	case !m.routeIsStuck():
		m.waited(m.Now, time.Second)
	}
	r.IdleSince = time.Time{}
	return false
}

func (m *machine) routeIsStuck() bool {
	r := m.Release
	return r != nil && r.Stage == Clearing && m.Routed.Fault != "" && (!m.Routed.Passing || m.Now.Sub(r.ClearingSince) > routePatience)
}
