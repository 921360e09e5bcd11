package driver_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// defaultErrors has the default tolerance, at which a crash is 5 points more errors.
const defaultErrors = "metrics: [{name: errors, type: ErrorRate, tolerance: {absolute: 0.25%}}]"

// scraped is a store that learns of requests only when it scrapes, and that can be glanced at.
type scraped struct {
	metrics
	// phase is how long after each interval's start it scrapes.
	phase time.Duration
}

func (w *world) scrapeAt(phase time.Duration) { w.driver.Provider = scraped{metrics{w}, phase} }

func (s scraped) Open(providers.Query) (providers.Source, error) { return s, nil }

func (s scraped) lastScrape(t time.Time) time.Time {
	return t.Add(-s.phase).Truncate(interval).Add(s.phase)
}

func (s scraped) Read(ctx context.Context, start, end time.Time) (map[string]judge.Samples, error) {
	return s.metrics.Read(ctx, s.lastScrape(start), s.lastScrape(end))
}

func (s scraped) Glance(ctx context.Context, start, end time.Time) (map[string]judge.Samples, error) {
	return s.Read(ctx, start, end)
}

// burst makes a share of the canary's requests fail for a time.
func (w *world) burst(from time.Time, lasting time.Duration, share float64) {
	before := w.canaryErrors
	w.canaryErrors = func(at time.Time, weight float64) float64 {
		if at.Before(from) || at.Sub(from) >= lasting {
			return before(at, weight)
		}
		return share
	}
}

// nextInterval is the start of one that lies wholly ahead.
func (w *world) nextInterval() time.Time { return w.clock.Now().Truncate(interval).Add(interval) }

func TestACrashLosesItsTrafficWithinTwoScrapes(t *testing.T) {
	var slowest time.Duration
	for phase := time.Duration(0); phase < interval; phase += 2 * time.Second {
		for after := time.Duration(0); after < interval; after += time.Second {
			w := newWorld(t, defaultErrors, "analysis: {minStepDuration: 10m}")
			w.scrapeAt(phase)
			w.untilWeight(10)
			w.run(time.Minute)
			crashed := w.nextInterval().Add(after)
			w.burst(crashed, time.Hour, 0.5)
			w.untilWeight(0)
			slowest = max(slowest, w.clock.Since(crashed))
			w.restart()
			w.untilReleased()
			if w.stored.Status.Phase != v1alpha1.RolledBack || w.stored.Status.Reason != "Harm" ||
				len(w.written()) > 4 {
				t.Errorf("scraped at %s, crashed at %s: %v, %s", phase, after, w.written(), w.stored.Status.Message)
			}
		}
	}
	t.Logf("the slowest took %s", slowest)
	if slowest > 2*interval+5*time.Second {
		t.Errorf("a crash kept its traffic for %s", slowest)
	}
}

func TestACanaryThatCrashesAtOnceGetsNoSecondTry(t *testing.T) {
	w := newWorld(t)
	w.scrapeAt(0)
	w.crash()
	w.untilReleased()
	w.expect(v1alpha1.RolledBack, []int{10, 0}, "Started Withdrawn RolledBack", "and it was no single burst")
}

func TestABurstGetsItsTrafficBack(t *testing.T) {
	w := newWorld(t, "analysis: {minStepDuration: 2m}")
	w.scrapeAt(0)
	w.untilWeight(30)
	w.burst(w.nextInterval(), interval, 0.5)
	w.untilWeight(0)
	w.restart()
	w.untilReleased()
	w.expect(v1alpha1.Promoted, []int{10, 30, 0, 30, 70, 100},
		"Started Advanced Withdrawn Resumed Advanced Advanced Promoted", "")
}

// In 3% of the intervals a share of the canary's requests fails, 2.5% on average and now and then far more.
// The baseline has none, so enough of them are real harm, which the judge finds without any glance.
func TestGlancesRollNoMoreBurstsBack(t *testing.T) {
	withdrawn := 0
	for seed := range uint64(100) {
		play := func(store func(*world)) *world {
			w := newWorld(t, defaultErrors, "analysis: {minStepDuration: 2m}")
			store(w)
			random, first := rand.New(rand.NewPCG(seed, 1)), w.nextInterval()
			for i := range 50 {
				if random.Float64() < 0.03 {
					w.burst(first.Add(time.Duration(i)*interval), interval, 0.025*random.ExpFloat64())
				}
			}
			w.untilReleased()
			return w
		}
		w := play(func(w *world) { w.scrapeAt(0) })
		if w.stored.Status.Phase != v1alpha1.Promoted &&
			play(func(*world) {}).stored.Status.Phase == v1alpha1.Promoted {
			t.Errorf("seed %d: %s", seed, w.stored.Status.Message)
		}
		if strings.Contains(w.timeline(), "Withdrawn") {
			withdrawn++
		}
	}
	if t.Logf("%d lost their traffic for a while", withdrawn); withdrawn == 0 {
		t.Error("no burst was large enough to test anything")
	}
}

func TestNoGlanceTakesTrafficThatAFailureWouldKeep(t *testing.T) {
	w := newWorld(t, "analysis: {onFailure: Pause}")
	w.scrapeAt(0)
	w.crash()
	w.run(5 * time.Minute)
	w.expect(v1alpha1.Paused, []int{10}, "Started Harmed", "instead of rolling back")
}
