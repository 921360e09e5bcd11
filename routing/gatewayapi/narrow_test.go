package gatewayapi_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/gatewayapi"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
)

func withPick(pick routing.Pick, options gatewayapi.Options) routing.Router {
	target := fixture.Target()
	target.Pick = pick
	return gatewayapi.New(target, options)
}

func matchingBy(matches ...routing.Match) routing.Router {
	return withPick(routing.Pick{Match: matches}, gatewayapi.Options{HTTPRoute: "reviews"})
}

// request has at most the header h, the query parameter q and a cookie.
type request struct{ path, method, header, query, cookie string }

func under(path, prefix string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(prefix, "/")+"/")
}

func (r request) meets(m routing.Match) bool {
	return cmp.Or(m.Path, r.path) == r.path && under(r.path, m.PathPrefix) && cmp.Or(m.Method, r.method) == r.method &&
		cmp.Or(m.Headers["h"], r.header) == r.header && cmp.Or(m.Query["q"], r.query) == r.query
}

// taker returns the rule that a request goes by, as the API's specification orders them.
func (r request) taker(rules []gatewayv1.HTTPRouteRule) (taker gatewayv1.HTTPRouteRule) {
	var best []int
	for _, rule := range rules {
		for _, m := range rule.Matches {
			path, rank := *m.Path.Value, []int{0, len(*m.Path.Value), 0, len(m.Headers), len(m.QueryParams)}
			meets := under(r.path, path)
			if *m.Path.Type == gatewayv1.PathMatchExact {
				meets, rank[0] = r.path == path, 1
			}
			if m.Method != nil {
				meets, rank[2] = meets && string(*m.Method) == r.method, 1
			}
			for _, h := range m.Headers {
				meets = meets && (h.Name == "h" && h.Value == r.header || h.Name == "cookie" && regexp.MustCompile(h.Value).MatchString(r.cookie))
			}
			for _, q := range m.QueryParams {
				meets = meets && q.Value == r.query
			}
			if meets && slices.Compare(rank, best) > 0 {
				taker, best = rule, rank
			}
		}
	}
	return taker
}

func rulesIn(t *testing.T, store routing.Reader) []gatewayv1.HTTPRouteRule {
	var typed gatewayv1.HTTPRoute
	stored := fixture.Get(t, store, fixture.Objects(t, route(""))[0].GroupVersionKind(), "reviews")
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &typed); err != nil {
		t.Fatal(err)
	}
	return typed.Spec.Rules
}

// serving lists the backends with weight, and the rule's timeout, by which a copy is known for its original's.
func serving(rule gatewayv1.HTTPRouteRule) (names, timeout string) {
	for _, to := range rule.BackendRefs {
		if to.Weight == nil || *to.Weight > 0 {
			names, timeout = strings.TrimSpace(names+" "+string(to.Name)), string(*rule.Timeouts.Request)
		}
	}
	return names, timeout
}

var paths = []string{"/", "/a", "/a/b", "/ab"}

