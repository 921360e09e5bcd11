package v1alpha1

// Telemetry picks and adjusts the standard request metrics.
type Telemetry struct {
	// Preset names the family of request metrics. The default comes with the router.
	// +kubebuilder:validation:Enum=istio;istio-tcp;traefik;knative;knative-opencensus;seldon;emissary;ingress-nginx;opentelemetry
	Preset string `json:"preset,omitempty"`
	// Reporter limits Istio's series to one reporter. By default Gavel combines them, counting each request once.
	// +kubebuilder:validation:Enum=source;destination;waypoint
	Reporter string `json:"reporter,omitempty"`
	// VersionLabel is the series label that tells the versions apart.
	// Where they name their Deployments, as in a release, it holds the Deployment's name.
	// +kubebuilder:validation:Pattern=`^[a-zA-Z_][-a-zA-Z0-9_./]*$`
	// +kubebuilder:validation:MaxLength=128
	VersionLabel string `json:"versionLabel,omitempty"`
	// InstanceLabel is the series label that tells pods apart.
	// +kubebuilder:validation:Pattern=`^[a-zA-Z_][-a-zA-Z0-9_./]*$`
	// +kubebuilder:validation:MaxLength=128
	InstanceLabel string `json:"instanceLabel,omitempty"`
	// Matchers narrow the preset's series, in the metrics store's language: cluster="eu", or cluster:eu.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=512
	Matchers []string `json:"matchers,omitempty"`
}

// Metric is one comparison of the canary with the baseline.
// +kubebuilder:validation:XValidation:rule="has(self.quantile) == (self.type == 'Latency')",message="quantile is required for Latency, and for no other type"
// +kubebuilder:validation:XValidation:rule="has(self.events) == has(self.total)",message="events and total go together"
// +kubebuilder:validation:XValidation:rule="self.type != 'Ratio' || has(self.events)",message="a Ratio needs events and total"
// +kubebuilder:validation:XValidation:rule="!(self.type in ['Ratio', 'Mean']) || has(self.better)",message="a Ratio or a Mean needs better: Higher or Lower"
type Metric struct {
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9][-a-zA-Z0-9_.]*$`
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// +kubebuilder:validation:Enum=ErrorRate;Latency;Ratio;Mean;Drift;Gauge
	Type string `json:"type"`
	// Tolerance is how much worse than the baseline the canary may be.
	Tolerance Tolerance `json:"tolerance"`
	// Limit is the worst value that the canary itself may have, whatever the baseline does.
	Limit Amount `json:"limit,omitempty"`
	// Advisory metrics are reported and never decide.
	Advisory bool `json:"advisory,omitempty"`
	// Segments replaces the spec's segments for this metric.
	Segments *Segments `json:"segments,omitempty"`
	// Lag is the longest that the data comes after the request that earned it, as a label after its prediction.
	// Each step waits that long for it, and the wait does not count toward its longest duration.
	Lag Duration `json:"lag,omitempty"`
	// Better says which way a Ratio, a Mean or a Gauge improves. For a Gauge the default is Lower.
	// +kubebuilder:validation:Enum=Higher;Lower
	Better string `json:"better,omitempty"`
	// Quantile is the one that Latency compares, such as 0.99.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1
	// +kubebuilder:validation:ExclusiveMinimum=true
	// +kubebuilder:validation:ExclusiveMaximum=true
	Quantile float64 `json:"quantile,omitempty"`

	// Codes are the HTTP statuses that the preset's ErrorRate counts, such as "5xx" or "429".
	// The default is "5xx" and "0".
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:Pattern=`^(0|[1-5]([0-9]{2}|xx))$`
	Codes []string `json:"codes,omitempty"`
	// GRPCCodes are the gRPC statuses that the preset's ErrorRate counts.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:Minimum=1
	// +kubebuilder:validation:items:Maximum=16
	GRPCCodes []int32 `json:"grpcCodes,omitempty"`
	// Events counts the failures of an ErrorRate, or the numerator of a Ratio.
	Events Selector `json:"events,omitempty"`
	// Total counts what the events are out of.
	Total Selector `json:"total,omitempty"`
	// Histogram is a histogram or a distribution, for Latency, Mean or Drift.
	Histogram Selector `json:"histogram,omitempty"`
	// Unit is that of a Latency histogram. The default comes from the end of its name.
	// +kubebuilder:validation:Enum=s;ms;us;ns
	Unit string `json:"unit,omitempty"`
	// Sum is the counter that a Mean divides by Count.
	Sum Selector `json:"sum,omitempty"`
	// Count is the number of values in Sum.
	Count Selector `json:"count,omitempty"`
	// Counter counts predictions by ClassLabel, for Drift.
	Counter Selector `json:"counter,omitempty"`
	// ClassLabel is the label of Counter that holds the class.
	// +kubebuilder:validation:Pattern=`^[a-zA-Z_][-a-zA-Z0-9_./]*$`
	// +kubebuilder:validation:MaxLength=128
	ClassLabel string `json:"classLabel,omitempty"`
	// Query gives one series per instance, for a Gauge. It is in the metrics store's language.
	Query Selector `json:"query,omitempty"`
}

// Tolerance is how much worse the canary may be. With both fields, the larger margin applies.
// +kubebuilder:validation:MinProperties=1
type Tolerance struct {
	// Relative is a percentage of the baseline's value.
	Relative Percent `json:"relative,omitempty"`
	// Absolute is in the metric's own unit: 0.25% (points) for a rate, 20ms for a latency.
	Absolute Amount `json:"absolute,omitempty"`
}
