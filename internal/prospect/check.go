package prospect

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/providers"
)

// Checked is what the checks have found, and what they have left out.
type Checked struct {
	Findings   []finding.Finding `json:"findings"`
	NotChecked []string          `json:"notChecked,omitempty"`
	// Policy is set if RolloutPolicies cover the rollout.
	Policy *v1alpha1.AppliedPolicy `json:"policy,omitempty"`
}

func (c *Checked) add(findings ...finding.Finding) {
	for _, f := range findings {
		if !slices.Contains(c.Findings, f) {
			c.Findings = append(c.Findings, f)
		}
	}
}

// Store is what the checks have of the metrics store.
type Store struct {
	// Provider may be nil. Validate then checks the queries' form.
	Provider providers.Provider
	Validate providers.Validator
}

// Check runs the controller's checks.
func (p Prospect) Check(ctx context.Context, store Store, now time.Time) (Checked, error) {
	c := Checked{Findings: []finding.Finding{}, Policy: p.Policy}
	c.add(p.Findings...)
	e, checker := p.Experiment, preflight.Checker{Routers: wire.Router, Objects: p.Objects, Provider: store.Provider}
	var report preflight.Report
	var err error
	switch {
	case !p.Alone:
		if report, err = checker.Check(ctx, e, p.Rules, now); err != nil {
			return c, err
		}
	case providers.GoesByBackend(p.Rules.Telemetry.Preset):
		report.Run, checker.Provider = spec.NewRun(e.Spec), nil
	default:
		report = checker.CheckBaseline(ctx, e.Namespace, p.Rules, spec.NewRun(e.Spec), now)
	}
	if p.Alone {
		c.NotChecked = append(c.NotChecked, "the canary and its route, as there is no candidate")
	} else if e.Spec.Release != nil {
		// Gavel starts them when a release begins.
		c.NotChecked = append(c.NotChecked, "the copy's pods")
		report.Findings = slices.DeleteFunc(report.Findings,
			func(f finding.Finding) bool { return f.Code == rollout.ReasonCanaryNotReady })
	}
	c.add(report.Findings...)
	baseline, canary := report.Run.Baseline.Version.Version, report.Run.Canary.Version.Version
	if checker.Provider == nil || baseline == "" || canary == "" && !p.Alone {
		c.NotChecked = append(c.NotChecked, "metrics")
	} else {
		p.checkTraffic(ctx, store.Provider, now, &c)
	}
	if checker.Provider == nil && (len(report.Run.Routes) > 0 || p.Alone) {
		if err := store.Validate(p.Rules.Query(e.Namespace, report.Run)); err != nil {
			c.add(finding.Finding{Code: "InvalidSpec", Severity: finding.Error, Message: "spec." + err.Error()})
		}
	}
	return c, nil
}

// NeedsRoute reports whether the baseline's series can be found only with the route's help.
func (p Prospect) NeedsRoute() bool {
	return p.Experiment.Spec.Baseline.Version == "" || providers.GoesByBackend(p.Rules.Telemetry.Preset)
}

// run names the series of the baseline, and of the canary if there is one yet.
func (p Prospect) run(ctx context.Context, now time.Time) (*v1alpha1.Run, error) {
	if !p.NeedsRoute() {
		return spec.NewRun(p.Experiment.Spec), nil
	}
	if p.Alone {
		return nil, fmt.Errorf("the preset %s goes by the route's backends, which Gavel reads for a pair of versions; "+
			"deploy a candidate first", p.Rules.Telemetry.Preset)
	}
	report, err := preflight.Checker{Routers: wire.Router, Objects: p.Objects}.Check(ctx, p.Experiment, p.Rules, now)
	if err != nil {
		return nil, err
	}
	run := report.Run
	for _, f := range report.Findings {
		unread := run.Baseline.Version.Version == "" || len(run.Routes) == 0
		if unread && f.Severity != finding.Warning && f.Code != "SameVersion" {
			return nil, f
		}
	}
	if run.Canary.Version.Version == run.Baseline.Version.Version {
		run.Canary = v1alpha1.Backend{} // the newest revision is the one that serves
	}
	return run, nil
}
