package gatewayapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/release"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/weighted"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

func (r router) Check(ctx context.Context, objects routing.Reader) ([]routing.Finding, error) {
	var report fault.Report
	views, err := r.load(ctx, objects)
	if report.Failed(err) {
		return report.Result()
	}
	report.Failed(r.choose(views))
	for _, v := range views {
		v.check(ctx, objects, &report)
	}
	if !r.target.Release() { // its other routes follow the Deployment
		views[0].checkUnnamed(ctx, objects, &report)
	}
	return report.Result()
}

func (v *view) check(ctx context.Context, objects routing.Reader, report *fault.Report) {
	report.Add(release.CheckOwners(v.target, v.raw)...)
	v.checkParents(ctx, objects, report)
	for _, s := range v.shifts {
		if !s.Split.Has(split.Baseline) {
			report.Add(weighted.CanaryAlone(v.target, s, v.rules))
			continue
		}
		// A release's rollback takes the canary's backend out, and with it the sessions.
		if s.fields(v.raw)["sessionPersistence"] != nil && !v.target.Release() {
			report.Add(fault.Errorf(fault.SplitIgnored, "%s has sessionPersistence, which would keep the canary's users "+
				"with it after a rollback; remove that, and give the steps affinity", s))
		}
		v.checkExist(s, report)
		report.Failed(v.services.CheckPort(s.Canary.Service, s.Canary.Port))
		selectors := v.services.Selectors(s.Baseline.Service, s.Canary.Service)
		if pods, err := workload.FindPods(ctx, objects, v.target.Namespace, selectors); !report.Failed(err) {
			byFilter := s.Split.Has(split.Canary) &&
				!slices.EqualFunc(requestFilters(s.Baseline), requestFilters(s.Canary), object.Equal)
			if !byFilter && v.services.SamePort(s.Baseline.Backend(), s.Canary.Backend()) {
				report.Add(pods.CheckOverlap(v.target, s.Title)...)
			}
			report.Add(pods.CheckLabels(v.target)...)
			report.Add(pods.CheckReady(v.target)...)
		}
	}
	v.checkCoverage(report)
	if pending := v.pending(); pending != "" && object.Live(v.raw) {
		report.Add(fault.Waitf(fault.RouteNotAccepted, "%s; see that the gateway's controller runs and admits the route", pending))
	}
}

// requestFilters returns the filters by which a backend's pods could tell its requests from another's.
func requestFilters(b backend) []object.Fields {
	return slices.DeleteFunc(object.Items(b.Fields, "filters"), func(filter object.Fields) bool {
		return filter["responseHeaderModifier"] != nil || filter["requestMirror"] != nil
	})
}

func (v *view) checkParents(ctx context.Context, objects routing.Reader, report *fault.Report) {
	parents := object.Items(v.raw.Object, "spec", "parentRefs")
	if len(parents) == 0 {
		report.Add(fault.Errorf(fault.GatewayMissing, "%s has no parentRefs, so no request takes it; attach it to a Gateway or a Service", object.Name(v.raw)))
	}
	for _, reference := range parents {
		p := v.readParent(reference)
		if p.kind != "Gateway" {
			continue
		}
		switch _, err := objects.Get(ctx, routing.GatewayKind, p.namespace, p.name); {
		case object.Absent(err):
			report.Add(fault.Errorf(fault.GatewayMissing, "%s is attached to %s, which does not exist, so no request enters that way; create it, or correct parentRefs", object.Name(v.raw), p))
		case p.namespace == v.target.Namespace && !object.Hidden(err):
			report.Failed(err)
		}
		// A Gateway that is out of sight needs no finding: the route's status will tell.
	}
}

// checkCoverage reports requests to the service that the shift would not reach.
func (v *view) checkCoverage(report *fault.Report) {
	shifts := v.shifts
	for i, r := range v.rules {
		shifted := slices.Contains(shifts, r)
		// Precedence goes by the matches, and by order only among equals.
		first := slices.IndexFunc(v.rules, func(other *rule) bool { return other.repeats(r) })
		switch {
		case shifted && first < i:
			finding := fault.Errorf
			if len(shifts) > 1 {
				finding = fault.Warnf
			}
			report.Add(finding(fault.RouteShadowed, "%s gets no traffic, because rules[%d] has the same matches and comes first; move it up", r, v.rules[first].index))
		case !shifted && len(shifts) > 0 && len(v.ruleNames) > 0 && r.Split.Sum(split.Baseline) > 0:
			report.Add(fault.Warnf(fault.RouteNotShifted, "%s is not among routing.gatewayAPI.rules, so the canary is not "+
				"judged on its requests; name it there, unless that is meant", r))
		case !shifted && len(shifts) > 0:
			report.Add(weighted.CheckUnshifted(v.target, r)...)
		}
	}
}

