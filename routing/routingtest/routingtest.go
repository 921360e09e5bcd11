// Package routingtest is the conformance suite that every router passes.
package routingtest

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
)

// Fixture is a router with a fresh route that holds both versions, the canary with no traffic.
type Fixture struct {
	Router routing.Router
	// With returns the router for a step, and Shapes are those that it must give on this route. It must refuse all others.
	With   func(routing.Pick) routing.Router
	Shapes routing.Shapes
	Store  routing.Store
	// Namespace and Kinds cover the route and the workloads behind it.
	Namespace string
	Kinds     []schema.GroupVersionKind
	// WeightField is the name of the one field that a shift may change, or the start of such annotations' names.
	WeightField string
	// Served returns the canary's percentage of the two versions' requests, as the data plane would work it out.
	Served func(t *testing.T) float64
	// DropBaseline rewrites the route so that it names the canary alone. It is nil if the router cannot
	// mend that, as when the baseline's workload is defined in the route and goes with it.
	DropBaseline func(t *testing.T)
}

// Run runs the suite, each test on a fixture of its own.
func Run(t *testing.T, setUp func(t *testing.T) Fixture) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, Fixture)
	}{
		{"shifts and reads back", shiftsAndReadsBack},
		{"rolls back", rollsBack},
		{"puts back a baseline that was taken out", putsTheBaselineBack},
		{"changes only weights", changesOnlyWeights},
		{"yields to a conflicting writer", yieldsToConflict},
		{"gives or refuses each shape of step", givesOrRefusesShapes},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := setUp(t)
			f.Store = Shared(t, f.Store)
			test.run(t, f)
		})
	}
}

func shiftsAndReadsBack(t *testing.T, f Fixture) {
	findings, err := f.Router.Check(t.Context(), f.Store)
	if err != nil || slices.ContainsFunc(findings, func(f routing.Finding) bool { return f.Severity == "Error" }) {
		t.Fatalf("Check of a sound route = %v, %v", findings, err)
	}
	for _, weight := range []float64{0, 1, 10, 33, 70, 99, 100, 70} {
		f.settle(t, routing.Traffic{Weight: weight})
		f.expect(t, weight)
	}
	for _, weight := range []float64{-1, 101, 0.001, math.NaN()} {
		if changes, err := f.Router.Changes(t.Context(), f.Store, routing.Traffic{Weight: weight}); err == nil {
			t.Errorf("weight %g gave %d changes and no error", weight, len(changes))
		}
	}
}

func rollsBack(t *testing.T, f Fixture) {
	for _, weight := range []float64{30, 100} {
		f.settle(t, routing.Traffic{Weight: weight})
		f.expect(t, weight)
		changes := f.changes(t, routing.Traffic{})
		if len(changes) == 0 || slices.ContainsFunc(changes, func(c routing.Change) bool { return !c.Withdraws }) {
			t.Fatalf("a rollback from %g%% is %d changes, and all must withdraw", weight, len(changes))
		}
		if err := routing.Apply(t.Context(), f.Store, changes); err != nil {
			t.Fatal(err)
		}
		f.expect(t, 0)
	}
}

func putsTheBaselineBack(t *testing.T, f Fixture) {
	if f.DropBaseline == nil {
		return
	}
	for _, weight := range []float64{10, 0} {
		f.settle(t, routing.Traffic{Weight: 10})
		f.DropBaseline(t)
		if state, err := f.Router.Read(t.Context(), f.Store); err != nil || state.Weight != 100 {
			t.Fatalf("Read of the canary alone = %+v, %v; want weight 100", state, err)
		}
		changes := f.changes(t, routing.Traffic{Weight: weight})
		if len(changes) == 0 || slices.ContainsFunc(changes, func(c routing.Change) bool { return !c.Withdraws }) {
			t.Fatalf("the way back to %g%% is %d changes, and all must withdraw", weight, len(changes))
		}
		f.settle(t, routing.Traffic{Weight: weight})
		f.expect(t, weight)
	}
	f.DropBaseline(t)
	f.settle(t, routing.Traffic{Weight: 100})
}

