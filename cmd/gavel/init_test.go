package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/internal/testserver/servicetest"
)

// ordinary is a team's service at rest. The simulated traffic is that of its Deployment.
const ordinary = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: reviews-v1, labels: {app: reviews}},
  spec: {selector: {matchLabels: {app: reviews}},
    template: {metadata: {labels: {app: reviews, version: v1}}, spec: {containers: [{name: c, image: "reviews:1"}]}}},
  status: {replicas: 4, readyReplicas: 4}}
---
{apiVersion: v1, kind: Service, metadata: {name: reviews},
  spec: {clusterIP: None, selector: {app: reviews}, ports: [{name: http, port: 80}]}}
---
{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: reviews},
  spec: {hosts: [reviews], http: [{route: [{destination: {host: reviews}}]}]}}
`

const fourLines = `apiVersion: gavel.dev/v1alpha1
kind: AutoPromotion
metadata:
  name: reviews-v1
  namespace: shop
spec:
  workload:
    deployment: reviews-v1
`

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "objects.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestInitWorksWithoutPrometheus(t *testing.T) {
	initOf := func(objects string, args ...string) printed {
		return ask(t, objects, append([]string{"init", "--objects", "-", "-n", "shop"}, args...)...)
	}
	got := initOf(ordinary, "deployment/reviews-v1")
	if got.status != 0 || !strings.HasSuffix(got.stdout, ".\n"+fourLines) ||
		!strings.Contains(got.stderr, "the copy's pods, metrics.") {
		t.Errorf("got %+v", got)
	}
	initOf(ordinary, "ratings").expectText(t, 2, "there is no Deployment ratings in namespace shop")
	initOf(ordinary, "shop/reviews").expectText(t, 2, "give the namespace with -n")
	recreated := strings.Replace(ordinary, "spec: {selector", "spec: {strategy: {type: Recreate}, selector", 1)
	initOf(recreated, "reviews-v1").expectText(t, 1, "Error RecreateStrategy")
}

func TestAWorkloadIsCheckedAndPreviewedWithNoCopy(t *testing.T) {
	objects := fileWith(t, ordinary)
	ask(t, fourLines, "check", "-", "--objects", objects, "-o", "json").expectFindings(t, 0, "")
	ask(t, fourLines, "preview", "-", "--objects", objects, "--weight", "30").expectText(t, 0,
		"host: reviews-v1-canary-t")
	elsewhere := fourLines + "  template: {spec: {routing: {istio: {virtualService: other}}}}\n"
	ask(t, elsewhere, "check", "-", "--objects", objects, "-o", "json").expectFindings(t, 1, "Error RouteMissing")
	for more, want := range map[string]string{
		"  timeZone: UTC\n":   "line 6: spec.schedule: required with timeZone",
		"  schedule: daily\n": "line 9: spec.schedule",
		"  scaleDown: {}\n":   "line 9: spec.scaleDown: needs candidates.deployments",
		"  worklaod: {}\n":    `line 9: spec.worklaod: unknown field; did you mean "workload"?`,
		"  template:\n    spec:\n      steps: [{weight: 50}, {weight: 20}]\n": "line 11: spec.template.spec.steps[1]",
	} {
		ask(t, fourLines+more, "check", "-", "--objects", objects).expectText(t, 2, want)
	}
}

func TestCandidatesAreCheckedWithOrWithoutOne(t *testing.T) {
	const auto = `{apiVersion: gavel.dev/v1alpha1, kind: AutoPromotion, metadata: {name: reviews}, spec: {
  candidates: {deployments: {matchLabels: {app: reviews}}},
  template: {spec: {service: reviews, routing: {istio: {virtualService: reviews}}}}}}`
	atRest := strings.Replace(ordinary, "{host: reviews}", "{host: reviews, subset: v1}", 1) + `---
{apiVersion: networking.istio.io/v1, kind: DestinationRule, metadata: {name: reviews},
  spec: {host: reviews, subsets: [{name: v1, labels: {version: v1}}]}}
`
	objects := fileWith(t, atRest)
	ask(t, auto, "check", "-", "--objects", objects).expectText(t, 0, "as there is no candidate")
	ask(t, auto, "preview", "-", "--objects", objects, "--weight", "30").expectText(t, 2,
		"v1 serves, and there is no candidate")
	deployment, _, _ := strings.Cut(ordinary, "---")
	objects = fileWith(t,
		atRest+"---\n"+strings.NewReplacer("-v1", "-v2", "version: v1", "version: v2").Replace(deployment))
	ask(t, auto, "preview", "-", "--objects", objects, "--weight", "30").expectText(t, 0, "subset: v2")
	ask(t, auto, "check", "-", "--objects", fileWith(t, deployment), "-o", "json").expectFindings(t, 1,
		"Error RouteMissing")
	ask(t, strings.Replace(auto, "service: reviews, ", "", 1), "check", "-").expectText(t, 2,
		"line 3: spec.template.spec.service: required")
}

func TestInitPrintsWhatTheClusterTakes(t *testing.T) {
	server, store := kubetest.StartFor(t, kubetest.Options{}), prometheustest.Start(t, prometheustest.Options{})
	m := team{T: t, server: server, namespace: server.Namespace(t)}
	m.apply(ordinary)
	// The data runs into the future, so that it is there however long the test takes.
	service := servicetest.New(m.namespace, time.Now().Add(-10*time.Minute).Truncate(time.Minute), 400, 1)
	service.Run(0, 20*time.Minute)
	if err := service.Load(t.Context(), store); err != nil {
		t.Fatal(err)
	}
	got := m.gavel("init", "reviews-v1", "--prometheus-url", store.URL, "--history", "5m")
	got.expectText(t, 0, "With the defaults, a simulated identical version is promoted in about")
	if !strings.HasSuffix(got.stdout, strings.Replace(fourLines, "shop", m.namespace, 1)) {
		t.Fatalf("got %+v", got)
	}
	if err := server.Client.Create(t.Context(), kubetest.Parse(t, got.stdout)[0],
		client.FieldValidation("Strict")); err != nil {
		t.Fatal(err)
	}
	m.gavel("plan", "reviews-v1", "--prometheus-url", store.URL, "--history", "5m").expectText(t, 0,
		"would be promoted")
	m.gavel("check", "autopromotion/reviews-v1", "--prometheus-url", store.URL).expectText(t, 0,
		"Not checked: the copy's pods.\n")

	m.namespace = server.Namespace(t)
	m.apply(ordinary)
	quiet := servicetest.New(m.namespace, time.Now().Add(-15*time.Minute).Truncate(time.Minute), 1, 1)
	quiet.Run(0, 25*time.Minute)
	if err := quiet.Load(t.Context(), store); err != nil {
		t.Fatal(err)
	}
	check := func(more string) printed {
		file := fileWith(t, strings.Replace(fourLines, "shop", m.namespace, 1)+more)
		return m.gavel("check", file, "--prometheus-url", store.URL, "-o", "json")
	}
	check("").expectText(t, 0, "Set analysis.budget")
	got = check("  template: {spec: {analysis: {budget: 30m}}}\n")
	if got.status != 0 || strings.Contains(got.stdout, "TooLittleTraffic") {
		t.Errorf("with a budget: %+v", got)
	}

	m.namespace = server.Namespace(t)
	m.apply(ordinary)
	got = m.gavel("init", "reviews-v1", "--prometheus-url", store.URL, "--history", "5m")
	got.expectText(t, 3, "Wait NoSeries")
	got.expectText(t, 3, "# The service has no history of requests")
}
