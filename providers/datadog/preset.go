package datadog

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
	"github.com/gavel-judge/gavel/providers/internal/segments"
	"github.com/gavel-judge/gavel/providers/internal/status"
)

const (
	presetIstio = "istio"
	// presetTraces stands for the application's own telemetry, which in Datadog is APM's trace metrics.
	presetTraces = "opentelemetry"
)

// preset is a family of standard request metrics.
type preset struct {
	compiler
	name             string
	httpTag, grpcTag string
	versionTag       string
	errorRate        func(m *metric, failing status.Failures)
	latency          func(m *metric, served []query.Filter)
	outcomeTags      []string
}

func (c compiler) preset() (preset, error) {
	var extra []query.Filter
	for i, text := range c.Telemetry.Matchers {
		filters, _, err := query.ParseFilters(text, c.values(nil))
		if err != nil {
			return preset{}, fmt.Errorf("telemetry.matchers[%d]: %w", i, err)
		}
		extra = append(extra, filters...)
	}
	switch name := cmp.Or(c.Telemetry.Preset, presetIstio); {
	case name == presetIstio:
		return c.istio(extra)
	case name != presetTraces:
		return preset{}, fmt.Errorf("telemetry.preset: %s is not read from Datadog; use istio, or opentelemetry for "+
			"APM's trace metrics, or metrics of your own with defaultMetrics: false", name)
	case c.Telemetry.Reporter != "":
		return preset{}, errors.New("telemetry.reporter: only Istio's metrics have reporters, and the preset is " + name)
	}
	return c.traces(extra)
}

// metric returns errors that begin with a field of the metric.
func (p preset) metric(m providers.Metric) (metric, error) {
	compiled := metric{Metric: m, preset: p.name}
	if m.Kind == judge.ErrorRate {
		p.errorRate(&compiled, status.FailuresOf(m))
	} else {
		p.latency(&compiled, p.served())
	}
	for i, in := range compiled.inputs {
		compiled.inputs[i].Term = in.GroupedBy(segments.PresetLabels(p.Query, m.Kind)...)
	}
	outcomes := append([]string{p.httpTag, p.grpcTag, p.versionTag}, p.outcomeTags...)
	return compiled, cmp.Or(status.Check(m), p.checkSegments(m, outcomes...))
}

func (p preset) status(of tags) status.Status {
	return status.Status{HTTP: status.Number(of[p.httpTag]), GRPC: status.Number(of[p.grpcTag])}
}

// served returns the filters that leave failures out of the latency.
func (p preset) served() (filters []query.Filter) {
	failing := status.NotServed(p.Metrics)
	for _, code := range failing.Codes {
		filters = append(filters, query.Filter{Tag: p.httpTag, Values: []string{strings.Replace(code, "xx", "*", 1)}, Not: true})
	}
	grpc := query.Filter{Tag: p.grpcTag, Not: true}
	for _, code := range failing.GRPC {
		grpc.Values = append(grpc.Values, strconv.Itoa(code))
	}
	return append(filters, grpc)
}

// versions tells them apart by the user's tag, or by the preset's for a version or for a Deployment.
func (c compiler) versions(ofVersion, ofDeployment string) (versions, error) {
	v := versions{tag: ofVersion}
	if c.ByDeployment() {
		v.tag = ofDeployment
	}
	v.tag = cmp.Or(query.Normalize(c.Telemetry.VersionLabel), v.tag)
	for _, s := range c.sides() {
		v.names[s] = query.Value(v.tag, c.version(s).InSeries())
	}
	if v.names[baseline] != "" && v.names[baseline] == v.names[canary] {
		return v, fmt.Errorf("canary: Datadog stores both versions as %s:%s; give them names that differ "+
			"in more than case and punctuation", v.tag, v.names[canary])
	}
	return v, nil
}

// service returns the name and the namespace in a Service's name or host.
func (c compiler) service() (name, namespace string) {
	if parts := strings.Split(c.Service, "."); len(parts) > 2 && parts[2] == "svc" {
		return parts[0], parts[1]
	}
	return c.Service, c.Namespace
}
