package prometheus

import (
	"context"
	"errors"
	"fmt"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/internal/status"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

const (
	presetIstio    = "istio"
	presetIstioTCP = "istio-tcp"
	presetKnative  = "knative"
	presetTraefik  = "traefik"
	presetEmissary = "emissary"
	presetNginx    = "ingress-nginx"
	presetOTel     = "opentelemetry"
)

// preset reads a family of standard request metrics.
type preset interface {
	// read returns each of the service's requests once.
	read(ctx context.Context, fetch fetcher, withLatency bool) (traffic, error)
	// selectors returns where a version's data of one kind may be. Their matchers go from wide to narrow.
	selectors(kind judge.Kind, s side) []promql.Selector
	// alike returns matchers for the experiment's series that no label of a namespace would find.
	alike() []promql.Matcher
}

// basis is what any preset is made from.
type basis struct {
	query providers.Query
	reach reach
	// extra holds the user's matchers, and notServed the statuses that latency leaves out.
	extra     []promql.Matcher
	notServed status.Failures
}

// newPreset returns errors that begin with a field of the telemetry.
func newPreset(q providers.Query, r reach) (preset, error) {
	extra, err := sharedMatchers(q)
	if err != nil {
		return nil, err
	}
	b, name := basis{q, r, extra, status.NotServed(q.Metrics)}, q.Telemetry.Preset
	if name == "" || name == presetIstio || name == presetIstioTCP {
		return newIstio(b)
	}
	families, known := familiesOf(q)
	switch {
	case !known && name != presetOTel:
		return nil, fmt.Errorf("preset: %q is not one of istio, istio-tcp, traefik, knative, knative-opencensus, "+
			"seldon, emissary, ingress-nginx and opentelemetry", name)
	case q.Telemetry.Reporter != "":
		return nil, fmt.Errorf("reporter: only Istio's metrics have reporters, and the preset is %s", name)
	case name == presetOTel:
		return newOpenTelemetry(b)
	case name == presetKnative && q.Telemetry.VersionLabel == "":
		return newKnativeTargets(newLabelled(b, families)), nil
	}
	return newLabelled(b, families), nil
}

// checkStandard returns errors that begin with a field of the metric.
func checkStandard(preset string, m providers.Metric) error {
	const cause = "the istio-tcp preset sees only connections, which have no "
	switch {
	case preset == presetIstioTCP && m.Kind == judge.Latency:
		return errors.New("histogram: " + cause + "latency; name a histogram of the service's own, or remove the metric")
	case preset == presetIstioTCP && len(m.Codes)+len(m.GRPCCodes) > 0:
		return errors.New("codes: " + cause + "status; remove codes and grpcCodes")
	}
	return status.Check(m)
}

func instanceLabels(t providers.Telemetry) []string {
	if t.InstanceLabel != "" {
		return []string{t.InstanceLabel}
	}
	return usualInstanceLabels
}
