package prometheus

import (
	"slices"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

var _ providers.Describer = (*source)(nil)

// Describe gives each metric's series selectors, or a Gauge's whole query.
func (s *source) Describe() map[string]providers.Selection {
	selections := map[string]providers.Selection{}
	for _, m := range s.standard {
		texts := func(of side) (texts []string) {
			for _, selector := range s.preset.selectors(m.Kind, of) {
				texts = append(texts, selector.String())
			}
			return slices.Compact(texts)
		}
		selections[m.Name] = providers.Selection{Baseline: texts(baseline), Canary: texts(canary)}
	}
	for _, m := range s.own {
		texts := func(of side) (texts []string) {
			if m.Kind == judge.Gauge {
				return []string{m.queries[of]}
			}
			for _, member := range m.tallies[of].Members {
				texts = append(texts, member.Selector.String())
			}
			return texts
		}
		selections[m.Name] = providers.Selection{Baseline: texts(baseline), Canary: texts(canary)}
	}
	return selections
}
