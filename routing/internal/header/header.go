// Package header turns a step's match and its affinity into conditions on a request.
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
)

// Condition is a condition on one request header, whose name is in lower case.
type Condition struct {
	Name, Value string
	// Regex says that Value is an RE2 expression for the whole header.
	Regex bool
}

// Request is what a request must meet. The text of its path, method and query is literal, as a URL spells it.
type Request struct {
	// Headers are in order of name.
	Headers []Condition
	// PathPrefix stands for whole segments, and has no slash at its end.
	Path, PathPrefix string
	Method           string
	Query            map[string]string
}

var (
	token = regexp.MustCompile("^[-A-Za-z0-9!#$%&'*+.^_`|~]+$")
	// These are the characters that RFC 3986 allows in each part of a URL.
	urlPath    = regexp.MustCompile(`^(/([-\w.~!$&'()*+,;=:@/]|%[[:xdigit:]]{2})*)?$`)
	queryName  = regexp.MustCompile(`^([-\w.~!$'()*+,;:@/?\[\]]|%[[:xdigit:]]{2})+$`)
	queryValue = regexp.MustCompile(`^([-\w.~!$'()*+,;=:@/?\[\]]|%[[:xdigit:]]{2})+$`)
)

// Parse returns the conditions of a match, or the finding that says why no proxy could apply it.
func Parse(match routing.Match) (Request, error) {
	refuse := func(format string, args ...any) (Request, error) {
		return Request{}, fault.Errorf(fault.StepUnsupported, format, args...)
	}
	headers, err := Conditions(match)
	if err != nil {
		return Request{}, err
	}
	r := Request{
		Headers: headers, Path: match.Path, PathPrefix: strings.TrimRight(match.PathPrefix, "/"),
		Method: match.Method, Query: match.Query,
	}
	for _, path := range []string{match.Path, match.PathPrefix} {
		if !urlPath.MatchString(path) {
			return refuse("no request can have the path %q; write it as a URL does, and put any parameters under query", path)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Query)) {
		if value := r.Query[name]; !queryName.MatchString(name) || !queryValue.MatchString(value) {
			return refuse("no request can have the query parameter %q with the value %q; write both as a URL does", name, value)
		}
	}
	switch {
	case match.Path != "" && match.PathPrefix != "":
		return refuse("a match has both a path and a pathPrefix; keep one")
	case r.Method != "" && !token.MatchString(r.Method):
		return refuse("no request can have the method %q; correct the match", r.Method)
	case len(r.Headers)+len(r.Query) == 0 && r.Path+r.PathPrefix+r.Method == "":
		return refuse("a match with no condition that a request could miss would send the canary every request; add one")
	}
	return r, nil
}

// Conditions returns those on headers and cookies, in order of name.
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
	if err := shapes.Supports(router, target, t); err != nil {
		return err
	}
	if cookie := target.Affinity.Cookie; target.Sticky(t) && !token.MatchString(cookie) {
		return fault.Errorf(fault.StepUnsupported, "no cookie can have the name %q; correct affinity.cookie", cookie)
	}
	if !t.Matched {
		return nil
	}
	for _, match := range target.Match {
		if _, err := Parse(match); err != nil {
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
	return fault.Errorf(fault.StepUnsupported, "no request that %s takes can meet the step's match, so the canary would get none; match on something else", route)
}
