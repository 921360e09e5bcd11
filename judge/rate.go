package judge

import (
	"fmt"
	"math"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
	"github.com/gavel-judge/gavel/judge/internal/variance"
	"github.com/gavel-judge/gavel/stats"
)

const (
	// nearlyAll is the share of failures from which a version counts as failing altogether.
	// It is below 1, since health checks and cached answers may still succeed.
	nearlyAll = 0.9
	// maxOverrun is the intervals in a row that events may outrun their total. Scrapes out of step explain two.
	maxOverrun = 3
	// leastLevel is the part of its level that a restless baseline is taken to keep, so that a canary can still pass.
	leastLevel = 0.5
)

// rate measures an ErrorRate or a Ratio by its bad events.
type rate struct {
	*metric
	rateState
}

type rateState struct {
	Waiting backlog `cbor:"waiting,omitzero"`
	// BaselineAhead and CanaryAhead are events that came before their total.
	BaselineAhead float64 `cbor:"baselineAhead,omitzero"`
	CanaryAhead   float64 `cbor:"canaryAhead,omitzero"`
	// Overrun counts the intervals in a row in which such events piled up.
	Overrun float64 `cbor:"overrun,omitzero"`
	// Failing holds each version's latest requests, to notice when both fail altogether.
	Failing      sides[stats.Count] `cbor:"failing,omitzero"`
	Unattributed unattributed       `cbor:"unattributed,omitzero"`
	Clusters     variance.Clusters  `cbor:"clusters,omitzero"`
	// Past is the share of bad events before the canary first had traffic.
	Past    bias.Past  `cbor:"past,omitzero"`
	Drifted bias.Drift `cbor:"drifted,omitzero"`
}

func (r *rate) stored() storedMetric { return storedMetric{Common: &r.metricState, Rate: &r.rateState} }

func (r *rate) observe(s Samples, l *look) {
	ahead := r.BaselineAhead + r.CanaryAhead
	r.gather(&r.baseline, s.Baseline, &r.BaselineAhead)
	r.gather(&r.canary, s.Canary, &r.CanaryAhead)
	if now := r.BaselineAhead + r.CanaryAhead; now > ahead {
		r.Overrun++
	} else if now < ahead || now == 0 {
		r.Overrun = 0
	}
	if r.Kind == ErrorRate {
		fade(&r.Failing.Baseline, &r.baseline)
		fade(&r.Failing.Canary, &r.canary)
		r.Unattributed.observe(s.Unattributed, r.metric, l)
	}
	if l.Mode != Before && r.canary.Num > 0 && r.Limit != nil {
		r.checkLimit()
	}
	batch := 1.0
	if r.Kind == Ratio {
		batch, r.straddles = r.Waiting.pair(&r.baseline, &r.canary, l)
	}
	dispersion := r.dispersion()
	calm := r.baseline.Calm(dispersion)
	switch {
	case r.canary.Num == 0:
	case l.controlled() && r.baseline.Num > 0:
		r.compare(calm, batch, l)
	case l.Mode == Watch && r.Usual.Num > 0:
		r.watch(l)
	case l.Mode == Watch || l.Mode == Matched:
		r.record(estimate{}, r.estimate(r.canary.Count()), l)
	}
	if l.Mode != Watch && r.baseline.Num > 0 {
		perValue := dispersion * max(arith.Bernoulli(r.centre()), arith.Bernoulli(calm/r.baseline.Num))
		r.Usual.Add(calm, r.baseline.Num, perValue, r.tolerance())
	}
	if l.Mode != Matched {
		r.learnNoise(l)
	}
	r.followDrift(l)
}

