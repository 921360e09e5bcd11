package istio

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// addSubset defines the first subset that the canary lacks, as a copy of the baseline's.
func (v *view) addSubset(shifts []shift) []routing.Change {
	for _, s := range shifts {
		rule, baseline := v.subset(s.baseline)
		if !v.canAddSubset(s) {
			continue
		}
		subset := object.Copy(baseline)
		subset["name"] = s.canary.subset
		selector, relabelled := object.Ensure(subset, "labels"), false
		for _, label := range []string{workload.Label(v.target), "app.kubernetes.io/version"} {
			if selector[label] == v.target.Baseline.Name {
				selector[label], relabelled = v.target.Canary.Name, true
			}
		}
		if !relabelled {
			subset["labels"] = object.Fields{workload.Label(v.target): v.target.Canary.Name}
		}
		after := rule.DeepCopy()
		spec := object.Map(after.Object, "spec")
		object.SetItems(spec, "subsets", append(object.Items(spec, "subsets"), subset))
		object.SetAdded(after, v.target.Service, v.target.Canary.Name, true)
		return object.Changes(rule, after, false)
	}
	return nil
}

func (v *view) canAddSubset(s shift) bool {
	return s.canary.subset != "" && !v.reachable(s.canary) &&
		s.baseline.subset != "" && s.baseline.host == s.canary.host && v.reachable(s.baseline)
}

// removeDestinations takes the canary out of the documents to which Gavel added it.
func (v *view) removeDestinations() []routing.Change {
	var changes []routing.Change
	for _, d := range v.documents {
		if !object.Added(d.raw, v.target.Service, v.target.Canary.Name) {
			continue
		}
		after := d.raw.DeepCopy()
		for _, r := range v.filter(func(r *route) bool { return r.document == d && r.split.Total() > 0 }) {
			fields := r.fields(after)
			object.SetItems(fields, "route", split.Without(object.Items(fields, "route"), r.split, split.Canary))
		}
		object.SetAdded(after, v.target.Service, v.target.Canary.Name, false)
		changes = append(changes, object.Changes(d.raw, after, false)...)
	}
	return changes
}

// removeSubsets takes away the subsets that Gavel added for the canary, if no VirtualService uses them.
func (v *view) removeSubsets(ctx context.Context, objects routing.Reader) ([]routing.Change, error) {
	// The route that named a rule's host may be gone.
	if err := v.readRules(ctx, objects, func(string) bool { return true }); err != nil {
		return nil, err
	}
	var changes []routing.Change
	for i := range v.rules {
		rule := &v.rules[i]
		if !object.Added(rule, v.target.Service, v.target.Canary.Name) {
			continue
		}
		host := workload.ParseHost(object.String(rule.Object, "spec", "host"), v.target.Namespace)
		all, err := object.Search(ctx, objects, virtualServiceKind, v.target.Namespace, object.Naming(host.Name))
		if err != nil {
			return nil, fmt.Errorf("listing VirtualServices: %w", err)
		}
		name := v.subsetOf(host, v.target.Canary.Name)
		if name != "" && slices.ContainsFunc(all, func(vs unstructured.Unstructured) bool { return usesSubset(&vs, host, name) }) {
			continue
		}
		after := rule.DeepCopy()
		spec := object.Map(after.Object, "spec")
		object.SetItems(spec, "subsets", slices.DeleteFunc(object.Items(spec, "subsets"), named(name)))
		object.SetAdded(after, v.target.Service, v.target.Canary.Name, false)
		changes = append(changes, object.Changes(rule, after, false)...)
	}
	return changes, nil
}

func usesSubset(virtualService *unstructured.Unstructured, host workload.Host, subset string) bool {
	for _, protocol := range protocols {
		for _, route := range object.Items(virtualService.Object, "spec", protocol) {
			mirror := object.Fields{"destination": route["mirror"]}
			for _, fields := range slices.Concat(object.Items(route, "route"), object.Items(route, "mirrors"), []object.Fields{mirror}) {
				if d := readDestination(fields, virtualService.GetNamespace()); d.host == host && d.subset == subset {
					return true
				}
			}
		}
	}
	return false
}
