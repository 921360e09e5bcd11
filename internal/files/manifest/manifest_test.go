package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

func example(t testing.TB) string {
	text, err := os.ReadFile("../../../examples/model-rollout.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := example(t)
	want, _, err := Experiment("-", strings.NewReader(clean))
	if err != nil {
		t.Fatal(err)
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	littleEndian, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	bigEndian, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	asJSON, _ := yaml.YAMLToJSON([]byte(clean))
	for name, text := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": crlf, "UTF-16LE": littleEndian, "UTF-16BE": bigEndian, "JSON": string(asJSON),
		"blank lines":     strings.ReplaceAll(clean, "\n", "\n\n"),
		"other documents": "---\n# nothing\n---\n{apiVersion: v1, kind: Service, metadata: {name: a}}\n---\n" + clean + "---\n",
		"Katib beside it": "{apiVersion: kubeflow.org/v1beta1, kind: Experiment}\n---\n" + clean,
		"List":            fmt.Sprintf(`{"apiVersion": "v1", "kind": "List", "items": [%s]}`, asJSON),
		"with a status":   clean + "status: {phase: Promoted, fromALaterRelease: 1}\n",
		"empty field":     clean + "  notifications:\n",
		"merged anchors":  strings.Replace(strings.Replace(clean, "- name: p50", "- &latency\n      name: p50", 1), "p99\n      type: Latency", "p99\n      <<: *latency", 1),
	} {
		got, _, err := Experiment("-", strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestDatesStayAsTyped(t *testing.T) {
	e, _, err := Experiment("-", strings.NewReader(example(t)+"  freezes: [{from: 2026-12-24, to: 2026-12-26}]\n"))
	if err != nil || e.Spec.Freezes[0].To != "2026-12-26" {
		t.Errorf("got %+v, %v", e, err)
	}
}

func TestTheMergeKeyIsTextAsAValue(t *testing.T) {
	objects, err := Objects("-", strings.NewReader(configMap+"args: [cat, <<, 0644]"))
	if err != nil || !cmp.Equal(objects[0].Object["args"], []any{"cat", "<<", int64(0o644)}) {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestErrorsNameThePlaceAndTheCause(t *testing.T) {
	clean := example(t)
	with := func(old, changed string) string { return strings.Replace(clean, old, changed, 1) }
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, c := range []struct{ text, want string }{
		{with("minStepDuration", "minStepDuratoin"), `line 20: spec.analysis.minStepDuratoin: unknown field; did you mean "minStepDuration"?`},
		{with("type: Ratio", "type: ratio"), `line 38: spec.metrics[3].type: unknown value "ratio"; did you mean "Ratio"?`},
		{with("version: v2", "version: 1.10"), "line 10: spec.canary.version: must be text, but reads as 1.1; put it in quotes"},
		{with("relative: 10%", "relative: 10"), "line 32: spec.metrics[1].tolerance.relative: 10 must be a percentage with its sign"},
		{with("absolute: 2%", "absolute: 2"), `line 42: spec.metrics[3].tolerance.absolute: "2" must be percentage points`},
		{with("warmup: 1m", "warmup: 60"), "line 19: spec.analysis.warmup: 60 must be a duration"},
		{with("quantile: 0.99", "quantile: 99"), "line 35: spec.metrics[2].quantile: 99 must be above 0 and below 1"},
		{with("weight: 30", "weight: 30%"), "line 15: spec.steps[1].weight: must be a number, not text"},
		{with("weight: 30", "mirror: 0.1"), "line 15: spec.steps[1].mirror: 0.1 has a fraction; use a whole number from 1 to 100"},
		{with("weight: 30", "mirror: 3000000000"), "line 15: spec.steps[1].mirror: 3000000000 must be from 1 to 100"},
		{with("weight: 30", "mirror: 1e30"), "spec.steps[1].mirror: must be a whole number from 1 to 100, not 1e+30"},
		{with("weight: 30", "weight: [30]"), "line 15: spec.steps[1].weight: must be a number, not a list"},
		{with("- weight: 30", "-"), "line 15: spec.steps[1]: must be a mapping, not empty"},
		{with("warmup: 1m", `warmup: ""`), "line 19: spec.analysis.warmup: must not be empty"},
		{with("service: classifier", "service: *name"), "line 8: an alias of an unknown anchor"},
		{with("virtualService: classifier", "virtualService: a/b/c"), "spec.routing.istio.virtualService: should match"},
		{with("weight: 70", "weight: 20"), "line 16: spec.steps[2]: weight 20 must be above"},
		{with("  service: classifier\n", ""), "line 7: spec.service: required"},
		{with("  routing:\n    istio: {virtualService: classifier}\n", ""), "line 7: spec.routing: required"},
		{with("  name: classifier", "  title: classifier"), `unknown field "metadata.title"`},
		{with("  service:", "  service: a\n  service:"), `line 9: mapping key "service" already defined`},
		{with("  service:", "\tservice:"), "line 8: found character that cannot start any token"},
		{with("v1alpha1", "v1"), "no Experiment of gavel.dev/v1alpha1; found kind Experiment of gavel.dev/v1 on line 3"},
		{with("A model", "Un mod\xe8le"), "save it as UTF-8"},
		{clean + "---\n" + clean, "lines 3 and 46 each start an Experiment"},
		{"My rollout\n---\n" + clean, "line 1: not a Kubernetes object"},
		{"", "it is empty"},
		{bomb, "more than the limit of 1048576 values"},
		{"a: &a [*a]", "nested deeper than the limit of 64 levels"},
		{strings.Repeat("[", 100) + strings.Repeat("]", 100), "nested deeper"},
		{strings.Repeat("# padding\n", 1<<20), "larger than the limit of 8 MiB"},
		{with("  steps:\n", "  steps:\n"+strings.Repeat("    - weight: 1\n", 40)), "spec.steps: has 44 entries, and the limit is 32"},
	} {
		if _, _, err := Experiment("-", strings.NewReader(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got  %v\nwant %s", err, c.want)
		}
	}
}

// Whatever is accepted must mean the same when it is written out and read again.
func FuzzExperiment(f *testing.F) {
	f.Add([]byte(example(f)))
	f.Add([]byte(`{apiVersion: gavel.dev/v1alpha1, kind: Experiment, spec: {service: a, routing: {kserve: {}},
  steps: [{match: [{headers: {a: b}}]}, {mirror: 5}, {weight: 5, approval: Required, gates: [{name: a, url: "http://a"}]}, {weight: 100}],
  metrics: [{name: a, type: Mean, better: Higher, histogram: a, tolerance: {absolute: 0.5}, limit: -1}],
  promotion: {schedule: "0 2 * * *", timeZone: UTC}, freezes: [{from: 2026-12-24, to: 2026-12-26}]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		experiment, rules, err := Experiment("-", bytes.NewReader(text))
		if err != nil {
			return
		}
		written, err := json.Marshal(experiment)
		if err != nil {
			t.Fatal(err)
		}
		_, again, err := Experiment("-", bytes.NewReader(asciiOnly(written)))
		if err != nil {
			t.Fatalf("%s: %v", written, err)
		}
		if diff := cmp.Diff(rules.Judge, again.Judge) + cmp.Diff(rules.Plan, again.Plan); diff != "" || rules.Fingerprint != again.Fingerprint {
			t.Errorf("%s reads differently:\n%s", written, diff)
		}
	})
}

// asciiOnly escapes the characters that JSON allows in a string and YAML does not.
func asciiOnly(text []byte) (escaped []byte) {
	for _, r := range string(text) {
		if r < 0x7f {
			escaped = append(escaped, byte(r))
		} else {
			escaped = fmt.Appendf(escaped, `\U%08x`, r)
		}
	}
	return escaped
}
