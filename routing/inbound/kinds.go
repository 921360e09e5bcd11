package inbound

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/ingressnginx"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/workload"
	"github.com/gavel-judge/gavel/routing/istio"
)

// destination is where a route sends requests, or copies of them.
type destination struct {
	host   workload.Host
	subset string
	// rule is the name of the route's entry, if it has one.
	rule string
	// idle says that it has no weight, and mirror that it gets only copies.
	idle, mirror bool
}

// Gateway API's routes for connections are served under this version or under v1, by its release.
var gatewayAlpha = schema.GroupVersion{Group: routing.GatewayKind.Group, Version: "v1alpha2"}

var kinds = []struct {
	schema.GroupVersionKind
	// destinations is also given the other routes of the kind, which may divide requests with this one.
	destinations func(route unstructured.Unstructured, peers []unstructured.Unstructured) []destination
}{
	{routing.VirtualServiceKind, ofVirtualService},
	{routing.HTTPRouteKind, ofGatewayRoute},
	{routing.GRPCRouteKind, ofGatewayRoute},
	{routing.TLSRouteKind, ofGatewayRoute},
	{routing.TCPRouteKind, ofGatewayRoute},
	{gatewayAlpha.WithKind("TLSRoute"), ofGatewayRoute},
	{gatewayAlpha.WithKind("TCPRoute"), ofGatewayRoute},
	{routing.IngressKind, ofIngress},
	{routing.MappingKind, ofMapping},
	{traefik.WithKind("IngressRoute"), ofIngressRoute},
	{traefik.WithKind("IngressRouteTCP"), ofIngressRoute},
	{traefik.WithKind("TraefikService"), ofTraefikService},
	{openShift.WithKind("Route"), ofOpenShiftRoute},
	{contour.WithKind("HTTPProxy"), ofHTTPProxy},
}

func ofVirtualService(route unstructured.Unstructured, _ []unstructured.Unstructured) (found []destination) {
	for _, m := range istio.Mentions(&route, route.GetNamespace()) {
		found = append(found, destination{m.Host, m.Subset, m.Route, m.Weight == 0 && !m.Mirror, m.Mirror})
	}
	return found
}

func ofGatewayRoute(route unstructured.Unstructured, _ []unstructured.Unstructured) []destination {
	var found []destination
	// A backend of another kind, such as a ServiceImport, may stand for the Service of its name.
	hostOf := func(reference object.Fields) workload.Host {
		namespace := cmp.Or(object.String(reference, "namespace"), route.GetNamespace())
		return workload.ParseHost(object.String(reference, "name"), namespace)
	}
	addMirrors := func(filtered object.Fields, idle bool) {
		for _, filter := range object.Items(filtered, "filters") {
			host := hostOf(object.Map(filter, "requestMirror", "backendRef"))
			found = append(found, destination{host: host, idle: idle, mirror: true})
		}
	}
	for _, rule := range object.Items(route.Object, "spec", "rules") {
		for _, reference := range object.Items(rule, "backendRefs") {
			idle := object.Weight(reference, "weight", 1) == 0
			found = append(found, destination{host: hostOf(reference), rule: object.String(rule, "name"), idle: idle})
			addMirrors(reference, idle)
		}
		addMirrors(rule, false)
	}
	return found
}

func ofIngress(route unstructured.Unstructured, _ []unstructured.Unstructured) []destination {
	if ingressnginx.Idle(&route) {
		return nil
	}
	backends := []object.Fields{object.Map(route.Object, "spec", "defaultBackend")}
	for _, rule := range object.Items(route.Object, "spec", "rules") {
		for _, path := range object.Items(rule, "http", "paths") {
			backends = append(backends, object.Map(path, "backend"))
		}
	}
	var found []destination
	for _, backend := range backends {
		name := object.String(backend, "service", "name")
		found = append(found, destination{host: workload.Host{Name: name, Namespace: route.GetNamespace()}})
	}
	return found
}

func ofMapping(route unstructured.Unstructured, peers []unstructured.Unstructured) []destination {
	spec := object.Map(route.Object, "spec")
	var taken, group int64
	for _, peer := range peers {
		if other := object.Map(peer.Object, "spec"); sameRequests(spec, other) {
			taken, group = taken+object.Weight(other, "weight", 0), group+1
		}
	}
	// A Mapping with no weight gets what the others leave, and a lone one gets everything.
	if object.Weight(spec, "weight", 100-taken) <= 0 && group > 1 {
		return nil
	}
	host, _ := workload.ParseAddress(object.String(spec, "service"), route.GetNamespace())
	return []destination{{host: host}}
}

func sameRequests(a, b object.Fields) bool {
	return !slices.ContainsFunc([]string{
		"hostname", "host", "method", "prefix", "precedence",
		"headers", "regex_headers", "query_parameters", "regex_query_parameters",
	}, func(field string) bool { return !reflect.DeepEqual(a[field], b[field]) })
}
