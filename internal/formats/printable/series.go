package printable

import (
	"fmt"
	"strings"
)

// maxSeries keeps a message to a line or two.
const maxSeries = 6

// Series joins names as a sentence does, and keeps it short.
func Series(names []string) string {
	switch last := len(names) - 1; {
	case last < 0:
		return "none"
	case last == 0:
		return names[0]
	case last >= maxSeries:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxSeries], ", "), len(names)-maxSeries)
	default:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
}
