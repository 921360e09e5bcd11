package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Phase is where a rollout stands.
// +kubebuilder:validation:Enum=Pending;Progressing;Paused;Promoted;RolledBack;Failed
type Phase string

// The phases.
const (
	Pending     Phase = "Pending"     // the canary has had no traffic yet
	Progressing Phase = "Progressing" // Gavel goes on by itself
	Paused      Phase = "Paused"      // Gavel judges, and waits for a person
	Promoted    Phase = "Promoted"
	RolledBack  Phase = "RolledBack"
	Failed      Phase = "Failed" // could not start
)

// Ended reports whether the rollout has its outcome.
func (p Phase) Ended() bool { return p == Promoted || p == RolledBack || p == Failed }

// RecordAnnotation is where the controller keeps the outcome and a pause, for a restore that leaves out the status.
const RecordAnnotation = "gavel.dev/record"

// ExperimentStatus is what Gavel has seen and done.
type ExperimentStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Phase              Phase `json:"phase,omitempty"`
	// Reason is one word for why the rollout is in its phase.
	Reason string `json:"reason,omitempty"`
	// Message says in one sentence what Gavel did or waits for.
	Message string `json:"message,omitempty"`
	// Step counts from 1, and is 0 before the first.
	Step int32 `json:"step,omitempty"`
	// Weight is the percentage of requests that Gavel wants the canary to get.
	// +optional
	Weight float64 `json:"weight"`
	// ObservedWeight is the percentage that telemetry shows it getting.
	ObservedWeight *float64 `json:"observedWeight,omitempty"`
	// Pods is set where Gavel can count them.
	Pods *PodCounts `json:"pods,omitempty"`
	// Alarm says that the traffic is not where Gavel put it. Message says more.
	Alarm bool `json:"alarm,omitempty"`
	// Frozen says that a RolloutPolicy keeps the traffic from rising.
	Frozen bool `json:"frozen,omitempty"`
	// Deadline is what Gavel will do at a time, if nothing changes until then.
	Deadline *Deadline `json:"deadline,omitempty"`
	// Heartbeat says how old this status is, and whether a controller still runs the rollout.
	Heartbeat *Heartbeat `json:"heartbeat,omitempty"`
	// Verdict is the judge's latest: Undecided, Pass, Suspect or Fail.
	Verdict string `json:"verdict,omitempty"`
	// About says what the canary runs and whose it is, as of the start of the run.
	About *About `json:"about,omitempty"`
	// Alerts are what needs a person now.
	Alerts []Alert `json:"alerts,omitempty"`
	// Metrics is the evidence for the verdict.
	Metrics []MetricStatus `json:"metrics,omitempty"`
	// Findings are from the checks before the start.
	Findings []Finding `json:"findings,omitempty"`
	// Timeline holds the latest events, oldest first.
	Timeline []Event `json:"timeline,omitempty"`
	// Run is what was fixed when the rollout started.
	Run *Run `json:"run,omitempty"`
	// Policy is set if RolloutPolicies cover the rollout.
	Policy *AppliedPolicy `json:"policy,omitempty"`
	// Commands hold the answer to the latest command of each kind.
	Commands []CommandResult `json:"commands,omitempty"`
	// Deliveries say how far each destination has been notified.
	Deliveries []Delivery `json:"deliveries,omitempty"`
	// Shard is that of the controller which runs the Experiment. It follows the shard label once that controller has taken over.
	Shard string `json:"shard,omitempty"`
	// Checkpoint lets a restarted controller reach the same decisions.
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// The types of an Experiment's and an AutoPromotion's conditions, which kstatus reads.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
)

// SetConditions makes the given one of those types true. Ready is otherwise false, for the same reason,
// and the other two are left out, as kstatus advises.
func SetConditions(conditions *[]metav1.Condition, holding metav1.Condition) {
	holding.Status = metav1.ConditionTrue
	if unready := holding; holding.Type != ConditionReady {
		unready.Type, unready.Status = ConditionReady, metav1.ConditionFalse
		meta.SetStatusCondition(conditions, unready)
	}
	meta.SetStatusCondition(conditions, holding)
	for _, other := range []string{ConditionReconciling, ConditionStalled} {
		if other != holding.Type {
			meta.RemoveStatusCondition(conditions, other)
		}
	}
}

// Deadline is a time at which a rollout acts by itself.
type Deadline struct {
	Time metav1.Time `json:"time"`
	// Reason is what runs out: MinStepDuration, MaxStepDuration, MaxBlindDuration or ApprovalTimeout.
	Reason string `json:"reason"`
	// Message says what happens then.
	Message string `json:"message"`
}

// Heartbeat is a controller's sign of life.
type Heartbeat struct {
	// Time is when the status was stored.
	Time metav1.Time `json:"time"`
	// NextBy is when a controller will have stored it again, at the latest. Once that has passed, none is judging.
	// It is absent once the outcome is in the route.
	NextBy *metav1.Time `json:"nextBy,omitempty"`
}

