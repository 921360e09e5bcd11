package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/cluster"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

var (
	server         *kubetest.Server
	configMapKind  = schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}
	deploymentKind = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}
)

func TestMain(m *testing.M) {
	var err error
	if server, err = kubetest.Start(kubetest.Options{}); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := server.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func newCache(t *testing.T, config *rest.Config, namespaces ...string) *cluster.Cache {
	return cluster.NewCache(t.Context(), dynamic.NewForConfigOrDie(config), server.Client, namespaces)
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}", name, value)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func TestCacheShowsItsOwnWritesAtOnce(t *testing.T) {
	ctx, namespace, cache := t.Context(), server.Namespace(t), newCache(t, server.Config)
	server.Apply(t, namespace, configMap("a", "0"))
	for i := range 100 {
		before, err := cache.Get(ctx, configMapKind, namespace, "a")
		if err != nil {
			t.Fatal(err)
		}
		if got, _, _ := unstructured.NestedString(before.Object, "data", "value"); got != fmt.Sprint(i) {
			t.Fatalf("read %s after writing %d", got, i)
		}
		after := before.DeepCopy()
		after.Object["data"] = map[string]any{"value": fmt.Sprint(i + 1)}
		if _, err := cache.Write(ctx, routing.Change{Before: before, After: after}); err != nil {
			t.Fatal(err)
		}
	}
	if err := server.Client.Delete(ctx, withNamespace(kubetest.Parse(t, configMap("a", ""))[0], namespace)); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the deletion shows", func() bool {
		_, err := cache.Get(ctx, configMapKind, namespace, "a")
		return apierrors.IsNotFound(err)
	})
}

func withNamespace(object *unstructured.Unstructured, namespace string) *unstructured.Unstructured {
	object.SetNamespace(namespace)
	return object
}

func TestTrackingFollowsWhatWasRead(t *testing.T) {
	ctx, namespace, cache := t.Context(), server.Namespace(t), newCache(t, server.Config)
	server.Apply(t, namespace, configMap("a", "0"))
	one, oneChanged := cache.Track()
	all, allChanged := cache.Track()
	_, getErr := one.Get(ctx, configMapKind, namespace, "a")
	_, listErr := all.List(ctx, configMapKind, namespace)
	if err := errors.Join(getErr, listErr); err != nil || oneChanged() || allChanged() {
		t.Fatalf("error %v; changed with no write: %t, %t", err, oneChanged(), allChanged())
	}
	server.Apply(t, namespace, configMap("b", "0"))
	eventually(t, "the list has changed", allChanged)
	if oneChanged() {
		t.Error("another object's change counts as this one's")
	}
	server.Apply(t, namespace, configMap("a", "1"))
	eventually(t, "the object has changed", oneChanged)
}

func TestASearchIsOutdatedOnlyByWhatItWouldShow(t *testing.T) {
	ctx, namespace, cache := t.Context(), server.Namespace(t), newCache(t, server.Config)
	kind := schema.GroupVersionKind{Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler"}
	autoscaler := func(name string, least, now int) {
		server.Apply(t, namespace, fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %[1]s},
 spec: {minReplicas: %d, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}}, status: {desiredReplicas: %[3]d}}`,
			name, least, now))
	}
	autoscaler("web", 1, 1)
	objects, changed := cache.Track()
	found, err := objects.(object.Searcher).Search(ctx, kind, namespace, object.Naming("web"))
	if err != nil || len(found) != 1 {
		t.Fatalf("found %d: %v", len(found), err)
	}
	autoscaler("web", 1, 5)
	autoscaler("other", 1, 1)
	eventually(t, "the cache shows both", func() bool {
		_, err := cache.Get(ctx, kind, namespace, "other")
		return err == nil
	})
	if changed() {
		t.Error("a status that the cache leaves out, or another object, counts as a change")
	}
	autoscaler("web", 2, 5)
	eventually(t, "the search is outdated", changed)
}

func TestAViewOfOneNamespaceListsNoOtherFromTheAPIServer(t *testing.T) {
	ctx, own, other, cache := t.Context(), server.Namespace(t), server.Namespace(t), newCache(t, server.Config)
	server.Apply(t, other, configMap("refers", "to-"+own)+"\n---\n"+configMap("unrelated", "0"))
	live := &listCounter{Store: cluster.NewStore(server.Client, server.Client), lists: map[string]int{}}
	view := cache.Around(own, live)
	if _, err := view.List(ctx, configMapKind, ""); err != nil || live.lists[""] != 1 {
		t.Fatalf("a kind that is not watched was listed %v: %v", live.lists, err)
	}
	if _, err := cache.Get(ctx, configMapKind, other, "refers"); err != nil {
		t.Fatal(err)
	}
	server.Apply(t, own, configMap("new", "0"))
	found, err := view.List(ctx, configMapKind, "")
	if err != nil || len(found) != 2 || found[0].GetName() != "new" || found[1].GetName() != "refers" || live.lists[""] != 1 {
		t.Errorf("found %v with the lists %v: %v", found, live.lists, err)
	}
}

func TestAControllerOfSomeNamespacesSeesTheRoutesOfEach(t *testing.T) {
	own, other := server.Namespace(t), server.Namespace(t)
	server.Apply(t, other, configMap("refers", "to-"+own))
	live := &listCounter{Store: cluster.NewStore(server.Client, server.Client), lists: map[string]int{}}
	found, err := newCache(t, server.Config, own, other).Around(own, live).List(t.Context(), configMapKind, "")
	if err != nil || len(found) != 1 || live.lists[""] != 0 {
		t.Errorf("found %v with the lists %v: %v", found, live.lists, err)
	}
}

// listCounter counts lists by their namespace.
type listCounter struct {
	routing.Store
	lists map[string]int
}

func (c *listCounter) List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	c.lists[namespace]++
	return c.Store.List(ctx, kind, namespace)
}

func TestWriteKeepsWhatTheCacheLeavesOut(t *testing.T) {
	ctx, namespace, cache := t.Context(), server.Namespace(t), newCache(t, server.Config)
	server.Apply(t, namespace, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {app: a}},
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}}}`)
	before, err := cache.Get(ctx, deploymentKind, namespace, "a")
	if err != nil {
		t.Fatal(err)
	}
	after := before.DeepCopy()
	after.SetLabels(map[string]string{"idle": "true"})
	stored, err := cache.Write(ctx, routing.Change{Before: before, After: after})
	if err != nil {
		t.Fatal(err)
	}
	_, cached, _ := unstructured.NestedSlice(before.Object, "spec", "template", "spec", "containers")
	_, kept, _ := unstructured.NestedSlice(stored.Object, "spec", "template", "spec", "containers")
	if cached || !kept || stored.GetGeneration() != 1 {
		t.Errorf("containers cached: %t, kept: %t; generation %d", cached, kept, stored.GetGeneration())
	}
}

