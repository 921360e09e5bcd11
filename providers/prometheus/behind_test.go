package prometheus_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// ramp returns a counter's values at n scrapes.
func ramp(first, growth float64, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = first + growth*float64(i)
	}
	return values
}

// addUpTo gives a series one value for each scrape, of which the last is at the given time.
func (f *fixture) addUpTo(last time.Time, name string, l labels, values ...float64) {
	points := prometheustest.Every(last.Add(-time.Duration(len(values)-1)*step), step, values...)
	f.pending = append(f.pending, prometheustest.Series{Name: name, Labels: l, Points: points})
}

// expectBehind reads the scrape interval up to end.
func (f *fixture) expectBehind(end, newest time.Time) {
	f.Helper()
	metrics, err := f.source().Read(f.Context(), end.Add(-step), end)
	if behind := new(providers.BehindError); !errors.As(err, &behind) || !behind.Newest.Equal(newest) {
		f.Errorf("got %+v and %v, want a store that has samples up to %v", metrics, err, newest.UTC())
	}
}

// expectRequests reads the scrape interval up to end.
func (f *fixture) expectRequests(end time.Time, want float64) {
	f.Helper()
	metrics, err := f.source().Read(f.Context(), end.Add(-step), end)
	got := 0.0
	for _, s := range metrics[f.query.Metrics[0].Name].Baseline {
		got += s.Total
	}
	if err != nil || got != want {
		f.Errorf("got %v requests and %v, want %v", got, err, want)
	}
}

func ago(d time.Duration) time.Time { return time.Now().Add(-d).Truncate(time.Second) }

func TestAnIntervalIsReadOnlyOnceItHasArrived(t *testing.T) {
	calls := providers.Metric{
		Metric: ofKind(judge.ErrorRate), Events: selecting("calls_total", `ok="no"`), Total: selecting("calls_total"),
	}
	for name, test := range map[string]func(f *fixture, end time.Time){
		"the histogram lags": func(f *fixture, end time.Time) {
			f.addUpTo(end, requestsTotal, f.served("v1", "a", 200), 10, 20, 30)
			f.addUpTo(end.Add(-step), duration+"_bucket", f.served("v1", "a", 200).With("le", "+Inf"), 10, 20)
			f.expectBehind(end, end.Add(-step))
		},
		"a user's metric lags": func(f *fixture, end time.Time) {
			f.query.Metrics = list(calls)
			f.addUpTo(end.Add(-step), "calls_total", f.own("v2", "b"), 10, 20)
			f.expectBehind(end, end.Add(-step))
		},
		"an advisory metric lags": func(f *fixture, end time.Time) {
			f.query.Metrics = list(errorRate, calls)
			f.query.Metrics[1].Advisory = true
			f.addUpTo(end, requestsTotal, f.served("v1", "a", 200), 10, 20)
			f.addUpTo(end.Add(-step), "calls_total", f.own("v2", "b"), 10, 20)
			f.expectRequests(end, 10)
		},
		"one replica lags": func(f *fixture, end time.Time) {
			f.addUpTo(end, requestsTotal, f.served("v1", "a", 200).With("replica", "0"), 10, 20, 30)
			f.addUpTo(end.Add(-step), requestsTotal, f.served("v1", "a", 200).With("replica", "1"), 10, 20)
			f.expectRequests(end, 10)
		},
		"a pod has left": func(f *fixture, end time.Time) {
			f.addUpTo(end, requestsTotal, f.served("v1", "a", 200), 10, 20)
			f.addUpTo(end, requestsTotal, f.served("v1", "b", 200), 1, 2, stale)
			f.expectRequests(end, 10)
		},
		"a pod has left with no marker": func(f *fixture, end time.Time) {
			f.addUpTo(end, requestsTotal, f.served("v1", "a", 200), 10, 20)
			f.addUpTo(end.Add(-9*step), requestsTotal, f.served("v1", "b", 200), 1, 2)
			f.expectRequests(end, 10)
		},
		"all pods have left": func(f *fixture, end time.Time) {
			f.addUpTo(end, requestsTotal, f.served("v1", "a", 200), 10, 20, stale)
			f.expectRequests(end, 0)
		},
		"the service has no traffic": func(f *fixture, end time.Time) {
			f.addUpTo(end, requestsTotal, f.served("v1", "a", 200), 10, 10, 10)
			f.expectRequests(end, 0)
		},
		"a busy service is cut off from a store that others feed": func(f *fixture, _ time.Time) {
			last := ago(10 * time.Minute)
			f.addUpTo(last, requestsTotal, f.served("v1", "a", 200), 10, 20, 30)
			f.expectBehind(last.Add(step), last)
		},
		"an idle service was scaled to zero with no marker": func(f *fixture, _ time.Time) {
			last := ago(10 * time.Minute)
			f.addUpTo(last, requestsTotal, f.served("v1", "a", 200), 10, 20, 20)
			f.expectRequests(last.Add(step), 0)
		},
	} {
		onEveryStore(t, name, func(f *fixture) {
			end := ago(2 * step)
			f.pending = append(f.pending, heartbeat(time.Now()))
			test(f, end)
		}, errorRate, median)
	}
}

