package dashboard

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
	"github.com/gavel-judge/gavel/judge"
)

// periodOf spans a run's data and its shifts. It reports false until the canary has had traffic.
func periodOf(run *v1alpha1.Run) (period, bool) {
	if run == nil || len(run.Shifts) == 0 || run.ReadFrom == nil || run.ReadUpTo == nil {
		return period{}, false
	}
	p := period{from: run.ReadFrom.Time, to: run.ReadUpTo.Time}
	if last := run.Shifts[len(run.Shifts)-1].Time.Time; last.After(p.to) {
		p.to = last
	}
	p.to = p.to.Add(max(p.to.Sub(p.from)/40, time.Millisecond))
	for _, shift := range run.Shifts {
		p.shifts = append(p.shifts, tick{At: percentage(p.at(shift.Time.Time))})
	}
	return p, true
}

func middle(p evidence.Point) time.Time { return p.Start.Add(p.End.Sub(p.Start) / 2) }

func trafficChart(p period, shifts []v1alpha1.Shift, points []evidence.Point) *chart {
	c := p.chart("Canary's share of the requests", key{"wanted", "wanted"})
	high := 10.0
	for _, shift := range shifts {
		high = max(high, shift.Weight)
	}
	for _, point := range points {
		high = max(high, 100*point.Share.Value)
	}
	y, ticks := vertical(0, min(high, 100), func(x float64) string { return amount.Percent(x / 100) })
	var wanted, observed pen
	level := y.at(0)
	wanted.to(0, level)
	for _, shift := range shifts {
		wanted.to(p.at(shift.Time.Time), level)
		level = y.at(shift.Weight)
		wanted.to(p.at(shift.Time.Time), level)
	}
	wanted.to(100, level)
	for _, point := range points {
		if point.Share.Samples > 0 {
			observed.to(p.at(middle(point)), y.at(100*point.Share.Value))
			observed.lift()
		}
	}
	if observed.Len() > 0 {
		c.Legend = append(c.Legend, key{"observed", "observed"})
	}
	c.YTicks = ticks
	c.Shapes = []shape{{"area", wanted.String() + "V100H0Z"}, {"wanted", wanted.String()}, {"observed", observed.String()}}
	// Copies and matched requests have no weight, which must not read as no traffic.
	var unweighted strings.Builder
	for i, shift := range shifts {
		if until := 100.0; shift.Mirror > 0 || shift.Matched {
			if i+1 < len(shifts) {
				until = p.at(shifts[i+1].Time.Time)
			}
			fmt.Fprintf(&unweighted, "M%.2f 0V100H%.2fV0Z", p.at(shift.Time.Time), until)
		}
	}
	if unweighted.Len() > 0 {
		c.Legend, c.Shapes = append(c.Legend, key{"band", "mirror or match"}), append(c.Shapes, shape{"band", unweighted.String()})
	}
	return c
}

// valuesChart is nil for a metric with no values of its own.
func valuesChart(p period, m v1alpha1.MetricStatus, points []evidence.Point) *chart {
	// The chart shows the quantity that the sentence does.
	values := func(point evidence.Point) evidence.Pair {
		if m.ByMean {
			return point.Metrics[m.Name].Mean
		}
		return point.Metrics[m.Name].Pair
	}
	low, high := math.Inf(1), math.Inf(-1)
	for _, point := range points {
		for _, a := range []evidence.Average{values(point).Baseline, values(point).Canary} {
			if a.Samples > 0 {
				low, high = min(low, a.Value), max(high, a.Value)
			}
		}
	}
	if low > high {
		return nil
	}
	if kind := judge.Kind(m.Type); kind == judge.ErrorRate || kind == judge.Latency {
		low, high = 0, max(high, 0.001)
	}
	c := p.chart("Each interval", key{"baseline", "baseline"}, key{"canary", "canary"})
	y, ticks := vertical(low, high, func(x float64) string { return statusview.Value(m, x) })
	line := func(pick func(evidence.Pair) evidence.Average) string {
		var path pen
		for _, point := range points {
			if a := pick(values(point)); a.Samples > 0 {
				path.to(p.at(middle(point)), y.at(a.Value))
			} else {
				path.lift()
			}
		}
		return path.String()
	}
	c.YTicks, c.Shapes = ticks, []shape{
		{"baseline", line(func(r evidence.Pair) evidence.Average { return r.Baseline })},
		{"canary", line(func(r evidence.Pair) evidence.Average { return r.Canary })},
	}
	return c
}

