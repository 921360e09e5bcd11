package samples

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// spacers only ever group digits.
const spacers = " \u00a0\u202f\u2009'’"

var missingNames = []string{"na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"}

func isMissing(cell string) bool { return cell == "" || oneOf(cell, missingNames) }

// numeral is a cell taken apart, before its decimal mark is known.
type numeral struct {
	negative bool
	// digits has the marks in it, and exponent its e.
	digits, exponent, unit string
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func split(cell string) (n numeral) {
	if strings.EqualFold(cell, "true") {
		return numeral{digits: "1"}
	} else if strings.EqualFold(cell, "false") {
		return numeral{digits: "0"}
	}
	for range 2 { // a sign and a currency, in either order
		if first, size := utf8.DecodeRuneInString(cell); n.unit == "" && !isDigit(first) && unicode.Is(unicode.Sc, first) {
			n.unit, cell = cell[:size], strings.TrimSpace(cell[size:])
		} else if !n.negative && (first == '-' || first == '−' || first == '+') {
			n.negative, cell = first != '+', cell[size:]
		}
	}
	end := strings.LastIndexFunc(cell, isDigit) + 1
	n.digits, n.unit = cell[:end], n.unit+strings.TrimSpace(cell[end:])
	if e := strings.IndexAny(n.digits, "eE"); e >= 0 {
		n.digits, n.exponent = n.digits[:e], n.digits[e:]
	}
	return n
}

// value reads the numeral with one decimal mark. Any other mark must stand between groups of three digits.
func (n numeral) value(decimal byte) (float64, bool) {
	whole, fraction, _ := strings.Cut(n.digits, string(decimal))
	notDigit := func(r rune) bool { return !isDigit(r) }
	if whole+fraction == "" || strings.ContainsFunc(fraction, notDigit) || !isUnit(n.unit) {
		return 0, false
	}
	if i := strings.IndexFunc(whole, notDigit); i >= 0 {
		mark, _ := utf8.DecodeRuneInString(whole[i:])
		if i == 0 || i > 3 || whole[0] == '0' || !strings.ContainsRune(".,"+spacers, mark) {
			return 0, false
		}
		groups := strings.Split(whole, string(mark))
		for _, group := range groups[1:] {
			if len(group) != 3 || strings.ContainsFunc(group, notDigit) {
				return 0, false
			}
		}
		whole = strings.Join(groups, "")
	}
	value, err := strconv.ParseFloat(whole+"."+fraction+n.exponent, 64)
	if n.negative {
		value = -value
	}
	return value, err == nil
}

func isUnit(unit string) bool {
	return len(unit) <= 12 && !strings.ContainsFunc(unit, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.Is(unicode.Sc, r) && r != '%' && r != '/'
	})
}

func isNumber(cell string) bool {
	n := split(cell)
	_, withPoint := n.value('.')
	_, withComma := n.value(',')
	return withPoint || withComma
}

// cells are some of a column's.
type cells struct {
	*column
	rows []int
}

// spot is a cell to name in a message. Its zero value is none.
type spot struct {
	*column
	row int
}

// numberReader reads both versions' cells with one decimal mark and one unit.
type numberReader struct {
	*table
	decimal byte
	unit    string
	// marked counts the cells that say that they are missing.
	marked int

	// first is the first number. The others are the first that needs a point, that needs
	// a comma, that either would read differently, and that has no mark at all.
	first, point, comma, either, plain spot
}

func (r *numberReader) name(s spot) string {
	return fmt.Sprintf("%s, column %q: %.40q", r.place(s.row), s.name, s.at(s.row))
}

func (r *numberReader) read(baseline, canary cells) (b, c []float64, err error) {
	if err = r.survey(baseline); err == nil {
		err = r.survey(canary)
	}
	if err == nil && r.decimal == 0 {
		r.decimal, err = r.decimalMark()
	}
	if err == nil {
		b, err = r.values(baseline)
	}
	if err == nil {
		c, err = r.values(canary)
	}
	return b, c, err
}

func (r *numberReader) survey(c cells) error {
	for _, row := range c.rows {
		cell, here := c.at(row), spot{c.column, row}
		if isMissing(cell) {
			r.marked += min(1, len(cell))
			continue
		}
		n := split(cell)
		asPoint, withPoint := n.value('.')
		asComma, withComma := n.value(',')
		if r.first.column == nil {
			r.first, r.unit = here, n.unit
		}
		kind := &r.plain
		switch {
		case !withPoint && !withComma:
			return fmt.Errorf("%s is not a number", r.name(here))
		case !strings.EqualFold(n.unit, r.unit):
			return fmt.Errorf("%s has another unit than %s; use one unit", r.name(here), r.name(r.first))
		case !withComma:
			kind = &r.point
		case !withPoint:
			kind = &r.comma
		case asPoint != asComma:
			kind = &r.either
		}
		if kind.column == nil {
			*kind = here
		}
	}
	return nil
}

// decimalMark goes by the numbers that only one mark can read. If all are like 1,234, it takes
// the mark that goes with the separator, unless numbers without a mark suggest thousands.
func (r *numberReader) decimalMark() (byte, error) {
	switch {
	case r.point.column != nil && r.comma.column != nil:
		return 0, fmt.Errorf("%s has a decimal comma, and %s a decimal point; use one", r.name(r.comma), r.name(r.point))
	case r.comma.column != nil:
		return ',', nil
	case r.point.column != nil || r.either.column == nil:
		return '.', nil
	}
	switch hasPoint, alike := strings.Contains(r.either.at(r.either.row), "."), r.plain.column == nil; {
	case hasPoint && (r.separator == ',' || r.separator != ';' && alike):
		return '.', nil
	case !hasPoint && r.separator == ';' && alike:
		return ',', nil
	}
	return 0, fmt.Errorf("%s could have a decimal mark or a thousands mark; pass --decimal point or --decimal comma", r.name(r.either))
}

func (r *numberReader) values(c cells) ([]float64, error) {
	values := make([]float64, 0, len(c.rows))
	for _, row := range c.rows {
		if cell := c.at(row); !isMissing(cell) {
			value, valid := split(cell).value(r.decimal)
			if !valid || math.Abs(value) > 1e100 {
				return nil, fmt.Errorf("%s is not a number within ±1e100 with %q as its decimal mark", r.name(spot{c.column, row}), r.decimal)
			}
			values = append(values, value)
		}
	}
	return values, nil
}
