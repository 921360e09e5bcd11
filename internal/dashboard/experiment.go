package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// unseen stands in for the message of an object with no status yet.
const unseen = "Waiting for the controller."

// experimentView is all that a page or a report shows of an Experiment. The templates
// never see the Experiment itself, whose spec holds the addresses of webhooks.
type experimentView struct {
	Namespace, Name, Service string
	Baseline, Canary         string
	Phase                    badge
	Sentence, Next           string
	Traffic, Pods            string
	JudgedUpTo               time.Time
	Notices                  []notice
	Missing                  string
	Steps                    []stepView
	Chart                    *chart
	Metrics                  []metricView
	// Timeline has the latest event first.
	Timeline []v1alpha1.Event
}

// badge is a state in words, with a tone that picks its colour and the shape of its icon.
type badge struct{ Text, Tone string }

type notice struct {
	badge
	Message string
}

type stepView struct {
	badge
	State string
	// Holds names what a step that is to come needs besides evidence.
	Holds string
}

type metricView struct {
	Name, Kind, Sentence       string
	Verdict                    badge
	Baseline, Canary           string
	Change, Tolerance, Samples string
	Gauge                      *gauge
	Charts                     []*chart
	Bars                       []bar
	Segments                   []v1alpha1.SegmentStatus
	Selection                  providers.Selection
}

func badgeOf(state string) badge {
	switch state {
	case string(v1alpha1.Promoted), string(judge.Pass):
		return badge{state, "good"}
	case string(v1alpha1.RolledBack):
		return badge{"Rolled back", "bad"}
	case string(v1alpha1.Failed), string(judge.Fail), string(v1alpha1.SeverityError):
		return badge{state, "bad"}
	case string(judge.Suspect), string(v1alpha1.SeverityWarning):
		return badge{state, "warn"}
	case string(v1alpha1.Paused):
		return badge{state, "held"}
	case string(v1alpha1.Progressing):
		return badge{state, "busy"}
	}
	return badge{cmp.Or(state, string(v1alpha1.Pending)), "idle"}
}

func viewOf(e *v1alpha1.Experiment, h evidence.History) *experimentView {
	e = e.AsJudged()
	s := e.Status
	v := &experimentView{
		Namespace: e.Namespace, Name: e.Name, Service: string(e.Spec.Service), Phase: badgeOf(string(s.Phase)),
		Sentence: cmp.Or(s.Message, unseen), Traffic: fmt.Sprintf("%g%%", s.Weight),
		Pods: statusview.Pods(s), Steps: stepsOf(e), Timeline: slices.Clone(s.Timeline),
	}
	v.Baseline, v.Canary = e.Versions()
	slices.Reverse(v.Timeline)
	if len(v.Timeline) > 0 && v.Timeline[0].Phase == s.Phase {
		v.Next = v.Timeline[0].Next
	}
	if s.ObservedWeight != nil && !s.Phase.Ended() {
		v.Traffic += ", " + amount.Observed(*s.ObservedWeight, s.Weight) + " observed"
	}
	for _, caveat := range steering.Caveats(e) {
		v.Notices = append(v.Notices, notice{badge{"Note", "warn"}, capitalised(caveat) + "."})
	}
	for _, f := range s.Findings {
		v.Notices = append(v.Notices, notice{badge{f.Code, badgeOf(f.Severity).Tone}, f.Message})
	}
	p, started := periodOf(s.Run)
	if started {
		v.JudgedUpTo, v.Chart, v.Missing = s.Run.ReadUpTo.Time, trafficChart(p, s.Run.Shifts, h.Points), h.Missing
	}
	for _, m := range s.Metrics {
		view := metricOf(m, spec.Metrics(e.Spec.RolloutSpec))
		if note := statusview.PassNote(e); note != "" && m.Verdict == string(judge.Pass) {
			view.Verdict.Text += " " + note
		}
		view.Bars, view.Selection = barsOf(m, h.Distributions[m.Name]), h.Selections[m.Name]
		charts := []*chart{valuesChart(p, m, h.Points), effectChart(p, m, h.Points)}
		view.Charts = slices.DeleteFunc(charts, func(c *chart) bool { return c == nil })
		v.Metrics = append(v.Metrics, view)
	}
	// What failed comes first, and the rest keep the spec's order.
	slices.SortStableFunc(v.Metrics, func(a, b metricView) int {
		return cmp.Compare(rank(a.Verdict.Tone == "bad"), rank(b.Verdict.Tone == "bad"))
	})
	return v
}

