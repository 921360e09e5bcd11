package prometheus_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus"
)

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		// An abandoned query waits for its answer, and is sent again if only its connection closes.
		_ = server.Listener.Close()
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// forward returns a handler that passes requests to the real Prometheus.
func forward(t testing.TB) http.Handler { return prometheustest.Proxy(t, servers[0].URL) }

func openAll(t testing.TB, cfg prometheus.Config, queries []providers.Query) []providers.Source {
	t.Helper()
	provider, err := prometheus.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	sources := make([]providers.Source, len(queries))
	for i, q := range queries {
		if sources[i], err = provider.Open(q); err != nil {
			t.Fatal(err)
		}
	}
	return sources
}

type reading struct {
	metrics map[string]judge.Samples
	err     error
}

func readAll(ctx context.Context, sources []providers.Source, start, end time.Time) []reading {
	readings := make([]reading, len(sources))
	var wg sync.WaitGroup
	for i, source := range sources {
		wg.Go(func() { readings[i].metrics, readings[i].err = source.Read(ctx, start, end) })
	}
	wg.Wait()
	return readings
}

// addFleet adds services in three namespaces, of which service i serves i+1 requests. Some have restarted.
func (f *fixture) addFleet(n int) []providers.Query {
	queries := make([]providers.Query, n)
	for i := range queries {
		q := f.query
		q.Namespace, q.Service = fmt.Sprint(q.Namespace, "-", i%3), fmt.Sprint("service-", i/3)
		l := f.served("v1", "a", 200).With("destination_service_namespace", q.Namespace, "destination_service_name", q.Service)
		before := 0.0
		if i%25 == 0 {
			before = 900
		}
		f.add(requestsTotal, l, before, float64(i+1))
		f.addHistogram(duration, l, "5", list(before, 0, before), list(float64(i), 1, 1000))
		queries[i] = q
	}
	f.load()
	return queries
}

func checkFleet(t *testing.T, readings []reading) {
	t.Helper()
	for i, r := range readings {
		want := map[string]judge.Samples{
			"errors": {Baseline: list(rate("a", 0, float64(i+1)))},
			"p50":    {Bounds: list(0.005), Baseline: list(buckets("a", 1, float64(i), 1))},
		}
		if diff := cmp.Diff(want, r.metrics); r.err != nil || diff != "" {
			t.Fatalf("service %d: %v (-want +got):\n%s", i, r.err, diff)
		}
	}
}

func TestExperimentsShareQueries(t *testing.T) {
	const experiments = 300
	queries := newFixture(t, servers[0], errorRate, median).addFleet(experiments)
	var sent atomic.Int64
	next := forward(t)
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		sent.Add(1)
		next.ServeHTTP(w, r)
	})
	checkFleet(t, readAll(t.Context(), openAll(t, prometheus.Config{URL: address}, queries), at(0), at(1)))
	if sent.Load() >= experiments {
		t.Errorf("%d experiments took %d queries", experiments, sent.Load())
	}
}

func TestAnOversizedServiceBlindsNoOther(t *testing.T) {
	f := newFixture(t, servers[0], errorRate, median)
	queries := append(f.addFleet(30), f.query)
	for i := range 50 {
		f.add(requestsTotal, f.served("v1", fmt.Sprint(i), 200), 1, 2)
	}
	f.load()
	readings := readAll(t.Context(), openAll(t, prometheus.Config{URL: f.server.URL, MaxSeries: 40}, queries), at(0), at(1))
	checkFleet(t, readings[:30])
	if err := readings[30].err; err == nil || !strings.Contains(err.Error(), "more than 40 series") {
		t.Errorf("the oversized service got %v", err)
	}
}

