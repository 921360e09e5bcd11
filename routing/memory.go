package routing

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Memory is a Store that needs no cluster. It is safe for concurrent use.
// It finds an object under any version of its API group, and returns it unconverted.
type Memory struct {
	mu      sync.RWMutex
	objects map[objectKey]*unstructured.Unstructured
}

type objectKey struct {
	kind            schema.GroupKind
	namespace, name string
}

func keyOf(object *unstructured.Unstructured) objectKey {
	return objectKey{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
}

func (k objectKey) resource() schema.GroupResource {
	plural, _ := meta.UnsafeGuessKindToResource(k.kind.WithVersion(""))
	return plural.GroupResource()
}

// NewMemory returns a store that holds copies of the objects.
func NewMemory(objects ...*unstructured.Unstructured) *Memory {
	m := &Memory{objects: make(map[objectKey]*unstructured.Unstructured, len(objects))}
	for _, object := range objects {
		m.objects[keyOf(object)] = object.DeepCopy()
	}
	return m
}

// Get returns a copy of one object.
func (m *Memory) Get(_ context.Context, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	key := objectKey{kind.GroupKind(), namespace, name}
	object, ok := m.objects[key]
	if !ok {
		return nil, apierrors.NewNotFound(key.resource(), name)
	}
	return object.DeepCopy(), nil
}

// List returns copies of a namespace's objects of one kind, by name. An empty namespace means all.
func (m *Memory) List(_ context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var list []unstructured.Unstructured
	for key, object := range m.objects {
		if key.kind == kind.GroupKind() && (namespace == "" || key.namespace == namespace) {
			list = append(list, *object.DeepCopy())
		}
	}
	slices.SortFunc(list, func(a, b unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return list, nil
}

// Write stores change.After, if change.Before has the stored object's resourceVersion.
func (m *Memory) Write(ctx context.Context, change Change) (*unstructured.Unstructured, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	key := keyOf(change.After)
	current, exists := m.objects[key]
	var version uint64
	switch {
	case change.Before == nil && exists:
		return nil, apierrors.NewAlreadyExists(key.resource(), key.name)
	case change.Before == nil:
	case !exists:
		return nil, apierrors.NewNotFound(key.resource(), key.name)
	case current.GetResourceVersion() != change.Before.GetResourceVersion():
		return nil, apierrors.NewConflict(key.resource(), key.name, errors.New("the object has changed since it was read"))
	default:
		version, _ = strconv.ParseUint(current.GetResourceVersion(), 10, 64) // any other text counts as 0
	}
	stored := change.After.DeepCopy()
	stored.SetResourceVersion(strconv.FormatUint(version+1, 10))
	m.objects[key] = stored
	return stored.DeepCopy(), nil
}
