// Package weighted has what the routes of Istio and of Gateway API share. Each lists destinations with proportional
// weights, and a rollout chooses the routes that shift.
package weighted

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/release"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// Standing is what a rollout knows of one route. A router's own type for a route embeds it.
type Standing struct {
	// Title names it in messages. ID goes by its place in Raw, the object that holds it, and Key by its requests.
	Title, ID, Key string
	Raw            *unstructured.Unstructured
	Role           Role
	// Split has a share for each of the Destinations.
	Destinations []workload.Destination
	Split        split.Split
	// Stray names a destination with weight that is neither version's, and reaches the canary's pods all the same.
	Stray string
	// Baseline and Canary are set once the route is to shift. Either may be yet to add, and a baseline that is gone
	// is empty.
	Baseline, Canary workload.Destination
}

// Stands implements Route.
func (s *Standing) Stands() *Standing { return s }

func (s *Standing) String() string { return s.Title }

// Route is a router's own type for a route.
type Route interface {
	comparable
	Stands() *Standing
	// Targeted says that the route serves only requests with certain headers, such as a tester's.
	Targeted() bool
}

// Classify gives every destination its side. It looks beyond the service's own Services only when no route has any.
func Classify[R Route](routes []R, services workload.Services, side func(workload.Destination, bool) split.Side) {
	for _, anyService := range []bool{false, true} {
		found := false
		for _, r := range routes {
			s := r.Stands()
			for i, d := range s.Destinations {
				s.Split[i].Side = side(d, anyService)
				found = found || s.Split[i].Side == split.Baseline || services.Related(d.Service)
			}
		}
		if found {
			return
		}
	}
}

// FindStray notes another destination that reaches the canary.
// One that has appeared since the start counts as the canary's.
func (s *Standing) FindStray(target routing.Target, reachesCanary func(workload.Destination) bool) {
	for i, d := range s.Destinations {
		if s.Split[i].Side == split.Other && s.Split[i].Weight > 0 && reachesCanary(d) {
			if s.Stray = d.Title; target.Begun() && s.Role != Kept {
				s.Split[i].Side = split.Canary
			}
		}
	}
}

// Of returns a side's destination, which is empty if the route has none.
func (s *Standing) Of(side split.Side) workload.Destination {
	if i := s.Split.Index(side); i >= 0 {
		return s.Destinations[i]
	}
	return workload.Destination{}
}

// Pair sets Baseline and Canary from what the route has. formerBaseline makes the baseline's beside a lone canary's.
func (s *Standing) Pair(formerBaseline func(canary workload.Destination) workload.Destination) {
	s.Baseline, s.Canary = s.Of(split.Baseline), s.Of(split.Canary)
	if s.Split.Has(split.Canary) && !s.Split.Has(split.Baseline) {
		s.Baseline = formerBaseline(s.Canary)
	}
}

// CheckPair refuses a route on which it is in doubt which destination is each version's.
// The nouns are the API's words for a destination, and for what selects its pods.
func (s *Standing) CheckPair(target routing.Target, noun, selecting string) error {
	baseline, canary := target.Baseline.Name, target.Canary.Name
	switch baselines := s.Split.Count(split.Baseline); {
	case s.Stray != "":
		return fault.Errorf(fault.AmbiguousDestination,
			"in %s, %s also reaches the pods of %s, which would keep that traffic after a rollback; "+
				"make it select one version", s, s.Stray, canary)
	case baselines > 1 && target.Release():
		return fault.Errorf(fault.AmbiguousDestination,
			"%s has several destinations that lead to Deployment %s; keep one", s, target.Baseline.Deployment)
	case baselines > 1 && !s.Split.Has(split.Canary):
		return fault.Errorf(fault.SameVersion,
			"several %ss of %s select %s and none selects %s; give the canary's pods and %s their own %s label, "+
				"or set baseline.destination and canary.destination",
			noun, s, baseline, canary, selecting, workload.Label(target))
	case baselines > 1 || baselines > 0 && s.Split.Count(split.Canary) > 1:
		return fault.Errorf(fault.AmbiguousDestination,
			"%s has more than one %s each for %s and %s; pick them with baseline.destination and canary.destination",
			s, noun, baseline, canary)
	}
	return nil
}

// SetWeights gives the canary a percentage in a copy of the route's fields.
func (s *Standing) SetWeights(target routing.Target, list split.List, fields object.Fields, percent float64) error {
	if target.Release() {
		release.Shift(list, fields, s.Split, s.Canary.Fields, percent)
	} else if !list.Shift(fields, s.Split, s.Baseline.Fields, s.Canary.Fields, percent) {
		return workload.BaselineGone(target, s.Title)
	}
	return nil
}

// Alternatives spells out that a route with no matches takes every request.
func Alternatives(matches []object.Fields) []object.Fields {
	if len(matches) == 0 {
		return []object.Fields{{}}
	}
	return matches
}

// CheckUnshifted reports a route that holds one of the versions, and does not shift.
func CheckUnshifted[R Route](target routing.Target, route R) []routing.Finding {
	baseline, canary := target.Baseline.Name, target.Canary.Name
	switch s := route.Stands(); {
	case route.Targeted():
	case s.Split.Sum(split.Baseline) > 0:
		return []routing.Finding{fault.Warnf(fault.RouteNotShifted,
			"%s holds only %s, and will keep it after a promotion; add %s to it with weight 0", s, baseline, canary)}
	case s.Split.Sum(split.Canary) > 0:
		return []routing.Finding{fault.Warnf(fault.RouteNotShifted,
			"%s holds only %s, and will keep it after a rollback; add %s to it", s, canary, baseline)}
	}
	return nil
}

// CanaryAlone is the finding, before a rollout, for a route that would shift and holds no baseline.
func CanaryAlone[R Route](target routing.Target, alone R, routes []R) routing.Finding {
	code := fault.BaselineNotFound
	if slices.ContainsFunc(routes, func(r R) bool { return r.Stands().Split.Has(split.Baseline) }) {
		code = fault.CanaryServing
	}
	return fault.Errorf(code,
		"%s already sends its traffic to the canary, %s, and none to %s; correct or swap the versions",
		alone.Stands(), target.Canary.Name, target.Baseline.Name)
}
