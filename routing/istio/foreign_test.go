package istio_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/istio"
)

const (
	inShop    = "destination: {host: reviews.shop.svc.cluster.local"
	shopRoute = "{route: [{" + inShop + ", subset: v1}}]}"
	// ownersRoute has the same short name as the shop's Service, and so leads to another.
	ownersRoute = "{match: [{uri: {prefix: /own}}], mirror: {host: reviews, subset: v2}, route: [{" + v1 + "}]}"
)

// edge is a VirtualService in the namespace gateway.
func edge(allowed, routes string) string {
	return virtualService("edge, namespace: gateway, annotations: {gavel.dev/allow-namespaces: '"+allowed+"'}",
		"hosts: [example.com], http: ["+routes+"]")
}

func atEdge(_ *routing.Target, o *istio.Options) { o.VirtualServices = []string{"gateway/edge"} }

func storedEdge(t *testing.T, store routing.Reader) *unstructured.Unstructured {
	t.Helper()
	stored, err := store.Get(t.Context(), fixture.Objects(t, edge("", ""))[0].GroupVersionKind(), "gateway", "edge")
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

func expectEdge(t *testing.T, store routing.Reader, routes string) {
	t.Helper()
	if diff := cmp.Diff(fixture.Objects(t, edge("", routes))[0].Object["spec"], storedEdge(t, store).Object["spec"]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func revoke(t *testing.T, store routing.Store) {
	before := storedEdge(t, store)
	after := before.DeepCopy()
	unstructured.RemoveNestedField(after.Object, "metadata", "annotations", routing.AllowNamespaces)
	if _, err := store.Write(t.Context(), routing.Change{Before: before, After: after}); err != nil {
		t.Fatal(err)
	}
}

func shopSplit(baseline, canary int) string {
	return fmt.Sprintf("{route: [{%s, subset: v1}, weight: %d}, {%[1]s, subset: v2}, weight: %[3]d}]}", inShop, baseline, canary)
}

func TestAVirtualServiceThatAllowsTheNamespaceShifts(t *testing.T) {
	for name, root := range map[string]func(*routing.Target, *istio.Options){"by name": atEdge, "as a delegate": nil} {
		t.Run(name, func(t *testing.T) {
			store := fixture.Store(t, edge("billing, shop", ownersRoute+", "+shopRoute), bothSubsets,
				reviews("{delegate: {name: edge, namespace: gateway}}"))
			state, err := newRouter(root).Read(t.Context(), store)
			if err != nil {
				t.Fatal(err)
			}
			router := newRouter(root, func(target *routing.Target, _ *istio.Options) {
				target.Routes, target.Layout = state.Routes, state.Layout
			})
			fixture.Shift(t, router, store, routing.Traffic{Matched: true})
			expectEdge(t, store, ownersRoute+", {name: gavel-match-shop/reviews-v2, match: [{headers: {x-canary: {exact: '1'}}}], "+
				"route: [{"+inShop+", subset: v2}, weight: 100}]}, "+shopSplit(100, 0))
			fixture.Shift(t, router, store, routing.Traffic{Weight: 0.1})
			expectEdge(t, store, ownersRoute+", "+shopSplit(999, 1))

			revoke(t, store)
			fixture.ExpectRefusal(t, router, store, routing.Traffic{Weight: 30}, "ForeignRoute")
			fixture.Withdraw(t, router, store, routing.Traffic{})
			expectEdge(t, store, ownersRoute+", "+shopSplit(100, 0))
		})
	}
}

func TestAVirtualServiceThatDoesNotAllowTheNamespaceIsNeitherWrittenNorDescribed(t *testing.T) {
	findings := func(documents ...string) []routing.Finding {
		store := fixture.Store(t, append(documents, bothSubsets)...)
		fixture.ExpectRefusal(t, newRouter(atEdge), store, routing.Traffic{Weight: 10}, "ForeignRoute")
		if written := fixture.Shift(t, newRouter(atEdge), store, routing.Traffic{}); len(written) > 0 {
			t.Errorf("a rollback wrote %v", written)
		}
		found, err := newRouter(atEdge).Check(t.Context(), store)
		if err != nil {
			t.Fatal(err)
		}
		return found
	}
	for _, allowed := range []string{"", "*", "shopping,workshop"} {
		if diff := cmp.Diff(findings(), findings(edge(allowed, shopSplit(50, 50)))); diff != "" {
			t.Errorf("allowing %q differs from being absent:\n%s", allowed, diff)
		}
	}
}

func TestAnAllowedNamespaceGetsNobodyElsesRequests(t *testing.T) {
	const billing = "ledger.billing.svc.cluster.local"
	picksTheirs := func(target *routing.Target, _ *istio.Options) {
		target.Baseline.Destination.Host, target.Canary.Destination.Host = billing, "reviews"
	}
	store := fixture.Store(t, edge("shop", "{route: [{destination: {host: "+billing+"}}]}"), bothSubsets, mainService)
	fixture.ExpectRefusal(t, newRouter(atEdge, picksTheirs), store, routing.Traffic{Weight: 10}, "BaselineNotFound")

	shared := strings.Replace(shopSplit(50, 0), "]}", ", {destination: {host: "+billing+"}, weight: 50}]}", 1)
	store = fixture.Store(t, edge("shop", shared), bothSubsets)
	fixture.ExpectRefusal(t, newRouter(atEdge), store, routing.Traffic{Mirror: 10}, "ForeignRoute")
}

func TestAReleaseBorrowsAVirtualServiceOfAnotherNamespace(t *testing.T) {
	copied := routing.CopyName("reviews", "v2")
	router := newRouter(atEdge, func(target *routing.Target, _ *istio.Options) {
		target.Baseline.Deployment, target.Baseline.Destination.Host = "reviews", "reviews"
		target.Canary.Deployment, target.Canary.Destination.Host = copied, copied
	})
	written := ownersRoute + ", {route: [{" + inShop + "}}]}"
	store := fixture.Store(t, edge("shop", written), mainService, fixture.Service(copied, "app: copy"))
	fixture.Shift(t, router, store, routing.Traffic{Weight: 30})
	expectEdge(t, store, ownersRoute+", {route: [{"+inShop+"}, weight: 70}, {destination: {host: "+copied+".shop.svc.cluster.local}, weight: 30}]}")
	revoke(t, store)
	fixture.Withdraw(t, router, store, routing.Traffic{})
	expectEdge(t, store, written)
	if left := storedEdge(t, store).GetAnnotations(); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

// shopOnly reads as a controller does that watches one namespace.
type shopOnly struct{ routing.Store }

func (s shopOnly) Get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	if namespace != fixture.Namespace {
		return nil, routing.ErrNotCovered
	}
	return s.Store.Get(ctx, kind, namespace, name)
}

func TestARollbackIsNotDoneWhileAVirtualServiceIsOutOfSight(t *testing.T) {
	store := shopOnly{fixture.Store(t, edge("shop", shopSplit(70, 30)), reviews("{"+weighted("70", "30")+"}"), bothSubsets)}
	router := newRouter(func(_ *routing.Target, o *istio.Options) { o.VirtualService = "gateway/edge" })
	fixture.Withdraw(t, router, store, routing.Traffic{})
	fixture.Expect(t, store, reviews("{"+weighted("100", "0")+"}"))
	fixture.ExpectRefusal(t, router, store, routing.Traffic{}, "ForeignRoute")
}
