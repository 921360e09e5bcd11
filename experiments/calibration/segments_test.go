package calibration

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// routedCase is a service of 1,000 requests a second whose first route has 5% of them.
type routedCase struct {
	name   string
	signal simulated.Signal
	routes int
	edit   func(*simulated.Routed)
}

// run counts the rollouts that end in one of the phases or reasons, and gives their median time.
func (c routedCase) run(t *testing.T, rules *spec.Rules, runs int, outcome steps.Phase,
	harm func(*simulated.Routed), orPause ...string) (int, time.Duration) {
	t.Helper()
	var times []time.Duration
	paused := map[string]int{}
	for seed := range uint64(runs) {
		service := simulated.NewService(seed, 0, c.signal).WithRoutes(c.routes, 0.05)
		service.Requests = 15_000
		c.edit(service)
		harm(service)
		end := play(t, rules, service, gavel(rules, c.signal))
		if end.phase == steps.Paused {
			paused[end.reason]++
		}
		if end.phase == outcome || slices.Contains(orPause, end.reason) {
			times = append(times, end.took)
		}
	}
	t.Logf("paused, of %d: %v", runs, paused)
	if slices.Sort(times); len(times) == 0 {
		return 0, 0
	}
	return len(times), times[len(times)/2]
}

func (c routedCase) metric(required ...string) simulated.Signal {
	return simulated.Segmented([]simulated.Signal{c.signal}, required...)[0]
}

func everywhere(harm float64) func(*simulated.Routed) {
	return func(s *simulated.Routed) { s.Harm = simulated.Steadily(harm) }
}

func inFirstRoute(harm float64) func(*simulated.Routed) {
	return func(s *simulated.Routed) { s.Routes[0].Harm = harm }
}

// inEveryOtherRoute leaves little that the segments have in common, which the judge would put down to the total.
func inEveryOtherRoute(harm float64) func(*simulated.Routed) {
	return func(s *simulated.Routed) {
		for i := range s.Routes {
			s.Routes[i].Harm = harm * float64(1-2*(i%2))
		}
	}
}

// oneBucket is nearly constant.
var oneBucket = simulated.Latency("p50", simulated.IstioBounds, 0.5, 0.1, 0.16, 0.06)

func routedCases() []routedCase {
	plain := func(*simulated.Routed) {}
	retries := func(routes int) func(*simulated.Routed) {
		return func(s *simulated.Routed) {
			s.WithPods(1, 1)
			for i := range s.Routes[:routes] {
				s.Routes[i].Repeats = 3
			}
		}
	}
	unevenPods := func(s *simulated.Routed) { s.Canary[0].Lasting += 0.04 }
	// Each caller uses one route, and a few on the first fail 15% of their requests.
	tenants := func(s *simulated.Routed) {
		for i := range s.Routes {
			s.Routes[i].Callers = s.DrawCallers(int(6000*s.Routes[i].Share), 0, 0)
		}
		s.Routes[0].Callers = s.DrawCallers(300, 6, 60)
	}
	// Each caller uses every route, and a few fail half of their requests on the first.
	users := func(s *simulated.Routed) {
		odd := s.DrawCallers(1500, 15, 200)
		plain := slices.Clone(odd)
		for i := range plain {
			plain[i].Harm = 0
		}
		for i := range s.Routes {
			s.Routes[i].Callers = plain
		}
		s.Routes[0].Callers = odd
	}
	return []routedCase{
		{"errors", simulated.Errors, 6, plain},
		{"errors, retries on one route", simulated.Errors, 6, retries(1)},
		{"p50, uneven pods", simulated.P50, 6, unevenPods},
		// The rest is only for "make calibrate".
		{"errors, sticky tenants", simulated.Errors, 6, tenants},
		{"errors, sticky users", simulated.Errors, 6, users},
		{"errors, 50 routes", simulated.Errors, 50, plain},
		{"errors, retries on all routes", simulated.Errors, 20, retries(20)},
		{"p50, 50 routes", simulated.P50, 50, plain},
		{"p50, one bucket", oneBucket, 6, plain},
		{"p99", simulated.P99, 20, plain},
		{"accuracy", simulated.Accuracy, 6, plain},
		{"mean, skewed", simulated.Tokens, 20, plain},
	}
}

