package forecast

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// time fills in how long the steps take when each may wait until a horizon, if that is longer than the plan allows.
func (f *Forecast) time(ctx context.Context, s simulation, p *past, horizon time.Duration) error {
	planned := s.plan.Steps
	s.plan.Steps = slices.Clone(planned)
	for i := range s.plan.Steps {
		s.plan.Steps[i].MaxDuration = max(planned[i].MaxDuration, horizon)
	}
	outcomes, err := s.identical(ctx, p, rollouts, math.MaxInt)
	if err != nil {
		return err
	}
	allWaits := make([]int, len(p.metrics))
	for i, step := range planned {
		forecast := Step{Traffic: step.String(), Horizon: Duration(s.plan.Steps[i].MaxDuration),
			Longest: Duration(step.MaxDuration)}
		waits := make([]int, len(p.metrics))
		var spent []Duration
		// A step's clock starts when its data does, which is later than the shift.
		limit := step.MaxDuration + s.delay + s.interval
		limit = max(limit, s.plan.Budget)
		if i == len(planned)-1 {
			limit += s.plan.Bake
		}
		for _, o := range outcomes {
			if o.spent[i] == 0 {
				continue
			}
			took := Duration(o.spent[i])
			if o.state.Step == i+1 && o.state.Phase != steps.Promoted {
				took = Never
				if o.state.Phase == steps.RolledBack || judge.Obstacle(o.state.Reason).Lasts() {
					forecast.Stopped, forecast.Example = forecast.Stopped+1, o.state.Message
				}
			}
			if spent = append(spent, took); took > Duration(limit) {
				forecast.TimedOut++
			}
			for k, n := range o.waits[i] {
				waits[k], allWaits[k] = waits[k]+n, allWaits[k]+n
			}
		}
		forecast.Reached, forecast.Times, forecast.Slowest = len(spent), timesOf(spent), slowest(p.metrics, waits, len(spent))
		f.Steps = append(f.Steps, forecast)
	}
	var totals []Duration
	thin, onBudget := 0, 0
	for _, o := range outcomes {
		totals = append(totals, o.total())
		// One that is promoted only with more time than the plan allows has lacked nothing but requests.
		if o.state.Reason == steps.TooLittleTraffic || o.state.Phase == steps.Promoted {
			thin++
		}
		if o.state.Bounds != "" {
			onBudget++
		}
	}
	f.TooLittleTraffic = 2*thin > len(outcomes) && slices.ContainsFunc(f.Steps, Step.runsOut)
	f.OnBudget = 2*onBudget > len(outcomes)
	f.Total, f.Slowest = timesOf(totals), slowest(p.metrics, allWaits, len(outcomes))
	return nil
}

func timesOf(durations []Duration) Times {
	if len(durations) == 0 {
		return Times{Never, Never}
	}
	return Times{Typical: quantile(durations, 0.5), Slow: quantile(durations, slowShare)}
}

// slowest names the metric that was waited for most, unless that was less than half a look a rollout.
func slowest(metrics []judge.Metric, waits []int, rollouts int) string {
	longest := slices.Max(waits)
	if longest == 0 || 2*longest < rollouts {
		return ""
	}
	return metrics[slices.Index(waits, longest)].Name
}

// addLag lengthens each step by its wait for the deciding metric that comes latest.
func (f *Forecast) addLag(metrics []judge.Metric) {
	var latest judge.Metric
	for _, m := range metrics {
		if !m.Advisory && m.Lag > latest.Lag {
			latest = m
		}
	}
	lag := Duration(latest.Lag)
	if lag == 0 {
		return
	}
	for i := range f.Steps {
		f.Steps[i].add(lag)
		f.Total.add(lag)
	}
	f.Notes = append(f.Notes, fmt.Sprintf("Each step's time includes a wait of %s for %s, which counts neither toward "+
		"its longest duration nor toward the time that tolerances are fitted to.", lag, latest.Name))
}

func (t *Times) add(wait Duration) {
	t.Typical, t.Slow = min(t.Typical, Never-wait)+wait, min(t.Slow, Never-wait)+wait
}
