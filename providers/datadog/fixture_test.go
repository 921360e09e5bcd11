package datadog_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gavel-judge/gavel/internal/testserver/datadogtest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog"
)

const (
	interval  = 30 * time.Second
	requests  = "istio.mesh.request.count"
	durations = "istio.mesh.request.duration.milliseconds"
	spans     = "trace.http.server.request"
)

var (
	epoch = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

	errorRate = providers.Metric{Metric: judge.Metric{Name: "errors", Kind: judge.ErrorRate}}
	median    = providers.Metric{Metric: judge.Metric{Name: "p50", Kind: judge.Latency, Quantile: 0.5}}
)

// at is the start of an interval.
func at(n int) time.Time { return epoch.Add(time.Duration(n) * interval) }

// fixture is a stand-in of its own with a clock, and an experiment on the service reviews in the namespace shop.
type fixture struct {
	*testing.T
	*datadogtest.Server
	clock  atomic.Int64
	config datadog.Config
	query  providers.Query
}

// newFixture sets the clock to where interval 0 is the last that waits for nothing.
func newFixture(t *testing.T, metrics ...providers.Metric) *fixture {
	f := &fixture{T: t, query: providers.Query{
		Namespace: "shop", Service: "reviews", Metrics: slices.Clone(metrics),
		Baseline: providers.Version{Name: "v1"}, Canary: providers.Version{Name: "v2"},
	}}
	f.setClock(at(21))
	now := func() time.Time { return time.Unix(f.clock.Load(), 0) }
	f.Server = datadogtest.Start(t, now)
	f.config = configFor(t, f.URL)
	f.config.Now = now
	return f
}

func configFor(t *testing.T, url string) datadog.Config {
	return datadog.Config{URL: url, APIKeyFile: file(t, datadogtest.APIKey+"\n"), AppKeyFile: file(t, datadogtest.AppKey)}
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	noError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) setClock(to time.Time) { f.clock.Store(to.Unix()) }

// count adds a point to interval n. The tags are divided by spaces.
func (f *fixture) count(n int, metric, tags string, value float64) {
	f.Submit(datadogtest.Point{
		Metric: metric, Type: datadogtest.Count, Tags: strings.Fields(tags), Time: at(n).Add(10 * time.Second), Value: value,
	})
}

// observe adds a value to a distribution so many times, in interval 0.
func (f *fixture) observe(metric, tags string, value, times float64) {
	f.Submit(datadogtest.Point{
		Metric: metric, Type: datadogtest.Distribution, Tags: strings.Fields(tags), Time: at(0), Value: value, N: times,
	})
}

// histogram adds what the Agent makes of a scraped one with the edges 10 and 100, in interval 0.
func (f *fixture) histogram(metric, tags string, upTo10, upTo100, all, sum float64) {
	f.count(0, metric+".bucket", tags+" upper_bound:10.0", upTo10)
	f.count(0, metric+".bucket", tags+" upper_bound:100.0", upTo100)
	f.count(0, metric+".count", tags, all)
	f.count(0, metric+".sum", tags, sum)
}

const reviews = "destination_service_namespace:shop destination_service_name:reviews "

// served gives the tags of a server's sidecar.
func served(version, pod, code string) string {
	return reviews + "reporter:destination destination_version:" + version + " pod_name:" + pod + " response_code:" + code
}

func (f *fixture) provider() *datadog.Provider {
	f.Helper()
	provider, err := datadog.New(f.config)
	noError(f.T, err)
	return provider
}

func (f *fixture) source() providers.Source {
	f.Helper()
	source, err := f.provider().Open(f.query)
	noError(f.T, err)
	return source
}

func (f *fixture) read(n int) (map[string]judge.Samples, error) {
	return f.source().Read(f.Context(), at(n), at(n+1))
}

// expect reads interval 0.
func (f *fixture) expect(name string, want judge.Samples) {
	f.Helper()
	metrics, err := f.read(0)
	noError(f.T, err)
	if diff := cmp.Diff(want, metrics[name], cmpopts.EquateEmpty(), cmpopts.EquateApprox(1e-12, 0)); diff != "" {
		f.Errorf("%s (-want +got):\n%s", name, diff)
	}
}

func expectError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

type samples = []judge.Sample
