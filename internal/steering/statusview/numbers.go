package statusview

import (
	"math"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/judge"
)

// unitOf picks the unit for a metric's numbers of about this size.
func unitOf(m v1alpha1.MetricStatus, size float64) amount.Unit {
	switch judge.Kind(m.Type) {
	case judge.ErrorRate, judge.Ratio, judge.Drift:
		return amount.Share
	case judge.Latency:
		return amount.TimeUnit(math.Abs(size))
	default:
		return amount.ShortUnit(math.Abs(size))
	}
}

// effectUnit is the unit of a metric's change, its interval and its tolerance.
func effectUnit(m v1alpha1.MetricStatus) amount.Unit {
	u := unitOf(m, m.Effect.Tolerance)
	switch {
	case m.Effect.Relative:
		return amount.Share
	case u == amount.Share:
		return amount.Points
	}
	return u
}

// Value writes one of a metric's values in the unit that people read.
func Value(m v1alpha1.MetricStatus, x float64) string { return unitOf(m, x).Of(x) }

// Change is the effect with its interval, such as "+35% (+27 to +44)".
func Change(m v1alpha1.MetricStatus) string {
	e, u := m.Effect, effectUnit(m)
	return amount.Effect(*e).Text(u.Change, u.Suffix)
}

// Tolerance has the sign of the side on which harm lies.
func Tolerance(m v1alpha1.MetricStatus) string { return Amount(m, HarmSign(m)*m.Effect.Tolerance) }

// Amount writes a number that is on the scale of the metric's effect.
func Amount(m v1alpha1.MetricStatus, x float64) string {
	u := effectUnit(m)
	return u.Change(x) + u.Suffix
}

// HarmSign is that of a change for the worse.
func HarmSign(m v1alpha1.MetricStatus) float64 {
	if judge.Direction(m.Better) == judge.Higher {
		return -1
	}
	return 1
}

func verdict(m v1alpha1.MetricStatus) string {
	if m.Advisory {
		return printable.Line(m.Verdict) + " (advisory)"
	}
	return printable.Line(m.Verdict)
}

// QuantileNote stands wherever a latency's quantile does, since people will hold that against their own charts.
const QuantileNote = "Gavel estimates a latency within its histogram bucket on a curve. " +
	"Grafana's histogram_quantile draws a straight line, and often shows more."

// ShowsQuantile reports whether a metric's values are such estimates.
func ShowsQuantile(m v1alpha1.MetricStatus) bool {
	return judge.Kind(m.Type) == judge.Latency && m.Effect != nil && !m.ByMean
}
