package datadog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog/internal/api"
	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
	"github.com/gavel-judge/gavel/providers/internal/segments"
)

const (
	// lookInterval holds whole runs of a check, at 15 s, and whole buckets of 10 s. It also spares the rate limit.
	lookInterval = 30 * time.Second
	// checkInterval is how often the Agent runs a check by default.
	checkInterval = 15 * time.Second
	// recentStep divides the recent minutes.
	recentStep = 60
)

// placeTags tell apart the copies of an application that report to one organization.
var placeTags = []string{"env", "kube_cluster_name", namespaceTag}

// Survey looks at the baseline's last minutes. It asks nothing of the canary, which may have no series yet.
func (s *source) Survey(ctx context.Context, at time.Time) (providers.Survey, error) {
	survey := providers.Survey{ScrapeInterval: resolution * time.Second, Interval: lookInterval, Delay: s.config.Delay}
	if slices.ContainsFunc(s.metrics, func(m metric) bool { return m.preset == presetIstio }) {
		survey.ScrapeInterval = checkInterval
	}
	in := s.inspector(at)
	samples := map[string]judge.Samples{}
	for _, r := range append([]*reader{s.deciding}, s.advisory...) {
		findings, err := in.survey(ctx, r, samples)
		switch segmented := slices.ContainsFunc(r.metrics, func(m metric) bool { return m.Segments != nil }); {
		case err == nil:
		case r != s.deciding:
			findings = []providers.Finding{{Code: "QueryRefused", Severity: finding.Warning,
				Message: fmt.Sprintf("Metric %s cannot be read: %v.", r.metrics[0].Name, err)}}
		case errors.Is(err, api.ErrTooLarge) && segmented:
			findings = []providers.Finding{segments.TooWide(finding.Error, "The segments cannot be read: "+err.Error())}
		default:
			return survey, err
		}
		survey.Findings = append(survey.Findings, findings...)
	}
	survey.Findings = append(survey.Findings, segments.Findings(s.query.Metrics, samples)...)
	return survey, nil
}

// survey puts the reader's recent samples into a map, and returns what is wrong with them.
func (in inspector) survey(
	ctx context.Context, r *reader, samples map[string]judge.Samples,
) ([]providers.Finding, error) {
	terms := slices.Clone(r.terms)
	for _, subject := range subjects(r.metrics) {
		terms = append(terms, subject.places())
	}
	w, err := in.fetchRecent(ctx, terms)
	if err != nil {
		return nil, err
	}
	var findings []providers.Finding
	for _, subject := range subjects(r.metrics) {
		fault, err := in.checkTypes(ctx, subject[0])
		if err == nil && fault.Code == "" {
			fault, err = in.checkData(ctx, subject, w, samples)
		}
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(subject, func(m metric) bool { return !m.Advisory }) {
			fault.Severity = finding.Warning
		}
		if fault.Code != "" && !slices.Contains(findings, fault) {
			findings = append(findings, fault)
		}
	}
	return findings, nil
}

func (in inspector) checkData(
	ctx context.Context, subject subject, w *window, samples map[string]judge.Samples,
) (_ providers.Finding, err error) {
	if err = w.checkGroups(subject, in.recent); err != nil {
		return providers.Finding{}, err
	}
	for _, m := range subject {
		if samples[m.Name], err = w.samples(m, in.recent); err != nil {
			return providers.Finding{}, err
		}
	}
	if len(samples[subject[0].Name].Baseline) > 0 {
		return subject.checkPlaces(w), nil
	}
	gap, err := in.gap(ctx, subject[0], baseline)
	// Datadog cannot tell a wrong name from a service that has served nothing yet, so this is a Wait and no Error.
	f := providers.Finding{Code: "NoSeries", Severity: finding.Wait,
		Message: fmt.Sprintf("The baseline has no data for %s: %s. %s", subject.names(), gap.cause, gap.cure)}
	if gap.idle {
		f.Code, f.Severity = "NoTraffic", finding.Warning
	} else if slices.ContainsFunc(subject, func(m metric) bool { return m.Default }) {
		f.Message += " To judge without the default metrics, set defaultMetrics: false."
	}
	return f, err
}

// checkTypes finds a metric whose points would add up to something other than what the judge takes them for.
func (in inspector) checkTypes(ctx context.Context, m metric) (providers.Finding, error) {
	if m.preset == presetTraces || m.Kind == judge.Gauge {
		return providers.Finding{}, nil
	}
	for _, input := range m.inputs {
		t, err := in.typeOf(ctx, input.Metric)
		var cure string
		switch kind, isSum := t.kind, m.Sum != "" && !input.awaited; {
		case err != nil:
			return providers.Finding{}, err
		case kind == "gauge" && m.preset == presetIstio:
			cure = "Set use_openmetrics: true in Datadog's Istio integration, and the metric's type to count."
		case input.Distribution && kind != "" && kind != "distribution":
			cure = "Name a distribution, or a histogram that ends in .bucket. A counter takes no count: in front."
		case kind == "gauge":
			cure = "Send it as a count."
		case kind == "distribution" && !input.Distribution && !isSum:
			cure = "Put count: in front of its name."
		default:
			continue
		}
		return providers.Finding{Code: "WrongMetricType", Severity: finding.Error, Message: fmt.Sprintf(
			"Datadog has %s as a %s, so its points do not add up to the counts that Gavel needs. %s",
			input.Metric, t.kind, cure,
		)}, nil
	}
	return providers.Finding{}, nil
}

// subject is the metrics that are read from the same series.
type subject []metric

func subjects(metrics []metric) (all []subject) {
	for _, m := range metrics {
		if i := slices.IndexFunc(all, func(s subject) bool { return s[0].inputs[0].String() == m.inputs[0].String() }); i >= 0 {
			all[i] = append(all[i], m)
		} else {
			all = append(all, subject{m})
		}
	}
	return all
}

func (s subject) names() string {
	names := make([]string, len(s))
	for i, m := range s {
		names[i] = m.Name
	}
	return strings.Join(names, ", ")
}

// places asks where the baseline's series come from. Those of a Service may be sent by callers in any namespace.
func (s subject) places() query.Term {
	term, _ := s[0].inputs[0].of(baseline)
	if slices.ContainsFunc(term.Filters, func(f query.Filter) bool { return slices.Contains(ownerTags, f.Tag) }) {
		return term.Whole().GroupedBy(placeTags[:2]...)
	}
	return term.Whole().GroupedBy(placeTags...)
}

// checkPlaces refuses a baseline that takes in the same application elsewhere.
func (s subject) checkPlaces(w *window) providers.Finding {
	for _, tag := range placeTags {
		values := map[string]bool{}
		for _, series := range w.series[s.places().String()] {
			if value := series.Tags[tag]; value != "" && len(series.Points) > 0 {
				values[value] = true
			}
		}
		if names := slices.Sorted(maps.Keys(values)); len(names) > 1 {
			return providers.Finding{Code: "NameAmbiguous", Severity: finding.Error, Message: fmt.Sprintf(
				"The baseline's series have both %[1]s:%[2]s and %[1]s:%[3]s, so it would count requests that the canary "+
					"has no part in. Add the right one to the controller's Datadog setting tags, or to "+
					"telemetry.matchers and your selectors.", tag, names[0], names[1])}
		}
	}
	return providers.Finding{}
}
