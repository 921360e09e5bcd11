package gatewayapi

import (
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

// The API's own sessionPersistence would keep a user on the canary after a rollback. So each version's backend sets
// a cookie, and a rule for each cookie leads back to that version. Without its rule a cookie means nothing.

const responseModifier = "responseHeaderModifier"

// stick gives a shifted rule's two backends their cookies, and returns the rules that follow those.
func (v *view) stick(rule object.Fields, s *rule, want routing.Traffic) (rules []added, err error) {
	sides := []struct {
		version    routing.Version
		own, other backend
	}{{v.target.Baseline, s.Baseline, s.Canary}, {v.target.Canary, s.Canary, s.Baseline}}
	// The copies set the cookies too, since Traefik before 3.7.6 gives a Service the filters of its last mention.
	for _, side := range sides {
		if !addCookie(v.find(rule, side.own), header.SetCookie(v.target, side.version, want)) {
			return nil, fault.Errorf(fault.StepUnsupported,
				"backend %s in %s changes Set-Cookie already; take affinity out of the step",
				side.own.Host.Name, s)
		}
	}
	for _, side := range sides {
		// A third backend keeps its share of these users too.
		alone := object.Copy(rule)
		own, other := v.find(alone, side.own), v.find(alone, side.other)
		both := object.Weight(own, "weight", 1) + object.Weight(other, "weight", 1)
		own["weight"], other["weight"] = min(both, maxWeight), int64(0)
		following, err := v.narrowed(s, alone, []routing.Match{header.Returning(v.target, side.version, want)})
		if err != nil {
			return nil, err
		}
		rules = append(rules, following...)
	}
	return rules, nil
}

// find returns a version's entry in a rule that has been shifted.
func (v *view) find(rule object.Fields, b backend) object.Fields {
	references := object.Items(rule, "backendRefs")
	return references[slices.IndexFunc(references, func(entry object.Fields) bool { return b.Is(v.readBackend(entry)) })]
}

func isSetCookie(entry object.Fields) bool {
	return strings.EqualFold(object.String(entry, "name"), "set-cookie")
}

// addCookie reports false if the backend has a Set-Cookie of its own. It can have only one filter for responses.
func addCookie(reference object.Fields, value string) bool {
	filters := object.Items(reference, "filters")
	i := slices.IndexFunc(filters, func(filter object.Fields) bool { return filter[responseModifier] != nil })
	if i < 0 {
		i, filters = len(filters), append(filters, object.Fields{"type": string(gatewayv1.HTTPRouteFilterResponseHeaderModifier)})
		object.SetItems(reference, "filters", filters)
	}
	modifier := object.Ensure(filters[i], responseModifier)
	if slices.ContainsFunc(slices.Concat(object.Items(modifier, "add"), object.Items(modifier, "set")), isSetCookie) {
		return false
	}
	object.SetItems(modifier, "add", append(object.Items(modifier, "add"), object.Fields{"name": "set-cookie", "value": value}))
	return true
}

// removeCookies undoes addCookie on all of a rule's backends.
func removeCookies(rule object.Fields) {
	own := func(entry object.Fields) bool {
		return isSetCookie(entry) && header.IsOwnCookie(object.String(entry, "value"))
	}
	for _, reference := range object.Items(rule, "backendRefs") {
		object.SetItems(reference, "filters", slices.DeleteFunc(object.Items(reference, "filters"), func(filter object.Fields) bool {
			modifier := object.Map(filter, responseModifier)
			if !slices.ContainsFunc(object.Items(modifier, "add"), own) {
				return false
			}
			object.SetItems(modifier, "add", slices.DeleteFunc(object.Items(modifier, "add"), own))
			return len(modifier) == 0
		}))
	}
}
