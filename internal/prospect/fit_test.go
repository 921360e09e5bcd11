package prospect_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/prospect"
	"github.com/gavel-judge/gavel/internal/testserver/servicetest"
	"github.com/gavel-judge/gavel/judge"
)

func TestAFitChangesNoMoreThanTheTrafficNeeds(t *testing.T) {
	e, rules, err := manifest.Experiment("../../examples/least.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		rate                   float64
		steps, widens, decides bool
		says                   string
	}{
		{400, false, false, true, "With the defaults"},
		{1, true, true, true, "The default is {absolute: 0.25%}."},
		{0.01, false, false, false, "a release will wait for a person"},
	} {
		service := servicetest.New("shop", time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC), c.rate, 1)
		var past prospect.Past
		// Long intervals keep the simulations short.
		past.Interval, past.Delay = time.Minute, servicetest.Interval
		service.Rate *= float64(past.Interval / servicetest.Interval)
		for range 60 {
			past.History = append(past.History, judge.Observation{Metrics: service.Next(0)})
		}
		fit, err := prospect.Prospect{Experiment: e, Rules: rules}.Fit(t.Context(), past)
		reasons := strings.Join(fit.Reasons, "\n")
		if err != nil || fit.Decides != c.decides || (fit.Steps != nil) != c.steps ||
			(fit.Metrics != nil) != c.widens ||
			!strings.Contains(reasons, c.says) {
			t.Errorf("at %v requests a second: got %+v, %v", c.rate, fit, err)
		}
		if offered := strings.Contains(reasons, "analysis.budget: 30m"); offered != c.widens {
			t.Errorf("at %v requests a second a budget is offered: %v", c.rate, offered)
		}
		fitted := e.Spec
		fitted.Steps, fitted.Metrics = fit.Steps, fit.Metrics
		if got, err := spec.Compile(fitted); err != nil || len(got.Judge.Metrics) != len(rules.Judge.Metrics) {
			t.Errorf("at %v requests a second the fit does not replace the defaults: %v", c.rate, err)
		}
		t.Log(reasons)
	}
}
