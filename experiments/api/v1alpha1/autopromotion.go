package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// AutoPromotionLabel holds, on an Experiment, the name of the AutoPromotion that made it.
	AutoPromotionLabel = "gavel.dev/autopromotion"
	// RunNowAnnotation asks an AutoPromotion for a run outside its schedule. Gavel removes it.
	RunNowAnnotation = "gavel.dev/run-now"
	// RetryVersionAnnotation names a version that an AutoPromotion may try again. Gavel removes it.
	RetryVersionAnnotation = "gavel.dev/retry-version"
)

// LongestAutoPromotionName leaves room in a label's value for the number of a run.
const LongestAutoPromotionName = 52

// AutoPromotion makes an Experiment for each new version of a service, as a CronJob makes Jobs.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=gauto,categories=gavel
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 52",message="the name may have at most 52 characters"
// +kubebuilder:printcolumn:name=Schedule,type=string,JSONPath=`.spec.schedule`
// +kubebuilder:printcolumn:name=Serving,type=string,JSONPath=`.status.serving`
// +kubebuilder:printcolumn:name=Canary,type=string,JSONPath=`.status.active.canary`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`,priority=1
type AutoPromotion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AutoPromotionSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status AutoPromotionStatus `json:"status,omitzero"`
}

// AutoPromotionList is a list of AutoPromotions.
// +kubebuilder:object:root=true
type AutoPromotionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AutoPromotion `json:"items"`
}

// AutoPromotionSpec says when to look for a new version, where, and how to roll it out.
// +kubebuilder:validation:XValidation:rule="has(self.schedule) || !has(self.timeZone) && !has(self.startingDeadline)",message="timeZone and startingDeadline need a schedule"
// +kubebuilder:validation:XValidation:rule="!has(self.scaleDown) || has(self.candidates) && has(self.candidates.deployments)",message="scaleDown needs candidates.deployments"
// +kubebuilder:validation:XValidation:rule="!has(self.workload) || !has(self.candidates)",message="set workload or candidates, not both"
// +kubebuilder:validation:XValidation:rule="has(self.workload) || has(self.template) && has(self.template.spec) && has(self.template.spec.service) && has(self.template.spec.routing)",message="template.spec.service and template.spec.routing are required, except with workload"
// +kubebuilder:validation:XValidation:rule="has(self.workload) == has(oldSelf.workload) && (!has(self.workload) || self.workload.deployment == oldSelf.workload.deployment)",message="workload.deployment cannot change; delete this AutoPromotion, and create another"
type AutoPromotionSpec struct {
	// Workload names a Deployment. Each new pod template of it is a version.
	Workload *Workload `json:"workload,omitempty"`
	// Schedule is a five-field cron expression. Without one, a run starts as soon as a new version is ready.
	// +kubebuilder:validation:MaxLength=128
	Schedule string `json:"schedule,omitempty"`
	// TimeZone is an IANA name such as Europe/Berlin. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
	// StartingDeadline is how late a scheduled run may start. By default a missed run starts as soon as it can.
	StartingDeadline Duration `json:"startingDeadline,omitempty"`
	// Suspend starts no more runs. One that has started goes on.
	Suspend bool `json:"suspend,omitempty"`
	// Candidates says where the versions are. Leave it out with workload, and for Knative and KServe, whose revisions are the versions.
	// +optional
	Candidates Candidates `json:"candidates,omitzero"`
	// OnNewerCandidate: Replace aborts the running Experiment in favour of a newer version.
	// The default is Replace with workload, and otherwise Wait.
	// +kubebuilder:validation:Enum=Wait;Replace
	OnNewerCandidate string `json:"onNewerCandidate,omitempty"`
	// ScaleDown, if set, scales the losing version's Deployments to zero after its traffic has stopped.
	ScaleDown *ScaleDown `json:"scaleDown,omitempty"`
	// HistoryLimit is how many ended Experiments are kept. The default is 7.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	HistoryLimit *int32 `json:"historyLimit,omitempty"`
	// Template is what each Experiment is made from.
	// +optional
	Template ExperimentTemplate `json:"template,omitzero"`
}

// Candidates are the workloads among which an AutoPromotion finds its versions.
type Candidates struct {
	// Deployments selects one Deployment for each version. The version is its pods' version label.
	Deployments *metav1.LabelSelector `json:"deployments,omitempty"`
}

// ScaleDown says when a version that has lost is scaled to zero.
type ScaleDown struct {
	// After is how long it keeps its pods without traffic. The default is 10m.
	After Duration `json:"after,omitempty"`
}

