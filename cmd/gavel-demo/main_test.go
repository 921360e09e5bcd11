package main

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func run(ctx context.Context, args ...string) (output string, status int) {
	var out strings.Builder
	root := newRoot()
	root.SetArgs(append([]string{}, args...))
	root.SetOut(&out)
	root.SetErr(&out)
	status = cli.Run(ctx, root)
	return out.String(), status
}

// The rollouts mostly wait, so they all run at once, however few cores there are.
func TestRollouts(t *testing.T) {
	var running sync.WaitGroup
	running.Go(func() { t.Run("tour", checkTour) })
	for scenario, failing := range map[string]string{"good": "", "errors": "errors", "slow": "p50 p95", "inaccurate": "accuracy"} {
		running.Go(func() {
			t.Run(scenario, func(t *testing.T) { checkScenario(t, scenario, strings.Fields(failing)) })
		})
	}
	running.Wait()
}

func checkTour(t *testing.T) {
	output, status := run(t.Context())
	rolledBack, promoted := strings.Index(output, "Rolled back"), strings.Index(output, "Promoted")
	if status != 0 || rolledBack < 0 || promoted < rolledBack || strings.Contains(output, "\x1b") {
		t.Errorf("exit status %d; want 0, and plain lines with a rollback and then a promotion:\n%s", status, output)
	}
}

// checkScenario takes the metrics that may fail. With none, the canary must be promoted.
func checkScenario(t *testing.T, scenario string, mayFail []string) {
	output, status := run(t.Context(), "--scenario", scenario, "-o", "json")
	var got result
	if err := json.Unmarshal([]byte(output), &got); err != nil || got.Scenario != scenario || got.Run == nil {
		t.Fatalf("%v in the output:\n%s", err, output)
	}
	if len(got.Findings) > 0 {
		t.Errorf("the checks find fault with the demo's own set-up: %+v", got.Findings)
	}
	var weights []float64
	for _, shift := range got.Run.Shifts {
		weights = append(weights, shift.Weight)
	}
	if len(mayFail) == 0 {
		if status != 0 || got.Phase != v1alpha1.Promoted || !cmp.Equal(weights, []float64{10, 30, 70, 100}) {
			t.Errorf("exit status %d after the weights %v: %s", status, weights, got.Message)
		}
		return
	}
	if status != 1 || got.Phase != v1alpha1.RolledBack || got.Weight != 0 || got.Verdict != "Fail" || slices.Contains(weights, 100) {
		t.Errorf("exit status %d after the weights %v: %s", status, weights, got.Message)
	}
	for _, m := range got.Metrics {
		if m.Verdict == "Fail" && !slices.Contains(mayFail, m.Name) {
			t.Errorf("the wrong metric failed: %s", m.Message)
		}
	}
}

func TestBadInput(t *testing.T) {
	for args, want := range map[string]string{
		"--scenario=god": `no scenario "god"; use one of good, errors, slow, inaccurate`,
		"--scenario=":    `no scenario ""`,
		"good":           "usage: gavel-demo",
		"-oyaml":         "use text or json",
	} {
		if output, status := run(t.Context(), args); status != 2 || !strings.Contains(output, want) {
			t.Errorf("%s: exit status %d and %q, want 2 and %q", args, status, output, want)
		}
	}
}

func TestInterrupt(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if output, status := run(ctx, "--scenario=good"); status != 2 || !strings.HasSuffix(output, "interrupted\n") {
		t.Errorf("exit status %d:\n%s", status, output)
	}
}

func TestOnlyTheDemoLinksTheQueryEngine(t *testing.T) {
	for program, want := range map[string]bool{"../gavel": false, ".": true} {
		packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", program).Output()
		if err != nil {
			t.Fatalf("listing the imports of %s: %v", program, err)
		}
		for _, heavy := range []string{"promql", "tsdb"} {
			if got := strings.Contains(string(packages), "github.com/prometheus/prometheus/"+heavy+"\n"); got != want {
				t.Errorf("%s links Prometheus's %s: %v, want %v", program, heavy, got, want)
			}
		}
	}
}
