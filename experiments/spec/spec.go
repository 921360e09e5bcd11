// Package spec compiles an Experiment's spec into the rules that the judge, the plan, the router and the provider follow.
// It fills in the defaults, and refuses what makes no sense with the field's path and the cause.
package spec

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/schedule"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
)

// Rules is a compiled spec.
type Rules struct {
	rollout.Rules
	// Steps has one for each step of the plan.
	Steps     []Step
	Telemetry providers.Telemetry
	Metrics   []providers.Metric
	// ReadsPodLabel says that the metrics name a version by the same pod label as the route does.
	ReadsPodLabel bool

	interval, delay time.Duration
}

// Step is what the driver needs to take a step of the plan.
type Step struct {
	routing.Pick
	Gates v1alpha1.Gates
}

// Compile checks a spec and fills in its defaults. An error starts with the field's path, such as "spec.steps[1]: ".
func Compile(s v1alpha1.ExperimentSpec) (*Rules, error) {
	c := &compiler{}
	c.versions(s)
	preset := c.router(s.Routing)
	release := c.release(s)
	rules, err := c.compile(s, preset)
	if err == nil {
		rules.Release = release
	}
	return rules, err
}

// CompileUnrouted compiles what is judged in a rollout whose versions and route are another tool's.
// The preset stands in for a router's, and applies unless the spec names one.
func CompileUnrouted(s v1alpha1.RolloutSpec, preset string) (*Rules, error) {
	return new(compiler).compile(v1alpha1.ExperimentSpec{RolloutSpec: s}, preset)
}

func (c *compiler) compile(s v1alpha1.ExperimentSpec, preset string) (*Rules, error) {
	rules := &Rules{Telemetry: providers.Telemetry(s.Telemetry)}
	rules.Telemetry.Preset = cmp.Or(s.Telemetry.Preset, preset)
	c.plan(s.RolloutSpec, rules)
	c.metrics(s.RolloutSpec, rules)
	rules.ReadsPodLabel = readsPodLabel(s, rules)
	c.notifications(s.Notifications)
	if c.err != nil {
		return nil, c.err
	}
	var err error
	if rules.Calendar, err = schedule.NewCalendar(s.Promotion, s.Freezes); err != nil {
		return nil, err
	}
	if _, err := judge.New(rules.Judge); err != nil {
		return nil, fmt.Errorf("spec.metrics: %w", err)
	}
	rules.Fingerprint = Fingerprint(s)
	return rules, nil
}

// Timing returns the time between looks and how far behind the present to read, given what the store has shown.
func (r *Rules) Timing(survey providers.Survey) (interval, delay time.Duration) {
	const (
		// minInterval trades how soon a fault is seen against the load of queries.
		minInterval = 15 * time.Second
		// ingestion allows for a sample's way into the store. Less risks a partial interval, and more delays each verdict.
		ingestion = 5 * time.Second
	)
	// With no series to measure, a scrape is taken to be as frequent as a look.
	scrape := cmp.Or(survey.ScrapeInterval, r.interval, minInterval)
	return cmp.Or(r.interval, max(minInterval, scrape.Round(time.Second), survey.Interval)),
		cmp.Or(r.delay, max(scrape+ingestion, survey.Delay))
}

// Fingerprint covers the spec as it was written, so that a release with other defaults restarts no rollout.
// Step durations, policies, approvals, gates, calendars and notifications can be edited in mid-rollout.
func Fingerprint(s v1alpha1.ExperimentSpec) string {
	judged := v1alpha1.ExperimentSpec{Baseline: s.Baseline, Canary: s.Canary, RolloutSpec: v1alpha1.RolloutSpec{
		Service: s.Service, Routing: s.Routing, Telemetry: s.Telemetry, Metrics: s.Metrics, Segments: s.Segments,
		Analysis: v1alpha1.Analysis{
			Interval:           s.Analysis.Interval,
			Delay:              s.Analysis.Delay,
			FalseRollbackRate:  s.Analysis.FalseRollbackRate,
			FalsePromotionRate: s.Analysis.FalsePromotionRate,
			InstanceSpread:     s.Analysis.InstanceSpread,
		},
	}}
	judged.Routing.Settle = ""
	if defaultsOff(s.RolloutSpec) {
		judged.DefaultMetrics = s.DefaultMetrics
	}
	for _, step := range s.Steps {
		judged.Steps = append(judged.Steps, v1alpha1.Step{Weight: step.Weight, Mirror: step.Mirror, Match: step.Match, Affinity: step.Affinity})
	}
	data, _ := json.Marshal(judged) // it came from JSON
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// compiler keeps the first error, so that each rule can be one line.
type compiler struct{ err error }

func (c *compiler) check(path string, err error) {
	if err != nil && c.err == nil {
		c.err = fmt.Errorf("spec.%s: %w", path, err)
	}
}

func (c *compiler) refuseIf(wrong bool, path, cause string) {
	if wrong {
		c.check(path, errors.New(cause))
	}
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
