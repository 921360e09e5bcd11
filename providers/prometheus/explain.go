package prometheus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// scrapesExplained is how many scrape intervals Explain looks back.
const scrapesExplained = 4

// Explain says why metrics had no data in the last few scrapes before the given time,
// and what in the mesh kept requests from following the weights.
func (s *source) Explain(ctx context.Context, at time.Time) (string, error) {
	in := s.inspector(at)
	window, err := s.scrapeInterval(ctx, in, s.preset)
	if err != nil {
		return "", err
	}
	if window *= scrapesExplained; window == 0 {
		window = recent
	}
	subjects, t, err := s.subjects(ctx, in.spanOf(window))
	if err != nil {
		return "", err
	}
	var reasons []string
	for _, subject := range subjects {
		// The preset's error rate comes first. With no requests there is no latency either, which need not be said.
		if subject.metrics[0].UsesPreset() && len(reasons) > 0 {
			continue
		}
		reason, err := s.explain(ctx, in, subject)
		if err != nil {
			return "", err
		}
		if reason != "" {
			reasons = append(reasons, reason)
		}
	}
	if p, ok := t.fitted.(*istio); ok {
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
		if m := subject.metrics[0]; side == canary && m.Lag == 0 && (m.Kind == judge.Ratio || m.Kind == judge.Mean) {
			gap.cause += " (if its labels come late, give the metric a lag)"
		}
		return fmt.Sprintf("the %s has no data for %s: %s", side, subject.names(), gap.cause), err
	}
	return "", nil
}

// gap is why a version has no data. Its cause is empty if it has some.
type gap struct{ code, cause, cure string }

const codeNoSeries = "NoSeries"

func noSeries(cause string) gap {
	return gap{codeNoSeries, cause,
		"If it is idle, send it a request; otherwise correct the selector or the scrape configuration."}
}

func noTraffic(cause string) gap {
	return gap{"NoTraffic", cause, "Gavel will hold until there is some."}
}

func (s *source) gap(ctx context.Context, in inspector, subject subject, side side) (gap, error) {
	m, samples := subject.metrics[0], side.of(subject.samples)
	if len(samples) > 0 {
		return allZero(ctx, in, subject, side)
	}
	if m.Kind == judge.Gauge {
		return noSeries("the query gives no number for " + side.version(s.query).InSeries()), nil
	}
	parts := subject.parts(side)
	for _, part := range parts {
		if cause, err := in.of(subject.preset).whyNoSeries(ctx, part); err != nil || cause != "" {
			return noSeries(cause), err
		}
	}
	if subject.preset != nil && subject.lacksSeries(side) {
		return noSeries("the series that come nearest lack a label that the preset needs, or hold no requests"), nil
	}
	if m.Counter != "" {
		counter := parts[0][0]
		if classes, err := in.values(ctx, counter, m.ClassLabel); err != nil || slices.Equal(classes, []string{""}) {
			return noSeries(fmt.Sprintf("the series of %s have no label %s", counter, m.ClassLabel)), err
		}
	}
	if m.UsesPreset() && m.Kind == judge.Latency {
		return noTraffic("its series exist, but show no traffic that succeeded"), nil
	}
	return noTraffic("its series exist, but show no traffic"), nil
}

// allZero looks into a numerator that is zero everywhere. If its selector is wrong, the versions tie and any canary passes.
func allZero(ctx context.Context, in inspector, subject subject, side side) (gap, error) {
	m, nonZero := subject.metrics[0], func(s judge.Sample) bool { return s.Events != 0 || s.Sum != 0 }
	if m.Events == "" && m.Sum == "" || slices.ContainsFunc(side.of(subject.samples), nonZero) {
		return gap{}, nil
	}
	numerator := subject.own.tallies[side].Members[0].Selector
	if m.Events == "" || m.Better == judge.Higher {
		cause, err := in.whyNoSeries(ctx, []promql.Selector{numerator})
		return noSeries(cause), err
	}
	// A version that has never failed may have no series of failures, so only the name is in doubt.
	numerator.Matchers = slices.DeleteFunc(slices.Clone(numerator.Matchers), func(m promql.Matcher) bool {
		return !isOwnerLabel(m.Label)
	})
	cause, err := in.whyNoSeries(ctx, []promql.Selector{numerator})
	return gap{codeNoSeries, cause, "Correct the name, or export the counter at 0 before the first failure."}, err
}
