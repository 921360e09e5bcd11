package samples

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/internal/formats/textfile"
)

// maxSeparators is for one row. It is far above maxColumns, since spreadsheets pad rows and text has commas.
const maxSeparators = 100_000

var errLongRow = fmt.Errorf("a row has more than the limit of %d separators", maxSeparators)

func readCSV(text []byte, s Selection) (*table, error) {
	if bytes.IndexByte(text, '\n') < 0 {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	h, err := findHeader(text, s)
	if err != nil {
		return nil, err
	}
	tool, err := recognize(h.names)
	if err != nil {
		return nil, err
	}
	// Lazy quotes would let an unclosed one swallow rows, so they are only for files that need them.
	t, err := h.read(text, tool, false)
	if errors.Is(err, csv.ErrBareQuote) {
		t, err = h.read(text, tool, true)
	}
	return t, err
}

// rowReader reads CSV. It stops a row with too many cells before csv.Reader has stored them all.
type rowReader struct {
	csv  *csv.Reader
	rest *bytes.Reader
	// separators counts those handed to the csv.Reader since its last row.
	separators int
}

func newRowReader(text []byte, separator rune, lazyQuotes bool) *rowReader {
	r := &rowReader{rest: bytes.NewReader(text)}
	r.csv = csv.NewReader(r)
	r.csv.Comma, r.csv.FieldsPerRecord = separator, -1
	r.csv.LazyQuotes, r.csv.TrimLeadingSpace = lazyQuotes, separator != '\t'
	return r
}

func (r *rowReader) Read(p []byte) (int, error) {
	if r.separators > maxSeparators {
		return 0, errLongRow
	}
	n, err := r.rest.Read(p)
	r.separators += bytes.Count(p[:n], []byte{byte(r.csv.Comma)})
	return n, err
}

// next returns a row's cleaned cells, without the empty ones at its end, and its line.
func (r *rowReader) next() (cells []string, line int, err error) {
	r.separators = 0
	cells, err = r.csv.Read()
	var malformed *csv.ParseError
	if errors.As(err, &malformed) {
		return nil, malformed.StartLine, malformed.Err
	} else if len(cells) > 0 {
		line, _ = r.csv.FieldPos(0)
	}
	for i := range cells {
		cells[i] = clean(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells, line, err
}

// isComment spares a whole row of data whose first cell happens to start like one, as Markdown does.
func (h header) isComment(cells []string) bool {
	return strings.HasPrefix(cells[0], "# ") && (len(cells) != len(h.names) || !slices.ContainsFunc(cells, isNumber))
}

func (h header) read(text []byte, tool tool, lazyQuotes bool) (*table, error) {
	t := &table{tool: tool, separator: h.separator, shape: sheet}
	for _, name := range h.names {
		t.columns = append(t.columns, &column{name: name})
	}
	above, body := textfile.LineAt(text, h.end)-1, text[h.end:]
	r := newRowReader(body, h.separator, lazyQuotes)
	r.csv.ReuseRecord = true
	for {
		from := r.csv.InputOffset()
		cells, line, err := r.next()
		raw := body[from:r.csv.InputOffset()]
		if len(h.names) == 1 {
			t.emptyLines += bytes.Count(raw[:len(raw)-len(bytes.TrimLeft(raw, "\r\n"))], []byte("\n"))
			// That is how pandas and Python write a missing value that is alone in its row.
			if string(bytes.TrimSpace(raw)) == `""` {
				cells = []string{""}
			}
		}
		switch {
		case errors.Is(err, io.EOF):
			return t, nil
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", above+line, err)
		case len(cells) == 0 || h.isComment(cells) || h.end > 0 && slices.Equal(cells, h.names):
			continue // joined files repeat their header
		case len(cells) > len(h.names):
			return nil, fmt.Errorf("line %d: there are %d cells for %d columns; a cell with a %q in it needs quotes",
				above+line, len(cells), len(h.names), h.separator)
		}
		row, err := t.addRow(above + line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", above+line, err)
		}
		for i, cell := range cells {
			t.columns[i].set(row, cell)
		}
	}
}
