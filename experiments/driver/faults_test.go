package driver_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/driver"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/judge"
)

// everyPoint is more than the points that any of these rollouts passes without a fault.
const everyPoint = 100

var (
	errLost   = errors.New("the request or its answer was lost")
	errKilled = errors.New("the process was killed")
	shortPlan = []float64{20, 60, 100}
)

// TestFaults cuts the loop before and after each store, each write to the route and each message, and before each read.
// A cut kills the process or loses one answer, and time may pass before the loop runs again.
// Each schedule has one cut at a set point, so that every point is reached, and others at random.
func TestFaults(t *testing.T) {
	schedules := 10_000
	if testing.Short() {
		schedules = 5 * everyPoint
	}
	cuts, outcomes := map[string]int{}, map[v1alpha1.Phase]int{}
	for seed := range uint64(schedules) {
		f := newFaultyWorld(t, seed, cuts)
		f.play()
		f.checkTraffic()
		f.checkMessages()
		if t.Failed() {
			t.Fatalf("seed %d: wrote %v after the events %s", seed, f.written(), f.timeline())
		}
		outcomes[f.stored.Status.Phase]++
	}
	t.Logf("outcomes %v; cuts %v", outcomes, cuts)
	if len(cuts) != 7 || outcomes[v1alpha1.Promoted] < schedules/5 || outcomes[v1alpha1.RolledBack] < schedules/5 {
		t.Error("the schedules do not cover every kind of point and both outcomes")
	}
}

type faultyWorld struct {
	*world
	random *rand.Rand
	// cursor is the notifier's memory, which dies with the process.
	cursor   int64
	received []int64
	failed   bool
}

func newFaultyWorld(t *testing.T, seed uint64, cuts map[string]int) *faultyWorld {
	f := &faultyWorld{random: rand.New(rand.NewPCG(seed, 1))}
	f.world = newWorld(t, "steps: [{weight: 20}, {weight: 60}, {weight: 100}]")
	f.driver.Notifier = f
	badFrom := []float64{20, 60, 100, 101, 101}[f.random.IntN(5)]
	f.canaryErrors = func(_ time.Time, weight float64) float64 {
		if weight >= badFrom {
			return 0.3
		}
		return 0.002
	}
	point, chance := 0, []float64{0, 0.02, 0.1}[f.random.IntN(3)]
	f.at = func(name string) error {
		f.checkNow(name)
		if point++; point != 1+int(seed%everyPoint) && f.random.Float64() >= chance {
			return nil
		}
		cuts[name]++
		if f.random.IntN(2) == 0 {
			panic(errKilled)
		}
		return errLost
	}
	return f
}

func (f *faultyWorld) play() {
	for range 1000 {
		switch err := f.tickOrDie(); {
		case errors.Is(err, errKilled):
			f.restart()
			f.cursor = 0
			f.sleep([]time.Duration{0, 2 * time.Second, 70 * time.Second}[f.random.IntN(3)])
		case err != nil:
			f.sleep(100 * time.Millisecond)
		case !f.result.Released:
			f.sleep(max(0, f.result.Next.Sub(f.clock.Now())))
		case !f.result.Sending:
			return
		}
	}
	f.t.Error("the rollout does not end")
}

func (f *faultyWorld) tickOrDie() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			if err, _ = cause.(error); !errors.Is(err, errKilled) {
				panic(cause)
			}
		}
	}()
	return f.tick()
}

