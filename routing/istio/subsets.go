package istio

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// addSubsets defines the subsets that the canary lacks, as copies of the baseline's. Each caller follows
// just one of a host's rules, so they go into every rule that has the baseline's.
func (v *view) addSubsets(shifts []*route) []routing.Change {
	rules := slices.Clone(v.rules)
	for _, s := range shifts {
		if s.Canary.Subset == "" || s.Baseline.Subset == "" || s.Baseline.Host != s.Canary.Host {
			continue
		}
		for _, rule := range rulesFor(rules, s.Canary.Host) {
			if lacksCanary(rules, rule, s) {
				*rule = *v.withSubset(rule, s)
			}
		}
	}
	var changes []routing.Change
	for i := range rules {
		changes = append(changes, object.Changes(&v.rules[i], &rules[i], false)...)
	}
	return changes
}

// lacksCanary reports whether the callers that follow a rule know the baseline's subset, and not the canary's.
// Istio merges the rules of one namespace that are for the same callers.
func lacksCanary(rules []unstructured.Unstructured, rule *unstructured.Unstructured, s *route) bool {
	audience := func(rule *unstructured.Unstructured) string {
		spec := object.Map(rule.Object, "spec")
		exports, _, _ := unstructured.NestedStringSlice(spec, "exportTo")
		if slices.Sort(exports); slices.Contains(exports, "*") {
			exports = nil
		}
		return fmt.Sprint(rule.GetNamespace(), object.Strings(spec, "workloadSelector", "matchLabels"), exports)
	}
	return subsetIn(rule, s.Baseline.Subset) != nil &&
		!slices.ContainsFunc(rulesFor(rules, s.Canary.Host), func(other *unstructured.Unstructured) bool {
			return subsetIn(other, s.Canary.Subset) != nil && audience(other) == audience(rule)
		})
}

func subsetIn(rule *unstructured.Unstructured, name string) object.Fields {
	return object.Find(object.Items(rule.Object, "spec", "subsets"), "name", name)
}

// withSubset returns a copy of a rule that also defines a route's canary subset.
func (v *view) withSubset(rule *unstructured.Unstructured, s *route) *unstructured.Unstructured {
	subset, selector := object.Copy(subsetIn(rule, s.Baseline.Subset)), v.canaryLabels(s)
	if own := object.Strings(subset, "labels"); !maps.Equal(own, v.subsetLabels(s.Baseline)) {
		selector = v.relabel(own, v.target.Baseline.Name, v.target.Canary.Name)
	}
	subset["name"], subset["labels"] = s.Canary.Subset, object.Fields{}
	for label, value := range selector {
		object.Map(subset, "labels")[label] = value
	}
	after := rule.DeepCopy()
	spec := object.Map(after.Object, "spec")
	object.SetItems(spec, "subsets", append(object.Items(spec, "subsets"), subset))
	object.SetAdded(after, v.target.Service, v.addedAs(s.Canary.Subset), true)
	return after
}

// addedAs returns the name under which a rule records that Gavel added one of the canary's subsets.
func (v *view) addedAs(subset string) string {
	if subset == workload.DNSLabel(v.target.Canary.Name) {
		return v.target.Canary.Name
	}
	return v.target.Canary.Name + "/" + subset
}

// addedSubsets returns the names of the subsets that Gavel added to a rule for the canary, by their records.
func (v *view) addedSubsets(rule *unstructured.Unstructured, host workload.Host) map[string]string {
	added := map[string]string{}
	if object.Added(rule, v.target.Service, v.target.Canary.Name) {
		added[v.target.Canary.Name] = v.subsetOf(host, v.target.Canary.Name)
	}
	for _, subset := range object.Items(rule.Object, "spec", "subsets") {
		if name := object.String(subset, "name"); object.Added(rule, v.target.Service, v.addedAs(name)) {
			added[v.addedAs(name)] = name
		}
	}
	return added
}

func (v *view) canAddSubset(s *route) bool {
	return s.Canary.Subset != "" && !v.reachable(s.Canary) &&
		s.Baseline.Subset != "" && s.Baseline.Host == s.Canary.Host && v.reachable(s.Baseline)
}

// removeDestinations takes the canary out of the documents to which Gavel added it.
func (v *view) removeDestinations() []routing.Change {
	var changes []routing.Change
	for _, d := range v.documents {
		if !object.Added(d.raw, v.signature(d.raw), v.target.Canary.Name) {
			continue
		}
		after := d.raw.DeepCopy()
		for _, r := range v.filter(func(r *route) bool { return r.document == d && r.Split.Total() > 0 }) {
			fields := r.fields(after)
			object.SetItems(fields, "route", split.Without(object.Items(fields, "route"), r.Split, split.Canary))
		}
		object.SetAdded(after, v.signature(after), v.target.Canary.Name, false)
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
		host := workload.ParseHost(object.String(rule.Object, "spec", "host"), v.target.Namespace)
		added := v.addedSubsets(rule, host)
		if len(added) == 0 {
			continue
		}
		all, err := object.Referring(ctx, objects, routing.VirtualServiceKind, v.target.Namespace, host.Name)
		if err != nil {
			return nil, fmt.Errorf("listing VirtualServices: %w", err)
		}
		after := rule.DeepCopy()
		spec := object.Map(after.Object, "spec")
		for record, name := range added {
			used := func(vs unstructured.Unstructured) bool {
				return slices.ContainsFunc(Mentions(&vs, v.target.Namespace), func(m Mention) bool {
					return m.Host == host && m.Subset == name
				})
			}
			if name == "" || !slices.ContainsFunc(all, used) {
				object.SetItems(spec, "subsets", slices.DeleteFunc(object.Items(spec, "subsets"), named(name)))
				object.SetAdded(after, v.target.Service, record, false)
			}
		}
		changes = append(changes, object.Changes(rule, after, false)...)
	}
	return changes, nil
}
