package advice

import (
	"math"
)

// A load test that calls the canary adds to the service's requests, where a shift only moves them.

// These trade missing a load test, which looks like a higher weight, against taking a real shift for one.
const (
	// jumpZ is how many standard errors make a change in the number of requests more than chance.
	jumpZ = 3
	// usualSurge is the part by which a service's own requests may jump. At a shift, that looks like a load test.
	usualSurge = 0.25
	// earlyIntervals, a minute, are surely at the first step, so that any surplus in them is a load test's.
	earlyIntervals = 4
	// loadGain makes the estimate of routed requests follow about the last four intervals.
	loadGain = 0.25
)

// loadFilter estimates how many requests in an interval follow the route, and how many go straight to the canary.
type loadFilter struct {
	routed, direct float64
	// largest is the most that direct has been. A load test that runs once in each step comes back at that size.
	largest float64
	seen    int
	known   bool
}

func newLoadFilter(reference []interval) loadFilter {
	return loadFilter{routed: meanOf(latest(reference)).baseline, known: len(reference) > 0}
}

// strip returns an interval's routed requests, given the weight before it.
func (f *loadFilter) strip(t traffic, weight float64) traffic {
	total, w := t.baseline+t.canary, min(0.99, weight/100)
	if !f.known {
		f.routed, f.known = total, true
	}
	jump, noise := total-f.routed-f.direct, jumpZ*math.Sqrt(total+1)
	minJump := usualSurge * f.routed
	if f.seen++; f.seen <= earlyIntervals {
		minJump = 0
	} else if f.largest > noise {
		minJump = min(minJump, f.largest/2)
	}
	begins := jump > max(noise, minJump) && t.baseline < (1-w)*(f.routed+jump/2)
	if ends := -jump > max(noise, f.direct/2); begins || ends {
		f.direct = max(0, f.direct+jump)
	}
	// The weight only rises, so direct requests are no more than the canary has beyond it. Chance is averaged out.
	if surplus := max(0, t.canary-t.baseline*w/(1-w)); surplus < f.direct-noise {
		f.direct = surplus
	} else if surplus < f.direct || f.direct > noise && surplus < f.direct+noise {
		f.direct += (surplus - f.direct) / float64(f.seen)
	}
	f.largest = max(f.largest, f.direct)
	t.canary = max(0, t.canary-f.direct)
	f.routed += loadGain * (t.baseline + t.canary - f.routed)
	return t
}

// isRouted says whether the canary lately has half of a weight's share, unless the baseline is seen to have kept it.
func isRouted(reference, rollout []interval, weight float64) bool {
	recent := rollout[max(0, len(rollout)-earlyIntervals):]
	now, half := meanOf(recent), weight/200
	// An acceptance test's few requests can be a large share of a quiet service's.
	if now.canary*float64(len(recent)) < minMissing || now.canary < half*(now.baseline+now.canary) {
		return false
	}
	usual := meanOf(latest(reference)).baseline
	return len(reference) == 0 || now.baseline < usual*(1-half) || usual == 0 && now.baseline > 0
}

func meanOf(intervals []interval) (mean traffic) {
	for _, o := range intervals {
		mean.baseline += o.baseline / float64(len(intervals))
		mean.canary += o.canary / float64(len(intervals))
	}
	return mean
}
