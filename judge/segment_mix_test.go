package judge_test

import (
	"math"
	"testing"

	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
)

// One route is far worse on both versions, and the canary gets more or less than its share of it.
// The other routes make up for that, so the split as a whole shows nothing.
func TestTheTotalComparesLikeWithLike(t *testing.T) {
	for _, signal := range []simulated.Signal{simulated.Errors, simulated.P50, simulated.Accuracy} {
		for _, c := range []struct {
			lean, harm    float64
			split, pooled judge.Outcome
		}{{0.6, 0, judge.Pass, judge.Fail}, {-1.5, 2.5, judge.Fail, judge.Pass}} {
			for want, decide := range map[judge.Outcome]rule{c.split: segmented(t, signal),
				c.pooled: gavel(t, signal)} {
				service := routed(1, 4, signal)
				service.Harm = simulated.Steadily(c.harm)
				bad := &service.Routes[1]
				const weight = 0.3
				odds := weight / (1 - weight) * math.Exp(c.lean)
				rest := (weight - bad.Share*odds/(1+odds)) / (1 - bad.Share)
				for i := range service.Routes {
					service.Routes[i].Lean = math.Log(rest / (1 - rest) * (1 - weight) / weight)
				}
				if bad.Lean = c.lean; signal.Metric.Kind == judge.Latency {
					bad.Slower = 1.5
				} else {
					bad.Worse = 15
				}
				if v := holdRouted(service, decide, 30, lastPartial, 30); v.Outcome != want {
					t.Errorf("%s, %+v: got %s, want %s: %s", signal.Name, c, v.Outcome, want, v.Reason)
				}
			}
		}
	}
}

func TestTheWatchAllowsForAChangeOfMix(t *testing.T) {
	for _, c := range []struct {
		share, harm   float64
		split, pooled judge.Outcome
	}{{0.9, 0, judge.Pass, judge.Suspect}, {0.02, 5, judge.Suspect, judge.Pass}} {
		for want, decide := range map[judge.Outcome]rule{c.split: segmented(t, simulated.Errors),
			c.pooled: gavel(t, simulated.Errors)} {
			service := routed(1, 2, simulated.Errors)
			service.Tides, service.Routes[0].Share, service.Routes[0].Worse, service.Routes[1].Share = 0, 0.3, 20, 0.7
			holdRouted(service, decide, 70, lastPartial, 30)
			service.Harm, service.Routes[0].Share, service.Routes[1].Share = simulated.Steadily(c.harm), c.share,
				1-c.share
			if v := holdRouted(service, decide, 100, watching, 12); v.Outcome != want {
				t.Errorf("%+v: got %s, want %s: %s", c, v.Outcome, want, v.Reason)
			}
		}
	}
}

func TestFailuresThatLoseTheirRouteAreNoChangeOfMix(t *testing.T) {
	for _, name := range []string{"", "unknown"} {
		decide := edited(segmented(t, simulated.Errors), editing("errors", func(s *judge.Samples) {
			s.Baseline = append(s.Baseline, judge.Sample{Instance: "pod-0", Segment: name, Events: 20, Total: 20})
			s.Canary = append(s.Canary, judge.Sample{Segment: name, Events: 200, Total: 200})
		}))
		if v := holdRouted(routed(1, 4, simulated.Errors), decide, 30, lastPartial, 8); v.Outcome != judge.Fail {
			t.Errorf("%q: %s: %s", name, v.Outcome, v.Reason)
		}
	}
}
