package samples

import (
	"fmt"
	"slices"
	"strings"
)

// keep returns the rows that hold samples and that the selection asks for, and the number of totals among the others.
func (t *table) keep(s Selection) (rows []int, totals int, err error) {
	rows = make([]int, 0, t.rows)
	for row := range t.rows {
		if t.isSummary(row) {
			totals++
		} else {
			rows = append(rows, row)
		}
	}
	for _, condition := range s.Where {
		name, value, valid := strings.Cut(condition, "=")
		if !valid {
			return nil, 0, fmt.Errorf("--where: %q is not column=value", condition)
		}
		c, err := t.named("--where", clean(name))
		if err != nil {
			return nil, 0, err
		}
		values := c.distinct(rows)
		if rows = slices.DeleteFunc(rows, func(row int) bool { return !strings.EqualFold(c.at(row), clean(value)) }); len(rows) == 0 {
			return nil, 0, fmt.Errorf("--where: no row has %q in the column %q, which has %s", value, c.name, quoted(values))
		}
	}
	return rows, totals, nil
}

// isSummary goes by a row's first cell that is not empty, since a sheet may have a margin.
func (t *table) isSummary(row int) bool {
	for _, c := range t.columns {
		if label := strings.TrimRight(c.at(row), ".: "); label != "" {
			return oneOf(label, summaryNames) && !oneOf(c.name, metricNames)
		}
	}
	return false
}

// checkOneMetric passes over the layout's own columns, which may well be named "variable" or "measurement".
func (t *table) checkOneMetric(l layout, rows []int) error {
	for _, c := range t.having(func(c *column) bool {
		return oneOf(c.name, metricNames) && c != l.version && c != l.baseline && c != l.canary
	}) {
		if metrics := c.distinct(rows); len(metrics) > 1 {
			return fmt.Errorf("the column %q has %s, which cannot be pooled; pick one with --where %s=VALUE", c.name, quoted(metrics), c.name)
		}
	}
	return nil
}

func (t *table) extract(s Selection) (*Data, error) {
	rows, totals, err := t.keep(s)
	if err != nil {
		return nil, err
	}
	l, err := t.layout(s, rows)
	if err == nil {
		err = t.checkOneMetric(l, rows)
	}
	if err != nil {
		return nil, err
	}
	d := &Data{Baseline: Side{Name: l.baselineName}, Canary: Side{Name: l.canaryName}}
	baseline, canary := cells{l.baseline, rows}, cells{l.canary, rows}
	if l.version != nil {
		d.Column, baseline.rows, canary.rows = l.baseline.name, l.rowsOf(l.baselineName, rows), l.rowsOf(l.canaryName, rows)
		others := slices.DeleteFunc(l.version.distinct(rows), func(name string) bool { return name == l.baselineName || name == l.canaryName })
		what := "rows with no version"
		if len(others) > 0 {
			what = "rows of other versions (" + quoted(others) + ")"
		}
		d.note(len(rows)-len(baseline.rows)-len(canary.rows), what)
	}
	numbers := numberReader{table: t, decimal: s.Decimal}
	if d.Baseline.Values, d.Canary.Values, err = numbers.read(baseline, canary); err != nil {
		return nil, err
	}
	d.Unit = numbers.unit
	d.note(totals, "totals or averages")
	d.note(numbers.marked, "values marked as missing")
	for _, side := range []Side{d.Baseline, d.Canary} {
		if len(side.Values) == 0 {
			return nil, fmt.Errorf("%q has no values", side.Name)
		}
	}
	return d, nil
}

func (l layout) rowsOf(version string, rows []int) []int {
	return slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return !strings.EqualFold(l.version.at(row), version) })
}

func (d *Data) note(count int, what string) {
	if count > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("Left out %s: %d.", what, count))
	}
}
