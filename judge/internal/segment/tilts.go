package segment

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
)

const (
	// tiltMemory keeps about a step's intervals.
	tiltMemory = 0.9
	// tiltZ is the standard errors that are put down to chance, so that independent requests mostly show no callers.
	tiltZ = 1.5
)

// Tilts finds callers that keep their version and belong to one segment, as tenants do. The canary's share then differs
// from segment to segment, and in the same way in every interval. Retries and batches make it differ only for a moment.
type Tilts struct {
	// Last is how far each segment's share was from that of all, scaled so that its variance is the same for each.
	Last Column `cbor:"last,omitzero"`
	// Sum adds up the products of successive tilts, Noise is its variance by chance, and Freedom counts them.
	Sum     float64 `cbor:"sum,omitzero"`
	Noise   float64 `cbor:"noise,omitzero"`
	Freedom float64 `cbor:"freedom,omitzero"`
}

// observe takes readings with so many requests in all, of which the canary has a share.
func (t *Tilts) observe(readings []Reading, all, share float64) {
	if len(t.Last) != len(readings) {
		t.Last = append(t.Last[:min(len(t.Last), len(readings))], make(Column, max(0, len(readings)-len(t.Last)))...)
	}
	t.Sum, t.Noise, t.Freedom = tiltMemory*t.Sum, tiltMemory*tiltMemory*t.Noise, tiltMemory*t.Freedom
	scale := 1 / math.Sqrt(all*max(arith.MinCount, arith.Bernoulli(share)))
	for place := range readings {
		r, last, tilt := &readings[place], t.Last.At(place), 0.0
		// A segment with few requests has a reading only when chance gives both versions some.
		if requests := r.Canary.Total + r.Baseline.Total; r.weight > 0 && requests*arith.Bernoulli(share) >= minRequests {
			if tilt = scale * (r.Canary.Total - share*requests) / math.Sqrt(requests); last != 0 {
				// The fourth power of a step is 12 times the variance of a product.
				t.Sum, t.Noise = t.Sum+tilt*last, t.Noise+arith.Square(arith.Square(tilt-last))/12
				t.Freedom += 1 - requests/all
			}
		}
		t.Last.Set(place, tilt)
	}
}

// scarcity is 1 over the number of such callers in all segments together, or 0 if none show.
func (t *Tilts) scarcity() float64 {
	return min(1, arith.Ratio(max(0, t.Sum-tiltZ*math.Sqrt(max(0, t.Noise))), t.Freedom))
}
