package adopt_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/experiments/workload/adopt"
	"github.com/gavel-judge/gavel/routing"
)

func routerOf(t *testing.T, in string, experiment v1alpha1.ExperimentSpec) routing.Router {
	t.Helper()
	router, err := wire.Router(experiment.Routing, spec.Target(in, spec.NewRun(experiment)))
	if err != nil {
		t.Fatal(err)
	}
	return router
}

func apply(t *testing.T, store routing.Store, changes []routing.Change, err error) {
	t.Helper()
	if err == nil {
		err = routing.Apply(t.Context(), store, changes)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// begin creates the copy, and gives it a weight.
func begin(t *testing.T, setup adopt.Setup, store routing.Store, weight float64) {
	t.Helper()
	objects := setup.Copy(version)
	for _, o := range objects {
		apply(t, store, []routing.Change{{After: o}}, nil)
	}
	if setup.Spec.Routing.Replicas != nil {
		return
	}
	router := routerOf(t, objects[0].GetNamespace(), setup.Experiment("1a2b3c", version))
	changes, err := router.Changes(t.Context(), store, routing.Traffic{Weight: weight})
	apply(t, store, changes, err)
	if state, err := router.Read(t.Context(), store); err != nil || state.Weight != weight || state.Canary.Service != copyName {
		t.Fatalf("Read = %+v, %v; want %g%% on the copy", state, err, weight)
	}
}

// restore calls Restore until it has no more writes, and returns how many it had.
func restore(t *testing.T, store routing.Store, in string, setup adopt.Setup) (writes int) {
	t.Helper()
	for range 3 {
		changes, err := adopt.Restore(t.Context(), store, in, setup.Experiment("1a2b3c", version))
		if apply(t, store, changes, err); len(changes) == 0 {
			return writes
		}
		writes += len(changes)
	}
	t.Fatal("the writes never end")
	return 0
}

func stored(t *testing.T, store routing.Reader, like *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	o, err := store.Get(t.Context(), like.GroupVersionKind(), like.GetNamespace(), like.GetName())
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestRestoreNeedsNoneOfTheCopy(t *testing.T) {
	for route, want := range map[string]string{
		traefik: "{parentRefs: [{name: edge}], rules: [{backendRefs: [{name: reviews, port: 80}]}]}",
		mesh:    "{hosts: [reviews], http: [{route: [{destination: {host: reviews}}]}]}",
	} {
		setup, store := find(t, "", plain, reviews, route)
		if restore(t, store, namespace, setup) != 0 {
			t.Error("Restore changed a route at rest")
		}
		begin(t, setup, store, 100)
		left := routing.NewMemory(stored(t, store, parse(t, route)[0]))
		if writes := restore(t, left, namespace, setup); writes != 1 {
			t.Errorf("%d writes, want 1", writes)
		}
		expectAt(t, stored(t, left, parse(t, route)[0]), "spec", want)
		expectAt(t, stored(t, left, parse(t, route)[0]), "metadata.annotations", "null")
		if restore(t, routing.NewMemory(), namespace, setup) != 0 {
			t.Error("Restore changed a route that is gone")
		}
	}
}

func TestSeveralRoutesShiftAndComeBackTogether(t *testing.T) {
	routes := []string{traefik, httpRoute("www", "reviews", ""), strings.Replace(traefik, "HTTPRoute", "GRPCRoute", 1)}
	setup, store := find(t, "", append([]string{plain, reviews}, routes...)...)
	expectBackends := func(want string, routes ...string) {
		t.Helper()
		for _, route := range parse(t, routes...) {
			expectAt(t, stored(t, store, route), "spec.rules", "[{backendRefs: ["+want+"]}]")
		}
	}
	const alone, shared = "{name: reviews, port: 80}", "{name: reviews, port: 80, weight: 70}, {name: " + copyName + ", port: 80, weight: 30}"
	router := routerOf(t, namespace, setup.Experiment("1a2b3c", version))
	shift := func() error {
		changes, err := router.Changes(t.Context(), store, routing.Traffic{Weight: 30})
		apply(t, store, changes, nil)
		return err
	}
	begin(t, setup, store, 30)
	expectBackends(shared, routes...)
	restore(t, store, namespace, setup)
	expectBackends(alone, routes...)

	// The team points one route at another Service, so that it cannot shift.
	_ = shift()
	moved := parse(t, httpRoute("www", "ratings", ""))[0]
	apply(t, store, []routing.Change{{Before: stored(t, store, moved), After: moved}}, shift())
	if first, second := shift(), shift(); first != nil || second == nil || !strings.Contains(second.Error(), "HTTPRoute www") {
		t.Errorf("got %v and then %v, want the writes and then the refusal", first, second)
	}
	expectBackends(alone, routes[0], routes[2])
}

func TestEveryPortThatShiftsIsJudged(t *testing.T) {
	twoPorts := strings.Replace(reviews, "port: 80}", "port: 80}, {name: grpc, port: 90}", 1)
	twoRules := strings.Replace(traefik, "rules: [", "rules: [{backendRefs: [{name: reviews, port: 90}]}, ", 1)
	for _, test := range []struct {
		routes []string
		want   int32
	}{
		{[]string{traefik, httpRoute("www", "reviews", "")}, 80},
		{[]string{traefik, strings.Replace(httpRoute("www", "reviews", ""), "80", "90", 1)}, 0},
		{[]string{twoRules}, 0},
	} {
		setup, store := find(t, "", append([]string{plain, twoPorts}, test.routes...)...)
		begin(t, setup, store, 30)
		state, err := routerOf(t, namespace, setup.Experiment("1a2b3c", version)).Read(t.Context(), store)
		if err != nil || state.Baseline.Port != test.want || state.Canary.Port != test.want {
			t.Errorf("%s: got %+v, %v; want port %d", test.routes, state, err, test.want)
		}
	}
}

func TestRestoreWaitsForTheGateway(t *testing.T) {
	route := func(parent, seen string) string {
		return strings.NewReplacer("name: web", "name: web, generation: 4", "parentRef: {name: edge}",
			"parentRef: {name: "+parent+"}, conditions: [{type: Accepted, status: 'True', observedGeneration: "+seen+"}]",
		).Replace(traefik)
	}
	for document, waits := range map[string]bool{
		route("edge", "3"): true, route("edge", "4"): false, route("former", "3"): false, traefik: false,
	} {
		setup, store := find(t, "", plain, reviews, document)
		_, err := adopt.Restore(t.Context(), store, namespace, setup.Experiment("1a2b3c", version))
		if f, _ := err.(routing.Finding); (err != nil) != waits || waits && f.Severity != "Wait" { //nolint:errorlint // it is not wrapped
			t.Errorf("%s: got %v", document, err)
		}
	}
}

func TestOnEmissaryOnlyTheCopysMappingsChange(t *testing.T) {
	a := mapping("a", "prefix: /a, service: 'https://Reviews.shop:80', stats_name: reviews_shop, timeout_ms: 9")
	b := mapping("b", "prefix: /b, service: reviews, stats_name: reviews_shop")
	setup, store := find(t, "", plain, reviews, a, b, mapping("third", "prefix: /b, service: ratings, weight: 20"))
	expectFindings(t, setup.Findings)
	copies := setup.Copy(version)[2:]
	expectAt(t, copies[0], "spec", "{hostname: '*', prefix: /a, service: 'https://"+copyName+".shop:80', weight: 0, "+
		"stats_name: reviews_canary_"+version+"_shop, timeout_ms: 9}")
	begin(t, setup, store, 50)
	expectAt(t, stored(t, store, copies[0]), "spec.weight", "50")
	expectAt(t, stored(t, store, copies[1]), "spec.weight", "40")

	// The team moves a prefix, which leaves the copy's Mapping alone on the old one, and so with all its requests.
	before := stored(t, store, parse(t, a)[0])
	expectAt(t, before, "metadata.resourceVersion", "null")
	apply(t, store, []routing.Change{{Before: before, After: parse(t, strings.Replace(a, "/a", "/c", 1))[0]}}, nil)
	restore(t, store, namespace, setup)
	expectAt(t, stored(t, store, copies[0]), "spec.service", "'https://reviews.shop:80'")
	expectAt(t, stored(t, store, copies[1]), "spec.weight", "0")
	expectAt(t, stored(t, store, parse(t, b)[0]), "metadata.resourceVersion", "null")
}
