package samples

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/internal/formats/suggest"
)

// table is a file's cells as text, by column.
type table struct {
	columns []*column
	rows    int
	// tool is the one that wrote the file. Its zero value stands for a person.
	tool tool
	// separator is the one between a CSV file's cells, which hints at its decimal mark.
	separator rune
	shape     shape
	// emptyLines counts those of a file with one column, where they may be missing values.
	emptyLines int
	// lines has each row's line, for the formats that name their rows so. The others have nameRow.
	lines   []uint32
	nameRow func(row int) string
	notes   []string
	// paired says that the rows are items, and ids are the columns that name them, which columns leaves out.
	paired bool
	ids    []*column

	byName map[string]*column
	bytes  int
}

// shape says what it means that a column ends before the table does.
type shape int

const (
	records shape = iota // the rest of its values are missing
	lists                // nothing: the columns are separate lists
	sheet                // either
)

// column keeps its cells in one text, since a string for each would take several times the file's size.
type column struct {
	name string
	text strings.Builder
	// ends has the offset in text after each cell. It may end before the table does.
	ends []uint32
	// source, if set, has the cell for each row, so that many rows can share one.
	source []uint32
}

func (c *column) at(row int) string {
	if c.source != nil {
		row = int(c.source[row])
	}
	switch {
	case row >= len(c.ends):
		return ""
	case row == 0:
		return c.text.String()[:c.ends[0]]
	}
	return c.text.String()[c.ends[row-1]:c.ends[row]]
}

// set adds a cell below those that the column has.
func (c *column) set(row int, cell string) {
	for len(c.ends) < row {
		c.ends = append(c.ends, uint32(c.text.Len()))
	}
	c.text.WriteString(cell)
	c.ends = append(c.ends, uint32(c.text.Len()))
}

// set adds a cell to a column, which is new if its name is.
func (t *table) set(name string, row int, cell string) error {
	c := t.byName[name]
	if c == nil {
		if t.byName == nil {
			t.byName = map[string]*column{}
		}
		c = &column{name: name}
		t.columns, t.byName[name] = append(t.columns, c), c
	}
	t.rows, t.bytes = max(t.rows, row+1), t.bytes+len(cell)
	switch {
	case len(c.ends) > row:
		return fmt.Errorf("the key %.40q appears twice", name)
	case t.bytes > maxMiB<<20:
		return fmt.Errorf("as a table, the file is larger than the limit of %d MiB", maxMiB)
	case t.tooLarge():
		return errTooLarge
	}
	c.set(row, cell)
	return nil
}

func (t *table) tooLarge() bool {
	return len(t.columns) > maxColumns || t.rows > maxRows || t.rows*len(t.columns) > maxCells
}

// called returns the columns of a name, or else the nested fields whose last part it is.
func (t *table) called(name string) []*column {
	for _, is := range []func(*column) bool{
		func(c *column) bool { return c.name == name },
		func(c *column) bool { return same(c.name, name) },
		func(c *column) bool { return strings.HasSuffix(c.name, "."+name) },
	} {
		if found := t.having(is); len(found) > 0 {
			return found
		}
	}
	return nil
}

// named returns the column that a flag names.
func (t *table) named(flag, name string) (*column, error) {
	switch found := t.called(name); len(found) {
	case 0:
		return nil, fmt.Errorf("%s: there is no column %q; %s", flag, name, suggest.Hint(name, namesOf(t.columns)))
	case 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("%s: %q fits the columns %s; give a whole name, or rename one",
			flag, name, quoted(namesOf(found)))
	}
}

// column returns one that a tool writes, or an empty one if the file lacks it.
func (t *table) column(name string) *column {
	found := t.having(func(c *column) bool { return strings.EqualFold(c.name, name) })
	if len(found) > 0 && name != "" {
		return found[0]
	}
	return &column{name: name}
}

func (t *table) having(is func(*column) bool) []*column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return !is(c) })
}

func namesOf(columns []*column) (names []string) {
	for _, c := range columns {
		names = append(names, c.name)
	}
	return names
}

// distinct lists a column's different cells, whatever their case, until there are too many for versions.
func (c *column) distinct(rows []int) (cells []string) {
	seen := map[string]bool{"": true}
	for _, row := range rows {
		if cell := c.at(row); !seen[cell] {
			if seen[cell] = true; !oneOf(cell, cells) {
				cells = append(cells, cell)
			}
			if len(cells) > maxVersions {
				break
			}
		}
	}
	return cells
}

// rowsWith returns those among some rows that have a cell, whatever its case.
func (c *column) rowsWith(cell string, rows []int) []int {
	return slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return !strings.EqualFold(c.at(row), cell) })
}

// place names a row in a message.
func (t *table) place(row int) string {
	if t.nameRow != nil {
		return t.nameRow(row)
	}
	return fmt.Sprint("line ", t.lines[row])
}

// addRow starts a row that comes from a line of the file.
func (t *table) addRow(line int) (row int, err error) {
	if t.rows, t.lines = t.rows+1, append(t.lines, uint32(line)); t.tooLarge() {
		err = errTooLarge
	}
	return t.rows - 1, err
}
