// Package watch keeps a controller's RolloutPolicies up to date. Unlike the manager's cache,
// it lets the controller work where their CRD or the right to read them is missing.
package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/policy"
)

// firstListTimeout is as long as the controller waits for its first look at the cluster.
const firstListTimeout = time.Minute

// namespacesEvery is how long a namespace's new labels may go unseen where they cannot be watched.
const namespacesEvery = 30 * time.Second

var (
	policyResource    = v1alpha1.GroupVersion.WithResource("rolloutpolicies")
	namespaceResource = corev1.SchemeGroupVersion.WithResource("namespaces")
)

// Policies are those of a cluster. A nil *Policies has none.
type Policies struct {
	api        dynamic.Interface
	log        logr.Logger
	home       string
	namespaces cache.Store
	current    atomic.Pointer[policy.Set]
	// unanswered says that a policy may be waiting for its status.
	unanswered chan struct{}

	mu        sync.Mutex
	known     map[cache.ObjectName]v1alpha1.RolloutPolicy
	listeners []func()
}

// Start watches the controller's namespace and the given ones, or all, until the context ends.
// It returns once each is listed or refused, so that no rollout starts without a policy that exists.
func Start(ctx context.Context, config *rest.Config, log logr.Logger, home string, only []string) (*Policies, error) {
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	p := &Policies{
		api: api, log: log, home: home, unanswered: make(chan struct{}, 1),
		known: map[cache.ObjectName]v1alpha1.RolloutPolicy{},
	}
	var settled []func() bool
	if len(only) == 0 {
		only = []string{metav1.NamespaceAll}
		informer := dynamicinformer.NewFilteredDynamicInformer(api, namespaceResource, "", 0, nil, nil).Informer()
		p.namespaces = informer.GetStore()
		settled = append(settled, p.run(ctx, informer, cache.ResourceEventHandlerFuncs{},
			"Namespaces cannot be read, so a namespaceSelector holds every start unless it goes by name"))
	} else {
		p.pollNamespaces(ctx, only)
		if home != "" && !slices.Contains(only, home) {
			only = append(slices.Clip(only), home)
		}
	}
	for _, namespace := range only {
		informer := dynamicinformer.NewFilteredDynamicInformer(api, policyResource, namespace, 0, nil, nil).Informer()
		settled = append(settled, p.run(ctx, informer, cache.ResourceEventHandlerFuncs{
			AddFunc: p.put, UpdateFunc: func(_, object any) { p.put(object) }, DeleteFunc: p.remove,
		}, "RolloutPolicies cannot be read, so rollouts go on without new policies and freezes"))
	}
	err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, firstListTimeout, true,
		func(context.Context) (bool, error) {
			return !slices.ContainsFunc(settled, func(done func() bool) bool { return !done() }), nil
		})
	if err != nil {
		return nil, fmt.Errorf("listing the RolloutPolicies: %w", err)
	}
	return p, nil
}

// pollNamespaces reads the namespaces, and then again now and then. A Role can grant a get of its own, but no watch.
func (p *Policies) pollNamespaces(ctx context.Context, names []string) {
	p.namespaces = cache.NewStore(cache.MetaNamespaceKeyFunc)
	read := func(ctx context.Context) (done bool, _ error) {
		ctx, cancel := context.WithTimeout(ctx, firstListTimeout)
		defer cancel()
		for _, name := range names {
			// One that has never been read holds the starts that depend on it, and they say so.
			if found, err := p.api.Resource(namespaceResource).Get(ctx, name, metav1.GetOptions{}); err == nil {
				_ = p.namespaces.Update(found) // it has a name
			}
		}
		return false, nil
	}
	_, _ = read(ctx)
	go func() { _ = wait.PollUntilContextCancel(ctx, namespacesEvery, false, read) }()
}

// run starts an informer, which tries again by itself after a refusal. The result says whether it has had its answer.
func (p *Policies) run(
	ctx context.Context, informer cache.SharedIndexInformer, handler cache.ResourceEventHandler, loss string,
) (settled func() bool) {
	var refused atomic.Bool
	// These three fail only for an informer that has been started.
	_ = informer.SetTransform(func(object any) (any, error) {
		if u, is := object.(*unstructured.Unstructured); is {
			u.SetManagedFields(nil)
			u.SetAnnotations(nil)
		}
		return object, nil
	})
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			cache.DefaultWatchErrorHandler(ctx, r, err)
		} else if !refused.Swap(true) {
			p.log.Info(loss+". Apply deploy/crds/ and the chart's roles; no restart is needed.", "cause", err.Error())
		}
	})
	registration, _ := informer.AddEventHandler(handler)
	go informer.RunWithContext(ctx)
	return func() bool { return registration.HasSynced() || refused.Load() }
}

func (p *Policies) put(object any) {
	var found v1alpha1.RolloutPolicy
	u := object.(*unstructured.Unstructured)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &found); err != nil {
		p.log.Error(err, "reading a RolloutPolicy", "namespace", u.GetNamespace(), "name", u.GetName())
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key := cache.MetaObjectToName(u)
	before := p.known[key]
	if p.known[key] = found; before.UID != found.UID || before.Generation != found.Generation {
		p.publish()
	}
	select {
	case p.unanswered <- struct{}{}:
	default:
	}
}

func (p *Policies) remove(object any) {
	key, _ := cache.DeletionHandlingObjectToName(object) // it is an object, or the tombstone of one
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.known, key)
	p.publish()
}

func (p *Policies) publish() {
	set := policy.NewSet(slices.Collect(maps.Values(p.known)), p.home)
	set.Enforced = true
	set.NamespaceLabels = func(namespace string) (map[string]string, bool) {
		object, found, _ := p.namespaces.GetByKey(namespace) // a store in memory does not fail
		if !found {
			return nil, false
		}
		return object.(*unstructured.Unstructured).GetLabels(), true
	}
	p.current.Store(&set)
	for _, changed := range p.listeners {
		changed()
	}
}

// Current returns the policies as they are now. It asks the API server nothing.
func (p *Policies) Current() policy.Set {
	if p == nil || p.current.Load() == nil {
		return policy.Set{}
	}
	return *p.current.Load()
}

// OnChange has a function called whenever a policy's spec has changed. It must not block.
func (p *Policies) OnChange(changed func()) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.listeners = append(p.listeners, changed)
	}
}
