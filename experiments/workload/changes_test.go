package workload

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func parsedTemplate(t *testing.T, text string) (parsed template) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestChangesNameTheFieldsAndNoValueThatMayBeSecret(t *testing.T) {
	before := parsedTemplate(t, `
metadata: {annotations: {image: s3cret-1}}
spec:
  containers:
    - {name: web, image: "web:1", args: [--token=s3cret-1], env: [{name: KEY, value: s3cret-1}, {name: OLD, value: s3cret}]}
  volumes: [{name: a}, {name: b}]`)
	after := parsedTemplate(t, `
metadata: {annotations: {image: s3cret-2}}
spec:
  containers:
    - {name: proxy, image: "proxy:1", env: [{name: KEY, value: s3cret}]}
    - {name: web, image: "web:2", args: [--token=s3cret-2], env: [{name: KEY, value: s3cret-2}], resources: {limits: {memory: 1Gi}}}
  volumes: [{name: b}, {name: a}]`)
	want := []v1alpha1.TemplateChange{
		{Field: "spec.containers[web].image", Change: "Changed", From: "web:1", To: "web:2"},
		{Field: "spec.containers[web].resources.limits.memory", Change: "Added", To: "1Gi"},
		{Field: "metadata.annotations.image", Change: "Changed"},
		{Field: "spec.containers[proxy]", Change: "Added"},
		{Field: "spec.containers[web].args", Change: "Changed"},
		{Field: "spec.containers[web].env[KEY].value", Change: "Changed"},
		{Field: "spec.containers[web].env[OLD]", Change: "Removed"},
		{Field: "spec.volumes", Change: "Changed"},
	}
	if diff := cmp.Diff(want, changesBetween(before, after)); diff != "" {
		t.Error(diff)
	}
	if changes := changesBetween(after, after); changes != nil {
		t.Errorf("a template differs from itself in %v", changes)
	}
}

func TestManyChangesAreCutBehindTheImage(t *testing.T) {
	var labels strings.Builder
	for i := range 100 {
		fmt.Fprintf(&labels, "k%d: v, ", i)
	}
	const form = "{metadata: {labels: {%s}}, spec: {containers: [{name: web, image: %s}]}}"
	changes := changesBetween(parsedTemplate(t, fmt.Sprintf(form, "", "a")), parsedTemplate(t, fmt.Sprintf(form, &labels, "b")))
	if len(changes) != maxChanges || changes[0].To != "b" || changes[maxChanges-1].Field != "78 more fields" {
		t.Errorf("got %v", changes)
	}
}
