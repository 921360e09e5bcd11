package demo

import (
	"errors"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
)

func TestStoreAnswersPrometheusClient(t *testing.T) {
	s, err := openStore()
	if err != nil {
		t.Fatal(err)
	}
	start := time.Unix(1000, 0)
	for i, text := range []string{"requests_total{code=\"200\",flag=\"\"} 3\n", "requests_total{code=\"200\",flag=\"\"} 8\n"} {
		if err := s.append(t.Context(), []byte(text), start.Add(time.Duration(i)*time.Second)); err != nil {
			t.Fatal(err)
		}
	}
	if s.append(t.Context(), []byte("half_total 1\n<html>\n"), start.Add(2*time.Second)) == nil {
		t.Error("a broken scrape was taken")
	}
	server := httptest.NewServer(s.api())
	defer server.Close()
	client, err := api.NewClient(api.Config{Address: server.URL})
	if err != nil {
		t.Fatal(err)
	}

	for query, want := range map[string]string{
		`requests_total`:                `requests_total{code="200"} => 8 @[1002]`,
		`sum(requests_total offset 2s)`: `{} => 3 @[1002]`,
		`requests_total[1m]`:            "requests_total{code=\"200\"} =>\n3 @[1000]\n8 @[1001]",
		`half_total`:                    ``,
		`half_total[1m]`:                ``,
		`sum(`:                          `bad_data`,
	} {
		var got string
		var refusal *promv1.Error
		value, _, _, err := promv1.NewAPI(client).Query(t.Context(), query, start.Add(2*time.Second))
		switch {
		case errors.As(err, &refusal):
			got = string(refusal.Type)
		case err != nil:
			got = err.Error()
		default:
			got = value.String()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}

	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(s.dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the database's folder is left behind: %v", err)
	}
}
