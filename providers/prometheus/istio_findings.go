package prometheus

import (
	"context"
	"fmt"
	"slices"

	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// notableShare is the share of requests from outside the mesh below which they are taken for probes.
const notableShare = 0.05

// findings looks for the faults of a mesh that the last minutes' traffic shows.
func (p *istio) findings(ctx context.Context, in inspector, t traffic) ([]providers.Finding, error) {
	var findings []providers.Finding
	if cause := p.unlabelled(t); cause != "" {
		// Unlabelled pods beside a labelled baseline may be a third version, or pods on their way out.
		severity := finding.Error
		if t.total(baseline) > 0 || t.unlabelled < fewestObservations {
			severity = finding.Warning
		}
		cure := "Give each version's pods their own version label, " +
			"or set telemetry.versionLabel to a label that tells them apart"
		if p.query.ByDeployment() {
			cure = "Keep that label in Istio's metrics, " +
				"or set telemetry.versionLabel to one that holds the Deployment's name"
		}
		findings = append(findings, providers.Finding{Code: "VersionLabelMissing", Severity: severity,
			Message: fmt.Sprintf("In the last %.0f minutes %s. %s.", recent.Minutes(), cause, cure)})
	}
	decides := slices.ContainsFunc(p.query.Metrics, func(m providers.Metric) bool {
		return m.UsesPreset() && !m.Advisory
	})
	if p.query.Mirrors && decides && t.seen[baseline] && t.reporter != atDestination {
		findings = append(findings, providers.Finding{Code: "MirrorUnseen", Severity: finding.Error, Message: fmt.Sprintf(
			"Only a server's own sidecar reports mirrored requests, and this service's requests are read from the "+
				"reporter %s, as in ambient mode. Replace the mirror step with a match or a small weight, "+
				"or judge by the service's own metrics with defaultMetrics: false.", t.reporter)})
	}
	cause, err := p.outsiders(ctx, in, in.spanOf(recent))
	if cause != "" {
		findings = append(findings, providers.Finding{Code: "CallersOutsideMesh", Severity: finding.Warning, Message: fmt.Sprintf(
			"In the last %.0f minutes %s. Send them through a Gateway that the VirtualService is bound to, "+
				"or shift the edge proxy's own weights, as routing.emissary does.", recent.Minutes(), cause)})
	}
	return findings, err
}

// causes returns what in the mesh may be keeping requests from a version, or hiding them.
func (p *istio) causes(ctx context.Context, in inspector, span counts.Span, t traffic) ([]string, error) {
	outsiders, err := p.outsiders(ctx, in, span)
	return slices.DeleteFunc([]string{p.unlabelled(t), outsiders}, func(cause string) bool { return cause == "" }), err
}

func (p *istio) unlabelled(t traffic) string {
	if t.unlabelled == 0 {
		return ""
	}
	return fmt.Sprintf("%.0f requests were answered by pods whose %s is missing or unknown", t.unlabelled, p.versionLabel)
}

// outsiders describes the callers that have no proxy, which the server's proxy reports as unknown.
func (p *istio) outsiders(ctx context.Context, in inspector, span counts.Span) (string, error) {
	received := counts.Tally{
		Members: []counts.Member{{Role: counts.Total, Selector: p.counter.With(promql.Is(reporterLabel, atDestination))}},
		By:      p.naming.labels(),
	}.With(p.scope...)
	tables, err := in.Read(ctx, span, []counts.Tally{received, received.With(promql.Is("source_workload", "unknown"))})
	if err != nil {
		return "", err
	}
	var totals [2]float64
	for i, table := range tables {
		for _, row := range p.ours(table) {
			totals[i] += row.Total
		}
	}
	all, outside := totals[0], totals[1]
	if outside == 0 || outside < notableShare*all {
		return "", nil
	}
	return fmt.Sprintf("%.0f%% of the requests came from callers outside the mesh, which a route's weights do not steer",
		100*outside/all), nil
}

func (t *traffic) total(s side) float64 {
	n := 0.0
	for _, r := range t.requests {
		if r.side == s {
			n += r.count
		}
	}
	return n
}
