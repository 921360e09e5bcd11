package prometheus

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

func TestWhatCountsAsSlowFollowsTheUsualTime(t *testing.T) {
	p := newPacer(1, time.Minute)
	for _, c := range []struct {
		what       string
		queries    int
		took, want time.Duration
	}{
		{"a quick store", 15, 10 * time.Millisecond, 2 * time.Second},
		{"a few that hang", 7, 30 * time.Second, 2 * time.Second},
		{"a store that is slow for all", 15, 4 * time.Second, 12 * time.Second},
		{"an outage", 15, 30 * time.Second, 15 * time.Second},
		{"its recovery", 8, 10 * time.Millisecond, 2 * time.Second},
	} {
		for range c.queries {
			p.took(c.took)
		}
		if got := p.slowAfter(); got != c.want {
			t.Errorf("after %s: %s, want %s", c.what, got, c.want)
		}
	}
	if got := newPacer(1, 2*time.Second).slowAfter(); got != time.Second {
		t.Errorf("with a timeout of 2s: %s", got)
	}
}

func TestASlowAskIsTriedAgainLater(t *testing.T) {
	of := func(service string) *ask { return newAsk(nil, [][]promql.Matcher{{promql.Is("service", service)}}) }
	var slow slowAsks
	now := time.Now()
	slow.add(of("a"), now)
	if !slow.has(of("a"), now.Add(time.Minute)) || slow.has(of("b"), now) || slow.has(of("a"), now.Add(slowFor+time.Second)) {
		t.Error("only the slow ask must be set aside, and only for a while")
	}
}

func TestAQuickAnswerEndsAnAsksTimeAside(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status":"success","data":{"result":[]}}`)
	}))
	defer server.Close()
	provider, err := New(Config{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	b, a := provider.presets, newAsk(nil, [][]promql.Matcher{{promql.Is("service", "a")}})
	b.slow.add(a, time.Now())
	// On a busy machine an answer may be slow after all.
	for tries := 0; b.slow.has(a, time.Now()); tries++ {
		if _, err := b.fetcher("", counts.Span{End: 1000})(t.Context(), a); err != nil || tries == 5 {
			t.Fatalf("still aside after %d answers: %v", tries, err)
		}
	}
}

func TestABatchGrowsWhileTheStoreIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, sizes := newPacer(1, time.Minute), make(chan int, 10)
		g := newGatherer(p, func(_ counts.Span, batch []waiter) { sizes <- len(batch) })
		p.slots <- struct{}{}
		for range 6 {
			g.join(batchKey{span: counts.Span{End: 15_000}}, waiter{})
			time.Sleep(2 * maxLinger)
		}
		<-p.slots
		if first, second := <-sizes, <-sizes; first != 1 || second != 5 {
			t.Errorf("the batches have %d and %d asks, want the first alone and then the other 5", first, second)
		}
	})
}
