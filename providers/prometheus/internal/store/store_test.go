package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gavel-judge/gavel/providers"
)

const (
	secret = "hunter2"
	one    = `{"metric":{"pod":"a"},"value":[1.5,"2"]}`
)

func success(result, more string) string {
	return `{"status":"success","data":{"resultType":"vector","result":[` + result + `]}` + more + `}`
}

func failure(kind, message string) string {
	return fmt.Sprintf(`{"status":"error","errorType":%q,"error":%q}`, kind, message)
}

func query(t *testing.T, timeout time.Duration, handler http.HandlerFunc) (series int, err error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	client := New(Options{
		URL: server.URL, Transport: server.Client().Transport, Timeout: timeout, MaxSeries: 3, MaxBytes: 5000, Concurrency: 1,
		Secrets: func() []string { return []string{secret, ""} },
	})
	err = client.Query(t.Context(), "up", time.Now(), func(Series) { series++ })
	return series, err
}

func TestAConnectionThatBreaksIsNoAnswer(t *testing.T) {
	_, err := query(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "4000")
		fmt.Fprint(w, success(one, ""))
	})
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

var kinds = []error{providers.ErrAuthentication, providers.ErrPartial, providers.ErrBadQuery, ErrTooLarge}

var badReplies = map[string]struct {
	status         int
	body, location string
	kind           error
	text           string
}{
	"unauthorized":        {401, "bad token " + secret, "", providers.ErrAuthentication, "401"},
	"forbidden":           {403, "RBAC: access denied", "", providers.ErrAuthentication, "403"},
	"a login page":        {200, "\n<!DOCTYPE html><title>Sign in</title>", "", providers.ErrAuthentication, "login page"},
	"a login redirect":    {302, "", "/login?state=abc", providers.ErrAuthentication, "probably to log in"},
	"a move":              {308, "", "/prometheus/api/v1/query", nil, "/prometheus; redirects are not followed"},
	"a warning":           {200, success(one, `,"warnings":["store eu is down"]`), "", providers.ErrPartial, "store eu"},
	"a partial flag":      {200, success(one, `,"isPartial":true`), "", providers.ErrPartial, "storage nodes"},
	"a syntax error":      {400, failure("bad_data", "parse error near "+secret), "", providers.ErrBadQuery, "near <secret>"},
	"a store that's down": {422, failure("execution", "receive series: unavailable"), "", nil, "unavailable"},
	"too many samples":    {422, failure("execution", "query processing would load too many samples"), "", ErrTooLarge, "samples"},
	"a rate limit":        {429, failure("too_many_requests", "request rate limit exceeded"), "", nil, "429"},
	"a long complaint":    {500, failure("internal", strings.Repeat("é", 2000)), "", nil, "é…"},
	"a gateway's page":    {502, "<html>Bad Gateway</html>", "", nil, "502 Bad Gateway"},
	"a wrong path":        {404, "404 page not found", "", nil, "check the URL's path"},
	"cut short":           {200, success(one, "")[:100], "", nil, "cut short"},
	"no closing brace":    {200, strings.TrimSuffix(success(one, ""), "}"), "", nil, "cut short"},
	"nothing":             {200, "", "", nil, "not from a Prometheus"},
	"other JSON":          {200, `{"status":"success"}`, "", nil, "not from a Prometheus"},
	"not a number":        {200, success(`{"metric":{},"value":[1,"x"]}`, ""), "", nil, "not from a Prometheus"},
	"too many series":     {200, success(strings.Repeat(one+",", 3)+one, ""), "", ErrTooLarge, "more than 3 series"},
	"too many bytes":      {200, success(one, strings.Repeat(" ", 5000)), "", ErrTooLarge, "more than 5000 bytes"},
}

func TestRepliesThatAreNoAnswer(t *testing.T) {
	for name, c := range badReplies {
		t.Run(name, func(t *testing.T) {
			_, err := query(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/api/v1/query" {
					t.Errorf("a redirect to %s was followed", r.URL)
				}
				w.Header().Set("Location", c.location)
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			})
			if err == nil || !strings.Contains(err.Error(), c.text) || strings.Contains(err.Error(), secret) || len(err.Error()) > 2*maxErrorLength {
				t.Fatalf("got %v, want %q", err, c.text)
			}
			for _, kind := range kinds {
				if errors.Is(err, kind) != errors.Is(c.kind, kind) {
					t.Errorf("%v: is it %q? got %t", err, kind, errors.Is(err, kind))
				}
			}
		})
	}
}

