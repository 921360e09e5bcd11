package main

import (
	"strings"
	"testing"
)

func TestCheckShowsTheEffectiveSpec(t *testing.T) {
	const head = "apiVersion: gavel.dev/v1alpha1\nkind: RolloutPolicy\nmetadata: {name: p, namespace: gavel-system}\n"
	for _, c := range []struct {
		spec   string
		status int
		want   string
	}{
		{"required: {metrics: [{name: errors, type: ErrorRate, tolerance: {absolute: 0.1%}}]}", 0,
			"gavel-system/p, required {type: ErrorRate, tolerance: {absolute: 0.1%}}"},
		{"frozen: {reason: incident}", 3, "RolloutPolicy gavel-system/p is frozen (incident)."},
		{"required: {metrics: [{name: errors, type: ErrorRate, tolerance: {absolute: 1}}]}", 2,
			"line 5: spec.required.metrics[0].tolerance.absolute"},
		{"require: {}", 2, "line 5: spec.require"},
	} {
		got := ask(t, head+"spec:\n  "+c.spec, "check", exampleFile("internal-subsets", "experiment"),
			"--objects", exampleFile("internal-subsets", "mended"), "--policies", "-")
		if words := strings.Join(strings.Fields(got.stdout+got.stderr), " "); got.status != c.status ||
			!strings.Contains(words, c.want) {
			t.Errorf("%s: got %+v, want %d and %q", c.spec, got, c.status, c.want)
		}
	}
}

func TestPreviewAndReplayGoByThePolicies(t *testing.T) {
	const head = "apiVersion: gavel.dev/v1alpha1\nkind: RolloutPolicy\nmetadata: {name: p, namespace: gavel-system}\nspec:\n  "
	preview := []string{"preview", exampleFile("internal-subsets", "experiment"), "--step", "1",
		"--objects", exampleFile("internal-subsets", "mended"), "--policies", "-"}
	ask(t, head+"defaults: {steps: [{weight: 37}, {weight: 100}]}", preview...).expectText(t, 0, "weight: 37")

	replay := []string{"replay", exampleFile("", "model-rollout"), "../../testdata/recordings/less-accurate.jsonl", "--policies", "-"}
	ask(t, head+"frozen: {reason: incident}", replay...).expectText(t, 1, "RolledBack")
	got := ask(t, head+"required: {metrics: [{name: unrecorded, type: Latency, quantile: 0.9, tolerance: {relative: 5%}}]}", replay...)
	if !strings.Contains(got.stderr, "Under RolloutPolicy gavel-system/p") || !strings.Contains(got.stdout+got.stderr, "unrecorded") {
		t.Errorf("the required metric is not judged: %+v", got)
	}
}

func TestCommandsForManyRefuseAnUnclearScope(t *testing.T) {
	for line, want := range map[string]string{
		"abort --selector=": "--selector is empty",
		"freeze -m x -l app.kubernetes.io/instance=shop": "would miss them",
		"abort cart -A":         "give a name, or else",
		"pause -A -n shop":      "not both",
		"resume -l a=b=c":       "--selector:",
		"promote -A":            "unknown shorthand flag",
		"freeze -A":             "give the reason",
		"freeze p -l a=b -m no": "its own selector",
	} {
		if got := ask(t, "", strings.Fields(line)...); got.status != 2 || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: got %+v, want %q", line, got, want)
		}
	}
}
