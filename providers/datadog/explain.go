package datadog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/providers/datadog/internal/api"
	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
)

// inspector looks at the minutes before some time, for one survey or explanation.
type inspector struct {
	*source
	at time.Time
	// types holds those already asked for. A metric that Datadog does not know has nil.
	types map[string]*string
}

func (in *inspector) typeOf(ctx context.Context, name string) (kind string, known bool, err error) {
	if kind, asked := in.types[name]; asked && kind != nil {
		return *kind, true, nil
	} else if asked {
		return "", false, nil
	}
	if kind, known, err = in.client.Type(ctx, in.namespace, name); err != nil {
		return "", false, err
	}
	if in.types == nil {
		in.types = map[string]*string{}
	}
	if in.types[name] = nil; known {
		in.types[name] = &kind
	}
	return kind, known, nil
}

// Explain says why deciding metrics have no data for a version. It is empty when all have some.
func (s *source) Explain(ctx context.Context, at time.Time) (string, error) {
	in := inspector{source: s, at: at}
	recent, grid := s.recent(at)
	w, err := s.fetch(ctx, s.deciding.terms, grid)
	if err != nil {
		return "", err
	}
	// A version may have had data until a moment ago.
	recent.from = floor(recent.to-recentStep, grid.Step)
	for _, subject := range subjects(s.deciding.metrics) {
		var sheet sheet
		sheet.add(subject[0], w, recent)
		samples, err := sheet.samples(subject[0])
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
func (in *inspector) gap(ctx context.Context, m metric, s side) (gap, error) {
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
	recent, grid := in.recent(in.at)
	w, err := in.fetch(ctx, probes, grid)
	if err != nil {
		return gap{}, err
	}
	empty := slices.IndexFunc(probes, func(probe query.Term) bool {
		return !slices.ContainsFunc(w.series[probe.String()], func(s api.Series) bool { return len(s.Points) > 0 })
	})
	scraped := slices.ContainsFunc(m.inputs, func(in input) bool { return slices.Contains(in.By, boundTag) })
	switch {
	case empty < 0 && scraped && w.total(term.Whole(), recent) > 0:
		return gap{cause: "the buckets of " + strings.TrimSuffix(term.Metric, ".count") + " are missing, or do not fit its count",
			cure: "Let the Agent collect histogram buckets as it does by default: cumulative, and not as distributions."}, nil
	case empty < 0:
		return gap{cause: "it has had no recent traffic", cure: "Send it requests.", idle: true}, nil
	case empty > 0:
		return gap{cause: fmt.Sprintf("no recent series of %s is left by the filter %s", term.Metric, term.Filters[empty]),
			cure: cureFor(m, term.Filters[empty].Tag)}, nil
	}
	if _, known, err := in.typeOf(ctx, term.Metric); err != nil || !known {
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
