package driver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/steps"
)

// The answers that come from the cluster.

// tracked keeps an answer for as long as none of the objects behind it has changed, so that a quiet look costs nothing.
type tracked[N comparable, A rollout.Answer] struct {
	need    N
	answer  A
	changed func() bool
}

// get calls find, unless the last answer still holds. find reports whether its answer may be kept.
func (k *tracked[N, A]) get(objects routing.Reader, need N, find func(routing.Reader) (A, bool)) A {
	if k.changed != nil && k.need == need && !k.changed() {
		return k.answer
	}
	var changed func() bool
	if tracker, tracks := objects.(routing.Tracker); tracks {
		objects, changed = tracker.Track()
	}
	answer, keep := find(objects)
	if *k = (tracked[N, A]{}); keep {
		*k = tracked[N, A]{need, answer, changed}
	}
	return answer
}

func causeOf(f finding.Finding) steps.Cause {
	return steps.Cause{Reason: f.Code, Clause: strings.TrimSuffix(f.Message, ".")}
}

func faultOf(err error) rollout.Fault {
	switch refusal, refused := preflight.Refusal(err); {
	case err == nil:
		return rollout.Fault{}
	case refused && refusal.Severity == finding.Wait:
		return rollout.Fault{Kind: rollout.Unready, Cause: causeOf(refusal)}
	case refused:
		return rollout.Fault{Kind: rollout.Refused, Cause: causeOf(refusal)}
	case apierrors.IsConflict(err):
		return rollout.Fault{Kind: rollout.Conflict, Cause: steps.Cause{Clause: err.Error()}}
	}
	return rollout.Fault{Kind: rollout.Unavailable, Cause: steps.Cause{Clause: err.Error()}}
}

func (t *tick) routerOf(target *v1alpha1.Run) (routing.Router, error) {
	return t.Routers(target.Routing, spec.Target(t.experiment.Namespace, target))
}

// changes works out the writes that give the canary a step's traffic.
func (t *tick) changes(ctx context.Context, objects routing.Reader, step int, want steps.Traffic) ([]routing.Change, error) {
	target := spec.Target(t.experiment.Namespace, t.target)
	// The outcome is written also when the spec has become invalid, or has lost the step.
	if t.rules != nil && step > 0 && step <= len(t.rules.Steps) {
		target.Pick = t.rules.Steps[step-1].Pick
	}
	router, err := t.Routers(t.target.Routing, target)
	if err != nil {
		return nil, err
	}
	return router.Changes(ctx, objects, want)
}

func (t *tick) route(ctx context.Context, need rollout.NeedRoute) rollout.Route {
	return t.knownRoute.get(t.Objects, need, func(objects routing.Reader) (rollout.Route, bool) {
		changes, changesErr := t.changes(ctx, objects, need.Step, need.Traffic)
		var state routing.State
		router, err := t.routerOf(t.target)
		if err == nil {
			state, err = router.Read(ctx, objects)
		}
		route := rollout.Route{
			Holds: changesErr == nil && len(changes) == 0, Fault: faultOf(changesErr), ReadFault: faultOf(err),
			Weight: state.Weight, Pending: state.Pending, Writer: state.Writer,
		}
		return route, route.Holds && err == nil
	})
}

// write changes the route, and reads back a weight that it has given.
func (t *tick) write(ctx context.Context, w rollout.Write) rollout.Written {
	changes, err := t.changesFor(ctx, w)
	if err == nil {
		err = routing.Apply(ctx, t.Objects, changes)
	}
	written := rollout.Written{Changed: err == nil && len(changes) > 0}
	if written.Changed && w.Traffic.Weight > 0 && w.Only == "" {
		changes, err = t.changesFor(ctx, w)
		written.Undone = len(changes) > 0
	}
	written.Fault = faultOf(err)
	return written
}

