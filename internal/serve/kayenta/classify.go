package kayenta

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"k8s.io/utils/ptr"

	"github.com/gavel-judge/gavel/stats"
)

const (
	confidence = 0.98
	// defaultOutlierFactor is Kayenta's, in interquartile ranges.
	defaultOutlierFactor = 3
	// band is the part of the estimate by which the interval must clear zero.
	band = 0.25
)

type summary struct {
	Count int    `json:"count"`
	Min   number `json:"min"`
	Max   number `json:"max"`
	Mean  number `json:"mean"`
	Std   number `json:"std"`
}

func classify(m *metric, p pair) metricResult {
	o := &m.Analysis.Canary
	control, experiment := o.prepare(p.Values.Control), o.prepare(p.Values.Experiment)
	r := metricResult{
		Name: p.Name, ID: p.ID, Tags: map[string]string{}, Groups: append([]string{}, m.Groups...), Muted: o.Muted,
		Control: sideMetadata{summarize(control)}, Experiment: sideMetadata{summarize(experiment)},
		Label: Pass, Metadata: &resultMetadata{Ratio: 1},
	}
	maps.Copy(r.Tags, p.Tags)
	switch empty := len(control) == 0 || len(experiment) == 0; {
	case empty && o.NaNStrategy == "replace":
	case empty && o.MustHaveData && !o.Critical:
		r.Label, r.Reason = noDataFails, "Missing data for "+p.Name
	case empty:
		r.Label, r.Reason, r.Critical = noData, "Missing data for "+p.Name, o.Critical
	case slices.Equal(control, experiment):
		r.Reason = "The Canary and Baseline data are identical"
	case min(control[0], experiment[0]) < max(control[len(control)-1], experiment[len(experiment)-1]):
		o.compare(&r, control, experiment)
	}
	return r
}

// prepare returns a side's values sorted, without NaN and outliers.
func (o *options) prepare(raw []number) []float64 {
	values := make([]float64, 0, len(raw))
	for _, n := range raw {
		if value := float64(n); !math.IsNaN(value) {
			values = append(values, value)
		} else if o.NaNStrategy == "replace" {
			values = append(values, 0)
		}
	}
	slices.Sort(values)
	if o.Outliers.Strategy != "remove" || len(values) == 0 {
		return values
	}
	first, third := percentile(values, 0.25), percentile(values, 0.75)
	reach := ptr.Deref(o.Outliers.Factor, defaultOutlierFactor) * (third - first)
	lower, upper := min(percentile(values, 0.01), first-reach), max(percentile(values, 0.99), third+reach)
	return slices.DeleteFunc(values, func(value float64) bool { return value < lower || value > upper })
}

// percentile is Hyndman and Fan's type 7, which gonum lacks.
func percentile(sorted []float64, share float64) float64 {
	whole, part := math.Modf(share * float64(len(sorted)-1))
	below, above := sorted[int(whole)], sorted[min(int(whole)+1, len(sorted)-1)]
	return below + part*(above-below)
}

func summarize(sorted []float64) summary {
	if len(sorted) == 0 {
		return summary{}
	}
	mean, deviation := stat.MeanStdDev(sorted, nil)
	if sorted[0] == sorted[len(sorted)-1] {
		mean, deviation = sorted[0], 0
	}
	return summary{len(sorted), number(sorted[0]), number(sorted[len(sorted)-1]), number(mean), number(deviation)}
}

// unrankable says where Kayenta's test fails: a single point against another, or against only zeros.
func unrankable(a, b summary) bool {
	return a.Count == 1 && (b.Count == 1 || b.Min == 0 && b.Max == 0)
}

func (o *options) compare(r *metricResult, control, experiment []float64) {
	c, e := r.Control.Stats, r.Experiment.Stats
	test, err := stats.NewMannWhitney(experiment, control)
	if err != nil || unrankable(c, e) || unrankable(e, c) {
		r.Label, r.Reason, r.Metadata = unclassified, "Metric Classification Failed", nil
		return
	}
	if r.Metadata.Ratio = e.Mean / c.Mean; c.Mean == 0 || e.Mean == 0 {
		r.Metadata.Ratio = number(math.NaN())
	}
	size, none := float64(r.Metadata.Ratio), 1.0
	if o.EffectSize.Measure == "cles" {
		size, none = test.Superiority(), 0.5
	}
	// Written so that a size of NaN passes every gate.
	atLeast := func(gate *float64) bool { return !(size < ptr.Deref(gate, none)) }
	atMost := func(gate *float64) bool { return !(size > ptr.Deref(gate, none)) }

	shift := test.Shift(confidence)
	switch room := band * math.Abs(shift.Estimate); {
	case o.Direction != "decrease" && shift.Low > room && atLeast(o.EffectSize.AllowedIncrease):
		r.Label, r.Critical = high, o.Critical && atLeast(o.EffectSize.CriticalIncrease)
	case o.Direction != "increase" && shift.High < -room && atMost(o.EffectSize.AllowedDecrease):
		r.Label, r.Critical = low, o.Critical && atMost(o.EffectSize.CriticalDecrease)
	default:
		return
	}
	if r.Reason = r.Name + " was classified as " + string(r.Label); r.Critical {
		r.Reason = "The metric " + r.Reason + " (Critical)"
	}
}
