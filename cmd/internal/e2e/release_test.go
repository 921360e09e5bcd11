package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/demo/mesh"
	"github.com/gavel-judge/gavel/internal/testserver/clustertest"
	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
)

// Each of these tests changes the image of an ordinary Deployment, to a bad one and then to a good one.

func TestReleaseOnIstio(t *testing.T) {
	t.Parallel()
	for _, labels := range []struct{ name, pods, selector string }{
		{"NoVersionLabel", "", ""},
		{"ConstantVersionLabel", "version: v1", ""},
		{"VersionLabelInSelector", "version: v1", "version: v1"},
	} {
		for policy, mutating := range map[string]bool{"Mutating": true, "PausedAtRest": false} {
			t.Run(labels.name+"/"+policy, func(t *testing.T) {
				tm := newTeam(t, fmt.Sprint("admissionPolicy.mutating=", mutating))
				tm.runPods(clustertest.Network{})
				tm.apply(fmt.Sprintf(plainDeployment, labels.selector, labels.pods, 4) + istioRoute(labels.pods))
				tm.awaitPods(4, firstTag)
				if labels.pods != "" {
					tm.awaitCached(destinationRuleKind, reviews)
				}
				tm.setsImages(4, tm.steadyLoad(tm.istioProxy(mesh.Caller{Service: reviews})), !mutating)
			})
		}
	}
}

func TestReleaseWithNoRouteAndNoPolicy(t *testing.T) {
	const pods = 9 // so that one more takes a tenth of the requests
	tm := newTeam(t, "admissionPolicy.create=false")
	tm.runPods(clustertest.Network{NoSidecar: true, Served: tm.openTelemetry()})
	tm.apply(fmt.Sprintf(plainDeployment, "", "", pods))
	tm.awaitPods(pods, firstTag)
	// With no VirtualService, the proxy spreads requests as a Service does.
	url, err := tm.mesh.StartProxy(t.Context(), mesh.Caller{Service: reviews, Objects: tm.objects})
	noError(t, err)
	tm.setsImages(pods, tm.steadyLoad(url), true)
	tm.checkReleasesAreShown()
}

// plainDeployment takes a further label of the selectors, one of the pods, and the replicas.
const plainDeployment = `
apiVersion: v1
kind: Service
metadata: {name: reviews}
spec: {selector: {app: reviews, %[1]s}, ports: [{name: http, port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reviews}
spec:
  replicas: %[3]d
  selector: {matchLabels: {app: reviews, %[1]s}}
  template:
    metadata: {labels: {app: reviews, %[2]s}}
    spec: {containers: [{name: web, image: "` + repository + firstTag + `"}]}
`

// istioRoute leads through a subset if the pods have a label for one.
func istioRoute(label string) string {
	const route = `---
{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: reviews},
  spec: {hosts: [reviews], http: [{route: [{destination: {host: reviews, %s}}]}]}}`
	if label == "" {
		return fmt.Sprintf(route, "")
	}
	return fmt.Sprintf(`---
{apiVersion: networking.istio.io/v1, kind: DestinationRule, metadata: {name: reviews},
  spec: {host: reviews, subsets: [{name: stable, labels: {%s}}]}}
`+route, label, "subset: stable")
}

func (tm *team) setsImages(pods int, load *mesh.Generator, pausedAtRest bool) {
	wait := []string{"wait", reviews, "--timeout", patience.String()}
	tm.adopt(pods)
	tm.hurry(v1alpha1.Step{Weight: 10}, v1alpha1.Step{Weight: 100})

	tm.run("", "kubectl", "set", "image", "deployment/reviews", "web="+repository+badTag)
	tm.says(1, "Rejected", wait...)
	tm.checkRejected(pods)

	tm.run("", "kubectl", "set", "image", "deployment/reviews", "web="+repository+goodTag)
	tm.says(0, "was promoted, and serves", wait...)
	tm.checkPromoted(pods, load)
	paused := tm.run("", "kubectl", "get", "deployment/reviews", "--output=jsonpath={.spec.paused}")
	if (paused == "true") != pausedAtRest {
		tm.t.Errorf("at rest, spec.paused is %q", paused)
	}
}

