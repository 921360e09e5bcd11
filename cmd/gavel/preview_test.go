package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
	"github.com/gavel-judge/gavel/routing"
)

func TestPreviewListsWholeObjects(t *testing.T) {
	const objects = `
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: reviews, resourceVersion: "7"}
spec:
  http: [{future: true, route: [{destination: {host: reviews, subset: v1}}]}]
---
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata: {name: reviews}
spec: {host: reviews, subsets: [{name: v1, labels: {version: v1}}]}
`
	want := objectList{APIVersion: "v1", Kind: "List", Items: kubetest.Parse(t, `
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata: {name: reviews, namespace: shop, annotations: {gavel.dev/added: reviews/v2}}
spec: {host: reviews, subsets: [{name: v1, labels: {version: v1}}, {name: v2, labels: {version: v2}}]}
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: reviews, namespace: shop, resourceVersion: "7", annotations: {gavel.dev/added: reviews/v2}}
spec:
  http:
    - future: true
      route: [{destination: {host: reviews, subset: v1}, weight: 70}, {destination: {host: reviews, subset: v2}, weight: 30}]
`)}
	result := ask(t, objects, "preview", leastExperiment, "--weight", "30", "--objects", "-", "-n", "shop", "-o", "json")
	var got objectList
	if err := json.Unmarshal([]byte(result.stdout), &got); err != nil || result.status != 0 {
		t.Fatalf("%v in %+v", err, result)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	// Its own output is at the weight already.
	if again := ask(t, result.stdout, "preview", leastExperiment, "--weight", "30", "--objects", "-", "-o", "json"); again.status != 0 || !strings.Contains(again.stdout, `"items": []`) {
		t.Errorf("got %+v, want an empty List", again)
	}
}

func TestPreviewDiffShowsOnlyTraffic(t *testing.T) {
	experiment := strings.Replace(exampleText(t, "seldon-canary", "experiment"), "  routing:", "  steps: [{mirror: 20}, {weight: 50}, {weight: 100}]\n  routing:", 1)
	for flag, want := range map[string]string{
		"--weight=30": "-traffic: 100 +traffic: 70 -traffic: 0 +traffic: 30",
		"--step=1":    "-traffic: 0 +shadow: true +traffic: 20",
		"--weight=0":  "",
	} {
		got := ask(t, experiment, "preview", "-", flag, "--objects", exampleFile("seldon-canary", "mended"))
		var changed []string
		for line := range strings.Lines(got.stdout) {
			if strings.HasPrefix(line, "- ") || strings.HasPrefix(line, "+ ") {
				changed = append(changed, line[:1]+strings.TrimSpace(line[1:]))
			}
		}
		if got.status != 0 || strings.Join(changed, " ") != want {
			t.Errorf("%s: got %+v, want %s", flag, got, want)
		}
	}
}

func TestPreviewRunsNoChecks(t *testing.T) {
	got := ask(t, "", "preview", exampleFile("kserve-blue-green", "experiment"), "--weight", "10", "--objects", exampleFile("kserve-blue-green", "broken"))
	if got.status != 0 || !strings.Contains(got.stdout, "weight: 90") {
		t.Errorf("got %+v, want the shift", got)
	}
}

func TestPreviewRefusesAWeightInPlainWords(t *testing.T) {
	for weight, want := range map[string]string{
		"0.125": "--weight 0.125 has more than two decimal places; weights go in steps of 0.01",
		"half":  `--weight "half" is not a percentage from 0 to 100`,
		"NaN":   `--weight "NaN" is not a percentage`,
	} {
		ask(t, "", "preview", leastExperiment, "--weight", weight).expectText(t, 2, want)
	}
	for _, weight := range []string{"30%", "30.0", "030"} {
		ask(t, "", "preview", exampleFile("seldon-canary", "experiment"), "--weight", weight,
			"--objects", exampleFile("seldon-canary", "mended")).expectText(t, 0, "traffic: 70")
	}
}

func TestPreviewShowsANewObject(t *testing.T) {
	added := kubetest.Parse(t, "{apiVersion: v1, kind: Service, metadata: {name: new, namespace: shop}}")[0]
	var diff strings.Builder
	err := printDiff(&diff, []routing.Change{{After: added}})
	if err != nil || !strings.Contains(diff.String(), "+kind: Service") {
		t.Errorf("got %s, %v", diff.String(), err)
	}
}
