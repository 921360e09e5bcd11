package prometheus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// subject is a set of metrics that are read from the same series.
type subject struct {
	metrics []providers.Metric
	samples judge.Samples
	// parts returns, for each part that must have series, where they may be.
	parts func(side) [][]promql.Selector
	// numerator is nil unless the user has named a counter of events, or a sum.
	numerator func(side) promql.Selector
	// refusal is the store's, if it will not answer the query. For an advisory metric it is any failure.
	refusal error
}

func (s subject) names() string {
	names := make([]string, len(s.metrics))
	for i, m := range s.metrics {
		names[i] = m.Name
	}
	return strings.Join(names, ", ")
}

// fitted returns the source whose preset names the series under which the traffic was found.
func (s *source) fitted(t traffic) *source {
	p, ok := s.preset.(*istio)
	if !ok {
		return s
	}
	fitted := *s
	fitted.preset = p.under(t.naming)
	return &fitted
}

// subjects reads a span for every metric, without waiting in a batch.
func (s *source) subjects(ctx context.Context, span counts.Span) ([]subject, traffic, error) {
	var subjects []subject
	var t traffic
	if s.preset != nil {
		var err error
		if t, err = s.readTraffic(ctx, directFetcher(s.provider.direct, span)); err != nil {
			return nil, t, err
		}
	}
	for _, kind := range []judge.Kind{judge.ErrorRate, judge.Latency} {
		metrics := slices.DeleteFunc(slices.Clone(s.standard), func(m providers.Metric) bool { return m.Kind != kind })
		if len(metrics) > 0 {
			samples := map[string]judge.Samples{}
			t.fill(samples, metrics[:1])
			parts := func(side side) [][]promql.Selector {
				return [][]promql.Selector{s.fitted(t).preset.selectors(kind, side)}
			}
			subjects = append(subjects, subject{metrics: metrics, samples: samples[metrics[0].Name], parts: parts})
		}
	}
	for m, r := range s.readOwn(ctx, span) {
		if r.err != nil && !m.Advisory && !isRefusal(r.err) {
			return nil, t, fmt.Errorf("metric %s: %w", m.Name, r.err)
		}
		own := subject{metrics: []providers.Metric{m.Metric}, samples: r.samples, parts: m.selectors, refusal: r.err}
		if m.Events != "" || m.Sum != "" {
			own.numerator = func(side side) promql.Selector { return m.tallies[side].Members[0].Selector }
		}
		subjects = append(subjects, own)
	}
	return subjects, t, nil
}

func isRefusal(err error) bool {
	return errors.Is(err, providers.ErrBadQuery) || errors.Is(err, store.ErrTooLarge)
}

// Survey looks at the baseline's last minutes. It asks nothing of the canary, which may have no series yet.
func (s *source) Survey(ctx context.Context, at time.Time) (providers.Survey, error) {
	in := inspector{s.provider.direct, at}
	subjects, t, err := s.subjects(ctx, in.spanOf(recent))
	if err != nil {
		return providers.Survey{}, err
	}
	s = s.fitted(t)
	var survey providers.Survey
	if p, ok := s.preset.(*istio); ok {
		if survey.Findings, err = p.findings(ctx, in, t); err != nil {
			return providers.Survey{}, err
		}
	}
	for _, subject := range subjects {
		findings, err := s.findings(ctx, in, subject)
		if err != nil {
			return providers.Survey{}, err
		}
		survey.Findings = append(survey.Findings, findings...)
	}
	survey.ScrapeInterval, err = s.scrapeInterval(ctx, in)
	return survey, err
}

func (s *source) scrapeInterval(ctx context.Context, in inspector) (time.Duration, error) {
	var parts [][]promql.Selector
	if s.preset != nil {
		parts = append(parts, s.preset.selectors(judge.ErrorRate, baseline))
	}
	for _, m := range s.own {
		parts = append(parts, m.selectors(baseline)...)
	}
	var longest time.Duration
	for _, part := range parts {
		interval, err := in.scrapeInterval(ctx, part)
		if err != nil && !isRefusal(err) {
			return 0, err
		}
		longest = max(longest, interval)
	}
	return longest, nil
}

func (s *source) findings(ctx context.Context, in inspector, subject subject) ([]providers.Finding, error) {
	if subject.refusal != nil {
		severity := finding.Error
		// A survey reads a longer span than a look does, so an answer that is too large may not recur.
		if subject.metrics[0].Advisory || errors.Is(subject.refusal, store.ErrTooLarge) {
			severity = finding.Warning
		}
		return []providers.Finding{{Code: "QueryRefused", Severity: severity,
			Message: fmt.Sprintf("Metric %s cannot be read: %v. Correct its query.", subject.names(), subject.refusal)}}, nil
	}
	gap, err := s.gap(ctx, in, subject, baseline)
	if err != nil {
		return nil, err
	}
	var findings []providers.Finding
	if gap.cause != "" {
		findings = append(findings, providers.Finding{Code: gap.code, Severity: finding.Warning,
			Message: fmt.Sprintf("The baseline has no data for %s: %s. %s", subject.names(), gap.cause, gap.cure)})
	}
	for _, m := range subject.metrics {
		if f, coarse := coarseBuckets(m, subject.samples); coarse {
			findings = append(findings, f)
		}
	}
	return findings, nil
}
