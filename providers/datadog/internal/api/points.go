package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/DataDog/datadog-api-client-go/v2/api/datadogV1"

	"github.com/gavel-judge/gavel/providers"
)

// The most queries in one call, and their encoded bytes. Datadog's Cluster Agent keeps to the same.
const (
	mostQueries = 35
	mostBytes   = 7000
)

// Grid is the Unix times from From and before To, in steps of Step seconds. From is a multiple of Step.
type Grid struct{ From, To, Step int64 }

// Series is one group of a query. Tags lacks those that the group has no value for.
type Series struct {
	Tags   map[string]string
	Points []Point
}

// Point is what happened in the step that begins at Time.
type Point struct {
	Time  int64
	Value float64
}

// Calls divides queries into those that can go in one call, keeping their order.
func Calls(queries []string) (calls [][]string) {
	size := 0
	for _, q := range queries {
		length := len(url.QueryEscape(q + ","))
		if size += length; calls == nil || size > mostBytes || len(calls[len(calls)-1]) == mostQueries {
			calls, size = append(calls, nil), length
		}
		calls[len(calls)-1] = append(calls[len(calls)-1], q)
	}
	return calls
}

// Points returns the series of each query, which must roll up to the grid's step.
// It asks in order, so that no answer is older than one before it.
func (c *Client) Points(ctx context.Context, tenant string, queries []string, grid Grid) (all [][]Series, _ error) {
	for _, part := range Calls(queries) {
		err := c.call(ctx, c.queries, tenant, func(ctx context.Context) (*http.Response, error) {
			// The step before is spare: Datadog leaves out a point that begins before the time asked for.
			answer, response, err := c.metrics.QueryMetrics(ctx, grid.From-grid.Step, grid.To, strings.Join(part, ","))
			if err != nil {
				return response, err
			}
			series, err := grid.read(answer, len(part))
			all = append(all, series...)
			return response, err
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func partial(format string, args ...any) error {
	return refusal{providers.ErrPartial, fmt.Sprintf(format, args...)}
}

func (g Grid) read(answer datadogV1.MetricsQueryResponse, queries int) ([][]Series, error) {
	switch said := cmp.Or(answer.GetError(), answer.GetMessage()); {
	case answer.GetStatus() == "error" && strings.Contains(strings.ToLower(said), "pars"):
		return nil, refusal{providers.ErrBadQuery, "Datadog says: " + said}
	case said != "" && said != "success":
		return nil, partial("Datadog says: %s", said)
	case answer.GetStatus() != "ok":
		return nil, partial("Datadog's answer has the status %q", answer.GetStatus())
	}
	all := make([][]Series, queries)
	for _, raw := range answer.Series {
		index := raw.GetQueryIndex()
		if raw.UnparsedObject != nil || raw.QueryIndex == nil && queries > 1 || index < 0 || index >= int64(queries) {
			return nil, partial("a series in Datadog's answer does not say which query it belongs to")
		}
		series, err := g.series(raw)
		if err != nil {
			return nil, err
		}
		all[index] = append(all[index], series)
	}
	return all, nil
}

func (g Grid) series(raw datadogV1.MetricsQueryMetadata) (Series, error) {
	// The API's description gives the interval in milliseconds, and its recorded answers in seconds.
	if interval := raw.GetInterval(); interval > 0 && g.Step%interval != 0 && interval != 1000*g.Step {
		return Series{}, partial("Datadog has rolled %s up to %d s, and Gavel asked for %d s",
			raw.GetMetric(), interval, g.Step)
	}
	if raw.Length != nil && *raw.Length != int64(len(raw.Pointlist)) {
		return Series{}, partial("a series of %s has %d of its %d points", raw.GetMetric(), len(raw.Pointlist), *raw.Length)
	}
	s := Series{Tags: map[string]string{}}
	for _, tag := range raw.TagSet {
		if key, value, _ := strings.Cut(tag, ":"); value != "N/A" {
			s.Tags[key] = value
		}
	}
	for _, pair := range raw.Pointlist {
		if len(pair) != 2 || pair[0] == nil || int64(*pair[0])%(1000*g.Step) != 0 {
			return Series{}, partial("a point of %s is not on the grid of %d s that Gavel asked for", raw.GetMetric(), g.Step)
		}
		if at := int64(*pair[0]) / 1000; pair[1] != nil && g.From <= at && at < g.To {
			s.Points = append(s.Points, Point{at, *pair[1]})
		}
	}
	return s, nil
}
