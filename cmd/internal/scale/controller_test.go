package scale

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
)

// build makes a static program without debugging tables, as the Dockerfile does.
func build(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "gavel")
	command := exec.CommandContext(b.Context(), "go", "build", "-ldflags=-s -w", "-o", binary, "../../gavel")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return binary
}

type controller struct {
	metricsURL string
	pid        int
}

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
	return &controller{"http://" + address + "/metrics", command.Process.Pid}
}

// memory needs Linux. Samples could miss a peak, and the kernel's record of it cannot.
func (c *controller) memory(b *testing.B) procfs.ProcStatus {
	process, err := procfs.NewProc(c.pid)
	noError(b, err)
	status, err := process.NewStatus()
	noError(b, err)
	return status
}

// sample is what the controller's own metrics say at one time.
type sample struct {
	time time.Time
	cpu  float64
	// mapped is the part of resident that is the program's file, which the kernel may take back.
	resident, mapped  float64
	gets, writes      float64
	looks, lag, ended float64
	// looksWithin counts the looks by the seconds that they were late at most.
	looksWithin map[float64]float64
}

func scrape(b *testing.B, client *http.Client, url string) map[string]*dto.MetricFamily {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
	noError(b, err)
	response, err := client.Do(request)
	noError(b, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	noError(b, err)
	return families
}

func label(m *dto.Metric, name string) string {
	for _, pair := range m.Label {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}

func (c *controller) sample(b *testing.B) sample {
	families, memory := scrape(b, http.DefaultClient, c.metricsURL), c.memory(b)
	lag := families["gavel_look_lag_seconds"].Metric[0].Histogram
	s := sample{
		time:     time.Now(),
		cpu:      families["process_cpu_seconds_total"].Metric[0].Counter.GetValue(),
		resident: float64(memory.VmRSS) / mebibyte, mapped: float64(memory.RssFile) / mebibyte,
		looks: float64(lag.GetSampleCount()), lag: lag.GetSampleSum(), looksWithin: map[float64]float64{},
	}
	for _, bucket := range lag.Bucket {
		s.looksWithin[bucket.GetUpperBound()] = float64(bucket.GetCumulativeCount())
	}
	for _, outcome := range families["gavel_rollouts_total"].Metric {
		s.ended += outcome.Counter.GetValue()
	}
	for _, requests := range families["rest_client_requests_total"].Metric {
		if label(requests, "method") == http.MethodGet {
			s.gets += requests.Counter.GetValue()
		} else {
			s.writes += requests.Counter.GetValue()
		}
	}
	return s
}
