// Package cluster reads and writes routing objects through a Kubernetes API server.
package cluster

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/routing"
)

// NewStore returns a store that reads through reader, which may be a cache, and writes through writer.
func NewStore(reader client.Reader, writer client.Client) routing.Store {
	// Strict, because an older CRD would otherwise drop a field in silence:
	// a mirror that loses its percentage copies every request.
	strict := client.WithFieldValidation(writer, metav1.FieldValidationStrict)
	return store{reader: reader, writer: client.WithFieldOwner(strict, routing.FieldManager)}
}

type store struct {
	reader client.Reader
	writer client.Client
}

func (s store) Get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	if err := s.reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); err != nil {
		return nil, err
	}
	return object, nil
}

func (s store) List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := s.reader.List(ctx, list, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	// A cache lists in no order, and a router must choose alike each time.
	slices.SortFunc(list.Items, byName)
	return list.Items, nil
}

func byName(a, b unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) }

func (s store) Write(ctx context.Context, change routing.Change) (*unstructured.Unstructured, error) {
	switch {
	case change.Before == nil:
		object := change.After.DeepCopy()
		return object, s.writer.Create(ctx, object)
	case change.Unowned && !change.Status:
		return s.writeUnowned(ctx, change)
	}
	return s.patch(ctx, change)
}

func (s store) patch(ctx context.Context, change routing.Change) (*unstructured.Unstructured, error) {
	object := change.After.DeepCopy()
	patch := client.MergeFromWithOptions(change.Before, client.MergeFromWithOptimisticLock{})
	if change.Status {
		return object, s.writer.Status().Patch(ctx, object, patch)
	}
	return object, s.writer.Patch(ctx, object, patch)
}
