package scale

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
)

// versions are those of each service's pods.
var versions = []string{"v1", "v1", "v1", "v1", "v2", "v2"}

func namespaceOf(service int) string { return fmt.Sprintf("team-%d", service / *perNamespace) }
func nameOf(service int) string      { return fmt.Sprintf("service-%d", service) }
func podOf(service, pod int) string {
	return fmt.Sprintf("%s-%s-7d9c5b6f48-x%d", nameOf(service), versions[pod], pod)
}

const routeObjects = `
{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {clusterIP: None, selector: {app: NAME}, ports: [{name: http, port: 80}]}}
---
{apiVersion: networking.istio.io/v1, kind: DestinationRule, metadata: {name: NAME},
 spec: {host: NAME, subsets: [{name: v1, labels: {version: v1}}, {name: v2, labels: {version: v2}}]}}
---
{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: NAME, labels: {part: rolling}},
 spec: {hosts: [NAME], http: [{retries: {attempts: 2},
 route: [{destination: {host: NAME, subset: v1}, weight: 100}, {destination: {host: NAME, subset: v2}, weight: 0}]}]}}
`

const deploymentObject = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME-%[1]s}, spec: {selector: {matchLabels: {app: NAME, version: %[1]s}},
 template: {metadata: {labels: {app: NAME, version: %[1]s}}, spec: {containers: [{name: app, image: "app:%[1]s"}]}}}}
`

const podObject = `---
{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: NAME, version: %[2]s}}, spec: {containers: [{name: app, image: "app:%[2]s"}]}}
`

var ready = client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`))

// fleet is a cluster of services, each with a route, two Deployments and six ready pods.
type fleet struct {
	server   *kubetest.Server
	deployed int
	clones   int
	routes   cache.Store
}

func newFleet(b *testing.B) *fleet {
	server, err := kubetest.Start(kubetest.Options{})
	noError(b, err)
	b.Cleanup(func() { noError(b, server.Stop()) })
	resource := schema.GroupVersionResource{Group: "networking.istio.io", Version: "v1", Resource: "virtualservices"}
	return &fleet{server: server, routes: inform(b, server, resource, "part=rolling")}
}

// inform keeps the objects that a label selector picks up to date.
func inform(b *testing.B, server *kubetest.Server, resource schema.GroupVersionResource, selector string) cache.Store {
	informer := dynamicinformer.NewFilteredDynamicInformer(dynamic.NewForConfigOrDie(server.Config), resource, "", 0, nil,
		func(options *metav1.ListOptions) { options.LabelSelector = selector }).Informer()
	go informer.RunWithContext(b.Context())
	return informer.GetStore()
}

func each(b *testing.B, from, to int, do func(service int) error) {
	var group errgroup.Group
	group.SetLimit(16)
	for service := from; service < to; service++ {
		group.Go(func() error { return do(service) })
	}
	noError(b, group.Wait())
}

func (f *fleet) deploy(b *testing.B, services int) {
	ctx := b.Context()
	each(b, f.deployed, services, func(service int) error {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceOf(service)}}
		if err := client.IgnoreAlreadyExists(f.server.Client.Create(ctx, namespace)); err != nil {
			return err
		}
		text := routeObjects + fmt.Sprintf(deploymentObject, "v1") + fmt.Sprintf(deploymentObject, "v2")
		for pod, version := range versions {
			text += fmt.Sprintf(podObject, podOf(service, pod), version)
		}
		for _, object := range kubetest.Parse(b, strings.ReplaceAll(text, "NAME", nameOf(service))) {
			object.SetNamespace(namespace.Name)
			err := f.server.Client.Create(ctx, object)
			if err == nil && object.GetKind() == "Pod" {
				err = f.server.Client.Status().Patch(ctx, object, ready)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	f.deployed = max(f.deployed, services)
}

// submit creates Experiments with the default metrics, which stay at their first step, and deletes them at the end.
func (f *fleet) submit(b *testing.B, services int, interval time.Duration) {
	experiment := func(service int) *v1alpha1.Experiment {
		e := &v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Namespace: namespaceOf(service), Name: nameOf(service)}}
		e.Spec.Baseline.Version, e.Spec.Canary.Version = "v1", "v2"
		e.Spec.Service = v1alpha1.Name(e.Name)
		e.Spec.Routing.Istio = &v1alpha1.IstioRouting{VirtualService: v1alpha1.Reference(e.Spec.Service)}
		e.Spec.Analysis = v1alpha1.Analysis{Interval: v1alpha1.Duration(interval.String()), Delay: v1alpha1.Duration(delay.String()), MinStepDuration: "24h"}
		return e
	}
	each(b, 0, services, func(service int) error { return f.server.Client.Create(b.Context(), experiment(service)) })
	noFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))
	b.Cleanup(func() {
		ctx := context.WithoutCancel(b.Context())
		each(b, 0, services, func(service int) error {
			if err := f.server.Client.Patch(ctx, experiment(service), noFinalizers); err != nil {
				return err
			}
			return f.server.Client.Delete(ctx, experiment(service))
		})
	})
}

// reads counts the gets and lists that the API server has answered, of the kinds that Gavel reads.
// Renewed watches are not among them. Neither are Services, which the server also reads for itself.
func (f *fleet) reads(b *testing.B) (n float64) {
	client, err := rest.HTTPClientFor(f.server.Config)
	noError(b, err)
	for _, requests := range scrape(b, client, strings.TrimSuffix(f.server.Config.Host, "/")+"/metrics")["apiserver_request_total"].Metric {
		verb, resource := label(requests, "verb"), label(requests, "resource")
		ours := slices.Contains([]string{"gavel.dev", "networking.istio.io", "apps"}, label(requests, "group")) || resource == "pods" || resource == "secrets"
		if ours && (verb == "GET" || verb == "LIST") {
			n += requests.Counter.GetValue()
		}
	}
	return n
}

// waitForWeight returns how long it took until that many routes gave their canary the weight, and the others none.
func (f *fleet) waitForWeight(b *testing.B, services int, weight int64) time.Duration {
	started, total := time.Now(), int64(0)
	for ; time.Since(started) < 10*time.Minute; time.Sleep(200 * time.Millisecond) {
		total = 0
		for _, route := range f.routes.List() {
			http, _, _ := unstructured.NestedFieldNoCopy(route.(*unstructured.Unstructured).Object, "spec", "http")
			for _, canary := range http.([]any)[0].(map[string]any)["route"].([]any)[1:] {
				held, _, _ := unstructured.NestedInt64(canary.(map[string]any), "weight")
				total += held
			}
		}
		if total == weight*int64(services) {
			return time.Since(started)
		}
	}
	b.Fatalf("the canaries' weights add up to %d, not %d each", total, weight)
	return 0
}
