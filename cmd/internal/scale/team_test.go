package scale

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/experiments/workload"
	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/routing"
)

// part is one of the two kinds of Deployment that each team has. Its name is in theirs.
type part struct {
	name              string
	deployments, pods int
}

var (
	resting = part{"resting", 100, 2}
	rolling = part{"rolling", 10, 4}
)

const firstNamespace = "team-" + firstTeam

// No controller of Kubernetes' runs, so the Deployment's status says that one has seen the edits to come.
const (
	podTemplate = `{metadata: {labels: {app: APP}}, spec: {containers: [{name: app, image: "app:1", ports: [{containerPort: 8080}],
  env: [{name: MODE, value: live}], resources: {requests: {cpu: 100m, memory: 128Mi}}, readinessProbe: {httpGet: {path: /ready, port: 8080}}}]}}`
	workloadObjects = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {replicas: PODS, selector: {matchLabels: {app: APP}}, template: ` + podTemplate + `},
 status: {observedGeneration: 9, replicas: PODS, updatedReplicas: PODS, readyReplicas: PODS, availableReplicas: PODS}}
---
{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {clusterIP: None, selector: {app: APP}, ports: [{name: http, port: 8080}]}}
---
{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: NAME, labels: {part: PART}},
 spec: {hosts: [NAME], http: [{retries: {attempts: 2}, route: [{destination: {host: NAME}}]}]}}
---
{apiVersion: gavel.dev/v1alpha1, kind: AutoPromotion, metadata: {name: NAME}, spec: {workload: {deployment: NAME}, template: {spec: {
 analysis: {interval: 15s, delay: 20s, minStepDuration: 24h},
 metrics: [
  {name: failed-jobs, type: ErrorRate, tolerance: {absolute: 0.5%},
   events: 'jobs_total{pod=~"{{ .Pods }}",result="failed"}', total: 'jobs_total{pod=~"{{ .Pods }}"}'},
  {name: job-wait, type: Latency, quantile: 0.95, tolerance: {relative: 25%},
   histogram: 'job_wait_milliseconds{namespace="{{ .Namespace }}",pod=~"{{ .Pods }}"}'}]}}}}
