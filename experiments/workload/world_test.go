package workload_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/autopromotion"
	"github.com/gavel-judge/gavel/experiments/controller"
	"github.com/gavel-judge/gavel/experiments/notify"
	"github.com/gavel-judge/gavel/experiments/outbound"
	"github.com/gavel-judge/gavel/experiments/policy/watch"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/internal/testserver/clustertest"
	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// These tests run both of Gavel's controllers, with the chart's rights and policies, on a real API server and
// kube-controller-manager. Pods are statuses only, and the metrics are worked out from the weights.

// patience bounds every wait. It is generous because tests share their machine.
const patience = 3 * time.Minute

var server *kubetest.Server

// policies are those that the controllers follow.
var policies *watch.Policies

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		log.Fatal(err)
	}
}

func runTests(m *testing.M) (err error) {
	// They mostly wait. This only changes the default, since the command line is parsed later.
	if err := flag.Set("test.parallel", "10"); err != nil {
		return err
	}
	if server, err = kubetest.Start(kubetest.Options{Controllers: true, MutatingPolicies: true}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	mgr, err := newManager(ctx)
	if err != nil {
		return err
	}
	ended := make(chan error)
	go func() { ended <- mgr.Start(ctx) }()
	m.Run()
	stop()
	return <-ended
}

func newManager(ctx context.Context) (manager.Manager, error) {
	config, err := clustertest.InstallChart(ctx, server)
	if err != nil {
		return nil, err
	}
	mgr, err := manager.New(config, manager.Options{Scheme: server.Client.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return nil, err
	}
	objects, err := controller.NewStore(ctx, mgr, nil)
	if err != nil {
		return nil, err
	}
	if policies, err = watch.Start(ctx, mgr.GetConfig(), mgr.GetLogger(), "", nil); err != nil {
		return nil, err
	}
	told := notify.Options{Client: outbound.NewClient(outbound.OperatorPolicy(), nil)}
	return mgr, errors.Join(
		controller.Add(ctx, mgr, controller.Options{
			Routers: wire.Router, Objects: objects, Provider: store{}, Notify: told, Policies: policies,
		}),
		autopromotion.Add(mgr, autopromotion.Options{
			Routers: wire.Router, Objects: objects, Notify: told, Poll: 2 * time.Second, Policies: policies,
		}))
}

// store is a metrics store in which a pod whose image has "bad" in its name fails a third of its requests.
type store struct{ query providers.Query }

func (store) Open(q providers.Query) (providers.Source, error)   { return store{q}, nil }
func (store) Explain(context.Context, time.Time) (string, error) { return "", nil }
func (store) Survey(context.Context, time.Time) (providers.Survey, error) {
	return providers.Survey{ScrapeInterval: time.Second}, nil
}

func (s store) Read(ctx context.Context, start, end time.Time) (map[string]judge.Samples, error) {
	var experiments v1alpha1.ExperimentList
	var pods corev1.PodList
	here := client.InNamespace(s.query.Namespace)
	if err := errors.Join(server.Client.List(ctx, &experiments, here), server.Client.List(ctx, &pods, here)); err != nil {
		return nil, err
	}
	share := 0.0
	for _, e := range experiments.Items {
		if run := e.Status.Run; run != nil && len(run.Routes) > 0 {
			for _, shift := range run.Shifts {
				if shift.Time.Time.Before(start.Add(end.Sub(start) / 2)) {
					share = shift.Weight / 100
				}
			}
		}
	}
	side := func(copied bool, share float64) []judge.Sample {
		sample := judge.Sample{Instance: fmt.Sprint(copied), Total: 2000 * share}
		for _, pod := range pods.Items {
			if _, isCopy := pod.Labels[v1alpha1.VersionLabel]; isCopy == copied && strings.Contains(pod.Spec.Containers[0].Image, "bad") {
				sample.Events = float64(int(sample.Total / 3))
			}
		}
		return []judge.Sample{sample}
	}
	return map[string]judge.Samples{"errors": {Baseline: side(false, 1-share), Canary: side(true, share)}}, nil
}

const (
	teamRoute = `{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: web},
  spec: {hosts: [web], http: [{route: [{destination: {host: web}}]}]}}`
	teamService = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{name: http, port: 80}]}}`
	// teamDeployment takes the image, further fields of the spec, and further fields of the pod.
	teamDeployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {%[2]s replicas: 4,
  selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {%[3]s containers: [{name: web, image: %[1]s}]}}}}`
	// autoPromotion takes further fields of the workload, and of the step to 100%.
	autoPromotion = `{apiVersion: gavel.dev/v1alpha1, kind: AutoPromotion, metadata: {name: web}, spec: {
  workload: {%s deployment: web},
  template: {spec: {
    routing: {settle: 1s}, steps: [{weight: 50}, {%s weight: 100}],
    analysis: {interval: 1s, delay: 1s, warmup: 1s, minStepDuration: 2s},
    defaultMetrics: false, metrics: [{name: errors, type: ErrorRate, tolerance: {absolute: 5%%}}]}}}}`
	// waitsAtHalf keeps a good release at 50% for as long as a test needs it there.
	waitsAtHalf = "approval: Required,"
)

