package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
)

const monitoringDir = "../../../deploy/monitoring/"

// monitor is a Prometheus that scrapes one controller, and evaluates Gavel's alert rules.
type monitor struct {
	*prometheustest.Server
	t *testing.T
	// unseen are the alerts that the test has yet to bring about.
	unseen []string
}

func startMonitor(t *testing.T, target string) *monitor {
	path, err := filepath.Abs(monitoringDir + "alerts.yaml")
	noError(t, err)
	text, err := os.ReadFile(path)
	noError(t, err)
	var file struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	noError(t, yaml.Unmarshal(text, &file))
	m := &monitor{t: t, Server: prometheustest.Start(t, prometheustest.Options{Targets: []string{target}, RuleFile: path})}
	for _, rule := range file.Groups[0].Rules {
		m.unseen = append(m.unseen, rule.Alert)
	}
	return m
}

func (m *monitor) await(query string) {
	m.t.Helper()
	eventually(m.t, func() error {
		result, err := m.Query(m.t.Context(), query, time.Now())
		if err == nil && len(result) == 0 {
			return fmt.Errorf("no result for %s", query)
		}
		return err
	})
}

// awaitAlerts is content with pending ones, since the rules wait for minutes before they fire.
func (m *monitor) awaitAlerts(names ...string) {
	m.t.Helper()
	for _, name := range names {
		m.await(fmt.Sprintf("ALERTS{alertname=%q}", name))
		m.unseen = slices.DeleteFunc(m.unseen, func(unseen string) bool { return unseen == name })
	}
}

func (m *monitor) checkDashboard() {
	m.t.Helper()
	text, err := os.ReadFile(monitoringDir + "dashboard.json")
	noError(m.t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	noError(m.t, json.Unmarshal(text, &dashboard))
	variables := strings.NewReplacer("$namespace", ".+", "$__rate_interval", "1m", "$__range", "1h")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			m.await("(" + variables.Replace(target.Expr) + ") >= 0") // which leaves out NaN
		}
	}
}

// readOnlyStatuses keeps every controller from storing a status in a namespace.
const readOnlyStatuses = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [gavel.dev], apiVersions: ["*"], operations: [UPDATE], resources: [experiments/status]}]
  validations: [{expression: "object.metadata.name != 'unstorable'"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

func TestEachAlertSeesItsFault(t *testing.T) {
	w := shared.newWorld(t)
	address, front := freeAddress(t).String(), w.newFrontage()
	m := startMonitor(t, address)
	w.apply(fmt.Sprintf(readOnlyStatuses, w.namespace))
	w.istioService(healthy)
	m.awaitAlerts("GavelAbsent")
	controller := w.ownController("--metrics-address", address, "--prometheus-url", front.url)
	route, r := w.record(w.get(virtualServiceKind, app)), w.start(inShard(ownShard, lingering()))
	m.await(fmt.Sprintf(`gavel_experiment_weight_percent{experiment_namespace=%q, experiment=%q, shard=%q} == 50`, w.namespace, app, ownShard))
	m.checkDashboard()
	m.await("absent(ALERTS)")

	front.fail(loginPage)
	gone := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) }))
	t.Cleanup(gone.Close)
	w.mergeIntoExperiment(fmt.Sprintf(`{"spec":{"notifications":[{"webhook":{"url":%q}}]}}`, gone.URL))
	unstorable := inShard(ownShard, lingering())
	unstorable.Name, unstorable.Spec.Routing.Istio.VirtualService = "unstorable", "absent"
	blocked := w.start(unstorable)
	for weights := []int64{0, 50}; len(weights) <= 8; weights = append(weights, 0, 50) {
		awaitWeights(t, route, weights...)
		w.meddle(0)
	}
	m.awaitAlerts("GavelRolloutNeedsAPerson", "GavelMetricReadsFailing", "GavelNotificationsLost", "GavelCannotStore", "GavelCanaryUnjudged")
	m.await(`gavel_metric_reads_total{result="unauthenticated"} > 0`)
	front.mend()
	m.awaitAlerts("GavelLooksLate")

	noError(t, w.client.Delete(t.Context(), w.get(virtualServiceKind, app)))
	r.awaitCaughtUp()
	w.mergeIntoExperiment(fmt.Sprintf(`{"metadata":{"annotations":{%q:"now"}}}`, v1alpha1.Abort.Annotation()))
	m.awaitAlerts("GavelTrafficAlarm")
	m.await(`gavel_rollouts_total{outcome="RolledBack"} == 1`)

	r.remove()
	blocked.remove()
	m.await(`gavel_leader unless on () {experiment!="", __name__=~"gavel_.*"}`)
	controller.kill()
	m.awaitAlerts("GavelHasNoLeader")
	if len(m.unseen) > 0 {
		t.Errorf("no fault was made for %v", m.unseen)
	}
}
