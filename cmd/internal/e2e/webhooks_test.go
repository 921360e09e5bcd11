package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// receiver keeps the requests that it has answered.
type receiver struct {
	t   *testing.T
	url string
	// hanging keeps requests open until their sender gives up. hung counts those.
	hanging atomic.Bool
	hung    atomic.Int32

	mu     sync.Mutex
	bodies []string
}

func newReceiver(t *testing.T, answer http.HandlerFunc) *receiver {
	r := &receiver{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if r.hanging.Load() {
			r.hung.Add(1)
			select {
			case <-request.Context().Done():
			case <-t.Context().Done():
			}
			panic(http.ErrAbortHandler)
		}
		r.mu.Lock()
		r.bodies = append(r.bodies, string(body))
		r.mu.Unlock()
		if answer != nil {
			answer(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *receiver) received() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.bodies)
}

func (r *receiver) awaitText(text string) {
	r.t.Helper()
	eventually(r.t, func() error {
		if bodies := r.received(); !strings.Contains(strings.Join(bodies, "\n"), text) {
			return fmt.Errorf("no request has %q: %v", text, bodies)
		}
		return nil
	})
}

// events returns the names of the CloudEvents received.
func (r *receiver) events() []string {
	var names []string
	for _, body := range r.received() {
		var event struct{ Data v1alpha1.Event }
		noError(r.t, json.Unmarshal([]byte(body), &event))
		names = append(names, event.Data.Name)
	}
	return names
}

func (r rollout) awaitDeliveries(done int) *v1alpha1.Experiment {
	r.t.Helper()
	eventually(r.t, func() error {
		s := r.latest().Status
		behind := slices.DeleteFunc(slices.Clone(s.Deliveries), func(d v1alpha1.Delivery) bool { return d.Sequence == int64(len(s.Timeline)) })
		if len(s.Deliveries)-len(behind) != done {
			return fmt.Errorf("after %d events: %+v", len(s.Timeline), s.Deliveries)
		}
		return nil
	})
	return r.latest()
}

func TestAHangingReceiverDelaysNoRollbackAndARestartLosesNothing(t *testing.T) {
	w := ownStack(t).newWorld(t)
	prompt, stuck, onCall := newReceiver(t, nil), newReceiver(t, nil), newReceiver(t, nil)
	stuck.hanging.Store(true)
	file := filepath.Join(t.TempDir(), "notifications.yaml")
	noError(t, os.WriteFile(file, []byte("notifications: [{slack: {secretRef: {name: on-call}}, minSeverity: Error}]"), 0o600))
	home := w.kube.Namespace(t)
	w.kube.Apply(t, home, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: on-call}, stringData: {url: %q}}", onCall.url))
	startController := func() *process {
		command := w.controllerCommand("--notifications", file, "--webhook-allow", "127.0.0.1", "--notifications-link", "https://example.com/{name}")
		command.Env = append(command.Env, "POD_NAMESPACE="+home)
		return startProcess(t, command)
	}
	first := startController()
	s := w.istioService(failing)
	e := experiment()
	e.Spec.Notifications = []v1alpha1.Notification{
		{Webhook: &v1alpha1.WebhookNotification{URL: stuck.url}},
		{Webhook: &v1alpha1.WebhookNotification{URL: prompt.url}},
		{Slack: &v1alpha1.SlackNotification{SecretRef: v1alpha1.SecretRef{Name: "on-call"}}},
	}
	r := w.start(e)
	r.endsAs(v1alpha1.RolledBack)
	w.awaitOnly(s.load, "v1")
	deliveries := r.awaitDeliveries(2).Status.Deliveries
	if deliveries[0].Sequence != 0 || stuck.hung.Load() == 0 {
		t.Errorf("the first message did not hang until after the rollback: %+v", deliveries)
	}
	if !strings.Contains(deliveries[2].Error, "not found") {
		t.Errorf("the Experiment reached a Secret of the controller's namespace: %+v", deliveries)
	}

	first.kill()
	stuck.hanging.Store(false)
	startController()
	status := r.awaitDeliveries(3).Status
	for name, got := range map[string][]string{"prompt": prompt.events(), "stuck": stuck.events()} {
		if diff := cmp.Diff(eventNames(status), got); diff != "" {
			t.Errorf("the %s receiver:\n%s", name, diff)
		}
	}
	grave := slices.DeleteFunc(slices.Clone(status.Timeline), func(e v1alpha1.Event) bool { return e.Severity != v1alpha1.SeverityError })
	if got := onCall.received(); len(got) != len(grave) || !strings.Contains(got[0], "errors: Fail") || !strings.Contains(got[0], "https://example.com/model") {
		t.Errorf("the controller's own destination got %v", got)
	}
}

