package autopromotion

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
)

func (p *pass) scale(ctx context.Context, name string, replicas int32) error {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: p.auto.Namespace, Name: name}}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	return p.client.SubResource("scale").Patch(ctx, d, patch, client.WithSubResourceBody(&autoscalingv1.Scale{}))
}

// noteSizes keeps the sizes of a superseded version's Deployments, and reports whether that has yet to be stored.
func (p *pass) noteSizes(version string, running []appsv1.Deployment) (unstored bool) {
	tried := entryOf(p.status.Tried, version)
	for _, d := range running {
		if _, noted := tried.Replicas[d.Name]; !noted && tried.Outcome == v1alpha1.OutcomeSuperseded {
			if tried.Replicas == nil {
				tried.Replicas = map[string]int32{}
			}
			tried.Replicas[d.Name], unstored = ptr.Deref(d.Spec.Replicas, 1), true
		}
	}
	return unstored
}

// deploymentsOf returns what runs of a version, and the former sizes of its Deployments that Gavel has scaled to zero.
func (p *pass) deploymentsOf(
	ctx context.Context, version string,
) (running deployed, stopped map[string]int32, err error) {
	releases, err := p.releases(ctx)
	running, stopped = deployedAs(releases, version), map[string]int32{}
	for name, replicas := range entryOf(p.status.Tried, version).Replicas {
		d, failure := p.Objects.Get(ctx, routing.DeploymentKind, p.auto.Namespace, name)
		if failure != nil {
			err = cmp.Or(err, client.IgnoreNotFound(failure))
			continue
		}
		// The Deployment may have been given another version since.
		label, _, _ := unstructured.NestedString(d.Object, "spec", "template", "metadata", "labels", p.versionLabel())
		if now, _, _ := unstructured.NestedInt64(d.Object, "spec", "replicas"); now == 0 && label == version {
			stopped[name] = replicas
		}
	}
	return running, stopped, err
}

// restart gives the previous version its pods and its place in the route, and says what it still lacks.
// A revision needs neither: it starts when requests come, and its router adds its entry with the traffic.
func (p *pass) restart(ctx context.Context, r *v1alpha1.Reversal) (lacking string, err error) {
	if p.selector == nil {
		return "", nil
	}
	running, stopped, err := p.deploymentsOf(ctx, r.To)
	if err != nil {
		return "", err
	}
	for name, replicas := range stopped {
		p.afterStoring(func(ctx context.Context) error { return p.scale(ctx, name, replicas) })
	}
	if len(stopped) > 0 || !running.ready {
		p.wakeAt(p.now.Add(podsPoll))
		return "its pods to be ready", nil
	}
	router, err := p.router(r.From, r.To)
	if err != nil {
		return "", err
	}
	changes, err := router.Changes(ctx, p.Objects, routing.Traffic{})
	if len(changes) > 0 {
		// The time is stored before the write, so that a crash cannot cut the wait short.
		r.RoutedAt = &metav1.MicroTime{Time: p.now}
		p.afterStoring(func(ctx context.Context) error { return routing.Apply(ctx, p.Objects, changes) })
	}
	if r.RoutedAt != nil && !p.waited(r.RoutedAt.Time, p.settle) || len(changes) > 0 {
		return "the proxies to learn of its destination", err
	}
	return "", err
}

// podsPoll is short, as a person waits for a rollback, and a look reads only the cache.
const podsPoll = 2 * time.Second
