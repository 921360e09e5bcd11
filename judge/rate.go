package judge

import "github.com/gavel-judge/gavel/stats"

const (
	// nearlyAll is the share of failures from which a version counts as failing altogether.
	nearlyAll = 0.9
	// longestBatch bounds how many intervals' worth of evidence one batch of labels gives.
	longestBatch = 4
)

// rate measures an ErrorRate or a Ratio by its bad events.
type rate struct {
	*metric
	rateState
}

type rateState struct {
	Waiting backlog
	// BaselineAhead and CanaryAhead are events that came before their total.
	BaselineAhead, CanaryAhead float64
	// Overrun counts the intervals in a row in which such events piled up.
	Overrun float64
	// Failing holds each version's latest requests, to notice when both fail altogether.
	Failing      struct{ Baseline, Canary stats.Count }
	Unattributed unattributed
}

func (r *rate) state() any { return &r.rateState }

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
	if l.Mode != Before && r.canary.num > 0 && r.Limit != nil {
		r.checkLimit()
	}
	batch := 1.0
	if r.Kind == Ratio {
		batch = r.Waiting.pair(&r.baseline, &r.canary, l)
	}
	dispersion := r.Main.Instances.dispersion()
	calm := r.baseline.calm(dispersion)
	switch {
	case r.canary.num == 0:
	case l.controlled() && r.baseline.num > 0:
		r.compare(calm, batch, l)
	case l.Mode == Watch && r.Usual.Num > 0:
		r.watch(l)
	case l.Mode == Watch || l.Mode == Matched:
		r.record(estimate{}, r.estimate(r.canary.count()), l)
	}
	if l.Mode != Watch && r.baseline.num > 0 {
		variance := dispersion * max(bernoulli(r.centre()), bernoulli(calm/r.baseline.num))
		r.Usual.add(calm, r.baseline.num, variance, r.tolerance())
	}
	if l.Mode != Matched {
		r.Main.Instances.observe(&r.baseline, &r.canary, countNoise(&r.baseline, &r.canary, r.tolerance()/4))
	}
}

// gather counts bad events by instance. Events and totals are separate counters,
// so events that run ahead of their total wait for it.
func (r *rate) gather(into *parts, samples []Sample, ahead *float64) {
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
		into.add(s.Instance, events, s.Total)
	}
}

func (p *parts) count() stats.Count { return stats.Count{Events: min(p.sum, p.num), Total: p.num} }

func fade(c *stats.Count, p *parts) {
	if p.num > 0 {
		c.Events, c.Total = c.Events/2+p.sum, c.Total/2+p.num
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

// centre guesses the baseline's share of bad events from earlier intervals alone, as the proof requires.
func (r *rate) centre() float64 {
	if r.Usual.Num == 0 && r.Kind == ErrorRate {
		return min(0.5, max(0.005, r.Tolerance.Absolute))
	}
	return (r.Usual.Sum + 0.5) / (r.Usual.Num + 1)
}

func (r *rate) tolerance() float64 {
	share := r.centre()
	if r.Usual.Num < 1 {
		share = (r.baseline.sum + 0.5) / (r.baseline.num + 1)
	}
	return min(1, r.margin(r.own(share)))
}

// crashMargin is a difference that no burst sustains for two intervals.
func crashMargin(tolerance float64) float64 {
	return max(2*tolerance, min(0.2, max(0.05, 20*tolerance)))
}

func (r *rate) compare(calm, batch float64, l *look) {
	tolerance, dispersion := r.tolerance(), r.Main.Instances.dispersion()
	baseline, canary := r.baseline.count(), r.canary.count()
	read := countReading(canary, baseline, r.centre(), tolerance, dispersion)
	read.span, read.lone = batch, r.canary.lone(baseline.Rate())
	r.Main.Harm.observe(&read, claim{tolerance / 2, tolerance, tolerance, crashMargin(tolerance)}, r.harmOdds, &r.table)
	if !r.allFailing() {
		// A burst on the baseline is no evidence that the canary is safe.
		read.counts.Y.Events = calm / dispersion
		margin := min(tolerance, 0.99)
		r.Main.prove(&read, margin, 2*margin, r.metric, l)
	}
	r.record(r.estimate(baseline), r.estimate(canary), l)
}

func (r *rate) watch(l *look) {
	tolerance, dispersion := r.tolerance(), r.Main.Instances.dispersion()
	margin := tolerance * r.Usual.watchMargin(dispersion*bernoulli(r.centre()), tolerance)
	read := countReading(r.canary.count(), stats.Count{}, r.centre(), margin, dispersion)
	read.lone = r.canary.lone(r.centre())
	r.Main.Watch.observe(&read, claim{margin, margin, tolerance, margin + crashMargin(tolerance)}, r.watchOdds(), &r.table)
	r.record(r.estimate(stats.Count{Events: r.Usual.Sum, Total: r.Usual.Num}), r.estimate(r.canary.count()), l)
}

func (r *rate) checkLimit() {
	limit := r.own(*r.Limit)
	unit := max(1e-4, min(limit, 1-limit)/4)
	read := countReading(r.canary.count(), stats.Count{}, limit, unit, r.Main.Instances.dispersion())
	read.lone = r.canary.lone(limit)
	r.OverLimit.observe(&read, claim{tolerance: unit, crash: crashMargin(unit)}, r.harmOdds, &r.table)
}

func (r *rate) estimate(c stats.Count) estimate {
	return estimate{value: r.own(c.Rate()), samples: c.Total, variance: r.Main.Instances.dispersion() / c.Total}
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

// backlog holds one version's labels until the other version has some too.
type backlog struct{ BaselineSum, BaselineNum, CanarySum, CanaryNum, Intervals float64 }

// pair keeps the interval's data if only one version has any, and otherwise adds what was kept to it.
// It returns how many intervals' worth of evidence that may give.
func (b *backlog) pair(baseline, canary *parts, l *look) float64 {
	if !l.controlled() {
		*b = backlog{}
		return 1
	}
	b.Intervals++
	if b.BaselineNum+baseline.num == 0 || b.CanaryNum+canary.num == 0 {
		*b = backlog{b.BaselineSum + baseline.sum, b.BaselineNum + baseline.num, b.CanarySum + canary.sum, b.CanaryNum + canary.num, b.Intervals}
		baseline.reset()
		canary.reset()
		return 0
	}
	baseline.add("", b.BaselineSum, b.BaselineNum)
	canary.add("", b.CanarySum, b.CanaryNum)
	batch := min(longestBatch, b.Intervals)
	*b = backlog{}
	return batch
}
