package printable

import (
	"fmt"
	"strings"
)

// Remark is a person's words within one of Gavel's sentences, where backticks would mark a command to run.
func Remark(text string) string { return strings.ReplaceAll(Line(text), "`", "'") }

// Done says who did what, as a clause such as "paused by ada (lunch)". The limits are those of the command line.
func Done(what, by, note string) string {
	clause := what + " on request"
	if by != "" {
		clause = fmt.Sprintf("%s by %.128s", what, Remark(by))
	}
	if note != "" {
		clause += fmt.Sprintf(" (%.256s)", Remark(note))
	}
	return clause
}
