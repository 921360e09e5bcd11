// Package object reads and edits unstructured objects, for the routers.
// Its accessors give zero values for fields that are absent or of another type.
package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
)

// Fields is a JSON object.
type Fields = map[string]any

// Route gets the object that holds a split. Its absence is a refusal.
func Route(ctx context.Context, objects routing.Reader, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	route, err := objects.Get(ctx, kind, namespace, name)
	switch {
	case apierrors.IsNotFound(err):
		return nil, fault.Errorf(fault.RouteMissing, "%s %s does not exist in namespace %s; create it, or correct its name under spec.routing", kind.Kind, name, namespace)
	case meta.IsNoMatchError(err):
		return nil, NotInstalled(kind)
	case err != nil:
		return nil, fmt.Errorf("reading %s %s: %w", kind.Kind, name, err)
	}
	return route, nil
}

// NotInstalled is the refusal for a kind of route that the cluster does not serve.
func NotInstalled(kind schema.GroupVersionKind) error {
	return fault.Errorf(fault.RouteMissing, "the cluster does not serve %s in %s; install its CRD, or choose another router", kind.Kind, kind.GroupVersion())
}

// Hidden reports whether err says that the reader has no sight of an object, which may yet exist.
func Hidden(err error) bool {
	return errors.Is(err, routing.ErrNotCovered) || apierrors.IsForbidden(err)
}

// Absent reports whether err says that an object does not exist.
func Absent(err error) bool {
	return apierrors.IsNotFound(err) || meta.IsNoMatchError(err)
}

// Changes returns the change from before to after: none, if they are equal.
func Changes(before, after *unstructured.Unstructured, withdraws bool) []routing.Change {
	if reflect.DeepEqual(before.Object, after.Object) {
		return nil
	}
	return []routing.Change{{Before: before, After: after, Withdraws: withdraws}}
}

// ChangesOr returns the changes or, if there are none, the refusal. That comes again once they are written.
func ChangesOr(changes []routing.Change, refusal error) ([]routing.Change, error) {
	if len(changes) > 0 {
		return changes, nil
	}
	return nil, refusal
}

// Name returns an object's kind and name, for messages.
func Name(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + object.GetName()
}

// ID identifies an object among all that routers change.
func ID(object *unstructured.Unstructured) string {
	return object.GroupVersionKind().GroupKind().String() + "/" + object.GetNamespace() + "/" + object.GetName()
}

// Copy returns a deep copy.
func Copy(fields Fields) Fields { return runtime.DeepCopyJSON(fields) }

func get[T any](fields Fields, path []string) (T, bool) {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	typed, ok := value.(T)
	return typed, ok
}

// Map returns the object at a path, not a copy.
func Map(fields Fields, path ...string) Fields {
	value, _ := get[Fields](fields, path)
	return value
}

// Ensure returns the object at a path, which it creates if need be.
func Ensure(fields Fields, path ...string) Fields {
	for _, key := range path {
		if Map(fields, key) == nil {
			fields[key] = Fields{}
		}
		fields = Map(fields, key)
	}
	return fields
}

// Items returns the objects of the list at a path, not copies. An item of another type becomes an empty object.
func Items(fields Fields, path ...string) []Fields {
	list, _ := get[[]any](fields, path)
	items := make([]Fields, len(list))
	for i, item := range list {
		if items[i], _ = item.(Fields); items[i] == nil {
			items[i] = Fields{}
		}
	}
	return items
}

// SetItems stores a list. Given no items, it removes a list that had some.
func SetItems(fields Fields, key string, items []Fields) {
	if len(items) == 0 {
		if len(Items(fields, key)) > 0 {
			delete(fields, key)
		}
		return
	}
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item
	}
	fields[key] = list
}

// String returns the string at a path.
func String(fields Fields, path ...string) string {
	value, _ := get[string](fields, path)
	return value
}

// Strings returns the map of strings at a path.
func Strings(fields Fields, path ...string) map[string]string {
	values := map[string]string{}
	for key, value := range Map(fields, path...) {
		if text, ok := value.(string); ok {
			values[key] = text
		}
	}
	return values
}

// Bool returns the boolean at a path.
func Bool(fields Fields, path ...string) bool {
	value, _ := get[bool](fields, path)
	return value
}

// Int returns the whole number at a path, and whether there is one.
func Int(fields Fields, path ...string) (int64, bool) {
	if value, ok := get[float64](fields, path); ok {
		return int64(value), float64(int64(value)) == value
	}
	return get[int64](fields, path)
}

// Weight returns the weight under a key, or the default if there is none. It is -1 for a value that is no weight.
func Weight(fields Fields, key string, absent int64) int64 {
	if fields[key] == nil {
		return absent
	}
	if weight, ok := Int(fields, key); ok && weight <= math.MaxInt32 {
		return weight
	}
	return -1
}

// Find returns the first of some items that has a text under a key, or nil.
func Find(items []Fields, key, text string) Fields {
	for _, item := range items {
		if String(item, key) == text {
			return item
		}
	}
	return nil
}

// Condition returns the condition of the given type in a status, or nil.
func Condition(status Fields, conditionType string) Fields {
	return Find(Items(status, "conditions"), "type", conditionType)
}

// Unmet says why a condition is not True. It is empty if it is.
func Unmet(status Fields, conditionType string) string {
	condition := Condition(status, conditionType)
	switch state := String(condition, "status"); state {
	case "True":
		return ""
	case "":
		return conditionType + " is not reported yet"
	default:
		if why := cmp.Or(String(condition, "message"), String(condition, "reason")); why != "" {
			return fmt.Sprintf("%s is %s (%s)", conditionType, state, why)
		}
		return conditionType + " is " + state
	}
}

// Equal reports whether two objects hold the same.
func Equal(a, b Fields) bool { return reflect.DeepEqual(a, b) }

// Live reports whether an object comes from a cluster, so that a missing status means something.
func Live(object *unstructured.Unstructured) bool { return object.GetUID() != "" }