// MetricStatus is one metric's evidence. Values are shares from 0 to 1, seconds, or the metric's own numbers.
type MetricStatus struct {
	Name     string  `json:"name"`
	Type     string  `json:"type"`
	Better   string  `json:"better"`
	Advisory bool    `json:"advisory,omitempty"`
	Verdict  string  `json:"verdict"`
	Baseline float64 `json:"baseline"`
	Canary   float64 `json:"canary"`
	// ByMean says that a latency's figures are means, since its quantile cannot be compared.
	ByMean bool `json:"byMean,omitempty"`
	// Effect is absent until both versions have data.
	Effect          *Effect `json:"effect,omitempty"`
	BaselineSamples int64   `json:"baselineSamples"`
	CanarySamples   int64   `json:"canarySamples"`
	Message         string  `json:"message"`
	// Segments are the few that look worst, worst first.
	Segments []SegmentStatus `json:"segments,omitempty"`
}

// Effect is canary minus baseline, with its interval and the tolerance on the same scale.
type Effect struct {
	Estimate  float64 `json:"estimate"`
	Low       float64 `json:"low"`
	High      float64 `json:"high"`
	Tolerance float64 `json:"tolerance"`
	// Relative says that these are fractions of the baseline's value.
	Relative bool `json:"relative,omitempty"`
}

// Finding is one result of the checks before the start.
type Finding struct {
	Code string `json:"code"`
	// Severity is Error, Wait or Warning.
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

// Event is one transition or stall.
type Event struct {
	// Sequence rises by one with each event of this Experiment.
	Sequence int64       `json:"sequence"`
	Time     metav1.Time `json:"time"`
	// Name is such as Started, Advanced, Waiting, Paused, Promoted or RolledBack.
	Name     string   `json:"name"`
	Severity Severity `json:"severity"`
	// Reason is one word for its cause.
	Reason string `json:"reason,omitempty"`
	// Phase and Weight are those after the event.
	Phase  Phase   `json:"phase"`
	Weight float64 `json:"weight"`
	// Message gives what happened, with the figures.
	Message string `json:"message"`
	// Next says what happens next.
	Next string `json:"next,omitempty"`
}

// Run is what Gavel found at the start of a rollout, and the traffic that it has set since.
// +structType=atomic
type Run struct {
	// ID is new each time that the rollout starts. Evidence and approvals belong to it.
	ID       string  `json:"id"`
	Baseline Backend `json:"baseline"`
	Canary   Backend `json:"canary"`
	// Service and Routing are kept so that the traffic can be taken back after the spec has changed.
	Service Name    `json:"service,omitempty"`
	Routing Routing `json:"routing"`
	// DefaultMetrics names the default metrics that this run compares beside the listed ones.
	DefaultMetrics []string `json:"defaultMetrics,omitempty"`
	// Template is a digest of the canary's pod template, which the evidence belongs to.
	Template string `json:"template,omitempty"`
	// Routes identify what a shift changes. They are cleared when Gavel has let go of the traffic.
	Routes []string `json:"routes,omitempty"`
	// Layout tells a route that has come to serve the canary from one that always did.
	// +optional
	Layout   Layout          `json:"layout,omitzero"`
	Interval metav1.Duration `json:"interval"`
	Delay    metav1.Duration `json:"delay"`
	// ReadFrom and ReadUpTo bound the data that has been judged.
	ReadFrom *metav1.MicroTime `json:"readFrom,omitempty"`
	ReadUpTo *metav1.MicroTime `json:"readUpTo,omitempty"`
	// Shifts are the changes of traffic, oldest first.
	Shifts []Shift `json:"shifts,omitempty"`
	// Spec is the one that led to the outcome, so that a later edit does not change what is shown of the run.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec *ExperimentSpec `json:"spec,omitempty"`
}

// Layout is what the routes were to a rollout at its start. Each entry is a digest of a route's matches.
type Layout struct {
	// Shifted are the routes that shift.
	Shifted []string `json:"shifted,omitempty"`
	// Kept are the routes that the rollout leaves alone, such as a tester's.
	Kept []string `json:"kept,omitempty"`
}

// Backend is a version, and where the route sends its requests.
type Backend struct {
	Version `json:",inline"`

	Service   string `json:"service,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Port      int32  `json:"port,omitempty"`
	Cluster   string `json:"cluster,omitempty"`
}

// Shift is one change of the canary's traffic.
type Shift struct {
	Time    metav1.MicroTime `json:"time"`
	Step    int32            `json:"step"`
	Weight  float64          `json:"weight"`
	Mirror  int32            `json:"mirror,omitempty"`
	Matched bool             `json:"matched,omitempty"`
}

// Checkpoint is the controller's own state. Other programs should not read it.
// +structType=atomic
type Checkpoint struct {
	// Version is that of the format.
	Version int32 `json:"version"`
	// Plan is the state of the plan and of its holds.
	Plan string `json:"plan,omitempty"`
	// Judge is the evidence so far.
	Judge []byte `json:"judge,omitempty"`
}

// Outcome is empty until the Experiment has ended and has let go of its route. It is then the phase,
// or GateFailed if a gate kept it from starting, or Deleted if its deletion rolled it back.
func (e *Experiment) Outcome() string {
	switch s := e.Status; {
	case !s.Phase.Ended() || s.Run != nil && len(s.Run.Routes) > 0:
		return ""
	case s.Phase == Failed && s.Reason == "GateFailed":
		return s.Reason
	case s.Phase == RolledBack && e.DeletionTimestamp != nil:
		return "Deleted"
	}
	return string(e.Status.Phase)
}
