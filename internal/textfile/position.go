package textfile

import (
	"bytes"
	"fmt"
	"io"
)

// ReadAll reads a whole text, and refuses one that is longer than a number of MiB.
func ReadAll(r io.Reader, mostMiB int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, int64(mostMiB)<<20+1))
	if err == nil && len(text) > mostMiB<<20 {
		return nil, fmt.Errorf("the text is longer than the limit of %d MiB", mostMiB)
	}
	return text, err
}

// LineAt is the number, from 1, of the line that holds an offset.
func LineAt(text []byte, offset int64) int {
	return 1 + bytes.Count(text[:max(0, min(offset, int64(len(text))))], []byte("\n"))
}
