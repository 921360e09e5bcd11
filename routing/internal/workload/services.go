// Package workload finds the Services and pods behind a version.
package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

// Label returns the pod label that holds a version's name.
func Label(target routing.Target) string { return cmp.Or(target.VersionLabel, "version") }

// VersionIn returns the version that a set of labels names, if any.
func VersionIn(target routing.Target, set map[string]string) string {
	if target.VersionLabel != "" {
		return set[target.VersionLabel]
	}
	return cmp.Or(set["version"], set["app.kubernetes.io/version"])
}

// Services are those of a target's namespace.
type Services struct {
	target routing.Target
	byName map[string]*unstructured.Unstructured
	// partial says that a Service that is not listed may exist all the same.
	partial bool
	// offline says that the objects are not a cluster's.
	offline      bool
	canaryLabels func() []labels.Set
}

// ListServices reads the Services of a target's namespace.
func ListServices(ctx context.Context, objects routing.Reader, target routing.Target) (Services, error) {
	list, err := objects.List(ctx, routing.ServiceKind, target.Namespace)
	s := Services{target: target, byName: map[string]*unstructured.Unstructured{}, partial: object.Hidden(err)}
	s.offline = errors.Is(err, routing.ErrNotCovered)
	s.canaryLabels = sync.OnceValue(s.findCanaryLabels)
	if err != nil && !s.partial {
		return s, fmt.Errorf("listing Services: %w", err)
	}
	for i := range list {
		s.byName[list[i].GetName()] = &list[i]
	}
	return s, nil
}

// Exists reports whether a Service is known to exist.
func (s Services) Exists(name string) bool { return s.byName[name] != nil }

// Missing reports whether a Service is known not to exist.
func (s Services) Missing(name string) bool { return !s.partial && !s.Exists(name) }

// Unseen reports whether a Service may exist, out of the reader's sight.
func (s Services) Unseen(name string) bool { return s.partial && !s.Exists(name) }

// Untold is the refusal of a route whose versions cannot be found without an unseen Service.
// In a file that is no fault of the route's.
func (s Services) Untold(name, route string) error {
	finding := fault.Errorf
	if s.offline {
		finding = fault.Warnf
	}
	return finding(fault.NotChecked, "only Service %s can tell whether %s leads to %s, and Gavel cannot see it; supply the Services, or set baseline.destination and canary.destination",
		name, route, s.target.Baseline.Name)
}

// Selector returns the labels by which a Service selects pods. It is empty for one that is unknown.
func (s Services) Selector(name string) labels.Set {
	if !s.Exists(name) {
		return labels.Set{}
	}
	return object.Strings(s.byName[name].Object, "spec", "selector")
}

// Selectors returns those of the two versions' Services.
func (s Services) Selectors(baseline, canary string) Selectors {
	return Selectors{Baseline: s.Selector(baseline), Canary: s.Selector(canary)}
}

// Holds reports whether a Service stands for one version: by its selector,
// or without one by its own labels, or else by a name such as reviews-v2.
func (s Services) Holds(name, version string) bool {
	set := s.Selector(name)
	if len(set) == 0 && s.Exists(name) {
		set = s.byName[name].GetLabels()
	}
	if selected := VersionIn(s.target, set); selected != "" {
		return selected == version
	}
	return name == DNSLabel(version) || name == s.usualName(version)
}

func (s Services) usualName(version string) string { return s.target.Service + "-" + DNSLabel(version) }

// Related reports whether a Service fronts the target's pods. Another application's may also select a "v2".
func (s Services) Related(name string) bool {
	main, selector := s.family(s.target.Service), s.family(name)
	if len(main) > 0 && len(selector) > 0 {
		if labels.Conflicts(main, selector) {
			return name == s.usualName(s.target.Baseline.Name) || name == s.usualName(s.target.Canary.Name)
		}
		if main.AsSelectorPreValidated().Matches(selector) {
			return true
		}
	}
	if name == s.target.Service || slices.Contains(slices.Collect(maps.Values(selector)), s.target.Service) {
		return true
	}
	return strings.HasPrefix(name, s.target.Service+"-")
}

// Serving returns the names of the target's Services that stand for one of its two versions.
func (s Services) Serving() []string {
	var names []string
	for name := range s.byName {
		if (s.Holds(name, s.target.Baseline.Name) || s.Holds(name, s.target.Canary.Name)) && s.Related(name) {
			names = append(names, name)
		}
	}
	return names
}

// family returns a Service's selector without the version.
func (s Services) family(name string) labels.Set {
	selector := s.Selector(name)
	delete(selector, Label(s.target))
	delete(selector, "app.kubernetes.io/version")
	return selector
}

// Sibling returns the Service that is to a version what the named one is to the other version.
func (s Services) Sibling(name, version string) (string, bool) {
	if usual := s.usualName(version); s.Unseen(usual) || s.Exists(usual) && s.Holds(usual, version) {
		return usual, true
	}
	var found []string
	for other := range s.byName {
		family := s.family(other)
		alike := labels.Equals(family, s.family(name)) && (len(family) > 0 || s.Related(other))
		if other != name && alike && s.Holds(other, version) {
			found = append(found, other)
		}
	}
	if len(found) != 1 {
		return "", false
	}
	return found[0], true
}

// Check reports which of the two versions' Services do not exist. An empty name is passed over.
func (s Services) Check(baseline, canary string) []routing.Finding {
	var findings []routing.Finding
	for _, name := range slices.Compact([]string{baseline, canary}) {
		switch {
		case name == "" || !s.Missing(name):
		case s.Exists(baseline) || s.Exists(canary):
			findings = append(findings, fault.Errorf(fault.ServiceMissing,
				"the route sends requests to Service %s, which does not exist, so they would fail; create it", name))
		default: // a ServiceEntry or another cluster may stand behind both
			findings = append(findings, fault.Warnf(fault.ServiceMissing,
				"the route sends requests to Service %s, which is not in namespace %s; create it, unless another registry provides it", name, s.target.Namespace))
		}
	}
	return findings
}

// CheckCopy refuses a release whose copy has no Service, since requests to that would fail.
func (s Services) CheckCopy() error {
	if name := s.target.Canary.Destination.Host; s.Missing(name) {
		return fault.Errorf(fault.ServiceMissing,
			"Service %s of the copy does not exist, so its requests would fail; let Gavel create it", name)
	}
	return nil
}
