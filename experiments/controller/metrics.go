package controller

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// readResults name a provider's errors. The first that matches counts, and any other error is "unavailable".
var readResults = []struct {
	name string
	err  error
}{{"ok", nil}, {"unauthenticated", providers.ErrAuthentication}, {"partial", providers.ErrPartial}, {"refused", providers.ErrBadQuery}}

// metrics are the controller's own.
type metrics struct {
	experiments            *gauges
	leader                 prometheus.Gauge
	looks, outcomes, reads *prometheus.CounterVec
	lag, readTime          prometheus.Histogram
}

// newMetrics takes a nil registry to mean that nobody reads them.
func newMetrics(registry prometheus.Registerer, s shard) (*metrics, error) {
	if registry == nil {
		registry = prometheus.NewRegistry()
	}
	registry = prometheus.WrapRegistererWith(prometheus.Labels{"shard": string(s)}, registry)
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string, buckets ...float64) prometheus.Histogram {
		return factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	m := &metrics{
		experiments: newGauges(),
		leader:      factory.NewGauge(prometheus.GaugeOpts{Name: "gavel_leader", Help: "1 on the replica that runs its shard's Experiments, 0 on a standby."}),
		looks:       counter("gavel_looks_total", "Intervals judged, by verdict.", "verdict"),
		outcomes:    counter("gavel_rollouts_total", "Rollouts that have ended, by outcome.", "outcome"),
		reads:       counter("gavel_metric_reads_total", "Reads from the metrics store, by result.", "result"),
		lag:         seconds("gavel_look_lag_seconds", "How long after it was due an interval was judged.", 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 30, 60, 120, 300),
		readTime:    seconds("gavel_metric_read_duration_seconds", "Time taken by a read from the metrics store.", 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30),
	}
	m.startAtZero()
	return m, registry.Register(m.experiments)
}

// startAtZero makes every counter's series exist, since increase() misses the first value of a new one.
func (m *metrics) startAtZero() {
	for _, verdict := range []judge.Outcome{judge.Undecided, judge.Pass, judge.Suspect, judge.Fail} {
		m.looks.WithLabelValues(string(verdict))
	}
	for _, outcome := range []v1alpha1.Phase{v1alpha1.Promoted, v1alpha1.RolledBack, v1alpha1.Failed} {
		m.outcomes.WithLabelValues(string(outcome))
	}
	m.reads.WithLabelValues("unavailable")
	for _, result := range readResults {
		m.reads.WithLabelValues(result.name)
	}
}

func (m *metrics) looked(e *v1alpha1.Experiment, v judge.Verdict, lag time.Duration) {
	m.looks.WithLabelValues(string(v.Outcome)).Inc()
	m.lag.Observe(lag.Seconds())
	m.experiments.looked(e, time.Now().Add(-lag))
}

func (m *metrics) saved(stored, updated *v1alpha1.Experiment) {
	if phase := updated.Status.Phase; phase.Ended() && phase != stored.Status.Phase {
		m.outcomes.WithLabelValues(string(phase)).Inc()
	}
}

// CountLost registers the counter of notifications that were given up, and returns a function
// for notify.Options.Lost that both Experiments and AutoPromotions can share.
func CountLost(registry prometheus.Registerer, shard string) func(kind, reason string) {
	lost := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "gavel_notifications_lost_total", Help: "Notifications that were given up.", ConstLabels: prometheus.Labels{"shard": shard},
	}, []string{"kind", "reason"})
	for _, kind := range []string{"slack", "teams", "discord", "webhook", "alertmanager", "pagerDuty"} {
		for _, reason := range []string{"rejected", "expired", "overflow"} {
			lost.WithLabelValues(kind, reason)
		}
	}
	return func(kind, reason string) { lost.WithLabelValues(kind, reason).Inc() }
}

func (m *metrics) read(ctx context.Context, start time.Time, err error) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return // a command or a shutdown ended the wait, through no fault of the store's
	}
	if errors.As(err, new(*providers.BehindError)) {
		err = nil // the store has answered, and the look's lag shows the wait
	}
	name := "unavailable"
	for _, result := range readResults {
		if errors.Is(err, result.err) {
			name = result.name
			break
		}
	}
	m.reads.WithLabelValues(name).Inc()
	m.readTime.Observe(time.Since(start).Seconds())
}

// meteredProvider counts the reads from a provider's sources.
type meteredProvider struct {
	providers.Provider
	metrics *metrics
}

func (p meteredProvider) Open(q providers.Query) (providers.Source, error) {
	source, err := p.Provider.Open(q)
	if err != nil {
		return nil, err
	}
	metered := meteredSource{source, p.metrics}
	if glancer, can := source.(providers.Glancer); can {
		return glancingSource{metered, glancer}, nil
	}
	return metered, nil
}

// glancingSource leaves glances uncounted, since no verdict waits for one that fails.
type glancingSource struct {
	meteredSource
	providers.Glancer
}

type meteredSource struct {
	providers.Source
	metrics *metrics
}

func (s meteredSource) Read(ctx context.Context, start, end time.Time) (map[string]judge.Samples, error) {
	began := time.Now()
	samples, err := s.Source.Read(ctx, start, end)
	s.metrics.read(ctx, began, err)
	return samples, err
}

func (s meteredSource) Survey(ctx context.Context, at time.Time) (providers.Survey, error) {
	began := time.Now()
	survey, err := s.Source.Survey(ctx, at)
	s.metrics.read(ctx, began, err)
	return survey, err
}
