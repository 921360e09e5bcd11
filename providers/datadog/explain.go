package datadog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/providers/datadog/internal/api"
	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
	"github.com/gavel-judge/gavel/providers/internal/segments"
)

// inspector looks at the minutes before some time, for one survey or explanation.
type inspector struct {
	*source
	// recent is the last minutes whose points have arrived.
	recent span
	// types holds those already asked for.
	types map[string]metricType
}

type metricType struct {
	kind  string
	known bool
}

func (s *source) inspector(at time.Time) inspector {
	end := min(floor(at.Unix(), resolution), s.arrived(s.config.Now()))
	return inspector{s, span{floor(end-seconds(segments.Recent), recentStep), end}, map[string]metricType{}}
}

func (in inspector) fetchRecent(ctx context.Context, terms []query.Term) (*window, error) {
	return in.fetch(ctx, terms, api.Grid{From: in.recent.from, To: in.recent.to, Step: in.recent.step()})
}

func (in inspector) typeOf(ctx context.Context, name string) (_ metricType, err error) {
	t, asked := in.types[name]
	if !asked {
		if t.kind, t.known, err = in.client.Type(ctx, in.query.Namespace, name); err == nil {
			in.types[name] = t
		}
	}
	return t, err
}

// Explain says why deciding metrics have no data for a version. It is empty when all have some.
func (s *source) Explain(ctx context.Context, at time.Time) (string, error) {
	in := s.inspector(at)
	w, err := in.fetchRecent(ctx, s.deciding.terms)
	if err != nil {
		return "", err
	}
	// A version may have had data until a moment ago.
	last := span{floor(in.recent.to-recentStep, w.Step), in.recent.to}
	for _, subject := range subjects(s.deciding.metrics) {
		samples, err := w.samples(subject[0], last)
		if err != nil {
			return "", err
		}
		for side, n := range [...]int{baseline: len(samples.Baseline), canary: len(samples.Canary)} {
			if n > 0 {
				continue
			}
			gap, err := in.gap(ctx, subject[0], bothSides[side])
			if err != nil || gap.cause != "" {
				return fmt.Sprintf("the %s has no data for %s: %s", bothSides[side], subject.names(), gap.cause), err
			}
		}
	}
	return "", nil
}

// gap is why a version has no samples.
type gap struct {
	cause, cure string
	// idle says that the series are there.
	idle bool
}

// gap narrows a metric's first term one filter at a time, to find the one that leaves no series.
func (in inspector) gap(ctx context.Context, m metric, s side) (gap, error) {
	at := slices.IndexFunc(m.inputs, func(in input) bool { _, has := in.of(s); return has })
	if at < 0 {
		return gap{}, nil
	}
	term, _ := m.inputs[at].of(s)
	probes := make([]query.Term, len(term.Filters))
	for i := range probes {
		probes[i] = term.Whole()
		probes[i].Filters = term.Filters[:i+1]
	}
	w, err := in.fetchRecent(ctx, probes)
	if err != nil {
		return gap{}, err
	}
	empty := slices.IndexFunc(probes, func(probe query.Term) bool {
		return !slices.ContainsFunc(w.series[probe.String()], func(s api.Series) bool { return len(s.Points) > 0 })
	})
	scraped := slices.ContainsFunc(m.inputs, func(in input) bool { return slices.Contains(in.By, boundTag) })
	switch {
	case empty < 0 && scraped && w.total(term.Whole(), in.recent) > 0:
		return gap{cause: "the buckets of " + strings.TrimSuffix(term.Metric, ".count") + " are missing, or do not fit its count",
			cure: "Let the Agent collect histogram buckets as it does by default: cumulative, and not as distributions."}, nil
	case empty < 0:
		return gap{cause: "it has had no recent traffic", cure: "Send it requests.", idle: true}, nil
	case empty > 0:
		return gap{cause: fmt.Sprintf("no recent series of %s is left by the filter %s", term.Metric, term.Filters[empty]),
			cure: cureFor(m, term.Filters[empty].Tag)}, nil
	}
	if t, err := in.typeOf(ctx, term.Metric); err != nil || !t.known {
		return gap{cause: "Datadog has no metric " + term.Metric, cure: cureFor(m, "")}, err
	}
	return gap{cause: fmt.Sprintf("no recent series of %s has %s", term.Metric, term.Filters[0]),
		cure: cureFor(m, term.Filters[0].Tag)}, nil
}

// cureFor takes the tag whose filter left no series, or none for a metric that is missing.
func cureFor(m metric, tag string) string {
	switch {
	case m.preset == presetTraces && tag == "":
		return "Name the application's spans in telemetry.matchers, as in operation_name:flask.request."
	case m.preset == presetTraces && (tag == namespaceTag || tag == deploymentTag):
		return "Trace metrics have " + tag + " only if it is one of APM's primary tags. " +
			"If it is, check operation_name in telemetry.matchers, and send the service requests."
	case m.preset == presetIstio && tag == "":
		return "Turn on Datadog's Istio integration for the sidecars, with use_openmetrics: true."
	case m.preset == presetIstio && tag == reporterTag:
		return "If the pods have no sidecar, set telemetry.reporter to waypoint or source."
	}
	return "Correct the name or the tag, or send the service requests."
}
