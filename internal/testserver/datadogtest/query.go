package datadogtest

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"
)

const (
	// mostPoints is the number in a series beyond which the rollup is widened.
	mostPoints = 300
	// flushInterval is the seconds between an Agent's heartbeats.
	flushInterval = 15
)

type reply struct {
	Status string        `json:"status"`
	Error  string        `json:"error,omitempty"`
	Series []replySeries `json:"series"`
}

type replySeries struct {
	Metric     string   `json:"metric"`
	Expression string   `json:"expression"`
	QueryIndex int      `json:"query_index"`
	TagSet     []string `json:"tag_set"`
	// Interval is in seconds, as in the recorded answers.
	Interval  int64        `json:"interval"`
	Length    int          `json:"length"`
	Pointlist [][2]float64 `json:"pointlist"`
}

func (s *Server) query(header http.Header, r *http.Request) (int, any) {
	s.queries = append(s.queries, r.FormValue("query"))
	if !s.admit(header) {
		return http.StatusTooManyRequests, failure{[]string{"Too many requests"}}
	}
	from, badFrom := strconv.ParseInt(r.FormValue("from"), 10, 64)
	to, badTo := strconv.ParseInt(r.FormValue("to"), 10, 64)
	if err := errors.Join(badFrom, badTo); err != nil || to <= from {
		return http.StatusBadRequest, failure{[]string{"from and to must be seconds, in that order"}}
	}
	queries, err := parse(r.FormValue("query"))
	if err != nil {
		return http.StatusOK, reply{Status: "error", Error: "Error parsing query: " + err.Error()}
	}
	answer := reply{Status: "ok", Series: []replySeries{}}
	for i, q := range queries {
		q.rollup = max(q.rollup, s.faults.LeastRollup, (to-from+mostPoints-1)/mostPoints)
		groups := s.evaluate(q, from, to)
		if most := s.faults.MostGroups; most > 0 {
			groups = groups[:min(most, len(groups))]
		}
		for _, group := range groups {
			group.QueryIndex = i
			answer.Series = append(answer.Series, group)
		}
	}
	return http.StatusOK, answer
}

func (s *Server) heartbeats(from, to int64) *metric {
	agent := &series{}
	for at := from - from%flushInterval; at <= min(to, s.now().Unix()); at += flushInterval {
		agent.points = append(agent.points, Point{Time: time.Unix(at, 0), Value: 1})
	}
	return &metric{Gauge, map[string]*series{"": agent}}
}

// evaluate aggregates each series over time, and then the series of each group.
func (s *Server) evaluate(q query, from, to int64) (answer []replySeries) {
	m := s.metrics[q.metric]
	if q.metric == "datadog.agent.running" {
		m = s.heartbeats(from, to)
	}
	if m == nil || s.faults.NoPercentiles && strings.Contains(q.text, "(v:") {
		return nil
	}
	groups := map[string]map[int64][]float64{}
	for _, series := range m.series {
		if slices.ContainsFunc(q.conditions, func(holds condition) bool { return !holds(series.tags) }) {
			continue
		}
		var tags []string
		for _, name := range q.by {
			tags = append(tags, name+":"+cmp.Or(series.tags[name], "N/A"))
		}
		key := strings.Join(tags, " ")
		for at, values := range s.steps(q, m.kind, series, from, to) {
			if groups[key] == nil {
				groups[key] = map[int64][]float64{}
			}
			groups[key][at] = append(groups[key][at], aggregate(cmp.Or(q.time, "sum"), values))
		}
	}
	if m.kind == Distribution {
		q.space = "sum"
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		group := replySeries{
			Metric: q.metric, Expression: q.text, TagSet: strings.Fields(key), Interval: q.rollup, Length: len(groups[key]),
		}
		for _, at := range slices.Sorted(maps.Keys(groups[key])) {
			group.Pointlist = append(group.Pointlist, [2]float64{float64(1000 * at), aggregate(q.space, groups[key][at])})
		}
		answer = append(answer, group)
	}
	return answer
}

// steps sorts a series' points into steps that are aligned to Unix time. It has none that begins before from.
func (s *Server) steps(q query, kind Type, of *series, from, to int64) map[int64][]float64 {
	steps := map[int64][]float64{}
	for _, p := range of.points {
		at := p.Time.Unix()
		step := at - at%q.rollup
		if step < from || at > to || p.Time.After(s.now()) || !s.faults.Stalled.IsZero() && !p.Time.Before(s.faults.Stalled) {
			continue
		}
		switch {
		case kind != Distribution:
			steps[step] = append(steps[step], p.Value)
		case q.space == "sum":
			steps[step] = append(steps[step], p.Value*p.N)
		case p.Value <= q.threshold:
			steps[step] = append(steps[step], p.N)
		}
	}
	return steps
}

func aggregate(how string, values []float64) float64 {
	switch how {
	case "avg":
		return floats.Sum(values) / float64(len(values))
	case "min":
		return slices.Min(values)
	case "max":
		return slices.Max(values)
	case "count":
		return float64(len(values))
	}
	return floats.Sum(values)
}