func TestSearchFindsAnObjectOnAnyPage(t *testing.T) {
	const objects = 450
	ctx, namespace := t.Context(), server.Namespace(t)
	for i := range objects {
		server.Apply(t, namespace, configMap(fmt.Sprintf("n%03d", i), fmt.Sprint("group-", i%150)))
	}
	cache := newCache(t, server.Config, namespace)
	all, listErr := cache.List(ctx, configMapKind, namespace)
	found, searchErr := cache.Search(ctx, configMapKind, "", func(text string) bool { return strings.Contains(text, `"value":"group-149"`) })
	var names []string
	for _, object := range found {
		names = append(names, object.GetName())
	}
	if err := errors.Join(listErr, searchErr); err != nil || len(all) != objects || !slices.Equal(names, []string{"n149", "n299", "n449"}) {
		t.Errorf("listed %d and found %q: %v", len(all), names, err)
	}
}

func TestCachedPodsShowWhetherTheyServe(t *testing.T) {
	ctx, namespace := t.Context(), server.Namespace(t)
	for name, status := range map[string]string{
		"ready":   `{"phase": "Running", "conditions": [{"type": "Initialized", "status": "False"}, {"type": "Ready", "status": "True"}]}`,
		"unready": `{"phase": "Running", "conditions": [{"type": "Initialized", "status": "True"}, {"type": "Ready", "status": "False"}]}`,
		"new":     `{}`,
		"ended":   `{"phase": "Failed", "conditions": [{"type": "Ready", "status": "True"}]}`,
	} {
		text := fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}", name)
		server.Apply(t, namespace, text)
		patch := client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`))
		if err := server.Client.Status().Patch(ctx, withNamespace(kubetest.Parse(t, text)[0], namespace), patch); err != nil {
			t.Fatal(err)
		}
	}
	got, err := workload.Capacity(ctx, newCache(t, server.Config), namespace, workload.Selectors{Canary: labels.Set{"app": "a"}})
	want := (routing.Capacity{Known: true, Canary: 1, Template: got.Template})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWhatIsOutOfSightFailsAtOnce(t *testing.T) {
	ctx, namespace := t.Context(), server.Namespace(t)
	stranger := rest.CopyConfig(server.Config)
	stranger.Impersonate.UserName = "stranger"
	if _, err := newCache(t, stranger).List(ctx, configMapKind, namespace); !apierrors.IsForbidden(err) {
		t.Errorf("without the right to list: %v", err)
	}
	if _, err := newCache(t, server.Config, namespace).List(ctx, configMapKind, "default"); !errors.Is(err, routing.ErrNotCovered) {
		t.Errorf("in another namespace: %v", err)
	}
}

func TestKindWorksOnceItIsInstalled(t *testing.T) {
	ctx, cache := t.Context(), newCache(t, server.Config)
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Late"}
	if _, err := cache.List(ctx, kind, "default"); !meta.IsNoMatchError(err) {
		t.Fatalf("before the CRD: %v", err)
	}
	server.Apply(t, "", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: lates.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Late, plural: lates},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	eventually(t, "the kind can be listed", func() bool {
		_, err := cache.List(ctx, kind, "default")
		return err == nil
	})
}
