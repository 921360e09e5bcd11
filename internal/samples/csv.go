package samples

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/internal/textfile"
)

const (
	// The header must be among the first rows and bytes.
	mostTitleRows  = 50
	mostTitleBytes = 1 << 20
)

// separators are in the order in which they win a tie: a comma is the likeliest to be part of a cell.
var separators = []rune{'\t', ';', '|', ','}

// header is a row that may name the columns.
type header struct {
	separator rune
	names     []string
	// end is the offset of the next row.
	end   int64
	merit int
}

func readCSV(text []byte, s Selection) (*table, error) {
	if bytes.IndexByte(text, '\n') < 0 {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	var best header
	for _, separator := range separators {
		for _, h := range headers(text[:min(len(text), mostTitleBytes)], separator, s) {
			if h.merit > best.merit {
				best = h
			}
		}
	}
	if best.names == nil {
		return nil, errors.New("no row names the columns; start with a header such as baseline,canary or version,value")
	}
	// Lazy quotes would let an unclosed one swallow rows, so they are only for files that need them.
	t, err := best.read(text, false)
	if errors.Is(err, csv.ErrBareQuote) {
		t, err = best.read(text, true)
	}
	return t, err
}

func newCSVReader(text []byte, separator rune, lazyQuotes bool) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.TrimLeadingSpace = separator, -1, lazyQuotes, separator != '\t'
	return r
}

// cleanRow cleans the cells, and drops the empty ones at the end.
func cleanRow(cells []string) []string {
	for i := range cells {
		cells[i] = clean(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// headers rates the first rows: a header has the expected names, and numbers below it. A title has neither.
func headers(text []byte, separator rune, s Selection) (found []header) {
	var rows []header
	for r := newCSVReader(text, separator, true); len(rows) <= mostTitleRows; {
		cells, err := r.Read()
		if err != nil {
			break
		}
		if cells = cleanRow(cells); len(cells) > 0 {
			rows = append(rows, header{separator: separator, names: cells, end: r.InputOffset()})
		}
	}
	for i, h := range rows {
		expected := s.expects(h.names)
		if len(h.names) < 2 || len(h.names) > mostColumns+1 || !expected && slices.ContainsFunc(h.names, isNumber) {
			continue
		}
		if h.merit = 1; expected {
			h.merit += 4
		}
		if i+1 < len(rows) && slices.ContainsFunc(rows[i+1].names, isNumber) {
			h.merit += 2
			if expected && s.showsSides(h.names, rows[i+1].names) {
				h.merit++
			}
		}
		found = append(found, h)
	}
	return found
}

// isComment spares a whole row of data whose first cell happens to start like one, as Markdown does.
func (h header) isComment(cells []string) bool {
	return strings.HasPrefix(cells[0], "# ") && (len(cells) != len(h.names) || !slices.ContainsFunc(cells, isNumber))
}

func (h header) read(text []byte, lazyQuotes bool) (*table, error) {
	var lines []int
	t := &table{separator: h.separator, place: func(row int) string { return fmt.Sprint("line ", lines[row]) }}
	room := min(bytes.Count(text, []byte("\n")), mostCells/len(h.names)/10)
	for _, name := range h.names {
		t.columns = append(t.columns, &column{name: name, cells: make([]string, 0, room)})
	}
	above := textfile.LineAt(text, h.end) - 1
	r := newCSVReader(text[h.end:], h.separator, lazyQuotes)
	r.ReuseRecord = true
	for {
		cells, err := r.Read()
		var malformed *csv.ParseError
		if errors.Is(err, io.EOF) {
			return t, nil
		} else if errors.As(err, &malformed) {
			return nil, fmt.Errorf("line %d: %w", above+malformed.StartLine, malformed.Err)
		} else if err != nil {
			return nil, err
		}
		line, _ := r.FieldPos(0)
		switch cells = cleanRow(cells); {
		case len(cells) == 0 || h.isComment(cells) || slices.Equal(cells, h.names):
			continue // joined files repeat their header
		case len(cells) > len(h.names):
			return nil, fmt.Errorf("line %d: there are %d cells for %d columns; a cell with a %q in it needs quotes", above+line, len(cells), len(h.names), h.separator)
		case len(h.names) > mostColumns || t.rows*len(h.names) >= mostCells:
			return nil, errTooLarge
		}
		for i, cell := range cells {
			t.columns[i].set(t.rows, cell)
		}
		lines = append(lines, above+line)
		t.rows++
	}
}
