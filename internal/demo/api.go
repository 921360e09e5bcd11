package demo

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/prometheus/promql/parser"
)

// envelope is a reply of Prometheus's HTTP API.
type envelope struct {
	Status    string     `json:"status"`
	Data      *queryData `json:"data,omitempty"`
	Warnings  []string   `json:"warnings,omitempty"`
	ErrorType string     `json:"errorType,omitempty"`
	Error     string     `json:"error,omitempty"`
}

type queryData struct {
	ResultType parser.ValueType `json:"resultType"`
	Result     parser.Value     `json:"result"`
}

// api serves the part of Prometheus's HTTP API that a rollout needs.
func (s *store) api() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/query", s.query)
	return mux
}

func (s *store) query(w http.ResponseWriter, r *http.Request) {
	at, err := parseTime(r.FormValue("time"))
	if err != nil {
		reply(w, http.StatusBadRequest, envelope{Status: "error", ErrorType: "bad_data", Error: err.Error()})
		return
	}
	query, err := s.engine.NewInstantQuery(r.Context(), s.db, nil, r.FormValue("query"), at)
	if err != nil {
		reply(w, http.StatusBadRequest, envelope{Status: "error", ErrorType: "bad_data", Error: err.Error()})
		return
	}
	defer query.Close()
	result := query.Exec(r.Context())
	if result.Err != nil {
		reply(w, http.StatusUnprocessableEntity, envelope{Status: "error", ErrorType: "execution", Error: result.Err.Error()})
		return
	}
	warnings, _ := result.Warnings.AsStrings(query.String(), 0, 0)
	reply(w, http.StatusOK, envelope{Status: "success", Data: &queryData{result.Value.Type(), result.Value}, Warnings: warnings})
}

// parseTime reads Unix seconds or RFC 3339. The default is now.
func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Now(), nil
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		return time.UnixMilli(int64(math.Round(seconds * 1000))), nil
	}
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return at, fmt.Errorf("time %q is neither Unix seconds nor RFC 3339", text)
	}
	return at, nil
}

func reply(w http.ResponseWriter, code int, body envelope) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // A client that has left needs no answer.
}
