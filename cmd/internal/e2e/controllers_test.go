package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
)

// ownShard is the shard of a world's own controllers. The shared controller leaves its Experiments alone.
const ownShard = "own"

func inShard(shard string, e *v1alpha1.Experiment) *v1alpha1.Experiment {
	e.Labels = map[string]string{v1alpha1.ShardLabel: shard}
	return e
}

// ownController starts one for this world's namespace and ownShard.
func (w *world) ownController(flags ...string) *process {
	w.t.Helper()
	return startProcess(w.t, w.controllerCommand(append([]string{"-n", w.namespace, "--shard", ownShard, "--dashboard-address="}, flags...)...))
}

// gated is an Experiment that stays at 50%, still judged, until it is approved.
func gated() *v1alpha1.Experiment {
	e := halved(experiment(errorRate))
	e.Spec.Steps[1].Approval = "Required"
	return e
}

// awaitNow waits until the latest status meets a condition.
func (r rollout) awaitNow(what string, met func(v1alpha1.ExperimentStatus) bool) *v1alpha1.Experiment {
	r.t.Helper()
	var e *v1alpha1.Experiment
	eventually(r.t, func() error {
		if e = r.latest(); !met(e.Status) {
			return fmt.Errorf("waiting for %s; %s is %s (%s): %s", what, e.Name, e.Status.Phase, e.Status.Reason, e.Status.Message)
		}
		return nil
	})
	return e
}

func (r rollout) awaitReason(reason string) *v1alpha1.Experiment {
	r.t.Helper()
	return r.awaitNow(reason, func(s v1alpha1.ExperimentStatus) bool { return s.Reason == reason })
}

// approveWhenAsked allows for a later look that withdraws the question for a while.
func (r rollout) approveWhenAsked() {
	r.t.Helper()
	eventually(r.t, func() error {
		if _, status := r.gavel("", "approve", r.awaitReason("AwaitingApproval").Name); status != 0 {
			return fmt.Errorf("gavel approve exits %d", status)
		}
		return nil
	})
}

// awaitWeights requires that the route has held exactly these weights.
func awaitWeights(t *testing.T, route *history[*unstructured.Unstructured], want ...int64) {
	t.Helper()
	var got []int64
	eventually(t, func() error {
		if got = canaryWeights(t, route.all()...); len(got) < len(want) {
			return fmt.Errorf("the canary's weights are %v, want %v", got, want)
		}
		return nil
	})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("the canary's weights in the VirtualService:\n%s", diff)
	}
}

// awaitOK waits until a controller's page answers 200 with these words.
func awaitOK(t *testing.T, address, path, words string) {
	t.Helper()
	eventually(t, func() error {
		response, err := http.Get("http://" + address + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err == nil && (response.StatusCode != http.StatusOK || !strings.Contains(string(body), words)) {
			return fmt.Errorf("%s answers %s, without %q", path, response.Status, words)
		}
		return err
	})
}

// inbox stands in for Slack, or for a webhook's receiver.
type inbox struct {
	url    string
	mu     sync.Mutex
	bodies []string
}

func newInbox(t *testing.T) *inbox {
	in := &inbox{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		in.mu.Lock()
		defer in.mu.Unlock()
		in.bodies = append(in.bodies, string(body))
		_, _ = io.WriteString(w, "ok")
	}))
	t.Cleanup(server.Close)
	in.url = server.URL
	return in
}

func (in *inbox) has(words string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.ContainsFunc(in.bodies, func(body string) bool { return strings.Contains(body, words) })
}

func (in *inbox) await(t *testing.T, words string) {
	t.Helper()
	eventually(t, func() error {
		if !in.has(words) {
			return fmt.Errorf("no message says %q", words)
		}
		return nil
	})
}

// frontage stands before the real Prometheus, and can answer in its place.
type frontage struct {
	url   string
	fault atomic.Pointer[http.HandlerFunc]
}

func (w *world) newFrontage() *frontage {
	f, proxy := &frontage{}, prometheustest.Proxy(w.t, w.prometheus.URL)
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if fault := f.fault.Load(); fault != nil {
			(*fault)(reply, r)
		} else {
			proxy.ServeHTTP(reply, r)
		}
	}))
	w.t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *frontage) fail(fault http.HandlerFunc) { f.fault.Store(&fault) }
func (f *frontage) mend()                       { f.fault.Store(nil) }

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // or the server would not see the caller leave
	<-r.Context().Done()
}

func loginPage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	_, _ = io.WriteString(w, "<!doctype html><title>Sign in</title><form></form>")
}
