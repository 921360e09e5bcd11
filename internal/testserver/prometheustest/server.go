// Package prometheustest runs a real Prometheus or VictoriaMetrics on loopback for tests.
package prometheustest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/testserver/child"
)

const (
	startTimeout  = 2 * time.Minute
	startAttempts = 3
)

// Options says which Prometheus to run and what it scrapes.
type Options struct {
	// Binary is the program to run. The default is the first of Binaries.
	Binary string
	// VictoriaMetrics says that Binary is one of VictoriaMetricsBinaries. It only stores what is loaded.
	VictoriaMetrics bool
	// Targets are scraped at /metrics. Each is host:port, or a URL such as httptest.Server's.
	// Labels that a target exposes, such as pod or instance, are kept as they are.
	Targets []string
	// ScrapeInterval defaults to one second.
	ScrapeInterval time.Duration
	// NativeHistograms scrapes those too. It needs Prometheus 3.
	NativeHistograms bool
	// RuleFile is the absolute path of rules to evaluate, as often as targets are scraped.
	RuleFile string
	// OTLP, if set, is the otlp section of the configuration, as one line of YAML. The server then takes
	// OpenTelemetry's metrics at /api/v1/otlp/v1/metrics. It needs Prometheus 3.
	OTLP string
}

// Server is a running Prometheus.
type Server struct {
	// URL is the base of the HTTP API. It stays the same across Halt and Resume.
	URL string

	options Options
	dir     string
	process *exec.Cmd
	exited  chan struct{}
}

// Start runs a Prometheus until the test ends.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s, err := Launch(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

// Launch runs a Prometheus until Stop, for a TestMain that shares one among its tests.
func Launch(options Options) (*Server, error) {
	if options.Binary == "" {
		binaries, err := Binaries()
		if err != nil {
			return nil, err
		}
		options.Binary = binaries[0]
	}
	if options.ScrapeInterval == 0 {
		options.ScrapeInterval = time.Second
	}
	dir, err := os.MkdirTemp("", "prometheustest")
	if err != nil {
		return nil, err
	}
	s := &Server{options: options, dir: dir}
	// Another process may take the port between its choice and Prometheus's start.
	for range startAttempts {
		if s.URL, err = freeURL(); err != nil {
			break
		}
		if err = s.Resume(); err == nil {
			return s, nil
		}
	}
	s.Stop()
	return nil, err
}

// Stop ends the server and removes its data.
func (s *Server) Stop() {
	s.Halt()
	_ = os.RemoveAll(s.dir)
}

// Halt kills the server, as a crash would, and keeps its data.
func (s *Server) Halt() {
	if s.process == nil {
		return
	}
	_ = s.process.Process.Kill()
	<-s.exited
	s.process = nil
}

// Resume starts a halted server at the same address, with the data that it had.
func (s *Server) Resume() error {
	configFile, logFile := filepath.Join(s.dir, "prometheus.yml"), filepath.Join(s.dir, "log")
	if err := os.WriteFile(configFile, []byte(s.options.config()), 0o600); err != nil {
		return err
	}
	log, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer log.Close()

	process := exec.Command(s.options.Binary, s.arguments(configFile)...)
	// A test's data is small, and with the default the server spends much of its time collecting garbage.
	process.Env = append(os.Environ(), "GOGC=400")
	process.Stdout, process.Stderr = log, log
	child.DieWithParent(process)
	if err := process.Start(); err != nil {
		return fmt.Errorf("start Prometheus: %w", err)
	}
	exited := make(chan struct{})
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	ready := func(ctx context.Context) bool { return s.call(ctx, http.MethodGet, "/-/ready", nil) == nil }
	if err := s.poll(ready); err != nil {
		s.Halt()
		output, _ := os.ReadFile(logFile)
		return fmt.Errorf("start %s: %w\n%s", s.options.Binary, err, output)
	}
	return nil
}

func (s *Server) arguments(configFile string) []string {
	data, address := filepath.Join(s.dir, "data"), strings.TrimPrefix(s.URL, "http://")
	if s.options.VictoriaMetrics {
		return []string{"-storageDataPath=" + data, "-httpListenAddr=" + address}
	}
	arguments := []string{
		"--config.file=" + configFile,
		"--storage.tsdb.path=" + data,
		"--web.listen-address=" + address,
		"--web.enable-remote-write-receiver",
		// Each provider that a test opens leaves idle connections, and at 512 the server would accept no more.
		"--web.max-connections=8192",
		// The head block takes samples as old as half of this.
		"--storage.tsdb.min-block-duration=96h",
		"--storage.tsdb.max-block-duration=96h",
	}
	// Otherwise the first scrape waits for 5 s. Not every release of Prometheus 2 has this flag.
	if binaries, err := Binaries(); err == nil && s.options.Binary == binaries[0] {
		arguments = append(arguments, "--scrape.discovery-reload-interval=100ms")
	}
	if s.options.OTLP != "" {
		arguments = append(arguments, "--web.enable-otlp-receiver")
	}
	return arguments
}

// WaitForScrapes returns when every target has been scraped with success after the given time.
func (s *Server) WaitForScrapes(after time.Time) error {
	query := fmt.Sprintf("count(timestamp(up) > %.3f and up == 1) == %d",
		float64(after.UnixMilli())/1000, len(s.options.Targets))
	return s.poll(func(ctx context.Context) bool {
		result, err := s.Query(ctx, query, time.Now())
		return err == nil && len(result) > 0
	})
}

func (s *Server) poll(done func(context.Context) bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for !done(ctx) {
		select {
		case <-s.exited:
			return errors.New("the Prometheus process ended")
		case <-ctx.Done():
			return fmt.Errorf("waiting for Prometheus: %w", ctx.Err())
		case <-time.After(25 * time.Millisecond):
		}
	}
	return nil
}

func (o Options) config() string {
	targets := make([]string, len(o.Targets))
	for i, target := range o.Targets {
		targets[i] = fmt.Sprintf("%q", strings.TrimPrefix(target, "http://"))
	}
	native := ""
	if o.NativeHistograms {
		native = "  scrape_native_histograms: true\n"
	}
	sections := ""
	if o.RuleFile != "" {
		sections = fmt.Sprintf("rule_files: [%q]\nglobal: {evaluation_interval: %dms}\n", o.RuleFile, o.ScrapeInterval.Milliseconds())
	}
	if o.OTLP != "" {
		sections += "otlp: " + o.OTLP + "\n"
	}
	return sections + fmt.Sprintf(`scrape_configs:
- job_name: test
  honor_labels: true
  scrape_interval: %[1]dms
  scrape_timeout: %[1]dms
  static_configs:
  - targets: [%[2]s]
`, o.ScrapeInterval.Milliseconds(), strings.Join(targets, ", ")) + native
}

func freeURL() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return "http://" + listener.Addr().String(), nil
}
