package istio

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/release"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/weighted"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// RootNamespace is where Istio by default looks last for a DestinationRule.
const RootNamespace = "istio-system"

func (r router) Check(ctx context.Context, objects routing.Reader) ([]routing.Finding, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return nil, err
	}
	var report fault.Report
	shifts, err := v.shifts(ctx, objects)
	if err != nil {
		// An owner comes first, as it is the likelier reason for a shape that Gavel cannot shift.
		for _, root := range v.roots {
			report.Add(release.CheckOwners(r.target, root.raw)...)
		}
		report.Failed(err)
	} else {
		v.checkShifts(ctx, objects, shifts, &report)
		v.checkCoverage(ctx, objects, shifts, &report)
		if !r.target.Release() { // its other routes follow the Deployment
			v.checkUnnamed(ctx, objects, shifts, &report)
		}
	}
	v.checkGateways(ctx, objects, shifts, &report)
	v.checkMesh(ctx, objects, shifts, &report)
	v.checkEdge(ctx, objects, &report)
	return report.Result()
}

func (v *view) checkShifts(ctx context.Context, objects routing.Reader, shifts []*route, report *fault.Report) {
	for _, s := range shifts {
		report.Add(release.CheckOwners(v.target, s.Raw)...)
		if !s.Split.Has(split.Baseline) {
			report.Add(weighted.CanaryAlone(v.target, s, v.routes))
			continue
		}
		report.Add(v.services.Check(s.Baseline.Service, s.Canary.Service)...)
		report.Failed(v.services.CheckPort(s.Canary.Service, s.Canary.Port))
		v.checkSubsets(ctx, objects, s, report)
		v.checkRules(ctx, objects, s, report)
		v.checkService(s, report)
		v.checkInverted(s, report)
		if pods, err := workload.FindPods(ctx, objects, v.target.Namespace, v.selectors(s)); !report.Failed(err) {
			byHeader := s.Split.Has(split.Canary) && !maps.Equal(s.Baseline.Headers, s.Canary.Headers)
			if !byHeader && v.services.SamePort(s.Baseline.Backend(), s.Canary.Backend()) {
				report.Add(pods.CheckOverlap(v.target, s.String())...)
			}
			report.Add(pods.CheckLabels(v.target)...)
			report.Add(pods.CheckReady(v.target)...)
		}
	}
}

func (v *view) checkSubsets(ctx context.Context, objects routing.Reader, s *route, report *fault.Report) {
	used := []destination{s.Baseline}
	if !v.canAddSubset(s) {
		used = append(used, s.Canary)
	}
	for i, d := range s.Destinations {
		if s.Split[i].Side == split.Other && s.Split[i].Weight > 0 && d.Host == s.Baseline.Host {
			used = append(used, d)
		}
	}
	for _, d := range used {
		if d.Subset == "" || v.reachable(d) {
			continue
		}
		if defined, err := v.definedElsewhere(ctx, objects, d); err != nil {
			report.Add(fault.Warnf(fault.NotChecked, "no DestinationRule in namespace %s defines %s, and Gavel may not look in others; make sure that one does", v.target.Namespace, d))
		} else if !defined {
			report.Add(fault.Errorf(fault.SubsetMissing, "no DestinationRule defines %s, so its requests would get 503; define the subset", d))
		}
	}
}

// checkRules reports the rules that know only the baseline's subset, and to which Gavel cannot add the canary's.
func (v *view) checkRules(ctx context.Context, objects routing.Reader, s *route, report *fault.Report) {
	if s.Canary.Subset == "" || s.Baseline.Host != s.Canary.Host {
		return
	}
	// A failure to read this namespace's rules has been reported, and the others need not be in sight.
	rules, _ := object.Referring(ctx, objects, routing.DestinationRuleKind, v.target.Namespace, s.Canary.Host.Name)
	for _, rule := range rulesFor(rules, s.Canary.Host) {
		switch {
		case !lacksCanary(rules, rule, s):
		case rule.GetNamespace() == v.target.Namespace:
			report.Add(object.CheckOwners(rule)...)
		default:
			report.Add(fault.Errorf(fault.SubsetMissing,
				"%s in namespace %s defines subset %s and not %s, so the callers that follow it would get 503; "+
					"define the subset there",
				object.Name(rule), rule.GetNamespace(), s.Baseline.Subset, s.Canary.Subset))
		}
	}
}

