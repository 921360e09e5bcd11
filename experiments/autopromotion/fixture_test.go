package autopromotion

import (
	"fmt"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	testclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/notify"
	"github.com/gavel-judge/gavel/experiments/outbound"
	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/cluster"
	"github.com/gavel-judge/gavel/routing/istio"
)

var server *kubetest.Server

func TestMain(m *testing.M) {
	var err error
	if server, err = kubetest.Start(kubetest.Options{GatewayAPI: true}); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := server.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

const nightly = `schedule: "0 2 * * *", timeZone: Europe/Berlin,`

// fixture is a namespace on the real API server in which v1 serves. The test plays the Experiment controller.
// The reconciler keeps nothing in memory, so each of its passes is as after a restart.
type fixture struct {
	*reconciler
	t         *testing.T
	namespace string
	clock     *testclock.FakePassiveClock
	events    *events.FakeRecorder
}

func newFixture(t *testing.T, fields string) *fixture {
	t.Parallel()
	f := &fixture{t: t, namespace: server.Namespace(t), events: events.NewFakeRecorder(1000)}
	f.clock = testclock.NewFakePassiveClock(time.Date(2020, time.March, 26, 12, 0, 0, 0, time.UTC))
	notifier := notify.New(notify.Options{Client: outbound.NewClient(outbound.OperatorPolicy(), nil)})
	f.reconciler = &reconciler{client: server.Client, live: server.Client, recorder: f.events, notifier: notifier, Options: Options{
		Objects: cluster.NewStore(server.Client, server.Client), Calendar: f.clock, Poll: time.Minute,
		Routers: func(_ v1alpha1.Routing, target routing.Target) (routing.Router, error) {
			return istio.New(target, istio.Options{VirtualServices: []string{"model"}}), nil
		},
	}}
	t.Cleanup(f.notifier.Close)
	f.apply(`{apiVersion: v1, kind: Service, metadata: {name: model}, spec: {clusterIP: None, selector: {app: model}, ports: [{port: 80}]}}
---
{apiVersion: networking.istio.io/v1, kind: DestinationRule, metadata: {name: model}, spec: {host: model, subsets: [{name: v1, labels: {version: v1}}]}}`)
	f.route(`{route: [{destination: {host: model, subset: v1}}]}`)
	f.deploy("v1", 1)
	f.configure(fields)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) apply(text string) { f.t.Helper(); server.Apply(f.t, f.namespace, text) }

func (f *fixture) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: f.namespace, Name: name}
}

func (f *fixture) configure(fields string) {
	f.t.Helper()
	if !strings.Contains(fields, "template") {
		fields += " candidates: {deployments: {matchLabels: {app: model}}}, template: {spec: {service: model, routing: {istio: {virtualService: model}}}}"
	}
	f.apply(`{apiVersion: gavel.dev/v1alpha1, kind: AutoPromotion, metadata: {name: model, labels: {shard: a}}, spec: {` + fields + `}}`)
}

func (f *fixture) route(http string) {
	f.apply(`{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: model}, spec: {hosts: [model], http: [` + http + `]}}`)
}

func (f *fixture) deploy(version string, ready int) {
	f.t.Helper()
	f.apply(deploymentText(version, ready))
}

func deploymentText(version string, ready int) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: model-%[1]s, labels: {app: model}}
spec:
  replicas: 1
  selector: {matchLabels: {app: model, version: %[1]s}}
  template: {metadata: {labels: {app: model, version: %[1]s}}, spec: {containers: [{name: c, image: i}]}}
