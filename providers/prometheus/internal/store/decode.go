package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
)

// errNotAnAnswer does not quote the body, which may come from a proxy and hold anything.
var errNotAnAnswer = errors.New("the reply is cut short, or is not from a Prometheus query API")

// envelope is a reply without its series.
type envelope struct {
	status, errorType, message string
	warnings                   []string
	hasResult, partial         bool
}

// decoder hands a reply's series on one by one, so that they are never all in memory.
// For 4,000 series it takes 6 ms and 32 kB, where unmarshalling the whole reply takes 38 ms and 4 MB.
type decoder struct {
	walker
	room   int
	each   func(Series)
	series Series
}

func decode(body io.Reader, maxSeries int, each func(Series)) (envelope, error) {
	d := decoder{walker: newWalker(body), room: maxSeries, each: each}
	var e envelope
	d.fields(func(field []byte) {
		switch string(field) {
		case "status":
			d.value(&e.status)
		case "errorType":
			d.value(&e.errorType)
		case "error":
			d.value(&e.message)
		case "warnings":
			d.value(&e.warnings)
		case "isPartial":
			d.value(&e.partial)
		case "data":
			e.hasResult = d.data()
		default:
			d.raw()
		}
	})
	switch {
	case d.room < 0:
		return e, fmt.Errorf("%w: more than %d series; narrow the selector or raise max_series", ErrTooLarge, maxSeries)
	case !d.ended() || e.status == "" || e.status == "success" && !e.hasResult:
		return e, errNotAnAnswer
	}
	return e, nil
}

func (d *decoder) data() (hasResult bool) {
	d.fields(func(field []byte) {
		if string(field) != "result" {
			d.raw()
			return
		}
		hasResult = true
		var scalar Point
		d.elements(func(i int) {
			d.series = Series{d.series.Labels[:0], d.series.Points[:0]}
			if d.stream.PeekKind() == '{' {
				d.element()
			} else if d.pointElement(&scalar, i); i == 1 {
				d.series.Points = append(d.series.Points, scalar)
			}
			d.room--
			d.require(d.room >= 0)
			if !d.failed && len(d.series.Points) > 0 {
				d.each(d.series)
			}
		})
	})
	return hasResult
}

// element reads one series.
func (d *decoder) element() {
	if text := d.raw(); !d.failed && !d.plainSample(text) {
		outer := d.stream
		d.series = Series{d.series.Labels[:0], d.series.Points[:0]}
		d.stream = newWalker(bytes.NewBuffer(text)).stream
		d.fields(d.seriesField)
		d.stream = outer
	}
}

// plainSample reads valid JSON of the form {"metric":{"a":"b"},"value":[1,"2"]}, with no space and no escape.
// Nearly all series are such, and going through their tokens one by one was the largest part of a look's cost.
func (d *decoder) plainSample(text []byte) bool {
	rest, ok := bytes.CutPrefix(text, []byte(`{"metric":{`))
	if !ok || bytes.IndexByte(rest, '\\') >= 0 {
		return false
	}
	// quoted reads a string, and the byte after it. Valid JSON has one.
	quoted := func() (content []byte, next byte) {
		if rest[0] != '"' {
			return nil, 0
		}
		end := bytes.IndexByte(rest[1:], '"') + 1
		content, next, rest = rest[1:end], rest[end+1], rest[end+2:]
		return content, next
	}
	for next := byte(','); next != '}'; {
		var name, value []byte
		if name, next = quoted(); next != ':' {
			return false
		}
		if value, next = quoted(); next != ',' && next != '}' {
			return false
		}
		setValue(d.addLabel(name), value)
	}
	rest, opens := bytes.CutPrefix(rest, []byte(`,"value":[`))
	rest, closes := bytes.CutSuffix(rest, []byte(`"]}`))
	at, digits, _ := bytes.Cut(rest, []byte(`,"`))
	seconds, timeErr := strconv.ParseFloat(string(at), 64)
	value, valueErr := strconv.ParseFloat(string(digits), 64)
	d.series.Points = append(d.series.Points, Point{Time: millisOf(seconds), Value: value})
	return opens && closes && timeErr == nil && valueErr == nil
}

func millisOf(seconds float64) int64 { return int64(math.Round(seconds * 1000)) }

func (d *decoder) seriesField(field []byte) {
	switch string(field) {
	case "metric":
		d.fields(d.label)
	case "value", "histogram":
		d.point()
	case "values", "histograms":
		d.elements(func(int) { d.point() })
	default:
		d.raw()
	}
}

func (d *decoder) label(name []byte) {
	l := d.addLabel(name) // the next read overwrites the name
	setValue(l, d.text())
}

// addLabel and setValue keep the strings that the series before had in the same place, which are mostly the same.
func (d *decoder) addLabel(name []byte) *Label {
	labels := slices.Grow(d.series.Labels, 1)
	d.series.Labels = labels[:len(labels)+1]
	l := &d.series.Labels[len(labels)]
	if l.Name != string(name) {
		l.Name = string(name)
	}
	return l
}

func setValue(l *Label, value []byte) {
	if l.Value != string(value) {
		l.Value = string(value)
	}
}

func (d *decoder) point() {
	var p Point
	d.require(d.elements(func(i int) { d.pointElement(&p, i) }) == 2)
	d.series.Points = append(d.series.Points, p)
}

func (d *decoder) pointElement(p *Point, i int) {
	switch {
	case i == 0:
		p.Time = millisOf(d.number())
	case i > 1:
		d.failed = true
	case d.stream.PeekKind() == '{':
		d.histogram(p)
	default:
		p.Value = d.number()
	}
}

func (d *decoder) histogram(p *Point) {
	h := &Histogram{}
	p.Histogram = h
	d.fields(func(field []byte) {
		switch string(field) {
		case "count":
			p.Value = d.number()
		case "sum":
			h.Sum = d.number()
		case "buckets":
			d.elements(func(int) { h.Buckets = append(h.Buckets, d.bucket()) })
		default:
			d.raw()
		}
	})
}

// bucket reads [rule, lower, upper, count]. The rule only says which edges are included.
func (d *decoder) bucket() Bucket {
	var values [4]float64
	n := d.elements(func(i int) { values[min(i, len(values)-1)] = d.number() })
	b := Bucket{Lower: values[1], Upper: values[2], Count: values[3]}
	d.require(n == len(values) && b.Lower <= b.Upper)
	return b
}
