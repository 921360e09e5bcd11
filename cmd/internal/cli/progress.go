package cli

import (
	"fmt"
	"io"
)

// Progress shows work on one line of a terminal, and writes nothing elsewhere.
type Progress struct{ w io.Writer }

// NewProgress shows nothing yet.
func NewProgress(w io.Writer) Progress {
	if !IsTerminal(w) {
		w = io.Discard
	}
	return Progress{w}
}

// Intervals shows how many have been read.
func (p Progress) Intervals(done, total int) {
	fmt.Fprintf(p.w, "\rReading intervals: %d of %d", done, total)
}

// Done clears the line.
func (p Progress) Done() { fmt.Fprint(p.w, "\r\x1b[K") }

// Announce shows a label until Done, for work that cannot be counted.
func Announce(w io.Writer, label string) Progress {
	p := NewProgress(w)
	fmt.Fprintf(p.w, "\r%s…", label)
	return p
}
