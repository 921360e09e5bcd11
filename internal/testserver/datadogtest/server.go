// Package datadogtest is a stand-in for Datadog's metrics API, which cannot run in a test.
// It is written from Datadog's OpenAPI description, the answers recorded with its Go client, and its documentation.
// It knows only the part of the query language that Gavel writes, and refuses the rest.
package datadogtest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// The keys that the server takes.
const (
	APIKey = "stand-in-api-key"
	AppKey = "stand-in-application-key"
)

// longestURL is a usual limit of web servers.
const longestURL = 8 << 10

// Type is a metric's type.
type Type string

// The types of metric.
const (
	Count        Type = "count"
	Gauge        Type = "gauge"
	Distribution Type = "distribution"
)

// Point is a count, a gauge's level, or a value that a distribution has had N times.
type Point struct {
	Metric string
	Type   Type
	// Tags are as a sender writes them, such as "env:Prod".
	Tags     []string
	Time     time.Time
	Value, N float64
}

// Faults are the ways in which the server can be less than helpful.
type Faults struct {
	// Limit calls are allowed in each Period. Zero is no limit.
	Limit  int
	Period time.Duration
	// MostGroups of a query are returned, with no word of the rest. Zero is no limit.
	MostGroups int
	// LeastRollup is in seconds.
	LeastRollup int64
	// Stalled, if set, hides all points from that time on.
	Stalled time.Time
	// NoPercentiles makes threshold queries find nothing.
	NoPercentiles bool
}

// Server listens on a loopback address.
type Server struct {
	URL string
	now func() time.Time

	mu      sync.Mutex
	metrics map[string]*metric
	faults  Faults
	queries []string
	used    map[time.Time]int
}

type metric struct {
	kind   Type
	series map[string]*series
}

type series struct {
	tags   map[string]string
	points []Point
}

// Start runs a server until the test ends. Its Agents send their heartbeats up to the clock's time.
func Start(t testing.TB, now func() time.Time) *Server {
	s := &Server{now: now, metrics: map[string]*metric{}, used: map[time.Time]int{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/query", s.answer(s.query))
	mux.HandleFunc("GET /api/v1/metrics/{name}", s.answer(s.metadata))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Submit takes in points.
func (s *Server) Submit(points ...Point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range points {
		if s.metrics[p.Metric] == nil {
			s.metrics[p.Metric] = &metric{p.Type, map[string]*series{}}
		}
		all, key := s.metrics[p.Metric].series, strings.Join(p.Tags, "\n")
		if all[key] == nil {
			all[key] = &series{tags: map[string]string{}}
			for _, tag := range p.Tags {
				if name, value, _ := strings.Cut(Stored(tag), ":"); value != "" {
					all[key].tags[name] = value
				}
			}
		}
		all[key].points = append(all[key].points, p)
	}
}

// Fail replaces the server's faults.
func (s *Server) Fail(f Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = f
}

// Queries returns those of each call since it was last called, also of the refused ones.
func (s *Server) Queries() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	queries := s.queries
	s.queries = nil
	return queries
}

type failure struct {
	Errors []string `json:"errors"`
}

func (s *Server) answer(handle func(http.Header, *http.Request) (int, any)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		code, body := http.StatusForbidden, any(failure{[]string{"Forbidden"}})
		if len(r.RequestURI) > longestURL {
			code, body = http.StatusRequestURITooLong, failure{[]string{"URI too long"}}
		} else if r.Header.Get("DD-API-KEY") == APIKey && r.Header.Get("DD-APPLICATION-KEY") == AppKey {
			code, body = handle(w.Header(), r)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(body) // The caller may have gone.
	}
}

func (s *Server) metadata(_ http.Header, r *http.Request) (int, any) {
	if m := s.metrics[r.PathValue("name")]; m != nil {
		return http.StatusOK, struct {
			Type Type `json:"type"`
		}{m.kind}
	}
	return http.StatusNotFound, failure{[]string{"Not found"}}
}

// admit counts a call against the limit, whose periods are aligned to the clock.
func (s *Server) admit(header http.Header) bool {
	f, now := s.faults, s.now()
	if f.Limit == 0 {
		return true
	}
	period := now.Truncate(f.Period)
	s.used[period]++
	for name, n := range map[string]int{
		"Limit": f.Limit, "Period": int(f.Period.Seconds()), "Remaining": max(0, f.Limit-s.used[period]),
		"Reset": int((period.Add(f.Period).Sub(now) + time.Second - 1) / time.Second),
	} {
		header.Set("X-RateLimit-"+name, strconv.Itoa(n))
	}
	return s.used[period] <= f.Limit
}
