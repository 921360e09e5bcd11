package gatewayapi_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/gatewayapi"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
)

const baselineOnly = "backendRefs: [{name: blue, port: 80}]"

var pair = gatewayapi.Options{HTTPRoutes: []string{"reviews", "partners"}}

func partners(rules string) string {
	return strings.NewReplacer("name: reviews", "name: partners", "spec: {", "spec: {hostnames: [partners.test], ").Replace(route(rules))
}

// begin returns the router of a rollout that starts on what a store holds.
func begin(t *testing.T, options gatewayapi.Options, store routing.Reader) routing.Router {
	t.Helper()
	target := fixture.Target()
	start, err := gatewayapi.New(target, options).Read(t.Context(), store)
	if err != nil {
		t.Fatal(err)
	}
	target.Routes, target.Layout, target.Baseline.Backend = start.Routes, start.Layout, start.Baseline
	return gatewayapi.New(target, options)
}

// failing refuses the writes to one route.
type failing struct {
	routing.Store
	name string
}

func (f failing) Write(ctx context.Context, change routing.Change) (*unstructured.Unstructured, error) {
	if change.After.GetName() == f.name {
		return nil, errors.New("refused by a webhook")
	}
	return f.Store.Write(ctx, change)
}

func TestRoutesMoveTogetherOrNotAtAll(t *testing.T) {
	store := fixture.Store(t, route("{"+backends("1", "0")+"}"), partners("{"+baselineOnly+"}"), gateway, blue, green)
	fixture.ExpectFindings(t, router, store, "Warning RouteNotShifted")
	both := begin(t, pair, store)
	fixture.ExpectFindings(t, both, store)
	expect := func(first, second string) {
		t.Helper()
		fixture.Expect(t, store, route("{"+first+"}"))
		fixture.Expect(t, store, partners("{"+second+"}"))
	}
	tryWithout := func(name string, want routing.Traffic) {
		t.Helper()
		changes, err := both.Changes(t.Context(), store, want)
		if err != nil || routing.Apply(t.Context(), failing{store, name}, changes) == nil {
			t.Fatalf("%+v gave %v, and no failed write", want, err)
		}
	}
	fixture.Shift(t, both, store, routing.Traffic{Weight: 0.1})
	expect(backends("999", "1"), backends("999", "1"))

	tryWithout("partners", routing.Traffic{Weight: 30})
	expect(backends("999", "1"), backends("999", "1"))

	tryWithout("reviews", routing.Traffic{})
	expect(backends("999", "1"), backends("100", "0"))
	if state, err := both.Read(t.Context(), store); err != nil || state.Weight != 0.1 {
		t.Errorf("with one route left to roll back, Read = %+v, %v", state, err)
	}
	fixture.Shift(t, both, store, routing.Traffic{})
	fixture.Repeat(t, store, func() ([]routing.Change, error) { return both.(routing.Retirer).Retire(t.Context(), store, "v2") })
	expect(backends("100", "0"), "backendRefs: [{name: blue, port: 80, weight: 100}]")
}

func TestOneBrokenRouteHoldsTheShiftAndNotTheRollback(t *testing.T) {
	shifted := "{" + backends("90", "10") + "}"
	both := begin(t, pair, fixture.Store(t, route(shifted), partners(shifted), blue, green))
	for code, broken := range map[string]string{"RouteMissing": gateway, "InvalidWeights": route("{" + backends("1", "0.5") + "}")} {
		store := fixture.Store(t, broken, partners(shifted), blue, green)
		fixture.ExpectRefusal(t, both, store, routing.Traffic{Weight: 30}, code)
		fixture.Withdraw(t, both, store, routing.Traffic{})
		fixture.Expect(t, store, partners("{"+backends("100", "0")+"}"))
	}
}

func TestRulesByName(t *testing.T) {
	rules := func(name, reads, writes string) string {
		return route("{name: " + name + ", " + reads + "}, {name: writes, matches: [{method: PUT}], " + writes + "}")
	}
	options, idle := gatewayapi.Options{HTTPRoute: "reviews", Rules: []string{"reads"}}, backends("1", "0")
	store := fixture.Store(t, rules("reads", baselineOnly, idle), gateway, blue, green)
	named := begin(t, options, store)
	fixture.ExpectFindings(t, named, store, "Warning RouteNotShifted")
	fixture.Shift(t, named, store, routing.Traffic{Weight: 10})
	fixture.Expect(t, store, rules("reads", backends("90", "10"), idle))

	store = fixture.Store(t, rules("renamed", backends("90", "10"), idle), blue, green)
	fixture.Shift(t, named, store, routing.Traffic{})
	fixture.Expect(t, store, rules("renamed", backends("100", "0"), idle))
	fixture.ExpectRefusal(t, gatewayapi.New(fixture.Target(), options), store, routing.Traffic{Weight: 10}, "RouteMissing")
}

func TestRoutesOfConnectionsTakeOnlyWeights(t *testing.T) {
	sound := route("{" + backends("1", "0") + "}")
	tcp := strings.Replace(sound, "HTTPRoute", "TCPRoute", 1)
	store, target := fixture.Store(t, sound, tcp, blue, green), fixture.Target()
	target.Affinity.Cookie = "side"
	alone := gatewayapi.New(target, gatewayapi.Options{TCPRoute: "reviews"})
	if state, err := alone.Read(t.Context(), store); err != nil || !state.Connections {
		t.Errorf("Read = %+v, %v", state, err)
	}
	fixture.ExpectRefusal(t, alone, store, matching, "StepUnsupported")
	fixture.ExpectRefusal(t, alone, store, routing.Traffic{Mirror: 5}, "StepUnsupported")

	mixed := gatewayapi.New(target, gatewayapi.Options{HTTPRoute: "reviews", TCPRoute: "reviews"})
	fixture.ExpectRefusal(t, mixed, store, routing.Traffic{Weight: 5}, "StepUnsupported")
	if rounds := fixture.Shift(t, mixed, store, matching); len(rounds) != 1 {
		t.Errorf("a match wrote %v", rounds)
	}
	fixture.Expect(t, store, tcp)
}

func TestInferencePools(t *testing.T) {
	const ref = "group: inference.networking.k8s.io, kind: InferencePool, name: "
	pool := func(name, version string) string {
		return "{apiVersion: inference.networking.k8s.io/v1, kind: InferencePool, metadata: {name: " + name +
			"}, spec: {selector: {matchLabels: {app: reviews, version: " + version + "}}}}"
	}
	store := fixture.Store(t, route("{backendRefs: [{"+ref+"small}]}"), pool("small", "v1"), pool("large", "v2"), green,
		gateway, fixture.Pod("a", "app: reviews, version: v1", true))
	fixture.ExpectFindings(t, router, store, "Wait CanaryNotReady")
	fixture.ExpectRefusal(t, router, store, routing.Traffic{Mirror: 5}, "StepUnsupported")
	fixture.Shift(t, router, store, routing.Traffic{Weight: 10})
	shifted := route("{backendRefs: [{" + ref + "small, weight: 90}, {" + ref + "large, weight: 10}]}")
	fixture.Expect(t, store, shifted)
	fixture.Withdraw(t, router, fixture.Store(t, shifted, pool("small", "v1")), routing.Traffic{})
}