func TestAWaitSaysWhetherTheCanaryGoesOn(t *testing.T) {
	calls := providers.Metric{
		Metric: ofKind(judge.ErrorRate), Events: selecting("calls_total", `ok="no"`), Total: selecting("calls_total"),
	}
	for _, metric := range list(errorRate, calls) {
		for ended, goesOn := range map[string]bool{"v1-a": true, "v2-a": true, "v2-a v2-b": false} {
			f, end := newFixture(t, servers[0], metric), ago(2*step)
			for _, pod := range list("v1-a", "v1-b", "v2-a", "v2-b") {
				last := end.Add(step)
				if strings.Contains(ended, pod) {
					last = end.Add(-step)
				}
				f.addUpTo(last, requestsTotal, f.served(pod[:2], pod, 200), 10, 20, 30)
				f.addUpTo(last, "calls_total", f.own(pod[:2], pod), 10, 20, 30)
			}
			_, err := f.source().Read(f.Context(), end.Add(-step), end)
			if behind, is := errors.AsType[*providers.BehindError](err); !is || behind.GoesOn.Equal(end.Add(step)) != goesOn {
				t.Errorf("after the end of %s: got %#v, want a wait in which the canary goes on: %v", ended, err, goesOn)
			}
		}
	}
}

func TestAWaitKnowsTheCanaryByItsTargetInfo(t *testing.T) {
	for ended, goesOn := range map[string]bool{teamPod: true, copyPod: false} {
		f, end := newFixture(t, servers[0], errorRate), ago(2*step)
		f.query = inRelease(f.query)
		f.query.Telemetry.Preset = "opentelemetry"
		for _, pod := range list(teamPod, copyPod) {
			last := end.Add(step)
			if pod == ended {
				last = end.Add(-step)
			}
			l := labels{"job": f.query.Namespace + "/reviews", "instance": pod}
			f.addUpTo(last, "target_info", l.With("k8s_pod_name", pod, "k8s_namespace_name", f.query.Namespace), 1, 1, 1)
			f.addUpTo(last, httpDuration+"_count", l.With("http_response_status_code", "200"), 10, 20, 30)
		}
		_, err := f.source().Read(f.Context(), end.Add(-step), end)
		if behind, is := errors.AsType[*providers.BehindError](err); !is || behind.GoesOn.IsZero() == goesOn {
			t.Errorf("after the end of %s: got %#v, want a wait in which the canary goes on: %v", ended, err, goesOn)
		}
	}
}

func TestAServiceThatLagsHoldsUpNoneInItsBatch(t *testing.T) {
	f, end := newFixture(t, servers[0], errorRate), ago(step)
	queries := list(f.query, f.query, f.query)
	for i, service := range list("a", "b", "lags") {
		queries[i].Service = service
		l := f.served("v1", "a", 200).With("destination_service_name", service)
		f.addUpTo(end.Add(-time.Duration(i/2)*step), requestsTotal, l, 10, 20)
	}
	f.load()
	sources := openAll(t, f.config, queries)
	for range 2 { // The first to ask for a span goes alone.
		readings := readAll(t.Context(), sources, end.Add(-step), end)
		behind := errors.As(readings[2].err, new(*providers.BehindError))
		if readings[0].err != nil || readings[1].err != nil || !behind {
			t.Errorf("got %+v", readings)
		}
	}
}

func TestAWholeStoreThatIsBehind(t *testing.T) {
	t.Parallel()
	victoria, err := prometheustest.VictoriaMetricsBinaries()
	if err != nil {
		t.Fatal(err)
	}
	for name, options := range map[string]prometheustest.Options{
		"prometheus": {}, "victoriametrics": {Binary: victoria[0], VictoriaMetrics: true},
	} {
		t.Run(name, func(t *testing.T) {
			f, end := newFixture(t, prometheustest.Start(t, options), errorRate), ago(step)
			f.expectBehind(end, time.Time{})

			// With no series up, another service's requests show how far the store is.
			other := f.served("v1", "a", 200).With("destination_service_name", "ratings")
			f.addUpTo(end.Add(-3*time.Hour), requestsTotal, other, ramp(0, 1, 8)...)
			f.expectRequests(end.Add(-3*time.Hour-step), 0)
			f.addUpTo(end.Add(-40*time.Minute), requestsTotal, other, 9)
			f.expectBehind(end, end.Add(-40*time.Minute))

			for _, lag := range list(30*time.Minute, time.Minute) {
				f.pending = append(f.pending, heartbeat(end.Add(-lag)))
				f.expectBehind(end, end.Add(-lag))
			}
			// A level is good until the next scrape, so it may be read at the present.
			gauge := newFixture(t, f.server, providers.Metric{Metric: ofKind(judge.Gauge), Query: selecting("used")})
			gauge.expectRequests(end, 0)
			gauge.expectBehind(end.Add(2*time.Minute), end.Add(-time.Minute))

			f.pending = append(f.pending, heartbeat(end))
			f.expectRequests(end, 0)
		})
	}
}
