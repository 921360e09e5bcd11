package istio_test

import (
	"slices"
	"testing"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/istio"
)

const (
	v1 = "destination: {host: reviews, subset: v1}"
	v2 = "destination: {host: reviews, subset: v2}"
)

func virtualService(name, spec string) string {
	return "{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

// reviews is the service's VirtualService with these HTTP routes.
func reviews(routes string) string {
	return virtualService("reviews", "hosts: [reviews], http: ["+routes+"]")
}

func rule(subsets string) string {
	return "{apiVersion: networking.istio.io/v1, kind: DestinationRule, metadata: {name: reviews}, spec: {host: reviews.shop.svc.cluster.local, subsets: [" + subsets + "]}}"
}

func weighted(baseline, canary string) string {
	return "route: [{" + v1 + ", weight: " + baseline + "}, {" + v2 + ", weight: " + canary + "}]"
}

var (
	bothSubsets = rule("{name: v1, labels: {version: v1}}, {name: v2, labels: {version: v2}}")
	mainService = fixture.Service("reviews", "app: reviews")
)

func newRouter(edits ...func(*routing.Target, *istio.Options)) routing.Router {
	target, options := fixture.Target(), istio.Options{VirtualServices: []string{"reviews"}}
	for _, edit := range edits {
		if edit != nil {
			edit(&target, &options)
		}
	}
	return istio.New(target, options)
}

func matching(matches ...routing.Match) routing.Router {
	return newRouter(func(target *routing.Target, _ *istio.Options) { target.Match = matches })
}

func byHeader(target *routing.Target, _ *istio.Options) {
	target.Baseline.Destination.Headers = map[string]string{"Branch": "blue"}
	target.Canary.Destination.Headers = map[string]string{"Branch": "green"}
}

func TestShift(t *testing.T) {
	const ratings = "{route: [{destination: {host: ratings, subset: v1}, weight: 50}, {destination: {host: ratings-v2}, weight: 50}]}"
	const tester = "{match: [{headers: {user: {exact: qa}}}], route: [{" + v1 + "}]}"
	headers := func(blue, green string) string {
		return "{route: [{destination: {host: gateway.system.svc.cluster.local}, headers: {request: {set: {branch: blue}}}, weight: " + blue + "}, " +
			"{destination: {host: gateway.system.svc.cluster.local}, headers: {request: {add: {branch: green}}}, weight: " + green + "}]}"
	}
	for name, test := range map[string]struct {
		edit         func(*routing.Target, *istio.Options)
		others       []string
		before, want string
	}{
		"weights that do not add up to 100": {before: "{" + weighted("3", "1") + "}", want: "{" + weighted("70", "30") + "}"},
		"another service's versions stay": {
			others: []string{fixture.Service("ratings-v2", "app: ratings, version: v2")},
			before: ratings + ", {" + weighted("100", "0") + "}", want: ratings + ", {" + weighted("70", "30") + "}",
		},
		"a third destination keeps its weight": {
			before: "{route: [{" + v1 + ", weight: 80}, {destination: {host: old}, weight: 20}, {" + v2 + "}]}",
			want:   "{route: [{" + v1 + ", weight: 56}, {destination: {host: old}, weight: 20}, {" + v2 + ", weight: 24}]}",
		},
		"a third destination keeps its share": {
			before: "{route: [{" + v1 + ", weight: 95}, {destination: {host: old}, weight: 5}, {" + v2 + "}]}",
			want:   "{route: [{" + v1 + ", weight: 133}, {destination: {host: old}, weight: 10}, {" + v2 + ", weight: 57}]}",
		},
		"a tester's route gets no canary": {before: tester + ", {route: [{" + v1 + "}]}", want: tester + ", {" + weighted("70", "30") + "}"},
		"only named routes": {
			edit:   func(_ *routing.Target, o *istio.Options) { o.Routes = []string{"b"} },
			before: "{name: a, " + weighted("100", "0") + "}, {name: b, route: [{" + v1 + "}]}",
			want:   "{name: a, " + weighted("100", "0") + "}, {name: b, " + weighted("70", "30") + "}",
		},
		"a canary's Service is found by its selector": {
			others: []string{fixture.Service("blue", "app: reviews, version: v1"), fixture.Service("green", "app: reviews, version: v2"), fixture.Service("ratings-v2", "app: ratings, version: v2")},
			before: "{route: [{destination: {host: blue.shop.svc.cluster.local, port: {number: 80}}}]}",
			want:   "{route: [{destination: {host: blue.shop.svc.cluster.local, port: {number: 80}}, weight: 70}, {destination: {host: green.shop.svc.cluster.local, port: {number: 80}}, weight: 30}]}",
		},
		"destinations that differ only by header": {edit: byHeader, before: headers("100", "0"), want: headers("70", "30")},
	} {
		t.Run(name, func(t *testing.T) {
			store := fixture.Store(t, append(test.others, reviews(test.before), bothSubsets, mainService)...)
			fixture.Shift(t, newRouter(test.edit), store, routing.Traffic{Weight: 30})
			fixture.Expect(t, store, reviews(test.want))
		})
	}
}

func TestSeveralVirtualServicesAndProtocolsShiftTogether(t *testing.T) {
	edge := func(split string) string {
		return virtualService("edge", "hosts: [shop.example.com], gateways: [public], tls: [{match: [{sniHosts: [shop.example.com]}], "+split+"}]")
	}
	store := fixture.Store(t, reviews("{"+weighted("100", "0")+"}"), edge("route: [{"+v1+"}]"), bothSubsets)
	router := newRouter(func(_ *routing.Target, o *istio.Options) { o.VirtualServices = []string{"reviews", "edge", "reviews"} })
	fixture.Shift(t, router, store, routing.Traffic{Weight: 10})
	fixture.Expect(t, store, reviews("{"+weighted("90", "10")+"}"))
	fixture.Expect(t, store, edge(weighted("90", "10")))
}

func TestAddsTheSubsetFirstAndRetiresItLast(t *testing.T) {
	const policy = "trafficPolicy: {loadBalancer: {simple: RANDOM}}"
	baseline := "{name: v1, labels: {version: v1}, " + policy + "}"
	store := fixture.Store(t, reviews("{route: [{"+v1+"}]}"), rule(baseline))
	router := newRouter(func(target *routing.Target, _ *istio.Options) { target.Canary.Name = "2.0_RC" })
	if rounds := fixture.Shift(t, router, store, routing.Traffic{}); !slices.Equal(rounds, []string{"DestinationRule", "VirtualService"}) {
		t.Errorf("wrote %v, want the subset and then the route", rounds)
	}
	fixture.Expect(t, store, rule(baseline+", {name: 2-0-rc, labels: {version: 2.0_RC}, "+policy+"}"))
	fixture.Expect(t, store, reviews("{route: [{"+v1+", weight: 100}, {destination: {host: reviews, subset: 2-0-rc}, weight: 0}]}"))

	retire := func(version string) []string {
		return fixture.Repeat(t, store, func() ([]routing.Change, error) { return router.(routing.Retirer).Retire(t.Context(), store, version) })
	}
	fixture.Shift(t, router, store, routing.Traffic{Weight: 100})
	if rounds := slices.Concat(retire("2.0_RC"), retire("v1")); len(rounds) > 0 {
		t.Errorf("retired a version that has traffic, or that the user wrote: %v", rounds)
	}
	fixture.Shift(t, router, store, routing.Traffic{})
	if rounds := retire("2.0_RC"); !slices.Equal(rounds, []string{"VirtualService", "DestinationRule"}) {
		t.Errorf("wrote %v, want the route and then the subset", rounds)
	}
	fixture.Expect(t, store, rule(baseline))
	fixture.Expect(t, store, reviews("{route: [{"+v1+", weight: 100}]}"))
}

func TestRetiresASubsetWhoseHostNoRouteNames(t *testing.T) {
	const kind, spec = "{apiVersion: networking.istio.io/v1, kind: DestinationRule, ", "spec: {host: backend, subsets: [{name: v1, labels: {version: v1}}"
	store := fixture.Store(t, kind+"metadata: {name: backend, annotations: {gavel.dev/added: reviews/v2}}, "+spec+", {name: v2, labels: {version: v2}}]}}")
	fixture.Repeat(t, store, func() ([]routing.Change, error) {
		return newRouter().(routing.Retirer).Retire(t.Context(), store, "v2")
	})
	fixture.Expect(t, store, kind+"metadata: {name: backend}, "+spec+"]}}")
}

func TestMatchRouteIsDerivedFromTheOriginal(t *testing.T) {
	const rest = "rewrite: {uri: /}, corsPolicy: {maxAge: 1h}"
	original := "{name: api, match: [{uri: {prefix: /api}}, {headers: {x-canary: {prefix: 'no'}}}], " + rest + ", " + weighted("100", "0") + "}"
	store := fixture.Store(t, reviews(original), bothSubsets)
	fixture.Shift(t, matching(
		routing.Match{Headers: map[string]string{"X-Canary": "yes"}}, routing.Match{Cookies: map[string]string{"id": "a.b"}},
	), store, routing.Traffic{Matched: true})
	const cookie = `cookie: {regex: '^(.*;\s*)?id=a\.b(;.*)?$'}`
	fixture.Expect(t, store, reviews("{name: gavel-match-reviews-v2, match: [{uri: {prefix: /api}, headers: {x-canary: {exact: 'yes'}}}, "+
		"{uri: {prefix: /api}, headers: {"+cookie+"}}, {headers: {x-canary: {prefix: 'no'}, "+cookie+"}}], "+rest+", route: [{"+v2+", weight: 100}]}, "+original))
	fixture.Shift(t, newRouter(), store, routing.Traffic{})
	fixture.Expect(t, store, reviews(original))
}

func TestMirror(t *testing.T) {
	const theirs = "{destination: {host: audit}}"
	for before, want := range map[string]string{
		"":                            "mirror: {host: reviews, subset: v2}, mirrorPercentage: {value: 25}, ",
		"mirrors: [" + theirs + "], ": "mirrors: [" + theirs + ", {" + v2 + ", percentage: {value: 25}}], ",
	} {
		store := fixture.Store(t, reviews("{"+before+weighted("100", "0")+"}"), bothSubsets)
		fixture.Shift(t, newRouter(), store, routing.Traffic{Mirror: 25})
		fixture.Expect(t, store, reviews("{"+want+weighted("100", "0")+"}"))
		fixture.Shift(t, newRouter(), store, routing.Traffic{Weight: 10})
		fixture.Expect(t, store, reviews("{"+before+weighted("90", "10")+"}"))
	}
}

func TestRollbackOfABrokenRoute(t *testing.T) {
	two := func(a, b, first, second string) string {
		return "{route: [{destination: {" + a + "}, weight: " + first + "}, {destination: {" + b + "}, weight: " + second + "}]}"
	}
	const stable, next = "host: reviews, subset: stable", "host: reviews, subset: next"
	for name, test := range map[string]struct {
		edit         func(*routing.Target, *istio.Options)
		others       []string
		before, want string
	}{
		"the canary's subset is gone":  {others: []string{rule("{name: stable, labels: {version: v1}}")}, before: two(stable, next, "70", "30"), want: two(stable, next, "100", "0")},
		"the canary's Service is gone": {others: []string{fixture.Service("blue", "version: v1")}, before: two("host: blue", "host: green", "70", "30"), want: two("host: blue", "host: green", "100", "0")},
		"the DestinationRule is gone":  {before: "{" + weighted("70", "30") + "}", want: "{" + weighted("100", "0") + "}"},
		"the baseline was taken out":   {others: []string{bothSubsets}, before: "{route: [{" + v2 + "}]}", want: "{route: [{" + v2 + ", weight: 0}, {" + v1 + ", weight: 100}]}"},
		"a weight is negative":         {before: "{" + weighted("-5", "30") + "}", want: "{" + weighted("100", "0") + "}"},
		"the canary is there twice": {
			before: "{route: [{" + v1 + ", weight: 1}, {" + v2 + ", weight: 1}, {" + v2 + ", weight: 1}]}",
			want:   "{route: [{" + v1 + ", weight: 100}, {" + v2 + ", weight: 0}, {" + v2 + ", weight: 0}]}",
		},
		"a route was renamed, and a VirtualService deleted": {
			edit: func(_ *routing.Target, o *istio.Options) {
				*o = istio.Options{VirtualServices: []string{"gone", "reviews"}, Routes: []string{"old"}}
			},
			before: "{name: new, " + weighted("70", "30") + "}", want: "{name: new, " + weighted("100", "0") + "}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := fixture.Store(t, append(test.others, reviews(test.before))...)
			changes, err := newRouter(test.edit).Changes(t.Context(), store, routing.Traffic{})
			if err != nil || routing.Apply(t.Context(), store, changes) != nil {
				t.Fatal(err)
			}
			fixture.Expect(t, store, reviews(test.want))
		})
	}
	// A rollback that cannot be made must not pass for one that is done.
	fixture.ExpectRefusal(t, newRouter(), fixture.Store(t, reviews(two(stable, next, "70", "30"))), routing.Traffic{}, "SubsetMissing")
	fixture.ExpectRefusal(t, newRouter(), fixture.Store(t, reviews("{route: [{"+v2+"}]}"), rule("{name: v2, labels: {version: v2}}")), routing.Traffic{}, "BaselineNotFound")
}

