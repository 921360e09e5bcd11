package istio

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/weighted"
)

// shadowOf names the earlier routes that, between them, take every request of a route. It is empty if any gets through.
func (v *view) shadowOf(r *route) string {
	earlier := slices.DeleteFunc(slices.Clone(v.routes[:slices.Index(v.routes, r)]), func(other *route) bool {
		return other.root != r.root || other.protocol != r.protocol
	})
	var names []string
	for _, match := range r.matches() {
		i := slices.IndexFunc(earlier, func(other *route) bool {
			return slices.ContainsFunc(other.matches(), func(wide object.Fields) bool { return covers(wide, match) })
		})
		if i < 0 {
			return ""
		}
		if name := routeName(r.protocol, earlier[i].index, earlier[i].http.GetName()); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " with ")
}

// matches returns a route's matches, each joined with each of the route that delegates to it.
func (r *route) matches() []object.Fields {
	var joined []object.Fields
	for _, outer := range weighted.Alternatives(r.parentMatches) {
		for _, inner := range weighted.Alternatives(object.Items(r.fields(r.Raw), "match")) {
			match := maps.Clone(outer)
			maps.Copy(match, inner)
			for _, key := range []string{"headers", "queryParams", "withoutHeaders", "sourceLabels"} {
				both := object.Fields{}
				maps.Copy(both, object.Map(outer, key))
				maps.Copy(both, object.Map(inner, key))
				match[key] = both
			}
			joined = append(joined, match)
		}
	}
	return joined
}

// covers reports whether every request that meets the narrow match is sure to meet the wide one.
func covers(wide, narrow object.Fields) bool {
	for key, condition := range wide {
		var holds bool
		switch key {
		case "name", "statPrefix", "ignoreUriCase":
			holds = true
		case "uri":
			holds = coversURI(wide, narrow)
		case "method", "authority", "scheme":
			holds = coversText(object.Map(wide, key), object.Map(narrow, key))
		case "headers", "queryParams":
			holds = every(object.Map(wide, key), func(name string) bool {
				return coversText(object.Map(wide, key, name), object.Map(narrow, key, name))
			})
		case "withoutHeaders", "sourceLabels":
			holds = every(object.Map(wide, key), func(name string) bool {
				return reflect.DeepEqual(object.Map(wide, key)[name], object.Map(narrow, key)[name])
			})
		default:
			holds = reflect.DeepEqual(condition, narrow[key]) || includes(condition, narrow[key])
		}
		if !holds {
			return false
		}
	}
	return true
}

func every(fields object.Fields, holds func(name string) bool) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(fields)), func(name string) bool { return !holds(name) })
}

// includes compares lists of alternatives, such as gateways or SNI hosts. An empty list admits all.
func includes(wide, narrow any) bool {
	all, isList := wide.([]any)
	some, _ := narrow.([]any)
	return isList && (len(all) == 0 || len(some) > 0 && !slices.ContainsFunc(some, func(item any) bool {
		return !slices.ContainsFunc(all, func(other any) bool { return reflect.DeepEqual(item, other) })
	}))
}

func coversURI(wide, narrow object.Fields) bool {
	outer, inner := object.Map(wide, "uri"), object.Map(narrow, "uri")
	switch {
	case coversText(outer, object.Fields{"prefix": "/"}):
		return true
	case object.Bool(wide, "ignoreUriCase") && outer["regex"] == nil && inner["regex"] == nil:
		return coversText(lower(outer), lower(inner))
	}
	return !object.Bool(narrow, "ignoreUriCase") && coversText(outer, inner)
}

func lower(stringMatch object.Fields) object.Fields {
	lowered := object.Fields{}
	for kind, text := range object.Strings(stringMatch) {
		lowered[kind] = strings.ToLower(text)
	}
	return lowered
}

// coversText compares two of Istio's StringMatches. A nil one is no condition, and an empty one asks for any value.
func coversText(wide, narrow object.Fields) bool {
	switch {
	case narrow == nil:
		return false
	case len(wide) == 0 || object.Equal(wide, narrow):
		return true
	case narrow["exact"] != nil:
		return admits(wide, object.String(narrow, "exact"))
	}
	// What is left of the narrow match is open at its end, and only a wide one that is open too can cover it.
	start := object.String(narrow, "prefix")
	if expression, err := regexp.Compile(object.String(narrow, "regex")); err == nil && start == "" {
		start, _ = expression.LiteralPrefix()
	}
	expression := object.String(wide, "regex")
	open := strings.HasSuffix(expression, ".*") && !strings.HasSuffix(expression, `\.*`) &&
		!strings.Contains(expression, "|")
	return wide["prefix"] != nil && admits(wide, start) || open && header.Matches(expression, start)
}
