package datadog_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/replay/history"
	"github.com/gavel-judge/gavel/internal/testserver/datadogtest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

func (f *fixture) expectBehind(source providers.Source, n int, newest time.Time) {
	f.Helper()
	metrics, err := source.Read(f.Context(), at(n), at(n+1))
	if behind, is := errors.AsType[*providers.BehindError](err); !is || !behind.Newest.Equal(newest) {
		f.Errorf("got %+v and %v, want points up to %v", metrics, err, newest)
	}
}

func (f *fixture) expectTotal(source providers.Source, n int, want float64) {
	f.Helper()
	metrics, err := source.Read(f.Context(), at(n), at(n+1))
	if got := judge.ErrorRate.Size(metrics["errors"].Baseline...); err != nil || got != want {
		f.Errorf("interval %d has %v requests and %v, want %v", n, got, err, want)
	}
}

func (f *fixture) expectCalls(want int) {
	f.Helper()
	if got := len(f.Queries()); got != want {
		f.Errorf("Datadog got %d calls, want %d", got, want)
	}
}

func TestLatePointsAreAwaited(t *testing.T) {
	f := newFixture(t, errorRate)
	// These series name no pod, as is the Agent's default.
	onA, onB := served("v1", "", "200")+" host:a", served("v1", "", "200")+" host:b"
	for n := -1; n < 20; n++ {
		f.count(n, requests, onA, 10)
	}
	f.count(-1, requests, onB, 5)
	source := f.source()

	f.setClock(at(3).Add(-time.Second))
	f.expectBehind(source, 0, at(1).Add(-10*time.Second))
	f.expectCalls(0)
	f.setClock(at(3))
	f.expectBehind(source, 0, at(0))
	f.count(0, requests, onB, 2)
	f.expectBehind(source, 0, at(0))
	f.count(0, requests, onB, 3)
	f.count(1, requests, onB, 5)
	f.expectTotal(source, 0, 15)

	// The host sends no more, and is given up after max_delay.
	f.setClock(at(8).Add(-time.Second))
	f.expectBehind(source, 1, at(1))
	f.setClock(at(8))
	f.expectTotal(source, 1, 15)
}

func TestOnlyACanaryThatIsAllSilentIsOutOfSight(t *testing.T) {
	for ended, want := range map[string]bool{
		"v1-a": true, "v2-a": true, "v1-a v1-b": true, "v2-a v2-b": false, "v1-a v1-b v2-a v2-b": false,
	} {
		f := newFixture(t, errorRate)
		for _, pod := range []string{"v1-a", "v1-b", "v2-a", "v2-b"} {
			f.count(0, requests, served(pod[:2], pod, "200"), 10)
			if !strings.Contains(ended, pod) {
				f.count(1, requests, served(pod[:2], pod, "200"), 10)
			}
		}
		f.setClock(at(4))
		_, err := f.read(0)
		if behind, is := errors.AsType[*providers.BehindError](err); !is || behind.Stragglers != want {
			t.Errorf("after the end of %s: got %#v, want a wait with Stragglers %v", ended, err, want)
		}
	}
}

func TestAStalledIntakeIsNoQuietService(t *testing.T) {
	f := newFixture(t, errorRate)
	f.count(0, requests, served("v1", "a", "200"), 10)
	f.Fail(datadogtest.Faults{Stalled: at(0).Add(5 * time.Second)})
	f.setClock(at(60))
	source := f.source()
	f.expectBehind(source, 0, at(0))
	f.expectBehind(source, 40, time.Time{})
	f.Fail(datadogtest.Faults{})
	f.expectTotal(source, 0, 10)
	f.expectTotal(source, 40, 0)
}

func TestTracesCanStallWhileHeartbeatsGoOn(t *testing.T) {
	f := newTraces(t, errorRate)
	f.count(0, spans+".hits", traced+"version:v1", 4)
	f.count(0, spans+".hits", traced+"version:v2", 1)
	f.setClock(at(20))
	source := f.source()
	f.expectBehind(source, 0, at(0))
	f.count(0, spans+".hits", traced+"version:v1", 6)
	f.count(1, spans+".hits", traced+"version:v1", 10)
	f.expectTotal(source, 0, 10)
}

func TestIncompleteAnswersAreNoEvidence(t *testing.T) {
	f := newFixture(t, errorRate)
	f.count(0, requests, served("v1", "a", "200"), 100)
	f.count(0, requests, served("v2", "b", "500"), 1)
	for want, faults := range map[string]datadogtest.Faults{
		"add up to 100, and its total is 101":  {MostGroups: 1},
		"up to 60 s, and Gavel asked for 30 s": {LeastRollup: 60},
	} {
		f.Fail(faults)
		_, err := f.read(0)
		expectError(t, err, providers.ErrPartial, want)
	}
	f.config.MaxReplyBytes = 200
	_, err := f.read(0)
	expectError(t, err, nil, "answer too large")
}

