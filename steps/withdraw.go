package steps

import (
	"fmt"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/stats"
)

const (
	// maxWithdrawals bounds a rollout's shifts. A service that loses its requests this often needs a person.
	maxWithdrawals = 8
	// calmLooks keeps one quiet interval in the middle of an outage from passing for its end.
	calmLooks = 2
	// probeZ is the standard errors by which the share of failures must be on one side of the mark.
	probeZ = 2
)

// Until says what gives a withdrawn canary its traffic back.
type Until string

// The ends of a withdrawal.
const (
	UntilResumed  Until = "Resumed"  // a person resumes the rollout
	UntilRequests Until = "Requests" // the service reports requests again
	UntilCalm     Until = "Calm"     // the failures that reach neither version have stopped
	UntilReady    Until = "Ready"    // the caller says that the canary has the pods for it
	UntilJudged   Until = "Judged"   // the intervals show that an alarm was a burst
)

// Withdrawal is a time without traffic for a canary that keeps its step and its evidence. The zero value is none.
type Withdrawal struct {
	Until Until `json:"until,omitempty"`

	// Alarm is for UntilJudged, and Crashed counts the intervals that have shown its crash.
	Alarm   Alarm `json:"alarm,omitzero"`
	Crashed int   `json:"crashed,omitempty"`

	// The rest is for UntilCalm. Evidence is the clause about the failures, and Mark the share
	// halfway between the usual one and the one that they rose to.
	Evidence string  `json:"evidence,omitempty"`
	Mark     float64 `json:"mark,omitempty"`
	// Shared says that both versions lost requests alike, and Outage that the failures stayed without the canary.
	Shared bool `json:"shared,omitempty"`
	Outage bool `json:"outage,omitempty"`
	// Failures of Requests have come since the share was last clearly on one side of the mark.
	Failures float64 `json:"failures,omitempty"`
	Requests float64 `json:"requests,omitempty"`
	// Calm counts the times in a row that it was below.
	Calm int `json:"calm,omitempty"`
}

// Withdrawn reports whether a running rollout's canary is without its step's traffic.
func (s State) Withdrawn() bool { return s.Withdrawal.Until != "" && !s.Phase.Ended() }

func (p Plan) withdrawn(s State, w Withdrawal) State {
	if !p.FixedTraffic {
		s.Withdrawal, s.Cleared, s.Waited, s.Silence = w, false, 0, Silence{}
	}
	return s
}

// withdraw takes the canary's traffic away until Gavel sees that it can go on.
func (p Plan) withdraw(s State, w Withdrawal, c Cause, next string) (State, []Event) {
	if s.Withdrawals++; s.Withdrawals > maxWithdrawals {
		c.Clause += fmt.Sprintf(", and the traffic has been withdrawn %d times before", maxWithdrawals)
		return p.setAside(s, c)
	}
	s = p.withdrawn(s, w)
	s.run()
	s.say(c.Reason, "Withdrew the canary's traffic at %s: %s", p.step(s.Step).Traffic, c.Clause)
	return s.tell(EventWithdrawn, next)
}

// Relieve takes the traffic from a canary that has too few pods to carry it, until Recover.
func (p Plan) Relieve(s State, c Cause) (State, []Event) {
	if s.Phase.Ended() || s.Step == 0 || s.Withdrawn() || p.FixedTraffic {
		return s, nil
	}
	return p.withdraw(s, Withdrawal{Until: UntilReady}, c, "Gavel returns the traffic when the pods are ready.")
}

// Recover ends what Relieve began.
func (p Plan) Recover(s State, c Cause) (State, []Event) {
	if !s.Withdrawn() || s.Withdrawal.Until != UntilReady {
		return s, nil
	}
	return p.giveBack(s, c.Clause)
}

// setAside takes the traffic from a canary that cannot be judged, and leaves the rest to a person.
func (p Plan) setAside(s State, c Cause) (State, []Event) {
	if p.OnInconclusive == Rollback || p.FixedTraffic {
		return p.RollBack(s, c)
	}
	s = p.withdrawn(s, Withdrawal{Until: UntilResumed})
	s.Phase, s.Suspended = Paused, true
	s.say(c.Reason, "Paused, and withdrew the canary's traffic at %s: %s", p.step(s.Step).Traffic, c.Clause)
	return s.tell(EventWithdrawn, "The canary gets its traffic back on `gavel resume`.")
}

