package gatewayapi_test

import (
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/gatewayapi"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
)

const gateway = "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: public}}"

var (
	router   = gatewayapi.New(fixture.Target(), gatewayapi.Options{HTTPRoute: "reviews"})
	blue     = fixture.Service("blue", "app: reviews, version: v1")
	green    = fixture.Service("green", "app: reviews, version: v2")
	matching = routing.Traffic{Matched: true}
)

func route(rules string) string {
	return "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: reviews, generation: 2}\nspec: {parentRefs: [{name: public}], rules: [" + rules + "]}\n"
}

func backends(baseline, canary string) string {
	return "backendRefs: [{name: blue, port: 80, weight: " + baseline + "}, {name: green, port: 80, weight: " + canary + "}]"
}

func TestAddsTheCanaryWithAnExplicitZeroAndRetiresIt(t *testing.T) {
	store := fixture.Store(t, route("{backendRefs: [{name: blue, port: 80}]}"), blue, green)
	fixture.Shift(t, router, store, routing.Traffic{})
	fixture.Expect(t, store, route("{backendRefs: [{name: blue, port: 80, weight: 1}, {name: green, port: 80, weight: 0}]}"))
	fixture.Repeat(t, store, func() ([]routing.Change, error) { return router.(routing.Retirer).Retire(t.Context(), store, "v2") })
	fixture.Expect(t, store, route("{backendRefs: [{name: blue, port: 80, weight: 1}]}"))
}

func TestAnOmittedWeightIsOne(t *testing.T) {
	store := fixture.Store(t, route("{backendRefs: [{name: blue, port: 80}, {name: green, port: 80}]}"), blue, green)
	if state, err := router.Read(t.Context(), store); err != nil || state.Weight != 50 || state.Canary != (routing.Backend{Service: "green", Namespace: "shop", Port: 80}) {
		t.Errorf("Read = %+v, %v; want 50%% on green", state, err)
	}
}

func TestMirrorAndMatch(t *testing.T) {
	const path, rewrite = "path: {type: PathPrefix, value: /api}", "{type: URLRewrite, urlRewrite: {hostname: reviews}}"
	original := "{matches: [{" + path + "}], filters: [" + rewrite + "], " + backends("1", "0") + "}"
	store := fixture.Store(t, route(original), blue, green)
	fixture.Shift(t, router, store, routing.Traffic{Mirror: 20})
	fixture.Expect(t, store, route(strings.Replace(original, rewrite, rewrite+", {type: RequestMirror, requestMirror: {backendRef: {name: green, port: 80}, percent: 20}}", 1)))
	fixture.Shift(t, router, store, matching)
	fixture.Expect(t, store, route(original+", {name: gavel-match-bbdf32d4-0, matches: [{"+path+", headers: [{name: x-canary, type: Exact, value: '1'}]}], "+
		"filters: ["+rewrite+"], backendRefs: [{name: green, port: 80, weight: 100}]}"))
}

func TestRollbackOfABrokenRoute(t *testing.T) {
	store := fixture.Store(t, route("{"+backends("70", "30")+"}"), blue)
	fixture.Shift(t, router, store, routing.Traffic{})
	fixture.Expect(t, store, route("{"+backends("100", "0")+"}"))

	alone := route("{backendRefs: [{name: green, port: 80}]}")
	store = fixture.Store(t, alone, blue, green)
	fixture.Shift(t, router, store, routing.Traffic{})
	fixture.Expect(t, store, route("{backendRefs: [{name: green, port: 80, weight: 0}, {name: blue, port: 80, weight: 100}]}"))
	fixture.ExpectRefusal(t, router, fixture.Store(t, alone, green), routing.Traffic{}, "BaselineNotFound")
}

func TestRefusals(t *testing.T) {
	sound := "{" + backends("1", "0") + "}"
	var nine string
	for _, path := range strings.Split("abcdefghi", "") {
		nine += "{matches: [{path: {value: /" + path + "}}], " + sound[1:] + ", "
	}
	for rules, code := range map[string]string{
		"{backendRefs: [{name: blue, weight: 0}]}":                            "BaselineNotFound",
		"{backendRefs: [{name: blue, namespace: other}]}":                     "BaselineNotFound",
		"{backendRefs: [{name: blue}, {name: green}, {name: green}]}":         "AmbiguousDestination",
		"{" + backends("1", "0.5") + "}":                                      "InvalidWeights",
		nine:                                                                  "StepUnsupported",
		"{matches: [{headers: [{name: x-canary, value: '2'}]}], " + sound[1:]: "StepUnsupported",
	} {
		fixture.ExpectRefusal(t, router, fixture.Store(t, route(rules), blue, green), matching, code)
	}
}

