package routing_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/knative"
	"github.com/gavel-judge/gavel/routing/kserve"
)

// unpinned has been updated before, and has never met Gavel.
const unpinned = `
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: reviews}
spec:
  predictor: {model: {modelFormat: {name: sklearn}, storageUri: "s3://models/1"}}
  transformer: {containers: [{name: kserve-container, image: "features:1"}]}
status:
  components:
    predictor:
      {latestCreatedRevision: v1, latestReadyRevision: v1, latestRolledoutRevision: v1, previousRolledoutRevision: v0}
    transformer:
      {latestCreatedRevision: t1, latestReadyRevision: t1, latestRolledoutRevision: t1, previousRolledoutRevision: t0}
`

func pinKServe(t *testing.T, store routing.Store, target routing.Target) {
	t.Helper()
	fixture.Repeat(t, store, func() ([]routing.Change, error) {
		runKServe(t, store, target.Namespace)
		return kserve.New(target, kserve.Options{}).(routing.Pinner).Pin(t.Context(), store)
	})
}

func between(target routing.Target, baseline, canary string) routing.Target {
	target.Baseline.Name, target.Canary.Name = baseline, canary
	return target
}

func TestKServeJudgesAModelAndATransformerInTurn(t *testing.T) {
	target, store := onServer(t, unpinned)
	namespace := target.Namespace
	pinKServe(t, store, between(target, "", ""))
	deployOnKServe(t, store, namespace, "v2")
	expectShares(t, "with both new", deployComponent(t, store, namespace, "transformer", "t2"),
		shares{"v1": 100, "v2": 0, "t1": 100, "t2": 0})

	model := between(target, "v1", "v2")
	fixture.Shift(t, kserve.New(model, kserve.Options{}), store, routing.Traffic{Weight: 100})
	pinKServe(t, store, model)
	expectShares(t, "after the model", runKServe(t, store, namespace), shares{"v2": 100, "t1": 100, "t2": 0})

	resolver := kserve.New(between(target, "", ""), kserve.Options{}).(routing.Resolver)
	serving, latest, err := resolver.Versions(t.Context(), store)
	if err != nil {
		t.Fatal(err)
	}
	transformer := kserve.New(between(target, serving, latest), kserve.Options{})
	for _, want := range []shares{{"t1": 70, "t2": 30}, {"t2": 100}, {"t1": 100, "t2": 0}} {
		fixture.Shift(t, transformer, store, routing.Traffic{Weight: float64(want["t2"])})
		want["v2"] = 100
		expectShares(t, "in the transformer's rollout", runKServe(t, store, namespace), want)
	}
}

func editSpec(t *testing.T, store routing.Store, kind schema.GroupVersionKind, namespace string,
	edit func(object.Fields)) {
	t.Helper()
	before, err := store.Get(t.Context(), kind, namespace, "reviews")
	if err != nil {
		t.Fatal(err)
	}
	after := before.DeepCopy()
	edit(object.Map(after.Object, "spec"))
	if _, err := store.Write(t.Context(), routing.Change{Before: before, After: after}); err != nil {
		t.Fatal(err)
	}
}

func TestKServePutsTheBaselineBackWhenThePercentageIsRemoved(t *testing.T) {
	target, store := onServer(t, testdata(t, "kserve"))
	router := kserve.New(target, kserve.Options{})
	fixture.Shift(t, router, store, routing.Traffic{Weight: 10})
	editSpec(t, store, inferenceService, target.Namespace, func(spec object.Fields) {
		delete(object.Map(spec, "predictor"), "canaryTrafficPercent")
	})
	expectShares(t, "after the edit", runKServe(t, store, target.Namespace), shares{"v2": 100})
	if state, err := router.Read(t.Context(), store); err != nil || state.Weight != 100 {
		t.Errorf("Read = %+v, %v; want 100", state, err)
	}
	fixture.Shift(t, router, store, routing.Traffic{Weight: 10})
	expectShares(t, "put back", runKServe(t, store, target.Namespace), shares{"v1": 90, "v2": 10})
}

