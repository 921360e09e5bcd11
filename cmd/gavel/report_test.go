package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	reportedExperiment = "../../examples/model-rollout.yaml"
	reportedRecording  = "../../testdata/recordings/less-accurate.jsonl"
)

func TestReportOfAReplay(t *testing.T) {
	replayed := strings.TrimSpace(ask(t, "", "replay", reportedExperiment, reportedRecording).stdout)
	sentence := replayed[strings.LastIndex(replayed, "Rolled back"):]
	for flag, want := range map[string]string{
		"--format=markdown": "> " + sentence + "\n",
		"--format=html":     "Evidence so far",
		"-ojson":            `"message": "` + sentence + `"`,
	} {
		if got := ask(t, "", "report", reportedExperiment, reportedRecording, flag); got.status != 0 || !strings.Contains(got.stdout, want) {
			t.Errorf("%s: want exit status 0 and %q in %+v", flag, want, got)
		}
	}

	file := filepath.Join(t.TempDir(), "report.MD")
	ask(t, "", "report", reportedExperiment, reportedRecording, "--file", file)
	failed := ask(t, "not a recording", "report", reportedExperiment, "-", "--file", file)
	if text, err := os.ReadFile(file); err != nil || !strings.HasPrefix(string(text), "## ") || failed.status != 2 {
		t.Errorf("%v; after a good report and %+v, the file holds:\n%s", err, failed, text)
	}
}

func TestDashboardAndReportRefuseBadInput(t *testing.T) {
	files := reportedExperiment + " " + reportedRecording
	controller := "controller --prometheus-url=http://127.0.0.1:1 "
	for args, want := range map[string]string{
		"report":                                   "usage: gavel report",
		"report " + reportedExperiment:             "needs two files",
		"report - -":                               "only one of the two files",
		"report model --run=a":                     "--run is for a recording",
		"report --format=pdf " + files:             "not html or markdown",
		"report --format=html -ojson " + files:     "either --format or -o json",
		"report --run=other " + files:              `no run "other"`,
		"dashboard":                                "no cluster is configured",
		controller + "--dashboard-address=8686":    "not host:port",
		controller + "--dashboard-url=example.com": "http or https address",
	} {
		if got := ask(t, "", strings.Fields(args)...); got.status != 2 || !strings.Contains(got.stderr, want) {
			t.Errorf("gavel %s: want exit status 2 and %q in %+v", args, want, got)
		}
	}
}
