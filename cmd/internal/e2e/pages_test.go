package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
)

// startAlertmanager runs a real one, and returns its address and the receiver of its notifications.
func startAlertmanager(t *testing.T) (url string, onCall *receiver) {
	program, err := prometheustest.AlertmanagerBinary()
	noError(t, err)
	onCall = newReceiver(t, nil)
	dir, address := t.TempDir(), freeAddress(t).String()
	config := filepath.Join(dir, "alertmanager.yaml")
	noError(t, os.WriteFile(config, fmt.Appendf(nil, `
route: {receiver: on-call, group_by: ["..."], group_wait: 0s, group_interval: 1s}
receivers: [{name: on-call, webhook_configs: [{url: %q}]}]`, onCall.url), 0o600))
	startProcess(t, exec.Command(program, "--config.file="+config, "--storage.path="+dir,
		"--web.listen-address="+address, "--cluster.listen-address="))
	awaitOK(t, address, "/-/ready", "OK")
	return "http://" + address, onCall
}

type page struct {
	Status              string
	StartsAt            time.Time
	Labels, Annotations map[string]string
}

// awaitPage waits until Alertmanager's latest word of an alert has this status.
func (r *receiver) awaitPage(name, status string) (latest page) {
	r.t.Helper()
	eventually(r.t, func() error {
		for _, body := range r.received() {
			var notification struct{ Alerts []page }
			noError(r.t, json.Unmarshal([]byte(body), &notification))
			for _, alert := range notification.Alerts {
				if alert.Labels["alertname"] == name {
					latest = alert
				}
			}
		}
		if latest.Status != status {
			return fmt.Errorf("%s is not %s: %v", name, status, r.received())
		}
		return nil
	})
	return latest
}

// cable returns the flag that leads a controller to the API server by a way that the test can cut.
func (w *world) cable(cut *atomic.Bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(w.t, err)
	w.t.Cleanup(func() { _ = listener.Close() })
	var server string
	flag, err := w.writeKubeconfig(w.t.TempDir(), func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		server, cluster.Server = strings.Trim(strings.TrimPrefix(cluster.Server, "https:"), "/"), "https://"+listener.Addr().String()
	})
	noError(w.t, err)
	carry := func(to, from net.Conn) {
		defer to.Close()
		for buffer := make([]byte, 32<<10); !cut.Load(); {
			n, err := from.Read(buffer)
			if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
				return
			}
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", server); err == nil {
				go carry(far, near)
				go carry(near, far)
			}
		}
	}()
	return flag
}

const pagingPolicy = `
{apiVersion: v1, kind: Secret, metadata: {name: pager}, stringData: {routingKey: key-for-tests, url: %q}}
---
apiVersion: gavel.dev/v1alpha1
kind: RolloutPolicy
metadata: {name: paging}
spec:
  required:
    notifications:
      - alertmanager: {url: %q, labels: {tier: "1"}}
      - pagerDuty: {secretRef: {name: pager}}
`

func TestAlertmanagerReceivesAndResolvesPages(t *testing.T) {
	w := shared.newWorld(t)
	alertmanager, onCall := startAlertmanager(t)
	pagerDuty := newReceiver(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	w.apply(fmt.Sprintf(pagingPolicy, pagerDuty.url, alertmanager))
	s := w.istioService(healthy)
	// No address counts as public, so only this test's own servers can be called.
	flags := []string{"--leader-elect", "--lease-namespace", w.namespace, "--cluster-name=prod-eu", "--webhook-private=0.0.0.0/0,::/0"}
	var cut atomic.Bool
	first := w.ownController(append(flags, w.cable(&cut))...)
	e := inShard(ownShard, lingering())
	e.Annotations, e.Spec.Analysis.OnFailure = map[string]string{"a8r.io/owner": "checkout"}, "Pause"
	r := w.start(e)
	r.awaitNow("a verdict", func(s v1alpha1.ExperimentStatus) bool { return s.Weight == 50 && s.Verdict != "" })

	cut.Store(true)
	raised := onCall.awaitPage(v1alpha1.AlertCanaryUnjudged, "firing")
	got := fmt.Sprintln(raised.Labels["cluster"], raised.Labels["tier"], raised.Labels["severity"], raised.Annotations["owner"], raised.Annotations["reason"])
	if want := "prod-eu 1 critical checkout ControllerCutOff\n"; got != want || raised.StartsAt.After(time.Now()) {
		t.Errorf("the page of %s has %q, want %q", raised.StartsAt, got, want)
	}
	pagerDuty.awaitText(`"trigger"`)
	awaitExit(t, first, 2, "")
	w.ownController(flags...)
	onCall.awaitPage(v1alpha1.AlertCanaryUnjudged, "resolved")
	pagerDuty.awaitText(`"resolve"`)

	s.canary.Set(failing)
	raised = onCall.awaitPage(v1alpha1.AlertCanaryHarmful, "firing")
	if want := fmt.Sprintf("gavel abort %s -n %s", app, w.namespace); raised.Annotations["command"] != want {
		t.Errorf("the page says to run %q, want %q", raised.Annotations["command"], want)
	}
	r.remove()
	onCall.awaitPage(v1alpha1.AlertCanaryHarmful, "resolved")
}
