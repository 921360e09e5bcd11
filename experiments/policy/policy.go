// Package policy works out what RolloutPolicies make of a rollout: which cover it, whether one freezes it,
// and its effective spec. It does no I/O.
package policy

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/formats/printable"
)

// Terms are what one policy asks of a rollout. A checkpoint keeps them, so their JSON names never change.
type Terms struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Central says that the policy is in the controller's namespace.
	Central  bool                    `json:"central,omitempty"`
	Defaults v1alpha1.PolicyDefaults `json:"defaults,omitzero"`
	Required v1alpha1.Requirements   `json:"required,omitzero"`
	// Error is set for a policy that is invalid.
	Error string `json:"error,omitempty"`
}

func (t Terms) String() string { return t.Namespace + "/" + t.Name }

func (t Terms) sameAs(o Terms) bool { return t.Namespace == o.Namespace && t.Name == o.Name }

// Set is a cluster's policies at one time. The zero value has none.
type Set struct {
	// entries are in the order in which defaults apply.
	entries []entry
	// NamespaceLabels reports false for a namespace whose labels are out of sight. It may be nil.
	NamespaceLabels func(namespace string) (map[string]string, bool)
	// Enforced is for a controller, which may not guess at labels that are out of sight. A preview takes them as met.
	Enforced bool
}

type entry struct {
	Terms
	priority            int32
	rollouts, namespace labels.Selector
	frozen              *v1alpha1.Frozen
}

// NewSet takes the policies, and the controller's namespace.
func NewSet(policies []v1alpha1.RolloutPolicy, home string) Set {
	var set Set
	for _, p := range policies {
		e := entry{priority: p.Spec.Priority, frozen: p.Spec.Frozen, Terms: Terms{
			Namespace: p.Namespace, Name: p.Name, Central: p.Namespace == home,
			Defaults: p.Spec.Defaults, Required: p.Spec.Required,
		}}
		e.rollouts, _ = selector(p.Spec.Selector) // Validate reports the errors
		e.namespace, _ = selector(p.Spec.NamespaceSelector)
		if err := Validate(p.Spec); err != nil {
			e.Error = err.Error()
		}
		set.entries = append(set.entries, e)
	}
	slices.SortFunc(set.entries, func(a, b entry) int {
		return cmp.Or(centralLast(a.Terms, b.Terms), cmp.Compare(b.priority, a.priority), cmp.Compare(a.Name, b.Name))
	})
	return set
}

func centralLast(a, b Terms) int {
	switch {
	case a.Central == b.Central:
		return 0
	case a.Central:
		return 1
	}
	return -1
}

// selector matches everything if it is absent or invalid, so that a typing error frees nobody from a policy.
func selector(s *metav1.LabelSelector) (labels.Selector, error) {
	parsed, err := metav1.LabelSelectorAsSelector(s)
	if s == nil || err != nil {
		return labels.Everything(), err
	}
	return parsed, nil
}

// Covering returns the terms for a rollout, in the order in which their defaults apply.
// A policy that only freezes has none.
func (s Set) Covering(namespace string, rollout map[string]string) (terms []Terms) {
	for i := range s.entries {
		e := &s.entries[i]
		switch covers, unseen := s.covers(e, namespace, rollout); {
		case !covers || !e.asksAnything():
		case unseen != "" && s.Enforced:
			// To apply it could give production the defaults meant for tests, and to skip it could drop a requirement.
			terms = append(terms, Terms{Namespace: e.Namespace, Name: e.Name, Central: e.Central, Error: fmt.Sprintf(
				"spec.namespaceSelector: the controller cannot read the label %q of the namespace %s; select by %s",
				unseen, namespace, corev1.LabelMetadataName)})
		default:
			terms = append(terms, e.Terms)
		}
	}
	return terms
}

// Frozen says, as a clause, which policy freezes a rollout. It is empty if none does.
// A policy that the rollout started with counts whatever its labels are now. One that only freezes goes by the present labels.
func (s Set) Frozen(namespace string, rollout map[string]string, started []Terms) string {
	for i := range s.entries {
		e := &s.entries[i]
		if e.frozen == nil {
			continue
		}
		if covers, _ := s.covers(e, namespace, rollout); covers || slices.ContainsFunc(started, e.sameAs) {
			return fmt.Sprintf("RolloutPolicy %s is frozen (%s)", e.Terms, printable.Remark(e.frozen.Reason))
		}
	}
	return ""
}

// covers errs toward the policy. Unseen is a label of the namespace that it has had to take as met.
func (s Set) covers(e *entry, namespace string, rollout map[string]string) (covers bool, unseen string) {
	if !e.Central && e.Namespace != namespace || !e.rollouts.Matches(labels.Set(rollout)) {
		return false, ""
	}
	if s.NamespaceLabels != nil {
		if found, known := s.NamespaceLabels(namespace); known {
			return e.namespace.Matches(labels.Set(found)), ""
		}
	}
	asked, _ := e.namespace.Requirements()
	for _, r := range asked {
		if r.Key() != corev1.LabelMetadataName {
			unseen = r.Key()
		} else if !r.Matches(labels.Set{r.Key(): namespace}) {
			return false, ""
		}
	}
	return true, unseen
}
