package object

import (
	"bytes"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
)

// Writer returns the field manager other than Gavel that last wrote the objects' specs.
// It prefers one that owns any of the given fields.
func Writer(objects []*unstructured.Unstructured, fields ...string) string {
	var entries []metav1.ManagedFieldsEntry
	for _, object := range objects {
		entries = append(entries, object.GetManagedFields()...)
	}
	for _, wanted := range [][]string{fields, {"spec"}} {
		var last *metav1.ManagedFieldsEntry
		for i, entry := range entries {
			if entry.Manager == routing.FieldManager || entry.Subresource != "" || !owns(entry, wanted) {
				continue
			}
			if last == nil || !entry.Time.Before(last.Time) {
				last = &entries[i]
			}
		}
		if last != nil {
			return last.Manager
		}
	}
	return ""
}

func owns(entry metav1.ManagedFieldsEntry, fields []string) bool {
	return entry.FieldsV1 != nil && slices.ContainsFunc(fields, func(field string) bool {
		return bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`))
	})
}

// routersByOwner names the router that drives an owner, by its API group.
var routersByOwner = map[string]string{
	"serving.knative.dev":             "knative",
	"networking.internal.knative.dev": "knative",
	"serving.kserve.io":               "kserve",
	"machinelearning.seldon.io":       "seldon",
}

// CheckOwners reports who else would write an object that Gavel must change.
func CheckOwners(object *unstructured.Unstructured) []routing.Finding {
	if owner := metav1.GetControllerOf(object); owner != nil {
		cure := "shift a route that no controller owns"
		group, _, _ := strings.Cut(owner.APIVersion, "/")
		if router, ok := routersByOwner[group]; ok {
			cure = "use routing." + router + ", or " + cure
		}
		return []routing.Finding{fault.Errorf(fault.RouteOwned,
			"%s is owned by %s %s, whose controller would undo every shift; %s", Name(object), owner.Kind, owner.Name, cure)}
	}
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	fluxMode := strings.ToLower(annotations["kustomize.toolkit.fluxcd.io/ssa"])
	switch {
	case ArgoTracks(object):
		return []routing.Finding{fault.Warnf(fault.RouteSynced,
			"Argo CD syncs %s and may put its weights back; list them under ignoreDifferences, with RespectIgnoreDifferences=true", Name(object))}
	case labels["kustomize.toolkit.fluxcd.io/name"] != "" && fluxMode != "ifnotpresent" && fluxMode != "ignore":
		return []routing.Finding{fault.Warnf(fault.RouteSynced,
			"Flux syncs %s and may put its weights back; annotate it with kustomize.toolkit.fluxcd.io/ssa: IfNotPresent", Name(object))}
	}
	return nil
}

// ArgoTracks reports whether an object is marked as part of an Argo CD application.
func ArgoTracks(object *unstructured.Unstructured) bool {
	return object.GetAnnotations()["argocd.argoproj.io/tracking-id"] != "" ||
		object.GetLabels()["argocd.argoproj.io/instance"] != ""
}

// IsAddedRule reports whether a step has added a rule to its route, for any target.
func IsAddedRule(rule Fields) bool {
	return strings.HasPrefix(String(rule, "name"), routing.AddedRulePrefix)
}

// addedKey is the annotation that lists the versions for which Gavel added something to an object.
const addedKey = "gavel.dev/added"

func added(object *unstructured.Unstructured) []string {
	return strings.FieldsFunc(object.GetAnnotations()[addedKey], func(r rune) bool { return r == ',' })
}

// Added reports whether Gavel added a service's version to an object.
func Added(object *unstructured.Unstructured, service, version string) bool {
	return slices.Contains(added(object), service+"/"+version)
}

// SetAdded records that Gavel has added a service's version to an object, or has taken it away.
func SetAdded(object *unstructured.Unstructured, service, version string, present bool) {
	entry := service + "/" + version
	entries := slices.DeleteFunc(added(object), func(e string) bool { return e == entry })
	if present {
		entries = append(entries, entry)
	}
	Annotate(object, addedKey, strings.Join(entries, ","), len(entries) > 0)
}

// Annotate sets an annotation, or removes it and leaves no empty map behind.
func Annotate(object *unstructured.Unstructured, key, value string, present bool) {
	annotations := Ensure(object.Object, "metadata", "annotations")
	if annotations[key] = value; !present {
		delete(annotations, key)
	}
	if len(annotations) == 0 {
		object.SetAnnotations(nil)
	}
}
