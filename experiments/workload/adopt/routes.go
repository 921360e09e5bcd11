package adopt

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/emissary"
	"github.com/gavel-judge/gavel/routing/inbound"
	"github.com/gavel-judge/gavel/routing/ingressnginx"
)

// byPods is the cure that suits any route.
const byPods = "set template.spec.routing to {replicas: {}} to divide all requests by the count of pods"

// findWay fills in the service, the routing and the preset. It reports whether it could.
func (s *survey) findWay(ctx context.Context) bool {
	serving := s.servingTemplates(ctx)
	outdated := s.findServices(ctx, serving)
	var ways []inbound.Way
	if len(s.services) > 0 {
		var err error
		ways, s.hidden, err = inbound.Ways(ctx, s.objects, s.deployment.Namespace)
		if s.failed("route", err) {
			return false
		}
		for _, kind := range s.hidden {
			s.unchecked(kind)
		}
		s.rules = s.list(ctx, routing.DestinationRuleKind)
	}
	if !s.checkSelectorsLast(ways, outdated, serving) {
		return false
	}
	ways = keep(ways, func(way inbound.Way) bool { return picks(s.selectorOf(way), s.podLabels()) })
	s.findIngresses(ctx, ways)
	s.findDelegations(ctx)
	if !s.chooseService(s.likeliest(ways)) || !s.chooseRouting(ways) {
		return false
	}
	s.ways = ways
	shifted := keep(ways, func(way inbound.Way) bool { return s.shifts(way) && way.Service == string(s.Spec.Service) })
	for _, way := range shifted {
		s.subsets = append(s.subsets, way.Subset)
	}
	s.subsets = slices.Compact(slices.Sorted(slices.Values(s.subsets)))
	var err error
	switch r, service := s.Spec.Routing, string(s.Spec.Service); {
	case r.Emissary != nil:
		s.mappings, err = emissary.Originals(ctx, s.objects, s.deployment.Namespace, service)
		s.failed(routing.MappingKind.Kind, err)
	case r.IngressNginx != nil:
		s.ingresses, err = ingressnginx.Originals(ctx, s.objects, s.deployment.Namespace, service, s.nginxOptions())
		s.failed(routing.IngressKind.Kind, err)
	case s.routed():
		s.checkShiftable(ctx, shifted)
	}
	if s.Spec.Telemetry.Preset == "" {
		s.Spec.Telemetry.Preset = s.preset(ctx, shifted)
	}
	if s.routed() {
		s.checkShared(ctx, shifted)
		s.checkBypassed(shifted)
	}
	return true
}

// shifts reports whether the spec's routing moves a way's requests.
func (s *survey) shifts(way inbound.Way) bool {
	r, kind, name := s.Spec.Routing, way.Route.GroupVersionKind().GroupKind(), v1alpha1.Name(way.Route.GetName())
	return s.shiftable(way) && (r.Emissary != nil && kind == routing.MappingKind.GroupKind() &&
		cmp.Or(r.Emissary.Mapping, name) == name ||
		r.IngressNginx != nil && kind == routing.IngressKind.GroupKind() ||
		s.names(way) && s.picksRule(way))
}

// likeliest narrows ways to those of the routes that the template names, or else to those that Gavel can shift.
func (s *survey) likeliest(ways []inbound.Way) []inbound.Way {
	for _, wanted := range []func(inbound.Way) bool{s.shifts, s.prefers, s.shiftable} {
		if left := keep(ways, wanted); len(left) > 0 {
			return left
		}
	}
	return ways
}

func (s *survey) describe(ways []inbound.Way) string {
	var names []string
	for _, way := range ways {
		name := s.placed(way.Route)
		if s.names(way) && !s.picksRule(way) {
			name = "another rule of " + name
		}
		names = append(names, name)
	}
	return series(names)
}

