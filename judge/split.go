package judge

import (
	"fmt"
	"math"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
	"github.com/gavel-judge/gavel/judge/internal/variance"
	"github.com/gavel-judge/gavel/stats"
)

const (
	// stickiness is the factor by which the canary's odds of getting a request may differ from its weight's,
	// as they do when a few busy users stick to one version.
	stickiness = 2
	// fewestUsers is the number of equally busy users that a route with affinity is taken to have at least.
	// With fewer, the versions' users differ by more than a usual tolerance in any case.
	fewestUsers = 120
	// usersZ is the standard errors by which the canary's share of those users may miss its weight.
	usersZ = 3
	// minShareAtFull is the least share at 100%. The baseline may be scaled down after a promotion,
	// so few may still use it.
	minShareAtFull = 0.9
	// splitEvidence is the CUSUM of log e-values that holds a rollout: more than two capped intervals give.
	splitEvidence = 7
	// lostScrapes is how many intervals in a row a version that has had requests may go unseen.
	// One lost scrape can empty the intervals on both sides of it.
	lostScrapes = 2
	// minDue is the number of requests whose absence chance explains less than once in 100 intervals.
	minDue = 5
	// minTested is enough requests to show a route that is ignored, at any weight far from the share that it leaves.
	minTested = 100
)

// split tests the canary's share of the requests against its weight.
type split struct {
	// Step counts the canary's requests among all of this step's. Settled leaves out the shift, and fades.
	Step    stats.Count `cbor:"step,omitzero"`
	Settled stats.Count `cbor:"settled,omitzero"`
	Weight  float64     `cbor:"weight,omitzero"`
	Sticky  bool        `cbor:"sticky,omitzero"`
	// Busiest is the most requests in one interval while the weight was settling.
	Busiest float64 `cbor:"busiest,omitzero"`
	// TooFew and TooMany are CUSUMs of the log e-values for a share outside its band.
	TooFew  float64 `cbor:"tooFew,omitzero"`
	TooMany float64 `cbor:"tooMany,omitzero"`
	// Gap counts the intervals since both versions were last seen.
	Gap      float64 `cbor:"gap,omitzero"`
	BothSeen bool    `cbor:"bothSeen,omitzero"`
}

// band is the range of shares that the weight may give.
func (s *split) band() (low, high float64) {
	low, high = band(s.Weight)
	if s.Sticky && s.Weight < 1 {
		// At a small weight the canary may draw no user at all, or one who is as busy as several.
		chance := usersZ * math.Sqrt(arith.Bernoulli(s.Weight)/fewestUsers)
		return max(0, min(low, s.Weight-chance)), min(1, max(high, s.Weight+chance+usersZ/float64(fewestUsers)))
	}
	return low, high
}

func band(weight float64) (low, high float64) {
	if weight == 1 {
		return minShareAtFull, 1
	}
	return weight / (weight + (1-weight)*stickiness), weight / (weight + (1-weight)/stickiness)
}

func (s *split) observe(r Requests, d *direct, l *look) {
	if l.Fresh || l.weight != s.Weight {
		d.leave(s)
		*s = split{Weight: l.weight, Sticky: l.Sticky}
	}
	now := stats.Count{Events: r.Canary, Total: r.Canary + r.Baseline}
	switch settling := l.shifted || l.Settling; {
	case l.Mode == Shadow || l.Mode == Matched || now.Total < arith.MinCount:
	case l.Mode == Before && !settling:
		d.observeBefore(now)
	case l.Mode == Before:
	case !settling:
		s.test(now, d)
	case s.Settled.Total == 0:
		s.Step, s.Busiest = now, max(s.Busiest, now.Total)
	}
}

