package routing_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/knative"
	"github.com/gavel-judge/gavel/routing/kserve"
)

var (
	knativeService   = schema.GroupVersionKind{Group: "serving.knative.dev", Version: "v1", Kind: "Service"}
	inferenceService = schema.GroupVersionKind{Group: "serving.kserve.io", Version: "v1beta1", Kind: "InferenceService"}
)

// shares is each revision's percentage of the requests.
type shares map[string]int64

// editStatus acts as the controller of the object named reviews.
func editStatus(t *testing.T, store routing.Store, kind schema.GroupVersionKind, namespace string, edit func(spec, status object.Fields)) {
	t.Helper()
	before, err := store.Get(t.Context(), kind, namespace, "reviews")
	if err != nil {
		t.Fatal(err)
	}
	after := before.DeepCopy()
	edit(object.Map(after.Object, "spec"), object.Ensure(after.Object, "status"))
	if _, err := store.Write(t.Context(), routing.Change{Before: before, After: after, Status: true}); err != nil {
		t.Fatal(err)
	}
}

// runKnative stands in for Knative's controller. A revision's name makes that the latest ready one.
func runKnative(t *testing.T, store routing.Store, namespace, latest string) shares {
	t.Helper()
	served := shares{}
	editStatus(t, store, knativeService, namespace, func(spec, status object.Fields) {
		status["latestReadyRevisionName"] = latest
		for _, entry := range object.Items(spec, "traffic") {
			name := object.String(entry, "revisionName")
			if object.Bool(entry, "latestRevision") {
				name = latest
			}
			served[name] += object.Weight(entry, "percent", 0)
		}
	})
	return served
}

// runKServe stands in for KServe's controller, and follows its rules for the rolled-out revisions:
// 100% makes the latest revision the rolled-out one, and less than that afterwards brings back the one before.
func runKServe(t *testing.T, store routing.Store, namespace string) shares {
	t.Helper()
	served := shares{}
	editStatus(t, store, inferenceService, namespace, func(spec, status object.Fields) {
		for name := range object.Map(status, "components") {
			component := object.Map(status, "components", name)
			percent := object.Weight(object.Map(spec, name), "canaryTrafficPercent", 100)
			latest := object.String(component, "latestReadyRevision")
			stable := object.String(component, "latestRolledoutRevision")
			previous := object.String(component, "previousRolledoutRevision")
			switch {
			case stable != latest && percent == 100:
				component["previousRolledoutRevision"], stable = stable, latest
			case stable == latest && percent < 100 && previous != "" && latest == component["latestCreatedRevision"]:
				stable = previous
			}
			component["latestRolledoutRevision"] = stable
			served[latest] += percent
			served[stable] += 100 - percent
			object.SetItems(component, "traffic", []object.Fields{
				{"revisionName": latest, "percent": percent}, {"revisionName": stable, "percent": 100 - percent},
			})
		}
	})
	return served
}

func deployOnKServe(t *testing.T, store routing.Store, namespace, revision string) shares {
	t.Helper()
	return deployComponent(t, store, namespace, "predictor", revision)
}

func deployComponent(t *testing.T, store routing.Store, namespace, name, revision string) shares {
	t.Helper()
	editStatus(t, store, inferenceService, namespace, func(_, status object.Fields) {
		component := object.Map(status, "components", name)
		component["latestCreatedRevision"], component["latestReadyRevision"] = revision, revision
	})
	return runKServe(t, store, namespace)
}

func expectShares(t *testing.T, when string, got, want shares) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", when, diff)
	}
}

// floating is a Service whose traffic follows the latest revision, as Knative's does by default.
const floating = `
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: reviews}
spec:
  template: {spec: {containers: [{image: "reviews:2"}]}}
  traffic: [{latestRevision: true, percent: 100}]
status: {latestReadyRevisionName: v2}
`

