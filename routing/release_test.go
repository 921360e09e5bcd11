package routing_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/gatewayapi"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/istio"
)

// releaseOf is the target of a release of the Deployment and Service of one name.
func releaseOf(name, namespace string) routing.Target {
	version := func(version, name string) routing.Version {
		return routing.Version{Name: version, Deployment: name, Destination: routing.Destination{Host: name}}
	}
	target := fixture.Target()
	target.Namespace, target.Service = namespace, name
	target.Baseline, target.Canary = version("old", name), version("new", routing.CopyName(name, "new"))
	return target
}

// releaseWorkloads are those of reviews and ratings, and of their copies. Subset legacy is another Deployment's.
var releaseWorkloads = []string{
	fixture.Service("reviews", "app: reviews"), fixture.Service("reviews-canary-new", "app: reviews-canary"),
	fixture.Service("ratings", "app: ratings"), fixture.Service("ratings-canary-new", "app: ratings-canary"),
	fixture.Pod("reviews-1", "app: reviews, version: v1", true),
	fixture.Pod("reviews-canary-1", "app: reviews-canary, version: v1", true),
	"{apiVersion: apps/v1, kind: Deployment, metadata: {name: reviews}, " +
		"spec: {template: {metadata: {labels: {app: reviews, version: v1}}}}}",
	"{apiVersion: networking.istio.io/v1, kind: DestinationRule, metadata: {name: reviews}, spec: {host: reviews, " +
		"subsets: [{name: live, labels: {version: v1}}, {name: legacy, labels: {version: v0}}]}}",
}

// dialect writes the routes of one router.
type dialect struct {
	name, document, rules, list, match, mirror string
	// baselines and others are destinations, without their weights.
	baselines, others []string
	absent            int64
	router            func(routing.Target) routing.Router
}

var dialects = []dialect{
	{
		name: "istio", rules: "http", list: "route",
		document: "{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: web}, " +
			"spec: {hosts: [reviews], http: [%s]}}",
		match: "match: [{headers: {x-rule: {exact: '%d'}}}]", mirror: "mirrors: [{destination: {host: audit}}]",
		baselines: []string{
			"destination: {host: reviews}", "destination: {host: reviews.shop.svc.cluster.local, subset: live}",
			"destination: {host: reviews, port: {number: 80}}, headers: {request: {set: {host: reviews.shop.svc}}}",
		},
		others: []string{"destination: {host: ratings}", "destination: {host: reviews, subset: legacy}"},
		router: func(t routing.Target) routing.Router { return istio.New(t, istio.Options{VirtualService: "web"}) },
	},
	{
		name: "httproute", rules: "rules", list: "backendRefs", absent: 1,
		document: "{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: web}, " +
			"spec: {parentRefs: [{name: reviews, kind: Service, group: ''}], rules: [%s]}}",
		match:  "matches: [{headers: [{name: x-rule, value: '%d'}]}]",
		mirror: "filters: [{type: RequestMirror, requestMirror: {backendRef: {name: audit, port: 80}}}]",
		baselines: []string{
			"name: reviews, port: 80", "name: reviews, port: 80, filters: [{type: URLRewrite, urlRewrite: {hostname: reviews}}]",
		},
		others: []string{"name: ratings, port: 80", "name: reviews, namespace: other, port: 80"},
		router: func(t routing.Target) routing.Router { return gatewayapi.New(t, gatewayapi.Options{HTTPRoute: "web"}) },
	},
}

// route returns a route whose rules are given as their destinations. Only the last takes every request.
func (d dialect) route(rules ...string) string {
	texts := make([]string, len(rules))
	for i, destinations := range rules {
		if texts[i] = d.list + ": [" + destinations + "]"; i < len(rules)-1 {
			texts[i] += ", " + fmt.Sprintf(d.match, i)
		}
	}
	return fmt.Sprintf(d.document, "{"+strings.Join(texts, "}, {")+"}")
}

func (d dialect) randomRoute(random *rand.Rand) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var rules []string
	for i := range 1 + random.IntN(4) {
		var destinations []string
		for _, other := range d.others[:random.IntN(3)] {
			destinations = append(destinations, "{"+other+pick("", ", weight: 0", ", weight: 7", ", weight: 999983")+"}")
		}
		weight := pick("", ", weight: 1", ", weight: 3", ", weight: 100", ", weight: 1000000")
		if weight == "" && d.absent == 0 && len(destinations) > 0 {
			weight = ", weight: 50"
		}
		if i == 0 || len(destinations) == 0 || random.IntN(4) > 0 {
			destinations = slices.Insert(destinations, random.IntN(len(destinations)+1), "{"+pick(d.baselines...)+weight+"}")
		}
		rules = append(rules, strings.Join(destinations, ", "))
	}
	mirrors, _, _ := strings.Cut(d.mirror, ":")
	return strings.Replace(d.route(rules...), d.list+":", pick("", d.mirror+", ", mirrors+": [], ")+d.list+":", 1)
}

