package peers

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/steps"
)

// argoSteps turns a timed pause into the least time of the step before it,
// and an endless one into an approval of the step after it.
func (c *conversion) argoSteps(root, canary *field) {
	whole, _ := canary.at("trafficRouting", "maxTrafficWeight").takeCount(1, math.MaxInt32)
	whole = cmp.Or(whole, 100)
	var (
		approval bool          // whether a pause waits for the next step
		held     time.Duration // the pauses of the last step
		standing bool          // whether the traffic is that of the last step
	)
	for _, step := range canary.at("steps").items() {
		before, pause := len(c.spec.Steps), step.at("pause")
		switch weight := step.at("setWeight"); {
		case weight != nil:
			n, ok := weight.takeCount(0, whole)
			percent := steps.WeightOf((n*steps.AllParts + whole - 1) / whole)
			if !c.supports(routing.Pick{}, routing.Traffic{Weight: percent}) {
				percent = math.Ceil(percent)
			}
			if steps.Parts(percent)*whole != n*steps.AllParts {
				weight.change("It is rounded up to the next weight that the router can express.")
			}
			if standing = ok && n > 0 && percent >= c.lastWeight(); ok {
				c.addWeight(weight, percent)
			}
		case pause.at("duration") != nil && standing:
			held = min(held+pause.at("duration").takeDuration(), longest)
			c.spec.Steps[before-1].MinDuration = duration(held)
		case pause.at("duration") != nil:
			pause.leave("No step that was carried stands at this point. Set minDuration on one.")
		case pause != nil && c.lastWeight() == 100:
			pause.leave("An approval comes before a step, and none follows 100%. See promotion.bake.")
		case pause != nil:
			if _, mapping := as[map[string]any](pause); mapping && len(pause.members()) == 0 {
				carry(pause)
			} else {
				pause.leave("It has no duration that Gavel can read, so the next step waits for an approval.")
			}
			approval = true
		case step.at("setHeaderRoute") != nil:
			c.argoHeaderRoute(step.at("setHeaderRoute"))
		case step.at("setMirrorRoute") != nil:
			c.argoMirror(step.at("setMirrorRoute"))
		case step.at("analysis") != nil:
			c.argoAnalysis(root, step.at("analysis"))
		default:
			for _, other := range step.members() {
				other.leave(adviceFor(other))
			}
		}
		if len(c.spec.Steps) > before {
			if approval {
				c.spec.Steps[before].Approval = "Required"
			}
			approval, held, standing = false, 0, true
		}
	}
	if next := c.endPlan(cmp.Or(canary.at("steps"), canary)); approval {
		c.spec.Steps[next].Approval = "Required"
	}
}

const routeEnds = "A match or mirror step ends when the next step begins."

func (c *conversion) argoHeaderRoute(route *field) {
	if route.at("match") == nil {
		route.leave(routeEnds)
		return
	}
	if !c.canPick(route) {
		return
	}
	list := c.matches(route.at("match"), func(alternative *field) (v1alpha1.Match, bool) {
		name, value := alternative.at("headerName").text(), sole(alternative.at("headerValue"), "exact")
		ok := name != "" && value != "" && len(alternative.members()) == 2
		return v1alpha1.Match{Headers: map[string]string{name: value}}, ok
	})
	if carry(route.at("name")); list != nil {
		route.change(routeEnds)
		c.spec.Steps = append(c.spec.Steps, v1alpha1.Step{Match: list})
	}
}

// argoMirror carries only a mirror of all requests. One that was kept to reads must not begin to copy writes.
func (c *conversion) argoMirror(route *field) {
	everything := func(m *field) bool { return len(m.members()) == 1 && sole(m.at("path"), "prefix") == "/" }
	switch {
	case route.at("match") == nil:
		route.leave(routeEnds)
	case !slices.ContainsFunc(route.at("match").items(), everything):
		route.leave("A mirror step copies requests of every method and path. Add one if that is safe.")
	case c.canMirror(route):
		share, ok := route.at("percentage").takeCount(1, 100)
		if ok || route.at("percentage") == nil {
			carry(route.at("name"), route.at("match"))
			route.change(routeEnds)
			c.spec.Steps = append(c.spec.Steps, v1alpha1.Step{Mirror: int32(cmp.Or(share, 100))})
		}
	}
}
