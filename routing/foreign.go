package routing

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// AllowNamespaces is the annotation by which a route lets rollouts in other namespaces shift it.
// Its value lists them, with commas between.
const AllowNamespaces = "gavel.dev/allow-namespaces"

// Allows reports whether a namespace's rollouts may shift a route.
func Allows(route metav1.Object, namespace string) bool {
	names := func(entry string) bool { return strings.TrimSpace(entry) == namespace }
	return route.GetNamespace() == namespace ||
		slices.ContainsFunc(strings.Split(route.GetAnnotations()[AllowNamespaces], ","), names)
}

// Locate reads NAMESPACE/NAME, or a NAME in the given namespace.
func Locate(reference, namespace string) types.NamespacedName {
	if other, name, found := strings.Cut(reference, "/"); found {
		return types.NamespacedName{Namespace: other, Name: name}
	}
	return types.NamespacedName{Namespace: namespace, Name: reference}
}

// Reference is the reverse of Locate.
func Reference(route metav1.Object, namespace string) string {
	if route.GetNamespace() == namespace {
		return route.GetName()
	}
	return route.GetNamespace() + "/" + route.GetName()
}
