package emissary

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// A match step adds its conditions to the canary's Mapping. That is then a group of its own, which outranks the
// baseline's and gets all of its requests. Its weight stays 0, so it gets none if somebody takes the conditions away.

// unmatchedKey is the annotation that holds the fields which a match step has changed, as they were. Null is absent.
const unmatchedKey = "gavel.dev/unmatched"

// unmatched returns a Mapping as it was before a match step, which is the same object if there was none.
func unmatched(stored *unstructured.Unstructured) *unstructured.Unstructured {
	var former object.Fields
	if json.Unmarshal([]byte(stored.GetAnnotations()[unmatchedKey]), &former) != nil {
		return stored
	}
	original := stored.DeepCopy()
	spec := object.Ensure(original.Object, "spec")
	for field, value := range former {
		if spec[field] = value; value == nil {
			delete(spec, field)
		}
	}
	object.Annotate(original, unmatchedKey, "", false)
	return original
}

// asStored turns changes to the Mappings without a match step into changes to what is stored.
// A match that they do not renew is taken away, unless its Mapping would then be alone and get everything.
func (v *view) asStored(changes []routing.Change) (stored []routing.Change) {
	for _, g := range v.with(split.Baseline, split.Canary) {
		for i, m := range g.mappings {
			changed := slices.ContainsFunc(changes, func(c routing.Change) bool { return c.Before == m.raw })
			if g.split[i].Side == split.Canary && v.matched[m.raw] != nil && !changed {
				changes = append(changes, routing.Change{Before: m.raw, After: m.raw, Withdraws: true})
			}
		}
	}
	for _, change := range changes {
		stored = append(stored, object.Changes(cmp.Or(v.matched[change.Before], change.Before), change.After, change.Withdraws)...)
	}
	return stored
}

// match gives the canary the requests of its groups that meet the step's one match, and no others.
func (v *view) match(ctx context.Context, objects routing.Reader) (changes []routing.Change, err error) {
	groups, err := v.shifts()
	if err == nil && v.target.Release() {
		err = v.services.CheckCopy()
	}
	if err != nil {
		return nil, err
	}
	request, err := header.Parse(v.target.Match[0])
	if err != nil {
		return nil, err
	}
	all, err := listVisible(ctx, objects, routing.MappingKind, "")
	if err != nil {
		return nil, err
	}
	met := false
	for _, g := range groups {
		canary := g.of(split.Canary)
		changes = append(changes, g.changes(0)...)
		spec, err := canary.narrowed(request)
		if err != nil {
			return nil, err
		}
		if spec == nil {
			continue
		}
		if rival := g.outranked(spec, all); rival != nil {
			if slices.ContainsFunc(groups, func(other *group) bool { return other.has(rival) }) {
				continue // those requests are that group's to give
			}
			return nil, fault.Errorf(fault.StepUnsupported,
				"with the step's match, Mapping %s might take requests from Mapping %s; give that a higher precedence",
				canary.raw.GetName(), routing.Reference(rival, v.target.Namespace))
		}
		met = true
		changes = slices.DeleteFunc(changes, func(c routing.Change) bool { return c.Before == canary.raw })
		changes = append(changes, routing.Change{Before: canary.raw, After: canary.matchedAs(spec), Withdraws: !canary.idle()})
	}
	if !met {
		return nil, header.Unmatchable(object.Name(groups[0].of(split.Baseline).raw))
	}
	return changes, nil
}

func (m mapping) matchedAs(spec object.Fields) *unstructured.Unstructured {
	former := object.Fields{}
	for field, value := range spec {
		if !reflect.DeepEqual(value, m.spec[field]) {
			former[field] = m.spec[field]
		}
	}
	text, _ := json.Marshal(former) // it came from JSON
	after := m.raw.DeepCopy()
	after.Object["spec"], spec["weight"] = spec, int64(0)
	object.Annotate(after, unmatchedKey, string(text), true)
	return after
}

