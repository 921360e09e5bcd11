package weighted

import (
	"slices"

	"github.com/gavel-judge/gavel/routing/internal/split"
)

// Choose returns the routes that shift: those on which the rollout sets the canary's traffic.
// Where there are none, it returns the baseline's routes, to which the canary is to be added.
// Of those it leaves out the targeted ones, unless there are no others.
func Choose[R Route](routes []R) []R {
	if chosen := keep(Controlled(routes), func(r R) bool { return r.Stands().Split.Pair() > 0 }); len(chosen) > 0 {
		return chosen
	}
	baseline := keep(routes, func(r R) bool { return serves(r) && r.Stands().Role != Kept })
	if general := keep(baseline, func(r R) bool { return !r.Targeted() }); len(general) > 0 {
		return general
	}
	return baseline
}

// Controlled returns the routes on which the rollout sets the canary's share: those that hold both versions,
// and those that have come to give the canary traffic since the start.
//
// The exception is a targeted route that its owner gave to the canary, which looks just like one that the rollout
// has brought to 100%. Where its role does not tell, it counts once the others are at 100% too,
// so that a rollback misses none.
func Controlled[R Route](routes []R) []R {
	routes = keep(routes, func(r R) bool { return r.Stands().Role != Kept })
	general := keep(routes, func(r R) bool { return !r.Targeted() })
	shared := keep(routes, func(r R) bool { return both(r.Stands().Split) && (!r.Targeted() || serves(r)) })
	complete := !slices.ContainsFunc(shared, serves) && (len(shared) > 0 || !slices.ContainsFunc(general, serves))
	baselineLeft := len(shared) > 0 ||
		slices.ContainsFunc(general, func(r R) bool { return r.Stands().Split.Has(split.Baseline) })
	shiftedLeft := slices.ContainsFunc(routes, func(r R) bool { return r.Stands().Role == Shifted })
	return keep(routes, func(r R) bool {
		switch s := r.Stands().Split; {
		case r.Stands().Role == Shifted:
			return true
		case s.Sum(split.Canary) == 0 || serves(r):
			return both(s)
		case !r.Targeted():
			return both(s) || r.Stands().Role == New || !baselineLeft
		default:
			return both(s) && complete || r.Stands().Role == New && !shiftedLeft && len(shared) == 0
		}
	})
}

func both(s split.Split) bool { return s.Has(split.Baseline) && s.Has(split.Canary) }

// serves reports whether a route gives the baseline traffic.
func serves[R Route](r R) bool { return r.Stands().Split.Sum(split.Baseline) > 0 }

func keep[R Route](routes []R, wanted func(R) bool) []R {
	return slices.DeleteFunc(slices.Clone(routes), func(r R) bool { return !wanted(r) })
}
