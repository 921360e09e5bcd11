package judge

import "github.com/gavel-judge/gavel/judge/internal/variance"

// maxBatch bounds how many intervals' worth of evidence one batch of labels gives.
// Four lets labels that come once a minute, at 15 s, decide as fast as steady ones.
const maxBatch = 4

// backlog holds one version's labels until the other version has some too.
type backlog struct {
	BaselineSum float64 `cbor:"baselineSum,omitzero"`
	BaselineNum float64 `cbor:"baselineNum,omitzero"`
	CanarySum   float64 `cbor:"canarySum,omitzero"`
	CanaryNum   float64 `cbor:"canaryNum,omitzero"`
	Intervals   float64 `cbor:"intervals,omitzero"`
	// Straddles says that some of the labels came before the step's traffic stood.
	Straddles bool `cbor:"straddles,omitzero"`
}

// pair keeps the interval's data if only one version has any, and otherwise adds what was kept to it.
// It returns how many intervals' worth of evidence that may give, and whether some of it is an earlier step's.
func (b *backlog) pair(baseline, canary *variance.Parts, l *look) (batch float64, straddles bool) {
	if !l.controlled() {
		*b = backlog{}
		return 1, false
	}
	b.Straddles = b.Straddles || l.shifted || l.Fresh && b.Intervals > 0
	b.Intervals++
	if b.BaselineNum+baseline.Num == 0 || b.CanaryNum+canary.Num == 0 {
		b.BaselineSum, b.BaselineNum = b.BaselineSum+baseline.Sum, b.BaselineNum+baseline.Num
		b.CanarySum, b.CanaryNum = b.CanarySum+canary.Sum, b.CanaryNum+canary.Num
		baseline.Reset()
		canary.Reset()
		return 0, false
	}
	baseline.Add("", b.BaselineSum, b.BaselineNum)
	canary.Add("", b.CanarySum, b.CanaryNum)
	batch, straddles = min(maxBatch, b.Intervals), b.Straddles
	*b = backlog{}
	return batch, straddles
}
