package scale

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// build makes the binary as the Dockerfile does.
func build(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "gavel")
	command := exec.CommandContext(b.Context(), "go", "build", "-ldflags=-s -w", "-o", binary, "../../gavel")
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return binary
}

type controller struct{ metricsURL string }

func startController(b *testing.B, binary, kubeconfig, prometheusURL string) *controller {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(b, err)
	address := listener.Addr().String()
	noError(b, listener.Close())
	command := exec.CommandContext(b.Context(), binary, "controller", "--kubeconfig", kubeconfig,
		"--prometheus-url", prometheusURL, "--metrics-address", address, "--log-level", "error")
	command.Stderr = os.Stderr
	noError(b, command.Start())
	b.Cleanup(func() { _ = command.Wait() }) // the context has killed it
	return &controller{"http://" + address + "/metrics"}
}

// sample is what the controller's own metrics say at one time.
type sample struct {
	time              time.Time
	cpu, resident     float64
	reads, writes     float64
	looks, lag, ended float64
	// looksWithin counts the looks by the seconds that they were late at most.
	looksWithin map[float64]float64
}

func (c *controller) sample(b *testing.B) sample {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, c.metricsURL, nil)
	noError(b, err)
	response, err := http.DefaultClient.Do(request)
	noError(b, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	noError(b, err)

	lag := families["gavel_look_lag_seconds"].Metric[0].Histogram
	s := sample{
		time:     time.Now(),
		cpu:      families["process_cpu_seconds_total"].Metric[0].Counter.GetValue(),
		resident: families["process_resident_memory_bytes"].Metric[0].Gauge.GetValue(),
		looks:    float64(lag.GetSampleCount()), lag: lag.GetSampleSum(), looksWithin: map[float64]float64{},
	}
	for _, bucket := range lag.Bucket {
		s.looksWithin[bucket.GetUpperBound()] = float64(bucket.GetCumulativeCount())
	}
	for _, outcome := range families["gavel_rollouts_total"].Metric {
		s.ended += outcome.Counter.GetValue()
	}
	for _, requests := range families["rest_client_requests_total"].Metric {
		count := &s.writes
		for _, label := range requests.Label {
			if label.GetName() == "method" && label.GetValue() == http.MethodGet {
				count = &s.reads
			}
		}
		*count += requests.Counter.GetValue()
	}
	return s
}