func (s *split) test(now stats.Count, d *direct) {
	canary, baseline := now.Events, now.Total-now.Events
	// A version is unseen when it has no requests though several were due.
	unseen := canary == 0 && baseline*s.Weight >= minDue ||
		baseline == 0 && canary*(1-s.Weight) >= minDue && !d.hidesBaseline(s.Weight)
	if !unseen {
		s.Gap, s.BothSeen = 0, true
	} else if s.Gap++; s.BothSeen && s.Gap <= lostScrapes {
		return
	}
	if s.Settled.Total == 0 || s.BothSeen && s.Gap == lostScrapes+1 {
		s.Step, s.Settled = stats.Count{}, stats.Count{}
	}
	s.Step = arith.Plus(s.Step, now)
	if d.found() && s.Weight == 1 {
		now = d.routedOf(now)
	}
	s.Settled = arith.Plus(arith.Shrink(s.Settled, 1/variance.LevelMemory), now)
	low, high := s.band()
	s.TooFew = accumulate(s.TooFew, now, low, low/2)
	if !unseen && s.Weight < 1 && d.explains(now, s) {
		s.TooMany = max(0, s.TooMany-sequential.IntervalCap)
	} else {
		s.TooMany = accumulate(s.TooMany, now, high, (1+high)/2)
	}
}

// accumulate adds the capped evidence for a share of alternative against one of edge.
func accumulate(evidence float64, now stats.Count, edge, alternative float64) float64 {
	if edge == alternative {
		return 0 // the band is open on this side
	}
	var gained [1]float64
	bet := stats.Proportions{X: now, Centre: edge}
	bet.LogEvidence(gained[:], 0, []float64{alternative - edge}, 4*sequential.IntervalCap)
	return min(splitEvidence+sequential.IntervalCap, max(0, evidence+min(sequential.IntervalCap, gained[0])))
}

// doubtful says that the share has been outside its band, though perhaps not for long enough to say so.
func (s *split) doubtful() bool {
	low, high := s.band()
	share := s.Settled.Rate()
	return s.TooFew > sequential.Suspicious && share < low || s.TooMany > sequential.Suspicious && share > high
}

// surplus says that the canary may have too many requests. A pass would add to them, so less than a doubt holds it.
// The share as a whole counts too: one interval adds only so much to TooMany, and a few requests can take that away.
func (s *split) surplus(d *direct) bool {
	_, high := s.band()
	least, _ := s.Settled.Wilson(riseZ)
	return !d.found() && (s.TooMany > 0 && s.Step.Rate() > high || least > high)
}

// untested says that nearly all of the step's requests so far came while its weight was settling.
// A scrape can leave an interval only a sliver of its requests, and that shows nothing.
func (s *split) untested() bool {
	return s.Step.Total > 0 && (s.Settled.Total == 0 || s.Step.Total < min(s.Busiest/2, minTested))
}

func (s *split) wrong() bool { return s.doubtful() && max(s.TooFew, s.TooMany) >= splitEvidence }

func (s *split) baselineNeverSeen() bool {
	return s.wrong() && !s.BothSeen && s.Step.Events == s.Step.Total
}

func (s *split) obstacle() (Obstacle, string) {
	if !s.wrong() {
		return "", ""
	}
	share, weight := s.Settled.Rate(), amount.Percent(s.Weight)
	low, high := band(1 - s.Weight)
	const advice = "the callers may bypass the route, or the version label may be wrong"
	switch {
	case share < s.Weight/100:
		return SplitAbsent, fmt.Sprintf("the canary gets none of %s requests at a weight of %s; %s",
			amount.Count(s.Step.Total), weight, advice)
	case 1-share < (1-s.Weight)/100:
		return SplitAbsent, fmt.Sprintf("the baseline gets none of %s requests while the canary's weight is %s; %s; "+
			"send any load test through the route", amount.Count(s.Step.Total), weight, advice)
	case arith.Within(share, low, high) && math.Abs(share-(1-s.Weight)) < 0.1:
		return SplitInverted, fmt.Sprintf("the canary gets %s of the requests at a weight of %s, "+
			"which is the baseline's share; the destinations or their labels may be swapped", amount.Percent(share), weight)
	case s.Sticky:
		return StickyTraffic, fmt.Sprintf("the canary gets %s of the requests at a weight of %s; with affinity, a few busy "+
			"users do that, as do callers that bypass the route", amount.Percent(share), weight)
	default:
		return SplitOff, fmt.Sprintf("the canary gets %s of the requests at a weight of %s; "+
			"some callers may bypass the route", amount.Percent(share), weight)
	}
}
