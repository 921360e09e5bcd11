package gatewayapi

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// addMirror copies a percentage of a rule's requests to the canary.
func (v *view) addMirror(rule object.Fields, s *rule, percent int) error {
	if percent == 0 {
		return nil
	}
	if refersToPool(s.Canary.Fields) {
		return fault.Errorf(fault.StepUnsupported,
			"%s leads to an InferencePool, and a mirror can lead only to a Service; take the mirror steps out of the plan", s)
	}
	if err := v.confine(s.Canary, s.Baseline); err != nil {
		return err
	}
	reference := object.Copy(s.Canary.Fields)
	delete(reference, "weight")
	delete(reference, "filters")
	object.SetItems(rule, "filters", append(object.Items(rule, "filters"), object.Fields{
		"type":          string(gatewayv1.HTTPRouteFilterRequestMirror),
		"requestMirror": object.Fields{"backendRef": reference, "percent": int64(percent)},
	}))
	return nil
}

// removeMirrors takes away a rule's mirrors to the canary, whose backend is given if the rule has one.
func (v *view) removeMirrors(rule object.Fields, canary backend) {
	object.SetItems(rule, "filters", slices.DeleteFunc(object.Items(rule, "filters"), func(filter object.Fields) bool {
		reference := object.Map(filter, "requestMirror", "backendRef")
		if reference == nil {
			return false
		}
		b := v.readBackend(reference)
		return v.side(b, false) == split.Canary || len(v.target.Canary.Destination.Headers) == 0 && b.SameCluster(canary)
	}))
}

// ownPrefix starts the names of this target's match rules. A digest is a valid name for any version.
func (v *view) ownPrefix() string {
	digest := sha256.Sum256([]byte(v.target.Service + "/" + v.target.Canary.Name))
	return fmt.Sprintf("%s%x-", routing.AddedRulePrefix, digest[:4])
}

// ruleName names one of the rules that Gavel adds for a rule.
func (v *view) ruleName(r *rule, i int) string {
	if i == 0 {
		return fmt.Sprint(v.ownPrefix(), r.ordinal)
	}
	return fmt.Sprintf("%s%d-%d", v.ownPrefix(), r.ordinal, i+1)
}

// matchRules returns copies of a rule that send its matching requests to the canary: none if no request can match.
func (v *view) matchRules(original object.Fields, s *rule) ([]added, error) {
	rule, canary := object.Copy(original), object.Copy(s.Canary.Fields)
	canary["weight"] = int64(100)
	object.SetItems(rule, "backendRefs", []object.Fields{canary})
	removeCookies(rule)
	return v.narrowed(s, rule, v.target.Match)
}

// setMatchRules replaces the rules that Gavel has added for this target. They go last, so that the user's rules win
// any tie, but for those that must win one.
func (v *view) setMatchRules(route *unstructured.Unstructured, wanted []added) {
	spec := object.Map(route.Object, "spec")
	var rules, last []object.Fields
	for i, rule := range object.Items(spec, "rules") {
		for _, a := range wanted {
			if a.before != nil && a.before.index == i {
				rules = append(rules, a.fields)
			}
		}
		if !strings.HasPrefix(object.String(rule, "name"), v.ownPrefix()) {
			rules = append(rules, rule)
		}
	}
	for _, a := range wanted {
		if a.before == nil {
			last = append(last, a.fields)
		}
	}
	// Only a fixed order keeps two experiments on one route from swapping theirs for ever.
	first := len(rules)
	for first > 0 && object.IsAddedRule(rules[first-1]) && len(last) > 0 {
		first--
	}
	rules = append(rules, last...)
	slices.SortStableFunc(rules[first:], func(a, b object.Fields) int { return strings.Compare(owner(a), owner(b)) })
	object.SetItems(spec, "rules", rules)
}

// owner returns the start of a match rule's name, which is the same for all of one target's.
func owner(rule object.Fields) string {
	digest, _, _ := strings.Cut(strings.TrimPrefix(object.String(rule, "name"), routing.AddedRulePrefix), "-")
	return digest
}
