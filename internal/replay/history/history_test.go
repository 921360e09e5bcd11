package history_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/driver"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/replay"
	"github.com/gavel-judge/gavel/internal/replay/history"
	"github.com/gavel-judge/gavel/internal/replay/recording"
	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/internal/testserver/servicetest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/steps"
)

// dial is a route that is only a weight.
type dial struct {
	routing.Router
	weight float64
	// stuckAt is a weight from which it cannot be raised.
	stuckAt float64
}

func (d *dial) Check(context.Context, routing.Reader) ([]routing.Finding, error) { return nil, nil }

func (d *dial) Capacity(context.Context, routing.Reader) (routing.Capacity, error) {
	return routing.Capacity{Baseline: 4, Canary: 2}, nil
}

func (d *dial) Read(context.Context, routing.Reader) (routing.State, error) {
	return routing.State{Weight: d.weight, Routes: []string{"dial"}}, nil
}

func (d *dial) Changes(_ context.Context, _ routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	if d.weight == d.stuckAt && want.Weight > d.weight {
		return nil, errors.New("the route cannot be written")
	}
	d.weight = want.Weight
	return nil, nil
}

// rollOut runs the controller's loop on a simulated service for a quarter of an hour, and returns its verdicts.
func rollOut(t *testing.T, server *prometheustest.Server, provider providers.Provider, service *servicetest.Service, route *dial, e *v1alpha1.Experiment) (verdicts []judge.Verdict) {
	t.Helper()
	clock := clocktesting.NewFakePassiveClock(service.Now)
	driven := (&driver.Driver{
		Routers: func(v1alpha1.Routing, routing.Target) (routing.Router, error) { return route, nil },
		Objects: routing.NewMemory(), Provider: provider, Clock: clock, SaveEveryLook: true,
		Save:   func(context.Context, *v1alpha1.Experiment, *v1alpha1.Experiment) error { return nil },
		Looked: func(_ *v1alpha1.Experiment, v judge.Verdict, _ time.Duration) { verdicts = append(verdicts, v) },
	}).NewRollout()
	service.Run(0, 5*time.Minute)
	for i := 0; i < 60 && !e.Status.Phase.Ended(); i++ {
		service.Run(route.weight, servicetest.Interval)
		if err := service.Load(t.Context(), server); err != nil {
			t.Fatal(err)
		}
		clock.SetTime(service.Now.Add(time.Second))
		if _, err := driven.Tick(t.Context(), e); err != nil {
			t.Fatal(err)
		}
	}
	return verdicts
}

func replayed(t *testing.T, provider providers.Provider, e *v1alpha1.Experiment) (verdicts []judge.Verdict, last steps.State) {
	t.Helper()
	run, err := history.Open(provider, e)
	if err != nil {
		t.Fatal(err)
	}
	var text bytes.Buffer
	for o, err := range run.Intervals(t.Context()) {
		if err := errors.Join(err, recording.Write(&text, recording.Line{Recorded: o})); err != nil {
			t.Fatal(err)
		}
	}
	player := replay.Player{Rules: run.Rules}
	err = player.Play(&text, func(line recording.Line, ready rollout.Ready) error {
		if last = ready.State.Progress; line.Weight > 0 {
			verdicts = append(verdicts, ready.Look.Verdict)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return verdicts, last
}

func TestARecordingReplaysToTheControllersDecisions(t *testing.T) {
	server := prometheustest.Start(t, prometheustest.Options{})
	provider, err := prometheus.New(prometheus.Config{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	var e *v1alpha1.Experiment
	for _, test := range []struct {
		name      string
		errorRate float64
		stuckAt   float64
		want      v1alpha1.Phase
	}{
		{"good", 0.002, -1, v1alpha1.Promoted},
		{"bad", 0.03, -1, v1alpha1.RolledBack},
		{"stuck", 0.002, 30, v1alpha1.Progressing},
	} {
		if e, _, err = manifest.Experiment("../../../examples/least.yaml", nil); err != nil {
			t.Fatal(err)
		}
		e.Namespace, e.Generation = test.name, 1
		if _, err := history.Open(provider, e); !errors.Is(err, history.ErrNotStarted) {
			t.Errorf("%s: before the start, got %v", test.name, err)
		}
		service := servicetest.New(test.name, time.Now().Add(-time.Hour).Truncate(time.Minute), 200, 1)
		service.Canary.ErrorRate = test.errorRate
		want := rollOut(t, server, provider, service, &dial{stuckAt: test.stuckAt}, e)
		if e.Status.Phase != test.want || len(want) == 0 {
			t.Fatalf("%s: the rollout is %s after %d verdicts: %s", test.name, e.Status.Phase, len(want), e.Status.Message)
		}
		got, last := replayed(t, provider, e)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: verdicts (-controller +replay):\n%s", test.name, diff)
		}
		if string(last.Phase) != string(test.want) || test.want.Ended() && last.Message != e.Status.Message {
			t.Errorf("%s: the replay ends with %q, and the controller with %q", test.name, last.Message, e.Status.Message)
		}
	}

	server.Halt()
	run, err := history.Open(provider, e)
	if err != nil {
		t.Fatal(err)
	}
	var faults []error
	for _, err := range run.Intervals(t.Context()) {
		faults = append(faults, err)
	}
	if len(faults) != 1 || faults[0] == nil {
		t.Errorf("with Prometheus down, got %v, want one error and no interval", faults)
	}
}
