package emissary

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// In a release Gavel writes only the copy's Mappings. The team's have no weight, and so get what those leave.

// Originals returns the Mappings that lead to a Service, each of which needs a copy for a release.
// The error is a finding if a copy could not share their requests.
func Originals(
	ctx context.Context, objects routing.Reader, namespace, service string,
) ([]*unstructured.Unstructured, error) {
	target := routing.Target{Namespace: namespace, Service: service}
	target.Baseline.Destination.Host = service
	v, err := router{target: target}.load(ctx, objects)
	if err != nil {
		return nil, err
	}
	var originals []*unstructured.Unstructured
	for _, g := range v.with(split.Baseline) {
		if err := cmp.Or(g.checkWeightless(), v.validate(g)); err != nil {
			return nil, err
		}
		originals = append(originals, g.of(split.Baseline).raw)
	}
	if len(originals) == 0 {
		return nil, fault.Errorf(fault.BaselineNotFound,
			"no Mapping in namespace %s leads to Service %s; create one, or choose another router", namespace, service)
	}
	return originals, nil
}

// CopySpec returns the spec of a Mapping that joins an original's group, with no weight yet, for the copy's Service.
func CopySpec(original *unstructured.Unstructured, service string) map[string]any {
	m := readMapping(original)
	spec := m.redirected(service)
	spec["weight"] = int64(0)
	if spec["stats_name"] != nil {
		spec["stats_name"] = notInStatsName.ReplaceAllString(service+"_"+original.GetNamespace(), "_")
	}
	return spec
}

// redirected returns a copy of the spec that leads to another Service, with the same scheme, domain and port.
func (m mapping) redirected(service string) object.Fields {
	spec, address, scheme := object.Copy(m.spec), object.String(m.spec, "service"), ""
	if before, rest, found := strings.Cut(address, "://"); found {
		scheme, address = before+"://", rest
	}
	spec["service"] = scheme + service + address[len(m.Host.Name):]
	return spec
}

func (g *group) checkWeightless() error {
	for i, m := range g.mappings {
		if g.split[i].Side == split.Baseline && m.weighted() {
			return fault.Errorf(fault.InvalidWeights,
				"Mapping %s has a weight, so a copy beside it would leave some requests with no route; "+
					"remove the weight, as a Mapping without one gets what the others leave", m.raw.GetName())
		}
	}
	return nil
}

// steerCopy gives the copy's Mappings their weight, or else takes all traffic from them.
func (v *view) steerCopy(percent float64) ([]routing.Change, error) {
	var changes []routing.Change
	var refusal error
	if percent > 0 {
		var groups []*group
		groups, refusal = v.shifts()
		refusal = cmp.Or(refusal, v.services.CheckCopy())
		for _, g := range groups {
			changes, refusal = append(changes, g.changes(percent)...), cmp.Or(refusal, g.checkWeightless())
		}
		if refusal == nil && !slices.ContainsFunc(v.with(split.Canary), (*group).copyAlone) {
			return changes, nil
		}
	}
	changes = nil
	for _, g := range v.with(split.Canary) {
		changes = append(changes, g.withdrawCopy(v.target.Baseline.Destination.Host)...)
	}
	return object.ChangesOr(changes, refusal)
}

// copyAlone holds once the team has changed or deleted its Mapping. A lone one gets everything, whatever its weight.
func (g *group) copyAlone() bool { return len(g.mappings) == g.split.Count(split.Canary) }

func (g *group) withdrawCopy(baseline string) (changes []routing.Change) {
	for i, m := range g.mappings {
		if g.split[i].Side != split.Canary {
			continue
		}
		after := m.raw.DeepCopy()
		if g.copyAlone() {
			after.Object["spec"] = m.redirected(baseline)
		}
		object.Map(after.Object, "spec")["weight"] = int64(0)
		changes = append(changes, object.Changes(m.raw, after, true)...)
	}
	return changes
}
