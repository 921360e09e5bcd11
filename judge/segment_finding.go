package judge

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/segment"
)

const (
	// shownSegments is how many of a metric's segments a verdict lists.
	shownSegments = 3
	// holdingEvidence is the log wealth at which a segment holds the rollout: half the capital of all segments together.
	// Among eight or more, no single interval gives that.
	holdingEvidence = -math.Ln2
)

// SegmentEvidence is a metric's evidence in one segment.
type SegmentEvidence struct {
	// Name is empty for the requests that no other segment holds.
	Name string `json:"name"`
	// Outcome can be Pass or Suspect only for a required segment, since no other is tested for safety.
	Outcome Outcome `json:"outcome"`
	// Tolerances is how many tolerances worse than the baseline the canary is estimated to be.
	Tolerances    float64 `json:"tolerances"`
	CanarySamples int64   `json:"canarySamples"`
	// Reason is a clause that names the segment.
	Reason string `json:"reason"`
}

// segmentStanding is where a segment's tests stand: harmful, unsettled or open.
type segmentStanding struct {
	standing standing
	place    int
	// bank has the test that leans most toward harm.
	bank           *segment.Bank
	evidence, lean float64
}

func (s *segments) standing(place int) segmentStanding {
	at := segmentStanding{place: place, bank: &s.Main, evidence: s.Main.Evidence(place)}
	if s.of.hasTail() && s.Tail.Evidence(place) > max(holdingEvidence, at.evidence) {
		at.bank, at.evidence = &s.Tail, s.Tail.Evidence(place)
	}
	switch at.lean = at.bank.Lean(place); {
	case at.evidence <= holdingEvidence:
		at.evidence = holdingEvidence
	case at.evidence >= math.Log(s.threshold()):
		at.standing = harmful
	case s.Silent[place] <= maxSilence:
		at.standing = unsettled
	default:
		// No more requests come that could settle it.
		at.evidence = holdingEvidence
	}
	return at
}

// worst gives the segments that look worst, worst first.
func (s *segments) worst() []segmentStanding {
	worse := func(a, b segmentStanding) int {
		return cmp.Or(cmp.Compare(b.evidence, a.evidence), cmp.Compare(b.lean, a.lean), cmp.Compare(a.place, b.place))
	}
	worst := make([]segmentStanding, 0, shownSegments+1)
	for place := range s.Names {
		at := s.standing(place)
		if at.bank.Samples[place] <= 0 || len(worst) == shownSegments && worse(at, worst[shownSegments-1]) > 0 {
			continue
		}
		rank, _ := slices.BinarySearchFunc(worst, at, worse)
		worst = slices.Insert(worst, rank, at)[:min(shownSegments, len(worst)+1)]
	}
	return worst
}

// amend adds the segments to the finding on the total. One can fail the canary, or hold it while it looks harmed.
func (s *segments) amend(f *finding, stage Stage) {
	if s == nil {
		return
	}
	worst := s.worst()
	for _, at := range worst {
		f.Segments = append(f.Segments, s.evidence(at))
	}
	if len(worst) > 0 {
		at, shown := worst[0], f.Segments[0]
		f.unproven = f.unproven && at.standing != unsettled
		switch failed := f.Outcome == Fail && f.unattributed == nil; {
		case failed && at.bank.Dominates(at.place):
			f.Reason += "; most of it " + shown.Reason
		case failed:
		case at.standing == harmful:
			f.Outcome, f.Reason, f.urgency = Fail, shown.Reason, shown.Tolerances
			f.obstacle, f.excused, f.unattributed = "", false, nil
		case at.standing == unsettled && f.Outcome == Pass && (stage.Mode == Compare || stage.Mode == Shadow):
			f.Outcome, f.Reason, f.urgency = Undecided, shown.Reason, shown.Tolerances
		}
	}
	if s.holdInDoubt(f, stage, &s.Main); s.of.hasTail() {
		s.holdInDoubt(f, stage, &s.Tail)
	}
	for i, m := range s.required {
		s.require(f, i+1, m.find(stage))
	}
	if s.Crowded && f.Outcome != Fail {
		f.Reason += fmt.Sprintf("; segments beyond the busiest %d are judged as one", MaxSegments)
	}
}

