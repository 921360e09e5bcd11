package prometheus

import (
	"context"
	"slices"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// In ambient mode no server reports requests. A waypoint reports those that it relays, but gateways and
// sidecars go past it unless they are told otherwise, and then their own reports are the only ones.

// callerLabels tell whose requests a waypoint's or a caller's series holds.
var callerLabels = []string{"source_workload", "source_workload_namespace"}

// link is one caller's requests to one Service, which all take the same path.
type link struct {
	workload, namespace string
	to                  service
}

func (r *reports) linkOf(labels store.Labels) link {
	return link{told(labels, callerLabels[0]), told(labels, callerLabels[1]), r.serviceIn(labels)}
}

// mayBypass reports whether callers have requests of their own beside a waypoint's.
func (r *reports) mayBypass() bool {
	return r.primary == atWaypoint && slices.ContainsFunc(r.rows, func(row counts.Row) bool {
		return row.Labels.Get(reporterLabel) == atSource && row.Total > 0
	})
}

// splitByCaller reads the requests again for each caller, which would be too many rows to do for every service.
func (r *reports) splitByCaller(ctx context.Context, fetch fetcher) error {
	tally := r.tally(counts.Total, atWaypoint, atSource)
	tally.By = slices.Concat(tally.By, callerLabels)
	tables, err := fetch(ctx, r.ask(tally))
	if err != nil {
		return err
	}
	r.rows, r.relayed = r.ours(tables...), map[link]float64{}
	for _, row := range r.rows {
		if row.Labels.Get(reporterLabel) == atWaypoint {
			r.relayed[r.linkOf(row.Labels)] += row.Total
		}
	}
	return nil
}

// bypasses reports whether a caller's row holds requests that no waypoint has seen.
func (r *reports) bypasses(labels store.Labels) bool {
	if r.relayed == nil {
		return false
	}
	from := r.linkOf(labels)
	relayed, known := r.relayed[from]
	_, unnamed := r.relayed[link{to: from.to}]
	// A caller that goes through a waypoint takes that for the server, so it names no version.
	second := revisionLabel
	if r.query.ByDeployment() {
		second = workloadLabel
	}
	namesVersion := describesDestination(r.versionLabel) && r.named(told(labels, r.versionLabel)) < unattributed ||
		r.named(told(labels, second)) < unattributed || r.workloads[told(labels, workloadLabel)] != nil
	if from.workload == "" {
		return namesVersion
	}
	return namesVersion && relayed == 0 || !known && !unnamed
}

// addBypassingLatency adds what the callers measured of the requests that passed no waypoint.
func (r *reports) addBypassingLatency(ctx context.Context, fetch fetcher, t *traffic) error {
	tables, err := fetch(ctx, r.latencyAsk(atSource, callerLabels...))
	if err != nil {
		return err
	}
	rows := slices.DeleteFunc(r.ours(tables...), func(row counts.Row) bool { return !r.bypasses(row.Labels) })
	r.addLatency(t, atSource, rows)
	return nil
}