// Sync is a notifier that sends at once, so that a schedule can cut it.
func (f *faultyWorld) Sync(_ context.Context, e *v1alpha1.Experiment) ([]v1alpha1.Delivery, bool) {
	if len(e.Status.Deliveries) > 0 {
		f.cursor = max(f.cursor, e.Status.Deliveries[0].Sequence)
	}
	for _, event := range e.Status.Timeline {
		if event.Sequence <= f.cursor {
			continue
		}
		if !slices.Contains(f.stored.Status.Timeline, event) {
			f.t.Errorf("%s was sent before it was stored", event.Name)
		}
		if f.at("before notifying") != nil {
			return []v1alpha1.Delivery{{Sequence: f.cursor}}, true
		}
		if f.received = append(f.received, event.Sequence); f.at("after notifying") != nil {
			return []v1alpha1.Delivery{{Sequence: f.cursor}}, true
		}
		f.cursor = event.Sequence
	}
	return []v1alpha1.Delivery{{Sequence: f.cursor}}, false
}

// checkNow holds at every point: a stored failure is final, and each stored count is that of the intervals read, once.
func (f *faultyWorld) checkNow(point string) {
	status := f.stored.Status
	if f.failed && status.Phase != v1alpha1.RolledBack || f.failed && point == "after routing" && f.weight() > 0 {
		f.t.Errorf("a failed canary is %s at weight %g", status.Phase, f.weight())
	}
	if point != "after storing" || f.failed || !status.Phase.Ended() {
		return
	}
	f.failed = status.Phase == v1alpha1.RolledBack
	if f.stored.Spec.Release != nil && status.Reason == rollout.ReasonProgressDeadline {
		return // the pods decided, perhaps before any look
	}
	if len(status.Metrics) == 0 {
		f.t.Errorf("an outcome with no evidence: %s", status.Message)
	} else if got, want := status.Metrics[0].CanarySamples, f.replayed().Metrics[0].CanarySamples; got != want {
		f.t.Errorf("the verdict counts %d canary requests, and each interval read once gives %d", got, want)
	}
}

// replayed judges the stored span in one go, with no faults.
func (f *faultyWorld) replayed() judge.Verdict {
	rules, err := spec.Compile(f.stored.Spec)
	if err != nil {
		f.t.Fatal(err)
	}
	replay, state := rollout.Replay{Experiment: rollout.Experiment{Rules: &rules.Rules}}, driver.StateOf(f.stored)
	var ready rollout.Ready
	for start := state.Run.ReadFrom; err == nil && start.Before(state.Run.ReadUpTo); start = start.Add(interval) {
		o := rollout.Observation(state.Run.Shifts, start, start.Add(interval))
		o.Metrics = f.samples(o.Start, o.End)
		ready, err = replay.Next(rollout.Recorded{Observation: o, Interventions: state.Run.After(o.End)})
	}
	if err != nil {
		f.t.Fatal(err)
	}
	if got, want := ready.State.Progress.Message, state.Progress.Message; got != want {
		f.t.Errorf("a replay ends with %q, and the rollout with %q", got, want)
	}
	return ready.Look.Verdict
}

func (f *faultyWorld) checkTraffic() {
	step, since := -1, epoch.Add(-time.Hour)
	for _, s := range f.shifts[1:] {
		next := slices.Index(shortPlan, s.weight)
		if next > step+1 || next > step && s.time.Sub(since) < 30*time.Second {
			f.t.Errorf("weight %g came after %s at step %d", s.weight, s.time.Sub(since), step+1)
		}
		step, since = next, s.time
	}
	want, phase := 0, v1alpha1.RolledBack
	if f.canaryErrors(epoch, 100) < 0.01 {
		want, phase = 100, v1alpha1.Promoted
	}
	if f.weight() != float64(want) || f.stored.Status.Phase != phase {
		f.t.Errorf("ended at weight %g: %s", f.weight(), f.stored.Status.Message)
	}
}

func (f *faultyWorld) checkMessages() {
	final := 0
	for _, event := range f.stored.Status.Timeline {
		if !slices.Contains(f.received, event.Sequence) {
			f.t.Errorf("%s was never sent", event.Name)
		}
		if event.Name == string(f.stored.Status.Phase) {
			final++
		}
	}
	if final != 1 {
		f.t.Errorf("the outcome has %d events", final)
	}
}
