package routing

import "k8s.io/apimachinery/pkg/runtime/schema"

// The kinds that several packages read, in the versions that Gavel asks for.
var (
	ServiceKind    = schema.FromAPIVersionAndKind("v1", "Service")
	PodKind        = schema.FromAPIVersionAndKind("v1", "Pod")
	DeploymentKind = schema.FromAPIVersionAndKind("apps/v1", "Deployment")
	AutoscalerKind = schema.FromAPIVersionAndKind("autoscaling/v2", "HorizontalPodAutoscaler")
	IngressKind    = schema.FromAPIVersionAndKind("networking.k8s.io/v1", "Ingress")

	VirtualServiceKind  = schema.FromAPIVersionAndKind("networking.istio.io/v1", "VirtualService")
	DestinationRuleKind = schema.FromAPIVersionAndKind("networking.istio.io/v1", "DestinationRule")

	GatewayKind   = schema.FromAPIVersionAndKind("gateway.networking.k8s.io/v1", "Gateway")
	HTTPRouteKind = schema.FromAPIVersionAndKind("gateway.networking.k8s.io/v1", "HTTPRoute")
	GRPCRouteKind = schema.FromAPIVersionAndKind("gateway.networking.k8s.io/v1", "GRPCRoute")
	TCPRouteKind  = schema.FromAPIVersionAndKind("gateway.networking.k8s.io/v1", "TCPRoute")
	TLSRouteKind  = schema.FromAPIVersionAndKind("gateway.networking.k8s.io/v1", "TLSRoute")
	PoolKind      = schema.FromAPIVersionAndKind("inference.networking.k8s.io/v1", "InferencePool")

	MappingKind  = schema.FromAPIVersionAndKind("getambassador.io/v3alpha1", "Mapping")
	RevisionKind = schema.FromAPIVersionAndKind("serving.knative.dev/v1", "Revision")
)