func (r *rate) learnNoise(l *look) {
	noise := variance.CountNoise(&r.baseline, &r.canary, r.tolerance()/4)
	r.Main.Instances.Observe(&r.baseline, &r.canary, noise)
	if !l.begun && r.baseline.Num > 0 {
		r.Past.Add(r.baseline.Sum, r.baseline.Num, arith.Bernoulli(min(0.5, r.tolerance()/4)))
	}
	if !l.controlled() {
		r.canary.Reset()
	}
	if l.Mode != Watch && r.baseline.Num > 0 {
		r.Clusters.Observe(&r.baseline, &r.canary, r.centre(), noise)
	}
}

// dispersion is how many times the variance of independent requests the counts have.
func (r *rate) dispersion() float64 {
	return max(r.Main.Instances.Dispersion(), r.Clusters.Dispersion())
}

// gather counts bad events by instance. Events and totals are separate counters,
// so events that run ahead of their total wait for it.
func (r *rate) gather(into *variance.Parts, samples []Sample, ahead *float64) {
	for i := range samples {
		*ahead += max(0, samples[i].Events-samples[i].Total)
	}
	for i := range samples {
		s := &samples[i]
		events := min(s.Events, s.Total)
		due := min(*ahead, s.Total-events)
		*ahead -= due
		if events = min(s.Total, events+due); r.Better == Higher {
			events = s.Total - events
		}
		into.Add(s.Instance, events, s.Total)
	}
}

func fade(c *stats.Count, p *variance.Parts) {
	if p.Num > 0 {
		c.Events, c.Total = c.Events/2+p.Sum, c.Total/2+p.Num
	}
}

func (r *rate) allFailing() bool {
	b, c := r.Failing.Baseline, r.Failing.Canary
	return min(b.Rate(), c.Rate()) >= nearlyAll && min(b.Total, c.Total) >= 2
}

// own turns a share of bad events into the metric's own value, and back.
func (r *rate) own(share float64) float64 {
	if r.Better == Higher {
		return 1 - share
	}
	return share
}

// centre guesses the baseline's share of bad events from earlier intervals alone, as an e-value requires.
// Half an event in one trial, Jeffreys's prior, keeps it off 0 and 1.
func (r *rate) centre() float64 {
	if r.Usual.Num == 0 && r.Kind == ErrorRate {
		return min(0.5, max(0.005, r.Tolerance.Absolute))
	}
	return (r.Usual.Sum + 0.5) / (r.Usual.Num + 1)
}

func (r *rate) tolerance() float64 {
	share := r.centre()
	if r.Usual.Num < 1 {
		share = (r.baseline.Sum + 0.5) / (r.baseline.Num + 1)
	}
	return min(1, r.margin(r.own(share)))
}

// surelyTolerated is the tolerance at the low end of where the baseline may be now. The level lags behind a baseline
// that moves, and a relative tolerance of it would then let too much pass.
func (r *rate) surelyTolerated(tolerance float64) float64 {
	level, stray := r.own(r.centre()), tolerance*math.Sqrt(max(0, r.Usual.Volatility))
	return min(tolerance, r.margin(max(leastLevel*level, level-stray)))
}

// crashMargin is a difference that no burst sustains for two intervals: 20 tolerances, kept to 5 to 20 points.
func crashMargin(tolerance float64) float64 {
	return max(2*tolerance, min(0.2, max(0.05, 20*tolerance)))
}

func (r *rate) compare(calm, batch float64, l *look) {
	tolerance, dispersion := r.tolerance(), r.dispersion()
	baseline, canary := r.baseline.Count(), r.canary.Count()
	read := sequential.CountReading(canary, baseline, r.centre(), tolerance, dispersion)
	read.Span, read.Lone = batch, r.canary.LoneEvents(baseline.Rate())
	crash := crashMargin(tolerance)
	r.testHarm(&r.Main, &read, hypothesis{Null: tolerance / 2, Beyond: tolerance, Tolerance: tolerance, Crash: crash}, l)
	if !r.allFailing() {
		// A burst on the baseline is no evidence that the canary is safe.
		read.Counts.Y.Events = calm / dispersion
		margin := min(r.surelyTolerated(tolerance), 0.99)
		r.testSafety(&r.Main, &read, margin, 2*margin, l)
	}
	r.record(r.estimate(baseline), r.estimate(canary), l)
}

