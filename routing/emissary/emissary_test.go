package emissary_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/emissary"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
)

var (
	router = emissary.New(fixture.Target(), emissary.Options{})
	blue   = fixture.Service("blue", "app: reviews, version: v1")
	green  = fixture.Service("green", "app: reviews, version: v2")
)

// mapping is named after its Service.
func mapping(service, fields string) string {
	return "{apiVersion: getambassador.io/v3alpha1, kind: Mapping, metadata: {name: " + service + "}, spec: {prefix: /reviews/, service: 'http://" + service + ".shop:80', " + fields + "}}"
}

func named(name, spec string) string {
	return "{apiVersion: getambassador.io/v3alpha1, kind: Mapping, metadata: {name: " + name + "}, " +
		"spec: {" + spec + "}}"
}

func TestOnlyTheCanaryGetsAWeight(t *testing.T) {
	store := fixture.Store(t, mapping("blue", ""), mapping("green", ""), mapping("old", "weight: 20"), mapping("audit", "shadow: true"), blue, green)
	state, err := router.Read(t.Context(), store)
	if err != nil || state.Weight != 50 || state.Canary.Cluster != "green_shop_80" {
		t.Errorf("Read = %+v, %v; want an even split, and the cluster's name", state, err)
	}
	fixture.Shift(t, router, store, routing.Traffic{Weight: 25})
	fixture.Expect(t, store, mapping("blue", ""))
	fixture.Expect(t, store, mapping("green", "weight: 20"))
}

func TestTheFallingWeightIsWrittenFirst(t *testing.T) {
	store := fixture.Store(t, mapping("blue", "weight: 70"), mapping("green", "weight: 30"), blue, green)
	for weight, first := range map[float64]string{70: "blue", 10: "green"} {
		if changes, err := router.Changes(t.Context(), store, routing.Traffic{Weight: weight}); err != nil || len(changes) != 2 || changes[0].After.GetName() != first {
			t.Errorf("to %g%%: got %v, %v; want two changes, %s first", weight, changes, err, first)
		}
	}
}

func TestRollbackOfABrokenGroup(t *testing.T) {
	for _, objects := range [][]string{
		{mapping("blue", "weight: 70"), mapping("green", "weight: 30"), blue},       // the canary's Service is gone
		{mapping("blue", "weight: 70"), mapping("green", "weight: 0"), blue, green}, // a rollback stopped halfway
	} {
		store := fixture.Store(t, objects...)
		fixture.Shift(t, router, store, routing.Traffic{})
		fixture.Expect(t, store, mapping("blue", "weight: 100"))
		fixture.Expect(t, store, mapping("green", "weight: 0"))
	}
	fixture.ExpectRefusal(t, router, fixture.Store(t, mapping("green", "weight: 0"), blue, green), routing.Traffic{}, "BaselineNotFound")
}

func TestNamedMappingsNeedNoServices(t *testing.T) {
	store := fixture.Store(t, mapping("a", ""), mapping("b", "weight: 0"))
	fixture.Shift(t, emissary.New(fixture.Target(), emissary.Options{Mapping: "a", CanaryMapping: "b"}), store, routing.Traffic{Weight: 10})
	fixture.Expect(t, store, mapping("b", "weight: 10"))
	fixture.ExpectRefusal(t, emissary.New(fixture.Target(), emissary.Options{Mapping: "c"}), store, routing.Traffic{Weight: 10}, "RouteMissing")
}

