package judge

// comparison holds the tests of one difference between the versions.
type comparison struct {
	Harm, Watch alarm
	// Overall tests the tolerance on all the data, and Step the margin for the next weight on this step's.
	Overall, Step proof
	Instances     instances
}

// beginStep starts the step's own tests.
func (c *comparison) beginStep(l *look) {
	if c.Overall.Looks == 0 {
		c.Overall.restart(1)
	}
	c.Harm.InStep, c.Watch = false, alarm{}
	if l.Next == 100 {
		c.Step.restart(1)
	} else {
		// Evidence against the tolerance counts against any wider margin too.
		c.Step.restart((1 + min(c.Overall.total(), 10)) / 2)
	}
}

// prove tests for safety. The margins stand for the tolerance and for twice the tolerance.
func (c *comparison) prove(r *reading, margin, double float64, m *metric, l *look) {
	c.Overall.observe(r, margin, m.safetyOdds, &m.table)
	switch {
	case l.Next != 100:
		c.Step.observe(r, margin*leeway(l.Next), m.safetyOdds, &m.table)
	case !l.shifted:
		c.Step.observe(r, double, m.safetyOdds, &m.table)
	}
}

// leeway is how many tolerances worse the canary may be at a weight while the service as a whole stays within one.
func leeway(weight int) float64 { return 100 / float64(max(10, weight)) }

// safe says whether the canary is shown to be safe for the next weight.
func (c *comparison) safe(next int, odds float64) bool {
	switch {
	case c.Harm.suspicious():
		return false
	case next == 100:
		return c.Overall.holds(odds) && c.Step.holds(odds)
	default:
		return c.Step.holds(odds) || c.Overall.holds(odds) && c.Step.Excess.Sum < 0
	}
}