// world is one test's namespace.
type world struct {
	t         *testing.T
	namespace string
	kubelet   *clustertest.Kubelet
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, namespace: server.Namespace(t)}
	w.kubelet = clustertest.StartKubelet(t, server, w.namespace, clustertest.Network{})
	w.apply(teamService, teamRoute)
	return w
}

// adopted has the image v1 serve under an AutoPromotion.
func adopted(t *testing.T, lastStep string) *world {
	w := newWorld(t)
	w.push("v1")
	w.awaitPods("v1")
	w.adopt("", lastStep)
	w.awaitState(v1alpha1.TemplateServing, "v1")
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// apply is the team's server-side apply, which fails on a conflict as Helm's does.
func (w *world) apply(objects ...string) {
	w.t.Helper()
	w.kubectl("---\n"+strings.Join(objects, "\n---\n"), "apply", "--server-side", "--field-manager=team", "--filename=-")
}

func (w *world) kubectl(stdin string, args ...string) string {
	w.t.Helper()
	output, err := clustertest.Run(w.t.Context(), server, stdin, "kubectl", append(args, "--namespace="+w.namespace)...)
	w.must(err)
	return output
}

func (w *world) push(image string) {
	w.t.Helper()
	w.apply(fmt.Sprintf(teamDeployment, image, "", ""))
}

func (w *world) adopt(workload, lastStep string) {
	w.t.Helper()
	w.apply(fmt.Sprintf(autoPromotion, workload, lastStep))
}

func get[T client.Object](w *world, name string, object T) T {
	w.t.Helper()
	w.must(client.IgnoreNotFound(server.Client.Get(w.t.Context(), client.ObjectKey{Namespace: w.namespace, Name: name}, object)))
	return object
}

func list[T client.ObjectList](w *world, objects T) T {
	w.t.Helper()
	w.must(server.Client.List(w.t.Context(), objects, client.InNamespace(w.namespace)))
	return objects
}

func (w *world) auto() *v1alpha1.AutoPromotion  { return get(w, "web", &v1alpha1.AutoPromotion{}) }
func (w *world) deployment() *appsv1.Deployment { return get(w, "web", &appsv1.Deployment{}) }

func (w *world) route() *unstructured.Unstructured {
	route := &unstructured.Unstructured{}
	route.SetGroupVersionKind(schema.GroupVersionKind{Group: "networking.istio.io", Version: "v1", Kind: "VirtualService"})
	return get(w, "web", route)
}

func (w *world) annotate(object client.Object, key, value string) {
	w.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
	w.must(server.Client.Patch(w.t.Context(), object, client.RawPatch(types.MergePatchType, patch)))
}

func (w *world) command(verb v1alpha1.Verb) {
	w.t.Helper()
	auto := w.auto()
	w.annotate(auto, verb.Annotation(), fmt.Sprintf(`{"id":%q,"version":%q}`, auto.ResourceVersion, auto.Status.Workload.Version))
}

// await polls until a condition holds.
func (w *world) await(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("waited for %s:\n%s\n%s", what,
				w.kubectl("", "get", "gavel,deployments,replicasets,hpa", "--output=wide"), w.kubectl("", "events"))
		}
	}
}

