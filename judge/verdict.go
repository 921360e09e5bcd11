package judge

import "time"

// Outcome is what the evidence shows so far.
type Outcome string

// The outcomes.
const (
	// Undecided means that the evidence shows neither harm nor safety.
	Undecided Outcome = "Undecided"
	// Pass means that the canary is safe for the stage's next weight, or that the watch has seen nothing wrong.
	Pass Outcome = "Pass"
	// Suspect means that the watch saw trouble, which only a control can pin on the canary.
	Suspect Outcome = "Suspect"
	// Fail means that the canary does harm.
	Fail Outcome = "Fail"
)

// Obstacle says why more time alone may not bring a verdict.
type Obstacle string

// The obstacles. The zero value is none.
const (
	// NoData means that a deciding metric has no samples of one of the versions.
	NoData Obstacle = "NoData"
	// AllFailing means that nearly every request fails on both versions.
	AllFailing Obstacle = "AllFailing"
	// SplitAbsent means that one version gets none of the requests that its weight gives it.
	SplitAbsent Obstacle = "SplitAbsent"
	// SplitOff means that the canary's share is far from its weight.
	SplitOff Obstacle = "SplitOff"
	// SplitInverted means that the canary gets the baseline's share.
	SplitInverted Obstacle = "SplitInverted"
	// StickyTraffic means that requests come from too few independent callers to compare the versions.
	StickyTraffic Obstacle = "StickyTraffic"
	// PodsDiffer means that the verdict depends on which of the baseline's instances the canary is compared with.
	PodsDiffer Obstacle = "PodsDiffer"
	// LoadDiffers means that a metric follows the load, and the versions' instances were never equally busy.
	LoadDiffers Obstacle = "LoadDiffers"
	// RequestsMissing means that the canary counts fewer requests than it is sent.
	RequestsMissing Obstacle = "RequestsMissing"
)

// Lasts reports whether an obstacle stays until a person changes something, so that waiting is of no use.
func (o Obstacle) Lasts() bool {
	return o == StickyTraffic || o == PodsDiffer || o == LoadDiffers || o == RequestsMissing
}

// Verdict is the judge's answer, with its evidence. Every number in it is finite.
type Verdict struct {
	Outcome  Outcome  `json:"outcome"`
	Obstacle Obstacle `json:"obstacle,omitempty"`
	// Reason is a clause that can follow a colon, with no full stop, such as
	// "p99 latency is 412 ms against 305 ms, +35% (+27% to +44%), beyond the 25% tolerance; 5,410 canary requests".
	Reason string `json:"reason"`
	// ObservedWeight is the canary's percentage of the requests in this step, once there are any.
	ObservedWeight *float64   `json:"observedWeight,omitempty"`
	Metrics        []Evidence `json:"metrics"`
	// Due is the longest Due of the deciding metrics. Until then the lack of a verdict is as planned.
	Due time.Duration `json:"-"`
	// Unattributed is set when a Fail rests only on failures that reached neither version. An outage
	// in front of both shows in the same way, and only taking the canary's traffic away tells them apart.
	Unattributed *Rise `json:"unattributed,omitempty"`
	// Harmed is set when the canary's requests do fare worse, and only the obstacle keeps that from failing it.
	Harmed bool `json:"-"`
	// BearsLoad is set with LoadDiffers if the canary is shown to do no gross harm at its instances' present load.
	// Without it, more instances could hide harm that only load brings out.
	BearsLoad bool `json:"-"`
	// Unproven is set when nothing points to harm or stands in the way, and only evidence of safety is lacking.
	Unproven bool `json:"-"`
	// Required is set when a required segment is among what has yet to pass.
	Required bool `json:"-"`
	Need     Need `json:"-"`
}

// Rise is a share of all requests, from 0 to 1, before the canary had traffic and now.
type Rise struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
}

// Evidence is one metric's part of a verdict.
type Evidence struct {
	Name     string    `json:"name"`
	Kind     Kind      `json:"type"`
	Better   Direction `json:"better"`
	Advisory bool      `json:"advisory,omitempty"`
	Outcome  Outcome   `json:"outcome"`
	// Baseline and Canary are the versions' values, in the metric's own unit.
	Baseline float64 `json:"baseline"`
	Canary   float64 `json:"canary"`
	// ByMean says that a latency's figures are means, since its quantile cannot be compared.
	ByMean bool `json:"byMean,omitempty"`
	// Effect is the canary's difference from the baseline. It is nil until both have data.
	Effect          *Effect `json:"effect,omitempty"`
	BaselineSamples int64   `json:"baselineSamples"`
	CanarySamples   int64   `json:"canarySamples"`
	// Reason is a clause like the verdict's, about this metric.
	Reason string `json:"reason"`
	// Due is how much longer the data of a metric with a Lag may take.
	Due time.Duration `json:"-"`
	// Segments are the few that look worst, worst first, and the required ones.
	Segments []SegmentEvidence `json:"segments,omitempty"`
}

// Effect is canary minus baseline, with an interval that holds however often it is looked at.
type Effect struct {
	Estimate float64 `json:"estimate"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
	// Tolerance is positive and on the same scale. Harm lies above it,
	// or below its negative for a metric where higher is better.
	Tolerance float64 `json:"tolerance"`
	// Relative says that these are fractions of the baseline's value, not amounts in the metric's unit.
	Relative bool `json:"relative,omitempty"`
}
