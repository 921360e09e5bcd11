package adopt

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/gatewayapi"
)

// Restore returns the next writes that take the copy's traffic, and bring the route back to what the team wrote:
// none when it is. It needs only the spec's service, routing and versions, and none of the copy's objects.
// While the route's controller has yet to see the last write, the error is a finding of severity Wait.
func Restore(
	ctx context.Context, objects routing.Reader, namespace string, experiment v1alpha1.ExperimentSpec,
) ([]routing.Change, error) {
	if experiment.Routing.Replicas != nil {
		return nil, nil
	}
	router, err := routerOf(namespace, experiment)
	if err != nil {
		return nil, err
	}
	changes, err := router.Changes(ctx, objects, routing.Traffic{})
	if err != nil || len(changes) > 0 {
		return changes, err
	}
	routes, err := readRoutes(ctx, objects, namespace, experiment.Routing)
	if changes := disown(routes); len(changes) > 0 {
		return changes, nil
	}
	if i := slices.IndexFunc(routes, gatewayapi.Behind); i >= 0 {
		return nil, finding.Finding{Code: codeRoutePending, Severity: finding.Wait, Message: fmt.Sprintf(
			"the gateway has not seen the last change to %s, and may still use the copy; see that its controller runs",
			nameOf(routes[i]))}
	}
	return nil, err
}

// Relieve returns the next writes that give the copy all the traffic: none when it has it.
func Relieve(
	ctx context.Context, objects routing.Reader, namespace string, experiment v1alpha1.ExperimentSpec,
) ([]routing.Change, error) {
	router, err := routerOf(namespace, experiment)
	if err != nil {
		return nil, err
	}
	return router.Changes(ctx, objects, routing.Traffic{Weight: 100})
}

// Disown returns the writes that leave Gavel the owner of no field of the routes. There are some only after
// a controller has stopped in the middle of a shift, and they change no traffic.
func Disown(
	ctx context.Context, objects routing.Reader, namespace string, r v1alpha1.Routing,
) ([]routing.Change, error) {
	routes, err := readRoutes(ctx, objects, namespace, r)
	return disown(slices.DeleteFunc(routes, routing.ArgoApplies)), err
}

func disown(routes []*unstructured.Unstructured) (changes []routing.Change) {
	for _, route := range routes {
		changes = append(changes, routing.Disown(route)...)
	}
	return changes
}

func routerOf(namespace string, experiment v1alpha1.ExperimentSpec) (routing.Router, error) {
	return wire.Router(experiment.Routing, spec.Target(namespace, spec.NewRun(experiment)))
}

type namedRoute struct {
	kind schema.GroupVersionKind
	// name is NAMESPACE/NAME for a route of another namespace.
	name string
}

func namedRoutes(r v1alpha1.Routing) (routes []namedRoute) {
	add := func(kind schema.GroupVersionKind, names ...v1alpha1.Name) {
		for _, name := range names {
			if route := (namedRoute{kind, string(name)}); name != "" && !slices.Contains(routes, route) {
				routes = append(routes, route)
			}
		}
	}
	if r.Istio != nil {
		add(routing.VirtualServiceKind, v1alpha1.Name(r.Istio.VirtualService))
		for _, reference := range r.Istio.VirtualServices {
			add(routing.VirtualServiceKind, v1alpha1.Name(reference))
		}
	}
	if r.GatewayAPI != nil {
		add(routing.HTTPRouteKind, r.GatewayAPI.HTTPRoute)
		add(routing.GRPCRouteKind, r.GatewayAPI.GRPCRoute)
		add(routing.HTTPRouteKind, r.GatewayAPI.HTTPRoutes...)
		add(routing.GRPCRouteKind, r.GatewayAPI.GRPCRoutes...)
		add(routing.TCPRouteKind, r.GatewayAPI.TCPRoute)
		add(routing.TLSRouteKind, r.GatewayAPI.TLSRoute)
		add(routing.TCPRouteKind, r.GatewayAPI.TCPRoutes...)
		add(routing.TLSRouteKind, r.GatewayAPI.TLSRoutes...)
	}
	return routes
}

// readRoutes returns those of the named routes that exist, and that the namespace may shift.
func readRoutes(
	ctx context.Context, objects routing.Reader, namespace string, r v1alpha1.Routing,
) (routes []*unstructured.Unstructured, err error) {
	for _, named := range namedRoutes(r) {
		at := routing.Locate(named.name, namespace)
		switch route, err := objects.Get(ctx, named.kind, at.Namespace, at.Name); {
		case err == nil && routing.Allows(route, namespace):
			routes = append(routes, route)
		case err != nil && !absent(err):
			return nil, fmt.Errorf("reading %s %s: %w", named.kind.Kind, named.name, err)
		}
	}
	return routes, nil
}