func TestRefusals(t *testing.T) {
	weight, sound := routing.Traffic{Weight: 10}, "{"+weighted("100", "0")+"}"
	const foreign = "{delegate: {name: theirs, namespace: other}}"
	for name, test := range map[string]struct {
		objects []string
		want    routing.Traffic
		code    string
	}{
		"no VirtualService":      {[]string{mainService}, weight, "RouteMissing"},
		"no delegate":            {[]string{reviews("{delegate: {name: gone}}, " + sound)}, weight, "RouteMissing"},
		"a foreign delegate":     {[]string{reviews(foreign)}, weight, "ForeignDelegate"},
		"a foreign delegate too": {[]string{reviews(foreign + ", " + sound), virtualService("theirs, namespace: other", "http: [{route: [{destination: {host: reviews.shop.svc.cluster.local, subset: v1}}]}]")}, weight, "ForeignDelegate"},
		"a delegate's delegate":  {[]string{reviews("{delegate: {name: a}}"), virtualService("a", "http: [{delegate: {name: reviews}}]")}, weight, "InvalidRoute"},
		"a weight in words":      {[]string{reviews("{" + weighted("most", "0") + "}")}, weight, "InvalidRoute"},
		"all weights 0":          {[]string{reviews("{" + weighted("0", "0") + "}")}, weight, "InvalidWeights"},
		"a negative weight":      {[]string{reviews("{" + weighted("110", "-10") + "}")}, weight, "InvalidWeights"},
		"only another service's v1": {[]string{reviews("{route: [{destination: {host: ratings-v1}, weight: 1}, {destination: {host: ratings-v2}}]}, {route: [{destination: {host: reviews, subset: v0}}]}"),
			fixture.Service("ratings-v1", "app: ratings, version: v1"), fixture.Service("ratings-v2", "app: ratings, version: v2")}, weight, "BaselineNotFound"},
		"no subset":               {[]string{reviews("{route: [{destination: {host: reviews}}]}")}, weight, "BaselineNotFound"},
		"a half-qualified host":   {[]string{reviews("{route: [{destination: {host: reviews.shop, subset: v1}}]}")}, weight, "BaselineNotFound"},
		"no Service for a canary": {[]string{reviews("{route: [{destination: {host: reviews-v1}}]}")}, weight, "CanaryNotFound"},
		"the canary twice":        {[]string{reviews("{route: [{" + v1 + ", weight: 1}, {" + v2 + "}, {" + v2 + "}]}")}, weight, "AmbiguousDestination"},
		"a second mirror":         {[]string{reviews("{mirror: {host: audit}, " + weighted("100", "0") + "}")}, routing.Traffic{Mirror: 5}, "StepUnsupported"},
		"mirroring TCP":           {[]string{virtualService("reviews", "tcp: ["+sound+"]")}, routing.Traffic{Mirror: 5}, "StepUnsupported"},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.ExpectRefusal(t, newRouter(), fixture.Store(t, append(test.objects, bothSubsets)...), test.want, test.code)
		})
	}
}