func current(t *testing.T, store routing.Reader, like *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	return fixture.Get(t, store, like.GroupVersionKind(), like.GetName())
}

// edit changes the stored route as its team would.
func edit(t *testing.T, store routing.Store, like *unstructured.Unstructured, change func(spec object.Fields)) {
	t.Helper()
	before := current(t, store, like)
	after := before.DeepCopy()
	change(object.Map(after.Object, "spec"))
	if _, err := store.Write(t.Context(), routing.Change{Before: before, After: after}); err != nil {
		t.Fatal(err)
	}
}

func expectRestored(t *testing.T, router routing.Router, store routing.Store, want *unstructured.Unstructured) {
	t.Helper()
	fixture.Shift(t, router, store, routing.Traffic{})
	got := current(t, store, want)
	got.SetResourceVersion("")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("the restored route (-want +got):\n%s", diff)
	}
}

// expectShares fails unless each rule gives the copy its part of the baseline's share, and the others theirs.
func (d dialect) expectShares(t *testing.T, written, shifted *unstructured.Unstructured, percent float64) {
	t.Helper()
	shares := func(rule object.Fields) map[string]float64 {
		all, total := map[string]float64{}, 0.0
		for _, destination := range object.Items(rule, d.list) {
			name, weight := fmt.Sprint(destination), float64(object.Weight(destination, "weight", d.absent))
			switch {
			case strings.Contains(name, "canary"):
				all["copy"] += weight
			case strings.Contains(name, "ratings") || strings.Contains(name, "legacy") || strings.Contains(name, "other"):
			case len(object.Items(rule, d.list)) == 1:
				return map[string]float64{"baseline": 1}
			default:
				all["baseline"] += weight
			}
			total += weight
		}
		return map[string]float64{"baseline": all["baseline"] / max(total, 1), "copy": all["copy"] / max(total, 1)}
	}
	rules := slices.DeleteFunc(object.Items(shifted.Object, "spec", d.rules), func(rule object.Fields) bool {
		return strings.HasPrefix(object.String(rule, "name"), "gavel-match-")
	})
	for i, rule := range object.Items(written.Object, "spec", d.rules) {
		whole, got := shares(rule)["baseline"], shares(rules[i])
		// Near the API's limit a weight is rounded, by a millionth of the total.
		near := func(a, b float64) bool { return max(a-b, b-a) < 2e-6 }
		if !near(got["copy"], whole*percent/100) || !near(got["copy"]+got["baseline"], whole) {
			t.Fatalf("at %g%%, rule %d divides %g as %v: %v", percent, i, whole, got, rules[i])
		}
	}
}

func TestAReleaseGivesTheRouteBackAsTheTeamLastWroteIt(t *testing.T) {
	for _, d := range dialects {
		for seed := range uint64(100) {
			t.Run(fmt.Sprint(d.name, seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 13))
				document := d.randomRoute(random)
				written, store := fixture.Objects(t, document)[0], fixture.Store(t, append(releaseWorkloads, document)...)
				router := d.router(releaseOf("reviews", fixture.Namespace))
				if rounds := fixture.Shift(t, router, store, routing.Traffic{}); len(rounds) > 0 {
					t.Fatal("a release with no traffic has changed the route")
				}
				for range 1 + random.IntN(4) {
					want := []routing.Traffic{{Weight: float64(1 + random.IntN(99))}, {Weight: 100}, {Mirror: 20}, {Matched: true, Weight: 5}}[random.IntN(4)]
					if rounds := fixture.Shift(t, router, store, want); len(rounds) > 1 {
						t.Fatalf("%v took %d writes", want, len(rounds))
					}
					d.expectShares(t, written, current(t, store, written), want.Weight)
					if text := fmt.Sprint(current(t, store, written)); !strings.Contains(text, "reviews-canary-new") {
						t.Fatalf("%v does not reach the copy: %s", want, text)
					}
					switch random.IntN(4) {
					case 0: // a sync, which leaves the annotation
						written = fixture.Objects(t, d.randomRoute(random))[0]
						edit(t, store, written, func(spec object.Fields) {
							spec[d.rules] = object.Map(written.DeepCopy().Object, "spec")[d.rules]
						})
					case 1: // an edit in place, which moves every rule down
						first := object.Items(fixture.Objects(t, d.route("{"+d.others[0]+"}", ""))[0].Object, "spec", d.rules)[0]
						prepend := func(spec object.Fields) {
							object.SetItems(spec, d.rules, slices.Insert(object.Items(spec, d.rules), 0, object.Copy(first)))
						}
						prepend(object.Map(written.Object, "spec"))
						edit(t, store, written, prepend)
					}
				}
				expectRestored(t, router, store, written)
			})
		}
	}
}