func TestCheck(t *testing.T) {
	baseline, canary := mapping("blue", ""), mapping("green", "weight: 0")
	fixture.ExpectFindings(t, router, fixture.Store(t, baseline, canary, blue, green))
	for _, test := range [][]string{
		{"Error BaselineNotFound", canary},
		{"Error CanaryNotFound", baseline},
		{"Error SplitIgnored", baseline, mapping("green", "weight: 0, hostname: shop.example.com")},
		{"Error InvalidWeights", mapping("blue", "weight: 100"), mapping("green", "weight: 10")},
		{"Error InvalidWeights", baseline, canary, mapping("old", "")},
		{"Error SplitIgnored", baseline, mapping("green", "weight: 0, hostname: '*'")},
		{"Error SplitIgnored", baseline, mapping("green", "weight: 0, ambassador_id: [internal]")},
		{"Error AmbiguousDestination", baseline, canary,
			named("docs", "prefix: /docs/, service: 'http://green.shop:80', stats_name: docs")},
		{"Error AmbiguousDestination", baseline, canary, named("a", "prefix: /rpc/, service: 'blue:90'"),
			named("b", "prefix: /rpc/, service: 'green:90', weight: 0")},
		{"Error SameVersion", mapping("blue", "stats_name: reviews"), mapping("green", "weight: 0, stats_name: reviews")},
	} {
		fixture.ExpectFindings(t, router, fixture.Store(t, append(test[1:], blue, green)...), test[0])
	}
}

func TestAClusterIsNamedAsEmissaryNamesIt(t *testing.T) {
	const (
		ownService = "{apiVersion: v1, kind: Service, metadata: {name: emissary, " +
			"labels: {app.kubernetes.io/component: ambassador-service}}}"
		resolver = "{apiVersion: getambassador.io/v3alpha1, kind: ConsulResolver, metadata: {name: dc1, " +
			"namespace: emissary}}"
	)
	module := func(spec string) string {
		return "{apiVersion: getambassador.io/v3alpha1, kind: Module, metadata: {name: ambassador, " +
			"namespace: emissary}, spec: {" + spec + "}}"
	}
	long := strings.Repeat("green", 12)
	for _, test := range [][]string{
		{"green_shop", "service: green"},
		{"green_v2_shop_8080", "service: 'Green-v2:8080'"},
		{"green_shop", "service: 'https://green/'"},
		{"green_shop_svc_cluster_local_80", "service: 'http://green.shop.svc.cluster.local:80'"},
		{"localhost_81", "service: 'localhost:81'"},
		{"___1__81", "service: '[::1]:81'"},
		{long + "_shop", "service: " + long},
		{"green_shop", "service: green, cluster_tag: next"},
		{"next", "service: green, stats_name: next"},
		{"green_shop", "service: green, resolver: endpoint", resolver},
		{"green", "service: green, resolver: consul"},
		{"green", "service: green, resolver: dc1", resolver},
		{"green", "service: green", resolver, module("config: {resolver: dc1}")},
		{"green", "service: green", module("config: {use_ambassador_namespace_for_service_resolution: true}")},
		{"green_shop", "service: green",
			module("ambassador_id: [other], config: {use_ambassador_namespace_for_service_resolution: true}")},
		{"green", "service: green", ownService},
	} {
		store := fixture.Store(t, append(test[2:], named("a", "prefix: /, service: blue"),
			named("b", "prefix: /, weight: 0, "+test[1]))...)
		state, err := emissary.New(fixture.Target(),
			emissary.Options{Mapping: "a", CanaryMapping: "b"}).Read(t.Context(), store)
		if err != nil || state.Canary.Cluster != test[0] {
			t.Errorf("%v: got %q, %v; want %q", test[1:], state.Canary.Cluster, err, test[0])
		}
	}
}