func (t *tick) changesFor(ctx context.Context, w rollout.Write) ([]routing.Change, error) {
	switch w.Only {
	case rollout.Pin:
		return t.pin(ctx, t.target)
	case rollout.PinServing:
		return t.pin(ctx, &v1alpha1.Run{Service: t.proposed.Service, Routing: t.proposed.Routing})
	}
	changes, err := t.changes(ctx, t.Objects, w.Step, w.Traffic)
	return slices.DeleteFunc(changes, func(c routing.Change) bool { return w.Only == rollout.Withdrawals && !c.Withdraws }), err
}

func (t *tick) pin(ctx context.Context, target *v1alpha1.Run) ([]routing.Change, error) {
	router, err := t.routerOf(target)
	if pinner, pins := router.(routing.Pinner); pins {
		return pinner.Pin(ctx, t.Objects)
	}
	return nil, err
}

// checks runs the checks before a start, and claims the routes or names their holder.
func (t *tick) checks(waiting context.Context, need rollout.NeedChecks) rollout.Checks {
	ctx, cancel := context.WithTimeout(waiting, queryTimeout)
	defer cancel()
	e := *t.underPolicies()
	e.Spec.Baseline.Version = cmp.Or(need.Versions.Baseline, e.Spec.Baseline.Version)
	e.Spec.Canary.Version = cmp.Or(need.Versions.Canary, e.Spec.Canary.Version)
	checker := preflight.Checker{Routers: t.Routers, Objects: t.Objects}
	if need.Metrics {
		checker.Provider = t.Provider
	}
	report, err := checker.Check(ctx, &e, t.rules, t.Clock.Now())
	var holder string
	if err == nil && t.Claim != nil && len(report.Run.Routes) > 0 {
		holder, err = t.Claim(ctx, t.experiment, report.Run.Routes)
	}
	switch {
	case waiting.Err() != nil:
		return rollout.Checks{Fault: interrupted}
	case err != nil:
		return rollout.Checks{Fault: faultOf(err)}
	case need.Metrics && holder == "":
		t.shown.setFindings(report.Findings)
	}
	checks := summarise(report.Findings)
	checks.WaitsForMetrics = checks.Wait.Reason != "" && !report.RouteWaits
	checks.Holder, checks.Weight, checks.Run = holder, report.Weight, t.propose(ctx, report.Run)
	return checks
}

func summarise(findings []finding.Finding) rollout.Checks {
	first, _ := finding.First(findings, finding.Error)
	wait, _ := finding.First(findings, finding.Wait)
	checks := rollout.Checks{Error: causeOf(first), Wait: causeOf(wait), Absent: preflight.AboutAbsence(first)}
	for _, f := range findings {
		if f.Code == "BaselineNotReady" {
			checks.BaselineDown = causeOf(f)
		}
		checks.Arriving = checks.Arriving || f.Code == "FollowsLatest" && f.Severity == finding.Wait
	}
	return checks
}

// propose gives the core a run for the target that the checks have found.
func (t *tick) propose(ctx context.Context, target *v1alpha1.Run) rollout.Run {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %d", t.experiment.UID, t.state.Spec, lastSequence(t.shown.Status.Timeline)))
	target.ID, t.proposed = fmt.Sprintf("%x", sum[:8]), target
	run := rollout.Run{
		ID: target.ID, Versions: versionsOf(target), HoldsRoute: len(target.Routes) > 0,
		Interval: target.Interval.Duration, Delay: target.Delay.Duration,
	}
	if run.Interval == 0 {
		run.Interval, run.Delay = t.rules.Timing(providers.Survey{}) // the metrics were not checked
	}
	if router, err := t.routerOf(target); err == nil && run.HoldsRoute {
		pods := t.podsOf(ctx, t.Objects, target) // if that fails, the next look at the pods sets the template
		run.BaselineReady, run.Template = pods.Baseline, pods.Template
		if templated, ok := router.(routing.Templated); ok {
			run.Template, _ = templated.Template(ctx, t.Objects) // without it, wait goes by the newest revision
		}
	}
	return run
}

func versionsOf(run *v1alpha1.Run) rollout.Versions {
	return rollout.Versions{Baseline: run.Baseline.Version.Version, Canary: run.Canary.Version.Version}
}
