package prometheus

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/providers/internal/status"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// callerOnlyFlags are the response flags of requests that a caller's proxy ended by itself,
// so that the server's proxy has not reported that outcome.
var callerOnlyFlags = []string{"UH", "UF", "UO", "UC", "UR", "UT", "UPE", "NR", "NC", "FI", "RL", "DF", "LR"}

// proxyStatuses are those with which a proxy answers in place of a server.
var proxyStatuses = []int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

const timeoutFlag = "UT"

// reports combines what Istio's reporters say of one service, so that each request counts once.
type reports struct {
	*istio
	rows []counts.Row
	// primary is the reporter whose requests all count.
	primary string
	// workloads and revisions hold the versions that each has been seen with, by the nearest reporter.
	workloads, revisions map[string][]string
	// relayed holds how many requests a waypoint saw on each link that it knows. It is nil unless callers may bypass it.
	relayed map[link]float64
}

// newReports takes the answer to requestsAsk.
func newReports(p *istio, tables [][]counts.Row) *reports {
	var settled []counts.Row
	if p.query.Telemetry.Reporter == "" {
		tables, settled = tables[:2], p.ours(tables[2])
	}
	r := &reports{istio: p, workloads: map[string][]string{}, revisions: map[string][]string{}}
	r.rows = p.ours(tables...)
	for _, reporter := range reporters {
		r.learn(r.workloads, workloadLabel, reporter)
		r.learn(r.revisions, revisionLabel, reporter)
	}
	if r.primary = p.query.Telemetry.Reporter; r.primary == "" {
		r.primary = r.nearestReporter(settled)
	}
	return r
}

// learn notes the versions that a reporter gives to the values of a label, unless a nearer one has.
func (r *reports) learn(known map[string][]string, label, reporter string) {
	if r.query.ByDeployment() || reporter != atDestination && !describesDestination(r.versionLabel) {
		return
	}
	found := map[string][]string{}
	for _, row := range r.rows {
		value, version := told(row.Labels, label), told(row.Labels, r.versionLabel)
		if row.Labels.Get(reporterLabel) == reporter && value != "" && version != "" && known[value] == nil &&
			!slices.Contains(found[value], version) {
			found[value] = append(found[value], version)
		}
	}
	maps.Copy(known, found)
}

// told returns a label's value, or nothing if it is one that Istio writes when it does not know.
func told(labels store.Labels, name string) string {
	value := labels.Get(name)
	if value == "unknown" || name == revisionLabel && value == "latest" && told(labels, workloadLabel) == "" {
		return ""
	}
	return value
}

// nearestReporter returns the reporter nearest the server that sees both versions. It goes by which
// series exist, not by which grew, so that a missed scrape does not change the choice. A version
// that is only new to a reporter does not rule it out; one that has long answered callers does.
// That cannot rule out a waypoint, since the callers that bypass it are counted beside it.
func (r *reports) nearestReporter(settled []counts.Row) string {
	for _, reporter := range reporters {
		var sees [elsewhere + 1]bool
		for _, row := range r.rows {
			if row.Labels.Get(reporterLabel) == reporter {
				sees[r.attribute(row.Labels, reporter, true)] = true
			}
		}
		misses := slices.ContainsFunc(settled, func(row counts.Row) bool {
			side := r.attribute(row.Labels, row.Labels.Get(reporterLabel), true)
			return side < unattributed && !sees[side]
		})
		if (sees[baseline] || sees[canary] || sees[unattributed]) && (!misses || reporter == atWaypoint) {
			return reporter
		}
	}
	return atSource
}

// attribute says whose requests a row holds. A caller that got no answer does not know
// the version, but it knows the revision and the workload of the pod that it chose.
func (r *reports) attribute(labels store.Labels, reporter string, answered bool) side {
	version := ""
	// On a caller's series, a label that was copied from the pod describes the caller.
	if reporter == atDestination || reporter == r.primary || describesDestination(r.versionLabel) {
		version = told(labels, r.versionLabel)
	}
	if side := r.named(version); side < unattributed {
		return side
	}
	workload, revision := told(labels, workloadLabel), told(labels, revisionLabel)
	// Two Deployments may share a revision, or have none, so it tells nothing of them.
	if r.query.ByDeployment() {
		if side := r.named(cmp.Or(version, workload)); side != unattributed {
			return side
		}
		return r.ownService(labels)
	}
	byRevision := r.named(revision)
	if slices.ContainsFunc(r.revisions[revision], func(v string) bool { return v != revision }) {
		byRevision = unattributed // it is shared, as a chart's version is
	}
	switch versions := r.workloads[workload]; {
	case byRevision == canary && (version == "" || reporter != atDestination):
		return canary
	case len(versions) == 1:
		return r.named(versions[0])
	case version != "":
		return elsewhere
	}
	if side := r.ownService(labels); side < unattributed {
		return side
	}
	for _, side := range bothSides {
		if !answered && strings.HasSuffix(workload, "-"+side.version(r.query).Name) {
			return side
		}
	}
	// A canary that has never answered may share the baseline's revision, but then its workload is a stranger.
	if byRevision == baseline && (workload == "" || len(r.workloads[workload]) > 1 || !r.knowsWorkloadOf(baseline)) {
		return baseline
	}
	return unattributed
}

