package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/demo/mesh"
	"github.com/gavel-judge/gavel/internal/files/manifest"
)

const examplesDir = "../../../examples"

// applyExample applies one of an example's files of objects, with some texts replaced by others.
func (w *world) applyExample(path string, oldAndNew ...string) {
	w.t.Helper()
	text, err := os.ReadFile(filepath.Join(examplesDir, path))
	noError(w.t, err)
	for pair := range slices.Chunk(oldAndNew, 2) {
		if !strings.Contains(string(text), pair[0]) {
			w.t.Fatalf("%s does not hold %q", path, pair[0])
		}
	}
	w.apply(strings.NewReplacer(oldAndNew...).Replace(string(text)))
}

// exampleExperiment is an example's, in seconds, with the steps 30 and 100, and with wider tolerances.
func (w *world) exampleExperiment(name string) *v1alpha1.Experiment {
	w.t.Helper()
	e, _, err := manifest.Experiment(filepath.Join(examplesDir, name, "experiment.yaml"), nil)
	noError(w.t, err)
	e.Spec.Steps = []v1alpha1.Step{{Weight: 30}, {Weight: 100}}
	e.Spec.DefaultMetrics = new(false) // a few seconds of requests cannot decide them
	if len(e.Spec.Metrics) == 0 {
		clientErrors := errorRate
		clientErrors.Name, clientErrors.Codes = "4xx", []string{"4xx"}
		e.Spec.Metrics = []v1alpha1.Metric{errorRate, median, clientErrors}
	}
	wide := map[string]v1alpha1.Tolerance{"ErrorRate": errorRate.Tolerance, "Latency": median.Tolerance, "Ratio": accuracy.Tolerance}
	for i, m := range e.Spec.Metrics {
		e.Spec.Metrics[i].Tolerance = wide[m.Type]
	}
	return hurried(e)
}

// promotes runs an Experiment under load, and requires that the requests follow it to the canary.
func (w *world) promotes(e *v1alpha1.Experiment, url, canary string) {
	w.t.Helper()
	load := w.steadyLoad(url)
	r := w.start(e)
	cleared := r.await("the step to 100%", func(s v1alpha1.ExperimentStatus) bool { return s.Weight == 100 })
	if seen := cleared.Status.ObservedWeight; seen == nil || *seen < 15 || *seen > 45 {
		w.t.Errorf("the share seen at 30%% is not near it: %s", cleared.Status.Message)
	}
	r.endsAs(v1alpha1.Promoted)
	w.awaitOnly(load, canary)
}

// holds runs an Experiment under load, and requires that it stalls at its first step, for a reason that it gives in some words.
func (w *world) holds(e *v1alpha1.Experiment, url, reason, words string) {
	w.t.Helper()
	w.steadyLoad(url)
	// The pause shows that the hold has lasted, and was no passing state.
	e.Spec.Steps[0].Weight, e.Spec.Analysis.MaxStepDuration = 10, "15s"
	r := w.start(e)
	paused := r.await("a pause", func(s v1alpha1.ExperimentStatus) bool { return s.Phase == v1alpha1.Paused || s.Step > 1 })
	w.t.Log(paused.Status.Message)
	if got := weights(paused); !slices.Equal(got, []float64{10}) {
		w.t.Errorf("the weights were %v", got)
	}
	if !slices.ContainsFunc(r.all(), func(e *v1alpha1.Experiment) bool {
		return e.Status.Reason == reason && strings.Contains(e.Status.Message, words) && slices.Contains(eventNames(e.Status), "Stalled")
	}) {
		w.t.Errorf("no stall had the reason %s and the words %q", reason, words)
	}
}

// reviews deploys the two versions of the examples that have Istio's sidecars.
func (w *world) reviews() map[string]*mesh.Deployment {
	return map[string]*mesh.Deployment{
		"reviews-v1": w.deploy(mesh.Workload{App: "reviews", Version: "v1", Labels: map[string]string{"track": "stable"}, Behavior: healthy}),
		"reviews-v2": w.deploy(mesh.Workload{App: "reviews", Version: "v2", Labels: map[string]string{"track": "next"}, Behavior: healthy}),
	}
}

