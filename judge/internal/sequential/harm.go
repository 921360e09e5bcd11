package sequential

import (
	"math"

	"github.com/gavel-judge/gavel/stats"
)

const (
	// IntervalCap bounds one interval's log e-value. At e³ ≈ 20, a burst alone reaches no usual threshold.
	IntervalCap = 3.0
	// loneCap applies instead when one instance of several is behind it: e² ≈ 7, so it needs half as long again.
	loneCap = 2.0
	// stakeGain sizes stakes so that their effect, if true, about reaches the cap. More would only add risk.
	stakeGain = 3.5
	// hedge is the share of each bet kept back. It costs 3% of a win, and bounds a loss at about what the cap can win.
	hedge = 0.03
	// The capital of 1 is deposited partly as each step starts, where most harm shows, and partly in every interval.
	stepReserve, intervalReserve = 0.86, 0.14
	// reserveHalfLife, in intervals, trades speed on early harm against speed on late harm. It is 5 minutes at 15 s.
	reserveHalfLife = 20
	// crashShare is the crash bet's part of the error rate. A crash gives ample evidence, so it needs little.
	crashShare = 0.03
	// harmSpreads is how many standard errors of lasting spread the harm must exceed. One-sided, chance does so in 2%.
	harmSpreads = 2.1
	// Suspicious is the CUSUM of log e-values above which no step is taken. One interval at loneCap exceeds it.
	Suspicious = 1.9
	// maxSuspicion bounds that CUSUM, so that a few healthy intervals end the wait after a burst.
	maxSuspicion = 3 * Suspicious
	// leaningWealth is reached by chance in at most one rollout of five, and mostly far fewer.
	leaningWealth = 5
	// harmCeiling bounds the wealth, in thresholds. It stays finite, and takes more than one bad bet to lose.
	harmCeiling = 1000
	// streakZ is how many standard errors late harm needs when the whole average is still within the tolerance.
	streakZ = 3
	// lateShare is the part of all data below which a streak of harm is shown alone, since the rest would dilute it.
	lateShare = 0.6
)

// The test is a mixture of bets on these effects, in tolerances beyond the null. A bet does well within about
// a factor of 2 of its effect. Most capital goes to harm just beyond the tolerance, and the largest suits rare spikes.
var (
	harmEffects = [...]float64{0.75, 1.7, 4, 10, 30}
	harmShares  = [...]float64{0.08, 0.5, 0.23, 0.11, 0.08}
)

// Hypothesis is a null hypothesis of no harm, on the scale of a reading.
type Hypothesis struct {
	Null      float64 // the difference is at most this
	Beyond    float64 // the test does not reject unless the estimate exceeds this
	Tolerance float64 // the unit of the effects bet on
	Crash     float64 // a far larger difference that two intervals can prove; 0 for none
}

// HarmTest is a one-sided sequential test for harm.
type HarmTest struct {
	Wealth [len(harmEffects)]float64 `cbor:"wealth,omitzero"`
	Crash  float64                   `cbor:"crash,omitzero"`
	Reserve
	// Suspicion is a CUSUM: the sum of log e-values since it last fell to 0.
	Suspicion float64 `cbor:"suspicion,omitzero"`
	// Overall is the excess over Hypothesis.Beyond. Streak is the same since it last fell to nothing.
	Overall average `cbor:"overall,omitzero"`
	Streak  average `cbor:"streak,omitzero"`
}

// Scratch is scratch space for bets, kept so that an update allocates nothing.
type Scratch struct{ effects, returns [len(harmEffects)]float64 }

// Observe bets against c. The test rejects it at a wealth of threshold.
func (h *HarmTest) Observe(r *Reading, c Hypothesis, threshold float64, t *Scratch) {
	minDeposit := h.least()
	deposit := h.Next()

	null := c.Null + harmSpreads*h.Overall.lasting(r, c.Tolerance)
	for i, effect := range harmEffects {
		t.effects[i] = null + effect*c.Tolerance
	}
	limit := IntervalCap * r.Span
	if r.Lone {
		limit = loneCap * r.Span
	}
	r.logEValues(t.returns[:], null, t.effects[:], stakeGain*r.Span)
	h.Suspicion = min(maxSuspicion, max(0, h.Suspicion+min(limit, t.returns[1])))
	wealth := stats.Wealth(h.Wealth[:])
	wealth.Deposit(deposit, harmShares[:])
	wealth.Settle(t.returns[:], limit, hedge)
	wealth.Trim(harmCeiling * threshold)

	if c.Crash > 0 {
		// Just over half the way from the smallest deposit to the threshold, so two intervals do however late
		// they come. Just under the whole way from this deposit, so that one does not.
		limit = min(0.55*math.Log(threshold/crashShare/minDeposit), 0.95*math.Log(threshold/crashShare/deposit))
		t.effects[0] = 1.5 * c.Crash
		r.logEValues(t.returns[:1], c.Crash, t.effects[:1], 2*limit)
		h.Crash = min(harmCeiling*threshold, (h.Crash+deposit)*math.Exp(min(limit, t.returns[0])))
	}

	h.Overall.add(r.Difference-c.Beyond, r.Variance, c.Tolerance)
	if h.Streak.add(r.Difference-c.Beyond, r.Variance, c.Tolerance); h.Streak.Sum <= 0 {
		h.Streak = average{}
	}
}

// stepInstalment gives the first step four fifths, since most faults are there from the start.
func stepInstalment(step float64) float64 {
	if step == 0 {
		return 0.8
	}
	return instalment(step-1, 2) / 5
}

// Rejects says whether the evidence shows harm. It has a chance of at most 1/threshold under the null.
func (h *HarmTest) Rejects(threshold float64) bool {
	if h.Crash >= threshold/crashShare {
		return true
	}
	beyond := h.Overall.Sum > 0 || h.Streak.z() > streakZ
	return beyond && stats.Wealth(h.Wealth[:]).Total() >= threshold/(1-crashShare)
}

// Suspicious says that the latest intervals lean toward harm.
func (h *HarmTest) Suspicious() bool { return h.Suspicion > Suspicious }

// Doubtful says that the evidence leans toward harm, lately or on the whole.
func (h *HarmTest) Doubtful() bool { return h.Suspicious() || h.Overall.z() > 1 }

// Late says that the harm began after a healthy start, which would dilute its size.
func (h *HarmTest) Late() bool {
	return h.Streak.Sum > 0 && (h.Overall.Sum <= 0 || h.Streak.Precision < lateShare*h.Overall.Precision)
}

// Leans says that the bets have gained, lately or on the whole.
func (h *HarmTest) Leans() bool {
	return h.Suspicious() || stats.Wealth(h.Wealth[:]).Total() > leaningWealth
}

// Lately is the least that the difference has been in the present streak, in tolerances, or 0 without one.
func (h *HarmTest) Lately() float64 {
	if h.Streak.Precision == 0 {
		return 0
	}
	return 1 + (h.Streak.Sum-streakZ*math.Sqrt(h.Streak.Precision))/h.Streak.Precision
}

// Rein gives away the wealth above a ceiling, which cannot raise the chance of a false rejection.
func (h *HarmTest) Rein(ceiling float64) {
	stats.Wealth(h.Wealth[:]).Trim(ceiling)
	h.Crash = min(h.Crash, ceiling)
}

// Acquit drops evidence that has been put down to something else.
func (h *HarmTest) Acquit() {
	h.Rein(1)
	h.Suspicion, h.Overall, h.Streak = 0, average{}, average{}
}
