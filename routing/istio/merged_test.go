package istio_test

import (
	"testing"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/istio"
)

const (
	onEdge     = "hosts: [shop.test], gateways: [ingress/edge]"
	billingAPI = "{match: [{uri: {prefix: /billing}}], route: [{destination: {host: ledger}}]}"
)

func shopFront(match string) string {
	return virtualService("reviews", onEdge+", http: [{"+match+weighted("100", "0")+"}]")
}

func billingFront(entrance, route string) string {
	return virtualService("ledger, namespace: billing", entrance+", http: ["+route+"]")
}

func TestAStepTakesNothingFromAnotherVirtualServiceOfTheHost(t *testing.T) {
	tenth, matched := routing.Traffic{Weight: 10}, routing.Traffic{Matched: true}
	for name, test := range map[string]struct {
		router               routing.Router
		want                 routing.Traffic
		own, entrance, route string
		refused              bool
	}{
		"affinity":            {newRouter(sticky), tenth, "", onEdge, billingAPI, true},
		"a header":            {newRouter(), matched, "match: [{uri: {prefix: /}}], ", onEdge, billingAPI, true},
		"a path of the other": {matching(routing.Match{Path: "/billing/pay"}), matched, "", onEdge, billingAPI, true},
		"a wildcard":          {newRouter(), matched, "", "hosts: ['*.test'], gateways: [edge.ingress]", billingAPI, true},
		"a delegate":          {newRouter(), matched, "", onEdge, "{delegate: {name: inner}}", true},
		"a plain weight":      {newRouter(), tenth, "", onEdge, billingAPI, false},
		"another path":        {matching(routing.Match{PathPrefix: "/cart"}), matched, "", onEdge, billingAPI, false},
		"a route with a path": {newRouter(sticky), tenth, "match: [{uri: {prefix: /reviews}}], ", onEdge, billingAPI, false},
		"another host":        {newRouter(sticky), tenth, "", "hosts: [pay.test], gateways: [ingress/edge]", billingAPI, false},
		"another gateway":     {newRouter(sticky), tenth, "", "hosts: [shop.test], gateways: [edge]", billingAPI, false},
	} {
		t.Run(name, func(t *testing.T) {
			store := fixture.Store(t, shopFront(test.own), billingFront(test.entrance, test.route), bothSubsets)
			if test.refused {
				fixture.ExpectRefusal(t, test.router, store, test.want, "StepUnsupported")
			} else if len(fixture.Shift(t, test.router, store, test.want)) == 0 {
				t.Error("nothing was written")
			}
		})
	}
}

func TestAStepGivesWayToAVirtualServiceThatAppears(t *testing.T) {
	store, tenth := fixture.Store(t, shopFront(""), bothSubsets), routing.Traffic{Weight: 10}
	state, err := newRouter().Read(t.Context(), store)
	if err != nil {
		t.Fatal(err)
	}
	router := newRouter(sticky, func(target *routing.Target, _ *istio.Options) {
		target.Routes, target.Layout = state.Routes, state.Layout
	})
	fixture.Shift(t, router, store, tenth)
	if _, err := store.Write(t.Context(), routing.Change{After: fixture.Objects(t, billingFront(onEdge, billingAPI))[0]}); err != nil {
		t.Fatal(err)
	}
	fixture.Withdraw(t, router, store, tenth)
	fixture.Expect(t, store, shopFront(""))
	fixture.ExpectRefusal(t, router, store, tenth, "StepUnsupported")
}
