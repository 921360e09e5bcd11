// Package recording reads and writes rollouts as JSON Lines, one interval a line.
package recording

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	kjson "sigs.k8s.io/json"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/formats/suggest"
	"github.com/gavel-judge/gavel/internal/formats/textfile"
	"github.com/gavel-judge/gavel/judge"
)

const (
	// maxLineBytes bounds the memory of one line. It is chosen, far above a line for thousands of pods.
	maxLineBytes = 16 << 20
	// maxEntries is more samples than fit in a real line. An empty one takes 30 times its bytes once it is read.
	maxEntries = 500_000
	// sampleDepth is the nesting of a list of samples: in a line, in its metrics, in one metric.
	sampleDepth = 4
	// unset marks a weight that the line left out, since 0 is a real one.
	unset = -1 << 31
)

// Line is one interval of one rollout.
type Line struct {
	// Run names the rollout. When it changes, a new one starts.
	Run string `json:"run,omitempty"`
	rollout.Recorded
}

// Write adds a line to a recording.
func Write(w io.Writer, line Line) error { return json.NewEncoder(w).Encode(line) }

// Read hands visit each line of a recording in UTF-8, with its number from 1. It is strict, takes constant memory, and
// never waits for more than the next line. Its own errors name the line.
func Read(r io.Reader, visit func(number int, line Line) error) error {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
	var previous Line
	number := 1
	for ; scanner.Scan(); number++ {
		// Files joined with cat keep each one's byte order mark.
		text := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		if len(text) > maxEntries && entries(text) > maxEntries {
			return fmt.Errorf("line %d: more than the limit of %d metrics, bounds and samples", number, maxEntries)
		}
		line, err := decode(text)
		if err == nil {
			err = checkOrder(previous, line)
		} else if cut := scanner.Err(); cut != nil {
			err = cut // the scanner hands out what it had read before the fault
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if err := visit(number, line); err != nil {
			return err
		}
		previous.Run, previous.End = line.Run, line.End
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d: longer than the limit of %d MiB", number, maxLineBytes>>20)
	case err != nil:
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

// entries counts the members of a line's lists and objects, but for what is inside a sample.
func entries(text []byte) (count int) {
	depth := 0
	for _, c := range textfile.OutsideStrings(text) {
		switch {
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		case c == ',' && depth <= sampleDepth:
			count++
		}
	}
	return count
}

// checkOrder keeps a request from being counted twice.
func checkOrder(previous, line Line) error {
	if line.Run == previous.Run && line.Start.Before(previous.End) {
		return fmt.Errorf("start: %s is before the previous line's end, %s; intervals must be in order and must "+
			"not overlap", line.Start.Format(time.RFC3339Nano), previous.End.Format(time.RFC3339Nano))
	}
	return nil
}

func decode(text []byte) (Line, error) {
	var line Line
	line.Weight = unset
	if text[0] != '{' {
		return line, errors.New("not a JSON object; a recording has one object on each line")
	}
	strict, err := kjson.UnmarshalStrict(text, &line)
	var badTime *time.ParseError
	var mistyped *json.UnmarshalTypeError
	isSyntax, offset := kjson.SyntaxErrorOffset(err)
	switch {
	case isSyntax:
		return line, fmt.Errorf("column %d: %w; a recording has one whole JSON object on each line", offset, err)
	case errors.As(err, &badTime):
		return line, fmt.Errorf("%q is not a time with its zone in RFC 3339, such as 2026-01-05T10:00:00Z or "+
			"2026-01-05T11:00:00+01:00", badTime.Value)
	case errors.As(err, &mistyped):
		return line, explainType(mistyped)
	case err != nil:
		return line, err
	case len(strict) > 0:
		return line, withHint(strict[0])
	}
	return line, errors.Join(check(line.Observation), checkInterventions(line.Interventions))
}

func explainType(err *json.UnmarshalTypeError) error {
	field := strings.TrimPrefix(strings.TrimPrefix(err.Field, "Recorded."), "Observation.")
	number := strings.TrimPrefix(err.Value, "number ")
	if err.Type.Kind() == reflect.Int && strings.Contains(number, ".") {
		return fmt.Errorf("%s: %.40s has a fraction; use a whole number from 0 to 100, with no point", field, number)
	}
	return fmt.Errorf("%s: a JSON %.40s cannot stand here", field, err.Value)
}

func check(o judge.Observation) error {
	switch {
	case o.Start.IsZero() || o.End.IsZero():
		return errors.New("start and end are required")
	case !o.End.After(o.Start):
		return errors.New("end: must be after start")
	case o.Weight == unset:
		return errors.New("weight: required")
	case o.Weight < 0 || o.Weight > 100:
		return fmt.Errorf("weight: %g must be from 0 to 100", o.Weight)
	case o.Planned != 0 && (o.Planned < 0 || o.Planned > 100 || o.Weight == 0 || o.Weight == 100):
		return fmt.Errorf("planned: %g must be above 0 and at most 100, beside a weight between 0 and 100", o.Planned)
	case o.Mirror < 0 || o.Mirror > 100:
		return fmt.Errorf("mirror: %d must be from 0 to 100", o.Mirror)
	case !o.Shifted.IsZero() && (o.Shifted.Before(o.Start) || o.Shifted.After(o.End)):
		return errors.New("shifted: must be between start and end")
	}
	return nil
}

func checkInterventions(interventions []rollout.Intervention) error {
	kinds := rollout.InterventionKinds()
	for i, intervention := range interventions {
		if !slices.Contains(kinds, intervention.Kind) {
			return fmt.Errorf("interventions[%d].kind: %q is not one of %s", i, intervention.Kind, kinds)
		}
	}
	return nil
}

func withHint(err error) error {
	var field kjson.FieldError
	if !errors.As(err, &field) {
		return err
	}
	path := field.FieldPath()
	parent := reflect.TypeFor[Line]()
	if strings.HasPrefix(path, "interventions[") {
		parent = reflect.TypeFor[rollout.Intervention]()
	} else if strings.Contains(path, "].") {
		parent = reflect.TypeFor[judge.Sample]()
	} else if strings.HasPrefix(path, "metrics.") {
		parent = reflect.TypeFor[judge.Samples]()
	}
	var names []string
	for _, f := range reflect.VisibleFields(parent) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	name := path[strings.LastIndex(path, ".")+1:]
	if slices.Contains(names, name) || strings.TrimSuffix(path, name) == "metrics." {
		return err // a field, or a metric, that the line has twice
	}
	return fmt.Errorf("%w; %s", err, suggest.Hint(name, names))
}
