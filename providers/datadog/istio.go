package datadog

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
	"github.com/gavel-judge/gavel/providers/internal/status"
	"github.com/gavel-judge/gavel/providers/internal/units"
)

// The metrics of Datadog's Istio integration, and Istio's labels as their tags.
const (
	istioRequests  = "istio.mesh.request.count"
	istioDurations = "istio.mesh.request.duration.milliseconds"

	serviceTag          = "destination_service_name"
	serviceNamespaceTag = "destination_service_namespace"
	reporterTag         = "reporter"
	flagsTag            = "response_flags"
)

// Envoy's response flags for a request that reached no server, and for one that the server may have reported too.
var (
	undeliveredFlags = []string{"uf", "uh", "uo", "nc"}
	cutOffFlags      = []string{"ut", "uc", "ur"}
)

// istio reads the servers' sidecars, and adds the failures that only callers saw. Or it reads one reporter alone.
func (c compiler) istio(extra []query.Filter) (preset, error) {
	reporter := cmp.Or(c.Telemetry.Reporter, "destination")
	switch {
	case c.Service == "":
		return preset{}, errors.New("telemetry.preset: istio sees requests to a Service, and there is none; " +
			"use the preset opentelemetry, or metrics of your own with defaultMetrics: false")
	case c.Mirrors && reporter != "destination":
		return preset{}, errors.New("telemetry.reporter: only the destination reports mirrored requests; remove the field")
	}
	v, err := c.versions("destination_version", "destination_workload")
	if err != nil {
		return preset{}, err
	}
	services, err := c.istioServices()
	if err != nil {
		return preset{}, err
	}
	v.otherwise = c.sideByService
	all := query.Term{Filters: slices.Concat(services[:1], c.scope, services[1:], extra)}.GroupedBy(v.tag, serviceTag)
	in := input{Term: all.Where(query.Is(reporterTag, reporter)), versions: v}
	if reporter == "destination" {
		// The series of any other reporter name the proxy's pod, and not the one that answered.
		instance, senders := c.senders()
		in.instanceTag, in.Term = instance, in.GroupedBy(senders...)
	}
	p := preset{
		compiler: c, name: presetIstio, httpTag: "response_code", grpcTag: "grpc_response_status", versionTag: v.tag,
		outcomeTags: []string{flagsTag, "destination_version", "destination_workload", "destination_canonical_revision"},
	}
	p.errorRate = func(m *metric, failing status.Failures) {
		served := in.with("sum", func(c *cell, of tags, n float64) {
			if c.count(n, failing.Has(p.status(of))); p.status(of).HTTP == status.NoResponse {
				c.unanswered += n
			}
		})
		served.Term, served.awaited = served.GroupedBy(p.httpTag, p.grpcTag), true
		served.Metric = istioRequests
		if m.inputs = []input{served}; c.Telemetry.Reporter == "" {
			m.inputs = append(m.inputs, p.callers(input{Term: all, versions: v}, failing))
		}
	}
	p.latency = func(m *metric, served []query.Filter) {
		durations := in
		durations.Term = in.Where(served...)
		durations.Metric = istioDurations
		m.readBuckets(durations, units.PerSecond(time.Millisecond))
	}
	return p, nil
}

// callers reads the failures that a caller's proxy saw and the server's may not have, as when the canary has crashed.
func (p preset) callers(in input, failing status.Failures) input {
	in.Term = in.Where(query.Is(reporterTag, "source")).GroupedBy(p.httpTag, p.grpcTag, flagsTag)
	in.Metric = istioRequests
	return in.with("sum", func(c *cell, of tags, n float64) {
		// Datadog stores "UF,URX" as "uf_urx".
		flagged := func(wanted []string) bool {
			return slices.ContainsFunc(strings.Split(of[flagsTag], "_"), func(f string) bool { return slices.Contains(wanted, f) })
		}
		switch failed := failing.Has(p.status(of)); {
		case flagged(undeliveredFlags):
			c.count(n, failed)
		case flagged(cutOffFlags):
			c.cutOff.count(n, failed)
		}
	})
}

// istioServices returns the filters for the Services' namespaces, and for their names.
func (c compiler) istioServices() ([]query.Filter, error) {
	name, namespace := c.service()
	if !c.reach.Has(namespace) {
		return nil, c.reach.RefuseService("service", name, namespace)
	}
	names, namespaces := []string{name}, []string{namespace}
	for _, s := range c.sides() {
		v := c.version(s)
		if v.Namespace = cmp.Or(v.Namespace, namespace); v.Service == "" {
			continue
		} else if !c.reach.Has(v.Namespace) {
			return nil, c.reach.RefuseService(s.String(), v.Service, v.Namespace)
		}
		names, namespaces = append(names, v.Service), append(namespaces, v.Namespace)
	}
	return []query.Filter{query.Is(serviceNamespaceTag, namespaces...), query.Is(serviceTag, names...)}, nil
}

// sideByService places a request that no pod answered. Only a Service of the canary's own tells, since the
// baseline's often selects the pods of both.
func (c compiler) sideByService(of tags) side {
	front, _ := c.service()
	if own := c.Canary.Service; own != "" && own != c.Baseline.Service && own != front && own == of[serviceTag] {
		return canary
	}
	return unattributed
}