// definedElsewhere follows Istio's search for a subset into other namespaces, which a rule in ours would end.
func (v *view) definedElsewhere(ctx context.Context, objects routing.Reader, d destination) (bool, error) {
	if len(rulesFor(v.rules, d.Host)) > 0 {
		return false, nil
	}
	for _, namespace := range []string{d.Host.Namespace, RootNamespace} {
		if namespace == "" || namespace == v.target.Namespace {
			continue
		}
		rules, err := object.Search(ctx, objects, routing.DestinationRuleKind, namespace, object.Naming(d.Host.Name))
		if defined := findSubset(rules, d.Host, d.Subset) != nil; defined || err != nil {
			return defined, err
		}
	}
	return false, nil
}

// checkService reports a subset that its Service's own selector leaves empty.
func (v *view) checkService(s *route, report *fault.Report) {
	check := func(d destination, pods labels.Set) {
		if selector := v.services.Selector(d.Service); labels.Conflicts(selector, pods) {
			report.Add(fault.Errorf(fault.SubsetEmpty,
				"Service %s selects only %s, so subset %s can have no pods and its requests would get 503; "+
					"make the Service select both versions", d.Host.Name, selector, d.Subset))
		}
	}
	selectors := v.selectors(s)
	check(s.Baseline, selectors.Baseline)
	check(s.Canary, selectors.Canary)
}

// checkInverted reports destinations that lead each to the other's version.
func (v *view) checkInverted(s *route, report *fault.Report) {
	baseline, canary := v.target.Baseline.Name, v.target.Canary.Name
	firstHost, secondHost := authority(s.Baseline), authority(s.Canary)
	if mentions(firstHost, canary, baseline) && mentions(secondHost, baseline, canary) {
		report.Add(fault.Errorf(fault.SplitInverted, "in %s, the destination of %s sets the Host %s and that of %s sets %s, so each version would answer under the other's name; swap the two",
			s, baseline, firstHost, canary, secondHost))
	}
}

func authority(d destination) string { return cmp.Or(d.Headers["host"], d.Headers[":authority"]) }

// mentions reports whether a host names one version rather than the other, whose name may be a part of it.
func mentions(host, version, other string) bool {
	name, _, _ := strings.Cut(host, ".")
	has := func(version string) bool {
		return strings.Contains("-"+name+"-", "-"+workload.DNSLabel(version)+"-") ||
			name == workload.WithoutRevision(version)
	}
	return has(version) && (!has(other) || len(version) > len(other))
}

// checkCoverage reports requests to the service that the shift would not reach.
func (v *view) checkCoverage(ctx context.Context, objects routing.Reader, shifts []*route, report *fault.Report) {
	for _, s := range shifts {
		shadow := v.shadowOf(s)
		if shadow == "" {
			continue
		}
		finding := fault.Errorf
		if slices.ContainsFunc(shifts, func(other *route) bool {
			return other.root == s.root && other.protocol == s.protocol && v.shadowOf(other) == ""
		}) {
			finding = fault.Warnf
		}
		report.Add(finding(fault.RouteShadowed,
			"%s gets no traffic, because %s comes first and takes all of its requests; move it up", s, shadow))
	}
	for _, r := range v.routes {
		if slices.Contains(shifts, r) || len(v.options.Routes) > 0 {
			continue
		}
		if findings := weighted.CheckUnshifted(v.target, r); len(findings) > 0 && v.shadowOf(r) == "" {
			report.Add(findings...)
		}
	}
	for _, delegate := range v.foreign {
		if _, err := v.foreignHolds(ctx, objects, delegate); err != nil {
			report.Add(fault.Warnf(fault.NotChecked,
				"Gavel cannot read the delegate %s/%s, and will not shift it; make sure that it does not route to %s",
				delegate.Namespace, delegate.Name, v.target.Service))
		}
	}
}
