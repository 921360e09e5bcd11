package gatewayapi

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// The API's limits: on a weight; on a route's rules, a rule's backends and a match's headers; and on matches.
const (
	maxWeight       = 1_000_000
	maxItems        = 16
	maxRuleMatches  = 64
	maxRouteMatches = 128
)

var weights = split.List{Key: "backendRefs", Limit: maxWeight}

// shift works out the changes of all routes, whose rules have been chosen.
func (r router) shift(
	ctx context.Context, objects routing.Reader, views []*view, want routing.Traffic,
) (changes []routing.Change, err error) {
	matched := false
	for _, v := range views {
		own := want
		if v.supports(r.target, want) != nil {
			own = routing.Traffic{}
		}
		if own.Matched || r.target.Sticky(own) {
			if err := v.findNeighbours(ctx, objects, views); err != nil {
				return nil, err
			}
		}
		after, lowers := v.raw.DeepCopy(), false
		var rules []added
		for _, s := range v.shifts {
			further, err := v.shiftRule(after, s, own)
			if err != nil {
				return nil, err
			}
			rules, lowers = append(rules, further...), lowers || s.Split.Percent() > want.Weight
		}
		v.setMatchRules(after, rules)
		if matched = matched || len(rules) > 0; len(rules) > 0 && !fits(after) {
			return nil, fault.Errorf(fault.StepUnsupported,
				"%s has no room for the rules that the step needs, as it may hold only %d, with %d matches; split the route",
				object.Name(v.raw), maxItems, maxRouteMatches)
		}
		changes = append(changes, object.Changes(v.raw, after, lowers)...)
	}
	if want.Matched && !matched {
		return nil, header.Unmatchable(object.Name(views[0].raw))
	}
	return changes, nil
}

// shiftRule changes one rule in a copy of the route, and returns the rules to add for it.
func (v *view) shiftRule(after *unstructured.Unstructured, s *rule, want routing.Traffic) (rules []added, err error) {
	fields := s.fields(after)
	if err := s.SetWeights(v.target, weights, fields, want.Weight); err != nil {
		return nil, err
	}
	if !s.Split.Has(split.Canary) && !v.target.Release() {
		object.SetAdded(after, v.target.Service, v.target.Canary.Name, true)
	}
	v.removeMirrors(fields, s.Canary)
	removeCookies(fields)
	switch {
	case want.Matched:
		rules, err = v.matchRules(fields, s)
	case v.target.Sticky(want):
		rules, err = v.stick(fields, s, want)
	default:
		err = v.addMirror(fields, s, want.Mirror)
	}
	for i, rule := range rules {
		rule.fields["name"] = v.ruleName(s, i)
	}
	return rules, err
}

func fits(route *unstructured.Unstructured) bool {
	rules, all, most := object.Items(route.Object, "spec", "rules"), 0, 0
	for _, rule := range rules {
		n := max(len(object.Items(rule, "matches")), 1)
		all, most = all+n, max(most, n)
	}
	return len(rules) <= maxItems && all <= maxRouteMatches && most <= maxRuleMatches
}

func (v *view) missing(b backend) bool { return b.Service != "" && v.services.Missing(b.Service) }
