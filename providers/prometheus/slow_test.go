package prometheus_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus"
)

// hangingStore is the real Prometheus, but for any query that names a service called "hangs".
type hangingStore struct {
	url string
	// shared counts the hanging queries that also name a healthy service, and alone those that name one service.
	shared, alone atomic.Int64
	hanging       chan struct{}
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
		} else if !strings.Contains(string(body), "%7Changs") {
			s.alone.Add(1)
		}
		s.hanging <- struct{}{}
		<-r.Context().Done()
	})
	return s
}

// settingAllAside returns an address at which every service is slow: no shared query, with its short timeout, is answered.
func (s *hangingStore) settingAllAside(t *testing.T) string {
	next := prometheustest.Proxy(t, s.url)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if timeout, _ := strconv.ParseFloat(formOf(t, r).Get("timeout"), 64); timeout < 20 {
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	})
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
	defer cancel()
	// readTogether ends the slow services' reads once this many have been sent alone.
	readTogether := func(alone int64) {
		slow, giveUp := context.WithCancel(ctx)
		stuck := make(chan []reading)
		go func() { stuck <- readAll(slow, sources[healthy:], at(0), at(1)) }()
		checkFleet(t, readAll(ctx, sources[:healthy], at(0), at(1)))
		for store.alone.Load() < alone && ctx.Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
		giveUp()
		for _, r := range <-stuck {
			if !errors.Is(r.err, context.Canceled) {
				t.Errorf("a slow service got %v, and should have waited for its own answer", r.err)
			}
		}
	}
	readTogether(4) // each is given up once, and sent again
	before := store.shared.Load()
	if readTogether(6); store.shared.Load() > before {
		t.Error("services that are known to be slow shared a query again")
	}
	if before == 0 {
		t.Error("the slow services never shared a query")
	}
}

func TestSlowServicesLeaveTheSharedQueriesRoom(t *testing.T) {
	t.Parallel()
	const hanging = 4 // as many as may be open at once
	fleet, store := newFixture(t, servers[0], errorRate, median).addFleet(hanging), newHangingStore(t)
	sources := openAll(t, prometheus.Config{URL: store.url, Timeout: time.Hour}, append(fleet, hangingLike(fleet)...))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for i := range hanging {
		go readAll(ctx, sources[hanging+i:][:1], at(i+1), at(i+2))
		<-store.hanging
	}
	// On a busy machine a healthy service may be taken for a slow one, so one answer is enough.
	for _, source := range sources[:hanging] {
		attempt, stop := context.WithTimeout(ctx, 20*time.Second)
		_, err := source.Read(attempt, at(0), at(1))
		if stop(); err == nil {
			return
		}
	}
	t.Error("no healthy service was answered")
}

func TestUsersSlowQueriesDoNotBlindASlowService(t *testing.T) {
	t.Parallel()
	fleet, hanging := newFixture(t, servers[0], errorRate, median).addFleet(1), newHangingStore(t)
	address := hanging.settingAllAside(t)
	own := providers.Query{Metrics: list(providers.Metric{Metric: ofKind(judge.Gauge), Query: selecting("hangs")})}
	sources := openAll(t, prometheus.Config{URL: address, Timeout: time.Hour}, append(fleet, own))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	go readAll(ctx, slices.Repeat(sources[1:], 20), at(0), at(1))
	<-hanging.hanging
	checkFleet(t, readAll(ctx, sources[:1], at(0), at(1)))
}

func TestAStoreThatHangsForAllIsNotFlooded(t *testing.T) {
	t.Parallel()
	store, queries := newHangingStore(t), newFixture(t, servers[0], errorRate, median).addFleet(300)
	ctx, cancel := context.WithTimeout(t.Context(), 7*time.Second)
	defer cancel()
	readAll(ctx, openAll(t, prometheus.Config{URL: store.url}, hangingLike(queries)), at(0), at(1))
	// Four at once, each kept for at least 2 s, and three that are set aside.
	if sent := len(store.hanging); sent == 0 || sent > 4*4+3 {
		t.Errorf("%d queries were sent", sent)
	}
}
