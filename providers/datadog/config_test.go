package datadog_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/internal/testserver/datadogtest"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog"
)

// New sends nothing, so these name no server.
func TestBadSettings(t *testing.T) {
	t.Setenv("DD_API_KEY", "hunter2")
	t.Setenv("DD_APP_KEY", "")
	const local = "url: http://127.0.0.1:1\n"
	for text, want := range map[string]string{
		"delay: 1m":                            "site: give one of",
		"site: hunter2.example":                "site: give one of",
		"url: http://proxy.example":            "url: it must be https",
		"url: https://a:hunter2@proxy.example": "url: give an address with no user",
		local + "api_key: hunter2":             `line 2: unknown field "api_key"`,
		local + "api_key_file: hunter2":        "api_key_file: the file cannot be read",
		local:                                  "app_key_file: name a file that holds the key and nothing else, or set DD_APP_KEY",
		local + "tags: [a OR b]":               "tags[0]: ",
		local + "delay: 5m\nmax_delay: 1m":     "max_delay: ",
		local + "latency_edges: [-1s]":         "latency_edges: ",
		local + "latency_edges: [5ms, 10]":     "line 2: expected a duration with its unit, such as 30s, for an item of",
		local + "tags:\n- a:b\n- env: prod":    "line 4: expected text for an item of tags",
		local + "tags: [!hunter2:a b:c]":       "line 2: YAML takes a word that starts with ! for a tag; put the text in quotes",
		local + "api_key_file: !hunter2":       "line 2: YAML takes a word that starts with !",
		local + "operation: a{b}":              "operation: ",
		local + "query_allow: [A]":             "query_allow: ",
	} {
		config, err := datadog.LoadConfig(file(t, text))
		if err == nil {
			_, err = datadog.New(config)
		}
		if expectError(t, err, nil, want); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%v shows a secret", err)
		}
	}
}

func TestKeysCanBeRotated(t *testing.T) {
	f := newFixture(t, errorRate)
	t.Setenv("DD_APP_KEY", datadogtest.AppKey)
	path := file(t, "url: "+f.URL+"\napi_key_file: key")
	write := func(key string) {
		noError(t, os.WriteFile(filepath.Join(filepath.Dir(path), "key"), []byte(key), 0o600))
	}
	write("old")
	var err error
	f.config, err = datadog.LoadConfig(path)
	noError(t, err)
	provider := f.provider()
	_, err = f.spend(provider, "shop", 1)
	expectError(t, err, providers.ErrAuthentication, "Datadog answered 403: Forbidden")
	// Windows saves text with a byte order mark, and PowerShell as UTF-16.
	utf16 := "\xff\xfe" + strings.Join(strings.Split(datadogtest.APIKey+"\r\n", ""), "\x00") + "\x00"
	for _, key := range []string{datadogtest.APIKey, "\ufeff" + datadogtest.APIKey + "\r\n", utf16} {
		write(key)
		_, err = f.spend(provider, "shop", 1)
		noError(t, err)
	}
}

func TestOddAnswers(t *testing.T) {
	f := newFixture(t, errorRate)
	const echo = datadogtest.APIKey + " " + datadogtest.AppKey
	series := func(fields string) string { return `{"status":"ok","series":[{` + fields + `}]}` }
	for _, c := range []struct {
		code       int
		body, want string
		kind       error
	}{
		{400, `{"errors":["` + echo + `"]}`, "400: <secret> <secret>", providers.ErrBadQuery},
		{200, `{"status":"error","error":"Error parsing query ` + echo + `"}`, "query <secret> <secret>", providers.ErrBadQuery},
		{200, `{"status":"error","error":"timed out"}`, "timed out", providers.ErrPartial},
		{200, `{"status":"ok","message":"some groups were left out"}`, "left out", providers.ErrPartial},
		{200, `{"status":"ok","series":7}`, "status", providers.ErrPartial},
		{200, "<html>" + echo, "cannot be read", providers.ErrPartial},
		{200, series(`"pointlist":[]`), "which query", providers.ErrPartial},
		{200, series(`"query_index":99`), "which query", providers.ErrPartial},
		{200, series(`"query_index":0,"length":2,"pointlist":[[30000,1]]`), "1 of its 2 points", providers.ErrPartial},
		{200, series(`"query_index":0,"pointlist":[[31000,1]]`), "not on the grid", providers.ErrPartial},
		{302, "", "302", providers.ErrAuthentication},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Location", f.URL+"/api/v1/query")
			w.WriteHeader(c.code)
			fmt.Fprint(w, c.body)
		}))
		f.config.URL = server.URL
		_, err := f.read(0)
		server.Close()
		if expectError(t, err, c.kind, c.want); strings.Contains(fmt.Sprint(err), "stand-in") {
			t.Errorf("%v shows a key", err)
		}
	}
	f.expectCalls(0)
}
