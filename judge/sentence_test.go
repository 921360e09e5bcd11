package judge

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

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

func effectSentence(kind Kind, s standing, baseline float64, effect Effect) string {
	var m metric
	m.Kind = kind
	e := &Evidence{Baseline: baseline, Canary: baseline, Effect: &effect, CanarySamples: 100}
	return m.sentence(s, e, &figures{subject: "it"}, true, false)
}

func TestABoundThatSaysNothingIsLeftOut(t *testing.T) {
	for want, effect := range map[string]Effect{
		"+35% (+27% to +44%)":          {Estimate: 0.35, Low: 0.27, High: 0.44},
		"+1.5% (range still wide)":     {Estimate: 0.015, Low: -0.16, High: 72.66},
		"+90% (at least +40%)":         {Estimate: 0.9, Low: 0.4, High: math.Inf(1)},
		"over 100 times as much":       {Estimate: 1e12, Low: 1e9, High: 1e15},
		"+0% (-1% to +1%)":             {Estimate: -1e-7, Low: -0.01, High: 0.01},
		"+4,000% (+3,000% to +5,000%)": {Estimate: 40, Low: 30, High: 50},
	} {
		effect.Tolerance, effect.Relative = 0.25, true
		if got := effectSentence(Latency, open, 0.1, effect); !strings.Contains(got, ", "+want+", ") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSentencesStayReadableAtTheEdges(t *testing.T) {
	r := rand.New(rand.NewPCG(16, 5))
	edges := []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.MaxFloat64, math.SmallestNonzeroFloat64}
	size := func() float64 {
		if r.IntN(4) == 0 {
			return edges[r.IntN(len(edges))]
		}
		return math.Pow(10, 36*r.Float64()-18)
	}
	// No NaN, no negative zero, no unit on what is unknown, and no percentage with six digits or an exponent.
	unreadable := regexp.MustCompile(`NaN|Inf|[ (]-0[^.]|[-+]unknown|unknown(%| m?s)|\d{3},\d{3}%|\de[-+]\d+(%| points)`)
	for range 20_000 {
		kind := []Kind{ErrorRate, Latency, Mean}[r.IntN(3)]
		estimate, baseline := size()*float64(1-2*r.IntN(2)), size()
		effect := Effect{Tolerance: math.Pow(10, -3*r.Float64()), Relative: kind == Latency || r.IntN(2) == 0}
		if kind == ErrorRate {
			estimate, baseline = math.Copysign(min(1, math.Abs(estimate)), estimate), min(1, baseline)
		}
		effect.Estimate, effect.Low, effect.High = estimate, estimate-size(), estimate+size()
		got := effectSentence(kind, []standing{open, safe, safeForNext, harmful}[r.IntN(4)], baseline, effect)
		if unreadable.MatchString(got) || len(got) > 220 {
			t.Fatalf("%+v on a baseline of %g reads %q", effect, baseline, got)
		}
	}
}