func (w *world) awaitState(state v1alpha1.TemplateState, image string) v1alpha1.AutoPromotionStatus {
	w.t.Helper()
	var s v1alpha1.AutoPromotionStatus
	w.await(fmt.Sprint(image, " to be ", state), func() bool {
		s = w.auto().Status
		return s.Workload != nil && s.Workload.State == state && slices.Equal(s.Workload.Images, []string{image})
	})
	return s
}

func (w *world) awaitReason(reason string, words ...string) {
	w.t.Helper()
	w.await(fmt.Sprint(reason, words), func() bool {
		s := w.auto().Status
		return s.Reason == reason && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(s.Message, word) })
	})
}

// awaitHalf waits until the active Experiment has passed its step at 50% with a copy of an image.
func (w *world) awaitHalf(image string) *v1alpha1.Experiment {
	w.t.Helper()
	name := w.awaitState(v1alpha1.TemplateJudging, image).Workload.Experiment
	var e *v1alpha1.Experiment
	w.await(name+" to pass 50%", func() bool {
		e = get(w, name, &v1alpha1.Experiment{})
		return e.Status.Reason == "AwaitingApproval"
	})
	return e
}

// running lists the images of the team's Deployment's ReplicaSets that have replicas.
func (w *world) running() (images []string) {
	for _, s := range list(w, &appsv1.ReplicaSetList{}).Items {
		if s.OwnerReferences[0].Name == "web" && *s.Spec.Replicas > 0 {
			images = append(images, s.Spec.Template.Spec.Containers[0].Image)
		}
	}
	slices.Sort(images)
	return images
}

func (w *world) awaitPods(image string) {
	w.t.Helper()
	w.await("pods of "+image, func() bool {
		d := w.deployment()
		return slices.Equal(w.running(), []string{image}) && d.Status.AvailableReplicas == *d.Spec.Replicas
	})
}

// neverRolled fails the test if the team's Deployment has ever made a ReplicaSet of an image.
func (w *world) neverRolled(image string) {
	w.t.Helper()
	for _, s := range list(w, &appsv1.ReplicaSetList{}).Items {
		if s.OwnerReferences[0].Name == "web" && s.Spec.Template.Spec.Containers[0].Image == image {
			w.t.Errorf("the Deployment has rolled to %s", image)
		}
	}
}

// awaitCleared waits until an image serves, and the cluster holds just what the team wrote.
func (w *world) awaitCleared(image string) {
	w.t.Helper()
	w.awaitPods(image)
	w.await("the copy to go", func() bool {
		return len(list(w, &appsv1.DeploymentList{}).Items) == 1 && len(list(w, &corev1.ServiceList{}).Items) == 1
	})
	const want = "map[hosts:[web] http:[map[route:[map[destination:map[host:web]]]]]]"
	if route := w.route(); fmt.Sprint(route.Object["spec"]) != want || len(route.GetAnnotations()) > 0 {
		w.t.Errorf("the route is left as %v", route.Object)
	}
}

func (w *world) awaitEvent(kind, reason, words string) {
	w.t.Helper()
	w.await("the event "+reason, func() bool {
		return slices.ContainsFunc(list(w, &corev1.EventList{}).Items, func(e corev1.Event) bool {
			return e.InvolvedObject.Kind == kind && e.Reason == reason && strings.Contains(e.Message, words)
		})
	})
}

// told requires that an event has gone to the notifications.
func (w *world) told(name string) {
	w.t.Helper()
	w.await("the notification "+name, func() bool {
		return slices.ContainsFunc(w.auto().Status.Timeline, func(e v1alpha1.Event) bool { return e.Name == name })
	})
}