status: {replicas: 1, readyReplicas: %[2]d}`, version, ready)
}

func (f *fixture) auto() *v1alpha1.AutoPromotion {
	auto := &v1alpha1.AutoPromotion{}
	f.must(server.Client.Get(f.t.Context(), f.key("model"), auto))
	return auto
}

func (f *fixture) annotate(key, value string) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
	f.must(server.Client.Patch(f.t.Context(), f.auto(), client.RawPatch(types.MergePatchType, patch)))
}

func (f *fixture) pass() (time.Duration, error) {
	result, err := f.Reconcile(f.t.Context(), reconcile.Request{NamespacedName: f.key("model")})
	return result.RequeueAfter, err
}

// settle reconciles until the AutoPromotion stays as it is, letting the short waits that it asks for go by.
func (f *fixture) settle() {
	f.t.Helper()
	for range 20 {
		before := f.auto().ResourceVersion
		wait, err := f.pass()
		f.must(err)
		switch {
		case f.auto().ResourceVersion != before:
		case wait < f.Poll:
			f.wait(wait)
		default:
			return
		}
	}
	f.t.Fatalf("still changing: %+v", f.auto().Status)
}

func (f *fixture) wait(d time.Duration) { f.clock.SetTime(f.clock.Now().Add(d)) }

// night moves the clock to the next scheduled time.
func (f *fixture) night() {
	f.t.Helper()
	f.settle()
	f.clock.SetTime(f.auto().Status.NextScheduleTime.Time)
}

func (f *fixture) experiment(name string) *v1alpha1.Experiment {
	f.t.Helper()
	e := &v1alpha1.Experiment{}
	f.must(server.Client.Get(f.t.Context(), f.key(name), e))
	return e
}

func (f *fixture) shift(baseline, canary string, weight float64) {
	f.t.Helper()
	router, _ := f.Routers(v1alpha1.Routing{}, routing.Target{
		Namespace: f.namespace, Service: "model", Baseline: routing.Version{Name: baseline}, Canary: routing.Version{Name: canary},
	})
	for range 2 { // the subset, and then the destination
		changes, err := router.Changes(f.t.Context(), f.Objects, routing.Traffic{Weight: weight})
		f.must(err)
		f.must(routing.Apply(f.t.Context(), f.Objects, changes))
	}
}

func (f *fixture) readRoute(baseline, canary string) (routing.State, error) {
	return (&pass{reconciler: f.reconciler, auto: f.auto()}).read(f.t.Context(), baseline, canary)
}

func (f *fixture) setStatus(name string, status v1alpha1.ExperimentStatus) {
	f.t.Helper()
	e := f.experiment(name)
	e.Status = status
	f.must(server.Client.Status().Update(f.t.Context(), e))
}

// finish ends an Experiment, with the route as its outcome leaves it.
func (f *fixture) finish(name string, phase v1alpha1.Phase) {
	f.t.Helper()
	spec := f.experiment(name).Spec
	f.shift(spec.Baseline.Version, spec.Canary.Version, map[v1alpha1.Phase]float64{v1alpha1.Promoted: 100}[phase])
	f.setStatus(name, v1alpha1.ExperimentStatus{Phase: phase})
}

// want settles, and checks the state and the Experiments, each written as "name:baseline>canary".
func (f *fixture) want(reason, experiments string) {
	f.t.Helper()
	f.settle()
	var list v1alpha1.ExperimentList
	f.must(server.Client.List(f.t.Context(), &list, client.InNamespace(f.namespace)))
	var got []string
	for _, e := range list.Items {
		got = append(got, strings.TrimPrefix(e.Name, "model-")+":"+e.Spec.Baseline.Version+">"+e.Spec.Canary.Version)
	}
	if status := f.auto().Status; status.Reason != reason || strings.Join(got, " ") != experiments {
		f.t.Fatalf("got %s (%s) with %v, want %s with [%s]", status.Reason, status.Message, got, reason, experiments)
	}
}

func (f *fixture) wantMessage(part string) {
	f.t.Helper()
	if got := f.auto().Status.Message; !strings.Contains(got, part) {
		f.t.Errorf("got %q, want %q in it", got, part)
	}
}

// wantRoutes checks the subsets that the first route leads to, those that are defined, and the versions that have pods.
func (f *fixture) wantRoutes(destinations, subsets, running string) {
	f.t.Helper()
	items := func(kind, field string) []any {
		object, err := f.Objects.Get(f.t.Context(), schema.GroupVersionKind{Group: "networking.istio.io", Version: "v1", Kind: kind}, f.namespace, "model")
		f.must(err)
		found, _, _ := unstructured.NestedSlice(object.Object, "spec", field)
		return found
	}
	names := func(list []any, path ...string) (all []string) {
		for _, item := range list {
			name, _, _ := unstructured.NestedString(item.(map[string]any), path...)
			all = append(all, name)
		}
		return all
	}
	var deployments appsv1.DeploymentList
	f.must(server.Client.List(f.t.Context(), &deployments, client.InNamespace(f.namespace)))
	var scaled []string
	for _, d := range deployments.Items {
		if *d.Spec.Replicas > 0 {
			scaled = append(scaled, d.Spec.Template.Labels["version"])
		}
	}
	route := items("VirtualService", "http")[0].(map[string]any)["route"].([]any)
	got := fmt.Sprint(names(route, "destination", "subset"), names(items("DestinationRule", "subsets"), "name"), scaled)
	if want := fmt.Sprintf("[%s] [%s] [%s]", destinations, subsets, running); got != want {
		f.t.Errorf("destinations, subsets and running versions: got %s, want %s", got, want)
	}
}
