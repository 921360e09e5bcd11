package prospect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/forecast"
	"github.com/gavel-judge/gavel/internal/formats/amount"
)

// quietSteps gather evidence about twice as fast as the usual ones: an even split shows the most, and the first
// step still keeps a bad version from three requests in four.
var quietSteps = []v1alpha1.Step{{Weight: 25}, {Weight: 50}, {Weight: 100}}

// Fit is what a spec needs beside its defaults for the service's traffic to decide a rollout.
type Fit struct {
	Steps   []v1alpha1.Step
	Metrics []v1alpha1.Metric
	// Decides says that an identical canary would then get a verdict at every step, as a rule.
	Decides bool
	// Reasons explain the fit in sentences.
	Reasons []string
}

// Fit tries the defaults, then larger steps, and only then wider tolerances, since those let a worse version pass.
// The prospect must have the default steps and metrics.
func (p Prospect) Fit(ctx context.Context, past Past) (fit Fit, err error) {
	say := func(format string, args ...any) { fit.Reasons = append(fit.Reasons, fmt.Sprintf(format, args...)) }
	f, err := p.forecastWith(ctx, past, fit)
	if errors.Is(err, forecast.ErrNoHistory) {
		say("The service has no history of requests, so nothing is fitted to its traffic.")
		return fit, nil
	} else if err != nil {
		return fit, err
	}
	say("The service has had %s requests a second in the last %s.", amount.Plain(f.Metrics[0].Rate, 2), f.History)
	remedy := "With the defaults"
	if !suffices(f, past) {
		say("That is too little for the default steps and tolerances to be decided in time.")
		fit.Steps, remedy = quietSteps, "With these larger steps, and the default tolerances"
		if f, err = p.forecastWith(ctx, past, fit); err != nil {
			return fit, err
		}
	}
	var offer []string
	if !suffices(f, past) {
		if offer, err = p.offerBudget(ctx, past, f.Within); err != nil {
			return fit, err
		}
		if err := f.FitTolerances(ctx); err != nil {
			return fit, err
		}
		var wider []string
		if fit.Metrics, wider = p.widened(f); len(wider) > 0 {
			fit.Reasons = append(fit.Reasons, wider...)
			say("A version that is worse by less than its tolerance may be promoted. " +
				"Decide whether your users can bear that.")
			remedy = "With these steps and tolerances"
			if f, err = p.forecastWith(ctx, past, fit); err != nil {
				return fit, err
			}
		}
	}
	if fit.Decides = suffices(f, past); !fit.Decides {
		fit.Steps, fit.Metrics, fit.Reasons = nil, nil, fit.Reasons[:2]
		say("No steps or tolerances were found that it can decide, so a release will wait for a person.")
		say("Send a load test through the route during releases, or run init again with a longer --within.")
	} else {
		say("%s, a simulated identical version is promoted in about %s.", remedy, f.Total.Typical)
	}
	fit.Reasons = append(fit.Reasons, offer...)
	return fit, nil
}

// offerBudget words the other way to a verdict, if it would give one. It promises less, so it is the user's choice.
func (p Prospect) offerBudget(ctx context.Context, past Past, within forecast.Duration) ([]string, error) {
	past.Judge, past.Plan = p.Rules.Judge, p.Rules.Plan
	var least time.Duration
	for _, step := range past.Plan.Steps {
		least += step.MinDuration
	}
	past.Plan.Budget = max(time.Duration(within), least)
	f, err := forecast.Brief(ctx, past.Input)
	if err != nil || !f.Decides() {
		return nil, err
	}
	return []string{
		fmt.Sprintf("Or keep the default steps and tolerances, and set template.spec.analysis.budget: %s.",
			amount.Duration(past.Plan.Budget)),
		"Gavel then rolls back on the same evidence of harm, and otherwise promotes on the bounds that it could prove.",
	}, nil
}

// suffices also holds a forecast to the time that the user has asked for.
func suffices(f *forecast.Forecast, past Past) bool {
	return f.Decides() && f.Total.Typical != forecast.Never && (past.Within == 0 || f.Total.Typical <= f.Within)
}

func (p Prospect) forecastWith(ctx context.Context, past Past, fit Fit) (*forecast.Forecast, error) {
	s := p.Experiment.Spec
	s.Steps, s.Metrics = fit.Steps, fit.Metrics
	rules, err := spec.Compile(s)
	if err != nil {
		return nil, err
	}
	past.Judge, past.Plan = rules.Judge, rules.Plan
	return forecast.Brief(ctx, past.Input)
}

// widened returns the metrics whose tolerances the traffic cannot prove, with ones that it can,
// and a sentence for each.
func (p Prospect) widened(f *forecast.Forecast) (metrics []v1alpha1.Metric, reasons []string) {
	for _, m := range spec.Metrics(p.Experiment.Spec.RolloutSpec) {
		i := slices.IndexFunc(f.Metrics, func(forecast forecast.Metric) bool { return forecast.Name == m.Name })
		if i < 0 || f.Metrics[i].Fit == nil {
			// A tail needs hundreds of requests whatever its tolerance. The median and the errors must still decide.
			if m.Advisory = i >= 0 && m.Quantile > 0.5 && f.Metrics[i].Rate > 0; m.Advisory {
				metrics = append(metrics, m)
				reasons = append(reasons,
					fmt.Sprintf("%s: %s has too few requests for any tolerance, so it is only reported.",
						m.Name, f.Within))
			}
			continue
		}
		usual, fitting, kind := f.Metrics[i].Tolerance, *f.Metrics[i].Fit, f.Metrics[i].Kind
		if fitting.Relative > usual.Relative || fitting.Absolute > usual.Absolute {
			relative, absolute := fitting.Fields(kind)
			m.Tolerance = v1alpha1.Tolerance{Relative: v1alpha1.Percent(relative), Absolute: v1alpha1.Amount(absolute)}
			metrics = append(metrics, m)
			reasons = append(reasons,
				fmt.Sprintf("%s: {%s} is the tightest tolerance that %s can prove. The default is {%s}.",
					m.Name, fitting.Text(kind), f.Within, usual.Text(kind)))
		}
	}
	return metrics, reasons
}
