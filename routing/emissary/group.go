package emissary

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

type mapping struct {
	raw  *unstructured.Unstructured
	spec object.Fields
	workload.Destination
}

func readMapping(raw *unstructured.Unstructured) mapping {
	m := mapping{raw: raw, spec: object.Map(raw.Object, "spec")}
	m.Host, m.Port = workload.ParseAddress(object.String(m.spec, "service"), raw.GetNamespace())
	m.Service = m.Host.Local(raw.GetNamespace())
	return m
}

func (m mapping) weighted() bool { return m.spec["weight"] != nil }

func (m mapping) idle() bool { return object.Weight(m.spec, "weight", 100) == 0 }

// group is the Mappings that divide the same requests.
type group struct {
	mappings []mapping
	split    split.Split
}

func (g *group) of(side split.Side) mapping { return g.mappings[g.split.Index(side)] }

func (g *group) index(name string) int {
	return slices.IndexFunc(g.mappings, func(m mapping) bool { return m.raw.GetName() == name })
}

// weigh works out each Mapping's percentage.
func (g *group) weigh() {
	left, weightless := int64(100), int64(0)
	for _, m := range g.mappings {
		left -= max(object.Weight(m.spec, "weight", 0), 0)
		if !m.weighted() {
			weightless++
		}
	}
	g.split = make(split.Split, len(g.mappings))
	for i, m := range g.mappings {
		g.split[i].Weight = object.Weight(m.spec, "weight", 0)
		if !m.weighted() {
			g.split[i].Weight = max(left, 0) / weightless
			left, weightless = left-g.split[i].Weight, weightless-1
		}
	}
	if len(g.split) == 1 {
		g.split[0].Weight = 100 // a lone Mapping gets everything
	}
}

// changes sets the canary's weight, and the baseline's if it has one.
// The weight that falls is written first, because a total above 100 is an error.
func (g *group) changes(percent float64) []routing.Change {
	// The pair's share is what the others leave. Their own weights may be those of a write that stopped halfway.
	whole := slices.Clone(g.split)
	whole[whole.Index(split.Baseline)].Weight += max(100-whole.Sum(split.Other), 0) - whole.Pair()
	next := whole.Round(percent)
	lowers := next.Sum(split.Canary) < g.split.Sum(split.Canary)
	var canary, baseline []routing.Change
	for i, m := range g.mappings {
		switch side := next[i].Side; {
		case side == split.Canary:
			canary = append(canary, m.setWeight(next[i].Weight, lowers)...)
		case side == split.Baseline && m.weighted():
			baseline = append(baseline, m.setWeight(max(next[i].Weight, 0), lowers)...)
		}
	}
	if lowers {
		return slices.Concat(canary, baseline)
	}
	return slices.Concat(baseline, canary)
}

func (m mapping) setWeight(weight int64, withdraws bool) []routing.Change {
	after := m.raw.DeepCopy()
	object.Ensure(after.Object, "spec")["weight"] = weight
	return object.Changes(m.raw, after, withdraws)
}