func TestPending(t *testing.T) {
	status := func(resolved, generation string) string {
		return "status: {parents: [{parentRef: {kind: Gateway, name: public, namespace: shop}, conditions: [{type: Accepted, status: 'True', observedGeneration: " + generation +
			"}, {type: ResolvedRefs, status: '" + resolved + "', reason: BackendNotFound, observedGeneration: " + generation + "}]}]}"
	}
	for status, want := range map[string]string{
		"":                   "reported nothing",
		status("True", "1"):  "has not seen",
		status("False", "2"): "BackendNotFound",
		status("True", "2"):  "",
	} {
		state, err := router.Read(t.Context(), fixture.Store(t, route("{"+backends("1", "0")+"}")+status, blue, green))
		if err != nil || !strings.Contains(state.Pending, want) || (want == "") != (state.Pending == "") {
			t.Errorf("Pending is %q, %v; want %q", state.Pending, err, want)
		}
	}
}

func TestCheck(t *testing.T) {
	sound := "{" + backends("1", "0") + "}"
	check := func(want []string, objects ...string) {
		t.Helper()
		fixture.ExpectFindings(t, router, fixture.Store(t, append(objects, blue, green)...), want...)
	}
	check(nil, route(sound), gateway)
	check([]string{"Error GatewayMissing"}, route(sound))
	check([]string{"Wait RouteNotAccepted"}, strings.Replace(route(sound), "generation: 2", "uid: live", 1), gateway)
	check([]string{"Error RouteShadowed"}, route("{backendRefs: [{name: old}]}, "+sound), gateway)
	check([]string{"Warning RouteNotShifted"}, route("{matches: [{method: PUT}], backendRefs: [{name: blue}]}, "+sound), gateway)
	check([]string{"Warning RouteNotShifted"}, route("{matches: [{method: PUT}], backendRefs: [{name: green}]}, "+sound), gateway)
	check([]string{"Error CanaryServing"}, route("{matches: [{headers: [{name: user, value: qa}]}], backendRefs: [{name: blue}]}, {backendRefs: [{name: green}]}"), gateway)
	check([]string{"Wait CanaryNotReady"}, route(sound), gateway, fixture.Pod("a", "app: reviews, version: v1", true))
}

func TestARuleRewrittenToTheCanaryGetsItsBaselineBackAndATestersStays(t *testing.T) {
	tester := "{matches: [{headers: [{name: user, value: qa}]}], " + backends("0", "100") + "}, "
	rules := func(first, second string) string {
		return route(tester + "{matches: [{method: PUT}], " + first + "}, {" + second + "}")
	}
	// With a second Service of v1, only the record of the start tells which one the route had.
	others := []string{blue, green, fixture.Service("blue-headless", "app: reviews, version: v1")}
	start, err := router.Read(t.Context(), fixture.Store(t, append(others, rules(backends("1", "0"), backends("1", "0")))...))
	if err != nil || start.Weight != 0 {
		t.Fatalf("Read = %+v, %v", start, err)
	}
	target := fixture.Target()
	target.Layout, target.Baseline.Backend = start.Layout, start.Baseline
	begun := gatewayapi.New(target, gatewayapi.Options{HTTPRoute: "reviews"})
	store := fixture.Store(t, append(others, rules("backendRefs: [{name: green, port: 80}]", backends("0", "100")))...)
	fixture.Shift(t, begun, store, routing.Traffic{})
	fixture.Expect(t, store, rules("backendRefs: [{name: green, port: 80, weight: 0}, {name: blue, port: 80, weight: 100}]", backends("100", "0")))
}

func TestARuleRewrittenToEveryVersionGetsBothBack(t *testing.T) {
	others := []string{blue, green, fixture.Service("all", "app: reviews")}
	start, err := router.Read(t.Context(), fixture.Store(t, append(others, route("{"+backends("1", "0")+"}"))...))
	if err != nil {
		t.Fatal(err)
	}
	target, want := fixture.Target(), routing.Traffic{Weight: 10}
	target.Layout, target.Baseline.Backend = start.Layout, start.Baseline
	begun := gatewayapi.New(target, gatewayapi.Options{HTTPRoute: "reviews"})
	store := fixture.Store(t, append(others, route("{backendRefs: [{name: all, port: 80}]}"))...)
	fixture.Withdraw(t, begun, store, want)
	fixture.Shift(t, begun, store, want)
	fixture.Expect(t, store, route("{"+strings.Replace(backends("90", "10"), "[", "[{name: all, port: 80, weight: 0}, ", 1)+"}"))
}