func TestMappingsMustAgreeOnTheGroupsFields(t *testing.T) {
	mayDiffer := []string{"host_rewrite: green", "rewrite: /v2/", "timeout_ms: 1"}
	for _, field := range append([]string{
		"connect_timeout_ms: 5000", "cluster_idle_timeout_ms: 1", "cluster_max_connection_lifetime_ms: 1",
		"load_balancer: {policy: round_robin}", "circuit_breakers: [{max_requests: 1}]", "keepalive: {time: 1}",
		"bypass_auth: true", "labels: {ambassador: []}", "prefix_regex: true", "prefix_exact: true",
	}, mayDiffer...) {
		fixture.ExpectFindings(t, router,
			fixture.Store(t, mapping("blue", field), mapping("green", "weight: 0, "+field), blue, green))
		store := fixture.Store(t, mapping("blue", ""), mapping("green", "weight: 0, "+field), blue, green)
		if slices.Contains(mayDiffer, field) {
			fixture.ExpectFindings(t, router, store)
			continue
		}
		name, _, _ := strings.Cut(field, ":")
		if _, err := router.Changes(t.Context(), store, routing.Traffic{Weight: 10}); err == nil ||
			!strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want a refusal that names %s", err, name)
		}
		fixture.ExpectFindings(t, router, store, "Error SplitIgnored")
	}
}

func TestTheLabelsByWhichHostsSelectDecideTheGroup(t *testing.T) {
	labelled := func(service, labels, fields string) string {
		return strings.Replace(mapping(service, fields), "}, spec", ", labels: {"+labels+"}}, spec", 1)
	}
	host := func(field, site string) string {
		return "{apiVersion: getambassador.io/v3alpha1, kind: Host, metadata: {name: " + site + ", namespace: edge}, " +
			"spec: {" + field + ": {matchLabels: {site: " + site + "}}}}"
	}
	books, baseline := host("mappingSelector", "books"), labelled("blue", "site: books", "")
	for name, test := range map[string]struct{ objects, want []string }{
		"only the baseline is selected": {[]string{books, baseline, mapping("green", "weight: 0")},
			[]string{"Error SplitIgnored"}},
		"by the selector's older name": {[]string{host("selector", "books"), baseline,
			mapping("green", "weight: 0")}, []string{"Error SplitIgnored"}},
		"no Host is in sight": {[]string{baseline, mapping("green", "weight: 0")},
			[]string{"Warning NotChecked"}},
		"other labels differ": {objects: []string{books, baseline,
			labelled("green", "site: books, track: next", "weight: 0")}},
		"a hostname outranks labels": {objects: []string{
			books, labelled("blue", "site: books", "hostname: '*'"), mapping("green", "hostname: '*', weight: 0"),
		}},
		"another site has the same prefix": {objects: []string{
			books, host("mappingSelector", "films"), baseline, labelled("green", "site: books", "weight: 0"),
			labelled("old", "site: films", ""),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.ExpectFindings(t, router, fixture.Store(t, append(test.objects, blue, green)...), test.want...)
		})
	}
}

func TestACanaryThatIsLeftAloneReadsAs100AndIsNotCalledRolledBack(t *testing.T) {
	canary, pair := mapping("green", "weight: 10"), emissary.Options{Mapping: "blue", CanaryMapping: "green"}
	for name, test := range map[string]struct {
		options emissary.Options
		objects []string
		code    string
	}{
		"the baseline's Mapping is deleted": {objects: []string{canary}, code: "BaselineNotFound"},
		"it matches other requests": {objects: []string{canary, mapping("blue", "method: PUT")},
			code: "SplitIgnored"},
		"it is pointed at the canary": {pair,
			[]string{canary, named("blue", "prefix: /reviews/, service: green")}, "BaselineNotFound"},
		"it is deleted from one of two groups": {code: "BaselineNotFound", objects: []string{
			canary, named("a", "prefix: /a/, service: blue"), named("b", "prefix: /a/, service: green, weight: 0"),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			router := emissary.New(fixture.Target(), test.options)
			store := fixture.Store(t, append(test.objects, blue, green)...)
			if state, err := router.Read(t.Context(), store); err != nil || state.Weight != 100 {
				t.Errorf("Read = %+v, %v; want 100", state, err)
			}
			fixture.ExpectRefusal(t, router, store, routing.Traffic{Weight: 10}, test.code)
			fixture.ExpectRefusal(t, router, store, routing.Traffic{}, test.code)
		})
	}
}

