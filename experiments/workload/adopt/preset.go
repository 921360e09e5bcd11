package adopt

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/inbound"
	"github.com/gavel-judge/gavel/routing/ingressnginx"
)

// preset names the metrics of the proxy that follows the routes, or else the application's own.
func (s *survey) preset(ctx context.Context, shifted []inbound.Way) string {
	switch r := s.Spec.Routing; {
	case r.Emissary != nil:
		return "emissary"
	case r.IngressNginx != nil:
		return ingressnginx.Description.Preset
	case r.Istio != nil:
		carriesRequests := func(way inbound.Way) bool {
			routes, _, _ := unstructured.NestedSlice(way.Route.Object, "spec", "http")
			return len(routes) > 0
		}
		if len(shifted) > 0 && !slices.ContainsFunc(shifted, carriesRequests) {
			return "istio-tcp"
		}
		return "istio"
	case r.GatewayAPI != nil && len(shifted) > 0:
		controllers := s.controllersOf(ctx, shifted[0].Route)
		is := func(proxy string) bool {
			return slices.ContainsFunc(controllers, func(name string) bool { return strings.Contains(name, proxy) })
		}
		switch requests := slices.ContainsFunc(shifted, s.prefers); {
		case is("istio") && !requests:
			return "istio-tcp"
		case is("istio"):
			return "istio"
		case is("traefik") && requests:
			return "traefik"
		}
	}
	return "opentelemetry"
}

// controllersOf names a route's controllers. Until one has answered, as in a file, its Gateways' classes must do.
func (s *survey) controllersOf(ctx context.Context, route *unstructured.Unstructured) (names []string) {
	for _, parent := range decode[gatewayv1.RouteStatus](s, route, "status").Parents {
		names = append(names, string(parent.ControllerName))
	}
	if len(names) > 0 {
		return names
	}
	for _, parent := range decode[gatewayv1.CommonRouteSpec](s, route, "spec").ParentRefs {
		namespace := ptr.Deref(parent.Namespace, gatewayv1.Namespace(route.GetNamespace()))
		gateway, err := s.objects.Get(ctx, routing.GatewayKind, string(namespace), string(parent.Name))
		if err == nil { // it is only a hint, and often out of sight
			names = append(names, string(decode[gatewayv1.GatewaySpec](s, gateway, "spec").GatewayClassName))
		}
	}
	return names
}

// counts reports whether the preset may take a way's requests for the baseline's.
// A proxy's series go by the Service, and an application's have all that its pods get.
func (s *survey) counts(way inbound.Way) bool {
	kind, sameService := way.Route.GetKind(), way.Service == string(s.Spec.Service)
	switch s.Spec.Telemetry.Preset {
	case "istio", "istio-tcp":
		return sameService
	case "traefik":
		return sameService && kind != routing.VirtualServiceKind.Kind && kind != routing.MappingKind.Kind
	case ingressnginx.Description.Preset:
		return sameService && slices.Contains(s.mainIngresses, way.Route)
	case "emissary":
		return sameService && kind == routing.MappingKind.Kind
	}
	return true
}