func TestAnEditOfAShiftedRule(t *testing.T) {
	for _, d := range dialects {
		weighted := func(baseline, other int) string {
			return d.route(fmt.Sprintf("{%s, weight: %d}, {%s, weight: %d}", d.baselines[0], baseline, d.others[0], other))
		}
		// At 10% the weights 1 and 1 are 9, 1 and 10.
		for name, test := range map[string]struct {
			change func(destinations []object.Fields) []object.Fields
			weight float64
			want   string
		}{
			"another's share": {func(all []object.Fields) []object.Fields { all[2]["weight"] = int64(30); return all }, 10, weighted(10, 30)},
			"the copy's share": {func(all []object.Fields) []object.Fields {
				all[0]["weight"], all[1]["weight"] = int64(4), int64(6)
				return all
			}, 60, weighted(1, 1)},
			"the copy is taken out":     {func(all []object.Fields) []object.Fields { return slices.Delete(all, 1, 2) }, 0, weighted(9, 10)},
			"the baseline is taken out": {func(all []object.Fields) []object.Fields { return all[1:] }, 100, weighted(1, 10)},
		} {
			t.Run(d.name+"/"+name, func(t *testing.T) {
				want, store := fixture.Objects(t, test.want)[0], fixture.Store(t, append(releaseWorkloads, weighted(1, 1))...)
				router := d.router(releaseOf("reviews", fixture.Namespace))
				fixture.Shift(t, router, store, routing.Traffic{Weight: 10})
				edit(t, store, want, func(spec object.Fields) {
					rule := object.Items(spec, d.rules)[0]
					object.SetItems(rule, d.list, test.change(object.Items(rule, d.list)))
				})
				if state, err := router.Read(t.Context(), store); err != nil || state.Weight != test.weight {
					t.Errorf("Read = %+v, %v; want %g", state, err, test.weight)
				}
				fixture.Shift(t, router, store, routing.Traffic{Weight: 10})
				d.expectShares(t, want, current(t, store, want), 10)
				expectRestored(t, router, store, want)
			})
		}
	}
}

func TestTwoReleasesShareARoute(t *testing.T) {
	for _, d := range dialects {
		document := d.route("{"+d.others[0]+"}", "{"+d.baselines[0]+"}")
		store, want := fixture.Store(t, append(releaseWorkloads, document)...), routing.Traffic{Weight: 30, Matched: true}
		reviews, ratings := d.router(releaseOf("reviews", fixture.Namespace)), d.router(releaseOf("ratings", fixture.Namespace))
		for i, router := range []routing.Router{reviews, ratings, reviews, ratings} {
			if rounds := fixture.Shift(t, router, store, want); (len(rounds) > 0) != (i < 2) {
				t.Errorf("%s: shift %d made %d writes", d.name, i, len(rounds))
			}
		}
		fixture.Withdraw(t, reviews, store, routing.Traffic{})
		if rounds := fixture.Shift(t, ratings, store, want); len(rounds) > 0 {
			t.Errorf("%s: the end of one release has disturbed the other", d.name)
		}
		expectRestored(t, ratings, store, fixture.Objects(t, document)[0])
	}
}

func TestAReleaseNeedsNoVersionLabelsButItsService(t *testing.T) {
	for _, d := range dialects {
		document, router := d.route("{"+d.baselines[1]+"}"), d.router(releaseOf("reviews", fixture.Namespace))
		store := fixture.Store(t, append(releaseWorkloads, document)...)
		fixture.ExpectFindings(t, router, store)
		fixture.Shift(t, router, store, routing.Traffic{Weight: 30})
		fixture.ExpectFindings(t, router, store)

		shifted := current(t, store, fixture.Objects(t, document)[0])
		store = routing.NewMemory(append(fixture.Objects(t, releaseWorkloads[0]), shifted)...)
		fixture.Withdraw(t, router, store, routing.Traffic{Weight: 30})
		fixture.ExpectRefusal(t, router, store, routing.Traffic{Weight: 30}, "ServiceMissing")
		fixture.Expect(t, store, document)
	}
}

func FuzzRecordedWeights(f *testing.F) {
	for _, seed := range []string{"", "null", "{", `{"reviews":[{"rule":0,"weights":[0,0]},{"rule":0,"weights":[-1,-1]},{"weights":[null]}]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, annotation string) {
		for _, d := range dialects {
			document := d.route("{" + d.baselines[0] + ", weight: 2}, {" + d.others[0] + ", weight: 2}")
			written, store := fixture.Objects(t, document)[0], fixture.Store(t, append(releaseWorkloads, document)...)
			router := d.router(releaseOf("reviews", fixture.Namespace))
			fixture.Shift(t, router, store, routing.Traffic{Weight: 30})
			spoilt := current(t, store, written)
			spoilt.SetAnnotations(map[string]string{"gavel.dev/weights": annotation})
			store = routing.NewMemory(spoilt)
			fixture.Shift(t, router, store, routing.Traffic{})
			d.expectShares(t, written, current(t, store, written), 0)
		}
	})
}
