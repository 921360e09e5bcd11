package scale

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
)

// build makes a static program without debugging tables, as the Dockerfile does.
func build(b *testing.B) string {
	if *prebuilt != "" {
		return *prebuilt
	}
	binary := filepath.Join(b.TempDir(), "gavel")
	command := exec.CommandContext(b.Context(), "go", "build", "-ldflags=-s -w", "-o", binary, "../../gavel")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return binary
}

// home is the controller's namespace, whose policies cover all others.
const home = "default"

type controller struct {
	metricsURL string
	// profileURL is empty without -profiles.
	profileURL string
	pid        int
	// stop kills it, and may be called again.
	stop func()
}

func freeAddress(b *testing.B) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(b, err)
	noError(b, listener.Close())
	return listener.Addr().String()
}

func startController(b *testing.B, binary, kubeconfig, prometheusURL string) *controller {
	address, profileURL := freeAddress(b), ""
	running, kill := context.WithCancel(b.Context())
	command := exec.CommandContext(running, binary, "controller", "--kubeconfig", kubeconfig,
		"--prometheus-url", prometheusURL, "--metrics-address", address, "--log-level", "error")
	if *profiles != "" {
		address := freeAddress(b)
		command.Args, profileURL = append(command.Args, "--profile-address", address), "http://"+address+"/debug/pprof/"
	}
	command.Stderr, command.Env = os.Stderr, append(os.Environ(), "POD_NAMESPACE="+home)
	noError(b, command.Start())
	stop := func() {
		kill()
		_ = command.Wait() // it says that the program was killed
	}
	b.Cleanup(stop)
	// Until then its metrics cannot be scraped.
	await(b, func(ctx context.Context) (bool, error) {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return err == nil && connection.Close() == nil, nil
	})
	return &controller{"http://" + address + "/metrics", profileURL, command.Process.Pid, stop}
}

// profile writes the controller's profiles of the coming window to the folder of -profiles.
func (c *controller) profile(b *testing.B) (wait func()) {
	var group errgroup.Group
	seconds := fmt.Sprintf("?seconds=%.0f", window.Seconds())
	for name, path := range map[string]string{"cpu": "profile" + seconds, "allocs": "allocs" + seconds, "heap": "heap?gc=1"} {
		if c.profileURL != "" {
			file := filepath.Join(*profiles, strings.ReplaceAll(b.Name(), "/", "-")+"."+name)
			group.Go(func() error { return download(b.Context(), c.profileURL+path, file) })
		}
	}
	return func() { noError(b, group.Wait()) }
}

func download(ctx context.Context, url, file string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return errors.Join(err, os.WriteFile(file, data, 0o600))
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
	// passes counts the turns of AutoPromotions, and queued the turns of either kind that wait.
	passes, queued, allocated float64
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
	s.allocated = families["go_memstats_alloc_bytes_total"].Metric[0].Counter.GetValue() / mebibyte
	for _, turns := range families["controller_runtime_reconcile_total"].GetMetric() {
		if label(turns, "controller") == "autopromotion" {
			s.passes += turns.Counter.GetValue()
		}
	}
	for _, depth := range families["workqueue_depth"].GetMetric() {
		s.queued += depth.Gauge.GetValue()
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
