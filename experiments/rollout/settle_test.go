package rollout_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/steps"
)

var releases = flag.Int("releases", 12, "the number of simulated releases in each case of settling")

// playRelease runs a simulated release until it ends or pauses, and requires a replay to come to the same.
func playRelease(t *testing.T, seed int, facts string) rollout.State {
	p := &player{t: t}
	p.play(strings.Fields("experiment 10 30 70 100 release latency least=2m longest=30m"))
	p.play(strings.Fields(fmt.Sprintf("set seed=%d %s", seed, facts)))
	p.until(func() bool { return p.state.Progress.Suspended || p.state.Progress.Phase.Ended() })

	run, replay := p.state.Run, rollout.Replay{Experiment: p.experiment}
	var replayed steps.State
	for at := run.ReadFrom; at.Before(run.ReadUpTo); at = at.Add(interval) {
		o := rollout.Observation(run.Shifts, at, at.Add(interval))
		o.Metrics = p.latencyIn(rollout.NeedInterval{Start: o.Start, End: o.End})
		ready, err := replay.Next(rollout.Recorded{Observation: o, Interventions: run.After(o.End)})
		if replayed = ready.State.Progress; err != nil {
			t.Fatal(err)
		}
	}
	if got := p.state.Progress; replayed.Phase != got.Phase || replayed.Reason != got.Reason || replayed.Step != got.Step {
		t.Errorf("seed %d is replayed as %q, after\n%s", seed, replayed.Message, &p.out)
	}
	return p.state
}

func TestAReleaseSettlesWhatWouldPauseItAndHidesNoHarm(t *testing.T) {
	for _, c := range []struct {
		facts   string
		harmful bool
	}{
		{"replicas=4 busy=1x60", false},
		{"replicas=10 busy=1x60", false},
		{"replicas=10 busy=4x50", false},
		{"replicas=5 slowNode=35", false},
		{"replicas=4 busy=1x60 slower=10", true},
		{"replicas=4 busy=1x60 slowerWhenBusy=30", true},
		{"replicas=5 slowNode=35 slower=10", true},
	} {
		t.Run(c.facts, func(t *testing.T) {
			t.Parallel()
			ends, retaken := map[steps.Phase]int{}, 0
			for seed := range *releases {
				s := playRelease(t, seed, c.facts)
				ends[s.Progress.Phase]++
				retaken += min(1, s.Size.Settling.Tries)
			}
			t.Logf("%v, and %d took a step again", ends, retaken)
			// Beside the promised rates, a few releases need room for chance.
			wrong := ends[steps.RolledBack] > 1+*releases/50 || 4*ends[steps.Promoted] < 3**releases
			if c.harmful {
				wrong = ends[steps.Promoted] > 2+*releases/20
			}
			if wrong || retaken == 0 {
				t.Fail()
			}
		})
	}
}
