package routing

import (
	"fmt"
	"math"

	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/steps"
)

// Shapes is a set of ways to divide traffic, besides whole percentages, which every router has.
type Shapes uint

// The shapes.
const (
	Fractions Shapes = 1 << iota
	Mirrors
	HeaderMatches // cookies too
	PathMatches
	MethodMatches
	QueryMatches
	CookieAffinity

	Matches = HeaderMatches | PathMatches | MethodMatches | QueryMatches
)

// Supports returns the finding with which a router that has these shapes refuses some traffic, or nil.
func (s Shapes) Supports(router string, target Target, t Traffic) error {
	refuse := func(format string, args ...any) error {
		return Finding{Code: "StepUnsupported", Severity: finding.Error, Message: fmt.Sprintf(format, args...)}
	}
	if err := steps.CheckWeight(t.Weight); err != nil {
		return refuse("the weight %v", err)
	}
	if t.Mirror < 0 || t.Mirror > 100 {
		return refuse("the mirror %d is not from 0 to 100", t.Mirror)
	}
	switch lacks := target.needs(t) &^ s; {
	case lacks&Fractions != 0:
		return refuse("the %s router has only whole percentages, so it cannot give the canary %s; use a whole weight", router, t)
	case lacks&Mirrors != 0:
		return refuse("the %s router cannot mirror requests; take the mirror steps out of the plan", router)
	case t.Matched && s&Matches == 0:
		return refuse("the %s router cannot match requests; take the match steps out of the plan", router)
	case lacks&HeaderMatches != 0:
		return refuse("the %s router cannot match by header or cookie; take those out of the match", router)
	case lacks&PathMatches != 0:
		return refuse("the %s router cannot match by path; take the path out of the match", router)
	case lacks&MethodMatches != 0:
		return refuse("the %s router cannot match by method; take the method out of the match", router)
	case lacks&QueryMatches != 0:
		return refuse("the %s router cannot match by query parameter; take the query out of the match", router)
	case lacks&CookieAffinity != 0:
		return refuse("the %s router cannot keep a user on one version; take affinity out of the step", router)
	}
	return nil
}

// needs returns the shapes that it takes to give a target some traffic.
func (t Target) needs(want Traffic) (needs Shapes) {
	add := func(shape Shapes, needed bool) {
		if needed {
			needs |= shape
		}
	}
	add(Fractions, want.Weight != math.Trunc(want.Weight))
	add(Mirrors, want.Mirror > 0)
	add(CookieAffinity, t.Sticky(want))
	for _, match := range t.Match {
		add(HeaderMatches, want.Matched && len(match.Headers)+len(match.Cookies) > 0)
		add(PathMatches, want.Matched && match.Path+match.PathPrefix != "")
		add(MethodMatches, want.Matched && match.Method != "")
		add(QueryMatches, want.Matched && len(match.Query) > 0)
	}
	return needs
}
