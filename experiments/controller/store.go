package controller

import (
	"context"

	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/cluster"
)

// NewStore returns a cache of the routing objects in the manager's cluster: of the given namespaces, or of all.
func NewStore(ctx context.Context, mgr manager.Manager, namespaces []string) (routing.Store, error) {
	watcher, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	return cluster.NewCache(ctx, watcher, mgr.GetClient(), namespaces), nil
}
