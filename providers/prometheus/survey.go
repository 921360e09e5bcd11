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
	// refusal is the store's, if it will not answer the query.
	refusal error
}

func (s subject) names() string {
	names := make([]string, len(s.metrics))
	for i, m := range s.metrics {
		names[i] = m.Name
	}
	return strings.Join(names, ", ")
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
			parts := func(side side) [][]promql.Selector { return [][]promql.Selector{s.preset.selectors(kind, side)} }
			subjects = append(subjects, subject{metrics: metrics, samples: samples[metrics[0].Name], parts: parts})
		}
	}
	for _, m := range s.own {
		samples, err := m.read(ctx, s.provider.direct, span)
		if err != nil && !errors.Is(err, providers.ErrBadQuery) && !errors.Is(err, store.ErrTooLarge) {
			return nil, t, fmt.Errorf("metric %s: %w", m.Name, err)
		}
		subjects = append(subjects, subject{[]providers.Metric{m.Metric}, samples, m.selectors, err})
	}
	return subjects, t, nil
}

// Survey looks at the baseline's last minutes. It asks nothing of the canary, which may have no series yet.
func (s *source) Survey(ctx context.Context, at time.Time) (providers.Survey, error) {
	in := inspector{s.provider.direct, at}
	subjects, t, err := s.subjects(ctx, in.spanOf(recent))
	if err != nil {
		return providers.Survey{}, err
	}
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
		if err != nil && !errors.Is(err, providers.ErrBadQuery) && !errors.Is(err, store.ErrTooLarge) {
			return 0, err
		}
		longest = max(longest, interval)
	}
	return longest, nil
}

func (s *source) findings(ctx context.Context, in inspector, subject subject) ([]providers.Finding, error) {
	if subject.refusal != nil {
		severity := finding.Error
		if subject.metrics[0].Advisory {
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

// gap is why a version has no data. Its cause is empty if it has some.
type gap struct{ code, cause, cure string }

func (s *source) gap(ctx context.Context, in inspector, subject subject, side side) (gap, error) {
	m, samples := subject.metrics[0], side.of(subject.samples)
	// Accuracy with no successes at all may be a wrong selector of events, on which both versions would tie.
	noSuccesses := m.Events != "" && m.Better == judge.Higher && !slices.ContainsFunc(samples, func(s judge.Sample) bool { return s.Events > 0 })
	if len(samples) > 0 && !noSuccesses {
		return gap{}, nil
	}
	const noSeries, cure = "NoSeries", "If it has served requests, correct the selector or the scrape configuration."
	if m.Kind == judge.Gauge {
		return gap{noSeries, "the query gives no number for " + side.version(s.query).Name, "Correct the query."}, nil
	}
	for _, part := range subject.parts(side) {
		if cause, err := in.whyNoSeries(ctx, part); err != nil || cause != "" {
			return gap{noSeries, cause, cure}, err
		}
	}
	if m.Counter != "" {
		counter := subject.parts(side)[0][0]
		if classes, err := in.values(ctx, counter, m.ClassLabel); err != nil || slices.Equal(classes, []string{""}) {
			return gap{noSeries, fmt.Sprintf("the series of %s have no label %s", counter, m.ClassLabel), "Correct classLabel."}, err
		}
	}
	switch {
	case len(samples) > 0:
		return gap{}, nil
	case usesPreset(m) && m.Kind == judge.Latency:
		return gap{"NoTraffic", "its series exist, but show no traffic that succeeded", "Gavel will hold until there is some."}, nil
	}
	return gap{"NoTraffic", "its series exist, but show no traffic", "Gavel will hold until there is some."}, nil
}

// Explain says why metrics had no data in the last few scrapes before the given time.
func (s *source) Explain(ctx context.Context, at time.Time) (string, error) {
	in := inspector{s.provider.direct, at}
	window, err := s.scrapeInterval(ctx, in)
	if err != nil {
		return "", err
	}
	if window *= 4; window == 0 {
		window = recent
	}
	subjects, t, err := s.subjects(ctx, in.spanOf(window))
	if err != nil {
		return "", err
	}
	var reasons []string
	for _, subject := range subjects {
		reason, err := s.explain(ctx, in, subject)
		if err != nil {
			return "", err
		}
		if reason != "" {
			reasons = append(reasons, reason)
		}
		// With no requests there is no latency either, which need not be said.
		if reason != "" && usesPreset(subject.metrics[0]) && len(reasons) == 2 {
			reasons = reasons[:1]
		}
	}
	if p, ok := s.preset.(*istio); ok && len(reasons) > 0 {
		causes, err := p.causes(ctx, in, in.spanOf(window), t)
		if err != nil {
			return "", err
		}
		reasons = append(reasons, causes...)
	}
	return strings.Join(reasons, "; "), nil
}

func (s *source) explain(ctx context.Context, in inspector, subject subject) (string, error) {
	if subject.refusal != nil {
		return fmt.Sprintf("%s cannot be read: %v", subject.names(), subject.refusal), nil
	}
	// A fault that hides the baseline is likely to hide the canary too, and is the one to mend first.
	for _, side := range bothSides {
		if len(side.of(subject.samples)) > 0 {
			continue
		}
		gap, err := s.gap(ctx, in, subject, side)
		return fmt.Sprintf("the %s has no data for %s: %s", side, subject.names(), gap.cause), err
	}
	return "", nil
}
