package judge_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
)

func TestSegmentsSurviveACheckpointExactly(t *testing.T) {
	batched := simulated.Accuracy
	batched.Every = 3
	signals := simulated.Segmented([]simulated.Signal{simulated.Errors, simulated.P99, batched, simulated.Tokens},
		smallRoute)
	c, service := configOf(signals...), routed(1, 230, signals...)
	service.Routes[2].Harm = 2
	steady, saved := ruleOf(t, newJudge(t, c)), checkpoint(t, newJudge(t, c))
	for i, weight := range []float64{0, 0, 10, 10, 10, 10, 10, 70, 70, 70, 70, 100, 100} {
		stage := map[float64]judge.Stage{0: {Mode: judge.Before}, 10: {Next: 70}, 70: lastPartial, 100: watching}[weight]
		j, err := judge.Restore(c, saved)
		if err != nil {
			t.Fatal(err)
		}
		o := service.Next(weight)
		if diff := cmp.Diff(steady(o, stage), ruleOf(t, j)(o, stage)); diff != "" {
			t.Fatalf("interval %d:\n%s", i, diff)
		}
		saved = checkpoint(t, j)
	}
	if _, err := judge.Restore(configOf(simulated.Segmented(signals)...), saved); err == nil {
		t.Error("the evidence was taken for that of other segments")
	}
}

func TestACheckpointWith200SegmentsStaysUnder64KiB(t *testing.T) {
	signals := simulated.Segmented(simulated.Usual)
	j, service := newJudge(t, configOf(signals...)), routed(1, judge.MaxSegments, signals...)
	for i := range service.Routes {
		service.Routes[i].Share, service.Routes[i].Worse = 0.01, 4 // so that no number stays 0
	}
	holdRouted(service, ruleOf(t, j), 30, lastPartial, 12)
	size := len(checkpoint(t, j))
	if t.Logf("%d bytes", size); size >= 64<<10 {
		t.Error("that is too large")
	}
}

func TestSamplesOfOneSegmentMayNotRepeat(t *testing.T) {
	twice := []judge.Sample{{Instance: "a", Segment: "y"}, {Instance: "a", Segment: "x"}, {Instance: "a", Segment: "y"}}
	o := judge.Observation{Metrics: map[string]judge.Samples{"errors": {Canary: twice}}}
	err := newJudge(t, configOf(simulated.Errors)).Observe(o, lastPartial)
	if err == nil || !strings.Contains(err.Error(), `instance "a", segment "y": appears twice`) {
		t.Error(err)
	}
}

// FuzzSegments gives each kind counts of any size that the judge accepts. They must leave finite figures and a
// checkpoint that can be read.
func FuzzSegments(f *testing.F) {
	for seed := range uint64(24) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		signals := simulated.Segmented(append(slices.Clone(simulated.Usual), simulated.Reward), smallRoute)
		c, service := configOf(signals...), routed(seed, 4, signals...)
		j, sizes := newJudge(t, c), []float64{0, 1e-300, 1e-7, 1, 3, 1e4, 1e15}
		odd := func(x *float64) {
			if service.Rand.Uint64N(2+seed%8) == 0 {
				*x = sizes[service.Rand.IntN(len(sizes))]
			}
		}
		for i := range 12 {
			o := service.Next([]float64{0, 1, 50, 100}[i/3])
			everySample(&o, func(s *judge.Sample) {
				for i := range s.Counts {
					odd(&s.Counts[i])
				}
				odd(&s.Events)
				odd(&s.Total)
				odd(&s.Sum)
				s.Events = math.Min(s.Events, s.Total)
			})
			stage := judge.Stage{Mode: []judge.Mode{judge.Before, judge.Compare, judge.Compare, judge.Watch}[i/3],
				Next: 100}
			_, err := json.Marshal(ruleOf(t, j)(o, stage))
			if err == nil {
				j, err = judge.Restore(c, checkpoint(t, j))
			}
			if err != nil {
				t.Fatalf("interval %d: %v", i, err)
			}
		}
	})
}
