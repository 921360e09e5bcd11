package judge

import (
	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
	"github.com/gavel-judge/gavel/stats"
)

// unattributedShare is the part of an ErrorRate's false rollbacks that goes to failures of neither version.
// A canary that refuses connections gives ample evidence, so a small part does, and the main test keeps its speed.
const unattributedShare = 0.05

// beforeMemory follows about three intervals. A longer past may hold an outage, or an earlier canary's failures.
const beforeMemory = 0.7

// unattributed tests whether failures that belong to neither version rise with the canary's weight.
// That is how a canary shows that refuses connections.
type unattributed struct {
	// Before counts them among all requests before the canary had traffic,
	// or in the first step if the judge was not shown that time.
	Before stats.Count `cbor:"before,omitzero"`
	// Latest counts them in the intervals that lean toward harm, and Step in this step.
	Latest stats.Count         `cbor:"latest,omitzero"`
	Step   stats.Count         `cbor:"step,omitzero"`
	Rise   sequential.HarmTest `cbor:"rise,omitzero"`
}

func (u *unattributed) observe(failures float64, m *metric, l *look) {
	if l.Fresh {
		if u.Before.Total == 0 && !u.Rise.Rejects(u.threshold(m)) {
			u.Before = u.Step
		}
		u.Step, u.Rise.InStep = stats.Count{}, false
		if l.returned || l.reopened {
			u.Rise = sequential.HarmTest{Reserve: u.Rise.Reserve}
		}
	}
	now := stats.Count{Events: failures, Total: failures + m.baseline.Num + m.canary.Num}
	if now.Total < arith.MinCount {
		return
	}
	// While the test rejects, a time without the canary may be an outage, which shows nothing usual.
	if l.Mode == Before && !u.Rise.Rejects(u.threshold(m)) {
		u.Before = arith.Plus(arith.Shrink(u.Before, 1/beforeMemory), now)
	}
	if l.Mode != Compare && l.Mode != Watch {
		return
	}
	u.Step = arith.Plus(u.Step, now)
	if failures == 0 && u.Rise.Looks == 0 {
		return
	}
	_, usual := u.Before.Wilson(2)
	switch {
	case u.Before.Total > 0:
	case m.canary.Num < l.weight*now.Total/2:
		usual = 0 // with nothing to go by, they count only if the canary's own requests are missing
	default:
		return
	}
	if now.Rate() > usual+2*l.weight+0.05 {
		return // more requests fail than the canary is sent, even with sticky users and five points of noise
	}
	tolerance := min(1, max(1e-4, m.margin(max(usual, m.Usual.Mean()))))
	read := sequential.CountReading(now, stats.Count{}, usual, tolerance, 1)
	if u.Rise.Streak.Sum == 0 {
		u.Latest = stats.Count{}
	}
	u.Latest = arith.Plus(u.Latest, now)
	margin := tolerance * l.weight
	null := hypothesis{Null: margin, Beyond: margin, Tolerance: tolerance, Crash: crashMargin(tolerance)}
	u.Rise.Observe(&read, null, u.threshold(m), &m.scratch)
}

func (u *unattributed) threshold(m *metric) float64 { return m.harmThreshold / unattributedShare }
