package manifest

import (
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
)

func TestTheAPIServerAgrees(t *testing.T) {
	server := kubetest.StartFor(t, kubetest.Options{})
	create := func(path, text string) error {
		objects, err := Objects(path, strings.NewReader(text))
		for _, object := range objects {
			if object.GetKind() == "Experiment" {
				object.SetNamespace("default")
				return server.Client.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict"))
			}
		}
		t.Fatalf("no Experiment in %s: %v", path, err)
		return nil
	}

	top, _ := filepath.Glob("../../../examples/*.yaml")
	nested, _ := filepath.Glob("../../../examples/*/experiment.yaml")
	for _, path := range append(top, nested...) {
		if _, _, err := Experiment(path, nil); err != nil {
			t.Error(err)
		}
		if err := create(path, ""); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}

	for _, c := range []struct{ old, changed, field string }{
		{"version: v2", "version: v1", "canary.version"},
		{"version: v2", "version: unknown", "spec.canary.version"},
		{"version: v2", "version: 2", "spec.canary.version"},
		{"  canary: {version: v2}\n", "", "canary"},
		{"istio: {virtualService: classifier}", "istio: {}", "spec.routing.istio"},
		{"istio: {virtualService: classifier}", "istio: {virtualService: other/shop/classifier}", "spec.routing.istio.virtualService"},
		{"istio: {virtualService: classifier}", "settle: 5s", "spec.routing"},
		{"  routing:\n", "  routing:\n    knative: {}\n", "spec.routing"},
		{"weight: 30", "weight: 130", "spec.steps[1].weight"},
		{"weight: 30", "weight: 5", "spec.steps"},
		{"weight: 100", "weight: 90", "spec.steps"},
		{"weight: 10\n", "{weight: 10, mirror: 5}\n", "spec.steps[0]"},
		{"warmup: 1m", "warmup: 500ms", "spec.analysis.warmup"},
		{"warmup: 1m", "warmup: soon", "spec.analysis.warmup"},
		{"warmup: 1m", "warmUp: 1m", "spec.analysis.warmUp"},
		{"maxStepDuration: 30m", "maxStepDuration: 1m", "maxStepDuration"},
		{"falseRollbackRate: 1%", "falseRollbackRate: 0.01", "spec.analysis.falseRollbackRate"},
		{"onInconclusive: Pause", "onInconclusive: Wait", "spec.analysis.onInconclusive"},
		{"type: Ratio", "type: Accuracy", "spec.metrics[3].type"},
		{"name: p99", "name: p50", "spec.metrics[2]"},
		{"      quantile: 0.5\n", "", "spec.metrics[1]"},
		{"      better: Higher\n", "", "spec.metrics[3]"},
		{"{relative: 10%}", "{relative: '10'}", "spec.metrics[1].tolerance.relative"},
		{"{relative: 10%}", "{}", "spec.metrics[1].tolerance"},
	} {
		text := strings.Replace(example(t), c.old, c.changed, 1)
		_, _, fromFile := Experiment("-", strings.NewReader(text))
		for reader, err := range map[string]error{"the file reader": fromFile, "the API server": create("-", text)} {
			if err == nil || !strings.Contains(err.Error(), c.field) {
				t.Errorf("%q: %s says %v, want %s named", c.changed, reader, err, c.field)
			}
		}
	}
}
