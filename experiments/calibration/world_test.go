package calibration

import (
	"math"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/steps"
)

const scrapeInterval = 15 * time.Second

// defaultRules are those of an Experiment that sets nothing but one metric, which thus spends the whole error rate.
func defaultRules(t *testing.T, s simulated.Signal) *spec.Rules {
	t.Helper()
	rules, err := spec.Compile(v1alpha1.ExperimentSpec{
		Baseline: v1alpha1.Version{Version: "v1"},
		Canary:   v1alpha1.Version{Version: "v2"},
		RolloutSpec: v1alpha1.RolloutSpec{
			Service: "shop",
			Routing: v1alpha1.Routing{Istio: &v1alpha1.IstioRouting{VirtualService: "shop"}},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	rules.Judge.Metrics = []judge.Metric{s.Metric}
	return rules
}

// decider takes one rollout through its next interval.
type decider func(judge.Observation) (steps.State, judge.Verdict, error)

// rule starts a rollout.
type rule func(*spec.Rules, simulated.Signal) decider

// gavel decides by the core that the controller runs.
func gavel(rules *spec.Rules, _ simulated.Signal) decider {
	replay := rollout.Replay{Experiment: rollout.Experiment{Rules: &rules.Rules}}
	return func(o judge.Observation) (steps.State, judge.Verdict, error) {
		ready, err := replay.Next(rollout.Recorded{Observation: o})
		if err != nil {
			return steps.State{}, judge.Verdict{}, err
		}
		return ready.State.Progress, ready.Look.Verdict, nil
	}
}

// ending is how a rollout ended or paused, and how long after the canary's first traffic that was decided.
type ending struct {
	phase  steps.Phase
	took   time.Duration
	reason string
}

// served draws the intervals of a service.
type served interface {
	Next(weight float64) judge.Observation
}

// play gives a service the traffic that a rollout asks for. The controller reads behind the present,
// so the traffic moves that much after the end of the interval that decided it.
func play(t *testing.T, rules *spec.Rules, service served, decide decider) ending {
	t.Helper()
	interval, delay := rules.Timing(providers.Survey{ScrapeInterval: scrapeInterval})
	now := time.Unix(0, 0)
	begun := now.Add(rollout.HistoryIntervals*interval + delay)
	shifts := []rollout.Shift{{Time: begun, Traffic: rules.Plan.Steps[0].Traffic}}
	for previous := 0.0; ; now = now.Add(interval) {
		o := rollout.Observation(shifts, now, now.Add(interval))
		o.Metrics, previous = service.Next(meanWeight(previous, o)).Metrics, o.Weight
		state, _, err := decide(o)
		if err != nil {
			t.Fatal(err)
		}
		decided := o.End.Add(delay)
		if state.Phase != steps.Progressing {
			return ending{state.Phase, decided.Sub(begun), state.Reason}
		}
		if wanted := rules.Plan.Traffic(state); wanted != shifts[len(shifts)-1].Traffic {
			shifts = append(shifts, rollout.Shift{Time: decided, Traffic: wanted})
		}
	}
}

// meanWeight allows for a shift inside the interval.
func meanWeight(previous float64, o judge.Observation) float64 {
	if o.Shifted.IsZero() {
		return o.Weight
	}
	after := float64(o.End.Sub(o.Shifted)) / float64(o.End.Sub(o.Start))
	return previous + math.Round(after*(o.Weight-previous))
}
