package judge

import (
	"time"

	"gonum.org/v1/gonum/floats"
)

// Observation is what the metrics store saw in one interval.
// Its JSON form is one line of a recording.
type Observation struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Weight is the canary's weight, from 0 to 100, at the end of the interval.
	Weight float64 `json:"weight"`
	// Planned is the weight of the plan's step, where Weight comes from counts of pods and may differ from it.
	Planned float64 `json:"planned,omitempty"`
	// Mirror is the percentage of requests that were copied to the canary.
	Mirror int `json:"mirror,omitempty"`
	// Matched is set when the canary got the requests that matched a header or cookie.
	Matched bool `json:"matched,omitempty"`
	// Shifted is when the traffic changed, if that was inside the interval.
	Shifted time.Time `json:"shifted,omitzero"`
	// Metrics is keyed by the metric's name.
	Metrics map[string]Samples `json:"metrics"`
}

// Samples holds one metric's data for one interval: one sample for each instance that reported.
type Samples struct {
	// Bounds are a histogram's upper edges, rising, in seconds for latency.
	// They may differ from one interval to the next.
	Bounds []float64 `json:"bounds,omitempty"`
	// Classes name the entries of Counts, for Drift over a counter by class.
	// They too may differ from one interval to the next.
	Classes  []string `json:"classes,omitempty"`
	Baseline []Sample `json:"baseline"`
	Canary   []Sample `json:"canary"`
	// Unattributed counts the service's failures that belong to neither version, for ErrorRate.
	Unattributed float64 `json:"unattributed,omitempty"`
}

// Sample is one instance's data for one interval. Which fields are set depends on the kind:
//
//	ErrorRate, Ratio  Events and Total
//	Latency           Counts and Sum
//	Mean              Sum, with Total or Counts
//	Drift             Counts
//	Gauge             Value
type Sample struct {
	// Instance is empty for requests whose instance is not known,
	// such as failures that only the caller's proxy saw.
	Instance string `json:"instance"`
	// Segment names the part of the traffic that the sample counts. An instance then has a sample for each,
	// and its total is their sum. It is empty for requests that have none.
	Segment string  `json:"segment,omitempty"`
	Events  float64 `json:"events,omitempty"`
	Total   float64 `json:"total,omitempty"`
	// Counts are per bucket, not cumulative, with one more than Bounds; or one per class.
	Counts []float64 `json:"counts,omitempty"`
	Sum    float64   `json:"sum,omitempty"`
	Value  float64   `json:"value,omitempty"`
}

// Size counts the requests, labels or values behind samples of this kind.
func (k Kind) Size(samples ...Sample) (n float64) {
	for i := range samples {
		switch s := &samples[i]; {
		case k == Gauge:
			n++
		case k == Latency || k == Drift || k == Mean && s.Total == 0:
			n += floats.Sum(s.Counts)
		default:
			n += s.Total
		}
	}
	return n
}