func (s *survey) chooseRouting(ways []inbound.Way) bool {
	r := &s.Spec.Routing
	switch {
	case r.Knative != nil || r.KServe != nil || r.Seldon != nil:
		s.refuse(codeRouteUnsupported, "Knative, KServe and Seldon make their own Deployments, which Gavel cannot copy; "+
			"leave out workload, or choose another router")
		return false
	case r.Replicas != nil:
		return true
	case r.Istio != nil || r.GatewayAPI != nil || r.Emissary != nil || r.IngressNginx != nil:
		if s.Spec.Service == "" {
			s.refuse(codeServiceMissing, "no Service selects the pods of Deployment %s, so no route can lead to them; "+
				"create one, or leave out template.spec.routing", s.deployment.Name)
		}
		return s.Spec.Service != ""
	case len(ways) == 0 && len(s.hidden) > 0:
		s.refuse(codeRouteHidden, "Gavel sees no route to Service %s, and may not read objects of kind %s; "+
			"let it read them, or %s", s.Spec.Service, series(s.hidden), byPods)
		return false
	case len(ways) == 0:
		r.Replicas = &v1alpha1.ReplicasRouting{}
		return true
	}
	own := keep(ways, func(way inbound.Way) bool { return s.shiftable(way) && way.Service == string(s.Spec.Service) })
	offered := slices.IndexFunc(ways, func(way inbound.Way) bool {
		return way.Route.GetKind() == routing.VirtualServiceKind.Kind && routing.Allows(way.Route, s.deployment.Namespace)
	})
	switch {
	case len(own) > 0:
	case offered >= 0 && !s.shiftable(ways[offered]):
		s.refuse(codeRouteUnsupported, "requests reach Deployment %s through %s, which Gavel shifts only if you name it; "+
			"set template.spec.routing to {istio: {virtualService: %s}}, or %s", s.deployment.Name, s.placed(ways[offered].Route),
			routing.Reference(ways[offered].Route, s.deployment.Namespace), byPods)
		return false
	default:
		s.refuse(codeRouteUnsupported, "requests reach Deployment %s through %s, and Gavel can shift only a "+
			"VirtualService, Gateway API route, Mapping or ingress-nginx Ingress of its namespace that leads to "+
			"Service %s; create one, or %s",
			s.deployment.Name, s.describe(ways), s.Spec.Service, byPods)
		return false
	}
	if own = s.likeliest(own); !nameTogether(r, s.deployment.Namespace, own) {
		s.refuse(codeAmbiguousRoute, "%s lead to Service %s, and cannot all shift together; %s, or name there those to "+
			"shift, and the others' requests will meet a new version only once it is promoted, unjudged",
			s.describe(own), s.Spec.Service, byPods)
		return false
	}
	return true
}

// checkShiftable refuses at adoption the routes that the router would refuse in every release.
func (s *survey) checkShiftable(ctx context.Context, shifted []inbound.Way) {
	for _, way := range shifted {
		if owner := metav1.GetControllerOf(way.Route); owner != nil {
			s.refuse(codeRouteOwned, "%s is owned by %s %s, whose controller would undo every shift; "+
				"shift a route that no controller owns", nameOf(way.Route), owner.Kind, owner.Name)
		}
	}
	if slices.ContainsFunc(shifted, func(way inbound.Way) bool { return way.Borrowed }) {
		return // the copy of another version may have all of the traffic
	}
	router, err := routerOf(s.deployment.Namespace, s.Experiment("serving", "next"))
	if err == nil {
		_, err = router.Read(ctx, s.objects)
	}
	if !apierrors.IsForbidden(err) { // that has been reported
		s.failed("route", err)
	}
}

// checkBypassed reports the routes whose requests stay on the baseline throughout. Where the metrics count those as
// the baseline's, the versions would be compared on different requests, and the verdict could be wrong either way.
func (s *survey) checkBypassed(shifted []inbound.Way) {
	const fate = "requests through %s reach a new version only once it is promoted, unjudged"
	bypassing := keep(s.ways, func(way inbound.Way) bool { return !slices.Contains(shifted, way) })
	switch counted := keep(bypassing, s.counts); {
	case len(bypassing) == 0 || len(shifted) == 0:
	case len(counted) > 0 && len(s.Spec.Telemetry.Matchers) == 0:
		s.refuse(codeRouteNotShifted, fate+", and the metrics would count them for the baseline alone; shift them too, "+
			"leave them out with template.spec.telemetry.matchers, or %s", s.describe(counted), byPods)
	default:
		s.warn(codeRouteNotShifted, fate+"; send them through a route that shifts, to Service %s",
			s.describe(bypassing), s.Spec.Service)
	}
}
