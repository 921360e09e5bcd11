package routingtest

import (
	"context"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
)

// Shared returns a store that fails the test, at its end, if anybody has changed an object that it listed.
// A cache hands the same objects to every rollout at once.
func Shared(t testing.TB, store routing.Store) routing.Store { return shared{store, t} }

type shared struct {
	routing.Store
	t testing.TB
}

func (s shared) List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	objects, err := s.Store.List(ctx, kind, namespace)
	for _, object := range objects {
		listed := object.DeepCopy()
		s.t.Cleanup(func() {
			if !reflect.DeepEqual(listed.Object, object.Object) {
				s.t.Errorf("the listed %s %s was changed in place:\n%s", kind.Kind, listed.GetName(), cmp.Diff(listed.Object, object.Object))
			}
		})
	}
	return objects, err
}