func (r *reports) named(version string) side {
	switch version {
	case "":
		return unattributed
	case r.query.Baseline.InSeries():
		return baseline
	case r.query.Canary.InSeries():
		return canary
	}
	return elsewhere
}

// ownService returns the version, if any, that is alone behind a row's Service.
func (r *reports) ownService(labels store.Labels) side {
	s := r.serviceIn(labels)
	toBaseline, toCanary := s == serviceOf(r.query, baseline), s == serviceOf(r.query, canary)
	switch {
	case toBaseline == toCanary || s == r.services[0]:
		return unattributed
	case toCanary:
		return canary
	}
	return baseline
}

func (r *reports) knowsWorkloadOf(s side) bool {
	for _, versions := range r.workloads {
		if slices.Contains(versions, s.version(r.query).Name) {
			return true
		}
	}
	return false
}

// traffic returns the primary reporter's requests, and the failures that only those before it saw.
func (r *reports) traffic() traffic {
	t := traffic{fitted: r.istio, reporter: r.primary}
	var timedOut, unheard []requests
	var alive, abandoned perSide
	for _, row := range r.rows {
		reporter, flags := row.Labels.Get(reporterLabel), strings.Split(row.Labels.Get(flagsLabel), ",")
		q := requests{
			instance: row.Labels.First(r.instanceLabels(reporter)),
			labels:   row.Labels, status: r.status(row.Labels), count: row.Total,
		}
		// Where the flags are dropped, only the status hints that a caller's proxy ended a request.
		perhapsCallerOnly := reporter != atDestination && flags[0] == "" && slices.Contains(proxyStatuses, q.status.HTTP)
		callerOnly := slices.ContainsFunc(flags, func(f string) bool { return slices.Contains(callerOnlyFlags, f) }) ||
			perhapsCallerOnly && describesDestination(r.versionLabel) && told(row.Labels, r.versionLabel) == ""
		answered := !callerOnly && q.status.HTTP != status.NoResponse
		q.side = r.attribute(row.Labels, reporter, answered)
		t.seen[q.side] = true
		switch {
		case q.side == elsewhere || q.count <= 0 || slices.Index(reporters, reporter) < slices.Index(reporters, r.primary):
		case reporter == r.primary, r.bypasses(row.Labels):
			t.requests = append(t.requests, q)
			alive[q.side] += q.count
			if q.side == unattributed && answered {
				t.unlabelled += q.count
			}
		case slices.Contains(flags, timeoutFlag):
			timedOut = append(timedOut, q)
		case callerOnly:
			t.requests = append(t.requests, q)
		case q.status.HTTP == status.NoResponse:
			abandoned[q.side] += q.count
			unheard = append(unheard, q)
		case perhapsCallerOnly:
			unheard = append(unheard, q)
		default:
			alive[q.side] += q.count
		}
	}
	t.addTimeouts(timedOut, abandoned)
	// Callers that tire of waiting for a connection are all that shows of a version that is silent.
	// One that has answered others is not: its own report of these requests is only a scrape away.
	for _, q := range unheard {
		if q.side < unattributed && alive[q.side] == 0 {
			t.requests = append(t.requests, q)
		}
	}
	return t
}

func (r *reports) status(labels store.Labels) status.Status {
	if !r.tcp {
		return status.Status{HTTP: status.Number(labels.Get(codeLabel)), GRPC: status.Number(labels.Get(grpcLabel))}
	}
	// A connection with a flag ended abnormally, and counts as a request that a proxy failed.
	if flags := labels.Get(flagsLabel); flags != "" && flags != "-" {
		return status.Status{HTTP: http.StatusServiceUnavailable}
	}
	return status.Status{HTTP: status.OK}
}
