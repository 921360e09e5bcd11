package prometheus

import (
	"testing"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

func TestPatienceFollowsTheUsualTime(t *testing.T) {
	var p pacer
	for _, c := range []struct {
		what       string
		queries    int
		took, want time.Duration
	}{
		{"a quick store", 15, 10 * time.Millisecond, 2 * time.Second},
		{"a few that hang", 7, 30 * time.Second, 2 * time.Second},
		{"a store that is slow for all", 15, 4 * time.Second, 12 * time.Second},
		{"its recovery", 8, 10 * time.Millisecond, 2 * time.Second},
	} {
		for range c.queries {
			p.took(c.took)
		}
		if got := p.patience(); got != c.want {
			t.Errorf("after %s: %s, want %s", c.what, got, c.want)
		}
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
