package istio

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/weighted"
)

// A gateway merges the VirtualServices of one host in no defined order, and moves the routes that take every request
// to the end. A copy of such a route has a condition, so it stays where it is and may come before another's routes.

// checkMerged refuses a step whose copies of a route could take the requests of another VirtualService.
func (v *view) checkMerged(ctx context.Context, objects routing.Reader, s *route, want routing.Traffic) error {
	if s.http == nil || !want.Matched && !v.target.Sticky(want) || !slices.ContainsFunc(s.matches(), takesAll) {
		return nil
	}
	gateways := s.root.locate(s.gateways())
	if len(gateways) == 0 {
		return nil
	}
	all, err := object.InSight(ctx, objects, routing.VirtualServiceKind, v.target.Namespace, func(text string) bool {
		return slices.ContainsFunc(gateways, func(at types.NamespacedName) bool { return strings.Contains(text, at.Name) })
	})
	if err != nil {
		return fmt.Errorf("listing VirtualServices: %w", err)
	}
	taken := [][]condition{nil} // a cookie comes with any path
	if want.Matched {
		if taken, err = alternatives(v.target.Match); err != nil {
			return err
		}
	}
	for i := range all {
		other, err := decode(&all[i])
		if err != nil || object.ID(other.raw) == object.ID(s.root.raw) {
			continue
		}
		shared := slices.ContainsFunc(other.locate(other.gateways()), func(at types.NamespacedName) bool { return slices.Contains(gateways, at) })
		if shared && other.sharesHost(s.root) && other.mayServe(taken) {
			return fault.Errorf(fault.StepUnsupported,
				"%s takes every request, and the gateway could put the step's copy of it before the routes of VirtualService %s; "+
					"give the route a path of its own, merge the two VirtualServices, or take the step out",
				s, routing.Reference(other.raw, v.target.Namespace))
		}
	}
	return nil
}

// takesAll reports whether a match has no condition that the proxy tests.
func takesAll(match object.Fields) bool {
	uri := object.Map(match, "uri")
	return (len(uri) == 0 || uri["prefix"] == "/" || uri["regex"] == ".*") &&
		!slices.ContainsFunc([]string{"headers", "withoutHeaders", "queryParams", "method", "authority", "scheme"},
			func(field string) bool { return len(object.Map(match, field)) > 0 })
}

// locate returns the Gateways among those that a document names.
func (d *document) locate(gateways []string) (found []types.NamespacedName) {
	for _, reference := range gateways {
		if namespace, name := parseGateway(reference, d.raw.GetNamespace()); reference != mesh {
			found = append(found, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	return found
}

// sharesHost counts a wildcard too, since the Gateway's own hosts may narrow it to the other's.
func (d *document) sharesHost(other *document) bool {
	covers := func(wide, narrow string) bool {
		suffix, wildcard := strings.CutPrefix(strings.ToLower(wide), "*")
		return strings.EqualFold(wide, narrow) || wildcard && strings.HasSuffix(strings.ToLower(narrow), suffix)
	}
	return slices.ContainsFunc(d.spec.GetHosts(), func(own string) bool {
		return slices.ContainsFunc(other.spec.GetHosts(), func(theirs string) bool { return covers(own, theirs) || covers(theirs, own) })
	})
}

// mayServe reports whether a route that is not moved to the end may take a path of one of the alternatives.
func (d *document) mayServe(alternatives [][]condition) bool {
	for _, route := range object.Items(d.raw.Object, "spec", "http") {
		for _, match := range weighted.Alternatives(object.Items(route, "match")) {
			if takesAll(match) && route["delegate"] == nil || object.IsAddedRule(route) {
				continue
			}
			uri := object.Map(match, "uri")
			misses := func(c condition) bool {
				return c.field == "uri" && uri["regex"] == nil && intersect(uri, c.text, true) == nil
			}
			if slices.ContainsFunc(alternatives, func(conditions []condition) bool { return !slices.ContainsFunc(conditions, misses) }) {
				return true
			}
		}
	}
	return false
}
