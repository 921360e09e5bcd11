package kubetest

import (
	"errors"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FieldManager is the writer that Apply acts as.
const FieldManager = "kubetest"

// Namespace creates a fresh namespace and returns its name.
func (s *Server) Namespace(t testing.TB) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	if err := s.Client.Create(t.Context(), namespace); err != nil {
		t.Fatalf("creating a namespace: %v", err)
	}
	return namespace.Name
}

// Apply creates or updates the objects of a YAML text, with the statuses that they hold.
// It puts them in the given namespace; given none, each stays in its own.
func (s *Server) Apply(t testing.TB, namespace, text string) {
	t.Helper()
	for _, object := range Parse(t, text) {
		namespaced, err := s.Client.IsObjectNamespaced(object)
		if err == nil && namespaced && namespace != "" {
			object.SetNamespace(namespace)
		}
		_, hasStatus := object.Object["status"]
		manager := client.FieldOwner(FieldManager)
		if err == nil {
			err = s.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object.DeepCopy()), manager, client.ForceOwnership)
		}
		if err == nil && hasStatus {
			err = s.Client.Status().Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), manager, client.ForceOwnership)
		}
		if err != nil {
			t.Fatalf("applying %s %s: %v", object.GetKind(), object.GetName(), err)
		}
	}
}

// Parse returns the objects of a YAML text.
func Parse(t testing.TB, text string) []*unstructured.Unstructured {
	t.Helper()
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return objects
		case err != nil:
			t.Fatalf("parsing objects: %v", err)
		case object != nil:
			objects = append(objects, object)
		}
	}
}
