package istio

import (
	"maps"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

const setCookie = "set-cookie"

// stickyRoutes returns the copies of a shifted route that keep users on their version: one for each version's cookie,
// and one that draws a version for everybody else and sets its cookie. Without them a cookie means nothing.
func (v *view) stickyRoutes(shifted object.Fields, s *route, want routing.Traffic) (routes []object.Fields, err error) {
	drawing := object.Copy(shifted)
	for _, side := range []struct {
		version    routing.Version
		own, other destination
	}{{v.target.Baseline, s.Baseline, s.Canary}, {v.target.Canary, s.Canary, s.Baseline}} {
		following, err := s.narrowed(only(shifted, side.own, side.other),
			[]routing.Match{header.Returning(v.target, side.version, want)})
		if err != nil {
			return nil, err
		}
		routes = append(routes, following...)

		destinations := object.Items(drawing, "route")
		drawn := destinations[slices.IndexFunc(destinations, is(side.own))]
		if touchesCookies(drawn, "add", "set") || s.dropsCookies() {
			return nil, fault.Errorf(fault.StepUnsupported, "%s changes Set-Cookie already; take affinity out of the step", s)
		}
		object.Ensure(drawn, "headers", "response", "add")[setCookie] = header.SetCookie(v.target, side.version, want)
	}
	return append(routes, drawing), nil
}

// only returns a copy of a route in which one version has the weight of both. A third destination keeps its share.
func only(route object.Fields, own, other destination) object.Fields {
	route = object.Copy(route)
	destinations := object.Items(route, "route")
	kept := destinations[slices.IndexFunc(destinations, is(own))]
	dropped := destinations[slices.IndexFunc(destinations, is(other))]
	kept["weight"] = object.Weight(kept, "weight", 0) + object.Weight(dropped, "weight", 0)
	object.SetItems(route, "route", slices.DeleteFunc(destinations, is(other)))
	return route
}

// is returns a test of whether an entry of a route is this destination.
func is(d destination) func(object.Fields) bool {
	return func(fields object.Fields) bool { return d.Is(readDestination(fields, d.Home, d.Home)) }
}

func touchesCookies(destination object.Fields, operations ...string) bool {
	return slices.ContainsFunc(operations, func(operation string) bool {
		return namesSetCookie(slices.Collect(maps.Keys(object.Map(destination, "headers", "response", operation))))
	})
}

// dropsCookies reports whether a route replaces or removes the Set-Cookie headers that its destinations add.
func (r *route) dropsCookies() bool {
	own, inherited := r.http.GetHeaders().GetResponse(), r.parent.GetHeaders().GetResponse()
	return namesSetCookie(slices.Concat(own.GetRemove(), inherited.GetRemove(),
		slices.Collect(maps.Keys(own.GetSet())), slices.Collect(maps.Keys(inherited.GetSet()))))
}

func namesSetCookie(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, setCookie) })
}
