package istio_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

// generator writes random VirtualServices. Each destination carries its owner in a field that Istio does not know.
type generator struct{ *rand.Rand }

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) destination(owner string, weight int) string {
	host := g.pick("reviews", "reviews.shop.svc.cluster.local")
	to := g.pick("host: "+host+", subset: "+owner, "host: reviews-"+owner)
	if strings.HasPrefix(owner, "other") {
		to = g.pick("host: reviews, subset: v0", "host: ratings, subset: v1", "host: ratings-v2", "host: reviews.elsewhere.svc.cluster.local, subset: v2", "host: api.example.com")
	}
	fields := fmt.Sprintf("owner: %s, destination: {%s}", owner, to)
	if weight > 0 || g.IntN(2) == 0 {
		fields += fmt.Sprintf(", weight: %d", weight)
	}
	return "{" + fields + "}"
}

// route holds the baseline, and the canary at 0 if asked, among other destinations.
func (g generator) route(extras string, baseline, canary bool) string {
	weight := func() int { return 1 + g.IntN([]int{3, 100, 100_000}[g.IntN(3)]) }
	var destinations []string
	if baseline {
		destinations = append(destinations, g.destination("v1", weight()))
	} else {
		destinations = append(destinations, g.destination("other", weight()))
	}
	if canary {
		destinations = append(destinations, g.destination("v2", 0))
	}
	for i := range g.IntN(3) {
		destinations = append(destinations, g.destination(fmt.Sprint("other", i), weight()*g.IntN(2)))
	}
	g.Shuffle(len(destinations), func(i, j int) { destinations[i], destinations[j] = destinations[j], destinations[i] })
	return "{" + extras + "route: [" + strings.Join(destinations, ", ") + "]}"
}

func (g generator) routes(http, canary bool) []string {
	var routes []string
	for range g.IntN(3) {
		extras := ""
		if http {
			extras = g.pick("", "name: a, ") + g.pick("", "match: [{uri: {prefix: /a}}, {method: {exact: PUT}}], ") +
				g.pick("", "retries: {attempts: 3}, ", "future: {x: [1.5, null]}, ", "mirrors: [{destination: {host: audit}}], ")
		}
		baseline := g.IntN(4) > 0
		routes = append(routes, g.route(extras, baseline, baseline && canary))
	}
	return routes
}

func (g generator) objects() []string {
	canary := g.IntN(2) == 0
	list := func(routes []string) string { return "[" + strings.Join(routes, ", ") + "]" }
	http := slices.Concat(g.routes(true, canary), []string{"{match: [{uri: {prefix: /d}}], delegate: {name: child}}", g.route("", true, canary)})
	return []string{
		virtualService("reviews", "hosts: [reviews], http: "+list(http)+", tls: "+list(g.routes(false, canary))+", tcp: "+list(g.routes(false, canary))),
		virtualService("child", "http: "+list(g.routes(true, canary))),
		rule("{name: v0, labels: {version: v0}}, {name: v1, labels: {version: v1}}"), mainService,
		fixture.Service("reviews-v1", "app: reviews, version: v1"), fixture.Service("reviews-v2", "app: reviews, version: v2"),
		fixture.Service("ratings-v2", "app: ratings, version: v2"),
	}
}

// behaviour is what a proxy makes of a route: each destination's exact share, and every other field.
type behaviour struct {
	Shares map[string]*big.Rat
	Rest   []object.Fields
}

func observe(t *testing.T, store routing.Reader) []behaviour {
	var all []behaviour
	kind := schema.GroupVersionKind{Group: "networking.istio.io", Version: "v1", Kind: "VirtualService"}
	for _, name := range []string{"reviews", "child"} {
		spec := object.Map(fixture.Get(t, store, kind, name).Object, "spec")
		for _, route := range slices.Concat(object.Items(spec, "http"), object.Items(spec, "tls"), object.Items(spec, "tcp")) {
			all = append(all, observeRoute(route))
		}
	}
	return all
}

func observeRoute(route object.Fields) behaviour {
	b := behaviour{Shares: map[string]*big.Rat{}, Rest: []object.Fields{route}}
	destinations := object.Items(route, "route")
	delete(route, "route")
	var total int64
	for _, d := range destinations {
		total += object.Weight(d, "weight", 0)
	}
	for _, d := range destinations {
		owner, to := object.String(d, "owner"), fmt.Sprint(d["destination"])
		if owner == "v1" && strings.Contains(to, "v2") {
			owner = "v2" // a copy of the baseline's
		}
		if weight := object.Weight(d, "weight", 0); weight > 0 {
			b.Shares[owner] = big.NewRat(weight, total)
		}
		if delete(d, "weight"); owner != "v2" {
			b.Rest = append(b.Rest, d)
		}
	}
	return b
}

func shifted(original []behaviour, percent int64) []behaviour {
	want := slices.Clone(original)
	for i, b := range original {
		want[i].Shares = map[string]*big.Rat{}
		for owner, share := range b.Shares {
			parts := map[string]int64{owner: 100}
			if owner == "v1" {
				parts = map[string]int64{"v1": 100 - percent, "v2": percent}
			}
			for owner, part := range parts {
				if part > 0 {
					want[i].Shares[owner] = new(big.Rat).Mul(share, big.NewRat(part, 100))
				}
			}
		}
	}
	return want
}

func TestAShiftChangesOnlyTheTwoSharesAndARollbackRestoresThem(t *testing.T) {
	equalRats := cmp.Comparer(func(a, b *big.Rat) bool { return a.Cmp(b) == 0 })
	for seed := range uint64(100) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		objects := g.objects()
		store, router := fixture.Store(t, objects...), newRouter()
		original := observe(t, store)
		expect := func(percent float64) {
			t.Helper()
			fixture.Shift(t, router, store, routing.Traffic{Weight: percent})
			if diff := cmp.Diff(shifted(original, int64(percent)), observe(t, store), equalRats); diff != "" {
				t.Fatalf("seed %d at %g%% (-want +got):\n%s\n%s", seed, percent, diff, strings.Join(objects, "\n"))
			}
			if state, err := router.Read(t.Context(), store); err != nil || state.Weight != percent {
				t.Fatalf("seed %d: Read = %+v, %v; want %g", seed, state, err, percent)
			}
		}
		for range 3 {
			expect(float64(g.IntN(101)))
		}
		fixture.Shift(t, router, store, routing.Traffic{Weight: float64(g.IntN(101)), Mirror: g.IntN(101), Matched: true})
		expect(0)
	}
}
