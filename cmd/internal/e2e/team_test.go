package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/demo/mesh"
	"github.com/gavel-judge/gavel/internal/testserver/clustertest"
	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
)

// The names are those of examples/release.
const (
	reviews    = "reviews"
	repository = "registry.example.com/reviews:"

	firstTag, badTag, goodTag = "1.0", "1.1", "1.2"
)

// team is a world whose Deployments run. It has a release of the chart, and a controller with only that one's rights.
type team struct {
	*world
	controller  *process
	autos       *history[*v1alpha1.AutoPromotion]
	deployments *history[*appsv1.Deployment]
	// atRest is what the namespace held before the adoption.
	atRest map[string]any
}

const (
	// teamsAtOnce is low, since a team costs a controller, Helm and kubectl beside its rollouts.
	teamsAtOnce = 4
	// teamRate is in requests a second.
	teamRate = 100
)

var (
	// teams has a second API server, on which Deployments run. On the shared one, tests set their statuses themselves.
	teams      = &stack{}
	startTeams = sync.OnceValue(func() error {
		teams.prometheus, teams.idle = shared.prometheus, shared.idle
		return teams.startKube(kubetest.Options{GatewayAPI: true, MutatingPolicies: true, Controllers: true})
	})
	teamPlaces = make(chan struct{}, teamsAtOnce)
)

// newTeam makes the test parallel. The values are the chart's.
func newTeam(t *testing.T, values ...string) *team {
	t.Parallel()
	noError(t, startTeams())
	teamPlaces <- struct{}{}
	t.Cleanup(func() { <-teamPlaces })
	admit(t)
	tm := &team{world: teams.newWorld(t)}
	tm.rate = teamRate
	account, err := clustertest.InstallChartFor(t.Context(), tm.kube, tm.namespace, values...)
	noError(t, err)
	tm.controller = startProcess(t, tm.controllerCommand("-n", tm.namespace, "--dashboard-address=",
		tm.kubeconfigFlag(func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
			user.Impersonate = account.Impersonate.UserName
		})))
	return tm
}

// runPods starts the kubelet. Only the bad image fails requests.
func (tm *team) runPods(network clustertest.Network) *clustertest.Kubelet {
	network.Mesh = tm.mesh
	kubelet := clustertest.StartKubelet(tm.t, tm.kube, tm.namespace, network)
	for tag, rate := range map[string]float64{firstTag: 0, badTag: failing.ErrorRate, goodTag: 0} {
		kubelet.Set(repository+tag, clustertest.Image{Behavior: mesh.Behavior{Latency: healthy.Latency, ErrorRate: rate}})
	}
	return kubelet
}

func (tm *team) run(stdin, program string, args ...string) string {
	tm.t.Helper()
	output, err := clustertest.Run(tm.t.Context(), tm.kube, stdin, program, append(args, "--namespace", tm.namespace)...)
	if err != nil {
		tm.t.Fatalf("%v\n%s", err, output)
	}
	return output
}

// awaitPods waits until the namespace has just so many pods, all ready and with this tag, and returns their names.
func (tm *team) awaitPods(count int, tag string) (names []string) {
	tm.t.Helper()
	eventually(tm.t, func() error {
		var list corev1.PodList
		noError(tm.t, tm.client.List(tm.t.Context(), &list, client.InNamespace(tm.namespace)))
		names = nil
		for _, pod := range list.Items {
			if s := pod.Status.ContainerStatuses; len(s) == 0 || !s[0].Ready || s[0].Image != repository+tag {
				return fmt.Errorf("pod %s is not a ready one of %s", pod.Name, tag)
			}
			names = append(names, pod.Name)
		}
		if len(names) != count {
			return fmt.Errorf("the pods are %v, want %d", names, count)
		}
		return nil
	})
	return names
}

// holdings are the namespace's objects of the kinds that a release makes or changes.
// Of a Deployment they have the replicas, and of the others the spec, labels and annotations.
func (tm *team) holdings() map[string]any {
	var list unstructured.UnstructuredList
	const kinds = "deployments,services,hpa,httproutes,ingresses,virtualservices,destinationrules"
	noError(tm.t, list.UnmarshalJSON([]byte(tm.run("", "kubectl", "get", kinds, "--output=json"))))
	all := map[string]any{}
	for _, o := range list.Items {
		name := o.GetKind() + " " + o.GetName()
		if all[name] = []any{o.Object["spec"], o.GetLabels(), o.GetAnnotations()}; o.GetKind() == "Deployment" {
			all[name], _, _ = unstructured.NestedInt64(o.Object, "spec", "replicas")
		}
	}
	return all
}

