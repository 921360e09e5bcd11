package serve_test

import (
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
)

func TestAStaleWeightOfZeroPassesNothing(t *testing.T) {
	f := newFlagger(t, false)
	f.expect(increase, true, "first step")
	f.Canary.ErrorRate = 0.5
	// Flagger asks again before the canary's first requests, or its own gauge, have been scraped.
	f.run(0, 30*time.Second)
	f.expect(increase, false, "may be stale")
	for range 2 {
		f.run(10, 90*time.Second)
		f.expect(increase, false, "Fail: ")
		f.expect(rollback, true, "errors")
	}
}

func TestAStaleWeightDoesNotPassTheNextStepOnThisOnesEvidence(t *testing.T) {
	f := newFlagger(t, false)
	f.shift(10, 3*time.Minute)
	f.expect(increase, true, "at 10%")
	f.run(30, 30*time.Second)
	f.expect(increase, false, "may be stale")
	f.run(30, 4*time.Minute)
	f.expect(increase, false, "weight is unknown")
}

func TestAWeightThatIsStuckAtZeroPassesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		errorRate float64
		want      string
	}{"good": {0.002, "may be stale"}, "bad": {0.5, "Fail: "}} {
		t.Run(name, func(t *testing.T) {
			f := newFlagger(t, false)
			f.Canary.ErrorRate = c.errorRate
			f.export(0, 3*time.Minute)
			f.run(10, 3*time.Minute)
			f.expect(increase, false, c.want)
		})
	}
}

func TestAPassWaitsForTheNextScrapeOfTheWeight(t *testing.T) {
	for name, c := range map[string]struct {
		scraped float64
		yes     bool
		want    string
	}{"same": {0, true, "first step"}, "moved": {10, false, "has gone from 0% to 10%"}} {
		t.Run(name, func(t *testing.T) {
			f := newFlagger(t, false)
			f.run(0, 15*time.Second)
			const untilScrape = 9 * time.Second
			f.meanwhile = func() {
				if f.waited != untilScrape {
					return
				}
				sample := prometheustest.Point{Time: worldClock{world: f.world}.Now(), Value: c.scraped}
				series := prometheustest.Series{
					Name: "flagger_canary_weight", Labels: f.gaugeLabels(), Points: []prometheustest.Point{sample},
				}
				if err := store.Load(t.Context(), series); err != nil {
					t.Error(err)
				}
			}
			if f.expect(increase, c.yes, c.want); f.waited < untilScrape {
				t.Errorf("the answer came after %s", f.waited)
			}
			if c.yes {
				// Flagger's next round may follow at once.
				f.Now, f.meanwhile = f.Now.Add(f.waited+time.Second), nil
				f.expect(increase, false, "may be stale")
			}
		})
	}
}

func TestRequestsAtWeightZeroNeitherHoldTheStartNorCountAsAStep(t *testing.T) {
	f := newFlagger(t, false)
	f.Direct = 25
	f.shift(0, 4*time.Minute)
	f.expect(increase, true, "first step")
	f.shift(10, time.Minute)
	f.expect(increase, false, "Undecided")
	f.shift(10, 3*time.Minute)
	f.expect(increase, true, "at 10%")
}
