package routing_test

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/emissary"
	"github.com/gavel-judge/gavel/routing/gatewayapi"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/istio"
	"github.com/gavel-judge/gavel/routing/knative"
	"github.com/gavel-judge/gavel/routing/kserve"
	"github.com/gavel-judge/gavel/routing/routingtest"
	"github.com/gavel-judge/gavel/routing/seldon"
)

type conformer struct {
	name, weightField string
	router            func(routing.Target) routing.Router
	// splits returns the weighted lists in the specs of the route's kind.
	splits func(specs []object.Fields) [][]object.Fields
	// version is the path within a list's entry to what names its version.
	version [][]string
	// list is the name of the weighted lists, if the router can put a baseline back into one.
	list string
	// percent reads the canary's share from routes that have no weighted list.
	percent func(*testing.T, []unstructured.Unstructured) float64
	shapes  routing.Shapes
}

const allShapes = routing.Fractions | routing.Mirrors | routing.Matches | routing.CookieAffinity

var conformers = []conformer{
	{
		name: "istio", list: "route", weightField: "weight", shapes: allShapes,
		version: [][]string{{"destination", "subset"}, {"destination", "host"}},
		router: func(t routing.Target) routing.Router {
			return istio.New(t, istio.Options{VirtualServices: []string{"reviews"}})
		},
		splits: func(specs []object.Fields) [][]object.Fields {
			return lists(slices.Concat(slices.Concat(lists(specs, "http")...), slices.Concat(lists(specs, "tcp")...)), "route")
		},
	},
	onGateway("httproute", allShapes, gatewayapi.Options{HTTPRoute: "reviews"}),
	onGateway("grpcroute", routing.Fractions|routing.Mirrors|routing.HeaderMatches|routing.PathMatches, gatewayapi.Options{GRPCRoute: "reviews"}),
	onGateway("tcproute", routing.Fractions, gatewayapi.Options{TCPRoute: "reviews"}),
	onGateway("tlsroute", routing.Fractions, gatewayapi.Options{TLSRoute: "reviews"}),
	onGateway("httproutes", allShapes, gatewayapi.Options{HTTPRoutes: []string{"reviews", "partners"}}),
	onGateway("named-rules", routing.Fractions|routing.Mirrors,
		gatewayapi.Options{HTTPRoutes: []string{"reviews", "partners"}, Rules: []string{"all", "partners"}}),
	onGateway("inferencepool", allShapes&^routing.Mirrors, gatewayapi.Options{HTTPRoute: "reviews"}),
	onIngress,
	onStandardKServe,
	{
		name: "knative", list: "traffic", weightField: "percent", version: [][]string{{"revisionName"}},
		router: func(t routing.Target) routing.Router { return knative.New(t, knative.Options{}) },
		splits: func(specs []object.Fields) [][]object.Fields { return lists(specs, "traffic") },
	},
	{
		name: "kserve", weightField: "canaryTrafficPercent",
		router: func(t routing.Target) routing.Router { return kserve.New(t, kserve.Options{}) },
	},
	{
		name: "seldon", shapes: routing.Mirrors, weightField: "traffic", version: [][]string{{"name"}},
		router: func(t routing.Target) routing.Router { return seldon.New(t, seldon.Options{}) },
		splits: func(specs []object.Fields) [][]object.Fields { return lists(specs, "predictors") },
	},
	{
		name: "emissary", shapes: routing.Matches, weightField: "weight", version: [][]string{{"service"}},
		router: func(t routing.Target) routing.Router { return emissary.New(t, emissary.Options{}) },
		splits: func(specs []object.Fields) [][]object.Fields { return [][]object.Fields{specs} },
	},
}

func lists(parents []object.Fields, key string) [][]object.Fields {
	var all [][]object.Fields
	for _, parent := range parents {
		all = append(all, object.Items(parent, key))
	}
	return all
}