`
	podTemplateHash = "7d9c5b6f48"
)

// app is the label of a Deployment's pods. It does not name the team, so that a template's hash holds for all teams.
func (p part) app(i int) string { return fmt.Sprintf("%s-%02d", p.name, i) }

// original is the Deployment from which the others are cloned.
func (p part) original() client.ObjectKey {
	return client.ObjectKey{Namespace: firstNamespace, Name: firstTeam + "-" + p.app(0)}
}

func podName(deployment string, i int) string {
	return fmt.Sprintf("%s-%s-x7k2%d", deployment, podTemplateHash, i)
}

// deployOriginal makes a Deployment with a ReplicaSet, pods, a Service, a route and an AutoPromotion.
func (f *fleet) deployOriginal(b *testing.B, p part) {
	ctx, api := b.Context(), f.server.Client
	names := strings.NewReplacer("NAME", p.original().Name, "APP", p.app(0), "PART", p.name, "PODS", fmt.Sprint(p.pods))
	f.server.Apply(b, firstNamespace, names.Replace(workloadObjects))
	var d appsv1.Deployment
	noError(b, api.Get(ctx, p.original(), &d))
	owner := metav1.NewControllerRef(&d, routing.DeploymentKind)
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: d.Name + "-" + podTemplateHash, Labels: d.Spec.Template.Labels,
			OwnerReferences: []metav1.OwnerReference{*owner},
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template},
	}
	noError(b, api.Create(ctx, set))
	set.Status = appsv1.ReplicaSetStatus{Replicas: int32(p.pods), ReadyReplicas: int32(p.pods), AvailableReplicas: int32(p.pods)}
	noError(b, api.Status().Update(ctx, set))
	noError(b, f.runPods(ctx, &d))
}

// awaitAdoption waits until the original is at rest, and returns how each of a team's Deployments differs from it.
func (f *fleet) awaitAdoption(b *testing.B, p part) (renamings [][]string) {
	await(b, func(ctx context.Context) (bool, error) {
		var auto v1alpha1.AutoPromotion
		if err := f.server.Client.Get(ctx, p.original(), &auto); err != nil || meta.IsStatusConditionTrue(auto.Status.Conditions, "Stalled") {
			return false, cmp.Or(err, errors.New(auto.Status.Message))
		}
		return auto.Status.Reason == string(v1alpha1.TemplateServing), nil
	})
	d := &unstructured.Unstructured{}
	d.SetGroupVersionKind(routing.DeploymentKind)
	noError(b, f.server.Client.Get(b.Context(), p.original(), d))
	version := workload.VersionOf(d)
	for i := range p.deployments {
		noError(b, unstructured.SetNestedField(d.Object, p.app(i), "spec", "template", "metadata", "labels", "app"))
		renamings = append(renamings, []string{p.app(0), p.app(i), version, workload.VersionOf(d)})
	}
	return renamings
}

func (f *fleet) runPods(ctx context.Context, d *appsv1.Deployment) error {
	for i := range int(*d.Spec.Replicas) {
		pod := &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec}
		pod.Namespace, pod.Name = d.Namespace, podName(d.Name, i)
		if err := client.IgnoreAlreadyExists(f.server.Client.Create(ctx, pod)); err != nil {
			return err
		}
		if err := f.server.Client.Status().Patch(ctx, pod, ready); err != nil {
			return err
		}
	}
	return nil
}

// push gives the rolling original a new image.
func (f *fleet) push(b *testing.B) {
	const patch = `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "app:2"}]`
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: firstNamespace, Name: rolling.original().Name}}
	noError(b, f.server.Client.Patch(b.Context(), d, client.RawPatch(types.JSONPatchType, []byte(patch))))
}

// awaitReleases waits until the first team's canaries have traffic and their routes have been checked.
func (f *fleet) awaitReleases(b *testing.B) []v1alpha1.Experiment {
	var experiments v1alpha1.ExperimentList
	f.waitForWeight(b, rolling.deployments, 10)
	await(b, func(ctx context.Context) (bool, error) {
		time.Sleep(time.Second)
		var autos v1alpha1.AutoPromotionList
		err := errors.Join(f.server.Client.List(ctx, &autos), f.server.Client.List(ctx, &experiments))
		return !slices.ContainsFunc(autos.Items, func(auto v1alpha1.AutoPromotion) bool {
			r := workload.Decode(auto.Status.Workload.Checkpoint).Release
			return r != nil && r.CheckedSelectors == ""
		}), err
	})
	return experiments.Items
}

// fingerprints lists each Experiment's, and that of a team's clone of it. With the first, the clone would start again.
func fingerprints(b *testing.B, experiments []v1alpha1.Experiment, team int) (renaming []string) {
	for _, e := range experiments {
		var cloned v1alpha1.ExperimentSpec
		text, err := json.Marshal(e.Spec)
		noError(b, errors.Join(err, json.Unmarshal(bytes.ReplaceAll(text, []byte(firstTeam), []byte(markOf(team))), &cloned)))
		renaming = append(renaming, spec.Fingerprint(e.Spec), spec.Fingerprint(cloned))
	}
	return renaming
}

// runCopies gives each of the first team's copies its ready pods, until the benchmark ends.
func (f *fleet) runCopies(b *testing.B) {
	ctx, copies, done := b.Context(), inform(b, f.server, appsv1.SchemeGroupVersion.WithResource("deployments"), v1alpha1.CopyOfLabel), make(chan struct{})
	run := func(object *unstructured.Unstructured) error {
		var d appsv1.Deployment
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &d); err != nil {
			return err
		}
		if err := f.runPods(ctx, &d); err != nil {
			return err
		}
		status := fmt.Appendf(nil, `{"status": {"observedGeneration": %d, "replicas": %d, "updatedReplicas": %[2]d, "readyReplicas": %[2]d, "availableReplicas": %[2]d}}`,
			d.Generation, *d.Spec.Replicas)
		return client.IgnoreNotFound(f.server.Client.Status().Patch(ctx, &d, client.RawPatch(types.MergePatchType, status)))
	}
	b.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for seen := map[types.UID]int64{}; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			for _, object := range copies.List() {
				// A copy is made with no replicas.
				if d := object.(*unstructured.Unstructured); d.GetGeneration() > max(1, seen[d.GetUID()]) && d.GetNamespace() == firstNamespace {
					if seen[d.GetUID()] = d.GetGeneration(); ctx.Err() == nil {
						if err := run(d); err != nil && ctx.Err() == nil {
							b.Error(err)
						}
					}
				}
			}
		}
	}()
}

// teamsStore answers for the rolling Deployments and their copies, and counts how often a query names one at rest.
func teamsStore(b *testing.B, t *traffic, askedAtRest *atomic.Int64) *store {
	return serve(b, &prometheustest.Synthetic{Pods: func(namespace, name string, start, end time.Time) []prometheustest.Pod {
		if !strings.HasPrefix(name, strings.TrimPrefix(namespace, "team-")) {
			return nil
		} else if strings.Contains(name, resting.name) {
			askedAtRest.Add(1)
		}
		pods, canary := make([]prometheustest.Pod, rolling.pods), strings.Contains(name, "-canary-")
		if canary {
			pods = pods[:2]
		}
		for i := range pods {
			pods[i] = t.pod(podName(name, i), canary, start, end)
			pods[i].Version, pods[i].Workload = "latest", name
		}
		return pods
	}})
}