func TestRefusedMatches(t *testing.T) {
	for name, test := range map[string]struct {
		own   string
		match routing.Match
	}{
		"an empty match":               {"", routing.Match{}},
		"a header with a space":        {"", routing.Match{Headers: map[string]string{"a b": "c"}}},
		"a prefix that all paths have": {"", routing.Match{PathPrefix: "/"}},
		"a path with a query":          {"", routing.Match{Path: "/a?b=c"}},
		"a parameter with a space":     {"", routing.Match{Query: map[string]string{"a": "b c"}}},
		"two cookies":                  {"", routing.Match{Cookies: map[string]string{"a": "1", "b": "2"}}},
		"a match that none meets":      {"match: [{headers: {a: {exact: b}}}], ", routing.Match{Headers: map[string]string{"a": "c"}}},
	} {
		t.Run(name, func(t *testing.T) {
			store := fixture.Store(t, reviews("{"+test.own+weighted("100", "0")+"}"), bothSubsets)
			fixture.ExpectRefusal(t, matching(test.match), store, routing.Traffic{Matched: true}, "StepUnsupported")
		})
	}
}

func BenchmarkChangesWhenNothingChanges(b *testing.B) {
	store, router := routing.NewMemory(fixture.Objects(b, reviews("{"+weighted("70", "30")+"}"), bothSubsets, mainService)...), newRouter()
	for b.Loop() {
		if changes, err := router.Changes(b.Context(), store, routing.Traffic{Weight: 30}); err != nil || len(changes) > 0 {
			b.Fatal(changes, err)
		}
	}
}
