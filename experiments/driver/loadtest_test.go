package driver_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// loadTest adds requests that go straight to the canary, past the route, to the world's 400 a second.
type loadTest struct {
	metrics
	from          time.Time
	rate, failing float64
	// alone leaves the service without other callers.
	alone bool
}

func (l loadTest) Open(providers.Query) (providers.Source, error) { return l, nil }

func (l loadTest) Read(ctx context.Context, start, end time.Time) (map[string]judge.Samples, error) {
	read, err := l.metrics.Read(ctx, start, end)
	if err != nil {
		return nil, err
	}
	samples := read["errors"]
	if l.alone {
		samples = judge.Samples{}
	}
	if sent := l.rate * min(end.Sub(start), end.Sub(l.from)).Seconds(); sent > 0 {
		if len(samples.Canary) == 0 {
			samples.Canary = []judge.Sample{{Instance: "new"}}
		}
		samples.Canary[0].Total += sent
		samples.Canary[0].Events += sent * l.failing
	}
	read["errors"] = samples
	return read, nil
}

// underLoadTest runs a rollout until it ends or pauses.
func underLoadTest(t *testing.T, load loadTest, routedErrors float64, edits ...func(*world)) *world {
	w := newWorld(t)
	load.metrics, w.canaryErrors = metrics{w}, func(time.Time, float64) float64 { return routedErrors }
	w.driver.Provider = load
	for _, edit := range edits {
		edit(w)
	}
	w.until(func() bool { return w.stored.Status.Phase.Ended() || w.stored.Status.Phase == v1alpha1.Paused })
	return w
}

func (w *world) endsAs(phase v1alpha1.Phase, words string) {
	w.t.Helper()
	if s := w.stored.Status; s.Phase != phase || !strings.Contains(s.Message, words) {
		w.t.Errorf("got %s at %g%%, %q; want %s, %q", s.Phase, s.Weight, s.Message, phase, words)
	}
}

func TestALoadTestOnTheCanaryLetsAGoodOneThroughAndNoBadOne(t *testing.T) {
	for name, load := range map[string]loadTest{
		"light":                    {from: epoch, rate: 60},
		"as much as the service":   {from: epoch, rate: 400},
		"like a swapped split":     {from: epoch, rate: 3200},
		"from before the rollout":  {from: epoch.Add(-time.Hour), rate: 400},
		"from just before it":      {from: epoch.Add(-40 * time.Second), rate: 400},
		"from the middle of steps": {from: epoch.Add(100 * time.Second), rate: 800},
	} {
		t.Run(name, func(t *testing.T) {
			underLoadTest(t, load, 0.002).endsAs(v1alpha1.Promoted, "")
			underLoadTest(t, load, 0.5).endsAs(v1alpha1.RolledBack, "the rate of errors")
		})
	}
}

func TestALoadTestsSuccessesHideNoFailuresOfRoutedRequests(t *testing.T) {
	// Routed requests fail beyond the tolerance, and the canary as a whole stays within it.
	for _, c := range []struct{ rate, routedErrors float64 }{{1200, 0.022}, {100, 0.0135}} {
		w := underLoadTest(t, loadTest{from: epoch, rate: c.rate, failing: 0.002}, c.routedErrors)
		if w.stored.Status.Phase == v1alpha1.Promoted {
			t.Errorf("%+v: promoted: %s", c, w.stored.Status.Message)
		}
	}
}

func TestALoadTestHidesNoRouteThatSendsTheCanaryNothing(t *testing.T) {
	w := underLoadTest(t, loadTest{from: epoch, rate: 4000}, 0.002, func(w *world) { w.leak = -1 })
	w.endsAs(v1alpha1.Paused, "bypass")
}

func TestALoadTestAsTheOnlyCaller(t *testing.T) {
	for _, failing := range []float64{0.5, 0.15} {
		w := underLoadTest(t, loadTest{from: epoch, rate: 20, failing: failing, alone: true}, 0)
		if w.endsAs(v1alpha1.RolledBack, "no baseline to compare with"); w.clock.Since(epoch) > 3*time.Minute {
			t.Errorf("the rollback took %s", w.clock.Since(epoch))
		}
	}
	underLoadTest(t, loadTest{from: epoch, rate: 20, alone: true}, 0).endsAs(v1alpha1.Promoted, "")

	// A canary that had all the requests before it had any weight may owe them to a wrong route.
	w := underLoadTest(t, loadTest{from: epoch.Add(-time.Hour), rate: 20, alone: true}, 0)
	w.endsAs(v1alpha1.Paused, "send any load test through the route")
}
