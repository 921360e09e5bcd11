package v1alpha1

// Routing names one router. The template of an AutoPromotion with a workload may leave that to Gavel.
// +kubebuilder:validation:AtMostOneOf=istio;gatewayAPI;knative;kserve;seldon;emissary;ingressNginx;replicas
type Routing struct {
	Istio        *IstioRouting        `json:"istio,omitempty"`
	GatewayAPI   *GatewayAPIRouting   `json:"gatewayAPI,omitempty"`
	Knative      *KnativeRouting      `json:"knative,omitempty"`
	KServe       *KServeRouting       `json:"kserve,omitempty"`
	Seldon       *SeldonRouting       `json:"seldon,omitempty"`
	Emissary     *EmissaryRouting     `json:"emissary,omitempty"`
	IngressNginx *IngressNginxRouting `json:"ingressNginx,omitempty"`
	Replicas     *ReplicasRouting     `json:"replicas,omitempty"`
	// PodLabel is the pod label that holds a version's name. The default is "version".
	// +kubebuilder:validation:MaxLength=317
	PodLabel string `json:"podLabel,omitempty"`
	// Settle is how long proxies may take to learn of a change. The default is 5s.
	Settle Duration `json:"settle,omitempty"`
}

// IstioRouting shifts the weights of VirtualServices.
// +kubebuilder:validation:AtLeastOneOf=virtualService;virtualServices
type IstioRouting struct {
	// VirtualService holds the split, itself or through its delegates. One in another namespace is NAMESPACE/NAME.
	VirtualService Reference `json:"virtualService,omitempty"`
	// VirtualServices are further ones, which shift together.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	VirtualServices []Reference `json:"virtualServices,omitempty"`
	// Routes names the HTTP routes to shift. The default is every route that holds the versions.
	// +kubebuilder:validation:MaxItems=64
	Routes []string `json:"routes,omitempty"`
}

// GatewayAPIRouting shifts the weights of Gateway API routes. All that it names shift together.
// +kubebuilder:validation:AtLeastOneOf=httpRoute;grpcRoute;tcpRoute;tlsRoute;httpRoutes;grpcRoutes;tcpRoutes;tlsRoutes
type GatewayAPIRouting struct {
	HTTPRoute Name `json:"httpRoute,omitempty"`
	GRPCRoute Name `json:"grpcRoute,omitempty"`
	TCPRoute  Name `json:"tcpRoute,omitempty"`
	TLSRoute  Name `json:"tlsRoute,omitempty"`
	// +kubebuilder:validation:MaxItems=16
	HTTPRoutes []Name `json:"httpRoutes,omitempty"`
	// +kubebuilder:validation:MaxItems=16
	GRPCRoutes []Name `json:"grpcRoutes,omitempty"`
	// +kubebuilder:validation:MaxItems=16
	TCPRoutes []Name `json:"tcpRoutes,omitempty"`
	// +kubebuilder:validation:MaxItems=16
	TLSRoutes []Name `json:"tlsRoutes,omitempty"`
	// Rules names the rules to shift. The default is every rule that holds the versions.
	// +kubebuilder:validation:MaxItems=64
	Rules []Name `json:"rules,omitempty"`
}

// KnativeRouting shifts the traffic of a Knative Service.
type KnativeRouting struct {
	// Service is the Knative Service. The default is spec.service.
	Service Name `json:"service,omitempty"`
}

// KServeRouting shifts the canary traffic of an InferenceService.
type KServeRouting struct {
	// InferenceService defaults to spec.service.
	InferenceService Name `json:"inferenceService,omitempty"`
	// Mode is the service's deployment mode. The default is Knative. In Standard mode Gavel shifts spec.canary.
	// +kubebuilder:validation:Enum=Knative;Standard
	Mode string `json:"mode,omitempty"`
}

// SeldonRouting shifts the traffic between the predictors of a SeldonDeployment.
type SeldonRouting struct {
	// SeldonDeployment defaults to spec.service.
	SeldonDeployment Name `json:"seldonDeployment,omitempty"`
}

// EmissaryRouting shifts the weight between two Emissary Mappings.
type EmissaryRouting struct {
	// Mapping is the baseline's Mapping. The default is the one whose Service selects the baseline.
	Mapping Name `json:"mapping,omitempty"`
	// CanaryMapping defaults to the Mapping of the same group whose Service selects the canary.
	CanaryMapping Name `json:"canaryMapping,omitempty"`
}

// IngressNginxRouting shifts the weight of the canary Ingresses that lead to the canary's Service.
type IngressNginxRouting struct {
	// Classes are Ingress classes whose controller follows ingress-nginx's annotations, where Gavel cannot tell.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	Classes []string `json:"classes,omitempty"`
}

// ReplicasRouting puts a release's copy behind the team's own Service, so that its share follows the count of pods.
type ReplicasRouting struct{}
