package judge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
)

const smallRoute = "/api/v1/route-000"

// routed has 1,000 requests a second, 5% of them on smallRoute.
func routed(seed uint64, routes int, signals ...simulated.Signal) *simulated.Routed {
	service := simulated.NewService(seed, 0, signals...)
	service.Requests = 15_000
	return service.WithRoutes(routes, 0.05)
}

func segmented(tb testing.TB, signals ...simulated.Signal) rule {
	tb.Helper()
	return gavel(tb, simulated.Segmented(signals)...)
}

// through plays a routed service where roll and hold take a plain one.
func through(s *simulated.Routed, decide rule) (*simulated.Service, rule) {
	return simulated.NewService(0, 0), func(o judge.Observation, stage judge.Stage) judge.Verdict {
		return decide(s.Next(o.Weight), stage)
	}
}

func holdRouted(s *simulated.Routed, decide rule, weight float64, stage judge.Stage, n int) judge.Verdict {
	clock, decide := through(s, decide)
	v, _ := hold(clock, decide, weight, stage, n)
	return v
}

func everySample(o *judge.Observation, edit func(*judge.Sample)) {
	for _, s := range o.Metrics {
		for _, side := range [][]judge.Sample{s.Baseline, s.Canary} {
			for i := range side {
				edit(&side[i])
			}
		}
	}
}

func TestHarmInOneSmallSegmentIsFoundAndNamed(t *testing.T) {
	batched := simulated.Accuracy
	batched.Name, batched.Every = "accuracy, batches", 4
	unsummed := simulated.P50
	unsummed.Name = "p50, no sum"
	for _, c := range []struct {
		simulated.Signal
		want string
	}{
		{simulated.Errors, "the rate of errors is "},
		{simulated.Accuracy, "accuracy is "},
		{batched, "accuracy is "},
		{simulated.P50, "mean latency is "},
		{unsummed, "p50 latency is "},
		{simulated.Latency("one bucket", simulated.IstioBounds, 0.5, 0.1, 0.13, 0.06), "mean latency is "},
		{simulated.Latency("native", simulated.NativeBounds(-56, -8), 0.95, 0.15, 0.06, 0.5), "mean latency is "},
		{simulated.Stalls(), "of the requests lie far beyond p99 latency"},
		{simulated.Tokens, "tokens is "},
		{simulated.Reward, "reward is "},
	} {
		t.Run(c.Name, func(t *testing.T) {
			decide := segmented(t, c.Signal)
			if c.Name == unsummed.Name {
				decide = edited(decide, func(o *judge.Observation) {
					everySample(o,
						func(s *judge.Sample) { s.Sum = 0 })
				})
			}
			service := routed(1, 8, c.Signal)
			service.Routes[0].Harm, service.Routes[0].Slower = 7, 0
			v := holdRouted(service, decide, 30, lastPartial, 40)
			worst := v.Metrics[0].Segments[0]
			if v.Outcome != judge.Fail || worst.Name != smallRoute || worst.Outcome != judge.Fail ||
				worst.Tolerances < 2 ||
				!strings.HasPrefix(v.Reason, `in route "`+smallRoute+`", `) || !strings.Contains(v.Reason, c.want) {
				t.Errorf("%s: %s; worst %+v", v.Outcome, v.Reason, worst)
			}
		})
	}
}

func TestAFailureOfTheTotalNamesTheSegmentBehindIt(t *testing.T) {
	service := routed(1, 8, simulated.Errors)
	service.Routes[3].Harm = 300
	v := holdRouted(service, segmented(t, simulated.Errors), 30, lastPartial, 3)
	if v.Outcome != judge.Fail || !strings.Contains(v.Reason, `; most of it in route "/api/v1/route-003", the rate`) {
		t.Errorf("%s: %s", v.Outcome, v.Reason)
	}
}

