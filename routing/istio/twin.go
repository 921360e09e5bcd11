package istio

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

type namedSubset struct {
	name   string
	labels labels.Set
}

// twin names the subset that is to the other version what a destination's is to its own. It may be yet to add.
// A version may have several, such as one for each pool of pods.
func (v *view) twin(from destination, own, other string) string {
	has := v.subsetLabels(from)
	wanted := v.relabel(has, own, other)
	siblings, candidates := v.subsetsOf(from.Host, own), v.subsetsOf(from.Host, other)
	if i := slices.IndexFunc(candidates, func(s namedSubset) bool { return maps.Equal(s.labels, wanted) }); i >= 0 {
		return candidates[i].name
	}
	roles := slices.Concat(differing(siblings), differing(candidates))
	for _, candidate := range candidates {
		otherRole := slices.ContainsFunc(roles, func(label string) bool { return candidate.labels[label] != has[label] })
		if !otherRole && !v.picksOtherPods(candidate.labels, wanted) {
			return candidate.name
		}
	}
	suffix := workload.DNSLabel(other)
	if len(roles) == 0 && len(candidates) == 0 {
		return suffix
	}
	role := strings.Replace("-"+from.Subset+"-", "-"+workload.DNSLabel(own)+"-", "-", 1)
	from.Subset = strings.TrimPrefix(role+suffix, "-")
	for v.reachable(from) { // the name is taken
		from.Subset += "-" + suffix
	}
	return from.Subset
}

// differing returns the labels that tell subsets of one version apart.
func differing(subsets []namedSubset) []string {
	var found []string
	for _, subset := range subsets {
		for label, value := range subset.labels {
			if slices.ContainsFunc(subsets, func(other namedSubset) bool { return other.labels[label] != value }) {
				found = append(found, label)
			}
		}
	}
	return found
}

// picksOtherPods reports whether the canary has pods with the wanted labels, and a subset does not pick just those.
func (v *view) picksOtherPods(subset, wanted labels.Set) bool {
	picks, wants := subset.AsSelectorPreValidated().Matches, wanted.AsSelectorPreValidated().Matches
	return slices.ContainsFunc(v.canaryPods, func(pod labels.Set) bool { return wants(pod) }) &&
		slices.ContainsFunc(v.canaryPods, func(pod labels.Set) bool { return picks(pod) != wants(pod) })
}

func (v *view) subsetsOf(host workload.Host, version string) []namedSubset {
	var found []namedSubset
	for _, rule := range rulesFor(v.rules, host) {
		for _, subset := range object.Items(rule.Object, "spec", "subsets") {
			if set := object.Strings(subset, "labels"); workload.VersionIn(v.target, set) == version {
				found = append(found, namedSubset{object.String(subset, "name"), set})
			}
		}
	}
	return found
}

func (v *view) subsetLabels(d destination) labels.Set {
	return object.Strings(findSubset(v.rules, d.Host, d.Subset), "labels")
}

// labelsFor returns the labels of a copied destination's subset: those that it has, or else those that it will get.
func (v *view) labelsFor(from, to destination, own, other string) labels.Set {
	if to.Subset == "" || v.reachable(to) {
		return v.subsetLabels(to)
	}
	return v.relabel(v.subsetLabels(from), own, other)
}

// relabel returns one version's labels for the other. Labels among which the version is not say nothing of the other's.
func (v *view) relabel(set labels.Set, own, other string) labels.Set {
	relabelled := maps.Clone(set)
	for _, label := range []string{workload.Label(v.target), "app.kubernetes.io/version"} {
		if set[label] == own {
			relabelled[label] = other
		}
	}
	if maps.Equal(relabelled, set) {
		return labels.Set{workload.Label(v.target): other}
	}
	return relabelled
}

// readCanaryPods is called only when there is a subset to choose, since pods change far more often than routes.
func (v *view) readCanaryPods(ctx context.Context, objects routing.Reader, baseline destination) error {
	if v.canaryPods != nil || baseline.Subset == "" || v.target.Release() {
		return nil
	}
	pods, err := workload.FindPods(ctx, objects, v.target.Namespace, workload.Selectors{Service: v.behind(baseline)})
	v.canaryPods = pods.LabelsOf(v.target, v.target.Canary.Name)
	return err
}

// checkNewSubset refuses to add a subset that would select none of the canary's pods.
func (v *view) checkNewSubset(s *route) error {
	wanted := v.canaryLabels(s)
	picked := func(pod labels.Set) bool { return wanted.AsSelectorPreValidated().Matches(pod) }
	if len(v.canaryPods) == 0 || slices.ContainsFunc(v.canaryPods, picked) {
		return nil
	}
	lacking := maps.Clone(wanted)
	maps.DeleteFunc(lacking, func(label, value string) bool {
		return !slices.ContainsFunc(v.canaryPods, func(pod labels.Set) bool { return pod[label] != value })
	})
	return fault.Errorf(fault.SubsetMissing,
		"no pod of %s has the labels %s, so a copy of subset %s would select none; "+
			"label the pods, or define a subset for them",
		v.target.Canary.Name, lacking, s.Baseline.Subset)
}

func (v *view) canaryLabels(s *route) labels.Set {
	return v.labelsFor(s.Baseline, s.Canary, v.target.Baseline.Name, v.target.Canary.Name)
}
