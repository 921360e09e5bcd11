package routingtest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/routing"
)

// shape is a step that a router must either give or refuse.
type shape struct {
	needs routing.Shapes
	pick  routing.Pick
	want  routing.Traffic
	// shows is text that the route must come to hold.
	shows string
}

func matchBy(needs routing.Shapes, shows string, match routing.Match) shape {
	return shape{needs, routing.Pick{Match: []routing.Match{match}}, routing.Traffic{Matched: true}, shows}
}

var shapes = map[string]shape{
	"a tenth of a percent": {needs: routing.Fractions, want: routing.Traffic{Weight: 0.1}},
	"nearly all":           {needs: routing.Fractions, want: routing.Traffic{Weight: 99.93}},
	"a mirror":             {needs: routing.Mirrors, want: routing.Traffic{Mirror: 25}},

	"a header":      matchBy(routing.HeaderMatches, "tester", routing.Match{Headers: map[string]string{"X-Canary": "tester"}}),
	"a path":        matchBy(routing.PathMatches, "Latest", routing.Match{Path: "/reviews/Latest"}),
	"a path prefix": matchBy(routing.PathMatches, "Drafts", routing.Match{PathPrefix: "/reviews/Drafts"}),
	"a method":      matchBy(routing.MethodMatches, "PATCH", routing.Match{Method: "PATCH"}),
	"a query":       matchBy(routing.QueryMatches, "preview", routing.Match{Query: map[string]string{"preview": "on"}}),

	"affinity": {
		routing.CookieAffinity, routing.Pick{Affinity: routing.Affinity{Cookie: "arm"}}, routing.Traffic{Weight: 20}, "arm=" + routing.CookiePrefix,
	},
}

func givesOrRefusesShapes(t *testing.T, f Fixture) {
	f.settle(t, routing.Traffic{})
	original := f.snapshot(t, f.WeightField)
	for name, s := range shapes {
		t.Run(name, func(t *testing.T) {
			picking := f
			picking.Router = f.With(s.pick)
			if f.Shapes&s.needs == 0 {
				picking.expectRefusal(t, s.want)
				return
			}
			// Neither a rollback nor the next step knows what this one picked.
			for _, next := range []float64{10, 0} {
				picking.give(t, s, original)
				f.settle(t, routing.Traffic{Weight: next})
				f.expect(t, next)
				if diff := cmp.Diff(original, f.snapshot(t, f.WeightField)); diff != "" {
					t.Errorf("going on to %g%% left traces:\n%s", next, diff)
				}
			}
		})
	}
}

func (f Fixture) give(t *testing.T, s shape, original map[string][]any) {
	t.Helper()
	f.settle(t, s.want)
	now := f.snapshot(t, f.WeightField)
	if s.needs != routing.Fractions && cmp.Equal(original, now) || !strings.Contains(fmt.Sprint(now), s.shows) {
		t.Errorf("the route does not show the step, or %q:\n%s", s.shows, cmp.Diff(original, now))
	}
	if s.needs&(routing.Fractions|routing.Mirrors) != 0 {
		f.expect(t, s.want.Weight)
	} else if state, err := f.Router.Read(t.Context(), f.Store); err != nil || state.Weight != s.want.Weight {
		t.Errorf("Read = %+v, %v; want weight %g", state, err, s.want.Weight)
	}
}

func (f Fixture) expectRefusal(t *testing.T, want routing.Traffic) {
	t.Helper()
	changes, err := f.Router.Changes(t.Context(), f.Store, want)
	if refusal, _ := errors.AsType[routing.Finding](err); refusal.Code != "StepUnsupported" || len(changes) > 0 {
		t.Errorf("got %d changes and %v, want a refusal", len(changes), err)
	}
}
