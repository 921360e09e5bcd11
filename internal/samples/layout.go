package samples

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The usual names in people's files.
var (
	baselineNames = []string{"baseline", "control", "stable", "primary", "champion", "old", "before", "a"}
	canaryNames   = []string{"canary", "experiment", "candidate", "treatment", "challenger", "new", "after", "b"}
	versionNames  = []string{"version", "variant", "group", "side", "arm", "model", "release", "build", "revision", keyColumn}
	metricNames   = []string{"metric", "metric_name", "measure", "measurement", "variable", "unit"}
	counterNames  = []string{"id", "index", "row", "no", "nr", "run", "iteration", "item", "seed", "timestamp", "date", "unnamed"}
	summaryNames  = []string{
		"total", "totals", "grand total", "subtotal", "sum", "count", "average", "avg", "mean", "median", "min", "minimum", "max", "maximum",
		"std", "stdev", "stddev", "std dev", "std. dev", "st. dev", "standard deviation", "variance",
	}
)

// mostVersions is the number of different cells beyond which a column cannot name versions.
const mostVersions = 100

// layout says where a table has each version's values.
type layout struct {
	baseline, canary *column
	// version is nil for a wide table. A long one has both sides in one column.
	version                  *column
	baselineName, canaryName string
}

// sides picks the baseline's and the canary's among names. It reports false unless each is beyond doubt.
// In part, a usual name may be one word among others that the two share, as in "Baseline (ms)".
func (s Selection) sides(names []string, inPart bool) (baseline, canary int, found bool) {
	pick := func(given string, usual []string) (index int, rest []string) {
		index = -1
		for i, name := range names {
			parts := words(name)
			others := slices.DeleteFunc(slices.Clone(parts), func(word string) bool {
				return slices.Contains(usual, word) && (oneOf(name, usual) || inPart && len(word) > 1)
			})
			if given != "" && !strings.EqualFold(name, given) || given == "" && len(others) == len(parts) {
				continue
			}
			if index >= 0 {
				return -1, nil
			}
			index, rest = i, others
		}
		return index, rest
	}
	baseline, baselineRest := pick(s.Baseline, baselineNames)
	canary, canaryRest := pick(s.Canary, canaryNames)
	switch {
	case len(names) == 2 && s.Baseline != "" && s.Canary == "" && baseline >= 0:
		canary = 1 - baseline
	case len(names) == 2 && s.Canary != "" && s.Baseline == "" && canary >= 0:
		baseline = 1 - canary
	case s.Baseline == "" && s.Canary == "" && !slices.Equal(baselineRest, canaryRest):
		return 0, 0, false // such as two units
	}
	return baseline, canary, baseline >= 0 && canary >= 0 && baseline != canary
}

// expects reports whether a row has the names of a header.
func (s Selection) expects(cells []string) bool {
	if _, _, wide := s.sides(cells, true); wide && (s.Baseline != "" && s.Canary != "" || !slices.ContainsFunc(cells, isNumber)) {
		return true
	}
	return !slices.ContainsFunc(cells, isNumber) && slices.ContainsFunc(cells, func(cell string) bool {
		return oneOf(cell, versionNames) || cell != "" && (same(cell, s.VersionColumn) || same(cell, s.ValueColumn))
	})
}

// showsSides reports whether a row, or the one below it, names a version.
// That tells a header from a setting above it, such as "Model,resnet".
func (s Selection) showsSides(cells, below []string) bool {
	_, _, wide := s.sides(cells, true)
	return wide || slices.ContainsFunc(below, func(cell string) bool {
		return cell != "" && (oneOf(cell, baselineNames) || oneOf(cell, canaryNames) || oneOf(cell, []string{s.Baseline, s.Canary}))
	})
}

func (t *table) layout(s Selection, rows []int) (layout, error) {
	if s.VersionColumn == "" && s.ValueColumn == "" {
		if b, c, wide := s.sides(namesOf(t.columns), true); wide {
			return layout{baseline: t.columns[b], canary: t.columns[c], baselineName: t.columns[b].name, canaryName: t.columns[c].name}, nil
		}
	}
	candidates := t.columns
	if s.VersionColumn != "" {
		c, err := t.named("--version-column", s.VersionColumn)
		if err != nil {
			return layout{}, err
		}
		candidates = []*column{c}
	}
	var found []layout
	for _, c := range candidates {
		versions := c.distinct(rows)
		if b, k, long := s.sides(versions, false); long && len(versions) <= mostVersions {
			found = append(found, layout{version: c, baselineName: versions[b], canaryName: versions[k]})
		}
	}
	switch {
	case len(found) == 0:
		return layout{}, t.unknownSides(s, candidates, rows)
	case len(found) > 1:
		return layout{}, fmt.Errorf("the columns %q and %q both name the versions; pick one with --version-column", found[0].version.name, found[1].version.name)
	}
	l := found[0]
	values, err := t.valueColumn(s, l.version, rows)
	l.baseline, l.canary = values, values
	return l, err
}

func (t *table) unknownSides(s Selection, candidates []*column, rows []int) error {
	choices, where := namesOf(t.columns), "the columns are"
	for _, c := range candidates {
		if len(candidates) == 1 || oneOf(c.name, versionNames) {
			choices, where = c.distinct(rows), fmt.Sprintf("the column %q has", c.name)
			break
		}
	}
	if s.Baseline == "" && s.Canary == "" {
		return fmt.Errorf("cannot tell which is the baseline and which the canary: %s %s; name them with --baseline and --canary", where, quoted(choices))
	}
	return fmt.Errorf("cannot find one baseline %q and one canary %q: %s %s; name them with --baseline and --canary",
		cmp.Or(s.Baseline, "baseline"), cmp.Or(s.Canary, "canary"), where, quoted(choices))
}

// distinct lists a column's different cells, whatever their case, until there are too many.
func (c *column) distinct(rows []int) (cells []string) {
	seen := map[string]bool{"": true}
	for _, row := range rows {
		if cell := c.at(row); !seen[cell] {
			if seen[cell] = true; !oneOf(cell, cells) {
				cells = append(cells, cell)
			}
			if len(cells) > mostVersions {
				break
			}
		}
	}
	return cells
}

func (t *table) valueColumn(s Selection, version *column, rows []int) (*column, error) {
	if s.ValueColumn != "" {
		return t.named("--value-column", s.ValueColumn)
	}
	numeric := t.having(func(c *column) bool { return c != version && c.hasNumbers(rows) })
	if len(numeric) == 0 {
		return nil, fmt.Errorf("no column holds numbers: the columns are %s", quoted(namesOf(t.columns)))
	}
	// A column that counts the rows is no measurement, even if it is the only one left with numbers.
	measured := slices.DeleteFunc(slices.Clone(numeric), func(c *column) bool {
		name := words(c.name)
		return len(name) == 0 || name[len(name)-1] == "id" || oneOf(name[0], counterNames) && (len(name) == 1 || name[0] == "unnamed")
	})
	if i := slices.IndexFunc(measured, func(c *column) bool { return same(c.name, "value") }); i >= 0 {
		return measured[i], nil
	} else if len(measured) == 1 {
		return measured[0], nil
	}
	return nil, fmt.Errorf("cannot tell which column to compare: %s hold numbers; pick one with --value-column", quoted(namesOf(numeric)))
}

// hasNumbers goes by the first cells that are not missing.
func (c *column) hasNumbers(rows []int) bool {
	tries := 0
	for _, row := range rows {
		if cell := c.at(row); isNumber(cell) {
			return true
		} else if !isMissing(cell) {
			if tries++; tries == 100 {
				break
			}
		}
	}
	return false
}