// TestSegmentsShareTheFalseRollbackRate also checks that harm in the first route, which moves the total by
// under half the tolerance, is found.
func TestSegmentsShareTheFalseRollbackRate(t *testing.T) {
	const quick = 3
	for i, c := range routedCases() {
		if *rollouts == 0 && i >= quick {
			break
		}
		t.Run(c.name, func(t *testing.T) {
			affordable := affordableRules(t, c.metric())
			promised := affordable.Judge.FalseRollbackRate
			runs := runsFor(promised)
			count, _ := c.run(t, affordable, runs, steps.RolledBack, inEveryOtherRoute(0.5))
			checkAtMost(t, "half the tolerance rolled back", count, runs, promised)

			runs = cmp.Or(*rollouts, 20)
			count, median := c.run(t, defaultRules(t, c.metric()), runs, steps.RolledBack, inFirstRoute(8),
				string(judge.StickyTraffic))
			t.Logf("eight tolerances in one route: found in a median of %s", median)
			checkAtMost(t, "eight tolerances in one route, missed", runs-count, runs, 0.25)
		})
	}
}

// Routes of nearly constant latency cross a bucket's edge all at once or not at all. The judge sees only their total.
func TestThePromisesHoldOnLumpyLatency(t *testing.T) {
	c := routedCase{"p50, one bucket", oneBucket, 6, func(*simulated.Routed) {}}
	rules, runs := defaultRules(t, c.signal), cmp.Or(*rollouts, 50)
	count, _ := c.run(t, rules, runs, steps.RolledBack, everywhere(0.5))
	checkAtMost(t, half.name, count, runs, rules.Judge.FalseRollbackRate)
	count, _ = c.run(t, rules, runs, steps.Promoted, everywhere(1))
	checkAtMost(t, atTolerance.name, count, runs, rules.Judge.FalsePromotionRate)
}

func TestARequiredSegmentKeepsTheFalsePromotionRate(t *testing.T) {
	c := routedCase{"errors", simulated.Errors, 3, func(s *simulated.Routed) { s.Routes[0].Share = 0.2 }}
	rules := defaultRules(t, c.metric("/api/v1/route-000"))
	runs := runsFor(rules.Judge.FalsePromotionRate)
	count, _ := c.run(t, rules, runs, steps.Promoted, inFirstRoute(1))
	checkAtMost(t, "at the tolerance in a required route promoted", count, runs, rules.Judge.FalsePromotionRate)
}

// The canary's odds of getting the requests of a far worse route are e times too high, or too low.
func TestThePromisesHoldWhenTheMixDiffers(t *testing.T) {
	mixed := func(lean float64) routedCase {
		return routedCase{"errors", simulated.Errors, 3,
			func(s *simulated.Routed) { s.Routes[2].Worse, s.Routes[2].Lean = 4, lean }}
	}
	more, less := mixed(1), mixed(-1)
	rules := affordableRules(t, more.metric())
	runs := runsFor(rules.Judge.FalseRollbackRate)
	count, _ := more.run(t, rules, runs, steps.RolledBack, everywhere(0.5))
	checkAtMost(t, "half the tolerance, and more of the worse route, rolled back", count, runs,
		rules.Judge.FalseRollbackRate)
	runs = runsFor(rules.Judge.FalsePromotionRate)
	count, _ = less.run(t, rules, runs, steps.Promoted, everywhere(1))
	checkAtMost(t, "at the tolerance, and less of the worse route, promoted", count, runs,
		rules.Judge.FalsePromotionRate)
}