func (r *rate) watch(l *look) {
	tolerance, dispersion := r.tolerance(), r.dispersion()
	margin := tolerance * r.Usual.WatchMargin(dispersion*arith.Bernoulli(r.centre()), tolerance)
	read := sequential.CountReading(r.canary.Count(), stats.Count{}, r.centre(), margin, dispersion)
	read.Lone = r.canary.Lone(r.centre())
	crash := margin + crashMargin(tolerance)
	r.testWatch(&r.Main, &read, hypothesis{Null: margin, Beyond: margin, Tolerance: tolerance, Crash: crash})
	r.record(r.estimate(stats.Count{Events: r.Usual.Sum, Total: r.Usual.Num}), r.estimate(r.canary.Count()), l)
}

func (r *rate) checkLimit() {
	limit := r.own(*r.Limit)
	// A limit has no tolerance, so the bets are sized by its distance from 0 or 1.
	unit := max(1e-4, min(limit, 1-limit)/4)
	read := sequential.CountReading(r.canary.Count(), stats.Count{}, limit, unit, r.dispersion())
	read.Lone = r.canary.Lone(limit)
	r.testLimit(&read, hypothesis{Tolerance: unit, Crash: crashMargin(unit)})
}

func (r *rate) estimate(c stats.Count) estimate {
	return estimate{value: r.own(c.Rate()), samples: c.Total, variance: r.dispersion() / c.Total}
}

func (r *rate) figures(over view) figures {
	t := &r.Tallies[over]
	baseline, canary := t.share(t.Baseline), t.share(t.Canary)
	f := r.absolute(baseline.value, canary.value, canary.minus(baseline, 0))
	if r.Kind == ErrorRate {
		f.subject = "the rate of " + r.Name
	}
	if baseline.value == 0 && r.Tolerance.Absolute == 0 {
		f.effect.Tolerance = r.tolerance()
		f.note = "a relative tolerance of a baseline of 0 leaves no room, so set an absolute one"
	}
	return f
}

// findTrouble adds what only rates can show.
func (r *rate) findTrouble(f *finding, stage Stage) {
	u := &r.Unattributed
	f.unproven = f.unproven && !u.Rise.Suspicious()
	switch rejected := u.Rise.Rejects(u.threshold(r.metric)); {
	case rejected || u.Rise.Suspicious() && f.Outcome == Pass:
		f.Outcome, f.excused = Undecided, false
		if rejected {
			// Any failure that is surely the canary's ranks above this one.
			f.Outcome, f.obstacle, f.urgency = Suspect, "", -math.MaxFloat64
			if stage.Mode != Watch {
				f.Outcome, f.unattributed = Fail, &Rise{From: u.Before.Rate(), To: u.Latest.Rate()}
			}
		}
		f.Reason = fmt.Sprintf("%s of all requests fail without reaching either version, "+
			"against %s before the canary had traffic; %s requests",
			amount.Percent(u.Latest.Rate()), amount.Percent(u.Before.Rate()), amount.Count(u.Latest.Total))
	case f.Outcome == Suspect || stage.Mode == Before || stage.Mode == Matched:
	case r.allFailing():
		f.Outcome, f.obstacle = Undecided, AllFailing
		f.Reason = fmt.Sprintf("the rate of %s is %s on the canary and %s on the baseline; "+
			"with nearly every request failing on both, the route or a dependency is broken",
			r.Name, amount.Percent(r.Failing.Canary.Rate()), amount.Percent(r.Failing.Baseline.Rate()))
	case r.Overrun >= maxOverrun:
		f.Outcome, f.obstacle = Undecided, NoData
		f.Reason = r.Name + " keeps counting more events than its total, so the two queries do not count the same thing"
	}
}