func TestAProxyThatAllowsOnlyGet(t *testing.T) {
	series, err := query(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("query") != "up" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, success(one, `,"warnings":["PromQL info: metric might not be a counter"],"infos":["x"]`))
	})
	if series != 1 || err != nil {
		t.Errorf("got %d series, %v", series, err)
	}
}

func TestAStoreThatNeverAnswers(t *testing.T) {
	_, err := query(t, 10*time.Millisecond, func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		<-r.Context().Done()
	})
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "within 10ms") {
		t.Errorf("got %v", err)
	}
}

var goodReplies = map[string][]Series{
	success(`{"value":[1.001,"+Inf"], "metric":{"a\u0062":"\"é\n"}}`, ""):             {{Labels{{"ab", "\"é\n"}}, []Point{{1001, math.Inf(1), nil}}}},
	success(`{"metric":{"a":"b"},"values":[[1,"1e3"],[2,"-2"]]},`+one, `,"stats":{}`): {{Labels{{"a", "b"}}, []Point{{1000, 1000, nil}, {2000, -2, nil}}}, {Labels{{"pod", "a"}}, []Point{{1500, 2, nil}}}},
	success(`7, "0.5"`, ""): {{nil, []Point{{7000, 0.5, nil}}}},
	success(`{"metric":{},"histogram":[1,{"count":"3","sum":"4","buckets":[[0,"1","2","3"]]}]}`, ""): {{nil, []Point{{1000, 3, &Histogram{4, []Bucket{{1, 2, 3}}}}}}},
	`{"took":12345678, "data":{"result":null},"status":"success"}`:                                   nil,
}

func decodeAll(body []byte, limit int) ([]Series, error) {
	return decodeInWindows(body, limit, len(body)+1)
}

// trickle gives at most size bytes at a time.
type trickle struct {
	io.Reader
	size int
}

func (t trickle) Read(p []byte) (int, error) { return t.Reader.Read(p[:min(len(p), t.size)]) }

func decodeInWindows(body []byte, limit, size int) (all []Series, err error) {
	_, err = decode(trickle{bytes.NewReader(body), size}, limit, func(s Series) {
		all = append(all, Series{slices.Clone(s.Labels), slices.Clone(s.Points)})
	})
	return all, err
}

func TestDecode(t *testing.T) {
	for body, want := range goodReplies {
		for size := 1; size <= len(body)+1; size++ {
			got, err := decodeInWindows([]byte(body), 10, size)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Fatalf("%s, %d bytes at a time: %v (-want +got):\n%s", body, size, err, diff)
			}
		}
	}
}

// FuzzReply checks the limit on series, that the window's size changes nothing, and that no reply which is cut short passes for a whole one.
func FuzzReply(f *testing.F) {
	for body := range goodReplies {
		f.Add([]byte(body), uint(len(body)/2))
	}
	for _, c := range badReplies {
		f.Add([]byte(c.body), uint(1))
	}
	f.Fuzz(func(t *testing.T, body []byte, cut uint) {
		const limit = 3
		all, err := decodeAll(body, limit)
		if len(all) > limit || slices.ContainsFunc(all, func(s Series) bool { return len(s.Points) == 0 }) {
			t.Fatalf("got %+v", all)
		}
		size := 1 + int(cut%64)
		pieced, piecedErr := decodeInWindows(body, limit, size)
		if diff := cmp.Diff(all, pieced, cmpopts.EquateNaNs(), cmpopts.EquateEmpty()); diff != "" || fmt.Sprint(err) != fmt.Sprint(piecedErr) {
			t.Fatalf("at once: %v; %d bytes at a time: %v\n%s", err, size, piecedErr, diff)
		}
		if err != nil || !json.Valid(body) {
			return
		}
		// Spaces keep every series from the short way.
		var spaced bytes.Buffer
		_ = json.Indent(&spaced, body, "", " ") // it is valid
		long, err := decodeAll(spaced.Bytes(), limit)
		if diff := cmp.Diff(all, long, cmpopts.EquateNaNs(), cmpopts.EquateEmpty()); diff != "" || err != nil {
			t.Fatalf("with spaces: %v\n%s", err, diff)
		}
		short := body[:cut%uint(len(body))]
		if _, err := decodeAll(short, limit); err == nil && !json.Valid(short) {
			t.Fatalf("%q passed for a whole reply", short)
		}
	})
}
