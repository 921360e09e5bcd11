package steps_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// walk runs a simulated rollout until it ends or pauses. With users, the steps below 50% have affinity.
// route gives the weight that the requests really follow.
func walk(t *testing.T, service *simulated.Service, users int, route func(float64) float64, weights ...float64) steps.State {
	t.Helper()
	const interval = 15 * time.Second
	plan := steps.Plan{MaxBlind: time.Hour}
	for _, weight := range weights {
		plan.Steps = append(plan.Steps, steps.Step{
			Traffic: steps.Traffic{Weight: weight}, Sticky: users > 0 && weight < 50,
			MinDuration: 2 * time.Minute, MaxDuration: 30 * time.Minute,
		})
	}
	j, err := judge.New(judge.Config{Metrics: []judge.Metric{simulated.Errors.Metric}, FalseRollbackRate: 0.01, FalsePromotionRate: 0.05})
	if err != nil {
		t.Fatal(err)
	}
	state, now, before := steps.Begin(), time.Unix(0, 0), 0.0
	for i := 0; !state.Phase.Ended() && state.Phase != steps.Paused; i, now = i+1, now.Add(interval) {
		if i >= 8 {
			state, _ = plan.Advance(state, steps.Hold{})
		}
		weight := plan.Traffic(state).Weight
		if users == 0 || weight >= 50 {
			service.Callers = nil
		} else if weight != before {
			service.WithCallers(users, 0, 0) // each step draws them again
		}
		o := service.Next(route(weight))
		o.Start, o.End, o.Weight, before = now, now.Add(interval), weight, weight
		look, err := plan.Look(state, j, o)
		if err != nil {
			t.Fatal(err)
		}
		state = look.State
	}
	return state
}

func TestSmallWeightsAndAffinity(t *testing.T) {
	const runs = 20
	asAsked := func(weight float64) float64 { return weight }
	for name, c := range map[string]struct {
		first, harm float64
		users       int
		route       func(float64) float64
		// The runs must end as the first of these says at least so often, and otherwise as one of the others.
		least int
		ends  []string
	}{
		"an equal canary at 0.1%":     {0.1, 0, 0, asAsked, runs, []string{"Promoted"}},
		"a failing canary at 0.1%":    {0.1, 40, 0, asAsked, runs, []string{"Rolled back at 0.1%: the rate of errors"}},
		"a route that rounds to none": {0.1, 0, 0, math.Floor, runs, []string{"Paused, and withdrew the canary's traffic at 0.1%"}},
		"a route that rounds up":      {0.1, 0, 0, math.Ceil, 10, []string{"at a weight of 0.1%", "keep their version"}},

		"few users on the canary":          {1, 0, 300, asAsked, 15, []string{"Promoted", "affinity"}},
		"a failing canary, with affinity":  {10, 40, 300, asAsked, 10, []string{"Rolled back at 10%", "withdrew the canary's traffic at 10%"}},
		"a route that affinity cannot fix": {5, 0, 3000, func(w float64) float64 { return min(100, 7*w) }, runs, []string{"at a weight of 5%"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			usual := 0
			for seed := range uint64(runs) {
				service := simulated.NewService(seed, c.harm, simulated.Errors)
				service.Requests = 30_000
				end := walk(t, service, c.users, c.route, c.first, 20, 50, 100)
				switch i := slices.IndexFunc(c.ends, func(text string) bool { return strings.Contains(end.Message, text) }); {
				case i == 0:
					usual++
				case i < 0:
					t.Errorf("seed %d: %s", seed, end.Message)
				}
			}
			if usual < c.least {
				t.Errorf("%d of %d runs ended with %q, want at least %d", usual, runs, c.ends[0], c.least)
			}
		})
	}
}
