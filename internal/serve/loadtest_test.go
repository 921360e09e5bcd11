package serve_test

import (
	"strings"
	"testing"
	"time"
)

// loadTests are the rates of a service's own requests, and of a load test that calls the canary's Service.
var loadTests = map[string]struct{ routed, direct float64 }{"beside": {200, 400}, "alone": {0, 40}}

// fewErrors is well within the tolerance, which a canary without a baseline has to show by itself.
const fewErrors = 0.0002

func TestFlaggerWithALoadTest(t *testing.T) {
	for name, load := range loadTests {
		start := func(t *testing.T, errorRate float64) *flagger {
			f := newFlagger(t, false, func(f *flagger) {
				f.Rate, f.loadTest, f.Baseline.ErrorRate = load.routed, load.direct, fewErrors
			})
			f.Canary.ErrorRate = errorRate
			return f
		}
		t.Run(name+"-bad", func(t *testing.T) {
			if phase, weight, answer := start(t, 0.5).rollOut(4 * time.Minute); phase != "Failed" || weight != 10 {
				t.Errorf("got %s at %g%%: %s", phase, weight, answer.Message)
			}
		})
		t.Run(name+"-good", func(t *testing.T) {
			f := start(t, fewErrors)
			begun := f.Now
			if phase, weight, answer := f.rollOut(20 * time.Minute); phase != "Succeeded" || f.Now.Sub(begun) < 6*time.Minute {
				t.Errorf("got %s at %g%% after %s: %s", phase, weight, f.Now.Sub(begun), answer.Message)
			}
		})
	}
}

func TestArgoWithALoadTest(t *testing.T) {
	for name, load := range loadTests {
		start := func(t *testing.T, errorRate float64) *argo {
			a := newArgo(t, func(a *argo) { a.Rate, a.Baseline.ErrorRate = load.routed, fewErrors })
			a.Direct, a.Canary.ErrorRate = load.direct, errorRate
			return a
		}
		t.Run(name+"-bad", func(t *testing.T) {
			if phase, answer, _ := start(t, 0.5).analyse(0, 3*time.Minute); phase != "Failed" {
				t.Errorf("got %s, %q", phase, answer.Message)
			}
		})
		t.Run(name+"-good", func(t *testing.T) {
			a := start(t, fewErrors)
			for step := range len(a.steps) / 2 {
				if phase, answer, took := a.analyse(step, 12*time.Minute); phase != "Successful" || took < 2*time.Minute {
					t.Fatalf("step %d: %s after %s, %q", step, phase, took, answer.Message)
				}
			}
		})
	}
}

func TestARouteThatSendsTheCanaryTooMuchIsNoLoadTest(t *testing.T) {
	t.Run("flagger", func(t *testing.T) {
		f := newFlagger(t, false)
		f.export(10, 3*time.Minute)
		f.run(50, 3*time.Minute)
		f.expect(increase, false, "of the requests at a weight of 10%")
	})
	t.Run("argo", func(t *testing.T) {
		a := newArgo(t)
		a.run(100, 3*time.Minute)
		a.expect(0, "Inconclusive", "the baseline gets none")
	})
}

func TestABaselineThatIsNotScrapedIsNoIdleService(t *testing.T) {
	f := newFlagger(t, false, func(f *flagger) { f.Baseline.Pods, f.Baseline.ErrorRate = nil, fewErrors })
	phase, weight, answer := f.rollOut(8 * time.Minute)
	if phase != "Progressing" || weight > 30 || !strings.Contains(answer.Message, "the baseline") {
		t.Errorf("got %s at %g%%: %s", phase, weight, answer.Message)
	}
}
