package rollout_test

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
)

// mostPods is more than a transcript gives either version.
const mostPods = 64

// latencyFigures are left out of transcripts, since they come from random draws.
var latencyFigures = regexp.MustCompile(`\w+ latency is .*(canary requests|load|other nodes|equally busy)`)

// timed simulates the latency of each pod, for an experiment that judges it.
type timed struct {
	*simulated.Service
	baseline, canary []simulated.Pod
	// lumped leaves the canary's pods unnamed, as a proxy does.
	lumped bool
	// past keeps each interval, since a restart reads some again.
	past map[int64]map[string]judge.Samples
}

func newTimed(seed uint64) *timed {
	s := simulated.NewService(seed, 0, simulated.P50).WithPods(mostPods, mostPods)
	return &timed{Service: s, baseline: s.Baseline, canary: s.Canary, past: map[int64]map[string]judge.Samples{}}
}

// setLatency reports whether a fact is about latency.
func (w *world) setLatency(name, value string) bool {
	percent := func() float64 { return float64(number(w.t, value)) / 100 }
	switch name {
	case "seed":
		w.timed = newTimed(uint64(number(w.t, value)))
	case "busy": // the workers of a pod, and their use when the baseline has all the traffic
		workers, use, _ := strings.Cut(value, "x")
		value = use
		w.timed.Slowdown = simulated.Queue(float64(number(w.t, workers)), 1/percent()/float64(w.pods.Baseline))
	case "slowNode": // has the first pod of each version
		w.timed.baseline[0].Lasting += math.Log1p(percent())
		w.timed.canary[0].Lasting += math.Log1p(percent())
	case "slower":
		w.timed.Harm = simulated.Steadily(percent() / simulated.P50.Metric.Tolerance.Relative)
	case "slowerWhenBusy": // at the load that the baseline had with all the traffic, and hardly at half of that
		harm := percent() / simulated.P50.Metric.Tolerance.Relative
		w.timed.Harm = func(_ int, weight float64) float64 {
			return harm * math.Pow(weight/100*float64(len(w.timed.Baseline))/float64(max(1, len(w.timed.Canary))), 4)
		}
	case "lumped":
		w.timed.lumped, _ = strconv.ParseBool(value)
	default:
		return false
	}
	return true
}

// latencyIn draws an interval with the weight and the pods that its middle had.
func (w *world) latencyIn(span rollout.NeedInterval) map[string]judge.Samples {
	t, then := w.timed, w.serviceAt(span.Start.Add(interval/2))
	if t.past[span.Start.Unix()] == nil {
		t.Baseline, t.Canary = t.baseline[:w.pods.Baseline], t.canary[:then.pods]
		metrics := t.Next(then.weight).Metrics
		if canary := metrics[simulated.P50.Metric.Name].Canary; t.lumped {
			for i := range canary {
				canary[i].Instance = ""
			}
		}
		t.past[span.Start.Unix()] = metrics
	}
	return t.past[span.Start.Unix()]
}
