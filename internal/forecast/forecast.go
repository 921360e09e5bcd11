// Package forecast says what a service's own history means for a rollout. It deals the
// baseline's past requests to two versions, and lets the real judge and plan decide.
package forecast

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

const (
	// rollouts trades time for steadier figures. Chosen; it leaves six beyond the slow figure.
	rollouts = 60
	// slowShare is the share of rollouts that the slow figures and the fitted tolerances cover.
	slowShare = 0.9
	// horizonLooks bounds the wait at one step, unless the step itself may take longer. Chosen: 4 h at 15 s.
	horizonLooks = 960
	// minLooks is the shortest history, and the time in which a quiet instance should show. Chosen: 2 min at 15 s.
	minLooks = 8
)

// ErrNoHistory says that there is too little to forecast from.
var ErrNoHistory = errors.New("the baseline has no history")

// Input is a rollout's rules and its service's past.
type Input struct {
	Judge           judge.Config
	Plan            steps.Plan
	Interval, Delay time.Duration
	// History is adjoining intervals, oldest first. Only the baseline's samples are used.
	History []judge.Observation
	// CanaryInstances defaults to the baseline's number.
	CanaryInstances int
	// Within is the time to fit tolerances to. The default is 30 minutes, or twice the plan's least.
	Within time.Duration
}

// Duration is a time in a forecast. Its JSON form is a number of seconds, or null for Never.
type Duration time.Duration

// Never is beyond the time that was simulated.
const Never = Duration(math.MaxInt64)

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) {
	if d == Never {
		return []byte("null"), nil
	}
	return fmt.Append(nil, time.Duration(d).Seconds()), nil
}

// Times are those within which half of the simulated rollouts, and nine in ten, were done.
type Times struct {
	Typical Duration `json:"typicalSeconds"`
	Slow    Duration `json:"slowSeconds"`
}

// Forecast is what an identical canary can expect.
type Forecast struct {
	History   Duration `json:"historySeconds"`
	Instances int      `json:"instances"`
	Rollouts  int      `json:"rollouts"`
	Steps     []Step   `json:"steps"`
	Total     Times    `json:"total"`
	// TooLittleTraffic says that most rollouts would pause for that reason, and OnBudget that most would be promoted
	// on wider bounds than the tolerances.
	TooLittleTraffic bool `json:"tooLittleTraffic,omitempty"`
	OnBudget         bool `json:"onBudget,omitempty"`
	// Slowest is the metric that is waited for longest. It is empty when none is.
	Slowest string   `json:"slowestMetric,omitempty"`
	Within  Duration `json:"withinSeconds"`
	Metrics []Metric `json:"metrics"`
	// AA is nil when the baseline has no two instances to compare.
	AA *Replays `json:"aa"`
	// Notes say what the figures leave out.
	Notes []string `json:"notes,omitempty"`

	simulation simulation
	past       *past
}

// Step is the forecast for one step.
type Step struct {
	Traffic string `json:"traffic"`
	Times
	// Horizon is how long the simulation waited, and Longest how long the plan does.
	Horizon Duration `json:"horizonSeconds"`
	Longest Duration `json:"maxDurationSeconds"`
	// Reached counts the rollouts that came to the step, and TimedOut those that needed more than Longest.
	Reached  int    `json:"reached"`
	TimedOut int    `json:"timedOut"`
	Slowest  string `json:"slowestMetric,omitempty"`
	// Stopped counts those of TimedOut that more time would not have helped, and Example is the sentence of one.
	Stopped int    `json:"stopped,omitempty"`
	Example string `json:"example,omitempty"`
}

// Metric is what one deciding metric's data can support.
type Metric struct {
	Name string     `json:"name"`
	Kind judge.Kind `json:"type"`
	// Rate is the baseline's samples a second. At zero the metric is left out of the forecast.
	Rate      float64   `json:"samplesPerSecond"`
	Tolerance Tolerance `json:"tolerance"`
	// Fit is about the tightest tolerance that fits the time, or nil if none does.
	Fit *Tolerance `json:"fit"`
}

