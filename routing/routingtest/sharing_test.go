package routingtest_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/routingtest"
)

type witness struct {
	testing.TB
	failed bool
}

func (w *witness) Errorf(string, ...any) { w.failed = true }

func TestSharedNoticesAChangeInPlace(t *testing.T) {
	pod := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod"}}
	w := &witness{}
	t.Run("a careless router", func(t *testing.T) {
		w.TB = t
		pods, err := routingtest.Shared(w, routing.NewMemory(pod)).List(t.Context(), pod.GroupVersionKind(), "")
		if err != nil {
			t.Fatal(err)
		}
		pods[0].SetName("changed")
	})
	if !w.failed {
		t.Error("the change went unnoticed")
	}
}
