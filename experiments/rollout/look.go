package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

const (
	// These bound the catching up that one lost store could undo, and leave the turn the time for that store.
	looksPerTurn = 64
	lookingTime  = 30 * time.Second
	// explanationLife spares the store, since finding an explanation takes several queries.
	explanationLife = time.Minute
)

// catchUp is a turn's progress through the intervals that are due.
type catchUp struct {
	began, from time.Time
	looks       int
}

// unsettledLook is an interval that the judge has seen, and whose verdict waits for an explanation.
type unsettledLook struct {
	interval judge.Observation
	verdict  judge.Verdict
}

// explanation is why data is missing or the split is off, which only the metrics store can tell.
type explanation struct {
	obstacle judge.Obstacle
	clause   Explanation
	expires  time.Time
}

// look judges every interval that is due, and notes whether the evidence is then up to date.
func (m *machine) look() {
	t := &m.turn
	if !t.resuming {
		m.cutHistory()
		t.catchUp = catchUp{began: m.in.Now, from: m.Run.ReadUpTo}
	}
	if t.unsettled == nil {
		span := m.nextInterval()
		if !t.resuming && !m.mayRead() {
			return
		}
		interval, known := ask[Interval](m, span)
		if !known || !m.takeInterval(span, interval) {
			return
		}
	}
	if m.decide(); m.ready.Needs != nil {
		return
	}
	if m.cutHistory(); m.mayRead() {
		m.noteCatchingUp()
		ask[Interval](m, m.nextInterval())
	}
}

func (m *machine) nextInterval() NeedInterval {
	return NeedInterval{m.Run.ReadUpTo, m.Run.ReadUpTo.Add(m.Run.Interval)}
}

// overdue is for how long an interval that ends at a time should have been readable.
func (m *machine) overdue(end time.Time) time.Duration { return m.since(end.Add(m.Run.Delay)) }

// mayRead reports whether the turn goes on to the next interval. If not, it says when the next turn does.
func (m *machine) mayRead() bool {
	t, end := &m.turn, m.nextInterval().End
	spent := m.since(t.catchUp.began)
	switch {
	case m.ended():
	case m.overdue(end) < 0:
		t.wakeAt, t.current = end.Add(m.Run.Delay), true
	case t.catchUp.looks < looksPerTurn && spent < lookingTime:
		return true
	default:
		// History that was cut would pass for progress, so a turn that has lost a whole interval counts too.
		losing := m.Run.ReadUpTo.Sub(t.catchUp.from) < spent || time.Duration(t.catchUp.looks+1)*m.Run.Interval <= spent
		if t.wakeAt = m.in.Now; spent >= lookingTime && losing {
			m.fallBehind(m.overdue(end))
		}
	}
	return false
}

// takeInterval shows an interval to the judge, and reports whether the store had it.
func (m *machine) takeInterval(span NeedInterval, interval Interval) bool {
	t := &m.turn
	t.facts = slices.DeleteFunc(slices.Clone(t.facts), func(f fact) bool { return f.need == span })
	switch {
	case interval.Fault.Kind == Interrupted:
		t.wakeAt = m.in.Now
		return false
	case !interval.Newest.IsZero():
		m.followLag(span.End, interval)
		return false
	case interval.Fault.failed():
		m.goBlind(interval.Fault.Cause)
		t.wakeAt = m.in.Now.Add(m.Run.Interval)
		return false
	}
	o := Observation(m.AppliedShifts(), span.Start, span.End)
	o.Metrics = interval.Metrics
	m.Run.ReadUpTo = span.End
	t.catchUp.looks++
	t.glances = interval.Glances
	if look, err := m.plan().Look(m.Progress, m.judge, o); err != nil {
		// Asking again would bring the same numbers, and keep every later interval from the judge.
		m.warn(EventBadData, fmt.Sprintf("An interval was left out: %v.", err))
		m.goBlind(steps.Cause{Reason: ReasonBadData, Clause: err.Error()})
	} else {
		t.unsettled = &unsettledLook{o, look.Verdict}
	}
	return true
}

// decide acts on the verdict of the interval that the judge has just seen.
func (m *machine) decide() {
	if m.turn.unsettled == nil {
		return
	}
	o, verdict := m.turn.unsettled.interval, m.turn.unsettled.verdict
	why, known := m.explain(o, verdict.Obstacle)
	if !known {
		return
	}
	if m.turn.unsettled = nil; why != "" {
		verdict.Reason += "; " + string(why)
	}
	blindSince := m.Progress.BlindSince
	if m.lookOrSettle(o, verdict); !blindSince.IsZero() {
		// A restart must not take an outage that has ended for one that still lasts.
		m.turn.decided = true
		m.shortenOutage(blindSince)
	}
}

func (m *machine) takeLook(look steps.Look, end time.Time) {
	m.Verdict, m.ObservedWeight = look.Verdict.Outcome, look.Verdict.ObservedWeight
	m.ready.Look = &Look{Verdict: look.Verdict, End: end, Lag: m.overdue(end)}
	m.take(look.State, look.Events)
}

// decided is a judge that has given its verdict.
type decided judge.Verdict

func (decided) Observe(judge.Observation, judge.Stage) error { return nil }
func (d decided) Verdict() judge.Verdict                     { return judge.Verdict(d) }

// explain asks why there is an obstacle, if the interval is the latest and shows the present step.
func (m *machine) explain(o judge.Observation, obstacle judge.Obstacle) (why Explanation, known bool) {
	present := m.overdue(o.End) < m.Run.Interval && m.Progress.Seen == m.Progress.Step && o.End.After(m.Progress.SettledAt)
	explicable := obstacle == judge.NoData || obstacle == judge.SplitAbsent || obstacle == judge.SplitOff
	need := NeedExplanation{o.End}
	if m.turn.asked != need && (!present || !explicable) {
		return "", true
	}
	if obstacle != m.explained.obstacle || !o.End.Before(m.explained.expires) {
		if why, known = ask[Explanation](m, need); !known {
			return "", false
		}
		m.explained = explanation{obstacle, why, o.End.Add(explanationLife)}
	}
	return m.explained.clause, true
}

// unpackJudge reports whether the rollout can be judged. If its state does not fit the rules, it starts again.
func (m *machine) unpackJudge() bool {
	var err error
	last := len(m.plan().Steps)
	switch p, run := m.Progress, m.Run; {
	case p.Step > last || p.Seen < 0 || p.Seen > last:
		err = errors.New("it does not fit the spec")
	case run.ReadUpTo.IsZero() || run.Interval <= 0 || len(run.Shifts) == 0:
		err = errors.New("its run is incomplete")
	case m.judge == nil:
		m.judge, err = judge.Restore(m.rules().Judge, m.Evidence)
	}
	if err != nil {
		m.startAgainWithout(err)
		m.sleep(0)
	}
	return err == nil
}
