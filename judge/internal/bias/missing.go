package bias

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
)

const (
	// lossEvidence is the log odds at which requests count as missing: about 1 in 30, since it costs only a pause.
	lossEvidence = 3.5
	// lastEvidence applies in the last partial step, after which nothing could tell: a chance of about 1 in 6.
	lastEvidence = -1.6
	// doubtLooks is for how long that only holds the step, since more requests tell a loss from a bypass.
	doubtLooks = 16
	// mostAgainst bounds what one shift can say against a loss, since the service may have grown just then.
	mostAgainst = 1.5
	// leastLoss is the part of all requests from which that is told from probes and rounding.
	leastLoss = 0.03
	// leastFall is the same at 100%, where only the total shows it, which may ebb by itself.
	leastFall = 0.1
	// Either must have so many standard errors, and show in so many intervals in a row, which outlast lost scrapes.
	lossZ, lossLooks = 3, 4
)

// Missing finds requests that the canary is sent and never counts. They lack from its share and from the total.
// Callers that bypass the route lower only the share, and an ebb only the total.
type Missing struct {
	// Total follows the counted requests, and Gap how many more there are by the baseline's count and the weight.
	Total track `cbor:"total,omitzero"`
	Gap   track `cbor:"gap,omitzero"`
	// Latest is the log odds that the total fell as the gap grew, at the last shift, and Earlier at those before.
	Latest  float64 `cbor:"latest,omitzero"`
	Earlier float64 `cbor:"earlier,omitzero"`
	// Looks counts the intervals since the shift.
	Looks int32 `cbor:"looks,omitzero"`
	// Since counts them from the last one before the shift, with those that showed no settled split.
	Since int32 `cbor:"since,omitzero"`
	// Short counts the intervals in a row in which requests seemed to be missing.
	Short int32 `cbor:"short,omitzero"`
}

// Shift marks a change of the weight.
func (m *Missing) Shift() {
	m.Earlier = min(lossEvidence, max(-lossEvidence, m.Earlier+m.Latest))
	m.Total.shift()
	m.Gap.shift()
	m.Latest, m.Looks, m.Since, m.Short = 0, 0, 0, 0
}

// Skip lets an interval pass that shows no settled split.
func (m *Missing) Skip() {
	m.Total.tick()
	m.Gap.tick()
	m.Since++
}

// Observe takes an interval with requests.
func (m *Missing) Observe(baseline, canary, weight float64) {
	m.Skip()
	total := baseline + canary
	if weight == 1 {
		m.observeTotal(total)
		return
	}
	gap := Estimate{0, arith.MinCount}
	if weight > 0 {
		// Half a request keeps the log finite.
		gap = Estimate{math.Log((baseline + 0.5*(1-weight)) / (1 - weight) / (total + 0.5)), weight / (1 - weight) / total}
	}
	if now := m.Gap.Now; m.Looks > lossLooks && gap.Value-now.Value > (lossZ+1)*math.Sqrt(now.Variance+gap.Variance) {
		// A loss that begins by itself is measured as one that begins with a shift.
		lastTotal, lastGap := m.Total.Last, m.Gap.Last
		m.Shift()
		m.Total.Last, m.Gap.Last = lastTotal, lastGap
	}
	m.Total.addTrending(Estimate{math.Log(total), 1 / total})
	m.Gap.add(gap)
	if m.Looks++; m.Looks <= lossLooks/2 {
		m.Latest = m.evidence()
	}
	if m.Short++; gap.Value < leastLoss/2 {
		m.Short = 0
	}
}

// observeTotal finds only a fall that begins soon after the shift. A later one is more likely the service's own.
func (m *Missing) observeTotal(total float64) {
	m.Total.addTrending(Estimate{math.Log(total), 1 / total})
	before := m.Total.Before
	least := max(-math.Log1p(-leastFall), lossZ*math.Sqrt(before.Variance+1/total))
	if m.Looks++; before.Known() && before.Value-math.Log(total) > least && m.Looks-m.Short <= lossLooks {
		m.Short++
	} else {
		m.Short = 0
	}
}

// evidence is the log odds that the total has fallen since the shift by as much as the gap has grown.
func (m *Missing) evidence() float64 {
	total, gap := m.Total.jump(), m.Gap.jump()
	if !total.Known() || !gap.Known() {
		return 0
	}
	noise := total.Variance + arith.Square(trendDoubt*float64(m.Since))
	return max(-mostAgainst, (arith.Square(total.Value)-arith.Square(total.Value+gap.Value))/noise/2)
}

// FromShare gives the part of the canary's requests that is missing at a partial weight, or 0 if none is shown to be.
// loss is [Callers.Loss].
func (m *Missing) FromShare(weight, loss float64) float64 {
	gap := m.Gap.Now
	if m.Short < lossLooks || gap.Value < max(leastLoss, lossZ*math.Sqrt(gap.Variance)) ||
		m.Earlier+m.Latest+max(0, loss) < lossEvidence {
		return 0
	}
	return min(1, -math.Expm1(-gap.Value)/weight)
}

// InDoubt gives the part of the canary's requests that may well be missing, or 0, and whether more time may tell.
func (m *Missing) InDoubt(weight float64, callers *Callers) (lost float64, early bool) {
	if lost = callers.Lacking(weight); lost < leastLoss || m.Earlier+m.Latest+callers.Loss < lastEvidence {
		return 0, false
	}
	return lost, m.Looks < doubtLooks
}

// FromTotal gives the part by which requests have fallen at 100%, or 0, and whether that has lasted.
func (m *Missing) FromTotal() (fall float64, lasting bool) {
	if m.Short < lossLooks/2 {
		return 0, false
	}
	return -math.Expm1(m.Total.Last.Value - m.Total.Before.Value), m.Short >= lossLooks
}
