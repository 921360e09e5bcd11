package steps_test

import (
	"fmt"
	"log"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// A canary that fails as rarely as its baseline walks the plan.
func Example() {
	plan := steps.Plan{}
	for _, weight := range []float64{20, 100} {
		plan.Steps = append(plan.Steps, steps.Step{Traffic: steps.Traffic{Weight: weight}, MinDuration: 2 * time.Minute, MaxDuration: time.Hour})
	}
	j, err := judge.New(judge.Config{
		Metrics:           []judge.Metric{{Name: "errors", Kind: judge.ErrorRate, Tolerance: judge.Tolerance{Absolute: 0.01}}},
		FalseRollbackRate: 0.01, FalsePromotionRate: 0.05,
	})
	if err != nil {
		log.Fatal(err)
	}
	served := func(instance string, percent float64) []judge.Sample {
		return []judge.Sample{{Instance: instance, Events: percent / 10, Total: 100 * percent}}
	}

	state, events := plan.Advance(steps.Begin(), steps.Hold{})
	for start := time.Unix(0, 0); ; start = start.Add(15 * time.Second) {
		weight := plan.Traffic(state).Weight
		for _, event := range events {
			fmt.Println(start.Sub(time.Unix(0, 0)), event.Name, weight)
		}
		if state.Phase.Ended() {
			return
		}
		look, err := plan.Look(state, j, judge.Observation{
			Start: start, End: start.Add(15 * time.Second), Weight: weight,
			Metrics: map[string]judge.Samples{"errors": {Baseline: served("old", 100-weight), Canary: served("new", weight)}},
		})
		if err != nil {
			log.Fatal(err)
		}
		state, events = plan.Advance(look.State, steps.Hold{})
		events = append(look.Events, events...)
	}
	// Output:
	// 0s Started 20
	// 2m0s Advanced 100
	// 4m0s Promoted 100
}
