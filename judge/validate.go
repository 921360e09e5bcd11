package judge

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gavel-judge/gavel/judge/internal/arith"
)

// Limits on input, far above real use, that keep every sum and square finite.
const (
	maxMetrics = 256
	maxCount   = 1e15
)

func (c Config) validate() error {
	switch {
	case len(c.Metrics) == 0 || len(c.Metrics) > maxMetrics:
		return fmt.Errorf("metrics: there are %d, and there must be 1 to %d", len(c.Metrics), maxMetrics)
	case !arith.Within(c.FalseRollbackRate, 1e-12, 0.5):
		return fmt.Errorf("falseRollbackRate: %g is not above 0 and at most 0.5", c.FalseRollbackRate)
	case !arith.Within(c.FalsePromotionRate, 1e-12, 0.5):
		return fmt.Errorf("falsePromotionRate: %g is not above 0 and at most 0.5", c.FalsePromotionRate)
	case !arith.Within(c.InstanceSpread, 0, 1):
		return fmt.Errorf("instanceSpread: %g is not from 0 to 1", c.InstanceSpread)
	}
	for i, m := range c.Metrics {
		if m.Name == "" {
			return fmt.Errorf("metric %d: name: missing", i+1)
		}
		if slices.ContainsFunc(c.Metrics[:i], func(other Metric) bool { return other.Name == m.Name }) {
			return fmt.Errorf("metric %q: name: used twice", m.Name)
		}
		if err := m.validate(); err != nil {
			return fmt.Errorf("metric %q: %w", m.Name, err)
		}
	}
	if !slices.ContainsFunc(c.Metrics, func(m Metric) bool { return !m.Advisory }) {
		return errors.New("metrics: all are advisory, so none could decide")
	}
	return nil
}

func (m Metric) validate() error {
	low, high := -arith.MaxValue, arith.MaxValue
	switch m.Kind {
	case ErrorRate, Ratio, Drift:
		low, high = 0, 1
	case Latency:
		low = arith.MinValue
	case Mean, Gauge:
	default:
		return fmt.Errorf("kind: %q is none of ErrorRate, Latency, Ratio, Mean, Drift and Gauge", m.Kind)
	}
	switch t := m.Tolerance; {
	case m.Better != "" && m.Better != Lower && m.Better != Higher:
		return fmt.Errorf("better: %q is neither Lower nor Higher", m.Better)
	case m.Better == Higher && (m.Kind == ErrorRate || m.Kind == Latency || m.Kind == Drift):
		return fmt.Errorf("better: lower is always better for %s", m.Kind)
	case m.Kind == Latency && !arith.Within(m.Quantile, 1e-9, 1-1e-9):
		return fmt.Errorf("quantile: %g is not between 0 and 1", m.Quantile)
	case !arith.Within(t.Relative, 0, 1e6):
		return fmt.Errorf("tolerance.relative: %g is not from 0 to 1e6", t.Relative)
	case !arith.Within(t.Absolute, 0, high):
		return fmt.Errorf("tolerance.absolute: %g is not from 0 to %g", t.Absolute, high)
	case t.Relative < 1e-9 && t.Absolute < arith.MinValue:
		return errors.New("tolerance: must be above 0, " +
			"since no amount of data shows that two versions are exactly equal")
	case m.Lag < 0:
		return fmt.Errorf("lag: %s is negative", m.Lag)
	case m.Limit != nil && !arith.Within(*m.Limit, low, high):
		return fmt.Errorf("limit: %g is not from %g to %g", *m.Limit, low, high)
	}
	return m.validateSegments()
}

func (j *Judge) validate(o *Observation, s Stage) error {
	switch {
	case s.Mode < Compare || s.Mode > Watch:
		return fmt.Errorf("stage: unknown mode %d", s.Mode)
	case !(s.Next >= 0 && s.Next <= 100):
		return fmt.Errorf("stage: the next weight %g is not from 0 to 100", s.Next)
	case !(o.Weight >= 0 && o.Weight <= 100):
		return fmt.Errorf("weight: %g is not from 0 to 100", o.Weight)
	}
	for _, m := range j.metrics {
		if err := j.validateSamples(m.Kind, o.Metrics[m.Name]); err != nil {
			return fmt.Errorf("metric %q: %w", m.Name, err)
		}
	}
	return nil
}

