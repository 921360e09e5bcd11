package judge

import (
	"fmt"
	"math"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/arith"
)

// A canary with no baseline fails at so many tolerances, 1% of errors by default, by so many standard errors.
// It could not pass, so a false failure costs little.
const uncontrolledTolerances, uncontrolledZ = 4, 4

// presentLooks is the number of intervals that outdate what came before them in the history.
const presentLooks = 3

// idle finds a service whose only caller is a load test of the canary, which leaves no baseline to compare with.
type idle struct {
	// Quiet says that an interval before the rollout had no requests, and that only the canary has had any.
	Quiet bool `cbor:"quiet,omitzero"`
	// Empty and Unshared count the latest intervals before the rollout with no requests, and with only the canary's.
	Empty    int32 `cbor:"empty,omitzero"`
	Unshared int32 `cbor:"unshared,omitzero"`
	// First and Latest are the canary's requests at its first weight and its present one.
	First  pace `cbor:"first,omitzero"`
	Latest pace `cbor:"latest,omitzero"`
}

// pace counts requests in the intervals that had any.
type pace struct {
	Weight    float64 `cbor:"weight,omitzero"`
	Requests  float64 `cbor:"requests,omitzero"`
	Intervals float64 `cbor:"intervals,omitzero"`
}

func (i *idle) observe(r Requests, d *direct, l *look) {
	switch {
	case r.Baseline+r.Unattributed >= arith.MinCount:
		*i = idle{}
	case l.Mode != Before || i.First.Weight > 0:
	case r.Canary >= arith.MinCount:
		i.Empty, i.Unshared = 0, i.Unshared+1
		i.Quiet = i.Quiet && i.Unshared < presentLooks
	default:
		if i.Empty, i.Unshared = i.Empty+1, 0; i.Empty >= presentLooks && !l.begun {
			*d = direct{}
		}
		i.Quiet = i.Quiet || d.Routed == 0
	}
	if !i.Quiet || l.weight == 0 || l.shifted || r.Canary < arith.MinCount {
		return
	}
	if l.weight != i.Latest.Weight {
		i.Latest = pace{Weight: l.weight}
	}
	i.Latest.Requests += r.Canary
	i.Latest.Intervals++
	if i.First.Weight == 0 || i.First.Weight == l.weight {
		i.First = i.Latest
	}
}

// unshared says that the canary has had more requests than chance could keep from the baseline, and that has had none.
func (i *idle) unshared() bool { return i.Quiet && i.First.Requests >= minMatched }

// followsWeight says that the canary's requests have grown more than halfway, on a log scale, to what the weight
// would bring. They then come through the route, and the baseline has requests that are not seen.
func (i *idle) followsWeight() bool {
	if !i.unshared() || i.Latest.Weight <= i.First.Weight {
		return false
	}
	halfway := i.First.Requests / i.First.Intervals * math.Sqrt(i.Latest.Weight/i.First.Weight)
	return i.Latest.Requests/i.Latest.Intervals > halfway
}

func (i *idle) alone() bool { return i.unshared() && !i.followsWeight() }

// stage is the one in which the metrics take an interval. A load test alone is no random sample, like a matched group.
func (i *idle) stage(s Stage) Stage {
	if s.Mode == Compare && i.alone() {
		s.Mode = Matched
	}
	return s
}

// failsUncontrolled fails a canary whose failures no baseline could excuse, since that has had no requests.
func (m *metric) failsUncontrolled(f *finding) bool {
	r, isRate := m.measure.(*rate)
	if !isRate || m.Kind != ErrorRate || m.Limit != nil {
		return false
	}
	recent := r.Failing.Canary
	if low, _ := recent.Wilson(uncontrolledZ); low <= m.Usual.Mean()+uncontrolledTolerances*r.tolerance() {
		return false
	}
	f.Outcome, f.obstacle, f.excused, f.Canary = Fail, "", false, recent.Rate()
	f.Reason = fmt.Sprintf("the rate of %s is %s, and there is no baseline to compare with, so the failures count "+
		"against the canary; %s canary requests", m.Name, amount.Percent(recent.Rate()), amount.Count(m.CanarySeen))
	return true
}

// findAlone judges a metric that has no limit. An error rate below its tolerance is within that of any baseline.
// Latency has nothing to go by, and any other metric holds the rollout.
func (m *metric) findAlone(f *finding, next float64) {
	const why = "a load test is the service's only caller"
	step := &m.Tallies[thisStep]
	switch {
	case m.Limit != nil && m.Kind != Drift:
	case m.Kind == Latency:
		f.Reason = m.Name + " is not compared, since " + why
	case m.Kind != ErrorRate || step.Looks == 0 || m.Silent > maxSilence:
		f.Outcome, f.obstacle, f.excused = Undecided, NoData, false
		f.Reason = m.Name + " has nothing to compare, since " + why + "; send it through the route"
	default:
		rate, tolerance := step.share(step.Canary), m.margin(0)*100/float64(max(1, next))
		f.Outcome, f.excused, f.urgency = Pass, false, rate.high/tolerance
		standing, advice := "within", "so latency is held only to its limit, if it has one"
		if rate.high > tolerance {
			f.Outcome, standing = Undecided, "not yet shown to be within"
			advice = "so there is no baseline; send it through the route"
		}
		f.Reason = fmt.Sprintf("the rate of %s is %s (at most %s), %s %s; %s canary requests; %s, %s", m.Name,
			amount.Percent(rate.value), amount.Percent(rate.high), standing, amount.Percent(tolerance),
			amount.Count(step.Canary.Samples), why, advice)
	}
}
