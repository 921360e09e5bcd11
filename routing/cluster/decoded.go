package cluster

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	// keepDecoded is how long a long list stays decoded, at least. It trades memory against decoding it again.
	keepDecoded = 5 * time.Second
	// A short list is one rollout's own objects, which no other will ask for.
	shortList = 16
)

// decoded keeps long lists for a moment, so that many rollouts in one namespace share one decoding.
type decoded struct {
	mu             sync.Mutex
	recent, ageing map[*entry]unstructured.Unstructured
}

func (d *decoded) all(entries []*entry) ([]unstructured.Unstructured, error) {
	if len(entries) <= shortList {
		d = &decoded{}
	}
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

// age lets go of what nobody has asked for since the last call.
func (d *decoded) age() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.recent, d.ageing = nil, d.recent
}
