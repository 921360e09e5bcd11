// Package preflight finds what would go wrong with a rollout, before traffic moves.
// The controller and `gavel check` both run it.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
)

// Routers returns the router that a spec names.
type Routers func(v1alpha1.Routing, routing.Target) (routing.Router, error)

// Checker checks Experiments against routing objects and metrics.
type Checker struct {
	Routers Routers
	Objects routing.Reader
	// Provider is nil when the metrics are not to be checked.
	Provider providers.Provider
}

// Report is what the checks found.
type Report struct {
	Findings []routing.Finding
	// Run has the versions, their backends and the timing. It is complete when no finding is an Error or a Wait.
	Run *v1alpha1.Run
	// Weight is the canary's in the route as it stands.
	Weight float64
	// RouteWaits says that a finding about the route or the pods holds the start.
	RouteWaits bool
}

// Check runs all checks. An error means that the cluster could not be read, and that nothing is known.
func (c Checker) Check(ctx context.Context, e *v1alpha1.Experiment, rules *spec.Rules, now time.Time) (Report, error) {
	report := Report{Run: spec.NewRun(e.Spec)}
	report.Run.DefaultMetrics = rules.Defaults()
	if err := c.checkRoute(ctx, e.Namespace, rules, &report); err != nil {
		refusal, ok := Refusal(err)
		if !ok {
			return Report{}, err
		}
		report.add(refusal)
	}
	_, report.RouteWaits = finding.First(report.Findings, finding.Wait)
	if c.Provider != nil && report.Run.Baseline.Version.Version != "" && report.Run.Canary.Version.Version != "" {
		c.checkMetrics(ctx, e.Namespace, rules, now, &report)
	}
	return report, nil
}

// Refusal returns the finding in a router's error, unless the error is a fault that may pass.
func Refusal(err error) (routing.Finding, bool) { return errors.AsType[routing.Finding](err) }

// AboutAbsence reports whether a finding may be cured by an object that is yet to be applied.
func AboutAbsence(f routing.Finding) bool {
	return strings.HasSuffix(f.Code, "Missing") || strings.HasSuffix(f.Code, "NotFound") || f.Code == "SameVersion"
}

// Router returns a run's router. It first fills in the versions that the spec leaves out.
// If they turn out to be the same, it returns the router along with its refusal.
func (c Checker) Router(ctx context.Context, namespace string, rules *spec.Rules, run *v1alpha1.Run) (routing.Router, error) {
	router, err := c.build(namespace, rules, run, routing.Pick{})
	baseline, canary := &run.Baseline.Version.Version, &run.Canary.Version.Version
	resolver, resolves := router.(routing.Resolver)
	if err != nil || !resolves || *baseline != "" && *canary != "" {
		return router, err
	}
	serving, latest, err := resolver.Versions(ctx, c.Objects)
	if err != nil {
		return nil, err
	}
	*baseline, *canary = cmp.Or(*baseline, serving), cmp.Or(*canary, latest)
	if router, err = c.build(namespace, rules, run, routing.Pick{}); err == nil && *baseline == *canary {
		return router, routing.Finding{
			Code: "SameVersion", Severity: finding.Error,
			Message: fmt.Sprintf("%s is both the baseline and the canary; deploy a new revision with no traffic first", *canary),
		}
	}
	return router, err
}

func (c Checker) build(namespace string, rules *spec.Rules, run *v1alpha1.Run, pick routing.Pick) (routing.Router, error) {
	target := spec.Target(namespace, run)
	target.Unlabelled, target.Pick = !rules.ReadsPodLabel, pick
	return c.Routers(run.Routing, target)
}

// Begun returns the router of a run that begins on the route as it stands, and so keeps to the routes that shift now.
func (c Checker) Begun(
	ctx context.Context, namespace string, rules *spec.Rules, run *v1alpha1.Run, pick routing.Pick,
) (routing.Router, error) {
	router, err := c.Router(ctx, namespace, rules, run)
	if err != nil {
		return nil, err
	}
	// A route that is refused may still be rolled back, so the refusal is left to Changes.
	state, _ := router.Read(ctx, c.Objects)
	run.Routes = state.Routes
	return c.build(namespace, rules, run, pick)
}

