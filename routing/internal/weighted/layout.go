package weighted

import (
	"slices"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// Role is what a route was to a rollout when that began.
type Role int

// The roles.
const (
	// Unknown is the role of every route before the rollout has begun.
	Unknown Role = iota
	Shifted
	Kept
	// New is that of a route which did not exist, or gave the canary nothing and did not shift.
	New
)

// RoleOf returns the role of the route with this entry in State.Routes, and this key.
func RoleOf(target routing.Target, id, key string) Role {
	switch begun := target.Begun(); {
	case target.Release():
		return Shifted // the copy stands in for the baseline on every route
	case slices.Contains(target.Layout.Shifted, key), !begun && slices.Contains(target.Routes, id):
		return Shifted
	case slices.Contains(target.Layout.Kept, key):
		return Kept
	case begun:
		return New
	}
	return Unknown
}

// StateOf returns the weight, the routes and the layout, given which of the routes shift. The rollout is to leave
// the others alone whatever they hold, if they reach the canary or if the spec has named those that shift.
func StateOf[R Route](routes, shifts []R, named bool) (state routing.State) {
	for _, r := range routes {
		switch s := r.Stands(); {
		case slices.Contains(shifts, r):
			state.Weight = max(state.Weight, s.Split.Percent())
			// The key still names the route after another has been put above it.
			state.Routes = append(state.Routes, s.ID, object.ID(s.Raw)+"/"+s.Key)
			state.Layout.Shifted = append(state.Layout.Shifted, s.Key)
		case named || s.Split.Sum(split.Canary) > 0 || s.Stray != "":
			state.Layout.Kept = append(state.Layout.Kept, s.Key)
		}
	}
	return state
}
