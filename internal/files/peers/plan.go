package peers

import (
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/routing"
)

// The schema's limits on a plan's steps, a step's matches and a list's gates.
const (
	mostSteps   = 32
	mostMatches = 8
	mostGates   = 8
)

// endPlan leads the steps up to 100%, and returns the index of the first that it added.
func (c *conversion) endPlan(source *field) (added int) {
	steps := c.spec.Steps
	added = len(steps)
	whole := added > 0 && steps[added-1].Weight == 100
	switch {
	case !slices.ContainsFunc(steps, func(s v1alpha1.Step) bool { return s.Weight > 0 && s.Weight < 100 }):
		source.change("It has no weight below 100, which Gavel needs to compare the versions. The result has " +
			"the default weights, so the canary answers a share of all users before it is promoted.")
		standard := spec.Steps(v1alpha1.RolloutSpec{})
		if whole {
			added--
			standard[0].Approval = steps[added].Approval
			standard[len(standard)-1].MinDuration = steps[added].MinDuration
		}
		c.spec.Steps = append(steps[:added], standard...)
	case !whole:
		c.spec.Steps = append(steps, v1alpha1.Step{Weight: 100})
	}
	return added
}

// canPick reports whether a mirror or a match may be the next step, and leaves the field if not.
func (c *conversion) canPick(source *field) bool {
	switch {
	case c.spec.Routing.Replicas != nil:
		source.leave("This router has no mirror or match steps.")
	case c.lastWeight() > 0:
		source.leave("Mirror and match steps come before the weights. Move it there.")
	default:
		return true
	}
	return false
}

// canMirror is canPick for a mirror.
func (c *conversion) canMirror(source *field) bool {
	if c.spec.Routing.IngressNginx != nil || c.spec.Routing.Emissary != nil {
		source.leave("Mirror steps need Istio or Gateway API.")
		return false
	}
	return c.canPick(source)
}

// supports reports whether the router can express a step. Where Gavel is to find the router, it may.
func (c *conversion) supports(pick routing.Pick, traffic routing.Traffic) bool {
	router, _ := wire.Router(c.spec.Routing, routing.Target{Pick: pick})
	capable, known := router.(routing.Capable)
	return !known || capable.Supports(traffic) == nil
}

func (c *conversion) lastWeight() float64 {
	if len(c.spec.Steps) == 0 {
		return 0
	}
	return c.spec.Steps[len(c.spec.Steps)-1].Weight
}

// addWeight adds a step, if its weight is a rise.
func (c *conversion) addWeight(source *field, weight float64) {
	if weight < c.lastWeight() {
		source.leave("Gavel's weights only rise.")
	} else if weight > c.lastWeight() {
		c.spec.Steps = append(c.spec.Steps, v1alpha1.Step{Weight: weight})
	}
}

// matches carries those of a list of alternatives that read can express. Leaving one out sends the canary less.
func (c *conversion) matches(alternatives *field, read func(*field) (v1alpha1.Match, bool)) (list []v1alpha1.Match) {
	var carried []routing.Match
	for _, alternative := range alternatives.items() {
		match, ok := read(alternative)
		with := append(slices.Clip(carried), routing.Match(match))
		switch {
		case !ok || len(list) == mostMatches:
			alternative.leave("A match step takes up to 8 alternatives, each of a path, a method, " +
				"exact headers and query parameters, and one exact cookie.")
		case !c.supports(routing.Pick{Match: with}, routing.Traffic{Matched: true}):
			alternative.leave("The router cannot express this match (docs/routers/README.md).")
		default:
			carry(alternative)
			list, carried = append(list, match), with
		}
	}
	return list
}

// sole returns the text of a mapping's one member, if it has that key.
func sole(f *field, key string) string {
	if len(f.members()) != 1 {
		return ""
	}
	return f.at(key).text()
}

// duration writes 10m for 10m0s, and nothing for 0.
func duration(d time.Duration) v1alpha1.Duration {
	if d == 0 {
		return ""
	}
	return v1alpha1.Duration(strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String()))
}
