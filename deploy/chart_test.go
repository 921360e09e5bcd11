package deploy_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

var update = flag.Bool("update", false, "rewrite the manifests")

// placeholders are the values that have no default.
var placeholders = []string{"--set", "image.repository=registry.example.com/gavel,prometheus.url=http://prometheus.example:9090"}

func render(args ...string) (string, error) {
	// Looking at the templates makes a change in them void the cached result of the test.
	if _, err := os.ReadDir("templates"); err != nil {
		return "", err
	}
	command := exec.Command("helm", append([]string{"template", "gavel", ".", "--namespace", "gavel-system"}, args...)...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("helm: %w: %s", err, &stderr)
	}
	return string(output), nil
}

// documents renders the chart, without the spacing and the notes in which Helm's releases differ.
func documents(t *testing.T, args ...string) []string {
	t.Helper()
	text, err := render(slices.Concat(placeholders, args)...)
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for document := range strings.SplitSeq(text, "---\n# Source: ") {
		if _, body, ok := strings.Cut(document, "\n"); ok {
			found = append(found, strings.TrimSpace(body)+"\n")
		}
	}
	return found
}

func TestManifestsFollowTheChart(t *testing.T) {
	const path = "manifests/gavel.yaml"
	want := "# Rendered from the chart by `make generate`. DO NOT EDIT.\n" + strings.Join(documents(t), "---\n")
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if diff := cmp.Diff(want, string(got)); err != nil || diff != "" {
		t.Errorf("%s is stale; run `make generate`: %v\n%s", path, err, diff)
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	for value, named := range map[string]string{
		"image.repository=":                         "image.repository",
		"prometheus.url=":                           "prometheus.url",
		"prometheus.url=prom:9090":                  "url",
		"datadog.site=datadoghq.eu":                 "not both",
		"prometheus.url=,datadog.site=datadoghq.eu": "datadog.secretName",
		"namespace=shop":                            "namespace", // would otherwise give the rights of the whole cluster
		"namespaces=shop":                           "namespaces",
		"namespaces={}":                             "namespaces",
		"shards={Blue}":                             "shards",
		"rbac.routers={linkerd}":                    "routers",
		"webhooks.alow={ci.example}":                "alow",
	} {
		if _, err := render(append(slices.Clone(placeholders), "--set", value)...); err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("%s: got %v, want an error that names %s", value, err, named)
		}
	}
}

func TestDashboardValuesBecomeFlags(t *testing.T) {
	text := strings.Join(documents(t, "--set", "dashboard.address=,dashboard.url=https://gavel.example"), "")
	for _, flag := range []string{`"--dashboard-address="`, `"--dashboard-url=https://gavel.example"`} {
		if !strings.Contains(text, flag) {
			t.Errorf("the controller is not given %s", flag)
		}
	}
}

func TestPagingValuesReachTheControllerAndTheRules(t *testing.T) {
	text := strings.Join(documents(t, "--set", "clusterName=prod-eu,monitoring.prometheusRule=true,"+
		"notifications.runbookURL=https://wiki.example/gavel,notifications.shared[0].pagerDuty.secretRef.name=pager"), "")
	for _, want := range []string{
		`"--cluster-name=prod-eu"`, `"--runbook-url=https://wiki.example/gavel"`,
		"runbook_url: https://wiki.example/gavel#gavelabsent", "/etc/gavel/secrets/pager",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the chart's output lacks %s", want)
		}
	}
}

type object struct {
	APIVersion, Kind string
	Metadata         struct {
		Name, Namespace string
		Labels          map[string]string
	}
	Data map[string]string
	Spec struct {
		MatchConstraints struct{ NamespaceSelector metav1.LabelSelector }
		Groups           []struct{ Rules []struct{ Alert string } }
	}
}

func objects(t *testing.T, values ...string) []object {
	t.Helper()
	var all []object
	for _, document := range documents(t, values...) {
		var o object
		if err := yaml.Unmarshal([]byte(document), &o); err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		all = append(all, o)
	}
	return all
}

func TestListedNamespacesNeedNothingOfTheCluster(t *testing.T) {
	var bound []string
	for _, o := range objects(t, "--set-string", "namespaces={shop,2024}", "--set", "admissionPolicy.create=false") {
		if o.Metadata.Namespace == "" {
			t.Errorf("%s %s belongs to the cluster", o.Kind, o.Metadata.Name)
		} else if o.Kind == "RoleBinding" {
			bound = append(bound, o.Metadata.Namespace)
		}
	}
	if slices.Sort(bound); !slices.Equal(bound, []string{"2024", "gavel-system", "shop"}) {
		t.Errorf("the controller has rights in %v", bound)
	}
}

func TestThePoliciesCoverOnlyTheListedNamespaces(t *testing.T) {
	policies := 0
	mutating := "--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"
	for _, o := range objects(t, "--set-string", "namespaces={shop,2024}", mutating) {
		if strings.HasSuffix(o.Kind, "AdmissionPolicy") {
			policies++
			covered := metav1.FormatLabelSelector(&o.Spec.MatchConstraints.NamespaceSelector)
			if covered != "kubernetes.io/metadata.name in (2024,shop)" {
				t.Errorf("%s covers %q", o.Metadata.Name, covered)
			}
		}
	}
	if policies != 6 {
		t.Errorf("there are %d policies", policies)
	}
}

func TestMonitoringObjectsHoldTheFiles(t *testing.T) {
	byKind := map[string]object{}
	for _, o := range objects(t, "--set", "monitoring.podMonitor=true,monitoring.prometheusRule=true,monitoring.grafanaDashboard=true,monitoring.labels.team=sre") {
		byKind[o.Kind] = o
	}
	for _, kind := range []string{"PodMonitor", "PrometheusRule", "ConfigMap"} {
		if labels := byKind[kind].Metadata.Labels; labels["team"] != "sre" || (labels["grafana_dashboard"] == "1") != (kind == "ConfigMap") {
			t.Errorf("the %s has the labels %v", kind, labels)
		}
	}
	dashboard, _ := os.ReadFile("monitoring/dashboard.json")
	if got := byKind["ConfigMap"].Data["gavel.json"]; got == "" || got != string(dashboard) {
		t.Error("the ConfigMap does not hold the dashboard")
	}
	alerts, _ := os.ReadFile("monitoring/alerts.yaml")
	if groups := byKind["PrometheusRule"].Spec.Groups; len(groups) != 1 || len(groups[0].Rules) != bytes.Count(alerts, []byte("- alert:")) {
		t.Errorf("the PrometheusRule holds %v", groups)
	}
}