func TestASegmentThatLooksHarmedHoldsAPassUntilItsRequestsStop(t *testing.T) {
	service, decide := routed(1, 8, simulated.Errors), segmented(t, simulated.Errors)
	holdRouted(service, decide, 30, lastPartial, 10)
	service.Routes[0].Share, service.Routes[0].Harm = 0.004, 100
	var v judge.Verdict
	for i := 0; i < 10 && !strings.Contains(v.Reason, smallRoute); i++ {
		v = holdRouted(service, decide, 30, lastPartial, 1)
	}
	if v.Outcome != judge.Undecided || !strings.Contains(v.Reason, "may be the start of trouble") {
		t.Fatalf("%s: %s", v.Outcome, v.Reason)
	}
	service.Routes = service.Routes[1:]
	if v = holdRouted(service, decide, 30, lastPartial, 25); v.Outcome != judge.Pass {
		t.Errorf("%s: %s", v.Outcome, v.Reason)
	}
}

func TestARequiredSegmentMustBeShownToBeSafe(t *testing.T) {
	for _, c := range []struct {
		required    string
		share, harm float64
		want        judge.Outcome
		reason      string
	}{
		{smallRoute, 0.3, 0, judge.Pass, ""},
		{smallRoute, 0.001, 0, judge.Undecided, `in the required route "` + smallRoute + `", the rate of errors`},
		{smallRoute, 0.1, 1.1, judge.Undecided, `in the required route "` + smallRoute + `", the rate of errors`},
		{"/misspelt", 0.3, 0, judge.Undecided,
			`in the required route "/misspelt", errors has no samples of either version`},
	} {
		service := routed(1, 8, simulated.Errors)
		service.Routes[0].Share, service.Routes[0].Harm = c.share, c.harm
		decide := gavel(t, simulated.Segmented([]simulated.Signal{simulated.Errors}, c.required)...)
		v := holdRouted(service, decide, 70, lastPartial, 20)
		listed := slices.ContainsFunc(v.Metrics[0].Segments, func(e judge.SegmentEvidence) bool {
			return e.Name == c.required && e.Outcome == c.want
		})
		if v.Outcome != c.want || !strings.Contains(v.Reason, c.reason) || !listed {
			t.Errorf("%+v: %s: %s; %+v", c, v.Outcome, v.Reason, v.Metrics[0].Segments)
		}
		if thin := c.share < 0.01; v.Required != (c.want != judge.Pass) || thin && !strings.Contains(v.Need.Metric, smallRoute) {
			t.Errorf("%+v: got Required %t and the need %+v", c, v.Required, v.Need)
		}
	}
}

func TestBeyondTheLimitTheBusiestSegmentsAreJudgedAndTheRestAsOne(t *testing.T) {
	for want, harm := range map[string]func([]simulated.Route){
		// The busy route comes last, when every place is taken.
		`in route "/zzz"`: func(routes []simulated.Route) {
			routes[599] = simulated.Route{Name: "/zzz", Share: 0.02,
				Harm: 15}
		},
		"in the requests outside the named segments": func(routes []simulated.Route) {
			for i := range routes[300:] {
				routes[300+i].Name, routes[300+i].Share, routes[300+i].Harm = strings.Repeat("/long", 50)+fmt.Sprint(i),
					5e-5, 30
			}
		},
		"; segments beyond the busiest 200 are judged as one": func([]simulated.Route) {},
	} {
		service := routed(1, 600, simulated.Errors)
		harm(service.Routes)
		if v := holdRouted(service, segmented(t, simulated.Errors), 30, lastPartial, 20); !strings.Contains(v.Reason,
			want) {
			t.Errorf("%s: %s, want %s", v.Outcome, v.Reason, want)
		}
	}
}

func TestASegmentsNameStaysText(t *testing.T) {
	service := routed(1, 8, simulated.Errors)
	service.Routes[0].Name, service.Routes[0].Harm = "a\"b\n\x1b[31m%s\xff`", 8
	v := holdRouted(service, segmented(t, simulated.Errors), 30, lastPartial, 30)
	if !strings.HasPrefix(v.Reason, `in route "a\"b\n\x1b[31m%s\xff\x60", `) {
		t.Error(v.Reason)
	}
}
