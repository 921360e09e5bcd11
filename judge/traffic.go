package judge

import (
	"fmt"
	"math"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/variance"
	"github.com/gavel-judge/gavel/stats"
)

// leastUneven is the standard deviation of the instances' log loads that balancers and zones often leave.
const leastUneven = 0.12

// clearlyMore is the factor by which a metric must count more requests than an earlier one,
// so that chance does not pick it.
const clearlyMore = 1.5

// traffic is what the numbers of requests say of the callers, and of requests that are never counted.
type traffic struct {
	Weight  float64      `cbor:"weight,omitzero"`
	Callers bias.Callers `cbor:"callers,omitzero"`
	Missing bias.Missing `cbor:"missing,omitzero"`
	// Loads follows how the baseline's instances share its requests.
	Loads      variance.Offsets  `cbor:"loads,omitzero"`
	Attendance sides[attendance] `cbor:"attendance,omitzero"`
}

// observeTraffic comes before the metrics, which it tells about the callers and the load.
func (j *Judge) observeTraffic(metrics map[string]Samples) {
	t, l, d := &j.state.Traffic, &j.look, &j.state.Direct
	var requests Requests
	for _, m := range j.metrics {
		requests.Include(m.Kind, metrics[m.Name])
	}
	kind, samples, counted := j.busiest(metrics)
	factor := t.attend(kind, samples, l)
	j.state.Split.observe(requests.times(factor), d, l)
	j.state.Idle.observe(requests, d, l)
	l.requests, l.callers, l.reweighted = counted, &t.Callers, l.weight != t.Weight
	r := counted.times(factor)
	if t.Weight = l.weight; l.reweighted {
		t.Missing.Shift()
	}
	all := r.Baseline + r.Canary
	// A version that has none of the several requests that were due has lost a scrape, or is silent.
	lost := func(requests, share float64) bool { return requests < arith.MinCount && all*share >= minDue }
	unseen := all < arith.MinCount || lost(r.Canary, l.weight) || lost(r.Baseline, 1-l.weight)
	if unseen || !l.settled() || l.Mode == Shadow || l.Mode == Matched || d.found() {
		t.Missing.Skip()
		return
	}
	// Failures without a version are counted, and may be the canary's.
	t.Missing.Observe(r.Baseline, r.Canary+requests.Unattributed, l.weight)
	if l.weight == 1 {
		return
	}
	j.loads.Reset()
	for _, s := range samples.Baseline {
		j.loads.Add(s.Instance, kind.Size(s), 1)
	}
	t.Loads.Observe(&j.loads)
	if l.weight > 0 && l.Mode == Compare {
		l.splitDispersion = d.surelyDispersed()
		t.Callers.Observe(l.weight, stats.Count{Events: r.Canary, Total: all}, l.splitDispersion, t.uneven())
	}
}

// busiest finds the metric that counts the most requests. A share is only true if both of its counts come from one.
func (j *Judge) busiest(metrics map[string]Samples) (kind Kind, samples Samples, most Requests) {
	for _, m := range j.metrics {
		var r Requests
		if r.Include(m.Kind, metrics[m.Name]); r.Baseline+r.Canary > clearlyMore*(most.Baseline+most.Canary) {
			kind, samples, most = m.Kind, metrics[m.Name], r
		}
	}
	return kind, samples, most
}

func (t *traffic) uneven() bias.Unevenness {
	spread, instances := t.Loads.Spread()
	if spread < arith.Square(leastUneven) {
		return bias.Unevenness{}
	}
	return bias.Unevenness{Callers: instances / spread, Freedom: instances - 1}
}

// surelyDispersed discounts two standard errors, where dispersion adds a doubt.
func (d *direct) surelyDispersed() float64 {
	return max(1, arith.Ratio(d.Scatter-2*math.Sqrt(3*d.Steps), d.Steps)+1/(1+d.Steps))
}

// missing words the requests that the canary does not count at a partial weight, if there are any.
// The last partial step needs less evidence, and early says that more time may still clear the canary.
func (t *traffic) missing(last bool) (clause string, early bool) {
	lost := t.Missing.FromShare(t.Weight, t.Callers.Loss)
	if lost == 0 && last {
		lost, early = t.Missing.InDoubt(t.Weight, &t.Callers)
	}
	if lost == 0 || t.Weight == 0 || t.Weight == 1 {
		return "", false
	}
	return fmt.Sprintf("the canary counts about %s fewer requests than it is sent, and the baseline does not seem to get them; "+
		"it drops them before they are counted, or one of its instances is not scraped; "+
		"the callers' own metrics would tell", amount.Percent(roundShare(lost))), early
}

// watch amends a verdict at 100%, where only the total can show that requests go missing.
func (t *traffic) watch(v *Verdict) {
	fall, lasting := t.Missing.FromTotal()
	if fall == 0 || t.Weight < 1 || v.Outcome == Fail || v.Outcome == Suspect {
		return
	}
	v.Outcome, v.Reason = Undecided, fmt.Sprintf(
		"the service counts %s fewer requests than before the canary had all of them", amount.Percent(roundShare(fall)))
	if lasting {
		v.Outcome, v.Obstacle = Suspect, ""
	}
}

func roundShare(share float64) float64 { return math.Round(100*share) / 100 }

// fewCallers words why so few cannot tell the versions apart.
func (t *traffic) fewCallers() string {
	return "the split shows that callers keep their version, as if there were about " +
		amount.Number(t.Callers.Count(), 1) + " of them" + stickyAdvice
}
