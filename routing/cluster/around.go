package cluster

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
)

// Around returns a store for one who needs a namespace as the API server has it, and the routes that lead there.
//
// To list a large cluster's routes takes seconds. So for a kind that the cache already watches, a list of all
// namespaces has, of the other namespaces, only the cached objects that mention this one.
func (c *Cache) Around(namespace string, live routing.Store) routing.Store {
	return around{live, c, namespace}
}

type around struct {
	routing.Store
	cache     *Cache
	namespace string
}

func (a around) List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	if namespace == "" && len(a.cache.namespaces) > 0 {
		return a.listWatched(ctx, kind)
	}
	a.cache.mu.Lock()
	f := a.cache.feeds[scope{kind: kind}]
	a.cache.mu.Unlock()
	if namespace != "" || f == nil || !f.isRunning() {
		return a.Store.List(ctx, kind, namespace)
	}
	objects, err := a.Store.List(ctx, kind, a.namespace)
	if err != nil {
		return nil, err
	}
	entries, _ := f.list("")
	for _, e := range entries {
		if e.namespace != a.namespace && strings.Contains(e.json, a.namespace) {
			object, err := e.decode()
			if err != nil {
				return nil, err
			}
			objects = append(objects, *object)
		}
	}
	slices.SortStableFunc(objects, byName)
	return objects, nil
}

// listWatched serves a controller whose Roles do not let it list the whole cluster.
func (a around) listWatched(ctx context.Context, kind schema.GroupVersionKind) (objects []unstructured.Unstructured, err error) {
	for _, namespace := range a.cache.namespaces {
		some, err := a.Store.List(ctx, kind, namespace)
		if err != nil {
			return nil, err
		}
		objects = append(objects, some...)
	}
	slices.SortStableFunc(objects, byName)
	return objects, nil
}
