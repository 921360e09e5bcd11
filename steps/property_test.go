package steps_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// Whatever the verdicts, holds and outages, and however far the data lags, traffic rises only one step at a time,
// on a Pass from that step's own data, after its least time, and a Fail ends it.
func TestTrafficRisesOnlyOnEvidence(t *testing.T) {
	outcomes := []judge.Outcome{judge.Pass, judge.Pass, judge.Pass, judge.Pass, judge.Undecided, judge.Suspect}
	ended := map[steps.Phase]int{}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		plan := steps.Plan{MaxBlind: time.Minute}
		for _, weight := range []float64{float64(1 + random.IntN(20)), 30, 70, 100} {
			plan.Steps = append(plan.Steps, steps.Step{Traffic: steps.Traffic{Weight: weight}, MinDuration: time.Duration(random.IntN(4)) * interval, MaxDuration: time.Hour})
		}
		state, _ := plan.Advance(steps.Begin(), steps.Hold{})
		inFlight := make([]float64, random.IntN(3)) // weights that the data has yet to show
		shown, shownFor := 0.0, time.Duration(0)
		for now := epoch; !state.Phase.Ended(); now = now.Add(interval) {
			inFlight = append(inFlight, plan.Traffic(state).Weight)
			o := judge.Observation{Start: now, End: now.Add(interval), Weight: inFlight[0]}
			if inFlight = inFlight[1:]; o.Weight != shown {
				shown, shownFor = o.Weight, 0
			}
			shownFor += interval
			j := &scripted{verdict: judge.Verdict{Outcome: outcomes[random.IntN(len(outcomes))]}}
			if random.IntN(60) == 0 {
				j.verdict.Outcome = judge.Fail
			}
			look, err := plan.Look(state, j, o)
			if err != nil {
				t.Fatal(err)
			}
			next, hold, blind := look.State, steps.Hold{}, random.IntN(10) == 0
			if blind {
				next, _ = plan.Blind(next, now, steps.Cause{})
			}
			if random.IntN(4) == 0 {
				hold.Reason = "Frozen"
			}
			next, _ = plan.Advance(next, hold)

			earned := j.verdict.Outcome == judge.Pass && !blind && hold == steps.Hold{} &&
				shown == plan.Traffic(state).Weight && shownFor >= plan.Steps[state.Step-1].MinDuration
			rose := next.Step > state.Step || next.Phase == steps.Promoted
			if rose != earned || next.Step > state.Step+1 || j.verdict.Outcome == judge.Fail && next.Phase != steps.RolledBack {
				t.Fatalf("seed %d: %s with %s at weight %g, hold %q and blind %t led\nfrom %+v\nto   %+v", seed, j.verdict.Outcome, shownFor, shown, hold.Reason, blind, state, next)
			}
			state = next
		}
		ended[state.Phase]++
	}
	if ended[steps.Promoted] < 100 || ended[steps.RolledBack] < 100 {
		t.Errorf("the rollouts do not cover both outcomes: %v", ended)
	}
}
