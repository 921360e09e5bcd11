package driver_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/replay"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
	"github.com/gavel-judge/gavel/internal/replay/history"
	"github.com/gavel-judge/gavel/internal/replay/recording"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/routing"
)

// decisions gives a timeline's sentences. It leaves out the stalls and warnings, which decide nothing.
func decisions(timeline []v1alpha1.Event) (sentences []string) {
	for _, event := range timeline {
		if !slices.Contains([]string{"Stalled", "Blind", "Recovered", "Promoting", "SlowIngestion", "RollbackUnconfirmed"}, event.Name) {
			sentences = append(sentences, event.Name+": "+event.Message)
		}
	}
	return sentences
}

// record does what `gavel record` does.
func (w *world) record() (*history.Rollout, []byte) {
	w.metricsErr, w.ingested = nil, nil
	run, err := history.Open(w.driver.Provider, w.stored)
	if err != nil {
		w.t.Fatal(err)
	}
	var text bytes.Buffer
	for interval, err := range run.Intervals(w.t.Context()) {
		if err := errors.Join(err, recording.Write(&text, recording.Line{Recorded: interval})); err != nil {
			w.t.Fatal(err)
		}
	}
	return run, text.Bytes()
}

func (w *world) outage(d time.Duration) {
	w.metricsErr = errors.New("connection refused")
	w.run(d)
	w.metricsErr = nil
}

var stories = map[string]struct {
	edit string
	play func(*world)
}{
	"a good canary":        {"{}", func(*world) {}},
	"a bad one":            {"{}", func(w *world) { w.untilWeight(30); w.crash() }},
	"an approval":          {needsApproval, func(w *world) { w.untilReason("AwaitingApproval"); w.run(time.Hour); w.command(v1alpha1.Approve) }},
	"harm before approval": {needsApproval, func(w *world) { w.untilReason("AwaitingApproval"); w.run(time.Hour); w.crash() }},
	"a window":             {`promotion: {schedule: "30 10 * * *", duration: 1h}`, func(*world) {}},
	"a bake":               {"promotion: {bake: 10m}", func(*world) {}},
	"harm in a bake": {"promotion: {bake: 10m}",
		func(w *world) { w.untilReason("Baking"); w.run(5 * time.Minute); w.crash() }},
	"too few pods": {"{}", func(w *world) {
		w.capacity = routing.Capacity{Known: true, Baseline: 12, Canary: 1}
		w.untilReason("CanaryTooSmall")
		w.run(5 * time.Minute)
		w.capacity.Canary = 6
	}},
	"an abort":               {"{}", func(w *world) { w.untilWeight(30); w.run(interval); w.command(v1alpha1.Abort) }},
	"an outage of the store": {"{}", func(w *world) { w.untilWeight(30); w.outage(10 * time.Minute) }},
	"one that does not end":  {"{}", func(w *world) { w.untilWeight(30); w.metricsErr = errors.New("connection refused") }},
	"a store that lags":      {"{}", func(w *world) { w.lagBy(3 * time.Minute) }},
	"harm during that outage": {"{}", func(w *world) {
		w.untilWeight(30)
		w.outage(5 * time.Minute)
		w.crash()
		w.sleep(time.Minute)
	}},
	"an outage in front of both versions": {"analysis: {minStepDuration: 2m}", func(w *world) {
		w.untilWeight(30)
		w.from(5*time.Minute, func(s *judge.Samples) { lose(s, s.Baseline, 0.2); lose(s, s.Canary, 0.2) })
	}},
	"a crash that a glance finds": {"{}", func(w *world) { w.scrapeAt(0); w.untilWeight(30); w.crash() }},
	"a burst that a glance finds": {"{}", func(w *world) {
		w.scrapeAt(0)
		w.untilWeight(30)
		w.burst(w.nextInterval(), interval, 0.5)
	}},
	"a pause": {"{}", func(w *world) {
		w.untilWeight(30)
		w.command(v1alpha1.Pause)
		w.run(time.Hour)
		w.command(v1alpha1.Resume)
	}},
	"a gate that fails": {"promotion: {gates: [{name: smoke, url: 'http://tester'}]}", func(w *world) {
		w.gate = rollout.Gates{Outcome: rollout.GatesPending, Message: "smoke is running"}
		w.untilReason("AwaitingGate")
		w.run(5 * time.Minute)
		w.gate = rollout.Gates{Outcome: rollout.GatesFailed, Message: "smoke has failed"}
	}},
}

func TestTheControllerReplayAndReportDecideAlike(t *testing.T) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, story.edit)
			story.play(w)
			w.untilReleased()
			w.checkReplay()
		})
	}
}

// checkReplay holds a replay and a report of the recording to what the controller did.
func (w *world) checkReplay() {
	t := w.t
	live := w.stored.Status
	run, text := w.record()
	player := &replay.Player{Rules: run.Rules, Namespace: "shop", Name: "shop"}

	var replayed []v1alpha1.Event
	err := player.Play(bytes.NewReader(text), func(_ recording.Line, ready rollout.Ready) error {
		for _, event := range ready.Events {
			replayed = append(replayed, v1alpha1.Event{Name: string(event.Name), Message: event.Message})
		}
		return nil
	})
	if diff := cmp.Diff(decisions(live.Timeline), decisions(replayed)); err != nil || diff != "" {
		t.Errorf("%v (-controller +replay):\n%s", err, diff)
	}

	reported, _, err := evidence.Replay(w.stored, player, bytes.NewReader(text), "")
	if err != nil {
		t.Fatal(err)
	}
	summary := func(s v1alpha1.ExperimentStatus) v1alpha1.ExperimentStatus {
		kept := v1alpha1.ExperimentStatus{Phase: s.Phase, Reason: s.Reason, Message: s.Message, Step: s.Step, Metrics: s.Metrics}
		if kept.Run = (&v1alpha1.Run{}); w.stored.Spec.Routing.Replicas != nil {
			kept.Weight = s.Weight // pods come and go between the ends of intervals, which alone are recorded
			return kept
		}
		for _, shift := range s.Run.Shifts {
			kept.Run.Shifts = append(kept.Run.Shifts, v1alpha1.Shift{Step: shift.Step, Weight: shift.Weight})
		}
		return kept
	}
	if diff := cmp.Diff(summary(live), summary(reported.Status)); diff != "" {
		t.Errorf("(-controller +report):\n%s", diff)
	}
}

func TestEditingAPromotedExperimentKeepsItsHistory(t *testing.T) {
	w := newWorld(t)
	w.untilReleased()
	read := func() evidence.History {
		h, err := (&evidence.Reader{Provider: w.driver.Provider}).Read(t.Context(), w.stored, 1000)
		if err != nil || len(h.Points) == 0 {
			t.Fatalf("%d points: %v", len(h.Points), err)
		}
		return h
	}
	before := read()
	w.edit("steps: [{weight: 5}, {weight: 100}]", "metrics: [{name: failures, type: ErrorRate, tolerance: {absolute: 5%}}]")
	w.untilReleased()
	if diff := cmp.Diff(before, read()); diff != "" {
		t.Errorf("(-before +after):\n%s", diff)
	}
	if steps := w.stored.AsJudged().Spec.Steps; len(steps) != 0 {
		t.Errorf("the run is shown with the steps %v, and had the default ones", steps)
	}
}