func TestKnativeLeavesTrafficPinned(t *testing.T) {
	for name, test := range map[string]struct {
		last float64
		want shares
	}{
		"after a rollback":  {0, shares{"v1": 100, "v2": 0}},
		"after a promotion": {100, shares{"v1": 0, "v2": 100}},
	} {
		t.Run(name, func(t *testing.T) {
			target, store := onServer(t, floating)
			router := knative.New(target, knative.Options{})
			for _, weight := range []float64{0, 30, test.last} {
				fixture.Shift(t, router, store, routing.Traffic{Weight: weight})
			}
			expectShares(t, "at the end", runKnative(t, store, target.Namespace, "v2"), test.want)
			expectShares(t, "with a new revision", runKnative(t, store, target.Namespace, "v3"), test.want)
		})
	}
}

func TestKServeRollbackLeavesTheRejectedRevisionAtZero(t *testing.T) {
	for _, weight := range []float64{30, 100} {
		target, store := onServer(t, testdata(t, "kserve"))
		router := kserve.New(target, kserve.Options{})
		fixture.Shift(t, router, store, routing.Traffic{Weight: weight})
		runKServe(t, store, target.Namespace)
		fixture.Shift(t, router, store, routing.Traffic{})
		expectShares(t, "after the rollback", runKServe(t, store, target.Namespace), shares{"v1": 100, "v2": 0})
		expectShares(t, "with a new revision", deployOnKServe(t, store, target.Namespace, "v3"), shares{"v1": 100, "v3": 0})
	}
}

func TestKServePromotionGivesTheNextRevisionNothing(t *testing.T) {
	target, store := onServer(t, testdata(t, "kserve"))
	router := kserve.New(target, kserve.Options{})
	fixture.Shift(t, router, store, routing.Traffic{Weight: 100})
	if _, err := router.(routing.Pinner).Pin(t.Context(), store); err == nil {
		t.Fatal("Pin did not wait for KServe to record the rollout")
	}
	fixture.Repeat(t, store, func() ([]routing.Change, error) {
		if served := runKServe(t, store, target.Namespace); served["v2"] != 100 {
			t.Fatalf("while pinning, the shares are %v", served)
		}
		return router.(routing.Pinner).Pin(t.Context(), store)
	})
	if written := fixture.Shift(t, router, store, routing.Traffic{Weight: 100}); len(written) > 0 {
		t.Error("a weight of 100 undid the pin")
	}
	if state, err := router.Read(t.Context(), store); err != nil || state.Weight != 100 || state.Pending != "" {
		t.Errorf("Read = %+v, %v; want 100, in effect", state, err)
	}
	expectShares(t, "with a new revision", deployOnKServe(t, store, target.Namespace, "v3"), shares{"v2": 100, "v3": 0})
	if serving, latest, err := router.(routing.Resolver).Versions(t.Context(), store); serving != "v2" || latest != "v3" {
		t.Errorf("Versions = %s, %s, %v; want v2, v3", serving, latest, err)
	}
}

func TestKServeTakesTrafficFromARevisionThatReplacesTheCanary(t *testing.T) {
	for _, weight := range []float64{30, 100} {
		target, store := onServer(t, testdata(t, "kserve"))
		router := kserve.New(target, kserve.Options{})
		want := routing.Traffic{Weight: weight}
		fixture.Shift(t, router, store, want)
		runKServe(t, store, target.Namespace)
		// The new revision is not ready yet, so KServe has not acted on it.
		editStatus(t, store, inferenceService, target.Namespace, func(_, status object.Fields) {
			object.Map(status, "components", "predictor")["latestCreatedRevision"] = "v3"
		})
		changes, err := router.Changes(t.Context(), store, want)
		if err != nil || routing.Apply(t.Context(), store, changes) != nil {
			t.Fatalf("taking the traffic away: %v", err)
		}
		fixture.ExpectRefusal(t, router, store, want, "CanaryReplaced")
		fixture.Shift(t, router, store, routing.Traffic{})
		expectShares(t, "after the rollback", deployOnKServe(t, store, target.Namespace, "v3"), shares{"v1": 100, "v3": 0})
	}
}
