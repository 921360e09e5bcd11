package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

// Selectors pick each version's pods. An empty one picks none: its pods are out of sight.
type Selectors struct {
	Baseline, Canary labels.Set
	// Service picks the pods of all versions, if that is known.
	Service labels.Set
}

// group is a pod, or the pods of a Deployment.
type group struct {
	name   string
	labels labels.Set
	ready  int
}

// Pods are the pods and Deployments that some Selectors may pick.
type Pods struct {
	selectors         Selectors
	pods, deployments []unstructured.Unstructured
	// offline says that the objects are not a cluster's, so that readiness means nothing.
	offline bool
}

// FindPods reads what it may of the pods and Deployments that the selectors pick.
func FindPods(ctx context.Context, objects routing.Reader, namespace string, selectors Selectors) (Pods, error) {
	labelled := object.Labelled(selectors.Baseline, selectors.Canary, selectors.Service)
	pods, err := object.Search(ctx, objects, routing.PodKind, namespace, labelled)
	if err != nil && !object.Hidden(err) {
		return Pods{}, fmt.Errorf("listing pods: %w", err)
	}
	p := Pods{selectors: selectors, pods: pods, offline: errors.Is(err, routing.ErrNotCovered)}
	p.deployments, err = object.Search(ctx, objects, routing.DeploymentKind, namespace, labelled)
	if err != nil && !object.Hidden(err) {
		return Pods{}, fmt.Errorf("listing Deployments: %w", err)
	}
	return p, nil
}