// Tolerance is a judge.Tolerance with JSON names.
type Tolerance struct {
	Relative float64 `json:"relative,omitempty"`
	Absolute float64 `json:"absolute,omitempty"`
}

// Replays counts the outcomes of A/A replays, in which some of the baseline's instances play the canary.
type Replays struct {
	Total      int `json:"replays"`
	RolledBack int `json:"rolledBack"`
	Promoted   int `json:"promoted"`
	Undecided  int `json:"undecided"`
	// Example is the sentence of one of the rollbacks.
	Example string `json:"example,omitempty"`
}

// Decides reports whether an identical canary would, as a rule, get a verdict at every step in time.
func (f *Forecast) Decides() bool {
	return !slices.ContainsFunc(f.Metrics, func(m Metric) bool { return m.Rate == 0 }) &&
		!slices.ContainsFunc(f.Steps, Step.runsOut)
}

func (s Step) runsOut() bool { return 2*s.TimedOut >= s.Reached }

// New works out a forecast. The same input always gives the same one.
func New(ctx context.Context, in Input) (*Forecast, error) {
	f, err := timed(ctx, in, horizonLooks*in.Interval)
	if err == nil {
		err = f.FitTolerances(ctx)
	}
	if err == nil {
		f.AA, err = f.simulation.replayInstances(ctx, f.past)
	}
	return f, err
}

// Brief gives only the times, and waits at no step for longer than the plan does. That is a fraction of the work.
func Brief(ctx context.Context, in Input) (*Forecast, error) { return timed(ctx, in, 0) }

func timed(ctx context.Context, in Input, horizon time.Duration) (*Forecast, error) {
	p := newPast(in)
	if len(p.intervals) < minLooks {
		return nil, ErrNoHistory
	}
	s := simulation{config: in.Judge, plan: in.Plan, interval: in.Interval, delay: in.Delay}
	// A forecast asks when the evidence comes, whatever the policies would do without it.
	s.plan.OnInconclusive, s.plan.PauseOnFailure, s.config.Metrics = steps.Pause, false, p.metrics
	within, err := s.target(in.Within)
	if err != nil {
		return nil, err
	}
	history := time.Duration(len(p.intervals)) * in.Interval
	f := &Forecast{
		History: Duration(history), Instances: p.instances, Rollouts: rollouts, Within: Duration(within),
		simulation: s, past: p,
	}
	for _, m := range in.Judge.Metrics {
		if !m.Advisory {
			f.Metrics = append(f.Metrics, Metric{
				Name: m.Name, Kind: m.Kind, Rate: p.samples[m.Name] / history.Seconds(),
				Tolerance: Tolerance(m.Tolerance),
			})
		}
	}
	if err := f.time(ctx, s, p, horizon); err != nil {
		return nil, err
	}
	f.note(in, p)
	f.addLag(in.Judge.Metrics)
	return f, nil
}

// FitTolerances fills in each metric's Fit.
func (f *Forecast) FitTolerances(ctx context.Context) error {
	fits, err := f.simulation.fit(ctx, f.past, time.Duration(f.Within))
	for i, m := range f.Metrics {
		f.Metrics[i].Fit = fits[m.Name]
	}
	return err
}

func (f *Forecast) note(in Input, p *past) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
		}
	}
	for _, m := range f.Metrics {
		add(m.Rate == 0, "%s has no history, so these figures leave it out. A rollout would hold until it has data.", m.Name)
	}
	add(f.Total.Typical != Never && f.Total.Typical > f.History,
		"The rollout is longer than the history, which was used more than once. Traffic may differ at other hours.")
	add(f.OnBudget, "The budget would run out, so Gavel would promote on wider bounds than the tolerances.")
	add(p.shared,
		"The canary already had traffic in this time. Only the baseline's is counted, so the rollout may be quicker.")
	add(slices.ContainsFunc(in.Plan.Steps, func(s steps.Step) bool { return s.Matched }),
		"The matched requests are taken to be %g%% of all.", 100*matchedShare)
}
