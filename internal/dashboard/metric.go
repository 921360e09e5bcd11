package dashboard

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

type metricView struct {
	Name, Kind, Sentence       string
	Verdict                    badge
	Baseline, Canary           string
	Change, Tolerance, Samples string
	// Grafana says why the user's own charts may show another number.
	Grafana  string
	Gauge    *gauge
	Charts   []*chart
	Bars     []bar
	Segments []v1alpha1.SegmentStatus
	// Culprit names a segment that has failed, which the total's figures may not show.
	Culprit   string
	Selection providers.Selection
}

func metricOf(m v1alpha1.MetricStatus, e *v1alpha1.Experiment, state statusview.State, p period, h evidence.History) metricView {
	const none = "–"
	v := metricView{
		Name: m.Name, Kind: kindOf(m, spec.Metrics(e.Spec.RolloutSpec)), Sentence: m.Message, Verdict: badgeOf(m.Verdict),
		Baseline: none, Canary: none, Change: "no comparison yet", Tolerance: none, Gauge: gaugeOf(m),
		Samples: fmt.Sprintf("%s baseline and %s canary samples",
			amount.Count(float64(m.BaselineSamples)), amount.Count(float64(m.CanarySamples))),
		Grafana: grafanaNote(m, h.Points), Bars: barsOf(m, h.Distributions[m.Name]), Selection: h.Selections[m.Name],
	}
	// A metric's name and a percentile keep their spelling.
	if v.Sentence != "" && !strings.HasPrefix(v.Sentence, m.Name) && !startsWithPercentile.MatchString(v.Sentence) {
		v.Sentence = capitalised(v.Sentence)
	}
	if m.Effect != nil {
		v.Change, v.Tolerance = statusview.Change(m), statusview.Tolerance(m)
	}
	if m.Effect != nil && judge.Kind(m.Type) != judge.Drift {
		v.Baseline, v.Canary = statusview.Value(m, m.Baseline), statusview.Value(m, m.Canary)
	}
	if note := statusview.PassNote(e, state); note != "" && m.Verdict == string(judge.Pass) {
		if v.Verdict.Text += " " + note; state.Outdated() {
			v.Verdict.Tone = statusview.Idle
		}
	}
	charts := []*chart{valuesChart(p, m, h.Points), effectChart(p, m, h.Points)}
	v.Charts = slices.DeleteFunc(charts, func(c *chart) bool { return c == nil })
	for _, s := range m.Segments {
		s.Name = cmp.Or(s.Name, "all others")
		if v.Segments = append(v.Segments, s); s.Verdict == string(judge.Fail) {
			v.Culprit = cmp.Or(v.Culprit, s.Name)
		}
	}
	return v
}

var startsWithPercentile = regexp.MustCompile(`^p\d`)

// grafanaNote gives both estimates for the latest point, where the history has one.
func grafanaNote(m v1alpha1.MetricStatus, points []evidence.Point) string {
	if m.ByMean {
		return "These figures are means, not the quantile that Grafana's histogram_quantile shows."
	} else if !statusview.ShowsQuantile(m) {
		return ""
	}
	for _, point := range slices.Backward(points) {
		if r := point.Metrics[m.Name]; r.Linear.Baseline.Samples > 0 && r.Linear.Canary.Samples > 0 {
			return fmt.Sprintf("%s For the chart's last point with both versions, Gavel has %s against %s, and histogram_quantile %s against %s.",
				statusview.QuantileNote, statusview.Value(m, r.Canary.Value), statusview.Value(m, r.Baseline.Value),
				statusview.Value(m, r.Linear.Canary.Value), statusview.Value(m, r.Linear.Baseline.Value))
		}
	}
	return statusview.QuantileNote
}

func kindOf(m v1alpha1.MetricStatus, specs []v1alpha1.Metric) string {
	kind := strings.ToLower(m.Type)
	switch i := slices.IndexFunc(specs, func(s v1alpha1.Metric) bool { return s.Name == m.Name }); {
	case judge.Kind(m.Type) == judge.ErrorRate:
		kind = "error rate"
	case m.ByMean:
		kind = "mean latency"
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
