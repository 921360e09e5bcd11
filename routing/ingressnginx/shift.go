package ingressnginx

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
	"github.com/gavel-judge/gavel/steps"
)

// ownMatchKey says that the match annotations are a step's. Without it they are the testers', and stay.
const ownMatchKey = "gavel.dev/match"

var matchKeys = []string{headerKey, headerValueKey, headerPatternKey, cookieKey, ownMatchKey}

func (v *view) shift(want routing.Traffic) ([]routing.Change, error) {
	if taken := v.takenOver(); taken != nil {
		return nil, workload.BaselineGone(v.target, taken.String())
	}
	if _, err := v.pairs(); err != nil {
		return nil, err
	}
	var changes []routing.Change
	for _, c := range v.canaries {
		after := v.synced(c).raw.DeepCopy()
		c.setWeight(after, want.Weight)
		if want.Matched {
			if c.matches() && c.annotations[ownMatchKey] == "" {
				return nil, fault.Errorf(fault.StepUnsupported,
					"%s matches a header or a cookie already, and can match only one; remove that, or the match step", c)
			}
			annotations, _ := matchAnnotations(v.target.Match) // Supports has passed them
			for _, key := range matchKeys {
				object.Annotate(after, key, annotations[key], annotations[key] != "")
			}
		}
		changes = append(changes, object.Changes(c.raw, after, c.share().Percent() > want.Weight)...)
	}
	if v.target.Release() {
		if err := v.services.CheckCopy(); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// withdraw takes all traffic from the canary, whatever is left of the set-up.
func (v *view) withdraw() (changes []routing.Change, err error) {
	for _, c := range v.canaries {
		after := c.raw.DeepCopy()
		c.setWeight(after, 0)
		// Where affinity was turned on in mid-rollout, only this keeps the canary's users from staying with it.
		if v.target.Begun() && slices.ContainsFunc(v.leadingTo(split.Baseline), (*ingress).sticky) {
			object.Annotate(after, canaryAffinityKey, "legacy", true)
		}
		changes = append(changes, object.Changes(c.raw, after, true)...)
	}
	if taken := v.takenOver(); taken != nil && len(changes) == 0 {
		return nil, workload.BaselineGone(v.target, taken.String())
	}
	return changes, nil
}

// setWeight gives a copy of the Ingress a percentage, and takes a step's match away.
// The total stays if it can express the percentage.
func (i *ingress) setWeight(after *unstructured.Unstructured, percent float64) {
	if i.annotations[ownMatchKey] != "" {
		for _, key := range matchKeys {
			object.Annotate(after, key, "", false)
		}
	}
	current := i.share()
	next := current.Round(percent)
	if next.Sum(split.Canary)*steps.AllParts != next.Total()*int64(steps.Parts(percent)) {
		next = split.Split{{Side: split.Baseline, Weight: 1}, {Side: split.Canary}}.Shift(percent, steps.AllParts)
		object.Annotate(after, totalKey, fmt.Sprint(next.Total()), true)
	}
	if !slices.Equal(current, next) {
		object.Annotate(after, weightKey, fmt.Sprint(next.Sum(split.Canary)), true)
	}
}

// basic is what ingress-nginx admits in the name of a header or a cookie, and in a header's value.
var basic = regexp.MustCompile(`^[-._~/:a-zA-Z0-9]+$`)

// matchAnnotations expresses a step's match. The controller knows one header, or else one cookie that says "always".
func matchAnnotations(matches []routing.Match) (map[string]string, error) {
	refuse := func(format string, args ...any) (map[string]string, error) {
		return nil, fault.Errorf(fault.StepUnsupported, "ingress-nginx "+format, args...)
	}
	headers, cookies := map[string][]string{}, map[string]bool{}
	for _, match := range matches {
		if len(match.Headers)+len(match.Cookies) != 1 {
			return refuse("cannot combine conditions; give each match one header or one cookie")
		}
		for name, value := range match.Headers {
			if !basic.MatchString(name) || !basic.MatchString(value) {
				return refuse("cannot match the header %q with the value %q; use only letters, digits and -._~/:", name, value)
			}
			headers[strings.ToLower(name)] = append(headers[strings.ToLower(name)], value)
		}
		for name, value := range match.Cookies {
			if cookies[name] = true; !basic.MatchString(name) || value != "always" {
				return refuse(`cannot match the cookie %q with the value %q; use a plain name, and the value "always"`,
					name, value)
			}
		}
	}
	if len(headers) > 1 || len(cookies) > 1 {
		return refuse("can match one header and one cookie; leave out the others")
	}
	annotations := map[string]string{ownMatchKey: "true"}
	for name := range cookies {
		annotations[cookieKey] = name
	}
	for name, values := range headers {
		annotations[headerKey] = name
		if len(values) == 1 {
			annotations[headerValueKey] = values[0]
		} else {
			annotations[headerPatternKey] = "^(" + strings.ReplaceAll(strings.Join(values, "|"), ".", `\.`) + ")$"
		}
	}
	return annotations, nil
}
