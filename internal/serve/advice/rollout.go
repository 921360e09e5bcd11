package advice

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/replay/history"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// Higher values notice a new rollout later, and split one less often where its requests only paused.
const (
	// longSilence is the number of intervals without a request to the canary that ends a rollout.
	longSilence = 20
	// A short silence ends one too if the canary comes back with other pods, and chance cannot explain it.
	shortSilence, silentRequests = 3, 200
	// A rollout is current if the canary has had requests in one of the last few intervals.
	liveIntervals = 2
	// So many failures of no version, and such a share of the requests, may be those of a dead canary.
	minStrays, strayShare = 5, 0.01
	// The judge gets as much of the time before the rollout as the controller gives it.
	// The last few intervals of that show the requests that the first step divides.
	historyIntervals, latestIntervals = rollout.HistoryIntervals, rollout.ReferenceIntervals
)

// deploymentPod is a ReplicaSet's name and a random suffix, in the alphabet that Kubernetes uses for both.
var deploymentPod = regexp.MustCompile(`^(.+-[bcdfghjklmnpqrstvwxz2456789]{5,10})-[bcdfghjklmnpqrstvwxz2456789]{5}$`)

// readBack reads intervals, going back from the end until the canary has long been silent, and on through the history
// of any rollout that it has found. They are returned oldest first.
func (q Question) readBack(ctx context.Context, source providers.Source, earliest, end time.Time, length time.Duration) ([]interval, error) {
	var past []interval
	for silence, enough := 0, longSilence; silence < enough && end.After(earliest); {
		span := history.Span{From: end.Add(-min(longSilence*length, end.Sub(earliest))), To: end, Interval: length}
		var chunk []interval
		for o, err := range history.Read(ctx, source, span) {
			if err != nil {
				return nil, err
			}
			chunk = append(chunk, interval{o, q.trafficOf(o)})
		}
		for i := len(chunk) - 1; i >= 0 && silence < enough; i-- {
			switch o := chunk[i]; {
			case o.canary == 0:
				past, silence = append(past, o), silence+1
			case silence < longSilence:
				past, silence, enough = append(past, o), 0, historyIntervals
			default:
				enough = 0 // these are an earlier rollout's requests
			}
		}
		end = span.From
	}
	slices.Reverse(past)
	return past, nil
}

// interval is an observation, with what it shows of the rollout's course.
type interval struct {
	judge.Observation
	traffic
}

// traffic is an interval's requests, by the metric that sees the most. A gauge sees none.
type traffic struct {
	baseline, canary float64
	pods             []string
}

func (q Question) trafficOf(o judge.Observation) (busiest traffic) {
	strays := 0.0
	for _, m := range q.Rules.Judge.Metrics {
		if m.Kind == judge.Gauge {
			continue
		}
		samples := o.Metrics[m.Name]
		strays = max(strays, samples.Unattributed)
		t := traffic{baseline: m.Kind.Size(samples.Baseline...), canary: m.Kind.Size(samples.Canary...)}
		for _, s := range samples.Canary {
			if s.Instance != "" && m.Kind.Size(s) > 0 {
				t.pods = append(t.pods, s.Instance)
			}
		}
		if t.baseline+t.canary > busiest.baseline+busiest.canary {
			busiest = t
		}
	}
	if q.DeadIsNameless && busiest.canary == 0 && strays >= max(minStrays, strayShare*busiest.baseline) {
		busiest.canary = strays
	}
	return busiest
}

// currentRollout finds where the canary's present pods began to serve. Flagger's canary has the same labels
// in every rollout, and Argo's has when it is retried, so an earlier rollout can only be told by its pods.
// The search goes forward, so that later data never moves a start back.
func currentRollout(past []interval) (reference, rollout []interval) {
	start, silence, unshared := -1, 0, 0.0
	replicaSet, pods := "", map[string]bool{}
	for i, t := range past {
		if t.canary == 0 {
			silence, unshared = silence+1, unshared+t.baseline
			continue
		}
		sets := replicaSetsOf(t.pods)
		strangers := len(t.pods) > 0 && !slices.ContainsFunc(t.pods, func(pod string) bool { return pods[pod] })
		switch {
		case len(sets) > 1:
			start = -1 // one revision is replacing another, and the interval belongs to neither
		case start < 0, len(sets) == 1 && replicaSet != "" && sets[0] != replicaSet,
			strangers && silence >= shortSilence && unshared >= silentRequests:
			start, replicaSet = i, ""
			clear(pods)
		}
		if len(sets) == 1 {
			replicaSet = sets[0]
		}
		for _, pod := range t.pods {
			pods[pod] = true
		}
		silence, unshared = 0, 0
	}
	if start < 0 || silence >= liveIntervals {
		return nil, nil
	}
	return historyIn(past[:start]), past[start:]
}

// historyIn returns the last intervals without the canary, back to an earlier rollout, whose baseline may differ.
func historyIn(before []interval) (found []interval) {
	for age, i := 1, len(before)-1; i >= 0 && age <= historyIntervals; age, i = age+1, i-1 {
		if before[i].canary == 0 {
			found = append(found, before[i])
		} else if len(found) > 0 || age >= latestIntervals {
			break
		}
	}
	slices.Reverse(found)
	return found
}

func latest(reference []interval) []interval {
	return reference[max(0, len(reference)-latestIntervals):]
}

func replicaSetsOf(pods []string) (sets []string) {
	for _, pod := range pods {
		if match := deploymentPod.FindStringSubmatch(pod); match != nil && !slices.Contains(sets, match[1]) {
			sets = append(sets, match[1])
		}
	}
	return sets
}
