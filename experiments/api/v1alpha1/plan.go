package v1alpha1

// Step is one stage of the plan.
// +kubebuilder:validation:ExactlyOneOf=weight;mirror;match
type Step struct {
	// Weight is the canary's percentage of the requests, with up to two decimal places if the router can express them.
	// +kubebuilder:validation:Minimum=0.01
	// +kubebuilder:validation:Maximum=100
	Weight float64 `json:"weight,omitempty"`
	// Mirror is the percentage of requests to copy to the canary, whose answers are dropped.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Mirror int32 `json:"mirror,omitempty"`
	// Match sends the canary the requests that meet any of these.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	Match []Match `json:"match,omitempty"`
	// Affinity keeps a user on one version during this step, which needs a weight below 100.
	Affinity Affinity `json:"affinity,omitzero"`
	// MinDuration replaces analysis.minStepDuration.
	MinDuration Duration `json:"minDuration,omitempty"`
	// MaxDuration replaces analysis.maxStepDuration.
	MaxDuration Duration `json:"maxDuration,omitempty"`
	// Approval: Required makes the rollout wait for `gavel approve` before it takes this step.
	// +kubebuilder:validation:Enum=Required;None
	Approval string `json:"approval,omitempty"`
	// ApprovalTimeout rolls the canary back when no approval has come in this time.
	ApprovalTimeout Duration `json:"approvalTimeout,omitempty"`
	// Gates must pass before the rollout takes this step.
	Gates Gates `json:"gates,omitempty"`
}

// Affinity keeps a user on one version by a cookie.
type Affinity struct {
	// Cookie is the name of a cookie that the route sets, and that nothing else uses.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
	// +kubebuilder:validation:MaxLength=40
	Cookie string `json:"cookie"`
}

// Match holds for a request that meets all of these conditions. Each value is text, and must be met exactly.
// +kubebuilder:validation:MinProperties=1
type Match struct {
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=8
	Headers map[string]string `json:"headers,omitempty"`
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=1
	Cookies map[string]string `json:"cookies,omitempty"`
	// Path is the whole path, without the query.
	// +kubebuilder:validation:Pattern=`^/`
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path,omitempty"`
	// PathPrefix is the path's first segments: /api holds for /api and /api/orders, and not for /apis.
	// +kubebuilder:validation:Pattern=`^/`
	// +kubebuilder:validation:MaxLength=1024
	PathPrefix string `json:"pathPrefix,omitempty"`
	// +kubebuilder:validation:Enum=GET;HEAD;POST;PUT;PATCH;DELETE;OPTIONS
	Method string `json:"method,omitempty"`
	// Query holds query parameters.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=8
	Query map[string]string `json:"query,omitempty"`
}

// Analysis sets the timing and the error rates of a rollout.
// +kubebuilder:validation:XValidation:rule="!has(self.minStepDuration) || !has(self.maxStepDuration) || duration(self.minStepDuration) <= duration(self.maxStepDuration)",message="maxStepDuration must not be shorter than minStepDuration"
type Analysis struct {
	// Interval is the time between looks. The default suits the metrics store, and is at least 15s.
	Interval Duration `json:"interval,omitempty"`
	// Delay is how far behind the present Gavel reads. The default suits the metrics store.
	Delay Duration `json:"delay,omitempty"`
	// Warmup is how long the canary's first latencies are left out. The default is 1m, or half the first step if that is less.
	Warmup Duration `json:"warmup,omitempty"`
	// MinStepDuration is the least time at each step. The default is 2m.
	MinStepDuration Duration `json:"minStepDuration,omitempty"`
	// MaxStepDuration is how long a step may wait for evidence. The default is 30m.
	MaxStepDuration Duration `json:"maxStepDuration,omitempty"`
	// Budget is for services with too little traffic to prove their tolerances. When the steps have taken this long,
	// a canary that shows no harm is promoted on the bounds that could be proved.
	Budget Duration `json:"budget,omitempty"`
	// MaxBlindDuration is how long the metrics store may give no answer before the canary loses its traffic. The default is 15m.
	MaxBlindDuration Duration `json:"maxBlindDuration,omitempty"`
	// FalseRollbackRate bounds how often a canary within half the tolerance is rolled back. The default is 1%.
	FalseRollbackRate Percent `json:"falseRollbackRate,omitempty"`
	// FalsePromotionRate bounds how often a canary beyond the tolerance is promoted. The default is 5%.
	FalsePromotionRate Percent `json:"falsePromotionRate,omitempty"`
	// InstanceSpread is the difference in latency assumed between pods, when there are too few to measure it. The default is 2%.
	InstanceSpread Percent `json:"instanceSpread,omitempty"`
	// OnInconclusive applies after MaxStepDuration. The default is Pause.
	// +kubebuilder:validation:Enum=Pause;Rollback;Promote
	OnInconclusive string `json:"onInconclusive,omitempty"`
	// OnFailure: Pause holds the weight and pages instead of rolling back. The default is Rollback.
	// +kubebuilder:validation:Enum=Rollback;Pause
	OnFailure string `json:"onFailure,omitempty"`
	// RollbackStepDuration returns the traffic in stages this far apart, when the baseline has too few pods to take it at once.
	RollbackStepDuration Duration `json:"rollbackStepDuration,omitempty"`
}

