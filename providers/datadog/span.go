package datadog

import "time"

// Datadog stamps a point with the start of its step, and aligns steps to Unix time. Times here are Unix seconds.
const (
	// resolution is the width of the Agent's buckets for traces and DogStatsD. A finer rollup would split none.
	resolution = 10
	// coarsest is the widest step that is asked for.
	coarsest = 600
	// mostSteps of a span go in one query. With the steps around it that stays under 300 points,
	// beyond which Datadog widens a rollup.
	mostSteps = 150
)

// span holds the points from its start and before its end. Both are multiples of the resolution.
type span struct{ from, to int64 }

// between moves both times back to the resolution, so that adjoining spans still adjoin.
func between(start, end time.Time) span {
	return span{floor(start.Unix(), resolution), floor(end.Unix(), resolution)}
}

func floor(t, step int64) int64 { return t - t%step }

func seconds(d time.Duration) int64 { return int64(d / time.Second) }

// step is the widest rollup that has no point across either end.
func (s span) step() int64 { return gcd(gcd(s.from, s.to), coarsest) }

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// pieces cuts a span that is too long for its step: fine steps at its ends, and coarse ones between.
func (s span) pieces() (pieces []span) {
	for s.to-s.from > mostSteps*s.step() {
		cut := floor(s.from, coarsest) + coarsest
		if s.from%coarsest == 0 {
			cut = min(floor(s.to, coarsest), s.from+mostSteps*coarsest)
		}
		pieces, s.from = append(pieces, span{s.from, cut}), cut
	}
	if s.from < s.to {
		pieces = append(pieces, s)
	}
	return pieces
}