// PodsOf returns the live pods in sight that a selector picks.
func PodsOf(
	ctx context.Context, objects routing.Reader, namespace string, selector labels.Set,
) ([]unstructured.Unstructured, error) {
	pods, err := object.Search(ctx, objects, routing.PodKind, namespace, object.Labelled(selector))
	if err != nil && !object.Hidden(err) {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return live(pods, selector), nil
}

// live returns those of the pods that a selector picks, and that have not ended.
func live(pods []unstructured.Unstructured, selector labels.Set) (found []unstructured.Unstructured) {
	for _, pod := range pods {
		phase := object.String(pod.Object, "status", "phase")
		if picks(selector, object.Map(pod.Object, "metadata", "labels")) &&
			phase != "Succeeded" && phase != "Failed" && pod.GetDeletionTimestamp() == nil {
			found = append(found, pod)
		}
	}
	return found
}

// selected returns the pods that a selector picks or, if there are none, the Deployments.
func (p Pods) selected(selector labels.Set) []group {
	if len(selector) == 0 {
		return nil
	}
	var groups []group
	for _, pod := range live(p.pods, selector) {
		g := group{name: "pod " + pod.GetName(), labels: pod.GetLabels()}
		if object.Unmet(object.Map(pod.Object, "status"), "Ready") == "" {
			g.ready = 1
		}
		groups = append(groups, g)
	}
	if len(groups) > 0 {
		return groups
	}
	for _, deployment := range p.deploymentsOf(selector) {
		ready, _ := object.Int(deployment.Object, "status", "readyReplicas")
		has := object.Strings(deployment.Object, "spec", "template", "metadata", "labels")
		groups = append(groups, group{"Deployment " + deployment.GetName(), has, int(ready)})
	}
	return groups
}

// LabelsOf returns the labels of a version's pods behind the Service, and of those that its Deployments are to make.
func (p Pods) LabelsOf(target routing.Target, version string) []labels.Set {
	templates := p
	templates.pods = nil
	var found []labels.Set
	for _, g := range slices.Concat(p.selected(p.selectors.Service), templates.selected(p.selectors.Service)) {
		if VersionIn(target, g.labels) == version {
			found = append(found, g.labels)
		}
	}
	return found
}

func picks(selector labels.Set, has object.Fields) bool {
	for name, value := range selector {
		if has[name] != value {
			return false
		}
	}
	return true
}

// CheckReady reports versions that have no ready pod, and pods that both versions select.
func (p Pods) CheckReady(target routing.Target) []routing.Finding {
	if shared, ok := p.shared(); ok {
		return []routing.Finding{fault.Errorf(fault.SameVersion,
			"the destinations of %s and %s both select %s, so the split would compare it with itself; make each select its own version",
			target.Baseline.Name, target.Canary.Name, shared)}
	}
	var findings []routing.Finding
	unselected := len(p.selectors.Canary) > 0 && len(p.selected(p.selectors.Canary)) == 0 &&
		len(p.LabelsOf(target, target.Canary.Name)) > 0
	switch capacity := p.capacity(); {
	case p.offline && !unselected:
	case !capacity.Known && !unselected:
		findings = append(findings, fault.Warnf(fault.CapacityUnknown,
			"Gavel finds no pods or Deployments for %s and %s in namespace %s, so it cannot wait for ready ones; if they run there, check the selectors and routing.podLabel",
			target.Baseline.Name, target.Canary.Name, target.Namespace))
	case capacity.Canary == 0 && target.Canary.Deployment != "" && !unselected:
		findings = append(findings, fault.Waitf(fault.CanaryNotReady,
			"Deployment %s has no ready pod with the labels %s yet", target.Canary.Deployment, p.selectors.Canary))
	case capacity.Canary == 0:
		findings = append(findings, fault.Waitf(fault.CanaryNotReady,
			"%s has no ready pod with the labels %s; deploy it, or correct its labels", target.Canary.Name, p.selectors.Canary))
	case capacity.Baseline == 0 && len(p.selectors.Baseline) > 0:
		findings = append(findings, fault.Warnf(fault.BaselineNotReady,
			"%s has no ready pod with the labels %s, so it could not take a rollback; scale it up", target.Baseline.Name, p.selectors.Baseline))
	}
	return findings
}

// CheckOverlap reports a version whose selector is sure to pick all of the other's pods too.
// It is for destinations that neither a port nor a header tells apart.
func (p Pods) CheckOverlap(target routing.Target, route string) []routing.Finding {
	baseline, canary := p.selectors.Baseline, p.selectors.Canary
	if _, reported := p.shared(); reported || len(baseline) == 0 || len(canary) == 0 ||
		!baseline.AsSelectorPreValidated().Matches(canary) && !canary.AsSelectorPreValidated().Matches(baseline) {
		return nil
	}
	return []routing.Finding{fault.Errorf(fault.SameVersion,
		"in %s, the destination of %s selects %s and that of %s selects %s, so both reach the same pods; "+
			"add %s to each selector",
		route, target.Baseline.Name, baseline, target.Canary.Name, canary, Label(target))}
}

// shared returns what both versions select, if anything.
func (p Pods) shared() (string, bool) {
	if labels.Equals(p.selectors.Baseline, p.selectors.Canary) {
		return "", false // the versions differ by port or header
	}
	baseline := p.selected(p.selectors.Baseline)
	for _, g := range p.selected(p.selectors.Canary) {
		if slices.ContainsFunc(baseline, func(b group) bool { return b.name == g.name }) {
			return g.name, true
		}
	}
	return "", false
}

// CheckLabels reports pods whose label would not tell telemetry which version they are.
func (p Pods) CheckLabels(target routing.Target) []routing.Finding {
	if target.Unlabelled || target.Canary.Deployment != "" || labels.Equals(p.selectors.Baseline, p.selectors.Canary) {
		return nil
	}
	const cure = "label the pods, or name another label in routing.podLabel and telemetry.versionLabel"
	baseline, canary := p.selected(p.selectors.Baseline), p.selected(p.selectors.Canary)
	if len(canary) == 0 {
		// The canary's pods may be there, and unselected because they lack the label.
		for _, g := range p.selected(p.selectors.Service) {
			if VersionIn(target, g.labels) == "" {
				return []routing.Finding{fault.Errorf(fault.VersionLabelMissing,
					"%s serves %s and has no %s label, and no pod is labelled %s; %s", g.name, target.Service, Label(target), target.Canary.Name, cure)}
			}
		}
	}
	var findings []routing.Finding
	for _, side := range []struct {
		groups      []group
		name, other string
	}{{baseline, target.Baseline.Name, target.Canary.Name}, {canary, target.Canary.Name, target.Baseline.Name}} {
		i := slices.IndexFunc(side.groups, func(g group) bool { return VersionIn(target, g.labels) != side.name })
		if i < 0 {
			continue
		}
		switch g := side.groups[i]; VersionIn(target, g.labels) {
		case side.other:
			findings = append(findings, fault.Errorf(fault.SameVersion,
				"%s serves %s but is labelled %s=%s, so metrics cannot tell the versions apart; %s", g.name, side.name, Label(target), side.other, cure))
		default:
			findings = append(findings, fault.Errorf(fault.VersionLabelMissing,
				"%s serves %s but is not labelled %s=%s, so metrics cannot name its version; %s", g.name, side.name, Label(target), side.name, cure))
		}
	}
	return findings
}
