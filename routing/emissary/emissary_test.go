package emissary_test

import (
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

func TestOnlyTheCanaryGetsAWeight(t *testing.T) {
	store := fixture.Store(t, mapping("blue", ""), mapping("green", ""), mapping("old", "weight: 20"), mapping("audit", "shadow: true"), blue, green)
	state, err := router.Read(t.Context(), store)
	if err != nil || state.Weight != 50 || state.Canary.Cluster != "http___green_shop_80" {
		t.Errorf("Read = %+v, %v; want an even split, and the cluster's name", state, err)
	}
	fixture.Shift(t, router, store, routing.Traffic{Weight: 25})
	fixture.Expect(t, store, mapping("blue", ""))
	fixture.Expect(t, store, mapping("green", "weight: 20"))
}

func TestTheFallingWeightIsWrittenFirst(t *testing.T) {
	store := fixture.Store(t, mapping("blue", "weight: 70"), mapping("green", "weight: 30"), blue, green)
	for weight, first := range map[int]string{70: "blue", 10: "green"} {
		if changes, err := router.Changes(t.Context(), store, routing.Traffic{Weight: weight}); err != nil || len(changes) != 2 || changes[0].After.GetName() != first {
			t.Errorf("to %d%%: got %v, %v; want two changes, %s first", weight, changes, err, first)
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
		{"Error SameVersion", mapping("blue", "stats_name: reviews"), mapping("green", "weight: 0, stats_name: reviews")},
	} {
		fixture.ExpectFindings(t, router, fixture.Store(t, append(test[1:], blue, green)...), test[0])
	}
}
