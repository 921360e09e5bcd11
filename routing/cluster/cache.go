package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/routing"
)

// Cache is a routing.Store and a routing.Tracker that reads from watches, and shows its own writes at once.
//
// It starts a kind's watch at the first read, so a router costs nothing until it is used, and works once its
// CRD is installed.
//
// It holds objects as JSON. An informer of unstructured objects, trimmed alike, takes five to six times the heap:
// 2.8 kB against 0.6 for a pod, 7.2 against 1.3 for a Deployment, and 6.2 against 1.0 for a VirtualService
// (BenchmarkHeapPerObject). For 1,000 services of four pods, two Deployments and a VirtualService, that would add
// 25 MiB of live heap to a controller of about 100 MiB, and it grows with every other pod in the cluster.
type Cache struct {
	// lifetime ends the watches.
	lifetime   context.Context
	watcher    dynamic.Interface
	mapper     meta.RESTMapper
	writer     routing.Store
	namespaces []string
	decoded    decoded

	mu        sync.Mutex
	feeds     map[scope]*feed
	listeners []func(*unstructured.Unstructured)
}

// scope is what one watch covers. An empty namespace is all of them.
type scope struct {
	kind      schema.GroupVersionKind
	namespace string
}

// NewCache returns a cache of the given namespaces, or of all. Its watches run until ctx ends.
func NewCache(ctx context.Context, watcher dynamic.Interface, writer client.Client, namespaces []string) *Cache {
	c := &Cache{
		lifetime: ctx, watcher: watcher, mapper: writer.RESTMapper(), writer: NewStore(writer, writer),
		namespaces: namespaces, feeds: map[scope]*feed{},
	}
	go wait.Until(c.decoded.age, keepDecoded, ctx.Done())
	return c
}

func (c *Cache) scopeOf(kind schema.GroupVersionKind, namespace string) scope {
	if len(c.namespaces) == 0 {
		return scope{kind: kind}
	}
	return scope{kind, namespace}
}

// feed returns a running watch that covers a namespace, or why there is none.
func (c *Cache) feed(ctx context.Context, kind schema.GroupVersionKind, namespace string) (*feed, error) {
	if len(c.namespaces) > 0 && !slices.Contains(c.namespaces, namespace) {
		return nil, fmt.Errorf("namespace %q is %w", namespace, routing.ErrNotCovered)
	}
	key := c.scopeOf(kind, namespace)
	c.mu.Lock()
	f := c.feeds[key]
	if f == nil || f.mayRetry(time.Now()) {
		f = newFeed(c.tell)
		c.feeds[key] = f
		go f.run(c.lifetime, c.watcher, c.mapper, key)
	}
	c.mu.Unlock()
	select {
	case <-f.started:
		return f, f.err
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the first list of %s: %w", kind.Kind, ctx.Err())
	}
}

// OnChange has a function told of each object that changes or goes, among the kinds that have been read.
// Reads show the change by then. The function must not block, nor change the object.
func (c *Cache) OnChange(listener func(*unstructured.Unstructured)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, listener)
}

func (c *Cache) tell(object *unstructured.Unstructured) {
	c.mu.Lock()
	listeners := c.listeners
	c.mu.Unlock()
	for _, listener := range listeners {
		listener(object)
	}
}

// Get implements routing.Reader.
func (c *Cache) Get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	return (&tracked{cache: c}).Get(ctx, kind, namespace, name)
}

// List implements routing.Reader.
func (c *Cache) List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	return (&tracked{cache: c}).List(ctx, kind, namespace)
}

// Search lists the objects whose compact JSON passes keep, and decodes no others.
func (c *Cache) Search(ctx context.Context, kind schema.GroupVersionKind, namespace string, keep func(text string) bool) ([]unstructured.Unstructured, error) {
	return (&tracked{cache: c}).Search(ctx, kind, namespace, keep)
}

// Write implements routing.Store. Were the write not shown at once, a rollback that
// follows a shift closely could find the old weights, and think that it was done.
func (c *Cache) Write(ctx context.Context, change routing.Change) (*unstructured.Unstructured, error) {
	object, err := c.writer.Write(ctx, change)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	f := c.feeds[c.scopeOf(object.GroupVersionKind(), object.GetNamespace())]
	c.mu.Unlock()
	if f != nil {
		err = f.put(object.DeepCopy(), false)
	}
	return object, err
}

// Track implements routing.Tracker.
func (c *Cache) Track() (routing.Reader, func() bool) {
	t := &tracked{cache: c}
	return t, func() bool { return slices.ContainsFunc(t.outdated, func(is func() bool) bool { return is() }) }
}

// tracked reads from the cache, and remembers how to tell that each answer has changed.
type tracked struct {
	cache    *Cache
	outdated []func() bool
}

func (t *tracked) Get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	f, err := t.cache.feed(ctx, kind, namespace)
	if err != nil {
		return nil, err
	}
	found := f.get(namespace, name)
	t.outdated = append(t.outdated, func() bool { return f.get(namespace, name) != found })
	if found == nil {
		return nil, apierrors.NewNotFound(f.resource.GroupResource(), name)
	}
	return found.decode()
}

func (t *tracked) List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	return t.Search(ctx, kind, namespace, func(string) bool { return true })
}

func (t *tracked) Search(ctx context.Context, kind schema.GroupVersionKind, namespace string, keep func(text string) bool) ([]unstructured.Unstructured, error) {
	namespaces := []string{namespace}
	if namespace == "" && len(t.cache.namespaces) > 0 {
		namespaces = t.cache.namespaces
	}
	var kept []*entry
	for _, namespace := range namespaces {
		f, err := t.cache.feed(ctx, kind, namespace)
		if err != nil {
			return nil, err
		}
		s := &search{feed: f, namespace: namespace, keep: keep}
		s.found, s.revision = s.run()
		t.outdated, kept = append(t.outdated, s.outdated), append(kept, s.found...)
	}
	return t.cache.decoded.all(kept)
}

// search is what one Search has found in one feed.
type search struct {
	feed      *feed
	namespace string
	keep      func(text string) bool
	found     []*entry

	mu sync.Mutex
	// revision is the latest of the feed's at which the search is known to find the same.
	revision uint64
}

func (s *search) run() ([]*entry, uint64) {
	entries, revision := s.feed.list(s.namespace)
	// The clone lets go of the room that the others took.
	return slices.Clone(slices.DeleteFunc(entries, func(e *entry) bool { return !s.keep(e.json) })), revision
}

// outdated passes over changes to other objects, and to fields that the cache leaves out.
func (s *search) outdated() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.feed.revisionOf(s.namespace) == s.revision {
		return false
	}
	found, revision := s.run()
	if !slices.EqualFunc(found, s.found, (*entry).readsAs) {
		return true
	}
	s.revision = revision
	return false
}
