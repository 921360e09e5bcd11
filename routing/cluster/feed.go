package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

const (
	// retryAfter is how long a kind that is absent or forbidden is taken to stay so.
	// It trades failed calls against the wait after a CRD is installed.
	retryAfter = 5 * time.Second
	// pageSize trades the calls of a first list against the memory of one decoded page.
	pageSize = 200
)

// feed holds the objects of one watch. It is the store of a client-go Reflector.
type feed struct {
	// started is closed once the first list is in, or once err says why there will be none.
	started  chan struct{}
	start    sync.Once
	err      error
	failedAt time.Time
	resource schema.GroupVersionResource
	// changed is told of each object that the watch shows, once reads show it too.
	changed func(*unstructured.Unstructured)

	mu         sync.Mutex
	namespaces map[string]*folder
	// version is the last resourceVersion that the watch has shown, and revision counts the changes.
	version  string
	revision uint64
}

// folder holds one namespace's objects.
type folder struct {
	byName   map[string]*entry
	revision uint64
	// sorted is nil after a change, until it is asked for.
	sorted []*entry
}

func newFeed(changed func(*unstructured.Unstructured)) *feed {
	return &feed{started: make(chan struct{}), namespaces: map[string]*folder{}, changed: changed}
}

func (f *feed) isRunning() bool {
	select {
	case <-f.started:
		return f.err == nil
	default:
		return false
	}
}

func (f *feed) mayRetry(now time.Time) bool {
	select {
	case <-f.started:
		return f.err != nil && now.Sub(f.failedAt) > retryAfter
	default:
		return false
	}
}

func (f *feed) run(ctx context.Context, watcher dynamic.Interface, mapper meta.RESTMapper, s scope) {
	mapping, err := mapper.RESTMapping(s.kind.GroupKind(), s.kind.Version)
	var objects dynamic.ResourceInterface
	if err == nil {
		f.resource = mapping.Resource
		objects = watcher.Resource(f.resource).Namespace(s.namespace)
		// A Reflector would try for ever, and keep its readers waiting.
		_, err = objects.List(ctx, metav1.ListOptions{Limit: 1})
	}
	if err != nil {
		f.err, f.failedAt = err, time.Now()
		close(f.started)
		return
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return listInPages(ctx, objects)
		},
		WatchFuncWithContext: objects.Watch,
	}
	example := &unstructured.Unstructured{}
	example.SetGroupVersionKind(s.kind)
	cache.NewReflectorWithOptions(source, example, f, cache.ReflectorOptions{Name: s.kind.Kind}).RunWithContext(ctx)
}

// listInPages packs each page before it reads the next. The list that a Reflector asks for comes
// whole, and a cluster's pods would take gigabytes decoded. This one is at least as new.
func listInPages(ctx context.Context, objects dynamic.ResourceInterface) (*internalversion.List, error) {
	list := &internalversion.List{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := objects.List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			e, err := newEntry(&page.Items[i])
			if err != nil {
				return nil, err
			}
			list.Items = append(list.Items, e)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			list.ResourceVersion = page.GetResourceVersion()
			return list, nil
		}
	}
}

// Transformer keeps a large first list small while it streams in.
func (f *feed) Transformer() cache.TransformFunc {
	return func(object any) (any, error) {
		if object, ok := object.(*unstructured.Unstructured); ok {
			return newEntry(object)
		}
		return object, nil
	}
}

func (f *feed) Add(object any) error {
	added := object.(*unstructured.Unstructured)
	defer f.changed(added)
	return f.put(added, true)
}

func (f *feed) Update(object any) error { return f.Add(object) }
func (f *feed) Resync() error           { return nil }

func (f *feed) Delete(object any) error {
	deleted := object.(*unstructured.Unstructured)
	defer f.changed(deleted)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.version = deleted.GetResourceVersion()
	delete(f.change(deleted.GetNamespace()).byName, deleted.GetName())
	if len(f.namespaces[deleted.GetNamespace()].byName) == 0 {
		delete(f.namespaces, deleted.GetNamespace())
	}
	return nil
}

func (f *feed) Replace(objects []any, version string) error {
	entries := make([]*entry, len(objects))
	for i, object := range objects {
		packed, err := f.Transformer()(object)
		if err != nil {
			return err
		}
		entries[i] = packed.(*entry)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, folder := range f.namespaces {
		for _, e := range folder.byName {
			if newer(e.version, version) {
				entries = append(entries, e) // written since the list was taken
			}
		}
	}
	f.namespaces, f.version = map[string]*folder{}, version
	for _, e := range entries {
		f.change(e.namespace).byName[e.name] = e
	}
	f.start.Do(func() { close(f.started) })
	return nil
}

// put stores an object from the watch, or from a write that the watch may not have shown yet.
func (f *feed) put(object *unstructured.Unstructured, watched bool) error {
	e, err := newEntry(object)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if watched {
		f.version = e.version
	} else if !newer(e.version, f.version) {
		return nil // the watch has shown it, and perhaps its deletion
	}
	if held := f.find(e.namespace, e.name); held == nil || held.version != e.version && !newer(held.version, e.version) {
		f.change(e.namespace).byName[e.name] = e
	}
	return nil
}

func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

func (f *feed) change(namespace string) *folder {
	if f.namespaces[namespace] == nil {
		f.namespaces[namespace] = &folder{byName: map[string]*entry{}}
	}
	f.revision++
	changed := f.namespaces[namespace]
	changed.revision, changed.sorted = f.revision, nil
	return changed
}

func (f *feed) find(namespace, name string) *entry {
	if folder := f.namespaces[namespace]; folder != nil {
		return folder.byName[name]
	}
	return nil
}

func (f *feed) get(namespace, name string) *entry {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.find(namespace, name)
}

// list returns a namespace's objects by name, so that a router chooses alike each time, and their revision.
func (f *feed) list(namespace string) ([]*entry, uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var entries []*entry
	names := []string{namespace}
	if namespace == "" {
		names = slices.Sorted(maps.Keys(f.namespaces))
	}
	for _, name := range names {
		if folder := f.namespaces[name]; folder != nil {
			if folder.sorted == nil {
				folder.sorted = slices.SortedFunc(maps.Values(folder.byName), func(a, b *entry) int { return cmp.Compare(a.name, b.name) })
			}
			entries = append(entries, folder.sorted...)
		}
	}
	return entries, f.lockedRevision(namespace)
}

func (f *feed) revisionOf(namespace string) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lockedRevision(namespace)
}

func (f *feed) lockedRevision(namespace string) uint64 {
	if namespace == "" {
		return f.revision
	}
	if folder := f.namespaces[namespace]; folder != nil {
		return folder.revision
	}
	return 0
}