func TestKServeReturnsToTheBaselineFromTwoRevisionsOn(t *testing.T) {
	target, store := onServer(t, testdata(t, "kserve"))
	router := kserve.New(target, kserve.Options{})
	fixture.Shift(t, router, store, routing.Traffic{Weight: 100})
	runKServe(t, store, target.Namespace)
	deployOnKServe(t, store, target.Namespace, "v3")
	fixture.Shift(t, router, store, routing.Traffic{})
	expectShares(t, "after the rollback", runKServe(t, store, target.Namespace), shares{"v1": 100, "v3": 0})
}

// application is what decides which fields of a commit Argo CD applies.
type application struct {
	Spec struct {
		IgnoreDifferences []struct {
			Group                               string
			JSONPointers, ManagedFieldsManagers []string
		}
		SyncPolicy struct{ SyncOptions []string }
	}
}

// recipe returns the Application in the manual that names an API group.
func recipe(t *testing.T, group string) (app application) {
	t.Helper()
	page, err := os.ReadFile("../docs/gitops.md")
	if err != nil {
		t.Fatal(err)
	}
	for block := range strings.SplitSeq(string(page), "```") {
		if strings.Contains(block, "kind: Application") && strings.Contains(block, "group: "+group) {
			if err := yaml.Unmarshal([]byte(strings.TrimPrefix(block, "yaml")), &app); err != nil {
				t.Fatal(err)
			}
			return app
		}
	}
	t.Fatalf("the manual has no Application for %s", group)
	return app
}

// applies stands in for Argo CD: with RespectIgnoreDifferences, an ignored field stays as it is,
// even when it is absent.
func (app application) applies(pointer string, live *unstructured.Unstructured) bool {
	if !slices.Contains(app.Spec.SyncPolicy.SyncOptions, "RespectIgnoreDifferences=true") {
		return true
	}
	field := `"f:` + pointer[strings.LastIndex(pointer, "/")+1:] + `"`
	for _, rule := range app.Spec.IgnoreDifferences {
		if slices.Contains(rule.JSONPointers, pointer) {
			return false
		}
		for _, entry := range live.GetManagedFields() {
			if entry.Subresource == "" && slices.Contains(rule.ManagedFieldsManagers, entry.Manager) &&
				strings.Contains(string(entry.FieldsV1.GetRawBytes()), field) {
				return false
			}
		}
	}
	return true
}

// sync commits a value for a field of the spec.
func (app application) sync(t *testing.T, store routing.Store, kind schema.GroupVersionKind, namespace,
	pointer string, value any) {
	t.Helper()
	live, err := store.Get(t.Context(), kind, namespace, "reviews")
	if err != nil {
		t.Fatal(err)
	}
	if app.applies(pointer, live) {
		editSpec(t, store, kind, namespace, func(spec object.Fields) {
			if err := unstructured.SetNestedField(spec, value, strings.Split(pointer, "/")[2:]...); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestTheArgoCDRecipeGivesNoNewModelTrafficOnKServe(t *testing.T) {
	app := recipe(t, inferenceService.Group)
	target, store := onServer(t, strings.ReplaceAll(unpinned, ", previousRolledoutRevision: t0", ""))
	commit := func(model string) shares {
		app.sync(t, store, inferenceService, target.Namespace, "/spec/predictor/canaryTrafficPercent", int64(0))
		return deployOnKServe(t, store, target.Namespace, model)
	}
	expectShares(t, "with the first new model", commit("v2"), shares{"v1": 100, "v2": 0, "t1": 100})
	fixture.Shift(t, kserve.New(target, kserve.Options{}), store, routing.Traffic{Weight: 30})
	expectShares(t, "with one in mid-rollout", commit("v3"), shares{"v1": 100, "v3": 0, "t1": 100})
}

func TestTheArgoCDRecipeGivesNoNewModelTrafficOnKnative(t *testing.T) {
	app := recipe(t, knativeService.Group)
	target, store := onServer(t, strings.Replace(floating, "RevisionName: v2", "RevisionName: v1", 1))
	commit := func(model string) shares {
		pinned := []any{object.Fields{"revisionName": "v1", "percent": int64(100)}}
		app.sync(t, store, knativeService, target.Namespace, "/spec/traffic", pinned)
		return runKnative(t, store, target.Namespace, model)
	}
	expectShares(t, "with the first new model", commit("v2"), shares{"v1": 100})
	fixture.Shift(t, knative.New(target, knative.Options{}), store, routing.Traffic{Weight: 100})
	expectShares(t, "with one after a promotion", commit("v3"), shares{"v1": 0, "v2": 100})
}
