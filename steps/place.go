package steps

import (
	"cmp"

	"github.com/gavel-judge/gavel/judge"
)

// place finds the step that an interval belongs to, and tells the judge what its data is good for.
//
// The interval's traffic is history. If it changes to another step than the
// wanted one, as in a recording made under other rules, the state follows it.
func (p Plan) place(s State, o judge.Observation) (State, judge.Stage) {
	traffic := TrafficIn(o)
	since := o.Start
	if !o.Shifted.IsZero() {
		since = o.Shifted
		// A scrape may be one interval old, so the old split shows for that much longer.
		s.SettledAt = since.Add(p.Settle + o.End.Sub(o.Start))
		if s.Seen == len(p.Steps) {
			// The baseline served only the end of this interval, so it is no control yet.
			traffic = Traffic{Weight: 100}
		}
	}
	seen := p.locate(s, traffic)
	retaken := p.beginRetake(&s, o, seen)
	stage := judge.Stage{Mode: modeOf(traffic), Fresh: retaken || seen != s.Seen, Next: p.weightAfter(seen)}
	stage.Sticky = p.step(seen).Sticky
	if o.Planned > 0 {
		stage.Mode = judge.Compare // the baseline's pods serve at every step
	}
	if stage.Fresh {
		if until := s.Withdrawal.Until; s.Seen == 0 && until != UntilReady && until != UntilJudged {
			s.Withdrawal = Withdrawal{} // in a recording, a person has ended it
		}
		s.Seen, s.SeenSince = seen, since
		if seen > 0 && seen != s.Step && !s.Phase.Ended() {
			s.moveTo(seen)
		}
	}
	// A matched group may be too small to warm anything up.
	if s.WarmAt.IsZero() && stage.Mode != judge.Before && stage.Mode != judge.Matched {
		s.WarmAt = since.Add(p.Warmup)
	}
	stage.Warming = o.Start.Before(s.WarmAt) || stage.Mode == judge.Matched && o.Start.Before(s.SeenSince.Add(p.Warmup))
	stage.Settling = o.Start.Before(s.SettledAt)
	return s, stage
}

// locate gives a weight that is not in the plan to the highest step below it, or else to the lowest.
func (p Plan) locate(s State, t Traffic) int {
	if t == (Traffic{}) {
		return 0
	}
	for _, likely := range [...]int{s.Step, s.Seen} {
		if p.step(likely).Traffic == t {
			return likely
		}
	}
	found := 0
	for i, step := range p.Steps {
		if step.Traffic == t {
			return i + 1
		}
		if modeOf(step.Traffic) == modeOf(t) && (found == 0 || step.Weight < t.Weight) {
			found = i + 1
		}
	}
	return found
}

func modeOf(t Traffic) judge.Mode {
	switch {
	case t.Matched:
		return judge.Matched
	case t.Weight == 100:
		return judge.Watch
	case t.Weight > 0:
		return judge.Compare
	case t.Mirror > 0:
		return judge.Shadow
	}
	return judge.Before
}

// TrafficIn returns what the canary had at the end of an interval, in the terms of the plan.
func TrafficIn(o judge.Observation) Traffic {
	return Traffic{Weight: cmp.Or(o.Planned, o.Weight), Mirror: o.Mirror, Matched: o.Matched}
}
