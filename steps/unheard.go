package steps

import (
	"cmp"
	"time"
)

// Unheard reports whether a canary has reported nothing for this long, in the evidence up to end.
// That must be longer than chance explains, and its warm-up must be over.
func (p Plan) Unheard(s State, end time.Time, least time.Duration) bool {
	warm := !end.Before(cmp.Or(s.WarmAt, s.SeenSince.Add(p.Warmup)))
	// One look may be no more than a lost scrape.
	return warm && s.Silence.For >= least && s.Silence.Looks > 1 && (s.Silence.Evidence >= silenceEvidence || s.blank(least))
}