func oneOf(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func randomRules(random *rand.Rand) string {
	var rules []string
	for i := range 1 + random.IntN(4) {
		to := oneOf(random, backends("1", "0"), "backendRefs: [{name: cart}]")
		if i == 0 {
			to = backends("1", "0")
		}
		rules = append(rules, fmt.Sprintf("{timeouts: {request: %ds}, %s, matches: [{path: {type: %s, value: %s}, %s%s%s}]}",
			i+1, to, oneOf(random, "PathPrefix", "PathPrefix", "Exact"), oneOf(random, paths...), oneOf(random, "", "", "method: GET, "),
			oneOf(random, "", "", "headers: [{name: h, value: '1'}], "), oneOf(random, "", "", "queryParams: [{name: q, value: '1'}]")))
	}
	random.Shuffle(len(rules), func(i, j int) { rules[i], rules[j] = rules[j], rules[i] })
	return strings.Join(rules, ", ")
}

func everyRequest(visit func(request)) {
	for _, path := range append([]string{"/a/b/c", "/a/x", "/x"}, paths...) {
		for i := range 18 {
			values := []string{"", "1", "2"}
			visit(request{path: path, method: []string{"GET", "PUT"}[i%2], header: values[i/2%3], query: values[i/6]})
		}
	}
}

func TestAMatchTakesJustTheMatchingRequestsOfTheRulesThatShift(t *testing.T) {
	random, given := rand.New(rand.NewPCG(1, 2)), 0
	for range 300 {
		step := routing.Match{PathPrefix: oneOf(random, paths...), Method: oneOf(random, "", "", "GET", "PUT")}
		if random.IntN(4) == 0 {
			step.Path, step.PathPrefix = step.PathPrefix, ""
		}
		if value := oneOf(random, "", "", "1", "2"); value != "" {
			step.Headers = map[string]string{"h": value}
		}
		if value := oneOf(random, "", "", "1", "2"); value != "" {
			step.Query = map[string]string{"q": value}
		}
		rules := randomRules(random)
		store, router := fixture.Store(t, route(rules), blue, green), matchingBy(step)
		if _, err := router.Changes(t.Context(), store, matching); err != nil {
			fixture.ExpectRefusal(t, router, store, matching, "StepUnsupported")
			continue
		}
		given++
		before := rulesIn(t, store)
		fixture.Shift(t, router, store, matching)
		after := rulesIn(t, store)
		everyRequest(func(r request) {
			want, original := serving(r.taker(before))
			if want == "blue" && r.meets(step) {
				want = "green"
			}
			if got, copied := serving(r.taker(after)); got != want || copied != original {
				t.Fatalf("with the step %+v on\n%s\n%+v goes to %q by the rule %s, want %q by %s", step, rules, r, got, copied, want, original)
			}
		})
		fixture.Shift(t, router, store, routing.Traffic{})
		fixture.Expect(t, store, route(rules))
	}
	if given < 150 {
		t.Errorf("only %d of the steps were given", given)
	}
}

func TestACookieKeepsItsUserOnOneVersionUntilTheStepEnds(t *testing.T) {
	random, given := rand.New(rand.NewPCG(3, 4)), 0
	router := withPick(routing.Pick{Affinity: routing.Affinity{Cookie: "side"}}, gatewayapi.Options{HTTPRoute: "reviews"})
	for range 40 {
		rules, want := randomRules(random), routing.Traffic{Weight: 10}
		store := fixture.Store(t, route(rules), blue, green)
		if _, err := router.Changes(t.Context(), store, want); err != nil {
			fixture.ExpectRefusal(t, router, store, want, "StepUnsupported")
			continue
		}
		given++
		fixture.Shift(t, router, store, want)
		first := rulesIn(t, store)
		fixture.Shift(t, router, store, routing.Traffic{Weight: 30})
		second := rulesIn(t, store)
		everyRequest(func(r request) {
			drawn := r.taker(first)
			if names, original := serving(drawn); names == "blue green" {
				for _, to := range drawn.BackendRefs {
					r.cookie, _, _ = strings.Cut(to.Filters[0].ResponseHeaderModifier.Add[0].Value, ";")
					if got, copied := serving(r.taker(first)); got != string(to.Name) || copied != original {
						t.Fatalf("on\n%s\n%+v goes to %q by the rule %s, want %s by %s", rules, r, got, copied, to.Name, original)
					}
					if got, _ := serving(r.taker(second)); got != names {
						t.Fatalf("on\n%s\nin the next step, %+v goes to %q", rules, r, got)
					}
				}
			}
		})
		fixture.Withdraw(t, matchingBy(), store, routing.Traffic{})
		fixture.Expect(t, store, route(strings.ReplaceAll(rules, backends("1", "0"), backends("100", "0"))))
	}
	if given < 30 {
		t.Errorf("only %d of the routes took affinity", given)
	}
}

const toCanary = "backendRefs: [{name: green, port: 80, weight: 100}]"

func TestALongerMatchRewritesThePathAsItsOriginalDoes(t *testing.T) {
	rule := func(kind, path, rewrite string) string {
		return "matches: [{path: {type: " + kind + ", value: " + path + "}}], filters: [{type: URLRewrite, urlRewrite: {path: {" + rewrite + "}}}], "
	}
	original := "{" + rule("PathPrefix", "/api", "type: ReplacePrefixMatch, replacePrefixMatch: /") + backends("1", "0") + "}"
	store := fixture.Store(t, route(original), blue, green)
	fixture.Shift(t, matchingBy(routing.Match{PathPrefix: "/api/v2/"}, routing.Match{Path: "/api/ping"}), store, matching)
	fixture.Expect(t, store, route(original+
		", {name: gavel-match-bbdf32d4-0, "+rule("PathPrefix", "/api/v2", "type: ReplacePrefixMatch, replacePrefixMatch: /v2")+toCanary+
		"}, {name: gavel-match-bbdf32d4-0-2, "+rule("Exact", "/api/ping", "type: ReplaceFullPath, replaceFullPath: /ping")+toCanary+"}"))
}

func TestAMatchTakesNothingFromAnotherRouteOfTheHost(t *testing.T) {
	sound, router := route("{"+backends("1", "0")+"}"), matchingBy(routing.Match{PathPrefix: "/admin/users"})
	admin := "{matches: [{path: {value: /admin}}], backendRefs: [{name: admin}]}"
	sameHost := strings.Replace(route(admin), "name: reviews", "name: admin", 1)
	fixture.ExpectRefusal(t, router, fixture.Store(t, sound, sameHost, blue, green), matching, "StepUnsupported")
	fixture.Shift(t, router, fixture.Store(t, sound, partners(admin), blue, green), matching)

	theirs := func(parent string) routing.Store {
		other := strings.NewReplacer("generation: 2", "namespace: staff", "name: public", parent).Replace(route(admin))
		return fixture.Store(t, sound, other, blue, green)
	}
	fixture.ExpectRefusal(t, router, theirs("name: public, namespace: shop, sectionName: https"), matching, "StepUnsupported")
	fixture.Shift(t, router, theirs("name: public"), matching) // a Gateway of its own
}

func TestANamedRuleIsNotCopiedOutFromUnderItsPolicies(t *testing.T) {
	named, target := route("{name: admin, "+backends("1", "0")+"}"), fixture.Target()
	fixture.ExpectRefusal(t, matchingBy(routing.Match{PathPrefix: "/a"}), fixture.Store(t, named, blue, green), matching, "StepUnsupported")

	options, tenth := gatewayapi.Options{HTTPRoute: "reviews"}, routing.Traffic{Weight: 10}
	target.Baseline.Destination.Host, target.Canary.Destination.Host = "blue", "green"
	fixture.Shift(t, gatewayapi.New(target, options), fixture.Store(t, named, blue, green), tenth)
	target.Affinity = routing.Affinity{Cookie: "side"}
	fixture.ExpectRefusal(t, gatewayapi.New(target, options), fixture.Store(t, named, blue, green), tenth, "StepUnsupported")
}

func TestAMatchGivesWayToARouteThatAppears(t *testing.T) {
	sound := route("{" + backends("1", "0") + "}")
	store, options, target := fixture.Store(t, sound, blue, green), gatewayapi.Options{HTTPRoute: "reviews"}, fixture.Target()
	state, err := router.Read(t.Context(), store)
	if err != nil {
		t.Fatal(err)
	}
	target.Layout, target.Match = state.Layout, []routing.Match{{PathPrefix: "/admin/users"}}
	begun := gatewayapi.New(target, options)
	fixture.Shift(t, begun, store, matching)
	admin := fixture.Objects(t, route("{matches: [{path: {value: /admin}}], backendRefs: [{name: admin}]}"))[0]
	admin.SetName("admin")
	if _, err := store.Write(t.Context(), routing.Change{After: admin}); err != nil {
		t.Fatal(err)
	}
	fixture.Withdraw(t, begun, store, matching)
	fixture.Expect(t, store, sound)
	fixture.ExpectRefusal(t, begun, store, matching, "StepUnsupported")
}

func TestSessionsThatWouldOutlastARollbackAreRefused(t *testing.T) {
	sessions := route("{sessionPersistence: {sessionName: id}, " + backends("1", "0") + "}")
	fixture.ExpectFindings(t, router, fixture.Store(t, sessions, gateway, blue, green), "Error SplitIgnored")
}

func TestAffinityOnAPairTooLightToDivide(t *testing.T) {
	store := fixture.Store(t, route("{backendRefs: [{name: blue, port: 80, weight: 1}, {name: cart, weight: 1000000}]}"), blue, green)
	sticky := withPick(routing.Pick{Affinity: routing.Affinity{Cookie: "side"}}, gatewayapi.Options{HTTPRoute: "reviews"})
	fixture.Shift(t, sticky, store, routing.Traffic{Weight: 10})
	if rules := rulesIn(t, store); len(rules) != 3 {
		t.Errorf("got %d rules, want the original and one for each cookie", len(rules))
	}
}

func TestAPathPicksGRPCCalls(t *testing.T) {
	grpc := func(rules string) string { return strings.Replace(route(rules), "HTTPRoute", "GRPCRoute", 1) }
	by := func(matches ...routing.Match) routing.Router {
		return withPick(routing.Pick{Match: matches}, gatewayapi.Options{GRPCRoute: "reviews"})
	}
	original := "{" + backends("1", "0") + "}"
	store := fixture.Store(t, grpc(original), blue, green)
	for _, match := range []routing.Match{{Path: "/shop.Reviews"}, {PathPrefix: "/a/b/c"}, {Method: "POST"}} {
		fixture.ExpectRefusal(t, by(match), store, matching, "StepUnsupported")
	}
	fixture.Shift(t, by(routing.Match{Path: "/shop.Reviews/List"}, routing.Match{PathPrefix: "/shop.Stars"}), store, matching)
	fixture.Expect(t, store, grpc(original+", {name: gavel-match-bbdf32d4-0, matches: ["+
		"{method: {type: Exact, service: shop.Reviews, method: List}}, {method: {type: Exact, service: shop.Stars}}], "+toCanary+"}"))
}

func TestWhatTheAPIServerWouldRefuseIsRefusedFirst(t *testing.T) {
	store := fixture.Store(t, route("{"+backends("1", "0")+"}"), blue, green)
	for _, match := range []routing.Match{
		{Path: "/a//b"}, {PathPrefix: "/a/.."}, {Path: "/a b"}, {Path: "/a%2Fb"}, {Query: map[string]string{"q": ""}},
		{Query: map[string]string{"a[]": "1"}},
	} {
		fixture.ExpectRefusal(t, matchingBy(match), store, matching, "StepUnsupported")
	}
}

func TestAReleaseGivesTheRouteBackAfterAMatchAndAffinity(t *testing.T) {
	copied, target := routing.CopyName("reviews", "v2"), fixture.Target()
	target.Baseline = routing.Version{Name: "v1", Deployment: "reviews", Destination: routing.Destination{Host: "reviews"}}
	target.Canary = routing.Version{Name: "v2", Deployment: copied, Destination: routing.Destination{Host: copied}}
	target.Pick = routing.Pick{Match: []routing.Match{{PathPrefix: "/a"}}, Affinity: routing.Affinity{Cookie: "side"}}
	router := gatewayapi.New(target, gatewayapi.Options{HTTPRoute: "reviews"})
	rule := func(path, service string) string {
		return "{timeouts: {request: 1s}, matches: [{path: {type: PathPrefix, value: " + path + "}}], " +
			"backendRefs: [{name: " + service + ", port: 80}]}"
	}
	original := route(rule("/b", "cart") + ", " + rule("/a", "reviews"))
	store := fixture.Store(t, original, fixture.Service("reviews", "app: reviews"), fixture.Service(copied, "app: copy"))
	for _, c := range []struct {
		traffic routing.Traffic
		rules   int
		serving string
	}{{matching, 3, copied}, {routing.Traffic{Weight: 10}, 4, "reviews " + copied}, {routing.Traffic{Weight: 100}, 2, copied}} {
		fixture.Shift(t, router, store, c.traffic)
		rules := rulesIn(t, store)
		a, _ := serving(request{path: "/a"}.taker(rules))
		if b, _ := serving(request{path: "/b"}.taker(rules)); len(rules) != c.rules || a != c.serving || b != "cart" {
			t.Errorf("at %v, %d rules send /a to %q and /b to %q", c.traffic, len(rules), a, b)
		}
	}
	fixture.Shift(t, router, store, routing.Traffic{Weight: 10})
	fixture.Withdraw(t, router, store, routing.Traffic{})
	fixture.Expect(t, store, original)
}
