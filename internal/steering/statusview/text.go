package statusview

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// style is the parameter of an ANSI graphics sequence. No meaning rests on it alone.
type style string

const (
	normal style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

type span struct {
	text  string
	style style
}

// line is one row of the screen.
type line []span

func (l line) render(colour bool) string {
	var b strings.Builder
	for _, s := range l {
		if colour && s.style != normal && strings.TrimSpace(s.text) != "" {
			b.WriteString("\x1b[" + string(s.style) + "m" + s.text + "\x1b[0m")
		} else {
			b.WriteString(s.text)
		}
	}
	return strings.TrimRight(b.String(), " ")
}

func (l line) columns() (n int) {
	for _, s := range l {
		n += columns(s.text)
	}
	return n
}

// clip cuts the line to a width, so that a terminal never wraps it.
func (l line) clip(room int) line {
	var clipped line
	for _, s := range l {
		head, rest := cut(s.text, room)
		clipped = append(clipped, span{head, s.style})
		if rest != "" {
			break
		}
		room -= columns(head)
	}
	return clipped
}

func runeColumns(r rune) int {
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func columns(text string) int {
	n := 0
	for _, r := range text {
		n += runeColumns(r)
	}
	return n
}

// cut splits text after the last character that fits.
func cut(text string, room int) (head, rest string) {
	for i, r := range text {
		if room -= runeColumns(r); room < 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// fit pads or shortens text to exactly this many columns.
func fit(text string, room int) string {
	if columns(text) > room {
		head, _ := cut(text, room-1)
		text = head + "…"
	}
	return text + strings.Repeat(" ", max(room-columns(text), 0))
}

// wrap breaks text into rows at spaces, and inside a word that is longer than a row.
func wrap(text string, room int) []string {
	room = max(room, 2)
	var rows []string
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		head, rest := cut(text, room)
		if i := strings.LastIndexByte(head, ' '); i > 0 && rest != "" && rest[0] != ' ' {
			head = head[:i]
		}
		rows, text = append(rows, head), text[len(head):]
	}
	return rows
}