// adopt applies the four lines, which must be enough, and must restart no pod and change no route.
func (tm *team) adopt(pods int) {
	tm.t.Helper()
	before := tm.awaitPods(pods, firstTag)
	tm.atRest = tm.holdings()
	tm.applyExample("release/autopromotion.yaml")
	auto, deployment := &v1alpha1.AutoPromotion{}, &appsv1.Deployment{}
	for _, object := range []client.Object{auto, deployment} {
		noError(tm.t, tm.client.Get(tm.t.Context(), client.ObjectKey{Namespace: tm.namespace, Name: reviews}, object))
	}
	tm.autos = record(tm.world, &v1alpha1.AutoPromotionList{}, auto)
	tm.deployments = record(tm.world, &appsv1.DeploymentList{}, deployment)
	tm.says(0, "serves, and was not judged", "wait", reviews, "--timeout", patience.String())
	if after := tm.awaitPods(pods, firstTag); !slices.Equal(before, after) {
		tm.t.Errorf("adoption has changed the pods from %v to %v", before, after)
	}
	tm.checkAtRest()
}

// hurry gives the releases seconds in place of minutes, tolerances that seconds can decide, and these steps if any.
// The Service, the route and the preset are still Gavel's to find.
func (tm *team) hurry(steps ...v1alpha1.Step) {
	errors := errorRate
	errors.Tolerance.Absolute = "10%"
	spec := experiment(errors, median).Spec.RolloutSpec
	spec.Analysis.Interval = "2s"
	spec.Service, spec.Routing, spec.Steps = "", v1alpha1.Routing{}, steps
	text, err := json.Marshal(spec)
	noError(tm.t, err)
	tm.run("", "kubectl", "patch", "autopromotion", reviews, "--type=merge",
		fmt.Sprintf(`--patch={"spec":{"template":{"spec":%s}}}`, text))
}

func (tm *team) checkAtRest() {
	tm.t.Helper()
	eventually(tm.t, func() error {
		if diff := cmp.Diff(tm.atRest, tm.holdings()); diff != "" {
			return fmt.Errorf("the namespace is not as it was before Gavel:\n%s", diff)
		}
		return nil
	})
}

// experiment returns that of the nth release.
func (tm *team) experiment(n int) *v1alpha1.Experiment {
	e, key := &v1alpha1.Experiment{}, client.ObjectKey{Namespace: tm.namespace, Name: fmt.Sprint(reviews, "-", n)}
	noError(tm.t, tm.client.Get(tm.t.Context(), key, e))
	return e
}

// checkRejected wants the first release rolled back at 10% for its errors, and the old pods alone.
func (tm *team) checkRejected(pods int) {
	tm.t.Helper()
	e := tm.experiment(1)
	if e.Status.Phase != v1alpha1.RolledBack || slices.Max(append(weights(e), 0)) != 10 ||
		!slices.Equal(failedMetrics(e), []string{"errors"}) {
		tm.t.Errorf("the bad image is %s after the weights %v: %s", e.Status.Phase, weights(e), e.Status.Message)
	}
	tm.awaitPods(pods, firstTag)
	tm.checkAtRest()
}

// checkPromoted wants the good image in the team's own Deployment, nothing else changed, and no request lost.
func (tm *team) checkPromoted(pods int, load *mesh.Generator) {
	t := tm.t
	t.Helper()
	tm.awaitPods(pods, goodTag)
	tm.checkAtRest()
	tm.awaitOnly(load, repository+goodTag)
	load.Stop()
	for answer, n := range load.Answers() {
		if answer.Code != http.StatusOK && answer != (mesh.Answer{Code: 500, Version: repository + badTag}) {
			t.Errorf("%d requests got %+v", n, answer)
		}
	}
	if sets := tm.run("", "kubectl", "get", "replicasets", "--output=wide"); strings.Contains(sets, repository+badTag) {
		t.Errorf("the bad image has a ReplicaSet:\n%s", sets)
	}
	if refused := tm.controller.log("forbidden"); refused != "" {
		t.Errorf("the controller lacks a right:\n%s", refused)
	}

	checkHealth(t, tm.autos.all(), "Progressing", "Degraded", "Healthy")
	versions := tm.deployments.all()
	checkHealth(t, versions, "Progressing", "Healthy")
	for _, d := range versions {
		if d.Spec.Template.Spec.Containers[0].Image == repository+badTag && health(t, d) == "Healthy" {
			t.Errorf("with the bad image, the Deployment is healthy: %+v", d.Status)
		}
	}
}
