package gatewayapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/weighted"
)

// A rule that Gavel adds must take just those of its original's requests that meet a step's match. It outranks the
// original by its further conditions, but by those it may also outrank a rule that outranks the original.

// added is a rule of Gavel's.
type added struct {
	fields object.Fields
	// before is the original, if only an earlier place lets the rule win over it.
	before *rule
}

// narrowed returns copies of a rule that take those of its requests which meet any of a step's matches.
func (v *view) narrowed(r *rule, original object.Fields, steps []routing.Match) (rules []added, err error) {
	// Rules cannot share a name, and Gavel cannot see the vendors' policies, such as authentication, that refer to one.
	if object.String(original, "name") != "" {
		return nil, fault.Errorf(fault.StepUnsupported, "%s has a name, so a policy attached to it by sectionName would not cover "+
			"the copy that a match or affinity needs; attach such policies to the whole route, and remove the name", r)
	}
	for _, step := range steps {
		wanted, err := stepMatch(step)
		if err != nil {
			return nil, err
		}
		for _, fields := range weighted.Alternatives(r.matches) {
			own := readMatch(fields)
			m, err := v.narrow(r, own, wanted)
			if m != nil {
				fields, err = m.write(fields, v.kind)
			}
			if err != nil {
				return nil, fault.Errorf(fault.StepUnsupported, "%s %v", r, err)
			} else if m == nil {
				continue
			}
			next := added{fields: object.Copy(original)}
			if m.compare(own) == 0 {
				next.before = r
			}
			// The API wants a rule that replaces a prefix to have only one.
			i := slices.IndexFunc(rules, func(a added) bool { return a.before == next.before })
			if rebase(next.fields, own.path, m.path) || i < 0 {
				delete(next.fields, "matches")
				rules, i = append(rules, next), len(rules)
			}
			object.SetItems(rules[i].fields, "matches", append(object.Items(rules[i].fields, "matches"), fields))
		}
	}
	return rules, nil
}

// narrow returns what one of a rule's matches has in common with a step's, or nil if the rule gets no such request.
// An error goes on from the rule's name.
func (v *view) narrow(r *rule, own, step match) (*match, error) {
	m, err := own.and(step)
	if m == nil {
		return nil, err
	}
	var refusal error
	for _, other := range append([]*view{v}, v.neighbours...) {
		for _, q := range other.rules {
			for _, fields := range weighted.Alternatives(q.matches) {
				theirs, earlier := readMatch(fields), other == v && q.index < r.index
				wins := func(a, b match) bool { return a.compare(b) > 0 || a.compare(b) == 0 && earlier }
				switch {
				case q == r || !wins(theirs, own) || theirs.excludes(*m):
					continue
				case theirs.covers(*m):
					return nil, nil
				case theirs.compare(*m) > 0 || theirs.compare(*m) == 0 && other == v:
					continue
				case len(v.target.Match) > 0 && q.Split.Sum(split.Canary) == q.Split.Total() && q.Split.Total() > 0 &&
					!slices.Contains(other.shifts, q):
					continue // its requests are the canary's anyway
				}
				// A rule that shifts too has a copy of its own, which may win them back.
				if twin, _ := theirs.and(step); !slices.Contains(other.shifts, q) || twin == nil || !wins(*twin, *m) {
					refusal = fmt.Errorf("would, with the step's conditions, also take requests from %s in namespace %s; "+
						"use conditions that keep the two apart", q, other.target.Namespace)
				}
			}
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	return m, nil
}

// rebase makes a rule's filters that replace the matched prefix do the same under a longer match.
// It reports whether the rule has any.
func rebase(rule object.Fields, from, to path) (replaces bool) {
	for _, filtered := range append(object.Items(rule, "backendRefs"), rule) {
		for _, filter := range object.Items(filtered, "filters") {
			for _, key := range []string{"urlRewrite", "requestRedirect"} {
				replacement, ok := object.Map(filter, key, "path")["replacePrefixMatch"].(string)
				if replaces = replaces || ok; !ok || from == to {
					continue
				}
				longer := cmp.Or(strings.TrimRight(replacement, "/")+strings.TrimPrefix(to.value, from.value), "/")
				object.Map(filter, key)["path"] = object.Fields{"type": "ReplacePrefixMatch", "replacePrefixMatch": longer}
				if to.kind == exact {
					object.Map(filter, key)["path"] = object.Fields{"type": "ReplaceFullPath", "replaceFullPath": longer}
				}
			}
		}
	}
	return replaces
}
