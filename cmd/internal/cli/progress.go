package cli

import (
	"fmt"
	"io"
)

// Progress counts work on one line of a terminal, and writes nothing elsewhere.
type Progress struct {
	w           io.Writer
	label       string
	done, total int
}

// NewProgress counts up to a total.
func NewProgress(w io.Writer, label string, total int) *Progress {
	if !IsTerminal(w) {
		w = io.Discard
	}
	return &Progress{w: w, label: label, total: total}
}

// Step counts one more.
func (p *Progress) Step() {
	p.done++
	fmt.Fprintf(p.w, "\r%s: %d of %d", p.label, p.done, p.total)
}

// Done clears the line.
func (p *Progress) Done() { fmt.Fprint(p.w, "\r\x1b[K") }

// Announce shows a label until Done, for work that cannot be counted.
func Announce(w io.Writer, label string) *Progress {
	p := NewProgress(w, label, 0)
	fmt.Fprintf(p.w, "\r%s…", label)
	return p
}