func TestEdgeProxyExample(t *testing.T) {
	t.Parallel()
	t.Run("broken", func(t *testing.T) {
		w := shared.newWorld(t)
		w.applyExample("edge-proxy/broken.yaml")
		// The Service spreads Emissary's requests over all of its pods.
		evenly := func([]unstructured.Unstructured) []share { return []share{{"reviews-v1", 1}, {"reviews-v2", 1}} }
		url := w.split(splitter{kind: mappingKind, shares: evenly, backends: w.reviews()})
		w.holds(w.exampleExperiment("edge-proxy"), url, "SplitOff", "outside the mesh")
	})
	t.Run("mended", func(t *testing.T) {
		w := shared.newWorld(t)
		w.applyExample("edge-proxy/mended.yaml")
		w.reviews()
		w.promotes(w.exampleExperiment("edge-proxy"), w.istioProxy(mesh.Caller{Service: "reviews", Gateway: "reviews"}), "v2")
	})
}

func TestEmissaryWeightsExample(t *testing.T) {
	w := shared.newWorld(t)
	w.applyExample("emissary-weights/mended.yaml")
	backends := map[string]*mesh.Deployment{}
	for _, version := range []string{"v1", "v2"} {
		backends["reviews-"+version] = w.deploy(mesh.Workload{App: "reviews", Version: version, Behavior: healthy, NoSidecar: true})
	}
	w.awaitCached(mappingKind, "reviews")
	url := w.split(splitter{kind: mappingKind, shares: mappingShares, backends: backends, served: w.envoyClusters()})
	w.promotes(w.exampleExperiment("emissary-weights"), url, "v2")
}

func TestBlueGreenExample(t *testing.T) {
	t.Parallel()
	const blue, green = "classifier-blue-predictor", "classifier-green-predictor"
	// The models answer at the hosts given, which no check of the route can see.
	start := func(w *world, behavior mesh.Behavior, blueHost, greenHost string) (*v1alpha1.Experiment, string) {
		w.applyExample("kserve-blue-green/mended.yaml")
		report := w.queueProxy()
		w.modelServer(blue+"-00001", behavior, report, blueHost)
		w.modelServer(green+"-00001", behavior, report, greenHost)
		return w.exampleExperiment("kserve-blue-green"), w.istioProxy(mesh.Caller{Service: "classifier", LocalGateway: "knative-local-gateway"})
	}
	t.Run("mended", func(t *testing.T) {
		w := shared.newWorld(t)
		e, url := start(w, healthy, blue, green)
		w.promotes(e, url, green+"-00001")
	})
	t.Run("swapped behind the gateway", func(t *testing.T) {
		w := shared.newWorld(t)
		e, url := start(w, healthy, green, blue)
		w.holds(e, url, "SplitInverted", "swapped")
	})
	t.Run("every answer is 404", func(t *testing.T) {
		w := shared.newWorld(t)
		e, url := start(w, but(func(b *mesh.Behavior) { b.ErrorRate, b.ErrorCode = 1, 404 }), blue, green)
		w.holds(e, url, "AllFailing", "4xx")
	})
}

func TestInternalSubsetsExample(t *testing.T) {
	t.Parallel()
	start := func(w *world, oldAndNew ...string) (*v1alpha1.Experiment, string) {
		w.applyExample("internal-subsets/mended.yaml", oldAndNew...)
		for _, name := range []string{"reviews-stable", "reviews-next"} {
			w.patchStatus(w.get(deploymentKind, name), fmt.Sprintf(`{"replicas": %d, "readyReplicas": %[1]d}`, pods))
		}
		w.reviews()
		return w.exampleExperiment("internal-subsets"), w.istioProxy(mesh.Caller{Service: "reviews"})
	}
	t.Run("without mesh", func(t *testing.T) {
		w := shared.newWorld(t)
		e, url := start(w, "gateways: [reviews, mesh]", "gateways: [reviews]")
		w.holds(e, url, "SplitOff", "bypass")
	})
	t.Run("mended", func(t *testing.T) {
		w := shared.newWorld(t)
		e, url := start(w)
		w.promotes(e, url, "v2")
	})
}

func TestTheGuidesShowTheFilesThatAreTested(t *testing.T) {
	for path, files := range map[string][]string{
		guidePath: {
			"nightly/base/deployment.yaml", "nightly/base/kustomization.yaml", "nightly/release.sh",
			"nightly/routes.yaml", "nightly/autopromotion.yaml",
		},
		"../../../docs/first-release.md": {"release/values.yaml", "release/autopromotion.yaml", "release/release.sh"},
		"../../../docs/tutorial.md":      {"release/autopromotion.yaml"},
		"../../../README.md":             {"release/autopromotion.yaml"},
	} {
		guide, err := os.ReadFile(path)
		noError(t, err)
		for _, name := range files {
			text, err := os.ReadFile(filepath.Join(examplesDir, name))
			noError(t, err)
			if !strings.Contains(string(guide), "\n"+string(text)+"```") {
				t.Errorf("%s does not show %s as it is", filepath.Base(path), name)
			}
		}
	}
}
