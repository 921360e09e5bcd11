package advice

import (
	"context"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/testserver/servicetest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// stored is a source of intervals that begin at the epoch.
type stored struct {
	providers.Source
	intervals []interval
}

func (s stored) Read(_ context.Context, start, _ time.Time) (map[string]judge.Samples, error) {
	return s.intervals[start.Sub(time.Unix(0, 0))/servicetest.Interval].Metrics, nil
}

func TestTheJudgeGetsTheControllersHistoryBackToAnEarlierRollout(t *testing.T) {
	_, rules, err := manifest.Experiment("../../../examples/least.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	const earlier, current = 5, 7
	q := Question{Rules: rules}
	for _, gap := range []int{longSilence, 30, rollout.HistoryIntervals, 100} {
		service := servicetest.New("shop", time.Unix(0, 0), 200, 1)
		var source stored
		for i := range earlier + gap + current {
			if i < earlier || i >= earlier+gap {
				source.intervals = append(source.intervals, serveOne(q, service, 10))
			} else {
				source.intervals = append(source.intervals, serveOne(q, service, 0))
			}
		}
		past, err := q.readBack(t.Context(), source, time.Unix(0, 0), service.Now, servicetest.Interval)
		history, found := currentRollout(past)
		if want := min(gap, rollout.HistoryIntervals); err != nil || len(history) != want || len(found) != current {
			t.Errorf("after a gap of %d: %d intervals of history and %d of the rollout, want %d and %d; %v",
				gap, len(history), len(found), want, current, err)
		}
	}
}
