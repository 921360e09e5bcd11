package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/steps"
)

// What a rollout does when the metrics store fails, answers slowly, or gets its samples late.

const (
	// stuckIntervals is how long the store's newest sample may stand still before people are told. Remote write sends in batches.
	stuckIntervals = 4
	// A lag is steady once it has stayed within this many intervals for as long. Scrapes and Gavel's own asking add one each.
	steadyIntervals = 2
)

// goBlind holds the rollout for want of an answer, and in the end rolls it back.
func (m *machine) goBlind(cause steps.Cause) {
	m.loseSight(cannotJudge, cause, m.blindBy(cmp.Or(m.turn.catchUp.began, m.in.Now))) // a query may have hung since
	progress, events := m.plan().Blind(m.Progress, m.in.Now, cause)
	if progress.Phase.Ended() {
		m.intervene(RolledBack, events[0].Cause)
	} else {
		m.take(progress, events)
	}
}

// shortenOutage lets one answer make up for one interval of an outage, until the evidence is current.
// Were any answer to end it, a store that mostly fails could hide harm for ever.
func (m *machine) shortenOutage(since time.Time) {
	interval := m.Run.Interval
	if m.overdue(m.Run.ReadUpTo) >= interval && m.since(since) > interval {
		m.Progress.BlindSince = since.Add(interval)
	}
}

// fallBehind deals with a store that answers more slowly than the intervals pass, so that harm shows ever later.
func (m *machine) fallBehind(lag time.Duration) {
	slow := hold(steps.EventStalled, ReasonMetricsTooSlow,
		"each query takes longer than analysis.interval, and the evidence is %s behind", lag.Round(time.Second))
	// A verdict that has come late has left the canary as long unjudged as an outage would.
	m.loseSight(cannotJudge, slow.Cause, m.in.Now.Add(blindAfter-m.overdue(m.Run.ReadUpTo)))
	if lag >= m.plan().MaxBlind {
		m.intervene(RolledBack, slow.Cause)
	} else {
		m.wait(slow)
	}
}

// followLag waits for a store that has yet to ingest the interval up to end. One that lags steadily
// only delays the verdicts: the evidence is then as fresh as it can be, and traffic may rise.
// A wait for stragglers is no blindness either, or each pod that ends would page somebody.
func (m *machine) followLag(end time.Time, late Interval) {
	interval, overdue, newest := m.Run.Interval, m.overdue(end), late.Newest
	m.turn.current = m.ingested.keepsPace(newest, m.in.Now, steadyIntervals*interval)
	lag := m.since(newest).Round(time.Second)
	behind := hold(steps.EventStalled, ReasonMetricsLagging, "the metrics store's newest samples are %s old", lag)
	if !m.turn.current && !late.Stragglers {
		still := steadyIntervals * interval
		if slices.Contains(m.Warned, EventSlowIngestion) {
			still = stuckIntervals * interval
		}
		m.loseSight(cannotJudge, behind.Cause, m.ingested.lastHeard(late.GoesOn, m.in.Now).Add(max(blindAfter, still)))
	}
	switch {
	case overdue >= m.plan().MaxBlind:
		behind.Clause += ", which is beyond analysis.maxBlindDuration"
		m.intervene(RolledBack, behind.Cause)
	case m.since(m.ingested.movedAt) >= stuckIntervals*interval:
		m.wait(behind)
	case m.turn.current && overdue >= interval:
		m.warn(EventSlowIngestion, fmt.Sprintf("The metrics store is %s behind, so Gavel sees harm that much later.", lag))
	}
	// Ask when the interval should be there, and ever less often while it is not.
	m.turn.wakeAt = m.in.Now.Add(min(interval, max(end.Sub(newest), overdue/4, retryAfter)))
}

// ingestion is what the metrics store has shown of its progress.
type ingestion struct {
	// newest is its newest sample, and movedAt when that was first seen.
	newest, movedAt time.Time
	// lag is what it has been near ever since lagSince.
	lag      time.Duration
	lagSince time.Time
	// goesOn is the canary's newest sample beyond those that are awaited, and wentOnAt when that was first seen.
	goesOn, wentOnAt time.Time
}

// lastHeard takes that sample, and returns when the store last had news of the awaited series or of the canary.
func (i *ingestion) lastHeard(goesOn, now time.Time) time.Time {
	if goesOn.After(i.goesOn) {
		i.goesOn, i.wentOnAt = goesOn, now
	}
	if i.wentOnAt.After(i.movedAt) {
		return i.wentOnAt
	}
	return i.movedAt
}

// keepsPace takes the store's newest sample, and reports whether it moves on as time does.
// One that is working off a backlog moves faster, and will soon show what the canary has done since.
func (i *ingestion) keepsPace(newest, now time.Time, leeway time.Duration) bool {
	if !newest.After(i.newest) {
		return false
	}
	i.newest, i.movedAt = newest, now
	if lag := now.Sub(newest); i.lagSince.IsZero() || (lag-i.lag).Abs() > leeway {
		i.lag, i.lagSince = lag, now
	}
	return now.Sub(i.lagSince) >= leeway
}
