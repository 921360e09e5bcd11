package serve_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/serve"
)

const exampleURL = "http://" + exampleHost

func bearer(value string) http.Header { return http.Header{"Authorization": {"Bearer " + value}} }

func (w *world) question(more string) []byte {
	return fmt.Appendf(nil, `{"namespace": %q, "service": "reviews", "baseline": "v1", "canary": "v2", "versionLabel": "destination_version", "steps": "50"%s}`, w.Namespace, more)
}

func TestKayentaGetsItsJudgeResult(t *testing.T) {
	w := newWorld(t)
	status, text := w.post(exampleURL+"/judge", bearer(token), example[json.RawMessage](t, "samples/kayenta-request.json"))
	for _, want := range []string{
		`"classification":"High","classificationReason":"latency was classified as High"`,
		`{"name":"speed","score":0,"classification":"","classificationReason":""}`,
		`"score":{"score":60,"classification":"Fail","classificationReason":""}`,
	} {
		if status != http.StatusOK || !strings.Contains(string(text), want) {
			t.Errorf("got %d %s, want %s", status, text, want)
		}
	}
}

func TestCallersPickRulesByName(t *testing.T) {
	w := newWorld(t)
	_, rules, err := manifest.Experiment("../../examples/model-rollout.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	w.server.Rules["classifier"] = rules
	w.run(50, 4*time.Minute)
	for more, want := range map[string]string{"": "Pass: at 50%", `, "rules": "classifier"`: "Undecided: at 50%, accuracy has no samples"} {
		if _, text := w.post(exampleURL+"/argo", bearer(token), w.question(more)); !strings.HasPrefix(w.answerIn(text).Message, want) {
			t.Errorf("got %s, want %q", text, want)
		}
	}
}

func TestListedMetricsAddToTheDefaults(t *testing.T) {
	w := newWorld(t)
	_, rules, err := manifest.Experiment("-", strings.NewReader(`
apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata: {name: slow}
spec:
  service: any
  baseline: {version: a}
  canary: {version: b}
  routing: {istio: {virtualService: any}}
  metrics: [{name: p90, type: Latency, quantile: 0.9, tolerance: {relative: 20%}}]
`))
	if err != nil {
		t.Fatal(err)
	}
	w.server.Rules["slow"], w.Canary.ErrorRate = rules, 0.03
	w.run(50, 4*time.Minute)
	_, text := w.post(exampleURL+"/argo", bearer(token), w.question(`, "rules": "slow"`))
	if !strings.HasPrefix(w.answerIn(text).Message, "Fail: the rate of errors") {
		t.Errorf("got %s", text)
	}
}

func TestTheSpanIsBoundedAndItsStartHoldsStill(t *testing.T) {
	w := newWorld(t)
	w.server.Adviser.MaxSpan = 10 * time.Minute
	want := w.Now.Add(10 * time.Minute)
	w.run(50, 15*time.Minute)
	for range 2 {
		w.run(50, 2*time.Minute)
		if _, text := w.post(exampleURL+"/argo", bearer(token), w.question("")); !w.answerIn(text).Since.Equal(want) {
			t.Errorf("got %s, want the data since %s", text, want)
		}
	}
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	w := newWorld(t)
	for _, test := range []struct {
		path, body string
		status     int
		want       string
	}{
		{"/argo", string(w.question(`, "prometheusURL": "elsewhere"`)), 400, `unknown field \"prometheusURL\"`},
		{"/argo", string(w.question(`, "wieght": "50"`)), 400, `did you mean \"weight\"`},
		{"/argo", string(w.question(`, "weight": "20"`)), 400, "not one of the steps"},
		{"/argo", string(w.question(`, "weight": 50`)), 400, "strings"},
		{"/argo", string(w.question(`, "canary": "v1"`)), 400, "must differ"},
		{"/argo", string(w.question(`, "canary": "v2\"} or {"`)), 400, "not a Kubernetes name"},
		{"/argo", string(w.question(`, "versionLabel": "a) or b"`)), 400, "not the name of a label"},
		{"/argo", string(w.question(`, "steps": "50,20"`)), 400, "rising weights"},
		{"/argo", string(w.question(`, "rules": "strict"`)), 400, "without --rules"},
		{"/argo", strings.Repeat(" ", 65<<10), 413, "limit of 64 KiB"},
		{"/flagger/rollback", `{"name": "reviews", "namespace": "shop"}`, 400, "steps: list"},
		{"/flagger/rollback", `{"name": "reviews", "metadata": {"steps": "10"}}`, 400, "namespace: required"},
		{"/flagger/rollout", `{}`, 404, ""},
		{"/judge", `[]`, 400, "must be an object"},
	} {
		if status, text := w.post(exampleURL+test.path, bearer(token), []byte(test.body)); status != test.status || !strings.Contains(string(text), test.want) {
			t.Errorf("%s %.200s: got %d %s, want %d %s", test.path, test.body, status, text, test.status, test.want)
		}
	}
}

func TestEveryEndpointNeedsTheToken(t *testing.T) {
	w := newWorld(t)
	for _, path := range []string{"/judge", "/argo", "/flagger/" + increase, "/flagger/" + promotion, "/flagger/" + rollback} {
		for _, header := range []http.Header{nil, bearer(""), bearer(token + "x")} {
			if status, _ := w.post(exampleURL+path, header, nil); status != http.StatusUnauthorized {
				t.Errorf("%s with %v: got %d", path, header, status)
			}
		}
	}
}

func TestWithoutATokenOnlyLoopbackNamesAreAnswered(t *testing.T) {
	handler := (&serve.Server{}).Handler()
	for host, want := range map[string]string{"localhost:8090": "no metrics store", "[::1]": "no metrics store", "gavel.example:8090": "only requests to localhost"} {
		request, response := httptest.NewRequest(http.MethodPost, "/argo", strings.NewReader("{}")), httptest.NewRecorder()
		request.Host = host
		if handler.ServeHTTP(response, request); !strings.Contains(response.Body.String(), want) {
			t.Errorf("%s: got %s, want %q", host, response.Body, want)
		}
	}
}
