package steps

import "time"

// Unheard reports whether a canary has reported nothing for this long, and for longer than chance or its warm-up explains.
func (p Plan) Unheard(s State, least time.Duration) bool {
	least = max(least, p.Warmup)
	// One look may be no more than a lost scrape.
	return s.Silence.For >= least && s.Silence.Looks > 1 && (s.Silence.Evidence >= silenceEvidence || s.blank(least))
}
