package prometheustest

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestScrapedAndLoadedSeriesOutliveACrash(t *testing.T) {
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprintln(w, `scraped{instance="own"} 4`)
	}))
	defer target.Close()
	s := Start(t, Options{Targets: []string{target.URL}, ScrapeInterval: 250 * time.Millisecond})
	if err := s.WaitForScrapes(time.Now()); err != nil {
		t.Fatal(err)
	}
	loaded := Series{Name: "loaded", Points: Every(time.Now().Add(-20*time.Hour), time.Minute, 1, math.NaN(), 2, Stale)}
	if err := s.Load(t.Context(), loaded); err != nil {
		t.Fatal(err)
	}
	s.Halt()
	if err := s.Resume(); err != nil {
		t.Fatal(err)
	}
	const query = `sum(sum_over_time(loaded[1d])) + sum(last_over_time(scraped{instance="own"}[1h]))`
	got, err := s.Query(t.Context(), query, time.Now())
	if err != nil || len(got) != 1 || got[0].Value != 7 {
		t.Errorf("got %v, %v; want 7", got, err)
	}
}
