package samples

import (
	"fmt"
	"slices"
	"strconv"
)

// probedCells is how many of a column's first cells show what kind it is. Chosen: more slow a wide table.
const probedCells = 100

var counterNames = []string{
	"id", "index", "row", "no", "nr", "run", "iteration", "item", "seed", "timestamp", "date", "unnamed",
}

// valueColumn returns the column to compare. Version may be nil.
func (t *table) valueColumn(s Selection, version *column, rows []int) (*column, error) {
	switch usual := t.called(t.tool.value); {
	case s.ValueColumn != "":
		return t.named("--value-column", s.ValueColumn)
	case len(usual) == 1 && t.tool.value != "":
		return usual[0], nil
	case len(t.columns) == 1:
		return t.columns[0], nil
	}
	numeric := t.having(func(c *column) bool { return c != version && c.hasNumbers(rows) })
	if len(numeric) == 0 {
		return nil, fmt.Errorf("no column holds numbers: the columns are %s", quoted(namesOf(t.columns)))
	}
	measured := slices.DeleteFunc(t.measured(rows), func(c *column) bool { return c == version })
	if values := t.having(func(c *column) bool { return c != version && same(c.name, "value") }); len(values) == 1 {
		return values[0], nil
	}
	// A status may be the only number left because every measurement is missing.
	if len(measured) == 1 && !slices.ContainsFunc(words(measured[0].name), func(word string) bool {
		return word == "status" || word == "code"
	}) {
		return measured[0], nil
	}
	return nil, fmt.Errorf("cannot tell which column to compare: %s hold numbers; pick one with --value-column",
		quoted(namesOf(numeric)))
}

// measured returns the columns with numbers, but for those that count the rows or tell the time.
func (t *table) measured(rows []int) []*column {
	return t.having(func(c *column) bool { return !c.counts() && c.hasNumbers(rows) && !c.isClock(rows) })
}

// counts reports whether a column is named like one that numbers the rows or the items.
func (c *column) counts() bool {
	name := words(c.name)
	return len(name) == 0 || name[len(name)-1] == "id" ||
		oneOf(name[0], counterNames) && (len(name) == 1 || name[0] == "unnamed")
}

// isClock tells a "time" that holds Unix times from one that holds durations.
func (c *column) isClock(rows []int) bool {
	earliest, first := 1e9, rows[:min(len(rows), probedCells)] // a time in 2001
	return oneOf(c.name, []string{"time", "ts"}) && !slices.ContainsFunc(first, func(row int) bool {
		value, err := strconv.ParseFloat(c.at(row), 64)
		fell := err != nil || value < earliest
		earliest = value
		return fell
	})
}

// hasNumbers goes by the first cells that are not missing.
func (c *column) hasNumbers(rows []int) bool {
	tries := 0
	for _, row := range rows {
		if cell := c.at(row); isNumber(cell) {
			return true
		} else if !isMissing(cell) {
			if tries++; tries == probedCells {
				break
			}
		}
	}
	return false
}
