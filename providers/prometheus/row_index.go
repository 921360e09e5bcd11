package prometheus

import (
	"slices"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// rowIndex has the places of a table's rows, by a label and then by its value. It is filled as labels are asked for.
type rowIndex map[string]map[string][]int

// within returns rows that include all those in a scope, in their order. It goes by the matcher that leaves the fewest.
func (x rowIndex) within(rows []counts.Row, tally counts.Tally, scope []promql.Matcher) []counts.Row {
	var fewest []int
	narrowed := false
	for _, m := range scope {
		values, spelled := m.Literals()
		if !spelled || !slices.Contains(tally.By, m.Label) {
			continue
		}
		var places []int
		for _, value := range values {
			places = append(places, x.by(rows, m.Label)[value]...)
		}
		if !narrowed || len(places) < len(fewest) {
			fewest, narrowed = places, true
		}
	}
	if !narrowed {
		return rows
	}
	slices.Sort(fewest)
	own := make([]counts.Row, 0, len(fewest))
	for _, place := range slices.Compact(fewest) {
		own = append(own, rows[place])
	}
	return own
}

func (x rowIndex) by(rows []counts.Row, label string) map[string][]int {
	if x[label] == nil {
		places := map[string][]int{}
		for i := range rows {
			value := rows[i].Labels.Get(label)
			places[value] = append(places[value], i)
		}
		x[label] = places
	}
	return x[label]
}