func (c Checker) checkRoute(ctx context.Context, namespace string, rules *spec.Rules, report *Report) error {
	router, err := c.Router(ctx, namespace, rules, report.Run)
	if err != nil {
		if router != nil {
			// A warning may say why the new version serves already. The refusal stands whatever else goes wrong.
			findings, _ := router.Check(ctx, c.Objects)
			report.add(slices.DeleteFunc(findings, func(f routing.Finding) bool { return f.Severity != finding.Warning })...)
		}
		return err
	}
	findings, err := router.Check(ctx, c.Objects)
	if err != nil {
		return err
	}
	report.add(findings...)
	state, err := router.Read(ctx, c.Objects)
	if err != nil {
		return err
	}
	unbegun := *report.Run // in a run that has begun, a refused step may become a withdrawal
	report.Weight, report.Run.Routes = state.Weight, state.Routes
	report.Run.Layout = v1alpha1.Layout(state.Layout)
	setBackend(&report.Run.Baseline, state.Baseline)
	setBackend(&report.Run.Canary, state.Canary)
	c.checkNamesakes(ctx, rules.Telemetry.Preset, report)
	if state.Connections && readsRequests(rules) {
		report.add(routing.Finding{
			Code: "ConnectionsOnly", Severity: finding.Error,
			Message: "the route carries TCP or TLS connections, for which Istio has no request metrics; set telemetry.preset to istio-tcp, or name metrics of the service's own",
		})
	}
	told := func(f routing.Finding) bool { return f.Code == "CanaryServing" || f.Code == "BaselineNotFound" }
	if state.Weight == 100 && !slices.ContainsFunc(findings, told) {
		// Starting would send everything back to a baseline that may be gone.
		report.add(routing.Finding{
			Code: "CanaryServing", Severity: finding.Error,
			Message: fmt.Sprintf("the route already sends all traffic to the canary, %s; give it back to the baseline, or swap the versions", report.Run.Canary.Version.Version),
		})
	}
	if err := c.checkFirstShare(ctx, router, namespace, rules, report); err != nil {
		return err
	}
	return c.checkSteps(ctx, namespace, rules, &unbegun, report)
}

// readsRequests reports whether a metric comes from what the callers' proxies see of HTTP requests.
// A server's own proxy may see requests inside the connections.
func readsRequests(rules *spec.Rules) bool {
	return rules.Telemetry.Preset == "istio" && rules.Telemetry.Reporter != "destination" && slices.ContainsFunc(rules.Metrics, func(m providers.Metric) bool {
		return (m.Kind == judge.ErrorRate || m.Kind == judge.Latency) && m.Events == "" && m.Histogram == ""
	})
}

// checkSteps works out every kind of step, so that no refusal comes in mid-rollout.
func (c Checker) checkSteps(ctx context.Context, namespace string, rules *spec.Rules, run *v1alpha1.Run, report *Report) error {
	weighted := false
	for i, step := range rules.Plan.Steps {
		pick := rules.Steps[i].Pick
		router, err := c.build(namespace, rules, run, pick)
		if err != nil {
			return err
		}
		unsupported := routing.Shapes(0).Supports("chosen", routing.Target{Pick: pick}, step.Traffic)
		if capable, ok := router.(routing.Capable); ok {
			unsupported = capable.Supports(step.Traffic)
		}
		if unsupported != nil {
			report.add(routing.Finding{Code: "StepUnsupported", Severity: finding.Error, Message: fmt.Sprintf("spec.steps[%d]: %v", i, unsupported)})
			continue
		}
		if weighted && pick.Affinity.Cookie == "" {
			continue // one plain weight stands for all
		}
		weighted = step.Weight > 0
		if _, err := router.Changes(ctx, c.Objects, step.Traffic); err != nil {
			return err
		}
	}
	return nil
}

func setBackend(to *v1alpha1.Backend, from routing.Backend) {
	to.Service, to.Namespace, to.Port, to.Cluster = from.Service, from.Namespace, from.Port, from.Cluster
}

func (c Checker) checkMetrics(ctx context.Context, namespace string, rules *spec.Rules, now time.Time, report *Report) {
	source, err := c.Provider.Open(rules.Query(namespace, report.Run))
	if err != nil {
		report.add(routing.Finding{Code: "InvalidSpec", Severity: finding.Error, Message: "spec." + err.Error()})
		return
	}
	survey, err := source.Survey(ctx, now)
	if err != nil {
		report.add(MetricsFault(err))
		return
	}
	report.add(survey.Findings...)
	interval, delay := rules.Timing(survey)
	report.Run.Interval, report.Run.Delay = metav1.Duration{Duration: interval}, metav1.Duration{Duration: delay}
	if scrape := survey.ScrapeInterval.Round(time.Second); scrape > interval {
		report.add(routing.Finding{
			Code: "ScrapeTooSlow", Severity: finding.Warning,
			Message: fmt.Sprintf("the series are scraped every %s, so at an interval of %s most looks lack one of the versions; leave out analysis.interval, or scrape more often", scrape, interval),
		})
	}
}

// MetricsFault names the cause of a provider's error.
func MetricsFault(err error) routing.Finding {
	fault := routing.Finding{Code: "MetricsUnavailable", Severity: finding.Wait, Message: err.Error()}
	switch {
	case errors.Is(err, providers.ErrAuthentication):
		fault.Code = "AuthenticationFailed"
	case errors.Is(err, providers.ErrBadQuery):
		fault.Code, fault.Severity = "QueryRefused", finding.Error
	}
	return fault
}

func (r *Report) add(findings ...routing.Finding) {
	for _, f := range findings {
		if !slices.Contains(r.Findings, f) {
			r.Findings = append(r.Findings, f)
		}
	}
}
