package prometheustest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Binaries returns the Prometheus 3 program, and then Prometheus 2 if GAVEL_TEST_PROMETHEUS2 names it.
// The first comes from GAVEL_TEST_PROMETHEUS, the repository's .tools/bin, or PATH.
func Binaries() ([]string, error) {
	return binaries("prometheus", "GAVEL_TEST_PROMETHEUS", "GAVEL_TEST_PROMETHEUS2")
}

// VictoriaMetricsBinaries returns that program, and then an older release if GAVEL_TEST_OLD_VICTORIAMETRICS names one.
// The first comes from GAVEL_TEST_VICTORIAMETRICS, the repository's .tools/bin, or PATH.
func VictoriaMetricsBinaries() ([]string, error) {
	return binaries("victoria-metrics", "GAVEL_TEST_VICTORIAMETRICS", "GAVEL_TEST_OLD_VICTORIAMETRICS")
}

// AlertmanagerBinary returns that program from GAVEL_TEST_ALERTMANAGER, the repository's .tools/bin, or PATH.
func AlertmanagerBinary() (string, error) { return find("alertmanager", "GAVEL_TEST_ALERTMANAGER") }

func binaries(program, variable, olderVariable string) ([]string, error) {
	current, err := find(program, variable)
	if err != nil {
		return nil, err
	}
	if older := os.Getenv(olderVariable); older != "" {
		return []string{current, older}, nil
	}
	return []string{current}, nil
}

func find(program, variable string) (string, error) {
	if path := os.Getenv(variable); path != "" {
		return path, nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if path, err := exec.LookPath(filepath.Join(dir, ".tools", "bin", program)); err == nil {
			return path, nil
		}
	}
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	return "", fmt.Errorf("no %s to test with: run make test, or set %s to its path", program, variable)
}
