package split

import "slices"

// Route is what Choose needs to know of a route.
type Route interface {
	Split() Split
	// Targeted says that the route serves only requests with certain headers, such as a tester's.
	Targeted() bool
}

// Choose returns the routes that shift: those that divide traffic between both versions.
// Where there are none, it returns the baseline's routes, to which the canary is to be added.
// Of those it leaves out the targeted ones, unless there are no others.
func Choose[R Route](routes []R) []R {
	for _, wanted := range []func(R) bool{
		func(r R) bool { return r.Split().Has(Baseline) && r.Split().Has(Canary) && r.Split().Pair() > 0 },
		func(r R) bool { return r.Split().Sum(Baseline) > 0 && !r.Targeted() },
		func(r R) bool { return r.Split().Sum(Baseline) > 0 },
	} {
		if chosen := slices.DeleteFunc(slices.Clone(routes), func(r R) bool { return !wanted(r) }); len(chosen) > 0 {
			return chosen
		}
	}
	return nil
}

// Withdrawn returns the routes on which a rollback takes weight from the canary: those that
// hold both versions. Where somebody has taken the baseline out of them all, it returns the canary's.
func Withdrawn[R Route](routes []R) []R {
	both := slices.DeleteFunc(slices.Clone(routes), func(r R) bool { return !r.Split().Has(Baseline) || !r.Split().Has(Canary) })
	if len(both) > 0 {
		return both
	}
	served := slices.ContainsFunc(routes, func(r R) bool { return r.Split().Has(Baseline) && !r.Targeted() })
	return slices.DeleteFunc(slices.Clone(routes), func(r R) bool { return served || r.Targeted() || r.Split().Sum(Canary) == 0 })
}
