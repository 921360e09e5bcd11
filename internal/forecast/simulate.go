package forecast

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// simulation runs rollouts with the controller's timing.
type simulation struct {
	config          judge.Config
	plan            steps.Plan
	interval, delay time.Duration
}

// outcome is how one simulated rollout went.
type outcome struct {
	state steps.State
	// spent is the time at each step, and waits the looks for which each metric held that step.
	spent []time.Duration
	waits [][]int
}

func (o outcome) total() Duration {
	if o.state.Phase != steps.Promoted {
		return Never
	}
	var total time.Duration
	for _, spent := range o.spent {
		total += spent
	}
	return Duration(total)
}

// run shows the judge so many intervals of history, and plays a rollout until it ends, pauses, or has had maxLooks more.
func (s simulation) run(ctx context.Context, d *dealer, history, maxLooks int) (outcome, error) {
	// A forecast leaves out the time that approvals, gates and windows take, so its rules have none.
	// A bake takes a set time, which is added to the last step's.
	bake := s.plan.Bake
	s.plan.Bake = 0
	replay := rollout.Replay{Experiment: rollout.Experiment{Rules: &rollout.Rules{Judge: s.config, Plan: s.plan}}}
	out := outcome{state: steps.State{Step: 1}, spent: make([]time.Duration, len(s.plan.Steps))}
	for range s.plan.Steps {
		out.waits = append(out.waits, make([]int, len(s.config.Metrics)))
	}
	now := time.Unix(0, 0)
	begun := now.Add(time.Duration(history)*s.interval + s.delay)
	shifts := []rollout.Shift{{Time: begun, Traffic: s.plan.Steps[0].Traffic}}
	for i := 0; i-history < maxLooks && !out.state.Phase.Ended() && !out.state.Suspended && ctx.Err() == nil; i++ {
		o, f := rollout.Observation(shifts, now, now.Add(s.interval)), meanFlow(shifts, now, s.interval)
		o.Metrics, now = map[string]judge.Samples{}, o.End
		for _, m := range s.config.Metrics {
			o.Metrics[m.Name] = d.deal(m, i, f)
		}
		ready, err := replay.Next(rollout.Recorded{Observation: o})
		if err != nil {
			return outcome{}, err
		}
		if i >= history {
			s.account(&out, o, ready)
		}
		if wanted := s.plan.Traffic(ready.State.Progress); wanted != s.plan.Traffic(out.state) {
			// The controller reads behind the present, so the traffic moves that much after the interval's end.
			shifts = append(shifts, rollout.Shift{Time: o.End.Add(s.delay), Traffic: wanted})
		}
		out.state = ready.State.Progress
	}
	if out.state.Phase == steps.Promoted {
		out.spent[len(out.spent)-1] += bake
	}
	return out, ctx.Err()
}

func (s simulation) account(out *outcome, o judge.Observation, ready rollout.Ready) {
	step, progress, look := out.state.Step-1, ready.State.Progress, ready.Look
	out.spent[step] += s.interval
	if progress.Seen != out.state.Step || o.End.Sub(progress.SeenSince) < s.plan.Steps[step].MinDuration {
		return
	}
	for i, m := range look.Verdict.Metrics {
		if m.Outcome == judge.Undecided && look.Verdict.Outcome == judge.Undecided {
			out.waits[step][i]++
		}
	}
}

// player plays one rollout.
type player func(context.Context, *rand.Rand) (outcome, error)

// each runs numbered rollouts side by side. Each has random numbers of its own, so their order changes nothing.
func each(ctx context.Context, count int, run player) ([]outcome, error) {
	outcomes := make([]outcome, count)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range outcomes {
		group.Go(func() (err error) {
			outcomes[i], err = run(ctx, rand.New(rand.NewPCG(uint64(i), 1)))
			return err
		})
	}
	return outcomes, group.Wait()
}

// identical runs rollouts whose canary gets a random share of the baseline's requests.
func (s simulation) identical(ctx context.Context, p *past, count, maxLooks int) ([]outcome, error) {
	return each(ctx, count, func(ctx context.Context, random *rand.Rand) (outcome, error) {
		d := &dealer{past: p, random: random, start: random.IntN(2 * len(p.intervals))}
		return s.run(ctx, d, min(rollout.HistoryIntervals, len(p.intervals)), maxLooks)
	})
}

// replayInstances runs A/A rollouts. They stop where the history does, since data used twice would be false evidence.
func (s simulation) replayInstances(ctx context.Context, p *past) (*Replays, error) {
	const replays = 200 // chosen: at the default 1%, a rollback or two by chance, so that more stand out
	if p.instances < 2 {
		return nil, nil
	}
	outcomes, err := each(ctx, replays, func(ctx context.Context, random *rand.Rand) (outcome, error) {
		d := &dealer{past: p, random: random, start: random.IntN(len(p.intervals) / 2), cast: map[string]bool{}}
		names := p.instancesFrom(d.start)
		if len(names) < 2 {
			return outcome{}, nil
		}
		for i, pick := range random.Perm(len(names)) {
			d.cast[names[pick]] = i < min(p.canaryInstances, len(names)/2)
		}
		// The judge's history reaches back from the start, so that it takes no data from the rollout.
		d.lead = min(d.start, rollout.HistoryIntervals-rollout.ReferenceIntervals)
		return s.run(ctx, d, d.lead+rollout.ReferenceIntervals, len(p.intervals)-d.start-rollout.ReferenceIntervals)
	})
	r := &Replays{}
	for _, o := range slices.DeleteFunc(outcomes, func(o outcome) bool { return o.spent == nil }) {
		switch r.Total++; o.state.Phase {
		case steps.Promoted:
			r.Promoted++
		case steps.RolledBack:
			r.RolledBack, r.Example = r.RolledBack+1, o.state.Message
		default:
			r.Undecided++
		}
	}
	return r, err
}
