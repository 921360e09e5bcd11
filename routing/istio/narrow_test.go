package istio_test

import (
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/istio"
)

func added(fields string) string {
	return "{name: gavel-match-reviews-v2, " + fields + ", route: [{" + v2 + ", weight: 100}]}, "
}

func TestAMatchInADelegateStaysWithinItsRoot(t *testing.T) {
	own := "{" + weighted("100", "0") + "}"
	for name, test := range map[string]struct {
		root  string
		match routing.Match
		want  string
	}{
		"the root's path is narrower": {
			"match: [{uri: {prefix: /a/b}}, {uri: {prefix: /c}}]", routing.Match{PathPrefix: "/a"}, added("match: [{uri: {prefix: /a/b}}]"),
		},
		"the root rewrites": {
			"match: [{uri: {prefix: /a/}}], rewrite: {uri: /, authority: inner}", routing.Match{Path: "/a/b"},
			added("match: [{uri: {exact: /a/b}}], rewrite: {uri: /b, authority: inner}"),
		},
		"the root ignores case": {
			"match: [{uri: {prefix: /A}, ignoreUriCase: true}]", routing.Match{Path: "/a/b"},
			added("match: [{uri: {exact: /a/b}, ignoreUriCase: true}]"),
		},
		"the root has an expression": {"match: [{uri: {regex: '/a.*'}}]", routing.Match{Path: "/a/b"}, ""},
		"the root takes none":        {"match: [{method: {exact: GET}}]", routing.Match{Method: "PUT"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			store := fixture.Store(t, reviews("{"+test.root+", delegate: {name: inner}}"), virtualService("inner", "http: ["+own+"]"), bothSubsets)
			if test.want == "" {
				fixture.ExpectRefusal(t, matching(test.match), store, routing.Traffic{Matched: true}, "StepUnsupported")
				return
			}
			fixture.Shift(t, matching(test.match), store, routing.Traffic{Matched: true})
			fixture.Expect(t, store, virtualService("inner", "http: ["+test.want+own+"]"))
		})
	}
}

func TestAPathUnderAnExpressionKeepsItsCase(t *testing.T) {
	own := "{match: [{uri: {regex: '/a.*'}, ignoreUriCase: true}], " + weighted("100", "0") + "}"
	store := fixture.Store(t, reviews(own), bothSubsets)
	fixture.ExpectRefusal(t, matching(routing.Match{PathPrefix: "/a/b"}), store, routing.Traffic{Matched: true}, "StepUnsupported")
	fixture.Shift(t, matching(routing.Match{Path: "/a/b"}), store, routing.Traffic{Matched: true})
	fixture.Expect(t, store, reviews(added("match: [{uri: {exact: /a/b}}]")+own))
}

func sticky(target *routing.Target, _ *istio.Options) { target.Affinity.Cookie = "arm" }

func TestAffinityLeavesAThirdDestinationItsShare(t *testing.T) {
	const third = "{destination: {host: audit}, weight: 20}"
	target, want := fixture.Target(), routing.Traffic{Weight: 25}
	sticky(&target, nil)
	route := func(baseline, canary string) string {
		return "route: [{" + v1 + ", " + baseline + "}, {" + v2 + ", " + canary + "}, " + third + "]"
	}
	following := func(version routing.Version, destination string) string {
		return `{name: gavel-match-reviews-v2, match: [{headers: {cookie: {regex: '^(.*;\s*)?arm=` + target.CookieValue(version, want) +
			`(;.*)?$'}}}], route: [{` + destination + ", weight: 80}, " + third + "]}, "
	}
	sets := func(version routing.Version) string {
		return ", headers: {response: {add: {set-cookie: '" + header.SetCookie(target, version, want) + "'}}}"
	}
	store := fixture.Store(t, reviews("{"+route("weight: 80", "weight: 0")+"}"), bothSubsets)
	fixture.Shift(t, newRouter(sticky), store, want)
	fixture.Expect(t, store, reviews(following(target.Baseline, v1)+following(target.Canary, v2)+
		"{name: gavel-match-reviews-v2, "+route("weight: 60"+sets(target.Baseline), "weight: 20"+sets(target.Canary))+"}, "+
		"{"+route("weight: 60", "weight: 20")+"}"))
}

func TestRefusedAffinity(t *testing.T) {
	sound := weighted("100", "0")
	for name, document := range map[string]string{
		"a route that matches cookies":   reviews("{match: [{headers: {cookie: {prefix: a}}}], " + sound + "}"),
		"a route that removes cookies":   reviews("{headers: {response: {remove: [Set-Cookie]}}, " + sound + "}"),
		"a destination that sets cookie": reviews("{" + strings.Replace(sound, "weight", "headers: {response: {add: {Set-Cookie: a=b}}}, weight", 1) + "}"),
		"connections":                    virtualService("reviews", "tcp: [{"+sound+"}]"),
	} {
		t.Run(name, func(t *testing.T) {
			fixture.ExpectRefusal(t, newRouter(sticky), fixture.Store(t, document, bothSubsets), routing.Traffic{Weight: 10}, "StepUnsupported")
		})
	}
}
