package prometheus_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus"
)

// hangingStore is the real Prometheus, but for any query that names a service called "hangs".
type hangingStore struct {
	url string
	// shared counts the hanging queries that also name another service.
	shared  atomic.Int64
	hanging chan struct{}
}

func newHangingStore(t *testing.T) *hangingStore {
	s, next := &hangingStore{hanging: make(chan struct{}, 1000)}, forward(t)
	s.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := httputil.DumpRequest(r, true)
		if !strings.Contains(string(body), "hangs") {
			next.ServeHTTP(w, r)
			return
		}
		if strings.Contains(string(body), "service-") {
			s.shared.Add(1)
		}
		s.hanging <- struct{}{}
		<-r.Context().Done()
	})
	return s
}

func hangingLike(queries []providers.Query) (hanging []providers.Query) {
	for i, q := range queries {
		q.Service = fmt.Sprint("hangs-", i)
		hanging = append(hanging, q)
	}
	return hanging
}

func TestASlowServiceHoldsUpNoneInItsBatch(t *testing.T) {
	const healthy = 30
	fleet, store := newFixture(t, servers[0], errorRate, median).addFleet(healthy), newHangingStore(t)
	sources := openAll(t, prometheus.Config{URL: store.url, Timeout: time.Hour}, append(fleet, hangingLike(fleet[:2])...))
	checkFleet(t, readAll(t.Context(), sources[:healthy], at(0), at(1))) // so that no ask is the span's first, which goes alone
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	stuck := make(chan []reading, 100)
	readTogether := func() {
		go func() { stuck <- readAll(ctx, sources[healthy:], at(0), at(1)) }()
		checkFleet(t, readAll(ctx, sources[:healthy], at(0), at(1)))
	}
	for tries := 0; store.shared.Load() == 0; tries++ {
		if readTogether(); tries == 3 {
			t.Fatal("the slow services never shared a query")
		}
	}
	before := store.shared.Load()
	if readTogether(); store.shared.Load() > before {
		t.Error("services that are known to be slow shared a query again")
	}
	cancel()
	for _, r := range <-stuck {
		if !errors.Is(r.err, context.Canceled) {
			t.Errorf("a slow service got %v, and should have waited for its own answer", r.err)
		}
	}
}

func TestSlowServicesLeaveTheSharedQueriesRoom(t *testing.T) {
	const hanging = 4 // as many as may be open at once
	fleet, store := newFixture(t, servers[0], errorRate, median).addFleet(hanging), newHangingStore(t)
	sources := openAll(t, prometheus.Config{URL: store.url, Timeout: time.Hour}, append(fleet, hangingLike(fleet)...))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for i := range hanging {
		go readAll(ctx, sources[hanging+i:][:1], at(i+1), at(i+2))
		<-store.hanging
	}
	checkFleet(t, readAll(ctx, sources[:hanging], at(0), at(1)))
}
