package samples

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/gavel-judge/gavel/internal/textfile"
)

const (
	mostDepth = 32
	// keyColumn holds the key under which a record's list stands, as in {"baseline": [{"ms": 12}]}.
	keyColumn = "(key)"
)

// jsonStart tells JSON from a CSV file whose title is in brackets.
var jsonStart = regexp.MustCompile(`^(\{|\[\s*([\[\]{"]|-?[0-9.]+\s*[,\]]|$))`)

// jsonReader turns lists of records, and objects of lists, into tables. Nested names are joined with dots.
type jsonReader struct {
	*json.Decoder
	records, lists builder
	// starts are the records' offsets.
	starts []int64
}

type builder struct {
	table
	byName map[string]*column
}

func (b *builder) set(name string, row int, cell string) error {
	c := b.byName[name]
	if c == nil {
		c = &column{name: name}
		b.columns, b.byName[name] = append(b.columns, c), c
	}
	b.rows = max(b.rows, row+1)
	switch {
	case len(c.cells) > row:
		return fmt.Errorf("the key %.40q appears twice", name)
	case len(b.columns) > mostColumns || b.rows*len(b.columns) > mostCells:
		return errTooLarge
	}
	c.set(row, cell)
	return nil
}

// stringOrNaN finds the bare NaN that Python writes. It matches strings too, so as to pass over them.
var stringOrNaN = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN`)

func readJSON(text []byte) (*table, error) {
	if bytes.Contains(text, []byte("NaN")) {
		text = stringOrNaN.ReplaceAllFunc(text, func(match []byte) []byte {
			if match[0] == 'N' {
				return []byte(`"NaN"`)
			}
			return match
		})
	}
	r := &jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text))}
	r.UseNumber()
	r.records.byName, r.lists.byName = map[string]*column{}, map[string]*column{}
	err := r.document(json.Valid(text))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the JSON ends before its brackets close")
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", textfile.LineAt(text, r.InputOffset()), err)
	}
	t := &r.lists.table
	t.place = func(row int) string { return fmt.Sprint("item ", row+1) }
	if r.records.rows > 0 && len(t.having(func(c *column) bool { return len(c.cells) > r.records.rows })) < 2 {
		t = &r.records.table
		t.place = func(row int) string {
			return fmt.Sprintf("line %d, record %d", textfile.LineAt(text, r.starts[row]), row+1)
		}
	}
	if t.separator = ','; t.rows == 0 {
		return nil, errors.New(`the JSON holds no samples; give {"baseline": [...], "canary": [...]} or a list of records`)
	}
	return t, nil
}

// document reads one value, or else JSON Lines.
func (r *jsonReader) document(single bool) error {
	for {
		token, err := r.Token()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case token == json.Delim('{') && !single:
			err = r.record("")
		default:
			err = r.collection("", token, 0)
		}
		if err != nil {
			return err
		}
	}
}

// each visits the members of the object or list that a token has opened, with their first tokens.
func (r *jsonReader) each(opening json.Token, depth int, visit func(key string, first json.Token) error) error {
	if depth > mostDepth {
		return fmt.Errorf("the JSON is nested deeper than the limit of %d", mostDepth)
	}
	for r.More() {
		token, err := r.Token()
		key := ""
		if err == nil && opening == json.Delim('{') {
			key, _ = token.(string)
			token, err = r.Token()
		}
		if err == nil {
			err = visit(clean(key), token)
		}
		if err != nil {
			return err
		}
	}
	_, err := r.Token()
	return err
}

// collection reads the values of a list as a column, and its objects as records. An object
// whose keys are row numbers, as pandas writes them, is a column too.
func (r *jsonReader) collection(name string, opening json.Token, depth int) error {
	if _, isScalar := scalar(opening); isScalar {
		return nil
	}
	row := 0
	return r.each(opening, depth, func(key string, first json.Token) error {
		cell, isScalar := scalar(first)
		inList := opening == json.Delim('[')
		switch {
		case isScalar && (inList || isNumber(key)):
			row++
			return r.lists.set(name, row-1, cell)
		case inList && first == json.Delim('{'):
			return r.record(name)
		case inList:
			return errors.New("a list of lists has no column names; use records, or one list for each version")
		}
		return r.collection(join(name, key), first, depth+1)
	})
}

func (r *jsonReader) record(list string) error {
	row := len(r.starts)
	r.starts = append(r.starts, r.InputOffset())
	if list != "" {
		if err := r.records.set(keyColumn, row, list); err != nil {
			return err
		}
	}
	return r.field("", row, json.Delim('{'), 0)
}

func (r *jsonReader) field(name string, row int, first json.Token, depth int) error {
	if cell, isScalar := scalar(first); isScalar {
		return r.records.set(name, row, cell)
	} else if first == json.Delim('[') {
		return r.skip(first, depth)
	}
	return r.each(first, depth, func(key string, first json.Token) error { return r.field(join(name, key), row, first, depth+1) })
}

func (r *jsonReader) skip(first json.Token, depth int) error {
	if _, isScalar := scalar(first); isScalar {
		return nil
	}
	return r.each(first, depth, func(_ string, first json.Token) error { return r.skip(first, depth+1) })
}

func scalar(token json.Token) (cell string, is bool) {
	switch value := token.(type) {
	case json.Number:
		return string(value), true
	case string:
		return clean(value), true
	case bool:
		return strconv.FormatBool(value), true
	}
	return "", token == nil
}

func join(parent, key string) string {
	if parent == "" {
		return key
	}
	return parent + "." + key
}
