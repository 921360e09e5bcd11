package prometheustest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// Binaries returns the Prometheus 3 program, and then Prometheus 2 if GAVEL_TEST_PROMETHEUS2 names it.
// The first comes from GAVEL_TEST_PROMETHEUS, the repository's .tools/bin, or PATH.
func Binaries() ([]string, error) {
	current, err := currentBinary()
	if err != nil {
		return nil, err
	}
	if older := os.Getenv("GAVEL_TEST_PROMETHEUS2"); older != "" {
		return []string{current, older}, nil
	}
	return []string{current}, nil
}

func currentBinary() (string, error) {
	if path := os.Getenv("GAVEL_TEST_PROMETHEUS"); path != "" {
		return path, nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if path, err := exec.LookPath(filepath.Join(dir, ".tools", "bin", "prometheus")); err == nil {
			return path, nil
		}
	}
	if path, err := exec.LookPath("prometheus"); err == nil {
		return path, nil
	}
	return "", errors.New("no Prometheus to test with: run make test, or set GAVEL_TEST_PROMETHEUS to a Prometheus 3 binary")
}