func TestATestersMappingKeepsTheCanary(t *testing.T) {
	tester := named("tester", "prefix: /reviews/, service: 'http://green.shop:80', headers: {x-try: 'yes'}")
	store := fixture.Store(t, mapping("blue", ""), mapping("green", "weight: 10"), tester, blue, green)
	fixture.ExpectFindings(t, router, store)
	fixture.Shift(t, router, store, routing.Traffic{})
	fixture.Expect(t, store, tester)
	fixture.Expect(t, store, mapping("green", "weight: 0"))
}

func TestNoMappingIsMadeForAnotherNamespacesHost(t *testing.T) {
	target := fixture.Target()
	target.Canary.Destination.Host = "green.billing.svc.cluster.local"
	store := fixture.Store(t, mapping("blue", ""), mapping("green", "weight: 0"), blue, green)
	fixture.ExpectRefusal(t, emissary.New(target, emissary.Options{}), store, routing.Traffic{Weight: 10},
		"CanaryNotFound")
}

func TestTheBaselineIsPutBackInAGroupThatIsRewrittenToTheCanary(t *testing.T) {
	stable := func(fields string) string { return named("stable", "prefix: /reviews/, "+fields) }
	next := func(fields string) string { return named("next", "prefix: /reviews/, "+fields) }
	const toBlue, toGreen = "service: 'blue:80', rewrite: /v1/", "service: green, stats_name: next"
	for name, test := range map[string]struct {
		rewritten, want []string
		weight          float64
	}{
		"the baseline's Mapping leads to the canary": {
			[]string{stable(toGreen), next(toGreen + ", weight: 10")},
			[]string{stable(toBlue), next(toGreen + ", weight: 10")}, 10,
		},
		"it has a weight too": {
			[]string{stable(toGreen + ", weight: 90"), next(toGreen + ", weight: 10")},
			[]string{stable(toBlue + ", weight: 100"), next(toGreen + ", weight: 0")}, 0,
		},
		"it is the only one": {[]string{stable(toGreen)}, []string{stable(toBlue)}, 0},
		"it is deleted":      {[]string{next(toGreen + ", weight: 10")}, []string{next(toBlue + ", weight: 0")}, 0},
		"the step is 100":    {[]string{next(toGreen)}, []string{next(toGreen)}, 100},
	} {
		for _, options := range []emissary.Options{{}, {Mapping: "stable", CanaryMapping: "next"}} {
			t.Run(name, func(t *testing.T) {
				target := fixture.Target()
				before := fixture.Store(t, stable(toBlue), next(toGreen+", weight: 0"), blue, green)
				start, err := emissary.New(target, options).Read(t.Context(), before)
				if err != nil {
					t.Fatal(err)
				}
				target.Layout, target.Baseline.Backend, target.Canary.Backend = start.Layout, start.Baseline, start.Canary
				router, store := emissary.New(target, options), fixture.Store(t, append(test.rewritten, blue, green)...)
				if state, err := router.Read(t.Context(), store); err != nil || state.Weight != 100 {
					t.Errorf("Read = %+v, %v; want 100", state, err)
				}
				if rounds := fixture.Shift(t, router, store, routing.Traffic{Weight: test.weight}); len(rounds) > 1 {
					t.Errorf("it took %d rounds", len(rounds))
				}
				for _, want := range test.want {
					fixture.Expect(t, store, want)
				}
			})
		}
	}
}

func TestNoMappingIsPointedOutOfTheNamespace(t *testing.T) {
	target := fixture.Target()
	target.Layout.Shifted = []string{`{"baseline": "blue", "canary": "green", "upstream": {"service": "blue.billing"}}`}
	store := fixture.Store(t, mapping("green", "weight: 10"), blue, green)
	fixture.ExpectRefusal(t, emissary.New(target, emissary.Options{}), store, routing.Traffic{}, "BaselineNotFound")
}
