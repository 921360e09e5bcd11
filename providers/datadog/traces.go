package datadog

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
	"github.com/gavel-judge/gavel/providers/internal/status"
)

// operationTag is no tag of the series. In telemetry.matchers it names the spans, and so the metrics.
const operationTag = "operation_name"

// notProbes leaves out the kubelet's and the scraper's requests, which would dilute a small canary's failures.
var notProbes = query.Filter{Tag: "resource_name", Not: true, Values: []string{
	"get_/health", "get_/healthz", "get_/livez", "get_/readyz", "get_/actuator/health", "get_/metrics",
}}

// traces reads the metrics that the Agent computes from all of an application's spans.
func (c compiler) traces(extra []query.Filter) (preset, error) {
	v, err := c.versions("version", deploymentTag)
	if err != nil {
		return preset{}, err
	}
	term, err := c.spans(extra, v)
	if err != nil {
		return preset{}, err
	}
	// Trace metrics name no pod unless the user has made that a primary tag.
	in := input{versions: v, instanceTag: query.Normalize(c.Telemetry.InstanceLabel)}
	in.Term = term.GroupedBy(v.tag, in.instanceTag)
	p := preset{
		compiler: c, name: presetTraces, httpTag: "http.status_code", grpcTag: "rpc.grpc.status_code",
		versionTag: v.tag, outcomeTags: []string{"http.status_class"},
	}
	statusOf := func(of tags) status.Status {
		s := p.status(of)
		if s.HTTP < 0 {
			s.HTTP = status.OK // a gRPC call or a message has no HTTP status
		}
		return s
	}
	p.errorRate = func(m *metric, failing status.Failures) {
		hits := in.with("sum", func(c *cell, of tags, n float64) { c.count(n, failing.Has(statusOf(of))) })
		hits.Term = hits.GroupedBy(p.httpTag, p.grpcTag, hostTag)
		// A span that is marked as an error counts as status 500, unless its status tells a failure already.
		marked := hits.with("sum", func(c *cell, of tags, n float64) {
			s := statusOf(of)
			if s.HTTP < http.StatusBadRequest && s.GRPC <= 0 && !failing.Has(s) &&
				failing.Has(status.Status{HTTP: http.StatusInternalServerError}) {
				c.events += n
			}
		})
		hits.Metric, hits.awaited, marked.Metric = in.Metric+".hits", true, in.Metric+".errors"
		m.inputs = []input{hits, marked}
	}
	p.latency = func(m *metric, served []query.Filter) {
		durations := in
		durations.Term = in.Where(served...)
		m.readDistribution(durations, time.Second, c.config.LatencyEdges)
	}
	return p, nil
}

// spans selects the application's, by its Deployments or else by its service tag.
func (c compiler) spans(extra []query.Filter, v versions) (query.Term, error) {
	term := query.Term{Metric: "trace." + c.config.Operation}
	var filters []query.Filter
	for _, f := range extra {
		if f.Tag != operationTag {
			filters = append(filters, f)
		} else if term.Metric = "trace." + f.Values[0]; f.Not || !query.IsMetric(term.Metric) {
			return term, errors.New("telemetry.matchers: name one operation, such as operation_name:flask.request")
		}
	}
	namesService := slices.ContainsFunc(filters, func(f query.Filter) bool { return f.Tag == "service" && !f.Not })
	switch name, _ := c.service(); {
	case c.ByDeployment():
		filters = append(filters, query.Is(v.tag, v.names[:len(c.sides())]...))
	case !namesService && name == "":
		return term, errors.New("telemetry.matchers: there is no Service, so name the application, as in service:reviews")
	case !namesService:
		filters = append(filters, query.Is("service", name))
	}
	filters, err := c.confine(filters)
	if err != nil {
		return term, fmt.Errorf("telemetry.matchers: %w", err)
	}
	return term.Where(filters...).Where(notProbes), nil
}
