package calibration

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// labelDelays says how long after its prediction a right answer is confirmed, and a wrong one reported.
type labelDelays struct{ right, wrong time.Duration }

// before puts the delays between a service's predictions and a rule. The baseline has been predicting for long.
func (d labelDelays) before(by rule) rule {
	return func(rules *spec.Rules, s simulated.Signal) decider {
		decide, name, past := by(rules, s), s.Metric.Name, simulated.NewService(0, 0, s)
		past.Tides = 0
		var earned []judge.Samples
		for range max(d.right, d.wrong) / scrapeInterval {
			earned = append(earned, past.Next(0).Metrics[name])
		}
		return func(o judge.Observation) (steps.State, judge.Verdict, error) {
			earned = append(earned, o.Metrics[name])
			ago := func(delay time.Duration) judge.Samples { return earned[len(earned)-1-int(delay/scrapeInterval)] }
			right, wrong := ago(d.right), ago(d.wrong)
			o.Metrics[name] = judge.Samples{
				Baseline: arriving(right.Baseline, wrong.Baseline), Canary: arriving(right.Canary, wrong.Canary),
			}
			return decide(o)
		}
	}
}

// arriving adds the right answers of one interval to the wrong ones of another.
func arriving(right, wrong []judge.Sample) (samples []judge.Sample) {
	hits, all := map[string]float64{}, map[string]float64{}
	for _, s := range right {
		hits[s.Instance], all[s.Instance] = s.Events, s.Events
	}
	for _, s := range wrong {
		all[s.Instance] += s.Total - s.Events
	}
	for _, instance := range slices.Sorted(maps.Keys(all)) {
		samples = append(samples, judge.Sample{Instance: instance, Events: hits[instance], Total: all[instance]})
	}
	return samples
}

// TestThePromisesHoldWithLateLabels measures with labels that come later than a step may last.
func TestThePromisesHoldWithLateLabels(t *testing.T) {
	const short, long = 3 * time.Minute, 40 * time.Minute
	cases := map[string]labelDelays{"mistakes are reported late": {wrong: short}}
	if *rollouts > 0 {
		cases = map[string]labelDelays{
			"all are late": {long, long}, "mistakes are reported at once": {right: long}, "mistakes are reported late": {wrong: long},
		}
	}
	for name, delays := range cases {
		t.Run(name, func(t *testing.T) {
			s := simulated.Accuracy
			s.Metric.Lag = max(delays.right, delays.wrong)
			rules, affordable := defaultRules(t, s), affordableRules(t, s)
			for _, c := range []struct {
				trial
				rules  *spec.Rules
				rate   float64
				missed bool
			}{
				{equal, rules, 0.03, true}, {triple, rules, 0.01, true},
				{half, affordable, affordable.Judge.FalseRollbackRate, false},
				{atTolerance, rules, rules.Judge.FalsePromotionRate, false},
				{lateDouble, rules, rules.Judge.FalsePromotionRate, false},
			} {
				runs := runsFor(c.rate)
				if c.missed && *rollouts == 0 {
					runs = 60
				}
				count, median := c.run(t, c.rules, s, delays.before(gavel), runs)
				if c.missed {
					t.Logf("%s: in a median of %s", c.name, median)
					c.name, count = c.name+", missed", runs-count
				}
				checkAtMost(t, c.name, count, runs, c.rate)
			}
		})
	}
}

// The error rate counts the requests, which shows that the labels trail them.
func TestLateLabelsGiveNoWrongVerdictWithoutALag(t *testing.T) {
	const short, long = 3 * time.Minute, 40 * time.Minute
	runs := cmp.Or(*rollouts, 12)
	for name, delays := range map[string]labelDelays{
		"right answers 3m late": {right: short}, "right answers 40m late": {right: long},
		"mistakes 3m late": {wrong: short}, "mistakes 40m late": {wrong: long},
	} {
		t.Run(name, func(t *testing.T) {
			requests := simulated.Errors
			requests.Metric.Advisory = true
			c := condition{
				signals: []simulated.Signal{simulated.Accuracy, requests}, by: delays.before(gavel),
				prepare: func(s *simulated.Service) { s.Tides = 0 },
			}
			checkAtMost(t, half.name, c.endings(t, 0.5, runs)[rolledBack], runs, 0.01)
			checkAtMost(t, atTolerance.name, c.endings(t, 1, runs)[promoted], runs, 0.05)
		})
	}
}

func TestLabelsLaterThanAStepMayLastPromoteAGoodModel(t *testing.T) {
	const lag = 2 * time.Hour
	end := func(declared time.Duration, delays labelDelays) ending {
		s := simulated.Accuracy
		s.Metric.Lag = declared
		rules := defaultRules(t, s)
		rules.Plan.OnInconclusive = steps.Rollback
		return play(t, rules, simulated.NewService(1, 0, s), delays.before(gavel)(rules, s))
	}
	for _, delays := range []labelDelays{{lag, lag}, {right: lag}} {
		if got := end(lag, delays); got.phase != steps.Promoted || got.took < 4*lag || got.took > 4*lag+time.Hour {
			t.Errorf("%+v: got %+v, want a promotion after a wait at each of four steps", delays, got)
		}
		if got := end(0, delays); got.phase != steps.RolledBack {
			t.Errorf("%+v: with no lag set got %+v, so this case shows nothing", delays, got)
		}
	}
}

// The intervals whose labels are left out say nothing of how fast evidence comes.
func TestALongLagIsNotTakenForTooLittleTraffic(t *testing.T) {
	const lag = 2 * time.Hour
	s := simulated.Accuracy
	s.Metric.Lag = lag
	for seed := range uint64(5) {
		rules, service := defaultRules(t, s), simulated.NewService(seed, 0, s)
		service.Requests /= 8
		if got := play(t, rules, service, gavel(rules, s)); got.phase != steps.Promoted {
			t.Errorf("seed %d: got %+v", seed, got)
		}
	}
}

// An error rate counts requests, so its absence would otherwise pass for a silent canary or an ignored route.
func TestALateErrorRateIsNoSilentCanary(t *testing.T) {
	const lag = time.Hour
	s := simulated.Errors
	s.Metric.Lag = lag
	rules := defaultRules(t, s)
	decide := labelDelays{lag, lag}.before(gavel)(rules, s)
	if got := play(t, rules, simulated.NewService(1, 0, s), decide); got.phase != steps.Promoted || got.took > 5*lag {
		t.Errorf("got %+v", got)
	}
}
