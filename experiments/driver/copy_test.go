package driver_test

import (
	"context"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/wire"
)

const (
	podStart = 7 * time.Second

	releaseSpec = `
release: {}
baseline: {version: v1, deployment: shop}
canary: {version: v2, deployment: shop-canary}
`
	byPodsSpec = `{service: "", routing: {istio: null, replicas: {}}}`
)

// cluster holds a release's two Deployments. It scales the copy to the stored status, as an AutoPromotion does.
type cluster struct {
	*world
	baseline, ready int
	// room is the most pods that the copy can have, and nextAt when one more is ready.
	room   int
	nextAt time.Time
	// container is the status of a container of the copy.
	container map[string]any
	gone      bool
}

func (w *world) release(byPods bool) *cluster {
	c := &cluster{world: w, baseline: 10, room: math.MaxInt}
	if w.edit(releaseSpec); byPods {
		w.edit(byPodsSpec)
		w.driver.Routers = wire.Router
	}
	w.driver.Objects, w.afterTick = objects{Reader: c, world: w}, c.scale
	return c
}

func (c *cluster) byPods() bool { return c.stored.Spec.Routing.Replicas != nil }

// scale starts pods one after another, and brings the next tick forward for each, as the controller's watch does.
func (c *cluster) scale() {
	want, now, before := 0, c.clock.Now(), c.ready
	if pods := c.stored.Status.Pods; pods != nil {
		want = min(int(pods.Wanted), c.room)
	}
	switch {
	case c.ready >= want:
		c.ready, c.nextAt = want, time.Time{}
	case c.nextAt.IsZero():
		c.nextAt = now.Add(podStart)
	case !now.Before(c.nextAt):
		c.ready, c.nextAt = c.ready+1, now.Add(time.Second)
	}
	if c.followPods(); c.ready != before {
		c.result.Next = now
	} else if !c.nextAt.IsZero() && c.nextAt.Before(c.result.Next) {
		c.result.Next = c.nextAt
	}
}

func (c *cluster) followPods() {
	if share := math.Round(100 * float64(c.ready) / float64(c.ready+c.baseline)); c.byPods() && share != c.weight() {
		c.meddle(share)
	}
}

// limit takes pods away at once.
func (c *cluster) limit(room int) {
	c.room, c.ready = room, min(c.ready, room)
	c.followPods()
}

func (c *cluster) Get(
	_ context.Context, kind schema.GroupVersionKind, _, name string,
) (*unstructured.Unstructured, error) {
	ready := map[string]int{"shop": c.baseline, "shop-canary": c.ready}[name]
	if kind.Kind != "Deployment" || c.gone && name == "shop-canary" {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	metadata := map[string]any{"name": name, "labels": map[string]any{"app": name}}
	return &unstructured.Unstructured{Object: map[string]any{
		"metadata": metadata, "status": map[string]any{"readyReplicas": int64(ready)},
		"spec": map[string]any{"replicas": int64(ready), "template": map[string]any{"metadata": metadata}},
	}}, nil
}

func (c *cluster) List(_ context.Context, kind schema.GroupVersionKind, _ string) ([]unstructured.Unstructured, error) {
	if kind.Kind != "Pod" || c.container == nil {
		return nil, nil
	}
	return []unstructured.Unstructured{{Object: map[string]any{
		"metadata": map[string]any{"name": "shop-canary-x", "labels": map[string]any{"app": "shop-canary"}},
		"status":   map[string]any{"containerStatuses": []any{c.container}},
	}}}, nil
}

func (c *cluster) killForMemory() {
	c.container = map[string]any{
		"name": "app", "restartCount": int64(1),
		"lastState": map[string]any{"terminated": map[string]any{"reason": "OOMKilled", "exitCode": int64(137)}},
	}
}

func (c *cluster) expectPods(want v1alpha1.PodCounts) {
	c.t.Helper()
	if got := c.stored.Status.Pods; got == nil || *got != want {
		c.t.Fatalf("status.pods is %+v, want %+v", got, want)
	}
}