func backendRefs(specs []object.Fields) [][]object.Fields {
	return lists(slices.Concat(lists(specs, "rules")...), "backendRefs")
}

func TestConformanceOnAPIServer(t *testing.T) {
	for _, c := range conformers {
		t.Run(c.name, func(t *testing.T) {
			routingtest.Run(t, func(t *testing.T) routingtest.Fixture {
				// Mappings of all namespaces compete for requests, so each test has an Emissary of its own.
				own := strings.ReplaceAll(c.objects(t), `hostname: "*"`, `hostname: "*", ambassador_id: [`+rand.Text()+"]")
				target, store := onServer(t, own)
				return c.fixture(t, target, store)
			})
		})
	}
}

func TestInspectorsTellWhichVersionServes(t *testing.T) {
	for _, c := range conformers {
		if _, inspects := c.router(fixture.Target()).(routing.Inspector); !inspects {
			continue
		}
		store := routing.NewMemory(fixture.Objects(t, c.objects(t))...)
		for _, weight := range []float64{0, 30, 100} {
			fixture.Shift(t, c.router(fixture.Target()), store, routing.Traffic{Weight: weight})
			for version, want := range map[string]bool{"v1": weight < 100, "v2": weight > 0, "v9": false} {
				target := fixture.Target()
				target.Baseline, target.Canary = routing.Version{Name: version}, routing.Version{}
				if got, err := c.router(target).(routing.Inspector).Serves(t.Context(), store); got != want || err != nil {
					t.Errorf("%s at %g%%: Serves(%s) = %t, %v", c.name, weight, version, got, err)
				}
			}
		}
	}
}

// An API server prunes fields that its CRD lacks, so fields from the future are tested in memory.
func TestConformanceWithUnknownFields(t *testing.T) {
	for _, c := range conformers {
		t.Run(c.name, func(t *testing.T) {
			routingtest.Run(t, func(t *testing.T) routingtest.Fixture {
				objects := fixture.Objects(t, c.objects(t))
				for _, o := range objects {
					addUnknownFields(object.Map(o.Object, "spec"))
				}
				return c.fixture(t, fixture.Target(), routing.NewMemory(objects...))
			})
		})
	}
}

func addUnknownFields(fields object.Fields) {
	for key := range fields {
		for _, item := range object.Items(fields, key) {
			addUnknownFields(item)
		}
	}
	fields["futureField"] = object.Fields{"big": int64(1<<53 + 1), "list": []any{nil, "x"}}
}

func (c conformer) objects(t *testing.T) string {
	return testdata(t, c.name) + "---\n" + testdata(t, "workloads")
}

func (c conformer) fixture(t *testing.T, target routing.Target, store routing.Store) routingtest.Fixture {
	var kinds []schema.GroupVersionKind
	for _, o := range kubetest.Parse(t, c.objects(t)) {
		kinds = append(kinds, o.GroupVersionKind())
	}
	served := func(t *testing.T) float64 {
		if c.splits == nil && c.percent == nil {
			return float64(runKServe(t, store, target.Namespace)["v2"])
		}
		routes, err := store.List(t.Context(), kinds[0], target.Namespace)
		if err != nil {
			t.Fatal(err)
		}
		if c.percent != nil {
			return c.percent(t, routes)
		}
		var specs []object.Fields
		for _, route := range routes {
			specs = append(specs, object.Map(route.Object, "spec"))
		}
		return c.served(t, specs)
	}
	f := routingtest.Fixture{
		Router: c.router(target), Store: store, Namespace: target.Namespace,
		Kinds: slices.Compact(kinds), WeightField: c.weightField, Served: served, Shapes: c.shapes,
		With: func(pick routing.Pick) routing.Router {
			picking := target
			picking.Pick = pick
			return c.router(picking)
		},
	}
	if c.list != "" {
		f.DropBaseline = func(t *testing.T) { c.dropBaseline(t, store, kinds[0], target.Namespace) }
	}
	return f
}

