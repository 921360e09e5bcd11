package adopt

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/inbound"
	"github.com/gavel-judge/gavel/routing/ingressnginx"
)

// Which router takes which routes.

// maxRoutes is the most that routing.istio or routing.gatewayAPI shift together.
const maxRoutes = 17

// preferred are the kinds that Gavel picks before an Ingress, a TCPRoute or a TLSRoute.
var preferred = []string{
	routing.VirtualServiceKind.Kind, routing.HTTPRouteKind.Kind, routing.GRPCRouteKind.Kind, routing.MappingKind.Kind,
}

func (s Setup) nginxOptions() (options ingressnginx.Options) {
	if r := s.Spec.Routing.IngressNginx; r != nil {
		options.Classes = r.Classes
	}
	return options
}

// findIngresses notes those of the ways' Ingresses that a canary Ingress can join.
func (s *survey) findIngresses(ctx context.Context, ways []inbound.Way) {
	for _, way := range ways {
		if way.Route.GetKind() == routing.IngressKind.Kind {
			main, err := ingressnginx.IsMain(ctx, s.objects, way.Route, s.nginxOptions())
			if !s.failed("IngressClass", err) && main {
				s.mainIngresses = append(s.mainIngresses, way.Route)
			}
		}
	}
}

// delegation is a VirtualService's route that hands its requests to another VirtualService.
type delegation struct {
	rule string
	to   client.ObjectKey
}

func (s *survey) findDelegations(ctx context.Context) {
	roots, err := readRoutes(ctx, s.objects, s.deployment.Namespace, v1alpha1.Routing{Istio: s.Spec.Routing.Istio})
	if s.failed(routing.VirtualServiceKind.Kind, err) {
		return
	}
	type routes struct {
		HTTP []struct {
			Name     string `json:"name"`
			Delegate struct {
				Name      string `json:"name"`
				Namespace string `json:"namespace"`
			} `json:"delegate"`
		} `json:"http"`
	}
	for _, root := range roots {
		for _, http := range decode[routes](s, root, "spec").HTTP {
			to := client.ObjectKey{Namespace: cmp.Or(http.Delegate.Namespace, root.GetNamespace()), Name: http.Delegate.Name}
			s.delegations = append(s.delegations, delegation{http.Name, to})
		}
	}
}

// names reports whether the spec's routing names a way's route, or a VirtualService that delegates to it.
func (s *survey) names(way inbound.Way) bool {
	kind, at := way.Route.GroupVersionKind().GroupKind(), client.ObjectKeyFromObject(way.Route)
	return len(s.delegatingTo(way)) > 0 || slices.ContainsFunc(namedRoutes(s.Spec.Routing), func(route namedRoute) bool {
		return route.kind.GroupKind() == kind && routing.Locate(route.name, s.deployment.Namespace) == at
	})
}

func (s *survey) delegatingTo(way inbound.Way) []delegation {
	return keep(s.delegations, func(d delegation) bool {
		return way.Route.GetKind() == routing.VirtualServiceKind.Kind && d.to == client.ObjectKeyFromObject(way.Route)
	})
}

// picksRule is false for a way whose rule is not among those that the spec's routing names, if it names any.
func (s *survey) picksRule(way inbound.Way) bool {
	switch r := s.Spec.Routing; {
	case r.Istio != nil && len(r.Istio.Routes) > 0:
		named := func(d delegation) bool { return slices.Contains(r.Istio.Routes, d.rule) }
		return slices.Contains(r.Istio.Routes, way.Rule) || slices.ContainsFunc(s.delegatingTo(way), named)
	case r.GatewayAPI != nil && len(r.GatewayAPI.Rules) > 0:
		return slices.Contains(r.GatewayAPI.Rules, v1alpha1.Name(way.Rule))
	}
	return true
}

// shiftable reports whether one of the routers can shift a way's route. For a VirtualService of another namespace,
// both sides must agree, or a stranger could put a route of theirs into a team's releases.
func (s *survey) shiftable(way inbound.Way) bool {
	if way.Route.GetKind() == routing.VirtualServiceKind.Kind {
		own := way.Route.GetNamespace() == s.deployment.Namespace
		return own || routing.Allows(way.Route, s.deployment.Namespace) && s.names(way)
	}
	kinds := append([]string{routing.TCPRouteKind.Kind, routing.TLSRouteKind.Kind}, preferred...)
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
	http, grpc := names(routing.HTTPRouteKind), names(routing.GRPCRouteKind)
	tcp, tls := names(routing.TCPRouteKind), names(routing.TLSRouteKind)
	mesh, gateway := names(routing.VirtualServiceKind), slices.Concat(http, grpc, tcp, tls)
	switch mappings, ingresses := names(routing.MappingKind), names(routing.IngressKind); {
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
