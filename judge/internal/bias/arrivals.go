package bias

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
)

const (
	// Labels are late from a shortfall of so many standard errors, and until the recent one is below the second.
	lateZ, caughtUpZ = 3.5, 1
	// leastShortfall is the part of the canary's labels for each of those, which a drift in their rate stays below.
	leastShortfall = 0.01
	// surplusZ is the standard errors by which the baseline's surplus may miss the shortfall.
	surplusZ = 4
	// recentMemory keeps about four intervals.
	recentMemory = 0.75
)

// Arrivals finds labels that come after their requests. After a shift they still follow the old split: the canary has
// fewer than its requests earn, and the baseline as many more. A canary that simply earns fewer adds none to the baseline.
type Arrivals struct {
	// Past counts the labels among the requests before the rollout.
	Past Past `cbor:"past,omitzero"`
	// Step sums the intervals since the shift, or since the labels last caught up. Recent fades.
	Step   balance `cbor:"step,omitzero"`
	Recent balance `cbor:"recent,omitzero"`
	Late   bool    `cbor:"late,omitzero"`
}

// balance holds the labels that each version's requests earn, and how many more than that it has had.
type balance struct {
	BaselineDue    float64 `cbor:"baselineDue,omitzero"`
	BaselineExcess float64 `cbor:"baselineExcess,omitzero"`
	CanaryDue      float64 `cbor:"canaryDue,omitzero"`
	CanaryExcess   float64 `cbor:"canaryExcess,omitzero"`
}

func (b *balance) add(now balance, memory float64) {
	*b = balance{
		memory*b.BaselineDue + now.BaselineDue, memory*b.BaselineExcess + now.BaselineExcess,
		memory*b.CanaryDue + now.CanaryDue, memory*b.CanaryExcess + now.CanaryExcess,
	}
}

// Earned is one version's labels and requests in an interval.
type Earned struct{ Labels, Requests float64 }

// ObserveBefore takes an interval before the rollout.
func (a *Arrivals) ObserveBefore(baseline Earned) {
	if baseline.Requests >= arith.MinCount {
		// Labels are taken to come as a Poisson count, whose variance is its mean.
		rate := (a.Past.Events + baseline.Labels) / (a.Past.Total + baseline.Requests)
		a.Past.Add(baseline.Labels, baseline.Requests, max(arith.MinCount, rate))
	}
}

// Shift marks a change of the weight.
func (a *Arrivals) Shift() { a.Step = balance{} }

// Observe takes an interval. Labels in batches vary so much that they never count as late.
func (a *Arrivals) Observe(baseline, canary Earned) {
	if a.Past.Looks < minPast || a.Past.Events == 0 || baseline.Requests+canary.Requests < arith.MinCount {
		return
	}
	rate, dispersion := a.Past.Events/a.Past.Total, max(1, a.Past.Squares/a.Past.Looks)
	now := balance{BaselineDue: rate * baseline.Requests, CanaryDue: rate * canary.Requests}
	now.BaselineExcess, now.CanaryExcess = baseline.Labels-now.BaselineDue, canary.Labels-now.CanaryDue
	a.Step.add(now, 1)
	a.Recent.add(now, recentMemory)
	// After a return to a lower weight, it is the canary that has too many.
	off := func(b *balance, z float64) bool {
		return math.Abs(b.CanaryExcess) > z*max(leastShortfall*b.CanaryDue, math.Sqrt(dispersion*b.CanaryDue))
	}
	s := &a.Step
	noise := math.Sqrt(dispersion * (s.BaselineDue + s.CanaryDue))
	balanced := math.Abs(s.BaselineExcess+s.CanaryExcess) < max(math.Abs(s.CanaryExcess)/2, surplusZ*noise)
	late := balanced && off(&a.Recent, caughtUpZ) && (a.Late || off(s, lateZ))
	if a.Late && !late && balanced {
		a.Step = balance{}
	}
	a.Late = late
}
