// Package bias finds what other than its version can make a canary's figures differ from the baseline's:
// who its callers are, how busy its instances are, and which of its requests are never counted.
//
// Constants that are not derived where they stand are chosen, and "make calibrate" checks them together.
package bias

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/variance"
)

const (
	// A service is taken to move by at least 1% an interval, and by 10% until it has been watched for a while.
	leastWander, guessedWander = 0.01, 0.1
	// The trend follows about ten intervals. A steeper one than 2% an interval is a step, or noise.
	trendGain, maxTrend = 0.1, 0.02
	// maxStray bounds what one step adds to the wander, in variances, so that an outage does not pass for noise.
	maxStray = 25
	// trendDoubt is the standard error of the trend, which lags behind a service that turns.
	trendDoubt = 0.007
	// meanLooks is the memory of the mean that tells steps which add up from steps which cancel.
	meanLooks = 8
	// leastLasting is the part of the steps that is taken to add up, however well they seem to cancel.
	leastLasting = 0.05
)

// Estimate is a value with the variance of its error, which is 0 when there is none yet.
type Estimate struct {
	Value    float64 `cbor:"value,omitzero"`
	Variance float64 `cbor:"variance,omitzero"`
}

// Known says whether there is an estimate.
func (e Estimate) Known() bool { return e.Variance > 0 }

// with combines two independent estimates of one value.
func (e Estimate) with(other Estimate) Estimate {
	if !e.Known() {
		return other
	}
	gain := e.Variance / (e.Variance + other.Variance)
	return Estimate{e.Value + gain*(other.Value-e.Value), gain * other.Variance}
}

// track follows the log of a level as a random walk, and measures how far it jumps when the traffic shifts.
// A shift is an experiment: a rush hour or an outage does not pick that moment.
type track struct {
	// Now is the level since the last shift, and Before the level until then, with the doubt that time has added.
	Now    Estimate `cbor:"now,omitzero"`
	Before Estimate `cbor:"before,omitzero"`
	// Last is the latest interval's own value.
	Last Estimate `cbor:"last,omitzero"`
	// Trend is the recent change in one interval.
	Trend float64 `cbor:"trend,omitzero"`
	// Squares sums the squared steps between intervals, Noise what sampling explains of that, and Steps counts them.
	Squares float64 `cbor:"squares,omitzero"`
	Noise   float64 `cbor:"noise,omitzero"`
	Steps   float64 `cbor:"steps,omitzero"`
	// Mean is that of the last Looks intervals at this weight. Strayed sums how much farther the values have been from
	// it than steps which cancel would take them, and Walked what that would be for a random walk of variance 1.
	Mean    float64 `cbor:"mean,omitzero"`
	Looks   float64 `cbor:"looks,omitzero"`
	Strayed float64 `cbor:"strayed,omitzero"`
	Walked  float64 `cbor:"walked,omitzero"`
}

// unrest is the variance of a step between intervals, beyond what sampling explains.
func (t *track) unrest() float64 {
	measured := arith.Ratio(t.Squares-t.Noise*(1+arith.Ratio(1, math.Sqrt(t.Steps))), t.Steps)
	return max(arith.Square(leastWander), measured) + arith.Square(guessedWander/(1+t.Steps))
}

// wander is the part of that which the level keeps. The rest passes, as the length of a queue does.
func (t *track) wander() float64 {
	unrest := t.unrest()
	// Until it is measured, one interval's worth of belief says that all of it lasts.
	lasting := (max(0, t.Strayed) + unrest) / (t.Walked + 1)
	return min(unrest, max(arith.Square(leastWander), leastLasting*unrest, lasting))
}

// tick lets an interval pass.
func (t *track) tick() {
	wander := t.wander()
	for _, e := range [...]*Estimate{&t.Now, &t.Before} {
		if e.Known() {
			e.Value, e.Variance = e.Value+t.Trend, e.Variance+wander
		}
	}
}

func (t *track) add(e Estimate) {
	if t.Last.Known() {
		noise := e.Variance + t.Last.Variance
		most := maxStray * (noise + t.unrest())
		step := min(arith.Square(e.Value-t.Last.Value), most)
		t.Squares, t.Noise = t.Squares*variance.SwingMemory+step, t.Noise*variance.SwingMemory+noise
		t.Steps = t.Steps*variance.SwingMemory + 1
		if n := t.Looks; n > 0 {
			t.Strayed = t.Strayed*variance.SwingMemory + min(arith.Square(e.Value-t.Mean), most) - step*(1+1/n)/2
			t.Walked = t.Walked*variance.SwingMemory + (n*n-1)/(3*n)
		}
	}
	t.Looks = min(meanLooks, t.Looks+1)
	t.Mean += (e.Value - t.Mean) / t.Looks
	// What passes is in two steps: the one to it and the one from it.
	t.Now, t.Last = t.Now.with(Estimate{e.Value, e.Variance + (t.unrest()-t.wander())/2}), e
}

// addTrending also follows the trend, which a jump then leaves out.
func (t *track) addTrending(e Estimate) {
	if t.Last.Known() {
		bound := math.Sqrt(maxStray * (e.Variance + t.Last.Variance + t.unrest()))
		t.Trend += trendGain * (min(bound, max(-bound, e.Value-t.Last.Value)) - t.Trend)
		t.Trend = min(maxTrend, max(-maxTrend, t.Trend))
	}
	t.add(e)
}

// shift marks a change of the traffic.
func (t *track) shift() {
	if t.Now.Known() {
		t.Before = t.Now
	}
	t.Now, t.Last, t.Looks = Estimate{}, Estimate{}, 0
}

// jump is how far the level has moved since just before the shift.
func (t *track) jump() Estimate {
	if !t.Now.Known() || !t.Before.Known() {
		return Estimate{}
	}
	return Estimate{t.Now.Value - t.Before.Value, t.Now.Variance + t.Before.Variance}
}

// logNormal is the log of a normal density, without its constant.
func logNormal(distance, variance float64) float64 {
	return -(distance*distance/variance + math.Log(variance)) / 2
}
