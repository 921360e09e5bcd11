package emissary

import (
	"encoding/json"
	"slices"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// upstreamFields say where a Mapping sends its requests, and may differ within a group.
var upstreamFields = []string{"service", "resolver", "tls", "stats_name", "host_rewrite", "rewrite", "regex_rewrite"}

// pair is a group's two Mappings at the start of a rollout. As JSON it is an entry of the routing.Layout.
type pair struct {
	Baseline string `json:"baseline"`
	Canary   string `json:"canary"`
	// Upstream holds the baseline's upstreamFields.
	Upstream object.Fields `json:"upstream"`
}

func layoutOf(groups []*group) (layout routing.Layout) {
	for _, g := range groups {
		baseline := g.of(split.Baseline)
		p := pair{Baseline: baseline.raw.GetName(), Canary: g.of(split.Canary).raw.GetName(), Upstream: object.Fields{}}
		copyUpstream(p.Upstream, baseline.spec)
		text, _ := json.Marshal(p) // It came from JSON.
		layout.Shifted = append(layout.Shifted, string(text))
	}
	return layout
}

func copyUpstream(to, from object.Fields) {
	for _, field := range upstreamFields {
		if to[field] = from[field]; from[field] == nil {
			delete(to, field)
		}
	}
}

// formerPair returns the pair that a group held at the start, if any.
func (v *view) formerPair(g *group) (p pair, found bool) {
	for _, entry := range v.target.Layout.Shifted {
		p = pair{}
		if json.Unmarshal([]byte(entry), &p) == nil && (g.index(p.Baseline) >= 0 || g.index(p.Canary) >= 0) {
			return p, true
		}
	}
	return p, false
}

// ledTo reports whether a Mapping leads where one version's requests went at the start, and the other's did not.
func ledTo(m mapping, version, other routing.Version) bool {
	is := func(b routing.Backend) bool {
		return m.Host == workload.Host{Name: b.Service, Namespace: b.Namespace} && m.Port == b.Port
	}
	return is(version.Backend) && !is(other.Backend)
}

// reclaim gives the baseline a Mapping again in each group that somebody has left to the canary alone.
// That is its former Mapping, or else the canary's, since Gavel creates none.
func (v *view) reclaim(percent float64) (changes []routing.Change) {
	for _, g := range v.with(split.Canary) {
		p, found := v.formerPair(g)
		host, _ := workload.ParseAddress(object.String(p.Upstream, "service"), v.target.Namespace)
		service := host.Local(v.target.Namespace)
		if !found || g.split.Has(split.Baseline) || service == "" || v.services.Missing(service) {
			continue
		}
		i := g.index(p.Baseline)
		if i < 0 {
			i = g.index(p.Canary)
		}
		if g.split[i].Side != split.Canary {
			continue
		}
		changes = append(changes, g.returnToBaseline(i, p, percent)...)
	}
	return changes
}

// returnToBaseline points one Mapping at the baseline, and leaves any other of the canary's a percentage.
func (g *group) returnToBaseline(i int, p pair, percent float64) []routing.Change {
	before := g.mappings[i].raw
	after := before.DeepCopy()
	copyUpstream(object.Map(after.Object, "spec"), p.Upstream)
	mended := group{mappings: slices.Clone(g.mappings), split: slices.Clone(g.split)}
	mended.mappings[i], mended.split[i].Side = readMapping(after), split.Baseline
	var changes []routing.Change
	if mended.split.Has(split.Canary) {
		changes = mended.changes(percent)
	} else if len(g.mappings) == 1 && before.GetName() == p.Canary {
		// Alone it gets everything all the same. Should the pair come back, the canary starts with nothing.
		changes = mended.mappings[i].setWeight(0, true)
	}
	// One write for each object, as each is conditional on what was read.
	if j := slices.IndexFunc(changes, func(c routing.Change) bool { return c.Before == after }); j >= 0 {
		changes[j].Before, changes[j].Withdraws = before, true
		return changes
	}
	return append(object.Changes(before, after, true), changes...)
}