func (j *Judge) validateSamples(kind Kind, s Samples) error {
	for i, bound := range s.Bounds {
		if math.IsNaN(bound) || math.IsInf(bound, 0) {
			return fmt.Errorf("bounds: %g is not finite; the last count holds all above the last bound", bound)
		}
		if i > 0 && bound <= s.Bounds[i-1] {
			return fmt.Errorf("bounds: %g follows %g, and they must rise", bound, s.Bounds[i-1])
		}
	}
	if !arith.Within(s.Unattributed, 0, maxCount) {
		return fmt.Errorf("unattributed: %g is not a count", s.Unattributed)
	}
	if len(s.Classes) > 0 && len(s.Bounds) > 0 {
		return errors.New("there are both bounds and classes")
	}
	j.names = append(j.names[:0], s.Classes...)
	if name, found := duplicate(j.names); found {
		return fmt.Errorf("classes: %q appears twice", name)
	}
	if err := j.validateVersion(kind, &s, s.Baseline); err != nil {
		return fmt.Errorf("baseline %w", err)
	}
	if err := j.validateVersion(kind, &s, s.Canary); err != nil {
		return fmt.Errorf("canary %w", err)
	}
	return nil
}

func (j *Judge) validateVersion(kind Kind, s *Samples, samples []Sample) error {
	for i := range samples {
		if err := samples[i].validate(kind, s); err != nil {
			return fmt.Errorf("%s: %w", samples[i].source(), err)
		}
	}
	if twice, found := j.repeated(samples); found {
		return fmt.Errorf("%s: appears twice", twice)
	}
	return nil
}

// duplicate sorts names.
func duplicate(names []string) (string, bool) {
	slices.Sort(names)
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			return names[i], true
		}
	}
	return "", false
}

func (s *Sample) validate(kind Kind, of *Samples) error {
	switch {
	case s.Segment != "" && kind == Gauge:
		return errors.New("segment: the levels of a Gauge cannot be added up")
	case !arith.Within(s.Events, 0, maxCount):
		return fmt.Errorf("events: %g is not a count", s.Events)
	case !arith.Within(s.Total, 0, maxCount):
		return fmt.Errorf("total: %g is not a count", s.Total)
	case kind == ErrorRate && s.Events > s.Total:
		return fmt.Errorf("events: %g is more than the total of %g", s.Events, s.Total)
	case !arith.Within(s.Sum, -arith.MaxValue, arith.MaxValue):
		return fmt.Errorf("sum: %g is not a number within ±%g", s.Sum, arith.MaxValue)
	case kind == Latency && s.Sum < 0:
		return fmt.Errorf("sum: %g is negative", s.Sum)
	case !arith.Within(s.Value, -arith.MaxValue, arith.MaxValue):
		return fmt.Errorf("value: %g is not a number within ±%g", s.Value, arith.MaxValue)
	}
	for _, count := range s.Counts {
		// As bits, a negative number and NaN lie above any count, so one comparison clears nearly all.
		if math.Float64bits(count) > math.Float64bits(maxCount) && count != 0 {
			return fmt.Errorf("counts: %g is not a count", count)
		}
	}
	switch n := len(s.Counts); {
	case n == 0:
	case len(of.Classes) > 0 && kind == Drift:
		if n != len(of.Classes) {
			return fmt.Errorf("counts: there are %d for %d classes", n, len(of.Classes))
		}
	case n != len(of.Bounds)+1:
		return fmt.Errorf("counts: there are %d for %d bounds, which need %d", n, len(of.Bounds), len(of.Bounds)+1)
	}
	return nil
}
