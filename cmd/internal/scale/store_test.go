package scale

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
)

// traffic gives each service 200 requests a second, a tenth of them on the canary.
type traffic struct {
	services  int
	crashedAt atomic.Pointer[time.Time]
}

func (t *traffic) crash(at time.Time) { t.crashedAt.Store(&at) }

// pod fails 0.3% of its requests, and a crashed canary's half.
func (t *traffic) pod(name string, canary bool, start, end time.Time) prometheustest.Pod {
	span, crashed := end.Sub(start).Seconds(), 0.0
	if at := t.crashedAt.Load(); at != nil {
		crashed = min(span, max(0, end.Sub(*at).Seconds()))
	}
	rate, failing := 45.0, 0.003*span
	if canary {
		rate, failing = 10, failing+crashed/2
	}
	return prometheustest.Pod{Name: name, Requests: int(rate * span), Failures: int(rate*failing + 0.5)}
}

func (t *traffic) pods(service int, start, end time.Time) []prometheustest.Pod {
	pods := make([]prometheustest.Pod, len(versions))
	for i, version := range versions {
		pods[i] = t.pod(podOf(service, i), version == "v2", start, end)
		pods[i].Version = version
	}
	return pods
}

// store is a metrics store that counts its queries.
type store struct {
	url     string
	queries atomic.Int64
}

func serve(b *testing.B, handler http.Handler) *store {
	s := &store{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.queries.Add(1)
		handler.ServeHTTP(w, r)
	}))
	b.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func syntheticStore(b *testing.B, t *traffic) *store {
	return serve(b, &prometheustest.Synthetic{Pods: func(namespace, name string, start, end time.Time) []prometheustest.Pod {
		service, err := strconv.Atoi(strings.TrimPrefix(name, "service-"))
		if err != nil || namespaceOf(service) != namespace {
			return nil
		}
		return t.pods(service, start, end)
	}})
}

// realStore writes Istio's series into a real Prometheus, every 15 s as a scrape would, from 20 minutes ago on.
func realStore(b *testing.B, t *traffic) *store {
	prometheus := prometheustest.Start(b, prometheustest.Options{})
	totals := make([]prometheustest.Pod, t.services*len(versions))
	at := time.Now().Add(-20 * time.Minute).Truncate(sampleEvery).Add(delay + scrapeLag)
	scrape := func() error {
		var series []prometheustest.Series
		at = at.Add(sampleEvery)
		for service := range t.services {
			for i, pod := range t.pods(service, at.Add(-sampleEvery), at) {
				total := &totals[service*len(versions)+i]
				pod.Requests, pod.Failures = pod.Requests+total.Requests, pod.Failures+total.Failures
				*total = pod
				series = append(series, pod.Series(namespaceOf(service), nameOf(service), at)...)
			}
		}
		return prometheus.Load(b.Context(), series...)
	}
	for time.Since(at) > sampleEvery {
		noError(b, scrape())
	}
	done := make(chan struct{})
	b.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for ctx := b.Context(); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-time.After(time.Until(at.Add(sampleEvery))):
				if err := scrape(); err != nil && ctx.Err() == nil {
					b.Error(err)
				}
			}
		}
	}()
	return serve(b, prometheustest.Proxy(b, prometheus.URL))
}