// repeats reports whether a rule has every match of another.
func (r *rule) repeats(other *rule) bool {
	return !slices.ContainsFunc(weighted.Alternatives(other.matches), func(fields object.Fields) bool {
		return !slices.ContainsFunc(weighted.Alternatives(r.matches), func(own object.Fields) bool {
			a, b := readMatch(own), readMatch(fields)
			return a.covers(b) && b.covers(a)
		})
	})
}

// checkUnnamed reports other routes that send requests to one of the versions.
func (v *view) checkUnnamed(ctx context.Context, objects routing.Reader, report *fault.Report) {
	names := v.services.Serving()
	for _, s := range v.shifts {
		names = append(names, s.Baseline.Host.Name, s.Canary.Host.Name)
	}
	for _, kind := range routeKinds {
		all, err := object.Referring(ctx, objects, kind, v.target.Namespace, names...)
		report.Failed(err)
		cure := "add it to routing.gatewayAPI." + strings.ToLower(strings.TrimSuffix(kind.Kind, "Route")) + "Routes"
		for i := range all {
			if all[i].GetNamespace() == v.target.Namespace && slices.Contains(v.routes, route{kind, all[i].GetName()}) {
				continue
			}
			for _, b := range v.served(&all[i]) {
				if side := v.side(b, slices.Contains(names, b.Service)); side != split.Other {
					report.Add(workload.Unnamed(v.target, &all[i], side, cure))
				}
			}
		}
	}
}

// served returns the backends to which a route gives traffic.
func (v *view) served(route *unstructured.Unstructured) []backend {
	var found []backend
	for _, rule := range object.Items(route.Object, "spec", "rules") {
		for _, reference := range object.Items(rule, "backendRefs") {
			if object.Weight(reference, "weight", 1) > 0 {
				reference = object.Copy(reference)
				reference["namespace"] = cmp.Or(object.String(reference, "namespace"), route.GetNamespace())
				found = append(found, v.readBackend(reference))
			}
		}
	}
	return found
}

// parent is what a route attaches to.
type parent struct {
	kind, namespace, name, section string
	port                           int64
}

func (p parent) String() string { return fmt.Sprintf("%s %s/%s", p.kind, p.namespace, p.name) }

func (v *view) readParent(reference object.Fields) parent {
	port, _ := object.Int(reference, "port")
	return parent{
		kind:      cmp.Or(object.String(reference, "kind"), "Gateway"),
		namespace: cmp.Or(object.String(reference, "namespace"), v.target.Namespace),
		name:      object.String(reference, "name"),
		section:   object.String(reference, "sectionName"),
		port:      port,
	}
}

// pending says which parent has not yet accepted the route as it stands.
func (v *view) pending() string {
	statuses := object.Items(v.raw.Object, "status", "parents")
	for _, reference := range object.Items(v.raw.Object, "spec", "parentRefs") {
		p, why := v.readParent(reference), "it has reported nothing yet"
		for _, status := range statuses {
			if v.readParent(object.Map(status, "parentRef")) == p && why != "" {
				why = v.unmet(status)
			}
		}
		if why != "" {
			return fmt.Sprintf("%s has not accepted %s: %s", p, object.Name(v.raw), why)
		}
	}
	return ""
}

func (v *view) unmet(status object.Fields) string {
	for _, required := range []gatewayv1.RouteConditionType{gatewayv1.RouteConditionAccepted, gatewayv1.RouteConditionResolvedRefs} {
		if why := object.Unmet(status, string(required)); why != "" {
			return why
		}
		if observed, ok := object.Int(object.Condition(status, string(required)), "observedGeneration"); ok && observed < v.raw.GetGeneration() {
			return "it has not seen the last change yet"
		}
	}
	if partial := object.Condition(status, string(gatewayv1.RouteConditionPartiallyInvalid)); object.String(partial, "status") == "True" {
		return "some rules are invalid (" + object.String(partial, "message") + ")"
	}
	return ""
}