// ExperimentTemplate is an Experiment without its name and versions.
type ExperimentTemplate struct {
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	// +optional
	Spec RolloutSpec `json:"spec,omitzero"`
}

// TemplateMetadata is put on each Experiment.
type TemplateMetadata struct {
	// Labels are added to the AutoPromotion's own.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// AutoPromotionStatus is what an AutoPromotion has done, and must remember.
type AutoPromotionStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Reason is one word for the state, and Message one sentence.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Serving is the version that had the traffic when Gavel last looked.
	Serving string `json:"serving,omitempty"`
	// Workload is set with spec.workload.
	Workload *WorkloadStatus `json:"workload,omitempty"`
	// About says whose service this is, as of the latest event in the timeline.
	About *About `json:"about,omitempty"`
	// Alerts are what needs a person now.
	Alerts []Alert `json:"alerts,omitempty"`
	// Commands hold the answer to the latest command of each kind.
	Commands []CommandResult `json:"commands,omitempty"`
	// Active is the run in progress.
	Active *ActiveRun `json:"active,omitempty"`
	// Reverting is set while `gavel rollback` puts a version back. A workload has its own state for that.
	Reverting *Reversal `json:"reverting,omitempty"`
	// Runs counts the Experiments made so far.
	Runs int64 `json:"runs,omitempty"`
	// LastScheduleTime is the latest scheduled time that has come, and NextScheduleTime the one after it.
	LastScheduleTime *metav1.Time `json:"lastScheduleTime,omitempty"`
	NextScheduleTime *metav1.Time `json:"nextScheduleTime,omitempty"`
	// DueSince is set while a run is owed that could not start yet.
	DueSince *metav1.Time `json:"dueSince,omitempty"`
	// Tried holds the latest versions that have had their run, oldest first.
	Tried []TriedVersion `json:"tried,omitempty"`
	// Retiring holds the versions that have lost and are not yet cleared away.
	Retiring []Retirement `json:"retiring,omitempty"`
	// Timeline holds the latest missed runs and stalls, and Deliveries how far each destination has been told of them.
	Timeline   []Event    `json:"timeline,omitempty"`
	Deliveries []Delivery `json:"deliveries,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ActiveRun is an AutoPromotion's Experiment in progress.
type ActiveRun struct {
	Experiment string `json:"experiment"`
	Baseline   string `json:"baseline"`
	Canary     string `json:"canary"`
	// Created is false between the decision to make the Experiment and its creation.
	Created bool `json:"created,omitempty"`
	// MissingSince is set while an AutoPromotion that was restored from a backup waits for its Experiment.
	MissingSince *metav1.Time `json:"missingSince,omitempty"`
}

// TriedVersion is a version that is not tried again unless someone asks.
type TriedVersion struct {
	Version string `json:"version"`
	// Outcome is its Experiment's last phase, GateFailed if a gate kept it from starting, Deleted if it was deleted first,
	// Superseded if another version was promoted over it, or Retry if it may be tried again.
	Outcome    string `json:"outcome"`
	Experiment string `json:"experiment,omitempty"`
	// Replicas holds the sizes that a superseded version's Deployments had when Gavel scaled them to zero.
	Replicas map[string]int32 `json:"replicas,omitempty"`
}

// Reversal is the progress of putting the previous version back.
type Reversal struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Experiment is the one that promoted From, and now moves the traffic back.
	Experiment string      `json:"experiment"`
	Since      metav1.Time `json:"since"`
	// CommandID and Note are passed on to that Experiment.
	CommandID string `json:"commandID"`
	Note      string `json:"note,omitempty"`
	// RoutedAt is when Gavel last added something of To to the routing objects.
	RoutedAt *metav1.MicroTime `json:"routedAt,omitempty"`
}

// Retirement is the progress of clearing one version away.
type Retirement struct {
	Version string `json:"version"`
	// IdleSince is when Gavel saw that the route sends it nothing.
	IdleSince *metav1.MicroTime `json:"idleSince,omitempty"`
	// ChangedAt is when Gavel last removed something of it from the routing objects.
	ChangedAt *metav1.MicroTime `json:"changedAt,omitempty"`
	// Unrouted says that nothing that Gavel added for it is left.
	Unrouted bool `json:"unrouted,omitempty"`
}

// Service is the one in the template, or else the one that Gavel has found for the workload.
func (a *AutoPromotion) Service() Name {
	if w := a.Status.Workload; w != nil && w.Service != "" {
		return w.Service
	}
	return a.Spec.Template.Spec.Service
}
