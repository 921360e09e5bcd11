package judge

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/variance"
)

// An instance that loses a scrape lowers its version's share of the requests, as sticky callers or dropped requests
// would. The tests of the traffic therefore take it to have had as many requests as the other instances.

const (
	// maxAbsence is the intervals in a row after which the same absent instances count as gone.
	// Even where a fifth of all scrapes are lost, one instance loses so many only once in 3,000 times.
	maxAbsence = 5
	// rollCall is the intervals by which a few instances have all reported together. Later ones are new.
	rollCall = 16
)

// attendance follows how many of a version's instances report.
type attendance struct {
	// Usual is that number.
	Usual int32 `cbor:"usual,omitzero"`
	// Roll sums the hashes of those that reported last, and Short counts the intervals in a row with only those.
	Roll  uint32 `cbor:"roll,omitzero"`
	Short int32  `cbor:"short,omitzero"`
	// Looks counts the intervals with any, up to rollCall.
	Looks int32 `cbor:"looks,omitzero"`
	// Due is the requests that the version is expected to get, going by the last interval.
	Due float64 `cbor:"due,omitzero"`
}

// attend gives the factors on each version's requests that make up for its lost scrapes.
func (t *traffic) attend(kind Kind, s Samples, l *look) (factor sides[float64]) {
	baseline, canary := &t.Attendance.Baseline, &t.Attendance.Canary
	if all := baseline.Due + canary.Due; l.weight != t.Weight {
		baseline.Due, canary.Due = all*(1-l.weight), all*l.weight
	}
	if !l.settled() {
		return sides[float64]{1, 1}
	}
	longest := int32(maxAbsence)
	if l.weight == 1 {
		longest = lostScrapes // the watch must soon see an instance that hangs under the full load
	}
	var baselineFound, canaryFound bool
	factor.Baseline, baselineFound = baseline.observe(kind, s.Baseline, longest)
	factor.Canary, canaryFound = canary.observe(kind, s.Canary, longest)
	if baselineFound || canaryFound {
		t.Callers = bias.Callers{} // the shares so far have lacked those requests
	}
	return factor
}

// observe also reports whether it has found instances that had requests before, and never reported.
func (a *attendance) observe(kind Kind, samples []Sample, longest int32) (factor float64, found bool) {
	var present int32
	var roll uint32
	for i := range samples {
		if samples[i].Instance != "" && kind.Size(samples[i]) > 0 {
			present, roll = present+1, roll+variance.Hash(samples[i].Instance)
		}
	}
	if present == 0 {
		return 1, false
	}
	requests := kind.Size(samples...)
	factor = float64(a.Usual) / float64(present)
	// Instances that really come or go leave the version's requests as they were. A quiet one may have had none.
	busy, halfway := a.Usual > 0 && a.Due >= minDue*float64(a.Usual), requests*math.Sqrt(factor)
	lost := busy && factor > 1 && halfway < a.Due
	if a.Looks < rollCall {
		a.Looks++
		found = busy && factor < 1 && halfway > a.Due && requests-a.Due > riseZ*math.Sqrt(requests)
	}
	if roll != a.Roll {
		a.Roll, a.Short = roll, 0
	}
	if a.Short++; !lost || a.Short > longest {
		a.Usual, a.Short, factor = present, 0, 1
	}
	a.Due = factor * requests
	return factor, found
}

func (r Requests) times(factor sides[float64]) Requests {
	return Requests{r.Baseline * factor.Baseline, r.Canary * factor.Canary, r.Unattributed}
}
