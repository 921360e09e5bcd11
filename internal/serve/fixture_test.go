package serve_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/serve"
	"github.com/gavel-judge/gavel/internal/serve/advice"
	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/internal/testserver/servicetest"
	"github.com/gavel-judge/gavel/providers/prometheus"
)

const (
	token = "a-token-for-the-tests"
	// exampleHost is where the examples send their requests.
	exampleHost = "gavel-serve.gavel-system:8090"
)

var store *prometheustest.Server

func TestMain(m *testing.M) {
	var err error
	if store, err = prometheustest.Launch(prometheustest.Options{}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer store.Stop()
	m.Run()
}

// world is a simulated service in a real Prometheus, and a server whose clock is the service's.
type world struct {
	*testing.T
	*servicetest.Service
	server *serve.Server
	host   string
	// waited is how long the server has waited within one request, and meanwhile is called each time that it does.
	waited    time.Duration
	meanwhile func()
}

type worldClock struct {
	clock.Clock
	*world
}

func (c worldClock) Now() time.Time                  { return c.Service.Now.Add(5*time.Second + c.waited) }
func (c worldClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func (c worldClock) After(d time.Duration) <-chan time.Time {
	if c.waited += d; c.meanwhile != nil {
		c.meanwhile()
	}
	return time.After(0)
}

func newWorld(t *testing.T) *world {
	namespace := strings.ToLower(strings.NewReplacer("/", "-", "_", "-").Replace(t.Name()))
	w := &world{T: t, Service: servicetest.New(namespace, time.Now().Add(-8*time.Hour).Truncate(2*time.Hour), 200, 1)}
	w.restart(store.URL)
	return w
}

// restart puts another replica in the server's place.
func (w *world) restart(prometheusURL string) {
	provider, err := prometheus.New(prometheus.Config{URL: prometheusURL})
	if err != nil {
		w.Fatal(err)
	}
	w.server = &serve.Server{
		Adviser: &advice.Adviser{
			Provider: provider, Clock: worldClock{world: w}, MaxSpan: 4 * time.Hour,
		},
		Rules: map[string]*spec.Rules{}, Token: token, Log: logr.Discard(),
	}
	web := httptest.NewServer(w.server.Handler())
	w.Cleanup(web.Close)
	w.host = web.Listener.Addr().String()
}

func (w *world) run(weight float64, duration time.Duration) {
	w.Helper()
	w.Service.Run(weight, duration)
	if err := w.Load(w.Context(), store); err != nil {
		w.Fatal(err)
	}
}

// count stores a series with a value for each scrape of the coming time.
func (w *world) count(name string, labels prometheustest.Labels, duration time.Duration, value func(scrape int) float64) {
	w.Helper()
	values := make([]float64, duration/servicetest.Interval)
	for i := range values {
		values[i] = value(i)
	}
	points := prometheustest.Every(w.Now.Add(servicetest.Interval), servicetest.Interval, values...)
	if err := store.Load(w.Context(), prometheustest.Series{Name: name, Labels: labels, Points: points}); err != nil {
		w.Fatal(err)
	}
}

// post sends JSON to the test's own server, at a URL of the examples.
func (w *world) post(url string, header http.Header, body []byte) (int, []byte) {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), http.MethodPost, url, bytes.NewReader(body))
	if err != nil || request.URL.Host != exampleHost {
		w.Fatalf("%s is not the examples' server: %v", url, err)
	}
	request.URL.Host, w.waited = w.host, 0
	if header != nil {
		request.Header = header
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		w.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		w.Fatal(err)
	}
	return response.StatusCode, text
}

func (w *world) answerIn(text []byte) (answer advice.Answer) {
	w.Helper()
	if err := json.Unmarshal(text, &answer); err != nil || answer.Outcome == "" {
		w.Fatalf("the answer is %s: %v", text, err)
	}
	return answer
}

func example[T any](t *testing.T, path string) (value T) {
	t.Helper()
	text, err := os.ReadFile("../../examples/" + path)
	if err == nil {
		err = yaml.Unmarshal(text, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}
