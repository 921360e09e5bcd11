package istio

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/weighted"
)

// condition is one of Istio's StringMatches, and the place in a match where it goes.
type condition struct {
	// name is that of a header or a query parameter.
	field, name string
	text        object.Fields
}

func (c condition) in(match object.Fields) object.Fields {
	if c.name == "" {
		return object.Map(match, c.field)
	}
	return object.Map(match, c.field, c.name)
}

func (c condition) set(match, text object.Fields) {
	if c.name == "" {
		match[c.field] = object.Copy(text)
	} else {
		object.Ensure(match, c.field)[c.name] = object.Copy(text)
	}
}

// alternatives returns the lists of conditions, one of which a request must meet to meet one of the matches.
// Istio's prefixes know nothing of segments, so a path prefix takes two.
func alternatives(matches []routing.Match) (all [][]condition, err error) {
	exact := func(text string) object.Fields { return object.Fields{"exact": text} }
	for _, match := range matches {
		request, err := header.Parse(match)
		if err != nil {
			return nil, err
		}
		var common []condition
		for _, h := range request.Headers {
			text := exact(h.Value)
			if h.Regex {
				text = object.Fields{"regex": h.Value}
			}
			common = append(common, condition{"headers", h.Name, text})
		}
		for _, name := range slices.Sorted(maps.Keys(request.Query)) {
			common = append(common, condition{"queryParams", name, exact(request.Query[name])})
		}
		if request.Method != "" {
			common = append(common, condition{"method", "", exact(request.Method)})
		}
		at := func(uri object.Fields) []condition { return append(slices.Clip(common), condition{"uri", "", uri}) }
		switch prefix := request.PathPrefix; {
		case request.Path != "":
			all = append(all, at(exact(request.Path)))
		case prefix != "":
			all = append(all, at(exact(prefix)), at(object.Fields{"prefix": prefix + "/"}))
		default:
			all = append(all, common)
		}
	}
	return all, nil
}

// narrowed returns copies of a route that take those of its requests which meet one of the matches: none if no
// request can. There are several only where they need different rewrites.
func (r *route) narrowed(original object.Fields, matches []routing.Match) (copies []object.Fields, err error) {
	all, err := alternatives(matches)
	if err != nil {
		return nil, err
	}
	var seen []object.Fields
	for _, conditions := range all {
		for _, own := range weighted.Alternatives(object.Items(original, "match")) {
			for _, outer := range weighted.Alternatives(r.parentMatches) {
				match, err := r.narrow(own, outer, conditions)
				if err != nil {
					return nil, err
				}
				if match == nil || slices.ContainsFunc(seen, func(m object.Fields) bool { return object.Equal(m, match) }) {
					continue
				}
				seen = append(seen, match)
				route := object.Copy(original)
				delete(route, "match")
				r.keepRewrite(route, uriOf(own, outer), object.Map(match, "uri"))
				last := len(copies) - 1
				if last < 0 || !object.Equal(object.Map(copies[last], "rewrite"), object.Map(route, "rewrite")) {
					copies, last = append(copies, route), last+1
				}
				object.SetItems(copies[last], "match", append(object.Items(copies[last], "match"), match))
			}
		}
	}
	return copies, nil
}

func uriOf(own, outer object.Fields) object.Fields {
	if uri := object.Map(own, "uri"); uri != nil {
		return uri
	}
	return object.Map(outer, "uri")
}

// narrow adds conditions to a copy of one of a route's matches, or returns nil if no request could meet them all.
// outer is a match of the route that delegates to this one. Istio drops a route that is at odds with that.
func (r *route) narrow(own, outer object.Fields, conditions []condition) (object.Fields, error) {
	match := object.Copy(own)
	for _, field := range []string{"ignoreUriCase", "sourceNamespace"} {
		if len(own) == 0 && outer[field] != nil {
			match[field] = outer[field]
		}
	}
	for _, c := range conditions {
		existing, inherited := c.in(own), c.in(outer)
		if existing == nil {
			existing = inherited
		}
		isRegex := existing["regex"] != nil
		if inherited["regex"] != nil || isRegex && c.text["exact"] == nil || len(existing) > 0 && c.text["regex"] != nil {
			return nil, fault.Errorf(fault.StepUnsupported,
				"%s has a condition on %s that Istio cannot join with the step's; match on something else, or take the step out",
				r, cmp.Or(c.name, c.field))
		}
		if c.field == "uri" && isRegex && r.parent == nil {
			delete(match, "ignoreUriCase") // it did nothing to the expression, and would widen the path
		}
		both := intersect(existing, c.text, c.field == "uri" && !isRegex && object.Bool(match, "ignoreUriCase"))
		if both == nil {
			return nil, nil
		}
		c.set(match, both)
	}
	return match, nil
}

// intersect returns whichever of two StringMatches lies within the other, or nil if they have no text in common.
func intersect(existing, wanted object.Fields, ignoreCase bool) object.Fields {
	a, b := existing, wanted
	if ignoreCase {
		a, b = lower(a), lower(b)
	}
	switch {
	case len(existing) == 0 || coversText(a, b):
		return wanted
	case a["regex"] == nil && coversText(b, a):
		return existing
	}
	return nil
}

// keepRewrite makes a route rewrite its paths as before. A rewrite replaces the prefix that was matched,
// so what a narrower match adds to that prefix has to be put back.
func (r *route) keepRewrite(route, wide, narrow object.Fields) {
	rewrite := r.http.GetRewrite()
	if rewrite == nil {
		rewrite = r.parent.GetRewrite()
	}
	prefix := cmp.Or(object.String(wide, "prefix"), "/")
	matched := cmp.Or(object.String(narrow, "exact"), object.String(narrow, "prefix"))
	if rewrite.GetUri() == "" || wide["exact"] != nil || wide["regex"] != nil || len(matched) <= len(prefix) {
		return
	}
	fields := object.Ensure(route, "rewrite")
	if fields["uri"] = rewrite.GetUri() + matched[len(prefix):]; rewrite.GetAuthority() != "" {
		fields["authority"] = rewrite.GetAuthority()
	}
}

func admits(stringMatch object.Fields, value string) bool {
	if prefix, ok := stringMatch["prefix"].(string); ok {
		return strings.HasPrefix(value, prefix)
	}
	if expression, ok := stringMatch["regex"].(string); ok {
		return header.Matches(expression, value)
	}
	return stringMatch["exact"] == value
}
