// Package providers defines how Gavel reads exact counts and buckets from a metrics store.
// Each store has a subfolder.
package providers

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/judge"
)

// Errors that a Source wraps, so that callers can tell the causes apart.
var (
	// ErrAuthentication is a refusal or a login page in place of an answer.
	ErrAuthentication = errors.New("authentication failed")
	// ErrPartial is an answer that may lack series, and so is no evidence.
	ErrPartial = errors.New("partial answer")
	// ErrBadQuery is a query that the store refuses, so that asking again cannot help.
	ErrBadQuery = errors.New("query refused")
)

// BehindError is what Read returns while the store lacks samples of the span that may yet arrive.
// Reading the span now would lose them, so the caller asks for it again later.
type BehindError struct {
	// Newest is the time up to which the store has its samples. It is zero if the store holds none.
	Newest time.Time
	// Stragglers says that the experiment's samples go on arriving, and that the store waits a bounded time
	// for those of a pod or a host, which may just have ended.
	Stragglers bool
	// GoesOn is for a store that cannot tell that from one look. It is the canary's newest sample, if that is past the span.
	// While it moves on, the wait is one for stragglers. A store that has stopped between two scrapes leaves it standing.
	GoesOn time.Time
}

func (e *BehindError) Error() string {
	if e.Newest.IsZero() {
		return "the metrics store holds no recent samples"
	}
	return "the metrics store has samples only up to " + e.Newest.UTC().Format(time.RFC3339)
}

// BehindSince is the error for a store whose newest sample is at a time in Unix milliseconds, or that has none at 0.
func BehindSince(millis int64) error {
	if millis == 0 {
		return &BehindError{}
	}
	return &BehindError{Newest: time.UnixMilli(millis)}
}

// Finding is something that would keep the metrics from deciding a rollout.
type Finding = finding.Finding

// Provider is a metrics store. It is safe for concurrent use.
type Provider interface {
	// Open checks a query, without I/O, and returns its source.
	// An error names the Experiment's field, such as "metrics[2].events".
	Open(q Query) (Source, error)
}

// Validator returns the error that a kind of store's Open would, with no need of a store.
type Validator func(Query) error

// Source reads one experiment's metrics. It keeps nothing that a restart would lose.
type Source interface {
	// Read returns what happened after start and up to end, with an entry for every metric.
	// Adjoining spans count each request once. It returns a *BehindError while the span is not all in the store.
	Read(ctx context.Context, start, end time.Time) (map[string]judge.Samples, error)
	// Survey looks at the recent data before the given time.
	Survey(ctx context.Context, at time.Time) (Survey, error)
	// Explain says why metrics have no data at the given time, though the canary has weight:
	// no traffic, no such metric, or which matcher emptied it. It also names callers that bypass the route.
	// It is empty when all is well.
	Explain(ctx context.Context, at time.Time) (string, error)
}

// Glancer is a Source that can show a crash before the span that holds it can be read.
type Glancer interface {
	// Glance returns what the store has so far of the deciding ErrorRate metrics, after start and up to end.
	Glance(ctx context.Context, start, end time.Time) (map[string]judge.Samples, error)
}

// Describer is a Source that can show people where its data comes from.
type Describer interface {
	// Describe is keyed by the metric's name, and does no I/O.
	Describe() map[string]Selection
}

// FlaggerReader is a Provider that can find the weight which Flagger exports for a canary.
type FlaggerReader interface {
	// FlaggerWeight is a Gauge's query for it, where the versions' names are Flagger's workloads.
	// It leaves out samples from before a time, unless that is zero.
	FlaggerWeight(since time.Time) string
}

// Selection is what one metric reads for each version, in the store's own query language.
type Selection struct {
	Baseline []string `json:"baseline"`
	Canary   []string `json:"canary"`
}

// Survey is what the store shows before a rollout.
type Survey struct {
	// ScrapeInterval is the longest among the metrics' series, or zero when there are none.
	ScrapeInterval time.Duration
	// Interval and Delay are the least time between looks, and behind the present, that suit the store.
	// They are zero if the scrape interval alone decides.
	Interval, Delay time.Duration
	Findings        []Finding
}

// Query says which series hold an experiment's metrics.
type Query struct {
	Namespace, Service string
	Baseline, Canary   Version
	Telemetry          Telemetry
	Metrics            []Metric
	// Mirrors says that a step sends the canary only copies of requests.
	Mirrors bool
	// Release says that the versions' names are hashes of pod templates, which no series has.
	Release bool
}

// ByDeployment reports whether the versions are told apart by their Deployments.
func (q Query) ByDeployment() bool { return q.Baseline.Deployment != "" }

// Version is one side of the comparison.
type Version struct {
	// Deployment, if set, holds the version's pods, and tells its series from the other version's in place of Name.
	Deployment string
	// Name is the value of the version label.
	Name string
	// Service, Namespace and Port are where the route sends this version's requests, if that is known.
	Service, Namespace string
	Port               int32
	// Cluster is the Envoy cluster's name in statistics, for an edge proxy.
	Cluster string
}

// InSeries is what the version label holds.
func (v Version) InSeries() string { return cmp.Or(v.Deployment, v.Name) }

// Telemetry picks and adjusts the standard request metrics. Empty fields take the preset's values.
type Telemetry struct {
	Preset        string
	Reporter      string
	VersionLabel  string
	InstanceLabel string
	// Matchers narrow the preset's series. They are in the store's own language, as selectors are.
	Matchers []string
}

// Metric says where one metric's data is. With no selector, it comes from the preset.
// Selectors are templates over .Version, .Deployment, .Pods, .Service and .Namespace.
type Metric struct {
	judge.Metric
	// Default marks one of the preset's default metrics, which the user has not listed.
	Default bool
	// Codes and GRPCCodes replace the preset's failing statuses, such as "5xx" or "429", and 14.
	Codes     []string
	GRPCCodes []int32
	// Events and Total are counters, for ErrorRate and Ratio.
	Events, Total string
	// Histogram is a histogram or a distribution, for Latency, Mean and Drift.
	Histogram string
	// Unit is what 1 stands for in a Latency histogram. Zero takes it from the name's suffix.
	Unit time.Duration
	// Sum and Count are counters, for Mean.
	Sum, Count string
	// Counter is split by the label ClassLabel, for Drift.
	Counter, ClassLabel string
	// Query gives one series per instance, for Gauge.
	Query string
}

// UsesPreset reports whether the metric is a standard one, with no selector of its own.
func (m Metric) UsesPreset() bool {
	return (m.Kind == judge.ErrorRate || m.Kind == judge.Latency) &&
		cmp.Or(m.Events, m.Total, m.Histogram, m.Sum, m.Count, m.Counter, m.ClassLabel, m.Query) == ""
}
