package samples

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// timeColumn holds the first of each pair in a list of times and values.
const timeColumn = "(time)"

// unrolling reads records that each hold a list of samples, as in [{"version": "v1", "ms": [12, 15]}].
// It takes a second pass over the file, so that lists which are no samples cost no memory.
type unrolling struct {
	// names are the lists to read. Those of one record run side by side.
	names []string
	// pairs says that a list's items may be [time, value].
	pairs bool
	items table
	// owners has each item's record.
	owners []uint32
}

// listsToUnroll returns nil if the records themselves are the samples.
func (r *jsonReader) listsToUnroll(tool tool, s Selection) []string {
	var numeric []string
	for name, first := range r.fields {
		if list, isList := strings.CutSuffix(name, listMark); isList && (isNumber(first) || isMissing(first)) {
			numeric = append(numeric, list)
		}
	}
	slices.Sort(numeric)
	if i := slices.IndexFunc(numeric, func(list string) bool { return same(list, s.ValueColumn) }); i >= 0 {
		return append([]string{numeric[i]}, tool.sideLists...)
	}
	if _, isList := r.fields[tool.value+listMark]; isList && len(r.records.called(s.ValueColumn)) == 0 {
		return append([]string{tool.value}, tool.sideLists...)
	}
	// With no other numbers, one list can only be the samples.
	if tool.name == "" && s.ValueColumn == "" && len(numeric) == 1 &&
		len(r.records.measured(r.records.allRows())) == 0 {
		return numeric
	}
	return nil
}

// unroll gives each item of the lists a row, with its record's fields beside it.
func unroll(text []byte, names []string, pairs bool) (*table, error) {
	r, err := scanJSON(text, unrolling{names: names, pairs: pairs})
	if err != nil {
		return nil, err
	}
	t := &r.items
	for _, c := range r.records.columns {
		c.source, t.columns = r.owners, append(t.columns, c)
	}
	if t.tooLarge() {
		return nil, errTooLarge
	}
	t.nameRow = func(row int) string {
		first, _ := slices.BinarySearch(r.owners, r.owners[row])
		return fmt.Sprintf("%s, item %d", r.records.place(int(r.owners[row])), row-first+1)
	}
	return t, nil
}

// list reads a list in a record.
func (r *jsonReader) list(name string, depth int) error {
	wanted, row := slices.Contains(r.names, name), len(r.owners)
	add := func(cell string) error {
		if row++; wanted {
			return r.items.set(name, row-1, cell)
		} else if row == len(r.owners)+1 {
			r.remember(name+listMark, cell)
		}
		return nil
	}
	return r.each(json.Delim('['), depth, func(_ string, first json.Token) error {
		if first == json.Delim('{') {
			return r.leaves(first, depth+1, func(string) error { return nil })
		}
		isTime := wanted && r.pairs && first == json.Delim('[')
		return r.leaves(first, depth+1, func(cell string) error {
			if isTime {
				isTime = false
				return r.items.set(timeColumn, row, cell)
			}
			return add(cell)
		})
	})
}

func (u *unrolling) closeRecord(record int) {
	for len(u.owners) < u.items.rows {
		u.owners = append(u.owners, uint32(record))
	}
}
