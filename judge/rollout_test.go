package judge_test

import (
	"testing"

	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
)

// A simulated rollout holds each weight for 8 to 120 intervals: 2 to 30 minutes at 15 seconds.
const leastStep, longestStep, warmUp = 8, 120, 4

var plan = []float64{10, 30, 70, 100}

// rule is anything that can decide a rollout.
type rule func(judge.Observation, judge.Stage) judge.Verdict

func configOf(signals ...simulated.Signal) judge.Config {
	c := judge.Config{FalseRollbackRate: 0.01, FalsePromotionRate: 0.05, InstanceSpread: 0.02}
	for _, s := range signals {
		c.Metrics = append(c.Metrics, s.Metric)
	}
	return c
}

func newJudge(tb testing.TB, c judge.Config) *judge.Judge {
	tb.Helper()
	j, err := judge.New(c)
	if err != nil {
		tb.Fatal(err)
	}
	return j
}

func ruleOf(tb testing.TB, j *judge.Judge) rule {
	return func(o judge.Observation, s judge.Stage) judge.Verdict {
		tb.Helper()
		if err := j.Observe(o, s); err != nil {
			tb.Fatal(err)
		}
		return j.Verdict()
	}
}

func gavel(tb testing.TB, signals ...simulated.Signal) rule {
	tb.Helper()
	return ruleOf(tb, newJudge(tb, configOf(signals...)))
}

// ending is a rollout's last verdict. It is Pass only for a promotion, and Fail for any rollback.
type ending struct {
	judge.Verdict
	intervals, returns int
	weight             float64
}

// roll plays a rollout to its end.
func roll(s *simulated.Service, decide rule) (end ending) {
	for step, held := 0, 0; ; {
		stage := judge.Stage{Mode: judge.Watch, Next: 100, Fresh: held == 0, Warming: s.Interval < warmUp}
		if step+1 < len(plan) {
			stage.Mode, stage.Next = judge.Compare, plan[step+1]
		}
		end.Verdict, end.weight = decide(s.Next(plan[step]), stage), plan[step]
		end.intervals++
		held++
		switch {
		case end.Outcome == judge.Suspect && end.returns == 0:
			step, held, end.returns = step-1, 0, 1
		case end.Outcome == judge.Fail || end.Outcome == judge.Suspect:
			end.Outcome = judge.Fail
			return end
		case end.Outcome == judge.Pass && held >= leastStep:
			if step, held = step+1, 0; step == len(plan) {
				return end
			}
		case held == longestStep:
			return end
		}
	}
}

// hold plays up to n intervals of one step, and stops at a verdict of Fail or Suspect.
func hold(s *simulated.Service, decide rule, weight float64, stage judge.Stage, n int) (v judge.Verdict, intervals int) {
	for intervals < n && v.Outcome != judge.Fail && v.Outcome != judge.Suspect {
		v = decide(s.Next(weight), stage)
		intervals++
	}
	return v, intervals
}

// edited changes each observation before the rule sees it.
func edited(decide rule, edit func(*judge.Observation)) rule {
	return func(o judge.Observation, s judge.Stage) judge.Verdict {
		edit(&o)
		return decide(o, s)
	}
}

// editing changes the samples of one metric.
func editing(name string, edit func(*judge.Samples)) func(*judge.Observation) {
	return func(o *judge.Observation) {
		s := o.Metrics[name]
		edit(&s)
		o.Metrics[name] = s
	}
}
