package prometheus

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// part is an experiment's tallies as they stand in a shared query: with the matchers that pick its own series
// widened to those of all, and with rows that name the labels of those matchers, so that each can find its own again.
type part struct {
	ask *ask
	// picks has an entry for each of the experiment's tallies. Those of both versions are mostly one in the ask.
	picks []pick
}

type pick struct {
	tally      int
	conditions []condition
}

// condition is a matcher that leaves a tally's groups as they are if its label is added to them.
// It takes one value, or the pods of one Deployment.
type condition struct {
	promql.Matcher
	pods *podNames
}

func (c condition) accepts(labels store.Labels) bool {
	if c.pods != nil {
		return c.pods.match(labels.Get(c.Label))
	}
	return labels.Get(c.Label) == c.Value
}

// widened covers pods by their names' beginning, which is short, and which a store can look up.
func (c condition) widened() promql.Matcher {
	if c.pods != nil {
		return promql.Like(c.Label, regexp.QuoteMeta(c.pods.stem)+".*")
	}
	return c.Matcher
}

func (s *source) partOf(tallies []counts.Tally) part {
	var p part
	var general []counts.Tally
	var scopes [][]promql.Matcher
	var keys []string
	var key []byte
	for _, t := range tallies {
		t, conditions := s.generalise(t)
		key = t.AppendKey(key[:0])
		scope := make([]promql.Matcher, len(conditions))
		for j, c := range conditions {
			key, scope[j] = append(append(key, c.Label...), 0xff), c.widened()
		}
		i := slices.IndexFunc(keys, func(k string) bool { return k == string(key) })
		if i < 0 {
			i, keys, general, scopes = len(keys), append(keys, string(key)), append(general, t), append(scopes, scope)
		}
		for j, m := range scope {
			scopes[i][j] = either(scopes[i][j], m)
		}
		p.picks = append(p.picks, pick{i, conditions})
	}
	p.ask = newAsk(general, scopes)
	return p
}

func either(a, b promql.Matcher) promql.Matcher {
	if a == b {
		return a
	}
	return promql.Like(a.Label, a.Pattern()+"|"+b.Pattern())
}

// generalise takes out of a tally the conditions that all its members have, and groups it by their labels.
func (s *source) generalise(t counts.Tally) (counts.Tally, []condition) {
	if len(t.Members) == 0 {
		return t, nil
	}
	var conditions []condition
	for _, m := range t.Members[0].Selector.Matchers {
		lacks := func(other counts.Member) bool { return !slices.Contains(other.Selector.Matchers, m) }
		if c, ok := s.conditionOf(m, t); ok && !slices.ContainsFunc(t.Members[1:], lacks) {
			conditions = append(conditions, c)
		}
	}
	taken := func(m promql.Matcher) bool {
		return slices.ContainsFunc(conditions, func(c condition) bool { return c.Matcher == m })
	}
	t.Members, t.By = slices.Clone(t.Members), slices.Clip(t.By)
	for i, m := range t.Members {
		t.Members[i].Selector.Matchers = slices.DeleteFunc(slices.Clone(m.Selector.Matchers), taken)
	}
	for _, c := range conditions {
		if !slices.Contains(t.By, c.Label) {
			t.By = append(t.By, c.Label)
		}
	}
	return t, conditions
}

// conditionOf takes no pattern of a user's, so none is ever applied to another team's series.
func (s *source) conditionOf(m promql.Matcher, t counts.Tally) (_ condition, ok bool) {
	lostOnTheWay := m.Label == "__name__" || strings.HasPrefix(m.Label, counts.OwnLabels) ||
		slices.Contains(s.direct.ReplicaLabels, m.Label)
	if lostOnTheWay || slices.Contains(t.Split, m.Label) {
		return condition{}, false
	}
	for i := range s.pods {
		if pods := &s.pods[i]; m.Operator == promql.Match && m.Value == pods.pattern {
			return condition{m, pods}, slices.Contains(counts.ProcessLabels, m.Label)
		}
	}
	return condition{Matcher: m}, m.Operator == promql.Equal
}

// pick returns the experiment's rows among a batch's. They are not exact if one needs its raw samples.
func (p part) pick(shared [][]counts.Row) (rows [][]counts.Row, exact bool) {
	rows = make([][]counts.Row, len(p.picks))
	for i, wanted := range p.picks {
		for j := range shared[wanted.tally] {
			if row := &shared[wanted.tally][j]; wanted.has(row.Labels) {
				if row.Irregular {
					return nil, false
				}
				rows[i] = append(rows[i], *row)
			}
		}
	}
	return rows, true
}

func (p pick) has(labels store.Labels) bool {
	for i := range p.conditions {
		if !p.conditions[i].accepts(labels) {
			return false
		}
	}
	return true
}
