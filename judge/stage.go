package judge

// Mode says what an interval's data can be used for.
type Mode int

// The modes. Checkpoints store their numbers.
const (
	// Compare is a partial weight: requests are split at random between the versions.
	Compare Mode = iota
	// Before is the time before the canary has traffic. It shows what is usual for the service.
	Before
	// Shadow is a mirror step: the canary answers copies of the baseline's requests.
	Shadow
	// Matched is a group picked by header or cookie. It is no random sample, so only hard limits apply.
	Matched
	// Watch is the step at 100%, where there is no control.
	Watch
)

// Stage places an interval in the rollout.
type Stage struct {
	Mode Mode
	// Fresh marks the first interval of a step, also of one that the rollout has returned to.
	Fresh bool
	// Next is the weight that a Pass clears the canary for.
	Next float64
	// Sticky says that the route keeps each user on one version, so that the weight divides users and not requests.
	Sticky bool
	// Warming is set while the canary warms up. Its latency is left out, and its errors are not.
	Warming bool
	// Settling is set while the last shift may not have reached every proxy or every scrape.
	Settling bool
}
