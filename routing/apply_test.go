package routing_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
)

var thing = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Thing"}

// failing is a store that will not write the object named b.
type failing struct {
	routing.Store
	fail func() error
}

func (f failing) Write(ctx context.Context, change routing.Change) (*unstructured.Unstructured, error) {
	if change.After.GetName() == "b" {
		return nil, f.fail()
	}
	return f.Store.Write(ctx, change)
}

func threeChanges(t *testing.T, withdraws bool) (*routing.Memory, []routing.Change) {
	var objects []*unstructured.Unstructured
	var changes []routing.Change
	for _, name := range []string{"a", "b", "c"} {
		before := fixture.Objects(t, fmt.Sprintf("{apiVersion: example.com/v1, kind: Thing, metadata: {name: %s}, spec: old}", name))[0]
		after := before.DeepCopy()
		after.Object["spec"] = "new"
		objects, changes = append(objects, before), append(changes, routing.Change{Before: before, After: after, Withdraws: withdraws})
	}
	return routing.NewMemory(objects...), changes
}

func expectSpecs(t *testing.T, store routing.Reader, want ...any) {
	t.Helper()
	list, _ := store.List(t.Context(), thing, fixture.Namespace)
	var got []any
	for _, object := range list {
		got = append(got, object.Object["spec"])
	}
	if !slices.Equal(got, want) {
		t.Errorf("the objects are %v, want %v", got, want)
	}
}

func TestApplyWhenOneWriteFails(t *testing.T) {
	refused := errors.New("refused")
	for withdraws, want := range map[bool][]any{false: {"old", "old", "old"}, true: {"new", "old", "new"}} {
		store, changes := threeChanges(t, withdraws)
		if err := routing.Apply(t.Context(), failing{store, func() error { return refused }}, changes); !errors.Is(err, refused) {
			t.Errorf("got %v, want the store's error", err)
		}
		expectSpecs(t, store, want...)
	}
}

func TestApplyWritesNoMoreOnceCancelled(t *testing.T) {
	store, changes := threeChanges(t, false)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := routing.Apply(ctx, failing{store, func() error { cancel(); return ctx.Err() }}, changes); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
	expectSpecs(t, store, "new", "old", "old")
}

func TestMemoryLetsOneOfManyWritersWin(t *testing.T) {
	store, changes := threeChanges(t, false)
	var conflicts atomic.Int32
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			if apierrors.IsConflict(routing.Apply(t.Context(), store, changes[:1])) {
				conflicts.Add(1)
			}
		})
	}
	writers.Wait()
	if conflicts.Load() != 7 {
		t.Errorf("%d of 8 writers had a conflict, want 7", conflicts.Load())
	}
	if _, err := store.Write(t.Context(), routing.Change{After: changes[0].After}); !apierrors.IsAlreadyExists(err) {
		t.Errorf("creating an object twice gave %v", err)
	}
}
