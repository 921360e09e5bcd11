package judge

import (
	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
	"github.com/gavel-judge/gavel/judge/internal/variance"
)

type hypothesis = sequential.Hypothesis

// comparison holds the tests of one difference between the versions.
type comparison struct {
	Harm  sequential.HarmTest `cbor:"harm,omitzero"`
	Watch sequential.HarmTest `cbor:"watch,omitzero"`
	// Overall tests the tolerance on all the data, and Step the margin for the next weight on this step's.
	Overall   sequential.SafetyTest `cbor:"overall,omitzero"`
	Step      sequential.SafetyTest `cbor:"step,omitzero"`
	Instances variance.Instances    `cbor:"instances,omitzero"`
	// Exposure counts the intervals that Overall has had, each by how evenly it split the traffic.
	Exposure float64 `cbor:"exposure,omitzero"`
	// Sampled sums, with the weights of Harm's average, the variance of a single request over that of the split.
	Sampled float64 `cbor:"sampled,omitzero"`

	// The rest is about this step. Excused is the doubt that has kept harm from failing the canary.
	Lean      lean      `cbor:"lean,omitzero"`
	Excused   Obstacle  `cbor:"excused,omitzero"`
	ByCallers byCallers `cbor:"byCallers,omitzero"`
	// Unseen says that only callers which the split has yet to rule out excuse the harm, so that a wait may settle it.
	Unseen bool `cbor:"unseen,omitzero"`
	// AtLikeLoad says that Overall has started again, since load was found to matter.
	AtLikeLoad bool `cbor:"atLikeLoad,omitzero"`
}

// streak is above 0 while the latest intervals lean toward harm.
func (c *comparison) streak() float64 { return c.Harm.Streak.Sum + c.Watch.Streak.Sum }

// beginStep starts the step's own tests.
func (c *comparison) beginStep(l *look) {
	if c.Overall.Looks == 0 {
		c.Overall.Restart(1)
	}
	if c.Excused != "" && !c.Unseen || c.ByCallers == totalClears {
		c.acquit()
	}
	c.Lean, c.Excused, c.ByCallers, c.Unseen, c.AtLikeLoad = lean{}, "", callersAlike, false, false
	c.Harm.InStep, c.Watch = false, sequential.HarmTest{}
	if l.Next == 100 {
		c.Step.Restart(1)
	} else {
		// Evidence against the tolerance counts against any wider margin too.
		// The bound keeps the start below the usual threshold of 20, so the step must add evidence of its own.
		c.Step.Restart((1 + min(c.Overall.Total(), 10)) / 2)
	}
}

func (c *comparison) acquit() {
	c.Harm.Acquit()
	c.Sampled = 0
}

func (m *metric) testHarm(c *comparison, r *sequential.Reading, h hypothesis, l *look) {
	c.Harm.Observe(r, h, m.harmThreshold, &m.scratch)
	before := c.Lean.Canary
	if c.Lean.add(r, h.Tolerance); l.partial() {
		c.Sampled += (c.Lean.Canary - before) / arith.Bernoulli(l.weight)
	}
}

func (m *metric) testWatch(c *comparison, r *sequential.Reading, h hypothesis) {
	c.Watch.Observe(r, h, m.watchThreshold(), &m.scratch)
}

func (m *metric) testLimit(r *sequential.Reading, h hypothesis) {
	m.OverLimit.Observe(r, h, m.harmThreshold, &m.scratch)
}

// testSafety takes the margins that stand for the tolerance and for twice the tolerance.
func (m *metric) testSafety(c *comparison, r *sequential.Reading, margin, double float64, l *look) {
	c.Overall.Observe(r, margin, m.safetyThreshold, &m.scratch)
	switch {
	case l.Next != 100:
		c.Step.Observe(r, margin*leeway(l.Next), m.safetyThreshold, &m.scratch)
	case !l.shifted && !m.straddles:
		c.Step.Observe(r, double, m.safetyThreshold, &m.scratch)
	}
}

// leeway is how many tolerances worse the canary may be at a weight while the service as a whole stays within one.
// It stops at ten, so that a tiny weight does not excuse any harm at all.
func leeway(weight float64) float64 { return 100 / max(10, weight) }

// safe says whether the canary is shown to be safe for the next weight.
func (c *comparison) safe(next float64, threshold float64) bool {
	return c.ByCallers == totalClears || c.ByCallers == callersAlike && c.proven(next, threshold)
}

// proven says whether the tests show that, if the versions' callers are alike.
func (c *comparison) proven(next float64, threshold float64) bool {
	switch {
	case c.Harm.Suspicious() && (c.Excused != StickyTraffic && c.Excused != LoadDiffers || next == 100):
		// Harm that the callers or the load could explain does not hold a step, since the next weight changes both.
		return false
	case next == 100:
		return c.Overall.Holds(threshold) && c.Step.Holds(threshold)
	default:
		return c.Step.Holds(threshold) || c.Overall.Holds(threshold) && c.Step.Excess.Sum < 0
	}
}
