package cluster

import (
	"context"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

// unread lists the bulk of each workload kind, which no router reads. Writes are patches, so they keep it.
var unread = map[schema.GroupKind][][]string{
	{Kind: "Pod"}: {
		{"metadata", "managedFields"}, {"metadata", "annotations"}, {"spec"},
		{"metadata", "ownerReferences"}, {"metadata", "uid"}, {"metadata", "creationTimestamp"}, {"metadata", "generateName"},
		{"status", "containerStatuses"}, {"status", "initContainerStatuses"}, {"status", "podIPs"}, {"status", "hostIPs"}, {"status", "qosClass"},
	},
	{Kind: "Service"}: {{"metadata", "managedFields"}, lastApplied},
	{Group: "apps", Kind: "Deployment"}: {
		{"metadata", "managedFields"}, lastApplied, {"spec", "template", "spec"},
	},
}

var lastApplied = []string{"metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"}

// entry is one version of an object. It never changes.
type entry struct {
	namespace, name, version string
	json                     []byte
}

func newEntry(object *unstructured.Unstructured) (*entry, error) {
	for _, path := range unread[object.GroupVersionKind().GroupKind()] {
		unstructured.RemoveNestedField(object.Object, path...)
	}
	data, err := json.Marshal(object.Object)
	// One string for all three. The decoded ones would each keep a page of the decoder's garbage in use.
	key := strings.SplitN(object.GetNamespace()+"/"+object.GetResourceVersion()+"/"+object.GetName(), "/", 3)
	return &entry{namespace: key[0], version: key[1], name: key[2], json: data}, err
}

// GetObjectMeta lets client-go find an entry's key.
func (e *entry) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.namespace, Name: e.name, ResourceVersion: e.version}
}

func (e *entry) decode() (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	return object, json.Unmarshal(e.json, &object.Object)
}

// keepDecoded is the least time for which a listed object stays decoded.
const keepDecoded = 5 * time.Second

// decoded keeps listed objects for a moment, so that many rollouts in one namespace share one decoding.
type decoded struct {
	mu             sync.Mutex
	recent, ageing map[*entry]unstructured.Unstructured
}

func (d *decoded) all(entries []*entry) ([]unstructured.Unstructured, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.recent == nil {
		d.recent = map[*entry]unstructured.Unstructured{}
	}
	objects := make([]unstructured.Unstructured, len(entries))
	for i, e := range entries {
		var known bool
		if objects[i], known = d.recent[e]; known {
			continue
		}
		if objects[i], known = d.ageing[e]; !known {
			object, err := e.decode()
			if err != nil {
				return nil, err
			}
			objects[i] = *object
		}
		d.recent[e] = objects[i]
	}
	return objects, nil
}

func (d *decoded) expire(ctx context.Context) {
	ticker := time.NewTicker(keepDecoded)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			d.mu.Lock()
			d.recent, d.ageing = nil, d.recent
			d.mu.Unlock()
		}
	}
}