func TestCallsForEachLook(t *testing.T) {
	defaults := []providers.Metric{errorRate, median, median, errorRate}
	defaults[2].Name, defaults[3].Name, defaults[3].Codes = "p99", "4xx", []string{"4xx"}
	for preset, calls := range map[string]int{"istio": 1, "opentelemetry": 2} {
		f := newFixture(t, defaults...)
		f.query.Telemetry.Preset = preset
		_, err := f.read(0)
		noError(t, err)
		f.expectCalls(calls)
	}
}

func TestHistoryIsReadAnHourAtATime(t *testing.T) {
	const intervals = 480
	f := newFixture(t, errorRate)
	for n := range intervals + 1 {
		f.count(n, requests, served("v1", "a", "200"), float64(n+1))
	}
	f.setClock(at(intervals + 10))
	read := func(to int) {
		n := 0
		for o, err := range history.Read(t.Context(), f.source(), history.Span{From: at(0), To: at(to), Interval: interval}) {
			if n++; err != nil || judge.ErrorRate.Size(o.Metrics["errors"].Baseline...) != float64(n) {
				t.Fatalf("interval %d is %+v, %v", n, o, err)
			}
		}
	}
	read(intervals)
	if calls := len(f.Queries()); calls > 5 {
		t.Errorf("four hours took %d calls", calls)
	}
	f.config.MaxReplyBytes = 3000 // less than an hour of points
	read(8)
}

func TestAnAdvisoryMetricHoldsNothing(t *testing.T) {
	late := accuracy
	late.Advisory = true
	f := newFixture(t, errorRate, late)
	f.count(0, "labels", "kube_namespace:shop version:v1", 4)
	f.count(0, requests, served("v1", "a", "200"), 10)
	f.count(1, requests, served("v1", "a", "200"), 10)
	f.setClock(at(3))
	f.expect("errors", judge.Samples{Baseline: samples{{Instance: "a", Total: 10}}})
	f.expect("own", judge.Samples{})
}

// spend reads for a namespace until that fails, and returns how often it did not.
func (f *fixture) spend(provider providers.Provider, namespace string, most int) (reads int, err error) {
	f.query.Namespace = namespace
	for ; reads < most; reads++ {
		source, err := provider.Open(f.query)
		noError(f.T, err)
		if _, err = source.Read(f.Context(), at(0), at(1)); err != nil {
			return reads, err
		}
	}
	return reads, nil
}

func TestRateLimit(t *testing.T) {
	f := newFixture(t, errorRate)
	f.Fail(datadogtest.Faults{Limit: 20, Period: time.Hour})
	expect := func(provider providers.Provider, namespace string, want int, cause string) {
		t.Helper()
		reads, err := f.spend(provider, namespace, 100)
		if reads != want || !strings.HasPrefix(err.Error(), cause) || errors.Is(err, providers.ErrBadQuery) {
			t.Errorf("%s read %d times until %v, want %d until %s", namespace, reads, err, want, cause)
		}
	}
	rollouts := f.provider()
	expect(rollouts, "shop", 20, "Datadog's rate limit is used up until 2026-03-02T13:00:00Z")
	expect(rollouts, "bank", 0, "Datadog's rate limit")
	f.expectCalls(20)

	// A controller that has just started learns of the limit from one refusal.
	restarted := f.provider()
	expect(restarted, "shop", 0, "Datadog's rate limit")
	expect(restarted, "shop", 0, "Datadog's rate limit")
	f.expectCalls(1)

	f.setClock(epoch.Add(time.Hour))
	expect(rollouts, "bank", 11, "the namespace's part")
	if _, err := f.spend(rollouts, "shop", 4); err != nil {
		t.Errorf("one namespace has left another nothing: %v", err)
	}

	f.setClock(epoch.Add(2 * time.Hour))
	f.config.Background = true
	expect(f.provider(), "shop", 15, "Datadog's rate limit")
}

func TestAShortRateLimitIsWaitedOut(t *testing.T) {
	t.Parallel()
	f := newFixture(t, errorRate)
	f.Server = datadogtest.Start(t, time.Now)
	f.config = configFor(t, f.URL)
	f.Fail(datadogtest.Faults{Limit: 1, Period: time.Second})
	_, err := f.spend(f.provider(), "shop", 2)
	noError(t, err)
	f.expectCalls(2)
}