func (c conformer) dropBaseline(t *testing.T, store routing.Store, kind schema.GroupVersionKind, namespace string) {
	routes, err := store.List(t.Context(), kind, namespace)
	if err != nil {
		t.Fatal(err)
	}
	for _, route := range routes {
		after := route.DeepCopy()
		c.leaveCanary(object.Map(after.Object, "spec"))
		if _, err := store.Write(t.Context(), routing.Change{Before: &route, After: after}); err != nil {
			t.Fatal(err)
		}
	}
}

// leaveCanary makes the canary the only entry of every weighted list.
func (c conformer) leaveCanary(fields object.Fields) {
	for key := range fields {
		for _, item := range object.Items(fields, key) {
			if key != c.list {
				c.leaveCanary(item)
			} else if c.versionOf(item) == "v2" {
				item[c.weightField] = int64(100)
				object.SetItems(fields, key, []object.Fields{item})
			}
		}
	}
}

// served works out the canary's percentage, which every list that holds the baseline must agree on.
func (c conformer) served(t *testing.T, specs []object.Fields) float64 {
	var absent int64
	if c.list == "backendRefs" {
		absent = 1
	}
	var percentages []float64
	for _, entries := range c.splits(specs) {
		weights := map[string]float64{}
		for _, entry := range entries {
			if !object.Bool(entry, "shadow") {
				weights[c.versionOf(entry)] += float64(object.Weight(entry, c.weightField, absent))
			}
		}
		if baseline, ok := weights["v1"]; ok {
			percentages = append(percentages, 100*weights["v2"]/(baseline+weights["v2"]))
		}
	}
	if len(slices.Compact(percentages)) != 1 {
		t.Fatalf("the routes disagree: %v", percentages)
	}
	return percentages[0]
}

func (c conformer) versionOf(entry object.Fields) string {
	for _, path := range c.version {
		switch name := object.String(entry, path...); {
		case name == "v1" || strings.Contains(name, "stable"):
			return "v1"
		case name == "v2" || strings.Contains(name, "next"):
			return "v2"
		}
	}
	return "other"
}

func TestReadNamesTheOtherWriter(t *testing.T) {
	c := conformers[0]
	target, store := onServer(t, c.objects(t))
	router := c.router(target)
	fixture.Shift(t, router, store, routing.Traffic{Weight: 30})
	running.Apply(t, target.Namespace, testdata(t, c.name))
	state, err := router.Read(t.Context(), store)
	if err != nil || state.Weight != 0 || state.Writer != kubetest.FieldManager {
		t.Errorf("Read = %+v, %v; want weight 0, put back by %s", state, err, kubetest.FieldManager)
	}
}

func TestRollbackOfADeletedRouteSucceeds(t *testing.T) {
	target, store := onServer(t, testdata(t, "workloads"))
	for _, c := range conformers {
		if changes, err := c.router(target).Changes(t.Context(), store, routing.Traffic{}); err != nil || len(changes) > 0 {
			t.Errorf("%s: rollback gave %v, %v", c.name, changes, err)
		}
		if _, err := c.router(target).Read(t.Context(), store); err == nil {
			t.Errorf("%s: Read found a route in an empty namespace", c.name)
		}
	}
}

func TestStoreRefusesAFieldThatTheCRDWouldDrop(t *testing.T) {
	target, store := onServer(t, testdata(t, "httproute"))
	before, err := store.Get(t.Context(), kubetest.Parse(t, testdata(t, "httproute"))[0].GroupVersionKind(), target.Namespace, "reviews")
	if err != nil {
		t.Fatal(err)
	}
	after := before.DeepCopy()
	object.Items(after.Object, "spec", "rules")[0]["futureField"] = true
	if _, err := store.Write(t.Context(), routing.Change{Before: before, After: after}); err == nil || !strings.Contains(err.Error(), "futureField") {
		t.Errorf("got %v, want an error that names the field", err)
	}
}