func TestGatesRunBeforeTheStartAndBeforePromotion(t *testing.T) {
	w := shared.newWorld(t)
	s := w.istioService(healthy)
	smoke := newReceiver(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer sesame" || s.canary.Requests() > 0 {
			t.Errorf("called with %v after %d canary requests", r.Header, s.canary.Requests())
		}
	})
	load := newReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "too slow", http.StatusInternalServerError)
	})
	e := halved(experiment(errorRate))
	e.Spec.Gates = v1alpha1.Gates{{Name: "smoke", URL: smoke.url, SecretRef: &v1alpha1.SecretRef{Name: "ci"}}}
	e.Spec.Promotion.Gates = v1alpha1.Gates{{Name: "load", URL: load.url, Attempts: 2}}
	r := w.start(e)
	r.await("the missing Secret", func(s v1alpha1.ExperimentStatus) bool { return s.Reason == "GateUnavailable" })
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: ci}, stringData: {%s}}"
	w.apply(fmt.Sprintf(secret, "token: sesame"))
	r.awaitNow("the Secret without an address", func(s v1alpha1.ExperimentStatus) bool {
		return strings.Contains(s.Message, "has no url") || len(smoke.received()) > 0
	})
	if len(smoke.received()) > 0 {
		t.Fatal("the token went to an address that its Secret does not name")
	}
	w.apply(fmt.Sprintf(secret, "token: sesame, url: '"+smoke.url+"'"))
	e = r.endsAs(v1alpha1.RolledBack)

	if !strings.Contains(e.Status.Message, `gate "load" failed 2 times: HTTP 500: too slow`) || !slices.Equal(weights(e), []float64{50, 0}) {
		t.Errorf("after the weights %v: %s", weights(e), e.Status.Message)
	}
	smoke.awaitText(`"weight":0`)
	load.awaitText(`"weight":50,"verdict":"Pass"`)
}

func TestByDefaultTheControllerCallsNoPrivateAddress(t *testing.T) {
	w := shared.newWorld(t)
	w.istioService(healthy)
	private := newReceiver(t, nil)
	startProcess(t, w.command(gavelPath, "controller", "--prometheus-url", w.prometheus.URL,
		"-n", w.namespace, "--shard", w.namespace))
	e := w.keptApart(lingering())
	e.Spec.Gates = v1alpha1.Gates{{Name: "smoke", URL: private.url}}
	e.Spec.Notifications = []v1alpha1.Notification{{Webhook: &v1alpha1.WebhookNotification{URL: private.url}}}
	w.start(e).awaitNow("two refusals", func(s v1alpha1.ExperimentStatus) bool {
		const hint = "--webhook-allow"
		refused := strings.Contains(s.Message, hint) && len(s.Deliveries) == 1 &&
			strings.Contains(s.Deliveries[0].Error, hint)
		return refused || len(private.received()) > 0
	})
	if got := private.received(); len(got) > 0 {
		t.Errorf("the receiver got %v", got)
	}
	w.routeGives(0)
}

func TestACanaryThatFailsBehindAHangingGateIsRolledBack(t *testing.T) {
	w := shared.newWorld(t)
	s := w.istioService(healthy)
	gate := newReceiver(t, nil)
	gate.hanging.Store(true)
	e := halved(experiment(errorRate))
	e.Spec.Promotion.Gates = v1alpha1.Gates{{Name: "load", URL: gate.url, Timeout: "1h"}}
	r := w.start(e)
	r.await("the gate", func(s v1alpha1.ExperimentStatus) bool { return s.Reason == "AwaitingGate" })
	s.canary.Set(failing)
	if got := failedMetrics(r.endsAs(v1alpha1.RolledBack)); !slices.Equal(got, []string{"errors"}) || gate.hung.Load() != 1 {
		t.Errorf("the metrics %v failed, after %d calls", got, gate.hung.Load())
	}
}

func TestBadWebhookFlagsAreRefusedAtTheStart(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for flag, value := range map[string]string{
		"--webhook-allow": "https://example.com", "--notifications": missing, "--notifications-secrets-dir": missing, "--notifications-link": "example.com",
		"--webhook-private": "example.com",
	} {
		command := shared.controllerCommand(flag, value)
		output, _ := command.CombinedOutput()
		if command.ProcessState.ExitCode() != 2 || !strings.Contains(string(output), flag) {
			t.Errorf("%s: exit status %d: %s", flag, command.ProcessState.ExitCode(), output)
		}
	}
}