func changesOnlyWeights(t *testing.T, f Fixture) {
	before := f.snapshot(t, f.WeightField)
	for _, weight := range []float64{30, 100, 0} {
		f.settle(t, routing.Traffic{Weight: weight})
		if diff := cmp.Diff(before, f.snapshot(t, f.WeightField)); diff != "" {
			t.Fatalf("at %g%%, more than %s changed:\n%s", weight, f.WeightField, diff)
		}
	}
}

func yieldsToConflict(t *testing.T, f Fixture) {
	f.settle(t, routing.Traffic{Weight: 10})
	f.expect(t, 10)
	stale := f.changes(t, routing.Traffic{Weight: 30})
	// The last object, so that any before it must be restored.
	theirs := stale[len(stale)-1].Before
	edited := theirs.DeepCopy()
	edited.SetLabels(map[string]string{"edited": "meanwhile"})
	if _, err := f.Store.Write(t.Context(), routing.Change{Before: theirs, After: edited}); err != nil {
		t.Fatal(err)
	}
	if err := routing.Apply(t.Context(), f.Store, stale); !apierrors.IsConflict(err) {
		t.Fatalf("a write over another's edit gave %v, want a conflict", err)
	}
	f.expect(t, 10)
	f.settle(t, routing.Traffic{Weight: 30})
	f.expect(t, 30)
	stored, err := f.Store.Get(t.Context(), theirs.GroupVersionKind(), f.Namespace, theirs.GetName())
	if err != nil || stored.GetLabels()["edited"] == "" {
		t.Errorf("the other writer's edit is lost: %v, %v", stored, err)
	}
}

func (f Fixture) changes(t *testing.T, want routing.Traffic) []routing.Change {
	t.Helper()
	changes, err := f.Router.Changes(t.Context(), f.Store, want)
	if err != nil {
		t.Fatalf("Changes(%+v): %v", want, err)
	}
	return changes
}

// settle gives the canary its traffic, which must take one round of writes.
func (f Fixture) settle(t *testing.T, want routing.Traffic) {
	t.Helper()
	if err := routing.Apply(t.Context(), f.Store, f.changes(t, want)); err != nil {
		t.Fatalf("applying %+v: %v", want, err)
	}
	if again := f.changes(t, want); len(again) > 0 {
		t.Fatalf("%+v is applied, and still gives changes:\n%s", want, cmp.Diff(again[0].Before, again[0].After))
	}
}

func (f Fixture) expect(t *testing.T, weight float64) {
	t.Helper()
	if served := f.Served(t); math.Abs(served-weight) > 1e-9 {
		t.Fatalf("the canary serves %v%%, want %g%%", served, weight)
	}
	state, err := f.Router.Read(t.Context(), f.Store)
	if err != nil || state.Weight != weight || len(state.Routes) == 0 {
		t.Fatalf("Read = %+v, %v; want weight %g and the routes", state, err, weight)
	}
}

// snapshot returns each object's spec, labels and annotations, without the fields of one name.
func (f Fixture) snapshot(t *testing.T, ignored string) map[string][]any {
	t.Helper()
	all := map[string][]any{}
	for _, kind := range f.Kinds {
		objects, err := f.Store.List(t.Context(), kind, f.Namespace)
		if err != nil || len(objects) == 0 {
			t.Fatalf("listing %s: %d objects, %v", kind.Kind, len(objects), err)
		}
		for _, object := range objects {
			spec := object.DeepCopy().Object["spec"]
			drop(spec, ignored)
			annotations := object.GetAnnotations()
			maps.DeleteFunc(annotations, func(name, _ string) bool { return ignored != "" && strings.HasPrefix(name, ignored) })
			all[kind.Kind+" "+object.GetName()] = []any{spec, object.GetLabels(), annotations}
		}
	}
	return all
}

func drop(value any, field string) {
	switch value := value.(type) {
	case map[string]any:
		delete(value, field)
		for _, child := range value {
			drop(child, field)
		}
	case []any:
		for _, child := range value {
			drop(child, field)
		}
	}
}
