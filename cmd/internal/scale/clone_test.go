package scale

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"testing"
)

// Making a fleet through the API server, and having each Deployment adopted, would take most of an hour on two cores.
// So that is done for a few Deployments, whose objects are then copied in etcd under other names.

const (
	// firstTeam stands in the name of the originals and of their namespace.
	// Every text is replaced by one that is as long, so that protobuf stays valid.
	firstTeam = "t0000"
	// uidMark stands for the start of a UID, which each clone has of its own.
	uidMark = "uid-mark"
	// putsAtOnce is the most operations that etcd takes in a transaction.
	putsAtOnce = 128
)

func markOf(team int) string { return fmt.Sprintf("t%04d", team) }

var uid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// keyValue is an object in etcd's JSON API.
type keyValue struct {
	Key      []byte `json:"key"`
	RangeEnd []byte `json:"range_end,omitempty"`
	Value    []byte `json:"value,omitempty"`
}

func (f *fleet) etcd(b *testing.B, path string, request, reply any) error {
	body, _ := json.Marshal(request) // it holds only bytes
	post, err := http.NewRequestWithContext(b.Context(), http.MethodPost, f.server.EtcdURL()+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answered %s: %s", response.Status, body)
	}
	return json.Unmarshal(body, reply)
}

// snapshot returns the objects, but for Events, whose keys hold the given text.
func (f *fleet) snapshot(b *testing.B, text string) []keyValue {
	var all struct{ Kvs []keyValue }
	noError(b, f.etcd(b, "/v3/kv/range", keyValue{Key: []byte("/registry/"), RangeEnd: []byte("/registry0")}, &all))
	objects := slices.DeleteFunc(all.Kvs, func(o keyValue) bool {
		return !bytes.Contains(o.Key, []byte(text)) || bytes.HasPrefix(o.Key, []byte("/registry/events/"))
	})
	for i := range objects {
		// The start moves to the end, since it may be all that tells one clone from another.
		objects[i].Value = uid.ReplaceAllFunc(objects[i].Value, func(id []byte) []byte {
			return slices.Concat([]byte(uidMark), id[len(uidMark):len(id)-len(uidMark)], id[:len(uidMark)])
		})
	}
	return objects
}

// clone gives a team a copy of the objects for each list of old and new texts.
func (f *fleet) clone(b *testing.B, objects []keyValue, team int, renamings ...[]string) {
	type operation struct {
		Put keyValue `json:"request_put"`
	}
	var puts []operation
	for _, renaming := range renamings {
		f.clones++
		pairs := append([]string{firstTeam, markOf(team), uidMark, fmt.Sprintf("%08x", f.clones)}, renaming...)
		renamed := func(text []byte) []byte {
			for pair := range slices.Chunk(pairs, 2) {
				text = bytes.ReplaceAll(text, []byte(pair[0]), []byte(pair[1]))
			}
			return text
		}
		for _, o := range objects {
			puts = append(puts, operation{keyValue{Key: renamed(o.Key), Value: renamed(o.Value)}})
		}
	}
	for some := range slices.Chunk(puts, putsAtOnce) {
		noError(b, f.etcd(b, "/v3/kv/txn", map[string][]operation{"success": some}, &struct{}{}))
	}
}
