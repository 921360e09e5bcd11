package cluster

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

// unread lists the bulk of each kind that holds no split, which no router reads. Writes are patches, so they keep it.
var unread = map[schema.GroupKind][][]string{
	routing.PodKind.GroupKind(): {
		{"metadata", "managedFields"}, {"metadata", "annotations"}, {"metadata", "ownerReferences"},
		{"metadata", "uid"}, {"metadata", "creationTimestamp"}, {"metadata", "generateName"}, {"metadata", "generation"},
	},
	routing.AutoscalerKind.GroupKind():      {{"metadata", "managedFields"}, lastApplied, {"status"}},
	routing.ServiceKind.GroupKind():         {{"metadata", "managedFields"}, lastApplied},
	routing.DestinationRuleKind.GroupKind(): {{"metadata", "managedFields"}},
	routing.DeploymentKind.GroupKind():      {{"metadata", "managedFields"}, lastApplied},
}

var lastApplied = []string{"metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"}

// entry is one version of an object. It never changes.
type entry struct {
	namespace, name, version string
	json                     string
}

// trim drops, in place, what no router reads.
func trim(from *unstructured.Unstructured) {
	kind := from.GroupVersionKind().GroupKind()
	for _, path := range unread[kind] {
		unstructured.RemoveNestedField(from.Object, path...)
	}
	switch template := object.Map(from.Object, "spec", "template"); {
	case kind == routing.PodKind.GroupKind():
		keepHealth(from)
		from.Object["spec"] = object.Reduce(object.Images(object.Map(from.Object, "spec")))
	case kind == routing.DeploymentKind.GroupKind() && template != nil:
		template["spec"] = object.Reduce(object.Map(template, "spec"))
	}
}

func newEntry(from *unstructured.Unstructured) (*entry, error) {
	trim(from)
	data, err := json.Marshal(from.Object)
	e := &entry{json: string(data)}
	e.namespace, e.name, e.version = e.share(from.GetNamespace()), e.share(from.GetName()), e.share(from.GetResourceVersion())
	return e, err
}

// keepHealth cuts a pod's status down to its phase, whether it is ready, and whatever is wrong with it.
func keepHealth(pod *unstructured.Unstructured) {
	status := object.Map(pod.Object, "status")
	kept := object.Fields{"phase": status["phase"]}
	var conditions []object.Fields
	if ready := object.Condition(status, "Ready"); ready != nil {
		conditions = append(conditions, only(ready, "type", "status"))
	}
	if scheduled := object.Condition(status, "PodScheduled"); scheduled["status"] == "False" {
		conditions = append(conditions, only(scheduled, "type", "status", "reason", "message"))
	}
	object.SetItems(kept, "conditions", conditions)
	for _, list := range []string{"initContainerStatuses", "containerStatuses"} {
		object.SetItems(kept, list, ailing(object.Items(status, list)))
	}
	pod.Object["status"] = kept
}

// ailing keeps why containers wait or have ended. It drops a termination's message, which the container wrote.
func ailing(containers []object.Fields) (kept []object.Fields) {
	for _, c := range containers {
		restarts, _ := object.Int(c, "restartCount")
		well := object.Map(c, "state", "running") != nil || object.String(c, "state", "terminated", "reason") == "Completed"
		if restarts == 0 && well {
			continue
		}
		brief := only(c, "name", "restartCount")
		for _, when := range []string{"state", "lastState"} {
			for name, fields := range map[string][]string{
				"waiting": {"reason", "message"}, "running": {}, "terminated": {"reason", "exitCode"},
			} {
				if state := object.Map(c, when, name); state != nil {
					object.Ensure(brief, when)[name] = only(state, fields...)
				}
			}
		}
		kept = append(kept, brief)
	}
	return kept
}

func only(fields object.Fields, names ...string) object.Fields {
	kept := maps.Clone(fields)
	maps.DeleteFunc(kept, func(name string, _ any) bool { return !slices.Contains(names, name) })
	return kept
}

// share finds a string in the entry's JSON. The decoded one would keep a page of the decoder's garbage in use.
func (e *entry) share(text string) string {
	if i := strings.Index(e.json, text); i >= 0 {
		return e.json[i : i+len(text)]
	}
	return text
}

// readsAs reports whether two entries differ in their resourceVersion at most.
func (e *entry) readsAs(other *entry) bool {
	const field = `"resourceVersion":"`
	return e == other || strings.Replace(e.json, field+e.version, field+other.version, 1) == other.json
}

// GetObjectMeta lets client-go find an entry's key.
func (e *entry) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.namespace, Name: e.name, ResourceVersion: e.version}
}

// GetObjectKind and DeepCopyObject let an entry stand in a list.
func (e *entry) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (e *entry) DeepCopyObject() runtime.Object   { return e }

func (e *entry) decode() (*unstructured.Unstructured, error) {
	decoded := &unstructured.Unstructured{}
	return decoded, json.Unmarshal([]byte(e.json), &decoded.Object)
}
