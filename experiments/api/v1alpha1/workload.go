package v1alpha1

// What Gavel and its admission policies write on a team's Deployment.
const (
	// HoldLabel holds the name of the AutoPromotion that keeps new templates from rolling. Removing it overrules Gavel.
	HoldLabel = "gavel.dev/hold"
	// HeldByAnnotation has the same value. A write that drops both has replaced the object, and overrules nothing.
	HeldByAnnotation = "gavel.dev/held-by"
	// PausedAnnotation marks a pause as Gavel's. One without it is the owner's, and Gavel never ends it.
	PausedAnnotation = "gavel.dev/paused"
)

// What Gavel writes on the copy of a Deployment.
const (
	// CopyOfLabel holds, on each object that Gavel makes for a release, the name of the AutoPromotion.
	CopyOfLabel = "gavel.dev/copy-of"
	// ExperimentLabel holds, on the copy, the name of the Experiment that judges it.
	ExperimentLabel = "gavel.dev/experiment"
	// VersionLabel holds, on the copy and on its pods, the version of their template.
	VersionLabel = "gavel.dev/version"
)

// Workload is a Deployment whose every new pod template is judged before it rolls.
type Workload struct {
	// Deployment is in the AutoPromotion's namespace.
	Deployment Name `json:"deployment"`
	// ProgressDeadline is how long the copy may lack the ready pods that it needs. The default is 10m.
	ProgressDeadline Duration `json:"progressDeadline,omitempty"`
}

// Release marks an Experiment whose canary is a copy that Gavel sizes. An AutoPromotion with a workload sets it.
type Release struct {
	// ProgressDeadline is how long the copy may lack the ready pods that it needs. The default is 10m.
	ProgressDeadline Duration `json:"progressDeadline,omitempty"`
	// Changes say how the canary's pod template differs from the baseline's. They are only shown.
	// +kubebuilder:validation:MaxItems=24
	Changes []TemplateChange `json:"changes,omitempty"`
}

// TemplateChange is one difference between two pod templates.
type TemplateChange struct {
	// Field is such as spec.containers[web].env[LOG_LEVEL].value.
	Field string `json:"field"`
	// +kubebuilder:validation:Enum=Added;Removed;Changed
	Change string `json:"change"`
	// From and To are given only for an image and for resources. Any other value may be a secret.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// PodCounts are the pods behind an Experiment's versions.
type PodCounts struct {
	// Wanted is how many the canary needs for the step that it is at or waits for. In a release, the copy is scaled to it.
	Wanted int32 `json:"wanted"`
	// Ready is how many ready ones the canary has, and Baseline how many the baseline has.
	Ready    int32 `json:"ready"`
	Baseline int32 `json:"baseline"`
}

// TemplateState is where the pod template that a Deployment has now stands.
type TemplateState string

// The states of a template.
const (
	TemplateServing   TemplateState = "Serving"   // the Deployment's pods run it, and its release is cleared away
	TemplateWaiting   TemplateState = "Waiting"   // it is held, and its release has not begun
	TemplateJudging   TemplateState = "Judging"   // a copy runs it
	TemplateRolling   TemplateState = "Rolling"   // the Deployment is rolling to it, or the route is on its way back
	TemplateReverting TemplateState = "Reverting" // a person has rolled it back, and the previous pods are returning
	TemplateRejected  TemplateState = "Rejected"  // it was rolled back, and is held until the template changes
	TemplateFailed    TemplateState = "Failed"    // its Experiment could not start
)

// WorkloadStatus is what an AutoPromotion knows of its Deployment.
type WorkloadStatus struct {
	// Version names the pod template that the Deployment has now, and Images are its containers'.
	Version string   `json:"version,omitempty"`
	Images  []string `json:"images,omitempty"`
	// Changes say how it differs from the template that serves.
	Changes []TemplateChange `json:"changes,omitempty"`
	// State is where that template stands.
	State TemplateState `json:"state,omitempty"`
	// Judged says that an Experiment has promoted it. A first deployment, or one that a person let roll, is not.
	Judged bool `json:"judged,omitempty"`
	// Experiment is the latest one that ran it.
	Experiment string `json:"experiment,omitempty"`
	// Previous is the version that `gavel rollback` would put back.
	Previous string `json:"previous,omitempty"`
	// Service, Routing and Preset are those of the template, or else those that Gavel has found.
	Service Name `json:"service,omitempty"`
	// +optional
	Routing Routing `json:"routing,omitzero"`
	Preset  string  `json:"preset,omitempty"`
	// Findings are from the checks of the Deployment.
	Findings []Finding `json:"findings,omitempty"`
	// Checkpoint is the controller's own state. Other programs should not read it.
	Checkpoint string `json:"checkpoint,omitempty"`
}