// holdInDoubt keeps the last partial step from passing while only its callers excuse a segment.
// An earlier step goes on, since the next weight brings other callers.
func (s *segments) holdInDoubt(f *finding, stage Stage, bank *segment.Bank) {
	if !bank.Doubt.Now || f.Outcome != Pass || stage.Mode != Compare || stage.Next < 100 {
		return
	}
	shown := s.evidence(segmentStanding{place: bank.Doubt.Place, bank: bank})
	f.Outcome, f.Reason, f.urgency = Undecided, shown.Reason+callersClause, shown.Tolerances
	if bank.Doubt.Looks >= maxDoubtLooks {
		f.Reason, f.obstacle, f.harmed = f.Reason+stickyAdvice, StickyTraffic, true
	}
}

// require makes a finding no better than that on a required segment.
func (s *segments) require(f *finding, place int, own finding) {
	if own.excused {
		return
	}
	shown := SegmentEvidence{
		Name: s.Names[place], Outcome: own.Outcome, CanarySamples: own.CanarySamples,
		Reason: "in the required " + s.title(place) + ", " + own.Reason,
	}
	if own.Effect != nil {
		shown.Tolerances = finite(s.of.urgency(own.Effect, Fail))
	}
	switch at := slices.IndexFunc(f.Segments, func(e SegmentEvidence) bool { return e.Name == shown.Name }); {
	case at < 0:
		f.Segments = append(f.Segments, shown)
	case f.Segments[at].Outcome != Fail:
		f.Segments[at] = shown
	}
	if own.Outcome != Pass {
		f.unproven, f.harmed = own.unproven && (f.unproven || f.Outcome == Pass), f.harmed || own.harmed
		f.required = true
	}
	graver := gravity(own.Outcome) - gravity(f.Outcome)
	undecided := graver == 0 && f.Outcome == Undecided && f.obstacle == ""
	if graver > 0 || undecided && (own.obstacle != "" || own.urgency > f.urgency) {
		f.Outcome, f.Reason, f.urgency = own.Outcome, shown.Reason, own.urgency
		f.obstacle, f.excused = own.obstacle, false
	}
}

// title names a segment. Its name comes from requests, so it is quoted.
// That includes backticks, which mark a command wherever a sentence is shown.
func (s *segments) title(place int) string {
	if place == 0 {
		return "the requests outside the named segments"
	}
	return strings.Join(s.of.Segments.By, ",") + " " + strings.ReplaceAll(strconv.Quote(s.Names[place]), "`", `\x60`)
}

// evidence words a segment, such as `in route "/pay", the rate of errors is 2.3% against 0.3%, +2 points,
// beyond the 0.25-point tolerance; 900 canary requests`. It gives no interval, which picking the worst would falsify.
func (s *segments) evidence(at segmentStanding) SegmentEvidence {
	m, bank := s.of, at.bank
	e := SegmentEvidence{
		Name: s.Names[at.place], Outcome: at.standing.outcome(),
		Tolerances: bank.Effect.At(at.place), CanarySamples: whole(bank.Samples.At(at.place)),
	}
	baseline, canary := bank.Baseline.At(at.place), bank.Canary.At(at.place)
	effect := m.absolute(baseline, canary, span{value: canary - baseline}).effect
	figures := s.subject() + " is " + m.amount(canary) + " against " + m.amount(baseline) + ", " +
		m.estimate(&effect)
	if bank == &s.Tail {
		figures = amount.Percent(canary) + " of the requests lie far beyond " + amount.Percentile(m.Quantile) +
			" latency, against " + amount.Percent(baseline)
	}
	switch {
	case at.standing == unsettled:
		figures += m.conclusion(unsettled, nil)
	case at.standing == harmful && bank == &s.Tail:
		figures += ", which is more than the tolerance has room for"
	case at.standing == harmful:
		figures += m.conclusion(harmful, &effect)
	}
	e.Reason = "in " + s.title(at.place) + ", " + figures + "; " +
		amount.Count(float64(e.CanarySamples)) + " canary " + m.noun(e.CanarySamples)
	return e
}

func (s *segments) subject() string {
	switch m := s.of; {
	case m.Kind == ErrorRate:
		return "the rate of " + m.Name
	case m.Kind != Latency:
		return m.Name
	case m.Usual.Sum > 0:
		return "mean latency"
	}
	return amount.Percentile(s.bodyQuantile()) + " latency"
}