// narrowed returns a copy of the spec with a request's conditions, or nil if no request could meet them all.
func (m mapping) narrowed(request header.Request) (object.Fields, error) {
	spec := object.Copy(m.spec)
	refuse := func(what string) (object.Fields, error) {
		return nil, fault.Errorf(fault.StepUnsupported,
			"Mapping %s has a condition on %s already; match on something else", m.raw.GetName(), what)
	}
	for _, h := range request.Headers {
		if m.names(h.Name, "headers", "regex_headers") {
			return refuse("the header " + h.Name)
		}
		field := "headers"
		if h.Regex {
			field = "regex_headers"
		}
		object.Ensure(spec, field)[h.Name] = h.Value
	}
	for _, name := range slices.Sorted(maps.Keys(request.Query)) {
		if m.names(name, "query_parameters", "regex_query_parameters") {
			return refuse("the query parameter " + name)
		}
		object.Ensure(spec, "query_parameters")[name] = request.Query[name]
	}
	switch own := object.String(spec, "method"); {
	case request.Method == "":
	case object.Bool(spec, "method_regex"):
		return refuse("the method")
	case own != "" && own != request.Method:
		return nil, nil
	default:
		spec["method"] = request.Method
	}
	switch {
	case request.Path+request.PathPrefix != "" && object.Bool(spec, "prefix_regex"):
		return refuse("the path")
	case !narrowPath(spec, request):
		return nil, nil
	case object.Equal(spec, m.spec):
		return nil, fault.Errorf(fault.StepUnsupported,
			"every request of Mapping %s meets the step's match; add a condition that some miss", m.raw.GetName())
	case slices.Equal(m.traits(nil), mapping{raw: m.raw, spec: spec}.traits(nil)):
		// prefix_exact alone makes no new group, and the first Mapping that Emissary reads sets it for all of one.
		return nil, fault.Errorf(fault.StepUnsupported,
			"the step's path is the prefix of Mapping %s, and Emissary cannot tell the two apart; "+
				"add a method, a header or a query", m.raw.GetName())
	}
	return spec, nil
}

func (m mapping) names(name string, fields ...string) bool {
	return slices.ContainsFunc(fields, func(field string) bool {
		names := slices.Collect(maps.Keys(object.Map(m.spec, field)))
		return slices.ContainsFunc(names, func(own string) bool { return strings.EqualFold(own, name) })
	})
}

// narrowPath reports false if no request could have both paths. A Mapping has only one, so a prefix
// stands for the paths below it, and not for itself.
func narrowPath(spec object.Fields, request header.Request) bool {
	own, path := object.String(spec, "prefix"), cmp.Or(request.Path, request.PathPrefix+"/")
	switch exact := object.Bool(spec, "prefix_exact"); {
	case request.Path == "" && (request.PathPrefix == "" || strings.HasPrefix(own, path)):
		return true
	case exact || !strings.HasPrefix(path, own):
		return own == request.Path
	}
	if spec["prefix"] = path; request.Path != "" {
		spec["prefix_exact"] = true
	}
	// Emissary replaces the prefix that was matched, by default with a slash.
	if rewrite, set := spec["rewrite"].(string); (rewrite != "" || !set) && len(object.Map(spec, "regex_rewrite")) == 0 {
		spec["rewrite"] = cmp.Or(rewrite, "/") + path[len(own):]
	}
	return true
}

// outranked returns a Mapping whose requests a group's narrowed one might take, or nil. Within one precedence,
// Emissary tries the longest prefix first, and then the longest conditions.
func (g *group) outranked(narrowed object.Fields, all []unstructured.Unstructured) *unstructured.Unstructured {
	canary, prefix := g.of(split.Canary), object.String(narrowed, "prefix")
	own := object.String(canary.spec, "prefix")
	for i := range all {
		other := readMapping(unmatched(&all[i]))
		theirs := object.String(other.spec, "prefix")
		between := len(theirs) >= len(own) && len(theirs) <= len(prefix) &&
			(strings.HasPrefix(prefix, theirs) || object.Bool(other.spec, "prefix_regex"))
		if between && !g.has(other.raw) && !object.Bool(other.spec, "shadow") && canary.sharesEmissary(other.raw) &&
			other.precedence() == canary.precedence() && !canary.hostApartFrom(other) {
			return other.raw
		}
	}
	return nil
}

func (g *group) has(raw *unstructured.Unstructured) bool {
	return g.mappings[0].raw.GetNamespace() == raw.GetNamespace() && g.index(raw.GetName()) >= 0
}

func (m mapping) precedence() int64 {
	precedence, _ := object.Int(m.spec, "precedence")
	return precedence
}

// hostApartFrom reports whether two Mappings are sure to be for different hosts.
func (m mapping) hostApartFrom(other mapping) bool {
	literal := func(m mapping) bool { return !m.groupedByLabels() && !strings.Contains(m.hostname(), "*") }
	return literal(m) && literal(other) && !strings.EqualFold(m.hostname(), other.hostname())
}