// probe withdraws a canary under which requests fail that reach neither version, to see whether they go with it.
func (p Plan) probe(s State, o judge.Observation, r judge.Requests, v judge.Verdict) (State, []Event) {
	if s.Withdrawn() {
		return s, nil
	}
	rise, weight := v.Unattributed, o.Weight/100
	served := r.Baseline + r.Canary
	// Were they all the canary's, it would be this many requests short of its share of the served ones.
	short := (1 - weight) * (r.Unattributed - rise.From*(served+r.Unattributed))
	w := Withdrawal{
		Until: UntilCalm, Evidence: v.Reason, Mark: (rise.From + rise.To) / 2, Shared: r.Canary > weight*served-short/2,
	}
	return p.withdraw(s, w, Cause{ReasonProbing, v.Reason},
		"Gavel rolls back if the failures go with the canary. If they stay, it goes on once they are over.")
}

// await takes an interval while the canary is withdrawn. Only those that show the withdrawal count.
func (p Plan) await(s State, o judge.Observation, r judge.Requests) (State, []Event) {
	if s.Seen != 0 || o.Start.Before(s.SettledAt) {
		return s, nil
	}
	switch s.Withdrawal.Until {
	case UntilRequests:
		if r.Baseline > 0 {
			return p.giveBack(s, "the service reports requests again")
		}
	case UntilCalm:
		if s.Withdrawal.weigh(r); s.Withdrawal.Calm >= calmLooks {
			return p.calmed(s)
		}
	case UntilReady:
		return s, nil
	case UntilResumed, UntilJudged:
	}
	return p.stayWithdrawn(s, o)
}

func (w *Withdrawal) weigh(r judge.Requests) {
	w.Failures, w.Requests = w.Failures+r.Unattributed, w.Requests+r.Unattributed+r.Baseline
	switch low, high := (stats.Count{Events: w.Failures, Total: w.Requests}).Wilson(probeZ); {
	case w.Requests == 0:
	case low > w.Mark:
		w.Outage, w.Calm, w.Failures, w.Requests = true, 0, 0, 0
	case high < w.Mark:
		w.Calm, w.Failures, w.Requests = w.Calm+1, 0, 0
	}
}

// calmed decides whose the failures were, now that they are over.
func (p Plan) calmed(s State) (State, []Event) {
	switch w := s.Withdrawal; {
	case w.Outage:
		s.Retreated = false // if the outage sent the rollout back from 100%, that was not the canary's doing
		return p.giveBack(s, "the failures stayed without the canary, and are now over")
	case w.Shared && !s.Excused:
		// A short outage may have ended by itself. If the canary is behind it, the failures come back with its traffic.
		s.Excused = true
		return p.giveBack(s, "the failures are over, and had hit both versions alike")
	default:
		s.Withdrawal = Withdrawal{Until: UntilResumed}
		return p.Reject(s, Cause{ReasonHarm, w.Evidence + "; they stopped when the canary lost its traffic"})
	}
}

func (p Plan) stayWithdrawn(s State, o judge.Observation) (State, []Event) {
	if s.Suspended {
		return s, nil
	}
	s.run()
	cause := Cause{ReasonProbing, "Gavel is finding out whether the failures stay without the canary"}
	switch {
	case s.Withdrawal.Until == UntilRequests:
		// A service may well be idle all night, and its canary does no harm meanwhile.
		s.say(string(judge.NoData), "Holding at 0%%: neither version reports requests")
		return s, nil
	case s.Withdrawal.Outage:
		cause = Cause{ReasonOutage, "requests fail before they reach either version, also without the canary"}
	}
	if s.Waited += o.End.Sub(o.Start); s.Waited >= p.step(s.Step).MaxDuration {
		return p.giveUp(s, Cause{cause.Reason, fmt.Sprintf("no end after %s; %s", amount.Duration(s.Waited), cause.Clause)})
	}
	s.say(cause.Reason, "Holding at 0%%: %s", cause.Clause)
	if !s.Withdrawal.Outage {
		return s, nil
	}
	return s.tellOnce(EventStalled, "Gavel returns the canary's traffic when the outage is over.")
}

// giveBack ends a withdrawal. In a paused rollout no traffic rises, so there it is left to Resume.
func (p Plan) giveBack(s State, clause string) (State, []Event) {
	if s.Suspended {
		s.Withdrawal = Withdrawal{Until: UntilResumed}
		return s, nil
	}
	s.Withdrawal = Withdrawal{}
	s.moveTo(s.Step)
	s.say(ReasonResumed, "Resumed at %s: %s", p.Traffic(s), clause)
	return s.tell(EventResumed, StillJudged(p.PauseOnFailure))
}
