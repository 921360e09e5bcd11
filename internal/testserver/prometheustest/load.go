package prometheustest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
)

const seriesPerWrite = 1000

// Stale is the value with which Prometheus marks the end of a series, as after a failed scrape.
var Stale = math.Float64frombits(value.StaleNaN)

// Labels are a series' labels, without its name.
type Labels map[string]string

// With returns a copy with more labels, given as name and value in turn. An empty value removes the label.
func (l Labels) With(pairs ...string) Labels {
	merged := Labels{}
	maps.Copy(merged, l)
	for pair := range slices.Chunk(pairs, 2) {
		merged[pair[0]] = pair[1]
	}
	maps.DeleteFunc(merged, func(_, value string) bool { return value == "" })
	return merged
}

// Series is one time series, with its points in the order of time.
type Series struct {
	Name   string
	Labels Labels
	Points []Point
}

// Point is one sample: a Value, or a native Histogram.
type Point struct {
	Time      time.Time
	Value     float64
	Histogram *histogram.FloatHistogram
}

// Every returns points at start, start+step and so on. math.NaN() leaves a gap.
func Every(start time.Time, step time.Duration, values ...float64) []Point {
	var points []Point
	for i, v := range values {
		if !math.IsNaN(v) || value.IsStaleNaN(v) {
			points = append(points, Point{Time: start.Add(time.Duration(i) * step), Value: v})
		}
	}
	return points
}

// Load stores series through remote write; queries see them when it returns.
// Points may be up to a day old, but each must be newer than those that its series already has.
func (s *Server) Load(ctx context.Context, series ...Series) error {
	for chunk := range slices.Chunk(series, seriesPerWrite) {
		var write prompb.WriteRequest
		for _, one := range chunk {
			write.Timeseries = append(write.Timeseries, one.proto())
		}
		body, err := write.Marshal()
		if err != nil {
			return err
		}
		if err := s.call(ctx, http.MethodPost, "/api/v1/write", snappy.Encode(nil, body)); err != nil {
			return fmt.Errorf("load series: %w", err)
		}
	}
	if s.options.VictoriaMetrics && len(series) > 0 {
		return s.call(ctx, http.MethodPost, "/internal/force_flush", nil)
	}
	return nil
}

func (s *Server) call(ctx context.Context, method, path string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/x-protobuf")
		request.Header.Set("Content-Encoding", "snappy")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		reason, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, reason)
	}
	return nil
}

func (s Series) proto() prompb.TimeSeries {
	var series prompb.TimeSeries
	labels := s.Labels.With(model.MetricNameLabel, s.Name)
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		series.Labels = append(series.Labels, prompb.Label{Name: name, Value: labels[name]})
	}
	for _, p := range s.Points {
		if p.Histogram != nil {
			series.Histograms = append(series.Histograms, prompb.FromFloatHistogram(p.Time.UnixMilli(), p.Histogram))
		} else {
			series.Samples = append(series.Samples, prompb.Sample{Timestamp: p.Time.UnixMilli(), Value: p.Value})
		}
	}
	return series
}

// Query evaluates PromQL that gives an instant vector.
func (s *Server) Query(ctx context.Context, query string, at time.Time) (model.Vector, error) {
	client, err := api.NewClient(api.Config{Address: s.URL})
	if err != nil {
		return nil, err
	}
	result, _, _, err := v1.NewAPI(client).Query(ctx, query, at)
	if err != nil {
		return nil, err
	}
	vector, ok := result.(model.Vector)
	if !ok {
		return nil, fmt.Errorf("%s gives a %s, not a vector", query, result.Type())
	}
	return vector, nil
}
