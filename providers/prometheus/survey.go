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
	"github.com/gavel-judge/gavel/providers/internal/segments"
	"github.com/gavel-judge/gavel/providers/internal/status"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// subject is a set of metrics that are read from the same series.
type subject struct {
	metrics []providers.Metric
	samples judge.Samples
	// own is nil for the preset's metrics.
	own *ownMetric
	// preset and lacksSeries are nil for a metric with selectors of its own.
	preset      preset
	lacksSeries func(side) bool
	// refusal is the store's, if it will not answer the query. For an advisory metric it is any failure.
	refusal error
}

// parts returns, for each part that must have series, where they may be.
func (s subject) parts(of side) [][]promql.Selector {
	if s.own != nil {
		return s.own.selectors(of)
	}
	return [][]promql.Selector{s.preset.selectors(s.metrics[0].Kind, of)}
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
	t, err := s.readTraffic(ctx, directFetcher(s.direct, span))
	if err != nil {
		return nil, t, err
	}
	for _, kind := range []judge.Kind{judge.ErrorRate, judge.Latency} {
		metrics := slices.DeleteFunc(slices.Clone(s.standard), func(m providers.Metric) bool { return m.Kind != kind })
		if len(metrics) > 0 {
			samples := map[string]judge.Samples{}
			t.fill(samples, metrics[:1])
			subjects = append(subjects, subject{
				metrics: metrics, samples: samples[metrics[0].Name], preset: t.fitted,
				lacksSeries: func(side side) bool { return t.lacksSeries(kind, side, status.NotServed(s.standard)) },
			})
		}
	}
	alone := func(ctx context.Context, tallies []counts.Tally) ([][]counts.Row, error) {
		return s.direct.Read(ctx, span, tallies)
	}
	for m, r := range s.readOwn(ctx, s.confiner(span, alone), nil) {
		if r.err != nil && !m.Advisory && !isRefusal(r.err) {
			return nil, t, fmt.Errorf("metric %s: %w", m.Name, r.err)
		}
		subjects = append(subjects, subject{
			metrics: []providers.Metric{m.Metric}, samples: r.samples, own: m, refusal: r.err,
		})
	}
	return subjects, t, nil
}

func isRefusal(err error) bool {
	return errors.Is(err, providers.ErrBadQuery) || errors.Is(err, store.ErrTooLarge)
}

// Survey looks at the baseline's last minutes. It asks nothing of the canary, which may have no series yet.
func (s *source) Survey(ctx context.Context, at time.Time) (providers.Survey, error) {
	in := s.inspector(at)
	subjects, t, err := s.subjects(ctx, in.spanOf(recent))
	if refusal, ok := errors.AsType[providers.Finding](err); ok {
		return providers.Survey{Findings: []providers.Finding{refusal}}, nil
	} else if errors.Is(err, store.ErrTooLarge) && slices.ContainsFunc(s.standard, hasSegments) {
		refusal := segments.TooWide(finding.Error, "The segments cannot be read: "+err.Error())
		return providers.Survey{Findings: []providers.Finding{refusal}}, nil
	} else if err != nil {
		return providers.Survey{}, err
	}
	var survey providers.Survey
	if p, ok := t.fitted.(*istio); ok {
		if survey.Findings, err = p.findings(ctx, in, t); err != nil {
			return providers.Survey{}, err
		}
	}
	if f, truncated := truncatedDurations(t, s.standard); truncated {
		survey.Findings = append(survey.Findings, f)
	}
	samples := map[string]judge.Samples{}
	t.fill(samples, s.standard)
	for _, subject := range subjects {
		samples[subject.metrics[0].Name] = subject.samples
		// The preset's error rate comes first. Where it holds the start, latency has the same cause.
		held := slices.ContainsFunc(survey.Findings, func(f providers.Finding) bool { return f.Severity == finding.Wait })
		if subject.preset != nil && held {
			continue
		}
		findings, err := s.findings(ctx, in, subject)
		if err != nil {
			return providers.Survey{}, err
		}
		survey.Findings = append(survey.Findings, findings...)
	}
	survey.Findings = append(survey.Findings, segments.Findings(s.query.Metrics, samples)...)
	survey.ScrapeInterval, err = s.scrapeInterval(ctx, in, t.fitted)
	return survey, err
}

func (s *source) scrapeInterval(ctx context.Context, in inspector, p preset) (time.Duration, error) {
	type part struct {
		inspector
		alternatives []promql.Selector
	}
	var parts []part
	if len(s.standard) > 0 {
		parts = append(parts, part{in.of(p), p.selectors(judge.ErrorRate, baseline)})
	}
	for _, m := range s.own {
		for _, alternatives := range m.selectors(baseline) {
			parts = append(parts, part{in, alternatives})
		}
	}
	var longest time.Duration
	for _, part := range parts {
		interval, err := part.scrapeInterval(ctx, part.alternatives)
		if err != nil && !isRefusal(err) {
			return 0, err
		}
		longest = max(longest, interval)
	}
	return longest, nil
}

func (s *source) findings(ctx context.Context, in inspector, subject subject) ([]providers.Finding, error) {
	if m := subject.metrics[0]; errors.Is(subject.refusal, store.ErrTooLarge) && hasSegments(m) && !m.Advisory {
		cause := fmt.Sprintf("The segments of %s cannot be read: %v", m.Name, subject.refusal)
		return []providers.Finding{segments.TooWide(finding.Error, cause)}, nil
	}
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
		findings = append(findings, s.gapFinding(subject, gap))
	}
	for _, m := range subject.metrics {
		if f, coarse := coarseBuckets(m, subject.samples); coarse {
			findings = append(findings, f)
		}
	}
	return findings, nil
}

// loadTestRequests is more than a person or a smoke test sends in the minutes that a survey reads.
const loadTestRequests = 20

// gapFinding holds the start while a metric that decides has no series, since the canary would take traffic unjudged.
// The store cannot tell that from a service which has served nothing yet, so it is a Wait and no Error.
func (s *source) gapFinding(subject subject, gap gap) providers.Finding {
	f := providers.Finding{Code: gap.code, Severity: finding.Warning,
		Message: fmt.Sprintf("The baseline has no data for %s: %s. %s", subject.names(), gap.cause, gap.cure)}
	if gap.code != codeNoSeries {
		return f
	}
	var requests judge.Requests
	if requests.Include(subject.metrics[0].Kind, subject.samples); requests.Baseline == 0 && requests.Canary >= loadTestRequests {
		f.Message += " The canary has requests already: a load test calls it, or the destinations are swapped. The first step shows which."
		return f
	}
	if slices.ContainsFunc(subject.metrics, func(m providers.Metric) bool { return !m.Advisory }) {
		f.Severity = finding.Wait
	}
	if slices.ContainsFunc(subject.metrics, func(m providers.Metric) bool { return m.Default }) {
		f.Message += " To judge without the default metrics, set defaultMetrics: false."
	}
	if subject.preset != nil && s.query.Telemetry.Preset == presetOTel {
		f.Message += " " + openTelemetryNeeds(s.query)
	}
	if subject.preset != nil && s.query.Telemetry.Preset == presetEmissary && subject.preset.alike() == nil {
		f.Message += fmt.Sprintf(" End each Mapping's stats_name with _%s, %s.",
			s.query.Namespace, s.reach.AskOperator("EMISSARY_NAMESPACE"))
	}
	return f
}
