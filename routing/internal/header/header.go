// Package header turns a step's match into conditions on request headers.
package header

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

// Condition is a condition on one request header, whose name is in lower case.
type Condition struct {
	Name, Value string
	// Regex says that Value is an RE2 expression for the whole header.
	Regex bool
}

var token = regexp.MustCompile("^[-A-Za-z0-9!#$%&'*+.^_`|~]+$")

// Conditions returns the conditions that a request must all meet, in order of name.
func Conditions(match routing.Match) ([]Condition, error) {
	var headers []Condition
	for _, name := range slices.Sorted(maps.Keys(match.Headers)) {
		value := match.Headers[name]
		if !token.MatchString(name) || value == "" || !printable(value) {
			return nil, fault.Errorf(fault.StepUnsupported, "no request can have the header %q with the value %q; correct the match", name, value)
		}
		headers = append(headers, Condition{Name: strings.ToLower(name), Value: value})
	}
	for name, value := range match.Cookies {
		if !token.MatchString(name) || strings.Contains(value, ";") || !printable(value) {
			return nil, fault.Errorf(fault.StepUnsupported, "no request can have the cookie %q with the value %q; correct the match", name, value)
		}
		headers = append(headers, Condition{Name: "cookie", Value: `^(.*;\s*)?` + regexp.QuoteMeta(name+"="+value) + `(;.*)?$`, Regex: true})
	}
	if len(headers) == 0 {
		return nil, fault.Errorf(fault.StepUnsupported, "a match with no header and no cookie would send the canary every request; name one")
	}
	slices.SortStableFunc(headers, func(a, b Condition) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(headers); i++ {
		if headers[i].Name == headers[i-1].Name {
			return nil, fault.Errorf(fault.StepUnsupported, "a match can hold only one condition on the header %s; keep one", headers[i].Name)
		}
	}
	return headers, nil
}

func printable(value string) bool {
	return utf8.ValidString(value) && !strings.ContainsFunc(value, unicode.IsControl)
}

// Supports returns why a router that can mirror and match still cannot give a target some traffic.
// The noun is the router's word for a destination.
func Supports(router string, shapes routing.Shapes, target routing.Target, t routing.Traffic, noun string) error {
	if t.Mirror > 0 && len(target.Canary.Destination.Headers) > 0 {
		return fault.Errorf(fault.StepUnsupported,
			"a mirror cannot set the headers that pick the canary's %s; take the mirror step out of the plan", noun)
	}
	if err := shapes.Supports(router, target, t); err != nil || !t.Matched {
		return err
	}
	for _, match := range target.Match {
		if _, err := Conditions(match); err != nil {
			return err
		}
	}
	return nil
}

// Matches reports whether an RE2 expression matches the whole of a value, as proxies apply it.
func Matches(expression, value string) bool {
	matched, err := regexp.MatchString("^(?:"+expression+")$", value)
	return matched && err == nil
}

// Unmatchable is the refusal of a match that contradicts every route's own.
func Unmatchable(route string) error {
	return fault.Errorf(fault.StepUnsupported, "no request that %s takes can meet the step's match, so the canary would get none; match on another header", route)
}

// Combine returns every pairing of a step's match with one of a route's, which with none takes every request.
// Narrow adds the conditions to a copy of the route's match, or returns nil if no request could meet them all.
func Combine(existing []object.Fields, matches []routing.Match, narrow func(object.Fields, []Condition) (object.Fields, error)) ([]object.Fields, error) {
	if len(existing) == 0 {
		existing = []object.Fields{{}}
	}
	var combined []object.Fields
	for _, match := range matches {
		conditions, err := Conditions(match)
		if err != nil {
			return nil, err
		}
		for _, fields := range existing {
			narrowed, err := narrow(object.Copy(fields), conditions)
			if err != nil {
				return nil, err
			}
			if narrowed != nil {
				combined = append(combined, narrowed)
			}
		}
	}
	return combined, nil
}