// openTelemetry counts requests as an application does, under the semantic conventions.
func (tm *team) openTelemetry() func(pod string, code int, took time.Duration) {
	durations := promauto.With(tm.mesh.Registerer()).NewHistogramVec(
		prometheus.HistogramOpts{Name: "http_server_request_duration_seconds"},
		[]string{"namespace", "pod", "http_response_status_code"})
	return func(pod string, code int, took time.Duration) {
		durations.WithLabelValues(tm.namespace, pod, strconv.Itoa(code)).Observe(took.Seconds())
	}
}

// TestReleaseByHelm installs what `helm create` writes, behind Traefik, and releases with the guide's script.
func TestReleaseByHelm(t *testing.T) {
	const least, pods = 3, 5
	tm, dir := newTeam(t), t.TempDir()
	noError(t, os.CopyFS(dir, os.DirFS(filepath.Join(examplesDir, "release"))))
	tm.runPods(clustertest.Network{NoSidecar: true})
	chart := filepath.Join(dir, reviews)
	tm.run("", "helm", "create", chart)
	tm.run("", "helm", "install", reviews, chart, "--values="+dir+"/values.yaml", "--set-string=image.tag="+firstTag)
	// The real autoscaler has no metrics here, so the test does its part above the minimum.
	tm.awaitPods(least, firstTag)
	tm.run("", "kubectl", "scale", "deployment/reviews", fmt.Sprint("--replicas=", pods))
	load := tm.traefik("reviews.example.com")
	autoscaler := &autoscalingv2.HorizontalPodAutoscaler{}
	noError(t, tm.client.Get(t.Context(), client.ObjectKey{Namespace: tm.namespace, Name: reviews}, autoscaler))
	autoscalers := record(tm.world, &autoscalingv2.HorizontalPodAutoscalerList{}, autoscaler)
	tm.adopt(pods)
	tm.hurry()

	tm.runJob(dir, badTag, 1, "Rejected")
	tm.checkRejected(pods)

	tm.runJob(dir, goodTag, 0, "was promoted, and serves")
	if got := weights(tm.experiment(2)); !slices.Equal(got, []float64{10, 30, 70, 100}) {
		t.Errorf("the weights were %v", got)
	}
	tm.checkPromoted(pods, load)
	manifest := tm.run("", "helm", "get", "manifest", reviews)
	tm.run(manifest, "kubectl", "diff", "--server-side", "--force-conflicts", "--filename=-")
	raised := func(a *autoscalingv2.HorizontalPodAutoscaler) bool { return *a.Spec.MinReplicas == pods }
	if !slices.ContainsFunc(autoscalers.all(), raised) {
		t.Error("the autoscaler was free to shrink the baseline")
	}
}

// runJob runs the guide's script. Helm must report success whatever the outcome, and the job end with the true one.
func (tm *team) runJob(dir, tag string, status int, words string) {
	tm.t.Helper()
	helm, err := kubetest.Program("helm")
	noError(tm.t, err)
	command := tm.command(filepath.Join(dir, "release.sh"), tm.namespace, tag)
	path := []string{filepath.Dir(gavelPath), filepath.Dir(helm), os.Getenv("PATH")}
	command.Dir = dir
	command.Env = append(command.Env, "HELM_CACHE_HOME="+dir, "PATH="+strings.Join(path, string(os.PathListSeparator)))
	job := startProcess(tm.t, command)
	select {
	case <-job.done:
	case <-time.After(2 * patience):
		tm.t.Fatal("the job has not ended")
	}
	got := job.command.ProcessState.ExitCode()
	if got != status || job.log("STATUS: deployed") == "" || job.log(words) == "" {
		tm.t.Fatalf("the job exits %d; want %d and %q", got, status, words)
	}
}
