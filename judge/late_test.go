package judge_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
)

// lateJudge is restored from its checkpoint before each interval, which takes a minute.
type lateJudge struct {
	*testing.T
	config judge.Config
	judge  *judge.Judge
	now    time.Time
}

func newLateJudge(t *testing.T, lag time.Duration) *lateJudge {
	accuracy := simulated.Accuracy
	accuracy.Metric.Lag = lag
	return &lateJudge{T: t, config: configOf(accuracy), judge: newJudge(t, configOf(accuracy))}
}

// look shows so many intervals in which the canary gets a share of its labels right. NoLabels has none arrive.
func (l *lateJudge) look(intervals int, next, right float64) (v judge.Verdict) {
	for range intervals {
		checkpoint, err := l.judge.MarshalBinary()
		if err == nil {
			l.judge, err = judge.Restore(l.config, checkpoint)
		}
		if err != nil {
			l.Fatal(err)
		}
		o := judge.Observation{Start: l.now, End: l.now.Add(time.Minute), Weight: 10}
		if l.now = o.End; right != noLabels {
			o.Metrics = map[string]judge.Samples{l.config.Metrics[0].Name: {
				Baseline: []judge.Sample{{Events: 9000, Total: 10000}}, Canary: []judge.Sample{{Events: 5000 * right, Total: 5000}},
			}}
		}
		v = ruleOf(l, l.judge)(o, judge.Stage{Mode: judge.Compare, Next: next})
	}
	return v
}

const noLabels = -1

func TestALateLabelCountsOnlyForTheStepThatEarnedIt(t *testing.T) {
	l := newLateJudge(t, 10*time.Minute)
	for _, next := range []float64{30, 70} {
		if v := l.look(5, next, 0.1); v.Outcome != judge.Undecided || v.Obstacle != "" || v.Due != 6*time.Minute ||
			!strings.HasSuffix(v.Reason, "comes up to 10m late, so this step's is due in 6m") {
			t.Fatalf("while the labels may be an earlier step's: %+v", v)
		}
		if v := l.look(6, next, 0.9); v.Outcome != judge.Undecided || v.Due == 0 {
			t.Fatalf("at the end of the wait: %+v", v)
		}
		if v := l.look(10, next, 0.9); v.Outcome != judge.Pass || v.Due != 0 {
			t.Fatalf("after the wait: %+v", v)
		}
	}
	if v := l.look(10, 70, 0.1); v.Outcome != judge.Fail {
		t.Errorf("with this step's own bad labels: %+v", v)
	}
}

func TestABatchOfLateLabelsIsAwaitedForOneMoreLag(t *testing.T) {
	l := newLateJudge(t, 10*time.Minute)
	if v := l.look(20, 30, noLabels); v.Obstacle != "" || v.Due != time.Minute {
		t.Errorf("before the batch: %+v", v)
	}
	if v := l.look(1, 30, noLabels); v.Obstacle != judge.NoData || v.Due != 0 {
		t.Errorf("with no batch: %+v", v)
	}
}
