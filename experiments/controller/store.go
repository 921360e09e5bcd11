package controller

import (
	"context"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/cluster"
)

// cacheLag is the longest that a cache is expected to trail a write.
const cacheLag = time.Minute

// NewStore returns a store that reads from the manager's cache, and shows its own writes before the cache does.
// Otherwise a rollback that follows a shift closely could find the old weights, and think that it was done.
func NewStore(mgr manager.Manager) routing.Store {
	return &store{Store: cluster.NewStore(mgr.GetCache(), mgr.GetClient()), written: map[objectKey]write{}}
}

type objectKey struct {
	kind            schema.GroupVersionKind
	namespace, name string
}

type write struct {
	object *unstructured.Unstructured
	time   time.Time
}

type store struct {
	routing.Store
	mu      sync.Mutex
	written map[objectKey]write
}

func (s *store) Write(ctx context.Context, change routing.Change) (*unstructured.Unstructured, error) {
	object, err := s.Store.Write(ctx, change)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.written, func(_ objectKey, w write) bool { return time.Since(w.time) > cacheLag })
	s.written[objectKey{object.GroupVersionKind(), object.GetNamespace(), object.GetName()}] = write{object.DeepCopy(), time.Now()}
	return object, nil
}

func (s *store) Get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	cached, err := s.Store.Get(ctx, kind, namespace, name)
	if apierrors.IsNotFound(err) {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.written, objectKey{kind, namespace, name})
	}
	if err != nil {
		return nil, err
	}
	return s.latest(kind, cached), nil
}

func (s *store) List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	objects, err := s.Store.List(ctx, kind, namespace)
	for i := range objects {
		objects[i] = *s.latest(kind, &objects[i])
	}
	return objects, err
}

func (s *store) latest(kind schema.GroupVersionKind, cached *unstructured.Unstructured) *unstructured.Unstructured {
	key := objectKey{kind, cached.GetNamespace(), cached.GetName()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if w, ok := s.written[key]; ok && newer(w.object, cached) {
		return w.object.DeepCopy()
	}
	delete(s.written, key)
	return cached
}

func newer(a, b metav1.Object) bool {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	return err == nil && order > 0
}