// Gates are webhooks that must all pass, in order.
// +kubebuilder:validation:MaxItems=8
// +listType=map
// +listMapKey=name
type Gates []Gate

// Gate is a webhook that must answer with a 2xx status before the rollout goes on.
// +kubebuilder:validation:AtLeastOneOf=url;secretRef
type Gate struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// +kubebuilder:validation:Pattern=`^https?://`
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url,omitempty"`
	// SecretRef names a Secret with the gate's `url`, and a bearer `token` or a `signingKey` that go only there.
	SecretRef *SecretRef `json:"secretRef,omitempty"`
	// Timeout bounds one call. The default is 10s.
	Timeout Duration `json:"timeout,omitempty"`
	// Attempts is how many calls may fail before the gate has failed. The default is 3.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Attempts int32 `json:"attempts,omitempty"`
	// OnFailure: Wait keeps asking until the gate passes. The default is Fail, which counts as a failed canary.
	// +kubebuilder:validation:Enum=Fail;Wait
	OnFailure string `json:"onFailure,omitempty"`
	// Metadata is passed on in the request.
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(key, size(key) <= 253)",message="a key may have at most 253 characters"
	// +kubebuilder:validation:XValidation:rule="self.all(key, size(self[key]) <= 16384)",message="a value may have at most 16384 characters"
	Metadata map[string]string `json:"metadata,omitempty"`
	// Origin is the namespace of the RolloutPolicy that it came from, if that is not the rollout's.
	// No resource can set it.
	Origin string `json:"-"`
}

// Promotion holds the step to 100%.
type Promotion struct {
	// Schedule is a five-field cron expression for the times at which the window opens.
	// +kubebuilder:validation:MaxLength=128
	Schedule string `json:"schedule,omitempty"`
	// TimeZone is an IANA name such as Europe/Berlin. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
	// Duration is how long the window stays open. The default is 1h.
	Duration Duration `json:"duration,omitempty"`
	// Bake keeps the baseline ready for this long after 100%, while Gavel goes on watching and can still roll back.
	Bake Duration `json:"bake,omitempty"`
	// Gates must pass before the step to 100%.
	Gates Gates `json:"gates,omitempty"`
}

// Freeze is a time in which the canary's traffic does not rise: a schedule with a duration, or a range of dates.
// +kubebuilder:validation:XValidation:rule="has(self.schedule) ? has(self.duration) && !has(self.from) && !has(self.to) : has(self.from) && has(self.to) && !has(self.duration)",message="set either schedule and duration, or from and to"
type Freeze struct {
	// Name is shown while the freeze holds a rollout.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name,omitempty"`
	// Schedule is a five-field cron expression for the times at which the freeze starts.
	// +kubebuilder:validation:MaxLength=128
	Schedule string   `json:"schedule,omitempty"`
	Duration Duration `json:"duration,omitempty"`
	// From is a date such as 2026-12-24, or a time such as 2026-12-24T18:00.
	// +kubebuilder:validation:MaxLength=40
	From string `json:"from,omitempty"`
	// To is the last frozen date, or the time at which the freeze ends.
	// +kubebuilder:validation:MaxLength=40
	To string `json:"to,omitempty"`
	// TimeZone is an IANA name such as Europe/Berlin. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
}
