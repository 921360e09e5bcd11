package judge

import "testing"

func TestConclusionAgreesWithTheInterval(t *testing.T) {
	var m metric
	m.Kind = ErrorRate
	for _, c := range []struct {
		standing standing
		high     float64
		want     string
	}{
		{safe, 0.01, ", within the 2-point tolerance"},
		{open, 0.01, ", within the 2-point tolerance so far but not yet confirmed at this weight"},
		{open, 0.05, ", not yet shown to be within the 2-point tolerance"},
	} {
		if got := m.conclusion(c.standing, &Effect{Low: -0.01, High: c.high, Tolerance: 0.02}); got != c.want {
			t.Errorf("up to %v: got %q, want %q", c.high, got, c.want)
		}
	}
}