func TestHangingQueriesLeaveRoomForOthers(t *testing.T) {
	team := func(name string) providers.Query {
		return providers.Query{Namespace: name, Metrics: list(gauge(selecting(name)))}
	}
	hanging := make(chan struct{}, 200)
	next := forward(t)
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := httputil.DumpRequest(r, true)
		if !strings.Contains(string(body), "hangs") {
			next.ServeHTTP(w, r)
			return
		}
		hanging <- struct{}{}
		<-r.Context().Done()
	})
	fleet := newFixture(t, servers[0], errorRate, median).addFleet(5)
	sources := openAll(t, prometheus.Config{URL: address, Timeout: time.Hour}, append(fleet, team("quick"), team("hangs")))
	ctx, cancel := context.WithCancel(t.Context())
	stuck := make(chan []reading)
	go func() { stuck <- readAll(ctx, slices.Repeat(sources[6:], 16), at(0), at(1)) }()
	for range 4 { // the namespace's share
		<-hanging
	}
	checkFleet(t, readAll(t.Context(), sources[:5], at(0), at(1)))
	if _, err := sources[5].Read(t.Context(), at(0), at(1)); err != nil {
		t.Fatalf("another namespace's own query: %v", err)
	}
	if len(hanging) > 0 {
		t.Errorf("%d queries were sent beyond the namespace's share", len(hanging))
	}
	cancel()
	for _, r := range <-stuck {
		if !errors.Is(r.err, context.Canceled) {
			t.Fatalf("a cancelled read got %v", r.err)
		}
	}
}

func TestACancelledReadLeavesItsBatchAlone(t *testing.T) {
	f := newFixture(t, servers[0], errorRate, median)
	sources := openAll(t, f.config, f.addFleet(20))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	readAll(cancelled, sources, at(0), at(1))
	checkFleet(t, readAll(t.Context(), sources, at(0), at(1)))
}

// syntheticFleet has four baseline pods and two canary pods a service, with the default metrics.
func syntheticFleet(t testing.TB, n int) ([]providers.Source, *prometheustest.Synthetic) {
	store := &prometheustest.Synthetic{Pods: func(_, service string, start, end time.Time) []prometheustest.Pod {
		pods := make([]prometheustest.Pod, 6)
		for i := range pods {
			version := list("v1", "v2")[i/4]
			name := fmt.Sprintf("%s-%s-7d9c6b5f48-x7k2%d", service, version, i)
			pods[i] = prometheustest.Pod{Name: name, Version: version, Requests: 10 * int(end.Sub(start).Seconds()), Failures: i}
		}
		return pods
	}}
	p99, clientErrors := median, errorRate
	p99.Name, clientErrors.Name, clientErrors.Codes = "p99", "4xx", list("4xx")
	queries := make([]providers.Query, n)
	for i := range queries {
		queries[i] = providers.Query{
			Namespace: fmt.Sprint("team-", i/100), Service: fmt.Sprint("service-", i), Metrics: list(errorRate, median, p99, clientErrors),
			Baseline: providers.Version{Name: "v1"}, Canary: providers.Version{Name: "v2"},
		}
	}
	return openAll(t, prometheus.Config{URL: serve(t, store.ServeHTTP)}, queries), store
}

// The stand-in reads the text of the queries, so a change of their form must show here.
func TestTheSyntheticStoreUnderstandsTheQueries(t *testing.T) {
	sources, _ := syntheticFleet(t, 3)
	for i, r := range readAll(t.Context(), sources, at(0), at(1)) {
		want := rate(fmt.Sprintf("service-%d-v2-7d9c6b5f48-x7k25", i), 5, 150)
		rates, latencies := r.metrics["errors"].Canary, r.metrics["p99"].Canary
		if len(rates) != 2 || len(latencies) != 2 || !cmp.Equal(rates[1], want) || sum(latencies[1].Counts) != 145 {
			t.Errorf("got %+v, %v", r.metrics, r.err)
		}
	}
}

// BenchmarkInterval reads one interval for every experiment at once. Its time includes the synthetic store's.
func BenchmarkInterval(b *testing.B) {
	for _, experiments := range []int{100, 1000} {
		b.Run(fmt.Sprint(experiments), func(b *testing.B) {
			sources, store := syntheticFleet(b, experiments)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				for _, r := range readAll(b.Context(), sources, at(4*i), at(4*i+4)) {
					if r.err != nil {
						b.Fatal(r.err)
					}
				}
			}
			b.ReportMetric(float64(store.Queries.Load())/float64(b.N*experiments), "queries/experiment")
		})
	}
}
