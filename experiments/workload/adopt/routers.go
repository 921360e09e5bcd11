package adopt

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/inbound"
	"github.com/gavel-judge/gavel/routing/ingressnginx"
)

// Which router takes which routes.

// maxRoutes is the most that routing.istio or routing.gatewayAPI shift together.
const maxRoutes = 17

// preferred are the kinds that Gavel picks before an Ingress, a TCPRoute or a TLSRoute.
var preferred = []string{virtualServiceKind.Kind, httpRouteKind.Kind, grpcRouteKind.Kind, mappingKind.Kind}

func (s Setup) nginxOptions() (options ingressnginx.Options) {
	if r := s.Spec.Routing.IngressNginx; r != nil {
		options.Classes = r.Classes
	}
	return options
}

// findIngresses notes those of the ways' Ingresses that a canary Ingress can join.
func (s *survey) findIngresses(ctx context.Context, ways []inbound.Way) {
	for _, way := range ways {
		if way.Route.GetKind() == ingressnginx.Kind.Kind {
			main, err := ingressnginx.IsMain(ctx, s.objects, way.Route, s.nginxOptions())
			if !s.failed("IngressClass", err) && main {
				s.mainIngresses = append(s.mainIngresses, way.Route)
			}
		}
	}
}

// shiftable reports whether one of the routers can shift a way's route.
func (s *survey) shiftable(way inbound.Way) bool {
	if way.Route.GetKind() == virtualServiceKind.Kind {
		return routing.Allows(way.Route, s.deployment.Namespace)
	}
	kinds := append([]string{tcpRouteKind.Kind, tlsRouteKind.Kind}, preferred...)
	return (slices.Contains(kinds, way.Route.GetKind()) || slices.Contains(s.mainIngresses, way.Route)) &&
		way.Route.GetNamespace() == s.deployment.Namespace
}

func (s *survey) prefers(way inbound.Way) bool {
	return s.shiftable(way) && slices.Contains(preferred, way.Route.GetKind())
}

// nameTogether makes a routing name the routes of all the ways, if one router can shift them.
func nameTogether(r *v1alpha1.Routing, namespace string, ways []inbound.Way) bool {
	names := func(kind schema.GroupVersionKind) (found []v1alpha1.Name) {
		for _, way := range ways {
			if way.Route.GetKind() == kind.Kind {
				found = append(found, v1alpha1.Name(routing.Reference(way.Route, namespace)))
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(found)))
	}
	rest := func(all []v1alpha1.Name) []v1alpha1.Name { return append([]v1alpha1.Name(nil), all[1:]...) }
	http, grpc, tcp, tls := names(httpRouteKind), names(grpcRouteKind), names(tcpRouteKind), names(tlsRouteKind)
	mesh, gateway := names(virtualServiceKind), slices.Concat(http, grpc, tcp, tls)
	switch mappings, ingresses := names(mappingKind), names(ingressnginx.Kind); {
	case min(len(mesh), 1)+min(len(gateway), 1)+min(len(mappings), 1)+min(len(ingresses), 1) > 1,
		len(mesh)+len(gateway) > maxRoutes:
		return false
	case len(mesh) > 0:
		r.Istio = &v1alpha1.IstioRouting{VirtualService: v1alpha1.Reference(mesh[0])}
		for _, name := range mesh[1:] {
			r.Istio.VirtualServices = append(r.Istio.VirtualServices, v1alpha1.Reference(name))
		}
	case len(http) > 0:
		r.GatewayAPI = &v1alpha1.GatewayAPIRouting{HTTPRoute: http[0], HTTPRoutes: rest(http), GRPCRoutes: grpc}
	case len(grpc) > 0:
		r.GatewayAPI = &v1alpha1.GatewayAPIRouting{GRPCRoute: grpc[0], GRPCRoutes: rest(grpc)}
	case len(tcp) > 0:
		r.GatewayAPI = &v1alpha1.GatewayAPIRouting{TCPRoute: tcp[0], TCPRoutes: rest(tcp), TLSRoutes: tls}
	case len(tls) > 0:
		r.GatewayAPI = &v1alpha1.GatewayAPIRouting{TLSRoute: tls[0], TLSRoutes: rest(tls)}
	case len(ingresses) > 0:
		r.IngressNginx = &v1alpha1.IngressNginxRouting{}
	default:
		r.Emissary = &v1alpha1.EmissaryRouting{}
	}
	return true
}
