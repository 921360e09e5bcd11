// Package samples compares two versions' values from a CSV or JSON file.
package samples

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/gavel-judge/gavel/internal/suggest"
	"github.com/gavel-judge/gavel/internal/textfile"
)

const (
	mostMiB     = 512
	mostColumns = 1000
	mostCells   = 50_000_000
)

var errTooLarge = fmt.Errorf("the table is beyond the limit of %d columns or %d million cells", mostColumns, mostCells/1_000_000)

// Selection says where the values are. Whatever it leaves out is found from the file, if only one reading fits.
type Selection struct {
	// Baseline and Canary name two columns of a wide table, or two versions in a long one.
	Baseline, Canary string
	// VersionColumn and ValueColumn are those of a long table.
	VersionColumn, ValueColumn string
	// Where keeps the rows in which each column has a value, given as column=value.
	Where []string
	// Decimal is the decimal mark, '.' or ','.
	Decimal byte
}

// Data is what a file holds of the two versions.
type Data struct {
	Baseline, Canary Side
	// Column is the one that holds the values of a long table.
	Column string
	// Unit is what follows every number, such as "ms".
	Unit string
	// Notes say what was left out.
	Notes []string
}

// Side is one version's values, and its name in the file.
type Side struct {
	Name   string
	Values []float64
}

// Read finds two versions' values in UTF-8 text.
func Read(r io.Reader, s Selection) (*Data, error) {
	text, err := textfile.ReadAll(r, mostMiB)
	if err != nil {
		return nil, err
	}
	var t *table
	switch content := bytes.TrimSpace(text); {
	case len(content) == 0:
		return nil, errors.New("the file is empty")
	case bytes.IndexByte(content, 0) >= 0:
		return nil, errors.New("the file is not UTF-8 text, nor UTF-16 with a byte order mark; export it as CSV in UTF-8")
	case jsonStart.Match(content):
		t, err = readJSON(text)
	default:
		t, err = readCSV(text, s)
	}
	if err != nil {
		return nil, err
	}
	return t.extract(s)
}

// table is a file's cells as text, by column.
type table struct {
	columns []*column
	rows    int
	// separator is the one between a CSV file's cells, which hints at its decimal mark.
	separator rune
	// place names a row in a message.
	place func(row int) string
}

type column struct {
	name string
	// cells may end before the table does.
	cells []string
}

func (c *column) at(row int) string {
	if row < len(c.cells) {
		return c.cells[row]
	}
	return ""
}

// named returns the column that a flag names.
func (t *table) named(flag, name string) (*column, error) {
	switch found := t.having(func(c *column) bool { return same(c.name, name) }); len(found) {
	case 0:
		return nil, fmt.Errorf("%s: there is no column %q; %s", flag, name, suggest.Hint(name, namesOf(t.columns)))
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("%s: more than one column is named %q; rename one", flag, name)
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

// quoted lists some names.
func quoted(names []string) string {
	const most = 8
	var list []string
	for _, name := range names[:min(most, len(names))] {
		list = append(list, fmt.Sprintf("%.40q", name))
	}
	if len(names) > most {
		list = append(list, "and more")
	}
	return strings.Join(list, ", ")
}

// words splits a name into its letters and digits, in lower case.
func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// same compares names whatever their case and punctuation.
func same(a, b string) bool {
	return strings.EqualFold(a, b) || len(words(a)) > 0 && slices.Equal(words(a), words(b))
}

func oneOf(name string, choices []string) bool {
	return slices.ContainsFunc(choices, func(choice string) bool { return strings.EqualFold(name, choice) })
}

// clean drops the spaces around a cell, unseen ones too.
func clean(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
}

// set adds a cell below those that the column has.
func (c *column) set(row int, cell string) {
	for len(c.cells) < row {
		c.cells = append(c.cells, "")
	}
	c.cells = append(c.cells, cell)
}
