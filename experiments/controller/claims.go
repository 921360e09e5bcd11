package controller

import (
	"context"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

const (
	routeIndex   = "status.run.routes"
	shardedIndex = "sharded"
)

// claims keeps two Experiments from shifting one route. A claim is stored in
// the status; the maps cover the time until the cache shows it there.
type claims struct {
	cache client.Reader
	mu    sync.Mutex
	held  map[types.NamespacedName][]route
	// holders is the reverse of held.
	holders map[route]types.NamespacedName
}

type route struct{ namespace, name string }

func claimsIn(cache client.Reader) *claims {
	return &claims{cache: cache, held: map[types.NamespacedName][]route{}, holders: map[route]types.NamespacedName{}}
}

func newClaims(ctx context.Context, mgr manager.Manager) (*claims, error) {
	err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.Experiment{}, routeIndex, func(o client.Object) []string {
		return heldRoutes(o.(*v1alpha1.Experiment))
	})
	if err != nil {
		return nil, err
	}
	err = mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.Experiment{}, shardedIndex, func(o client.Object) []string {
		return []string{strconv.FormatBool(o.GetLabels()[v1alpha1.ShardLabel] != "")}
	})
	return claimsIn(mgr.GetCache()), err
}

func heldRoutes(e *v1alpha1.Experiment) []string {
	if e.Status.Run == nil {
		return nil
	}
	return e.Status.Run.Routes
}

// take reads the cache outside the lock: a claim that this controller makes meanwhile is in the maps.
func (c *claims) take(ctx context.Context, e *v1alpha1.Experiment, names []string) (holder string, err error) {
	routes := make([]route, len(names))
	for i, name := range names {
		var holders v1alpha1.ExperimentList
		err := c.cache.List(ctx, &holders,
			client.InNamespace(e.Namespace), client.MatchingFields{routeIndex: name}, client.UnsafeDisableDeepCopy)
		if err != nil {
			return "", err
		}
		for _, other := range holders.Items {
			if other.Name != e.Name {
				return other.Name, nil
			}
		}
		routes[i] = route{e.Namespace, name}
	}
	return c.reserve(client.ObjectKeyFromObject(e), routes), nil
}

// reserve takes all the routes, or none and names the holder of one.
func (c *claims) reserve(key types.NamespacedName, routes []route) (holder string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range routes {
		if other, taken := c.holders[r]; taken && other != key {
			return other.Name
		}
	}
	c.release(key)
	c.held[key] = routes
	for _, r := range routes {
		c.holders[r] = key
	}
	return ""
}

// sharded reports whether a namespace may hold Experiments of a named shard.
func (c *claims) sharded(ctx context.Context, namespace string) bool {
	var found v1alpha1.ExperimentList
	err := c.cache.List(ctx, &found, client.InNamespace(namespace), client.MatchingFields{shardedIndex: "true"}, client.Limit(1))
	return err != nil || len(found.Items) > 0
}

// follow gives up a claim that the stored Experiment does not hold.
func (c *claims) follow(e *v1alpha1.Experiment) {
	if len(heldRoutes(e)) == 0 {
		c.drop(client.ObjectKeyFromObject(e))
	}
}

func (c *claims) drop(key types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.release(key)
}

func (c *claims) release(key types.NamespacedName) {
	for _, r := range c.held[key] {
		delete(c.holders, r)
	}
	delete(c.held, key)
}
