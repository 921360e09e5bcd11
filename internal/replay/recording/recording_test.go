package recording

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/gavel-judge/gavel/internal/formats/textfile"
)

const (
	first = `{"run": "é", "start": "2026-01-05T10:00:00Z", "end": "2026-01-05T10:00:15Z", "weight": 10, "metrics": {` +
		`"errors": {"baseline": [{"instance": "pod-0", "events": 2, "total": 675}], "canary": [{"instance": "pod-4", "total": 150}]},` +
		`"p50": {"bounds": [0.025, 0.05], "baseline": [{"instance": "pod-0", "counts": [80, 310, 285], "sum": 34.9}], "canary": null}}}` + "\n"
	second = `{"run": "é", "start": "2026-01-05T11:00:15+01:00", "end": "2026-01-05T10:00:30Z", "weight": 0}` + "\n"
)

func readAll(text string) ([]Line, error) {
	var lines []Line
	err := Read(textfile.New("", strings.NewReader(text)), func(_ int, line Line) error {
		lines = append(lines, line)
		return nil
	})
	return lines, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want, err := readAll(first + second)
	if err != nil || len(want) != 2 || want[0].Metrics["p50"].Baseline[0].Counts[1] != 310 {
		t.Fatalf("got %+v, %v", want, err)
	}
	crlf := strings.ReplaceAll(first+second, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, text := range map[string]string{
		"CRLF": crlf, "UTF-16": utf16, "a BOM on each part": "\ufeff" + first + "\ufeff" + second,
		"blank lines": "\n" + first + " \t\n\n" + second + "\n", "no last line end": first + strings.TrimSpace(second),
	} {
		got, err := readAll(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	with := func(old, changed string) string { return "\n" + strings.Replace(first, old, changed, 1) }
	for _, c := range []struct{ text, want string }{
		{with("events", "evnts"), `line 2: unknown field "metrics.errors.baseline[0].evnts"; did you mean "events"?`},
		{with("canary", "Canary"), `line 2: unknown field "metrics.errors.Canary"; did you mean "canary"?`},
		{with(`"weight": 10,`, ""), "line 2: weight: required"},
		{with(`"weight": 10`, `"weight": 10, "weight": 30`), `line 2: duplicate field "weight"`},
		{with(`"weight": 10`, `"weight": 100, "planned": 100`),
			"line 2: planned: 100 must be above 0 and at most 100, beside a weight"},
		{with(`"weight": 10`, `"weight": 0, "mirror": 0.1`), "line 2: mirror: 0.1 has a fraction; use a whole number from 0 to 100"},
		{with(`"weight": 10`, `"weight": "10"`), "line 2: weight: a JSON string cannot stand here"},
		{with(`"weight": 10`, `"weight": 101`), "line 2: weight: 101 must be from 0 to 100"},
		{with("10:00:00Z", "10:00:00"), `line 2: "2026-01-05T10:00:00" is not a time with its zone`},
		{with("05T", "05 "), `line 2: "2026-01-05 10:00:00Z" is not a time with its zone in RFC 3339`},
		{with("00Z", "00+0000"), `line 2: "2026-01-05T10:00:00+0000" is not a time with its zone in RFC 3339`},
		{with(`"weight": 10`, `"weight": 0, "mirror": 10.0`), "line 2: mirror: 10.0 has a fraction; use a whole number"},
		{with("10:00:15Z", "10:00:00Z"), "line 2: end: must be after start"},
		{with("é", "\xe9"), "line 2: the text is neither UTF-8"},
		{first + first, "line 2: start: 2026-01-05T10:00:00Z is before the previous line's end"},
		{first + first[:100], "line 2: column 100: unexpected end"},
		{"[" + first + "]", "line 1: not a JSON object"},
		{first + "{" + strings.Repeat(" ", maxLineBytes), "line 2: longer than the limit of 16 MiB"},
	} {
		if _, err := readAll(c.text); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("got  %v\nwant %s", err, c.want)
		}
	}
}

func FuzzRecording(f *testing.F) {
	f.Add(first + second)
	f.Fuzz(func(t *testing.T, text string) {
		lines, _ := readAll(text)
		var written bytes.Buffer
		for _, line := range lines {
			if Write(&written, line) != nil {
				return // a zone that Go reads and does not write
			}
		}
		again, err := readAll(written.String())
		if diff := cmp.Diff(lines, again, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("written and read again: %v\n%s", err, diff)
		}
	})
}