// effectChart shows the interval narrowing against the tolerance. It is nil until there is one.
func effectChart(p period, m v1alpha1.MetricStatus, points []evidence.Point) *chart {
	points = slices.DeleteFunc(slices.Clone(points), func(point evidence.Point) bool {
		e := point.Metrics[m.Name].Effect
		return e == nil || m.Effect == nil || e.Relative != m.Effect.Relative
	})
	if len(points) == 0 {
		return nil
	}
	// The first intervals are too wide to share an axis with the last, so they run off the chart.
	e, limit := m.Effect, statusview.HarmSign(m)*m.Effect.Tolerance
	reach := 3*e.Tolerance + math.Abs(e.Estimate)
	low, high := min(0, limit, max(e.Low, e.Estimate-reach)), max(0, limit, min(e.High, e.Estimate+reach))
	low, high = low-(high-low)/5, high+(high-low)/5
	if judge.Kind(m.Type) == judge.Drift {
		low = 0
	}
	c := p.chart("Evidence so far", key{"canary", "change"}, key{"band", "interval"}, key{"tolerance", "tolerance " + statusview.Tolerance(m)})
	y, ticks := vertical(low, high, func(x float64) string { return statusview.Amount(m, x) })
	var band, estimate pen
	for _, point := range points {
		band.to(p.at(point.End), y.at(point.Metrics[m.Name].Effect.High))
		estimate.to(p.at(point.End), y.at(point.Metrics[m.Name].Effect.Estimate))
	}
	for _, point := range slices.Backward(points) {
		band.to(p.at(point.End), y.at(point.Metrics[m.Name].Effect.Low))
	}
	level := func(x float64) string { return fmt.Sprintf("M0 %.2fH100", y.at(x)) }
	c.YTicks = ticks
	c.Shapes = []shape{{"band", band.String() + "Z"}, {"zero", level(0)}, {"tolerance", level(limit)}, {"canary", estimate.String()}}
	if c.Harm = (&zone{"0", y.percent(limit)}); limit < 0 {
		c.Harm = &zone{y.percent(limit), percentage(100 - y.at(limit))}
	}
	return c
}

// gauge draws an interval in tolerances, as `gavel status` does: every metric shares the axis, and worse is to the right.
type gauge struct {
	From, To, Estimate string
	// OpenLeft and OpenRight say that the interval runs off the axis.
	OpenLeft, OpenRight bool
}

func gaugeOf(m v1alpha1.MetricStatus) *gauge {
	e := m.Effect
	if e == nil || e.Tolerance <= 0 {
		return nil
	}
	// The template draws zero at 40% and the tolerance at 60%.
	at := func(x float64) float64 { return scale{-2, 3}.at(statusview.HarmSign(m) * x / e.Tolerance) }
	inside := func(at float64) string { return percentage(min(max(at, 0), 100)) }
	from, to := min(at(e.Low), at(e.High)), max(at(e.Low), at(e.High))
	return &gauge{inside(from), inside(to), inside(at(e.Estimate)), from < 0, to > 100}
}

// bar is one row of a distribution.
type bar struct {
	Label, Baseline, Canary    string
	BaselineWidth, CanaryWidth string
}

func barsOf(m v1alpha1.MetricStatus, bins []evidence.Bin) []bar {
	var longest scale
	for _, bin := range bins {
		longest.to = max(longest.to, bin.Baseline, bin.Canary)
	}
	edge := func(x *float64) string {
		if judge.Kind(m.Type) == judge.Latency {
			return statusview.Value(m, *x)
		}
		return amount.Number(*x, 4)
	}
	var bars []bar
	for _, bin := range bins {
		b := bar{bin.Class, fmt.Sprintf("%.1f%%", 100*bin.Baseline), fmt.Sprintf("%.1f%%", 100*bin.Canary),
			longest.percent(bin.Baseline), longest.percent(bin.Canary)}
		switch {
		case bin.UpTo != nil:
			b.Label = "to " + edge(bin.UpTo)
		case bin.Above != nil:
			b.Label = "over " + edge(bin.Above)
		case bin.Class == "" && len(bins) == 1:
			b.Label = "all"
		case bin.Class == "":
			b.Label = "the rest"
		}
		bars = append(bars, b)
	}
	return bars
}
