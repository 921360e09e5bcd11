package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Experiment is one rollout of one canary version.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=gexp,categories=gavel
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Weight,type=number,JSONPath=`.status.weight`
// +kubebuilder:printcolumn:name=Verdict,type=string,JSONPath=`.status.verdict`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`,priority=1
type Experiment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ExperimentSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ExperimentStatus `json:"status,omitzero"`
}

// ExperimentList is a list of Experiments.
// +kubebuilder:object:root=true
type ExperimentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Experiment `json:"items"`
}

// ExperimentSpec says which two versions are compared, and how.
// +kubebuilder:validation:XValidation:rule="has(self.service) || has(self.release)",message="service is required",fieldPath=".service",reason="FieldValueRequired"
// +kubebuilder:validation:XValidation:rule="has(self.routing)",message="routing is required",fieldPath=".routing",reason="FieldValueRequired"
// +kubebuilder:validation:XValidation:rule="!has(self.routing) || [has(self.routing.istio), has(self.routing.gatewayAPI), has(self.routing.knative), has(self.routing.kserve), has(self.routing.seldon), has(self.routing.emissary), has(self.routing.ingressNginx), has(self.routing.replicas)].exists(set, set)",message="must name a router",fieldPath=".routing"
// +kubebuilder:validation:XValidation:rule="has(self.baseline) && has(self.canary) || !has(self.routing) || has(self.routing.knative) || has(self.routing.kserve)",message="baseline and canary are required, except with Knative and KServe"
// +kubebuilder:validation:XValidation:rule="!has(self.baseline) || !has(self.canary) || self.baseline.version != self.canary.version",message="baseline.version and canary.version must differ"
type ExperimentSpec struct {
	// Baseline is the version that serves now.
	// +optional
	Baseline Version `json:"baseline,omitzero"`
	// Canary is the version to judge.
	// +optional
	Canary Version `json:"canary,omitzero"`
	// Release is set by an AutoPromotion with a workload.
	Release *Release `json:"release,omitempty"`

	RolloutSpec `json:",inline"`
}

// RolloutSpec is an Experiment's spec without the versions.
type RolloutSpec struct {
	// Service is the Service that callers address.
	Service Name `json:"service,omitempty"`
	// Routing names the route that holds the split.
	// +optional
	Routing Routing `json:"routing,omitzero"`
	// Telemetry adjusts the request metrics that come with the router.
	// +optional
	Telemetry Telemetry `json:"telemetry,omitzero"`
	// Steps is the plan. Weights rise and end at 100. The default is 10, 30, 70, 100.
	// +kubebuilder:validation:MinItems=2
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="self.filter(s, has(s.weight)).map(s, s.weight).isSorted()",message="the weights must rise"
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || has(self[size(self) - 1].weight) && self[size(self) - 1].weight == 100.0",message="the last step must have weight 100"
	Steps []Step `json:"steps,omitempty"`
	// Analysis sets the timing and the error rates.
	// +optional
	Analysis Analysis `json:"analysis,omitzero"`
	// Metrics are compared beside the defaults: the error rate, p50, p99 and the share of 4xx answers.
	// One with a default's name, or that measures the same thing, replaces that default.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=24
	// +listType=map
	// +listMapKey=name
	Metrics []Metric `json:"metrics,omitempty"`
	// DefaultMetrics: false leaves out the default metrics, so that only the listed ones are compared.
	DefaultMetrics *bool `json:"defaultMetrics,omitempty"`
	// Segments has every ErrorRate, Latency, Ratio and Mean judged in each segment, as well as in total.
	Segments *Segments `json:"segments,omitempty"`
	// Gates must pass before the canary gets any traffic.
	Gates Gates `json:"gates,omitempty"`
	// Promotion holds the step to 100% for a window or for gates.
	// +optional
	Promotion Promotion `json:"promotion,omitzero"`
	// Freezes are times in which the canary's traffic does not rise.
	// +kubebuilder:validation:MaxItems=32
	Freezes []Freeze `json:"freezes,omitempty"`
	// Notifications are told of every transition.
	// +kubebuilder:validation:MaxItems=8
	Notifications []Notification `json:"notifications,omitempty"`
}

// Version is one side of the comparison.
type Version struct {
	// Version is the value of destination_version, or of the telemetry's version label.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self != 'unknown'",message="must not be 'unknown', which Istio reports when it cannot tell the version"
	Version string `json:"version"`
	// Deployment names the version's Deployment. Metrics are then found by its pods, which need no version label.
	Deployment Name `json:"deployment,omitempty"`
	// Destination picks the version's destinations in the route, where its name cannot.
	// +optional
	Destination Destination `json:"destination,omitzero"`
}

// Destination picks a route's destinations by every field that is set.
type Destination struct {
	// +kubebuilder:validation:MaxLength=253
	Host string `json:"host,omitempty"`
	// +kubebuilder:validation:MaxLength=63
	Subset string `json:"subset,omitempty"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
	// Headers are request headers that the destination sets.
	// +kubebuilder:validation:MaxProperties=16
	Headers map[string]string `json:"headers,omitempty"`
}
