package spec

import (
	"slices"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

func defaultMetrics(preset string) []v1alpha1.Metric {
	metrics := []v1alpha1.Metric{
		{Name: "errors", Type: "ErrorRate", Tolerance: v1alpha1.Tolerance{Absolute: "0.25%"}},
		{Name: "p50", Type: "Latency", Quantile: 0.5, Tolerance: v1alpha1.Tolerance{Relative: "10%"}},
		{Name: "p99", Type: "Latency", Quantile: 0.99, Tolerance: v1alpha1.Tolerance{Relative: "25%"}},
		{Name: "4xx", Type: "ErrorRate", Codes: []string{"4xx"}, Tolerance: v1alpha1.Tolerance{Absolute: "2%"}},
	}
	if preset == "istio-tcp" {
		return metrics[:1] // connections have no latency and no status
	}
	return metrics
}

func defaultsOff(s v1alpha1.RolloutSpec) bool { return s.DefaultMetrics != nil && !*s.DefaultMetrics }

// Metrics returns the metrics that a spec compares: the listed ones, and then the defaults that none of them replaces.
func Metrics(s v1alpha1.RolloutSpec) []v1alpha1.Metric {
	dropped := func(standard v1alpha1.Metric) bool {
		return defaultsOff(s) || slices.ContainsFunc(s.Metrics, func(listed v1alpha1.Metric) bool {
			return listed.Name == standard.Name || measuresTheSame(listed, standard)
		})
	}
	return slices.Concat(s.Metrics, slices.DeleteFunc(defaultMetrics(s.Telemetry.Preset), dropped))
}

// measuresTheSame compares a metric with a default. Series of the user's own may count anything, so they never match.
func measuresTheSame(m, standard v1alpha1.Metric) bool {
	if m.Type != standard.Type || m.Events != "" || m.Histogram != "" {
		return false
	}
	return m.Quantile == standard.Quantile && statusClasses(m) == statusClasses(standard)
}

// statusClasses says which whole classes of status a metric counts. Single codes beside them only refine it.
func statusClasses(m v1alpha1.Metric) (counts struct{ server, client bool }) {
	counts.server = len(m.Codes) == 0 || slices.Contains(m.Codes, "5xx")
	counts.client = slices.Contains(m.Codes, "4xx")
	return counts
}

// Defaults names the metrics that the spec does not list.
func (r *Rules) Defaults() (names []string) {
	for _, m := range r.Metrics {
		if m.Default {
			names = append(names, m.Name)
		}
	}
	return names
}

// KeepingDefaults returns the rules with only the named defaults, or with all of them if nothing else could decide.
func (r *Rules) KeepingDefaults(names []string) *Rules {
	dropped := func(m providers.Metric) bool { return m.Default && !slices.Contains(names, m.Name) }
	decides := func(m providers.Metric) bool { return !m.Advisory && !dropped(m) }
	if !slices.ContainsFunc(r.Metrics, dropped) || !slices.ContainsFunc(r.Metrics, decides) {
		return r
	}
	kept := *r
	kept.Metrics = slices.DeleteFunc(slices.Clone(r.Metrics), dropped)
	kept.Judge.Metrics = make([]judge.Metric, len(kept.Metrics))
	for i, m := range kept.Metrics {
		kept.Judge.Metrics[i] = m.Metric
	}
	return &kept
}