// rank sorts true before false.
func rank(first bool) int {
	if first {
		return 0
	}
	return 1
}

func stepsOf(e *v1alpha1.Experiment) []stepView {
	s, plan := e.Status, spec.Steps(e.Spec.RolloutSpec)
	var views []stepView
	for i, step := range plan {
		v := stepView{badge: badge{Text: statusview.StepName(step)}}
		number := int32(i + 1)
		taken := s.Run != nil && slices.ContainsFunc(s.Run.Shifts, func(at v1alpha1.Shift) bool { return at.Step == number })
		switch {
		case number > s.Step && s.Phase.Ended():
			v.Tone, v.State = "idle", "not reached"
		case number > s.Step:
			v.Tone, v.State = "idle", "to come"
		case s.Reason == rollout.ReasonPromotedByHand && !taken:
			v.Tone, v.State = "idle", "skipped"
		case number < s.Step || s.Phase == v1alpha1.Promoted:
			v.Tone, v.State = "good", "done"
		default:
			now := badgeOf(string(s.Phase))
			v.Tone, v.State = now.Tone, strings.ToLower(now.Text)
		}
		var holds []string
		last := i == len(plan)-1
		if step.Approval == "Required" {
			holds = append(holds, "approval")
		}
		if last && e.Spec.Promotion.Schedule != "" {
			holds = append(holds, "window")
		}
		if len(step.Gates) > 0 || i == 0 && len(e.Spec.Gates) > 0 || last && len(e.Spec.Promotion.Gates) > 0 {
			holds = append(holds, "gates")
		}
		if int32(i) >= s.Step && !s.Phase.Ended() {
			v.Holds = strings.Join(holds, ", ")
		}
		views = append(views, v)
	}
	return views
}

func metricOf(m v1alpha1.MetricStatus, specs []v1alpha1.Metric) metricView {
	const none = "–"
	v := metricView{
		Name: m.Name, Kind: kindOf(m, specs), Sentence: m.Message, Verdict: badgeOf(m.Verdict), Gauge: gaugeOf(m),
		Baseline: none, Canary: none, Change: "no comparison yet", Tolerance: none, Segments: m.Segments,
		Samples: fmt.Sprintf("%s baseline and %s canary samples",
			amount.Count(float64(m.BaselineSamples)), amount.Count(float64(m.CanarySamples))),
	}
	// A metric's name and a percentile keep their spelling.
	if v.Sentence != "" && judge.Kind(m.Type) != judge.Latency && !strings.HasPrefix(v.Sentence, m.Name) {
		v.Sentence = capitalised(v.Sentence)
	}
	if m.Effect != nil {
		v.Change, v.Tolerance = statusview.Change(m), statusview.Tolerance(m)
	}
	if m.Effect != nil && judge.Kind(m.Type) != judge.Drift {
		v.Baseline, v.Canary = statusview.Value(m, m.Baseline), statusview.Value(m, m.Canary)
	}
	return v
}

func kindOf(m v1alpha1.MetricStatus, specs []v1alpha1.Metric) string {
	kind := strings.ToLower(m.Type)
	switch i := slices.IndexFunc(specs, func(s v1alpha1.Metric) bool { return s.Name == m.Name }); {
	case judge.Kind(m.Type) == judge.ErrorRate:
		kind = "error rate"
	case i >= 0 && specs[i].Quantile > 0:
		kind = amount.Percentile(specs[i].Quantile) + " latency"
	case judge.Direction(m.Better) == judge.Higher:
		kind += ", higher is better"
	}
	if m.Advisory {
		kind += ", advisory"
	}
	return kind
}

// capitalised is for Gavel's own clauses, which start with an ASCII letter.
func capitalised(clause string) string { return strings.ToUpper(clause[:1]) + clause[1:] }
