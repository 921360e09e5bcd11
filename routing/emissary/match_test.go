package emissary_test

import (
	"testing"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/emissary"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
)

var matched = routing.Traffic{Matched: true}

func matching(matches ...routing.Match) routing.Router {
	target := fixture.Target()
	target.Match = matches
	return emissary.New(target, emissary.Options{})
}

func pairWith(fields string) (baseline, canary string) {
	return named("blue", "service: blue, "+fields), named("green", "service: green, weight: 0, "+fields)
}

func TestAMatchNarrowsTheCanarysMapping(t *testing.T) {
	for name, test := range map[string]struct {
		own   string
		match routing.Match
		want  string
	}{
		"headers, a cookie, a method and a query": {
			"prefix: /a/, headers: {team: x}",
			routing.Match{
				Headers: map[string]string{"X-Beta": "on"}, Cookies: map[string]string{"id": "a.b"},
				Method: "GET", Query: map[string]string{"q": "1"},
			},
			`prefix: /a/, headers: {team: x, x-beta: 'on'}, regex_headers: {cookie: '^(.*;\s*)?id=a\.b(;.*)?$'}, ` +
				"method: GET, query_parameters: {q: '1'}",
		},
		"a path, with the default rewrite": {"prefix: /a/", routing.Match{Path: "/a/b"}, "prefix: /a/b, prefix_exact: true, rewrite: /b"},
		"a prefix, with a rewrite":         {"prefix: /a/, rewrite: /v1/", routing.Match{PathPrefix: "/a/b"}, "prefix: /a/b/, rewrite: /v1/b/"},
		"a prefix, with no rewrite":        {"prefix: /, rewrite: ''", routing.Match{PathPrefix: "/a"}, "prefix: /a/, rewrite: ''"},
		"its prefix, and a method": {
			"prefix: /a/, rewrite: ''", routing.Match{Path: "/a/", Method: "PUT"}, "prefix: /a/, rewrite: '', prefix_exact: true, method: PUT",
		},
		"a wider prefix": {"prefix: /a/b/", routing.Match{PathPrefix: "/a", Method: "PUT"}, "prefix: /a/b/, method: PUT"},
	} {
		t.Run(name, func(t *testing.T) {
			baseline, canary := pairWith(test.own)
			store := fixture.Store(t, baseline, canary, blue, green)
			fixture.Shift(t, matching(test.match), store, matched)
			_, want := pairWith(test.want)
			fixture.Expect(t, store, want)
			fixture.Expect(t, store, baseline)
			fixture.Withdraw(t, router, store, routing.Traffic{})
			fixture.Expect(t, store, canary)
		})
	}
}

func TestRefusedMatches(t *testing.T) {
	path, tester := routing.Match{Path: "/a/b/c"}, routing.Match{Headers: map[string]string{"x-tester": "yes"}}
	for name, test := range map[string]struct {
		own, other string
		matches    []routing.Match
	}{
		"two alternatives":             {own: "prefix: /a/", matches: []routing.Match{path, tester}},
		"a path outside the Mapping":   {own: "prefix: /z/", matches: []routing.Match{path}},
		"a path below an exact one":    {own: "prefix: /a/, prefix_exact: true", matches: []routing.Match{path}},
		"a path under an expression":   {own: "prefix: '/a/.*', prefix_regex: true", matches: []routing.Match{path}},
		"all of the Mapping":           {own: "prefix: /a/", matches: []routing.Match{{PathPrefix: "/a"}}},
		"its prefix as a whole path":   {own: "prefix: /a/", matches: []routing.Match{{Path: "/a/"}}},
		"a header that it has":         {own: "prefix: /a/, headers: {X-Tester: 'no'}", matches: []routing.Match{tester}},
		"another's path":               {own: "prefix: /a/", other: "prefix: /a/b/", matches: []routing.Match{path}},
		"another's requests by header": {own: "prefix: /a/", other: "prefix: /a/, headers: {a: b}", matches: []routing.Match{tester}},
	} {
		t.Run(name, func(t *testing.T) {
			baseline, canary := pairWith(test.own)
			documents := []string{baseline, canary, blue, green}
			if test.other != "" {
				documents = append(documents, named("theirs, namespace: billing", "service: ledger, "+test.other))
			}
			fixture.ExpectRefusal(t, matching(test.matches...), fixture.Store(t, documents...), matched, "StepUnsupported")
		})
	}
}

func TestAMatchStaysOnAMappingThatWouldBeAloneWithoutIt(t *testing.T) {
	baseline, canary := pairWith("prefix: /a/")
	store := fixture.Store(t, baseline, canary, blue, green)
	fixture.Shift(t, matching(routing.Match{Method: "GET"}), store, matched)
	alone := fixture.Get(t, store, fixture.Objects(t, canary)[0].GroupVersionKind(), "green")
	left := routing.NewMemory(append(fixture.Objects(t, blue, green), alone)...)
	fixture.ExpectRefusal(t, router, left, routing.Traffic{}, "BaselineNotFound")
}
