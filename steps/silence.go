package steps

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge"
)

// Where only a version's own pods count its requests, a dead canary shows no errors. It shows nothing at all.

const (
	// longestSilence outlasts a pod's restart and a reload of the scrape targets.
	longestSilence = 2 * time.Minute
	// leastSilentLooks is one more than the scrapes that may be lost in a row, for a store that scrapes seldom.
	leastSilentLooks = 3
	// Log odds against a silence being chance: 1 in 160,000 takes the traffic away, and 1 in 150 holds the step.
	silenceEvidence, silenceDoubt = 12, 5
	// leastMissed is the least weight whose requests can be missed from the baseline's, which rise and fall
	// by a few percent in that time. Below it, affinity may also give the canary none of a hundred users.
	leastMissed = 5
	// flowMemory is the weight of the past in the rate of requests, which thus follows about four intervals.
	flowMemory = 0.75
)

// Flow is the service's recent traffic, from the intervals in which the canary was not silent.
type Flow struct {
	Requests float64 `json:"requests,omitempty"`
	Seconds  float64 `json:"seconds,omitempty"`
	// Lull is the longest time without any request after which they came back, as they do when callers work in batches.
	Lull time.Duration `json:"lull,omitempty"`
}

// Silence is the time since the canary last reported anything, while it had traffic.
type Silence struct {
	For   time.Duration `json:"for,omitempty"`
	Looks int           `json:"looks,omitempty"`
	// Baseline counts the baseline's requests meanwhile, and Evidence is the log odds that none of them went to the canary.
	Baseline float64 `json:"baseline,omitempty"`
	Evidence float64 `json:"evidence,omitempty"`
	// Blank is for how much of that time, up to now, the baseline has been silent too.
	Blank time.Duration `json:"blank,omitempty"`
}

// requestsIn counts an interval's requests, and says whether the canary reported.
// With no metric that counts requests, any sample will do for that.
func requestsIn(o judge.Observation, v judge.Verdict) (r judge.Requests, reported bool) {
	counted := false
	for _, m := range v.Metrics {
		if m.Due > 0 {
			reported = true // its silence says nothing yet
			continue
		}
		samples := o.Metrics[m.Name]
		r.Include(m.Kind, samples)
		counted, reported = counted || m.Kind.CountsRequests(), reported || len(samples.Canary) > 0
	}
	return r, r.Canary > 0 || reported && !counted
}

// listen adds an interval to the flow, or to the canary's silence.
func (s *State) listen(o judge.Observation, stage judge.Stage, r judge.Requests, reported bool) {
	span, quiet := o.End.Sub(o.Start), &s.Silence
	if r.Baseline+r.Canary > 0 {
		s.Flow.Lull, quiet.Blank = max(s.Flow.Lull, quiet.Blank), 0
	}
	switch {
	case stage.Mode == judge.Before || stage.Mode == judge.Shadow:
		s.Flow.add(r.Baseline, span)
		*quiet = Silence{}
	case reported:
		s.Flow.add(r.Baseline+r.Canary+quiet.Baseline, span+quiet.For)
		*quiet = Silence{}
	case !stage.Settling && o.Shifted.IsZero():
		quiet.For, quiet.Looks, quiet.Baseline = quiet.For+span, quiet.Looks+1, quiet.Baseline+r.Baseline
		// Even at 100% a few callers may be on their way to the baseline.
		quiet.Evidence -= r.Baseline * math.Log1p(-min(0.9, o.Weight/100))
		if r.Baseline == 0 {
			quiet.Blank += span
		}
	}
}

func (f *Flow) add(requests float64, span time.Duration) {
	f.Requests, f.Seconds = flowMemory*f.Requests+requests, flowMemory*f.Seconds+span.Seconds()
}

// against is the log odds against so long a time without requests. It allows for a rate that few requests have shown.
func (f Flow) against(blank time.Duration) float64 {
	if f.Requests == 0 {
		return 0
	}
	return f.Requests * math.Log1p(blank.Seconds()/f.Seconds)
}

// hushed says that the canary is too quiet to pass, though perhaps only a scrape was lost.
func (s State) hushed() bool {
	return max(s.Silence.Evidence, s.Flow.against(s.Silence.Blank)) >= silenceDoubt
}

// blank reports whether the whole service has been silent for this long, and for longer than its traffic explains.
func (s State) blank(least time.Duration) bool {
	return s.Silence.Blank >= max(least, 2*s.Flow.Lull) && s.Flow.against(s.Silence.Blank) >= silenceEvidence
}

// missing reports whether the canary's share has left the baseline, so that those requests are counted nowhere.
func (s State) missing(weight float64) bool {
	if s.Flow.Requests == 0 || weight < leastMissed {
		return false
	}
	usual := s.Flow.Requests / s.Flow.Seconds * s.Silence.For.Seconds()
	// Nearer to the baseline's share than to all of the usual requests, by two standard errors.
	return s.Silence.Baseline < usual*(1-weight/200)-2*math.Sqrt(usual)
}

// silenceLimit leaves a canary that is slow to start its warm-up.
func (p Plan) silenceLimit() time.Duration {
	return max(min(longestSilence, cmp.Or(p.MaxBlind, longestSilence)), p.Warmup)
}

// unseen deals with a canary that has traffic and has been silent for too long. It reports false for any other.
func (p Plan) unseen(s State, o judge.Observation, v judge.Verdict) (State, []Event, bool) {
	quiet, weight := s.Silence, p.step(s.Step).Weight
	if o.Planned > 0 {
		weight = o.Weight
	}
	if quiet.For < p.silenceLimit() || quiet.Looks < leastSilentLooks {
		return s, nil, false
	}
	var events []Event
	silent := fmt.Sprintf("the canary has reported no requests for %s", amount.Duration(quiet.For))
	switch alone := quiet.Evidence >= silenceEvidence; {
	case weight == 100 && s.blank(p.silenceLimit()), weight == 100 && alone && !s.Retreated:
		s.Silence.Blank = 0 // it may be the canary's doing, so it is no lull
		s, events = p.retreat(s, silent)
	case alone && s.missing(weight):
		s, events = p.Reject(p.withdrawn(s, Withdrawal{Until: UntilResumed}), Cause{ReasonCanarySilent,
			silent + ", while the baseline has lost that share; the canary is down, or its metrics are not collected"})
	case alone && p.step(s.Step).Sticky && weight < leastMissed:
		s, events = p.setAside(s, Cause{string(judge.StickyTraffic),
			silent + "; affinity may have given it no user at so small a weight, or else it is down"})
	case alone:
		if v.Obstacle != "" {
			silent += "; " + v.Reason
		}
		s, events = p.setAside(s, Cause{string(judge.SplitAbsent), silent})
	case s.blank(p.MaxBlind) && !p.FixedTraffic:
		s, events = p.withdraw(s, Withdrawal{Until: UntilRequests},
			Cause{string(judge.NoData), "neither version has reported a request for " + amount.Duration(quiet.Blank)},
			"Gavel returns the traffic when requests show again.")
	default:
		return s, nil, false
	}
	return s, events, true
}
