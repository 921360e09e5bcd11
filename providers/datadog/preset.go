package datadog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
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

func usesPreset(m providers.Metric) bool {
	return (m.Kind == judge.ErrorRate || m.Kind == judge.Latency) && m.Events+m.Total+m.Histogram == ""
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
	// One query serves all the preset's metrics of a kind.
	for _, other := range p.Metrics {
		if other.Kind == m.Kind && usesPreset(other) {
			for i := range compiled.inputs {
				compiled.inputs[i].Term = compiled.inputs[i].GroupedBy(segments.Labels(other)...)
			}
		}
	}
	outcomes := append([]string{p.httpTag, p.grpcTag, p.versionTag}, p.outcomeTags...)
	return compiled, cmp.Or(status.Check(m), p.checkSegments(m, outcomes...))
}

func (p preset) status(of tags) status.Status {
	return status.Status{HTTP: status.Number(of[p.httpTag]), GRPC: status.Number(of[p.grpcTag])}
}

// served returns the filters that leave failures out of the latency.
func (p preset) served() (filters []query.Filter) {
	failing := status.NotServed(slices.DeleteFunc(slices.Clone(p.Metrics), func(m providers.Metric) bool { return !usesPreset(m) }))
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
	if c.byDeployment() {
		v.tag = ofDeployment
	}
	v.tag = cmp.Or(query.Normalize(c.Telemetry.VersionLabel), v.tag)
	for _, s := range c.sides() {
		v.names[s] = query.Value(v.tag, cmp.Or(c.version(s).Deployment, c.version(s).Name))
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
