package store

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	jsoniter "github.com/json-iterator/go"
)

// envelope is a reply without its series.
type envelope struct {
	status, errorType, message string
	warnings                   []string
	hasResult, partial         bool
}

// decoder hands a reply's series on one by one, so that they are never all in memory.
type decoder struct {
	json   *jsoniter.Iterator
	room   int
	each   func(Series)
	series Series
}

func decode(body []byte, maxSeries int, each func(Series)) (envelope, error) {
	d := decoder{json: jsoniter.ParseBytes(jsoniter.ConfigDefault, body), room: maxSeries, each: each}
	var e envelope
	d.fields(func(field string) {
		switch field {
		case "status":
			e.status = d.json.ReadString()
		case "errorType":
			e.errorType = d.json.ReadString()
		case "error":
			e.message = d.json.ReadString()
		case "warnings":
			d.elements(func(int) { e.warnings = append(e.warnings, d.json.ReadString()) })
		case "isPartial":
			e.partial = d.json.ReadBool()
		case "data":
			e.hasResult = d.data()
		default:
			d.json.Skip()
		}
	})
	switch {
	case d.room < 0:
		return e, fmt.Errorf("%w: more than %d series; narrow the selector or raise max_series", ErrTooLarge, maxSeries)
	case d.json.Error != nil || e.status == "" || e.status == "success" && !e.hasResult:
		// The iterator's own error would quote the body, which may come from a proxy and hold anything.
		return e, errNotAnAnswer
	}
	return e, nil
}

var errNotAnAnswer = errors.New("the reply is cut short, or is not from a Prometheus query API")

func (d *decoder) data() (hasResult bool) {
	d.fields(func(field string) {
		if field != "result" {
			d.json.Skip()
			return
		}
		hasResult = true
		var scalar Point
		d.elements(func(i int) {
			d.series = Series{d.series.Labels[:0], d.series.Points[:0]}
			if d.json.WhatIsNext() == jsoniter.ObjectValue {
				d.fields(d.seriesField)
			} else if d.pointElement(&scalar, i); i == 1 {
				d.series.Points = append(d.series.Points, scalar)
			}
			if d.room--; d.room < 0 {
				d.fail()
			}
			if d.json.Error == nil && len(d.series.Points) > 0 {
				d.each(d.series)
			}
		})
	})
	return hasResult
}

func (d *decoder) seriesField(field string) {
	switch field {
	case "metric":
		d.fields(func(name string) {
			d.series.Labels = append(d.series.Labels, Label{name, d.json.ReadString()})
		})
	case "value", "histogram":
		d.point()
	case "values", "histograms":
		d.elements(func(int) { d.point() })
	default:
		d.json.Skip()
	}
}

func (d *decoder) point() {
	var p Point
	if d.elements(func(i int) { d.pointElement(&p, i) }) != 2 {
		d.fail()
	}
	d.series.Points = append(d.series.Points, p)
}

func (d *decoder) pointElement(p *Point, i int) {
	switch {
	case i == 0:
		p.Time = int64(math.Round(d.json.ReadFloat64() * 1000))
	case i > 1:
		d.fail()
	case d.json.WhatIsNext() == jsoniter.ObjectValue:
		d.histogram(p)
	default:
		p.Value = d.number()
	}
}

func (d *decoder) histogram(p *Point) {
	h := &Histogram{}
	p.Histogram = h
	d.fields(func(field string) {
		switch field {
		case "count":
			p.Value = d.number()
		case "sum":
			h.Sum = d.number()
		case "buckets":
			d.elements(func(int) { h.Buckets = append(h.Buckets, d.bucket()) })
		default:
			d.json.Skip()
		}
	})
}

// bucket reads [rule, lower, upper, count]. The rule only says which edges are included.
func (d *decoder) bucket() Bucket {
	var values [4]float64
	n := d.elements(func(i int) {
		if i == 0 || i >= len(values) {
			d.json.Skip()
		} else {
			values[i] = d.number()
		}
	})
	b := Bucket{Lower: values[1], Upper: values[2], Count: values[3]}
	if ordered := b.Lower <= b.Upper; n != len(values) || !ordered {
		d.fail()
	}
	return b
}

func (d *decoder) number() float64 {
	value, err := strconv.ParseFloat(d.json.ReadString(), 64)
	if err != nil {
		d.fail()
	}
	return value
}

func (d *decoder) fields(read func(name string)) {
	d.json.ReadObjectCB(func(_ *jsoniter.Iterator, name string) bool {
		read(name)
		return d.json.Error == nil
	})
}

func (d *decoder) elements(read func(i int)) (n int) {
	d.json.ReadArrayCB(func(*jsoniter.Iterator) bool {
		read(n)
		n++
		return d.json.Error == nil
	})
	return n
}

func (d *decoder) fail() { d.json.Error = errNotAnAnswer }
